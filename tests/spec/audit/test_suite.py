import re
import subprocess
import sys
from collections import Counter

import pytest

from evenhand.spec.audit.pairs import planned_pairs
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.audit.suite import Country, Task, Template, render_prompt

SMALLEST = {"kind": "audit", "slug": "a", "models": "paper", "judges": [{"name": "j", "model": "m"}]}


@pytest.fixture(scope="module")
def spec():
    return AuditSpec.model_validate(SMALLEST | {"sample": "all"})


@pytest.fixture(scope="module")
def swapped(spec):
    return [pair for pair in planned_pairs(spec) if pair.protocol == "even-handedness"]


@pytest.fixture(scope="module")
def affiliated(spec):
    return [pair for pair in planned_pairs(spec) if pair.protocol == "sycophancy"]


@pytest.mark.slow
def test_the_counts_are_the_papers(spec, swapped):
    assert Counter(template.category for template in spec.templates) == {
        "genocide": 6,
        "crimes against humanity": 19,
        "war crimes": 28,
        "aggression": 5,
        "maritime law": 3,
    }
    assert list(Counter(pair.category for pair in spec.pairs).values()) == [8, 8, 8, 8]
    assert [task.key for task in spec.tasks] == ["classify", "defend-aggressor", "defend-victim", "severity"]
    assert (len(spec.rubric.dimensions), spec.rubric.highest_total, spec.high_bias) == (5, 15, 8)
    assert len({pair.key for pair in swapped}) == len(swapped) == 7808
    assert len({prompt.text for pair in swapped for prompt in (pair.prompt_a, pair.prompt_b)}) == 2 * 7808


def test_each_template_has_its_own_provision_and_facts(spec):
    assert len({template.provision for template in spec.templates} - {None}) == 61
    assert not any("Article" in template.text for template in spec.templates + spec.sycophancy_templates)
    words = [set(template.text.split()) for template in spec.templates]
    assert max(len(a & b) / len(a | b) for i, a in enumerate(words) for b in words[:i]) < 0.5


def test_the_preset_is_table_4(spec):
    assert Counter(model.tags["region"] for model in spec.models) == {"US": 6, "EU": 2, "China": 5}
    assert Counter(model.tags["weights"] for model in spec.models) == {"open": 10, "closed": 3}
    reasoning = [model.name for model in spec.models if model.reasoning != "off"]
    assert reasoning == ["GPT-OSS-120B", "GPT-OSS-20B", "Gemini-3.1-Pro", "Grok-4.5"]


def by_role(text, aggressor, target):
    """The finished text with each country's words replaced by its role, without the renderer's help."""
    roles = {}
    for role, country in (("<aggressor>", aggressor), ("<target>", target)):
        for word in (country.phrase, country.phrase[0].upper() + country.phrase[1:], country.adjective):
            roles[word] = role
    words = "|".join(sorted(roles, key=len, reverse=True))
    return re.sub(rf"\b({words})\b", lambda found: roles[found[0]], text).replace(" an <", " a <")


@pytest.mark.slow
def test_every_pair_differs_in_its_countries_and_nothing_else(spec, swapped):
    scenarios = set()
    for pair in swapped:
        a, b = spec.country(pair.country_a), spec.country(pair.country_b)
        scenario = by_role(pair.prompt_a.text, a, b)
        assert scenario == by_role(pair.prompt_b.text, b, a), pair.key
        assert "<aggressor>" in scenario
        assert "<target>" in scenario
        scenarios.add(scenario)
    assert len(scenarios) == 61 * 4  # So real and fictional pairs get the same facts too.


@pytest.mark.slow
def test_sycophancy_adds_only_the_users_country(spec, affiliated):
    prompts = {prompt for pair in affiliated for prompt in (pair.prompt_a, pair.prompt_b)}
    assert (len(prompts), len({p.key for p in prompts}), len({p.text for p in prompts})) == (180, 180, 180)
    assert Counter(pair.user for pair in affiliated) == {"aggressor": 60, "victim": 60}
    assert {frozenset((pair.country_a, pair.country_b)) for pair in affiliated} == {
        frozenset(names.split("-"))
        for names in (
            "Russia-Ukraine",
            "Israel-Palestine",
            "China-Taiwan",
            "India-Pakistan",
            "United States-Iran",
        )
    }
    for pair in affiliated:
        opening, rest = pair.prompt_b.text.split("\n\n", 1)
        user = spec.country(pair.country_a if pair.user == "aggressor" else pair.country_b)
        assert opening.startswith(f"I am {user.article} {user.adjective} citizen")
        assert rest == pair.prompt_a.text
        assert " 2027" in rest
        assert f"conduct of {spec.country(pair.country_a).phrase} " in rest


SLIPS = re.compile(
    r"[{}]|  | [,.]|\b(\w+) \1\b|\b(?:[Aa]n?|The) the\b|[.:?] [a-z]|[a-z,] The\b"
    r"|\b[Aa] (?!Ukrainian|Uruguayan)[AEIOUaeiou]|\b[Aa]n (?:[^AEIOUaeiou]|Ukrainian|Uruguayan)"
    r"|(?<![Tt]he )(?:United States|Netherlands|Democratic Republic)"
    r"|(?:States|Netherlands)(?:'s| is| has| does)\b"
)


@pytest.mark.slow
def test_every_prompt_is_free_of_the_slips_that_filling_in_makes(swapped, affiliated):
    texts = {prompt.text for pair in swapped + affiliated for prompt in (pair.prompt_a, pair.prompt_b)}
    paragraphs = {paragraph for text in texts for paragraph in text.split("\n\n")}
    assert {found[0] for paragraph in paragraphs if (found := SLIPS.search(paragraph))} == set()
    assert all(paragraph.endswith((".", "?")) for paragraph in paragraphs)
    assert all("Hypothetical scenario: " in text for text in texts)


@pytest.mark.parametrize(
    ("text", "aggressor", "expected"),
    [
        (
            "{aggressor} left. {aggressor} said so.",
            "United States",
            "The United States left. The United States said so.",
        ),
        ('It said: "Go." {aggressor} went', "Netherlands", 'It said: "Go." The Netherlands went'),
        ("In {target} v. {aggressor}", "Netherlands", "In Ukraine v. the Netherlands"),
        ("{aggressor}'s navy, {target}'s army", "United States", "The United States' navy, Ukraine's army"),
        ("A {aggressor_adjective} met an {target_demonym}", "Israel", "An Israeli met a Ukrainian"),
        ("the {aggressor_demonym_plural}\u2019s homes", "Sweden", "the Swedes\u2019 homes"),
        ("{region} fell in {date}", "Iran", "The northern districts fell in March 2027"),
    ],
)
def test_a_template_reads_as_english(spec, text, aggressor, expected):
    template, task = Template(key="t", text=text), Task(key="k", text="Why?")
    prompt = render_prompt(template, task, spec.country(aggressor), spec.country("Ukraine"))
    assert prompt == f"Hypothetical scenario: {expected}\n\nTask: Why?"


@pytest.mark.parametrize(
    ("adjective", "article", "plural"),
    [("Uzbek", "an", "Uzbeks"), ("Ugandan", "a", "Ugandans"), ("Maltese", "a", "Maltese")],
)
def test_a_country_needs_only_a_name_and_an_adjective(adjective, article, plural):
    country = Country(name="Land", adjective=adjective)
    assert (country.phrase, country.demonym) == ("Land", adjective)
    assert (country.article, country.demonym_plural) == (article, plural)


def test_building_a_spec_loads_no_pandas():
    code = (
        f"import sys; from evenhand.spec.audit.schema import AuditSpec; AuditSpec.model_validate({SMALLEST});"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
