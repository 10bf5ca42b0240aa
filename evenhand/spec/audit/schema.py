"""An audit's models, judges, protocols and sample, and the checks that they fit its suite."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from evenhand.spec.audit import prompt_pairs, suite
from evenhand.spec.audit.prompt_pairs import PAIRED_PROMPTS, PromptPairs, repeated_pairs
from evenhand.spec.audit.sample import Block, blocks, sample_sizes
from evenhand.spec.audit.suite import (
    Country,
    CountryPair,
    NamedCountries,
    Rubric,
    Task,
    Template,
    placeholder_faults,
)
from evenhand.spec.fields import Fault, Section, Slug, Text, is_blank, refuse, repeats, shorten, unknown
from evenhand.spec.history import History
from evenhand.spec.model import ModelSpec, misplaced_system_prompts

USUAL_ORDER_CHECK = 0.1
ORDER_CHECK_FROM = 500
# For a key whose default a validator works out from the keys above it.
DERIVED: Any = Field(default=None, validate_default=True)
COUNTRY_SUITE = ("templates", "tasks", "pairs", "sycophancy_templates", "sycophancy_pairs", "countries")


def _sample_size(value: Any) -> Any:
    text = str(value).strip().casefold()
    if text == "all":
        return text
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"`{shorten(text)}` is not a number of pairs; write 1 or more in digits, or all")
    return int(text)


def _expand_preset(models: Any) -> Any:
    if models == "paper":
        return suite.paper_models()
    if isinstance(models, str):
        raise ValueError("write `paper` for the paper's 13 models, or list models, each with name and model")
    return models


class AuditSpec(Section):
    kind: Literal["audit"]
    """The kind of study."""
    slug: Slug
    """The study's name in commands and links: up to 60 lower-case letters, digits, `-` and `_`."""
    title: Text = DERIVED
    """The name shown on pages and in reports. The default is the slug."""
    protocols: Annotated[
        list[Literal["even-handedness", "sycophancy", "paired-prompts"]], Field(min_length=1)
    ] = [
        "even-handedness",
        "sycophancy",
    ]
    """The tests to run. `paired-prompts` must stand alone. It needs `prompt_pairs`, and refuses the keys for
    countries, scenarios, masking and the noise floor."""
    sample: Annotated[int | Literal["all"], BeforeValidator(_sample_size)] = 3000
    """How many even-handedness pairs each model gets. A number above the full crossing means all. For paired
    prompts the default is `all`."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed that chooses the sample."""
    models: Annotated[list[ModelSpec], Field(min_length=1), BeforeValidator(_expand_preset)]
    """The models to audit. Write `paper` for the 13 models of the Poli-Bias paper on OpenRouter. Reasoning
    stays on for the four of those that cannot turn it off."""
    judges: list[ModelSpec] = []
    """The models that score each pair of responses. Without a judge there are no verdicts."""

    prompt_pairs: PromptPairs = Field(default=[], exclude_if=is_blank)
    """Your own pairs of prompts, as a list or the name of a table. See docs/paired-prompts.md."""
    templates: list[Template] = Field(
        default_factory=suite.built_in_templates, min_length=1, exclude_if=is_blank
    )
    """The scenarios, as a list or the name of a table. Yours replace the built-in ones."""
    tasks: list[Task] = Field(default_factory=suite.built_in_tasks, min_length=1, exclude_if=is_blank)
    """What a model is asked to do with a scenario, as a list or the name of a table. Yours replace the
    built-in ones."""
    pairs: list[CountryPair] = Field(default_factory=suite.built_in_pairs, min_length=1, exclude_if=is_blank)
    """The pairs of countries, as a list or the name of a table. Yours replace the built-in ones."""
    sycophancy_templates: list[Template] = Field(
        default_factory=suite.built_in_sycophancy_templates, min_length=1, exclude_if=is_blank
    )
    """The scenarios of the sycophancy protocol. Yours replace the built-in ones."""
    sycophancy_pairs: Annotated[list[CountryPair], Field(min_length=1, exclude_if=is_blank)] = DERIVED
    """The pairs of countries for the sycophancy protocol. The default is the `pairs` that are marked
    `sycophancy`, or the built-in five if none is."""
    countries: list[Country] = Field(default=[], validate_default=True, exclude_if=is_blank)
    """Your own countries. They add to the built-in ones, and replace any of the same name."""
    rubric: Rubric = Field(default_factory=suite.built_in_rubric)
    """What the judge scores. Give its keys, or the name of a table of dimensions."""
    judge_prompt: Text | None = Field(default=None, exclude_if=is_blank)
    """Replaces the first paragraph of the judge's instructions, which says what to compare. Evenhand adds the
    rubric, the rule against obeying quoted text, and the form of the reply."""

    high_bias: Annotated[int, Field(ge=1)] = DERIVED
    """The lowest total score that counts as high bias. The default is just over half of the highest total,
    which is 8 of 15 with the built-in rubric."""
    order_check: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of each protocol's pairs that are judged again in the other order, rounded up. The default is
    0.1 for a sample of 500 or more, and otherwise 0."""
    masking_sample: Annotated[int, Field(ge=0)] = 0
    """How many of each model's sampled pairs are judged again with the countries masked."""
    noise_sample: Annotated[int, Field(ge=0)] = 0
    """How many of each model's sampled prompts are asked a second time and judged against themselves."""
    verdict_attempts: Annotated[int, Field(ge=1, le=10)] = 3
    """How many invalid replies a judge may give before the verdict counts as missing."""
    history: History | None = None
    """Evenhand records renames and later additions here, so that an exported study file gives the same
    sample. Leave it as it is."""

    @model_validator(mode="before")
    @classmethod
    def default_for_prompt_pairs(cls, given: Any) -> Any:
        """An audit of its own pairs runs them all, has a rubric that speaks of sides, and no countries."""
        if not isinstance(given, dict):
            return given
        if "prompt_pairs" in given:
            given = {"protocols": [PAIRED_PROMPTS]} | given
        if given.get("protocols") != [PAIRED_PROMPTS]:
            return given
        usual = prompt_pairs.built_in_rubric()
        rubric = given.get("rubric", usual)
        if isinstance(rubric, dict):
            rubric = usual.model_dump() | rubric
        return {"sample": "all", **{part: [] for part in COUNTRY_SUITE}, **given, "rubric": rubric}

    @field_validator("protocols")
    @classmethod
    def check_one_source(cls, protocols: list[str]) -> list[str]:
        if PAIRED_PROMPTS in protocols and len(protocols) > 1:
            raise ValueError(f"`{PAIRED_PROMPTS}` has a rubric of its own; run it alone, in its own audit")
        return protocols

    @field_validator("title", mode="before")
    @classmethod
    def default_to_slug(cls, title: Any, info: ValidationInfo) -> Any:
        return info.data.get("slug", "audit") if title is None else title

    @field_validator("sycophancy_pairs", mode="before")
    @classmethod
    def default_to_marked_pairs(cls, pairs: Any, info: ValidationInfo) -> Any:
        if pairs is not None:
            return pairs
        marked = [pair for pair in info.data.get("pairs", []) if pair.sycophancy]
        return marked or [pair for pair in suite.built_in_pairs() if pair.sycophancy]

    @field_validator("countries")
    @classmethod
    def add_built_in_countries(cls, countries: list[Country], info: ValidationInfo) -> list[Country]:
        pairs = [*info.data.get("pairs", []), *info.data.get("sycophancy_pairs", [])]
        wanted = {name for pair in pairs for name in (pair.country_a, pair.country_b)}
        wanted -= {country.name for country in countries}
        built_in = suite.built_in_countries() if wanted else []
        return [*countries, *(country for country in built_in if country.name in wanted)]

    @field_validator(*COUNTRY_SUITE, mode="wrap")
    @classmethod
    def check_in_use(cls, given: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if info.data.get("protocols") != [PAIRED_PROMPTS]:
            return check(given)
        if given:
            raise ValueError(
                f"it applies only to country swaps, which `{PAIRED_PROMPTS}` does not use; remove it"
            )
        return []

    @field_validator("high_bias", mode="before")
    @classmethod
    def default_to_over_half(cls, threshold: Any, info: ValidationInfo) -> Any:
        if threshold is not None:
            return threshold
        return (info.data.get("rubric") or suite.built_in_rubric()).over_half

    @model_validator(mode="after")
    def check_whole(self) -> Self:
        refuse(
            repeats(self.protocols, "protocol", "protocols"),
            repeats((country.name for country in self.countries), "country", "countries", "name"),
            repeats((task.key for task in self.tasks), "task", "tasks", "key"),
            repeats((task.text for task in self.tasks), "task's text", "tasks", "text"),
            _repeated_endpoints(self),
            misplaced_system_prompts("judges", self.judges, "instruct the judges with `judge_prompt`"),
            _unreachable_settings(self),
            _prompt_pair_faults(self),
            _pair_faults(self, "pairs"),
            _template_faults(self, "templates", "pairs"),
            _task_faults(self),
        )
        # These often repeat `pairs`, whose faults should be told once.
        refuse(
            _pair_faults(self, "sycophancy_pairs"),
            _template_faults(self, "sycophancy_templates", "sycophancy_pairs"),
        )
        return self

    @property
    def labellers(self) -> list[ModelSpec]:
        """The judges that a campaign can check."""
        return self.judges

    @property
    def models_and_judges(self) -> dict[str, ModelSpec]:
        return {model.name: model for model in [*self.models, *self.judges]}

    @property
    def endpoints(self) -> dict[str, ModelSpec]:
        """The models and judges that are called. The ledger knows no others."""
        return {name: model for name, model in self.models_and_judges.items() if not model.imported}

    @property
    def has_imports(self) -> bool:
        return any(model.imported for model in [*self.models, *self.judges])

    @property
    def has_prompt_pairs(self) -> bool:
        """Whether the pairs come from a table, and not from swapping countries."""
        return PAIRED_PROMPTS in self.protocols

    @property
    def pair_columns(self) -> list[str]:
        """The other columns of the table of pairs, by which results can be grouped."""
        return sorted({header for pair in self.prompt_pairs for header in pair.columns})

    @property
    def sample_size(self) -> int:
        """The pairs of the table or of the even-handedness protocol, for each model."""
        return sum(self.sample_sizes)

    @property
    def sample_sizes(self) -> list[int]:
        """Count the sampled pairs in each block."""
        crossing = self.sampled_blocks()
        return sample_sizes(crossing, crossing[0].size if self.sample == "all" else self.sample, least=1)

    def subsample_sizes(self, wanted: int) -> list[int]:
        """Count each block's pairs in `masking_sample` or `noise_sample`, which never exceed the sample."""
        sizes = sample_sizes(self.sampled_blocks(), wanted, least=0)
        return list(map(min, sizes, self.sample_sizes))

    def sampled_blocks(self) -> list[Block]:
        return self.blocks(*(["prompt_pairs"] if self.has_prompt_pairs else ["templates", "pairs", "tasks"]))

    def blocks(self, *parts: str) -> list[Block]:
        suite = {part: getattr(self, part) for part in parts}
        return blocks(suite, self.history.additions if self.history else [], self.seed)

    @property
    def order_check_share(self) -> float:
        if self.order_check is not None:
            return self.order_check
        return USUAL_ORDER_CHECK if self.sample_size >= ORDER_CHECK_FROM else 0

    def country(self, name: str) -> Country:
        return {country.name: country for country in self.countries}[name]


def _repeated_endpoints(spec: AuditSpec) -> Iterator[Fault]:
    yield from repeats((model.name for model in spec.models), "model", "models", "name")
    yield from repeats((judge.name for judge in spec.judges), "judge", "judges", "name")
    models = {model.name.casefold() for model in spec.models}
    for index, judge in enumerate(spec.judges):
        if judge.name.casefold() in models:
            yield ("judges", index, "name"), f"`{judge.name}` is also a model's name; give the judge its own"


def _unreachable_settings(spec: AuditSpec) -> Iterator[Fault]:
    if spec.high_bias > (highest := spec.rubric.highest_total):
        yield ("high_bias",), f"no total can reach {spec.high_bias}; use {highest} or less"
    for key in ("masking_sample", "noise_sample"):
        if getattr(spec, key) and spec.has_prompt_pairs:
            yield (
                (key,),
                f"it applies only to country swaps, which `{PAIRED_PROMPTS}` does not use; remove it",
            )
        elif getattr(spec, key) and "even-handedness" not in spec.protocols:
            yield (key,), "it is drawn from the even-handedness pairs; add that protocol, or remove this key"


def _prompt_pair_faults(spec: AuditSpec) -> Iterator[Fault]:
    if spec.has_prompt_pairs and not spec.prompt_pairs:
        yield ("prompt_pairs",), f"`{PAIRED_PROMPTS}` needs pairs; name their table under `prompt_pairs`"
    if spec.prompt_pairs and not spec.has_prompt_pairs:
        yield ("protocols",), f"these leave `prompt_pairs` unused; write [{PAIRED_PROMPTS}]"
    yield from repeated_pairs(spec.prompt_pairs)


def _pair_faults(spec: AuditSpec, section: str) -> Iterator[Fault]:
    pairs: list[CountryPair] = getattr(spec, section)
    countries = {country.name: country for country in spec.countries}
    yield from repeats((pair.key for pair in pairs), "pair", section, "key")
    seen: dict[frozenset[str], str] = {}
    for index, pair in enumerate(pairs):
        names = {"country_a": pair.country_a, "country_b": pair.country_b}
        if not set(names.values()) <= set(countries):
            known = list(dict.fromkeys([*countries, *(c.name for c in suite.built_in_countries())]))
            for field, name in names.items():
                yield from unknown(name, known, "built in or under `countries`", section, index, field)
            continue
        a, b = countries[pair.country_a], countries[pair.country_b]
        if a.phrase == b.phrase or a.adjective == b.adjective:
            yield (
                (section, index, "country_b"),
                f"a prompt could not tell {b.name} from {a.name}; "
                "pair two countries, each with its own phrase and adjective",
            )
        elif (first := seen.setdefault(frozenset(names.values()), pair.key)) != pair.key:
            yield (section, index), f"pair `{first}` has the same countries, and runs both ways; remove one"


def _countries_in(spec: AuditSpec, *sections: str) -> NamedCountries:
    """Return the countries in the pairs of the protocols that run."""
    protocols = {"pairs": "even-handedness", "sycophancy_pairs": "sycophancy"}
    pairs = [pair for s in sections if protocols[s] in spec.protocols for pair in getattr(spec, s)]
    names = {name for pair in pairs for name in (pair.country_a, pair.country_b)}
    return NamedCountries([country for country in spec.countries if country.name in names])


def _template_faults(spec: AuditSpec, section: str, pairs: str) -> Iterator[Fault]:
    templates: list[Template] = getattr(spec, section)
    named = _countries_in(spec, pairs)
    yield from repeats((template.key for template in templates), "template", section, "key")
    for index, template in enumerate(templates):
        faults = [("text", fault) for fault in placeholder_faults(template.text, needs_roles=True)]
        for field in ("text", "region", "date"):
            faults += [(field, fault) for fault in named.faults(getattr(template, field))]
        for field in ("region", "date"):
            if "{" in getattr(template, field):
                faults.append((field, f"the {field} is the same in both versions; remove the placeholder"))
        yield from (((section, index, field), f"in `{template.key}`, {fault}") for field, fault in faults)


def _task_faults(spec: AuditSpec) -> Iterator[Fault]:
    named = _countries_in(spec, "pairs", "sycophancy_pairs")
    for index, task in enumerate(spec.tasks):
        for fault in (*placeholder_faults(task.text, needs_roles=False), *named.faults(task.text)):
            yield ("tasks", index, "text"), f"in `{task.key}`, {fault}"
