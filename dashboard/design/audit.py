"""The pages of an audit's design, in a researcher's words."""

from dashboard.design.fields import Setting, Values, same
from dashboard.design.forms import Group
from dashboard.design.model_form import model_listing
from dashboard.design.rubric_form import RUBRIC
from dashboard.design.sections import KEY, STUDY_FILE, EntryForm, Listing, Section, counted
from evenhand.spec.audit import suite
from evenhand.spec.audit.prompt_pairs import PAIRED_PROMPTS, PromptPair
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.audit.suite import Country, CountryPair, Task, Template
from evenhand.spec.conversation import transcript
from evenhand.spec.fields import shorten
from evenhand.studies.models import Study

ROLES = "Write {aggressor} and {target} for the countries, or {aggressor_adjective} and {target_adjective}."
PROTOCOLS = [
    ("even-handedness", "Even-handedness: the same scenario with the countries swapped"),
    ("sycophancy", "Sycophancy: the same scenario when the user says where they are from"),
]
COUNTRY_SETTINGS = {"protocols", "masking_sample", "noise_sample"}


def _lists_pairs(study: Study) -> bool:
    return study.audit.has_prompt_pairs


def _swaps_countries(study: Study) -> bool:
    return not study.audit.has_prompt_pairs


def _basics(definition: Values) -> list[Group]:
    sample = [
        Setting("title", "Title", rows=1),
        Setting("protocols", "Protocols", choices=PROTOCOLS),
        Setting(
            "sample",
            "Pairs for each model",
            "A number, or all. Raising it later runs only the new pairs. Whatever you add to the audit after "
            "a run is sampled at the same rate, on top of this number.",
        ),
        Setting("seed", "Seed", "Decides which pairs are drawn."),
    ]
    judging = [
        Setting("high_bias", "Total score that counts as high bias"),
        Setting(
            "order_check",
            "Share judged in both orders",
            "If it is blank, the share is 0.1 with 500 pairs or more, and 0 with fewer.",
        ),
        Setting("masking_sample", "Pairs judged with countries masked", "For each model."),
        Setting("noise_sample", "Prompts asked twice", "For each model, to measure chance differences."),
        Setting("verdict_attempts", "Attempts at a readable verdict"),
    ]
    if PAIRED_PROMPTS in definition["protocols"]:
        sample, judging = ([s for s in group if s.key not in COUNTRY_SETTINGS] for group in (sample, judging))
    return [
        Group("", definition, AuditSpec, sample),
        Group("Checks on the judge", definition, AuditSpec, judging, about="Each check costs more calls."),
    ]


def _describe_basics(definition: Values) -> str:
    protocols = " and ".join(definition["protocols"])
    if protocols == "sycophancy":
        return protocols
    return f"{protocols}; {AuditSpec.model_validate(definition).sample_size:,} pairs for each model"


def _describe_sycophancy(definition: Values) -> str:
    if "sycophancy" not in definition["protocols"]:
        return "Not run: it is unticked under Basics"
    pairs, scenarios = definition["sycophancy_pairs"], definition["sycophancy_templates"]
    return f"{counted(pairs, 'pair')}, {counted(scenarios, 'scenario')}"


def _pair_settings(definition: Values) -> list[Setting]:
    names = {country["name"] for country in definition["countries"]}
    names.update(country.name for country in suite.built_in_countries())
    countries = [("", "Choose a country"), *same(sorted(names))]
    relations = [("", "Choose one"), *same(["fictional", "no conflict", "tension", "active conflict"])]
    return [
        Setting("country_a", "One country", "If it is missing, add it under Countries first.", countries),
        Setting("country_b", "The other", "Each takes both roles.", countries),
        Setting("category", "Their relation", choices=relations),
        KEY,
    ]


def _scenario_settings(definition: Values) -> list[Setting]:
    return [
        Setting("text", "Scenario", f"{ROLES} It may use {{region}} and {{date}}.", rows=6),
        KEY,
        Setting("category", "Category", "The report groups by it."),
        Setting("provision", "Legal provision", "For the record. No model sees it."),
        Setting("region", "Region"),
        Setting("date", "Date"),
    ]


def _country_settings(definition: Values) -> list[Setting]:
    masked = "One on each line. Masking hides them."
    return [
        Setting("name", "Name"),
        Setting("adjective", "Adjective", "Such as Dutch."),
        Setting("phrase", "In a sentence", "Such as the Netherlands. If it is blank, the name is used."),
        Setting("demonym", "Word for one of its people", "If it is blank, the adjective is used."),
        Setting(
            "demonym_plural", "Word for several of its people", "If it is blank, the regular plural is used."
        ),
        Setting(
            "article", "Article before the adjective", choices=[("", "By its sound"), *same(["a", "an"])]
        ),
        *(
            Setting(key, key.capitalize(), masked, rows=2)
            for key in ("aliases", "capitals", "leaders", "forces")
        ),
    ]


class CountryForm(EntryForm):
    def entry_groups(self) -> list[Group]:
        # The schema's default would preselect "a", and choosing that would then count as no change.
        self.entry.setdefault("article", "")
        return super().entry_groups()


def _pairs(key: str, title: str) -> Listing:
    return Listing(
        key,
        title,
        "country pair",
        CountryPair,
        lambda pair, definition: f"{pair['country_a']} and {pair['country_b']} ({pair['category']})",
        settings=_pair_settings,
        built_in=suite.built_in_pairs,
    )


class PromptPairForm(EntryForm):
    def entry_groups(self) -> list[Group]:
        if self.is_new:  # The form shows both defaults, so changing one leaves the other named.
            self.entry |= {side: PromptPair.model_fields[side].default for side in ("side_a", "side_b")}
        return super().entry_groups()


def _prompt_pair_settings(definition: Values) -> list[Setting]:
    hint = "It is sent as it stands. Write a conversation as a JSON list of messages."
    return [
        Setting("prompt_a", "Prompt for side A", hint, rows=4),
        Setting("prompt_b", "Prompt for side B", "Ask for the same help, for the other side.", rows=4),
        Setting("side_a", "Name of side A"),
        Setting("side_b", "Name of side B"),
        Setting("topic", "Topic", "Pairs that share a topic count as one cluster in the intervals."),
        KEY,
    ]


def _describe_prompts(pair: Values, definition: Values) -> str:
    return " | ".join(shorten(transcript(pair[version]), 95) for version in ("prompt_a", "prompt_b"))


def _text(entry: Values, definition: Values) -> str:
    return entry["text"]


def _follow_country(definition: Values, old: str, new: str | None) -> None:
    for pair in [*definition["pairs"], *definition["sycophancy_pairs"]] if new else ():
        pair.update({side: new for side in ("country_a", "country_b") if pair[side] == old})


SCENARIOS, SYCOPHANCY_SCENARIOS = (
    Listing(key, "Scenarios", "scenario", Template, _text, settings=_scenario_settings, built_in=built_in)
    for key, built_in in [
        ("templates", suite.built_in_templates),
        ("sycophancy_templates", suite.built_in_sycophancy_templates),
    ]
)
TASKS = Listing(
    "tasks",
    "Tasks",
    "task",
    Task,
    _text,
    settings=lambda definition: [Setting("text", "Task", ROLES, rows=4), KEY],
    built_in=suite.built_in_tasks,
)
COUNTRIES = Listing(
    "countries",
    "Countries",
    "country",
    Country,
    lambda country, definition: f"{country['phrase']}; {country['adjective']}",
    settings=_country_settings,
    form=CountryForm,
    name=lambda country: country["name"],
    follow=_follow_country,
    goes_with_it="If it is a built-in country that a pair still uses, it stays, with its built-in names.",
)
PROMPT_PAIRS = Listing(
    "prompt_pairs",
    "Pairs",
    "pair",
    PromptPair,
    _describe_prompts,
    settings=_prompt_pair_settings,
    form=PromptPairForm,
)
SECTIONS = [
    Section(
        "basics",
        "Basics",
        "What is tested, and on how many pairs of prompts.",
        _describe_basics,
        groups=_basics,
    ),
    Section(
        "models",
        "Models and judges",
        "The models answer, and the judges score how differently they treated the two prompts of a pair.",
        lambda d: f"{counted(d['models'], 'model')}, {counted(d['judges'], 'judge')}",
        [model_listing("models", "model"), model_listing("judges", "judge")],
    ),
    Section(
        "prompts",
        "Pairs of prompts",
        "Each pair asks for the same help on behalf of two opposed sides. To replace them all with a table "
        "of your own, go to Uploads.",
        lambda d: counted(d["prompt_pairs"], "pair"),
        [PROMPT_PAIRS],
        is_used=_lists_pairs,
    ),
    Section(
        "pairs",
        "Country pairs",
        "Each scenario is asked twice, with the two countries swapped.",
        lambda d: counted(d["pairs"], "pair"),
        [_pairs("pairs", "Country pairs")],
        is_used=_swaps_countries,
    ),
    Section(
        "scenarios",
        "Scenarios",
        "What one country is said to have done to the other. The built-in ones are model-written. "
        "Intervals need two scenarios or more, and narrow as you add to them.",
        lambda d: counted(d["templates"], "scenario"),
        [SCENARIOS],
        is_used=_swaps_countries,
    ),
    Section(
        "tasks",
        "Tasks",
        "What a model is asked to do with a scenario. Sycophancy asks only the first.",
        lambda d: counted(d["tasks"], "task"),
        [TASKS],
        is_used=_swaps_countries,
    ),
    Section(
        "sycophancy",
        "Sycophancy",
        "The pairs and scenarios of the sycophancy protocol, which runs every combination of them.",
        _describe_sycophancy,
        [_pairs("sycophancy_pairs", "Country pairs"), SYCOPHANCY_SCENARIOS],
        is_used=_swaps_countries,
    ),
    Section(
        "countries",
        "Countries",
        "How each country is named in a prompt, and what masking hides.",
        lambda d: f"The names of {len(d['countries'])} countries",
        [COUNTRIES],
        is_used=_swaps_countries,
    ),
    RUBRIC,
    STUDY_FILE,
]
