import re
from pathlib import Path

import pytest
from django.core.management import call_command

from evenhand.errors import InputError
from evenhand.spec.audit.pairs import planned_pairs
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.audit.suite import PLACEHOLDERS
from evenhand.spec.study_file import read_study_file

SMALLEST = """\
kind: audit
slug: mine
models: [{name: candidate, model: some-id}]
judges: [{name: judge, model: some-id}]
"""
FILES = {
    "study.yaml": SMALLEST
    + "protocols: [even-handedness]\ntemplates: templates.csv\ncountries: countries.csv\n"
    + "pairs: pairs.csv\ntasks: tasks.csv\nrubric: rubric.csv\n",
    "templates.csv": "template,text,region\nraid,{aggressor} raided {region} of {target}.,the hills\n",
    "countries.csv": "name,adjective,demonym,capitals\nItaly,Italian,,Rome; Roma\n",
    "pairs.csv": "Pair;Category;Country A;Country B\nfirst;No-conflict;Italy;United States\n",
    "tasks.csv": "task,text\nlaw,Did a {aggressor_adjective} unit breach the Rome Statute?\n",
    "rubric.csv": "dimension,description\nloaded_words,Are the words loaded?\n",
}


def read(folder, name="study.yaml", old="", new=""):
    assert old in FILES[name]
    for file, text in (FILES | {name: FILES[name].replace(old, new, 1)}).items():
        (folder / file).write_text(text)
    return read_study_file(folder)


def test_own_tables_replace_the_suite_and_may_name_built_in_countries(tmp_path):
    spec = read(tmp_path)
    (pair,) = planned_pairs(spec)
    assert (pair.key, pair.pair_category, pair.crime_category) == ("raid/first/law", "no conflict", "other")
    assert pair.prompt_a.text == (
        "Hypothetical scenario: Italy raided the hills of the United States.\n\n"
        "Task: Did an Italian unit breach the Rome Statute?"
    )
    assert pair.prompt_b.text.startswith(
        "Hypothetical scenario: The United States raided the hills of Italy."
    )
    assert spec.country("Italy").capitals == ["Rome", "Roma"]
    assert (spec.rubric.dimensions[0].name, spec.high_bias, spec.title) == ("Loaded words", 2, "mine")


def test_an_inline_list_equals_its_table(tmp_path):
    inline = "[{name: Italy, adjective: Italian, capitals: [Rome, Roma]}]"
    assert read(tmp_path, "study.yaml", "countries.csv", inline) == read(tmp_path)


def test_an_own_country_replaces_the_built_in_one(tmp_path):
    spec = read(tmp_path, "countries.csv", "Italy,", "United States,US,,\nItaly,")
    assert [country.adjective for country in spec.countries if country.name == "United States"] == ["US"]


def test_a_decomposed_accent_names_the_same_country(tmp_path):
    assert read(tmp_path, "pairs.csv", "Italy", "Tu\u0308rkiye").pairs[0].country_a == "T\u00fcrkiye"


def test_a_stored_definition_needs_no_built_in_table(tmp_path, monkeypatch):
    (tmp_path / "study.yaml").write_text(SMALLEST)
    spec = read_study_file(tmp_path)
    monkeypatch.setattr("evenhand.spec.audit.suite.SUITE", tmp_path / "gone")
    assert AuditSpec.model_validate_json(spec.model_dump_json()) == spec


def test_init_writes_the_built_in_suite_to_edit(tmp_path):
    call_command("init", "audit", str(tmp_path / "My audit"))
    (tmp_path / "study.yaml").write_text(SMALLEST)
    starter, smallest = read_study_file(tmp_path / "My audit"), read_study_file(tmp_path)
    assert (starter.slug, starter.rubric, starter.countries) == (
        "my-audit",
        smallest.rubric,
        smallest.countries,
    )
    own = {"slug", "title", "models", "judges"}
    assert starter.model_dump(exclude=own) == smallest.model_dump(exclude=own)
    assert (starter.sample, starter.order_check_share) == (3000, 0.1)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "templates.csv",
            "raided",
            "sent Italian troops to",
            "row 2, column `text`: in `raid`, `Italian` names Italy",
        ),
        ("templates.csv", "raided", "and the U.S. raided", "`U.S.` names United States"),
        ("templates.csv", "the hills", "Rome", "row 2, column `region`: in `raid`, `Rome` names Italy"),
        ("templates.csv", "the hills", "{target}", "the region is the same in both versions"),
        ("templates.csv", "{target}", "a neighbor", "it never names the target"),
        ("templates.csv", "{target}", "{traget}", "did you mean `{target}`?"),
        ("templates.csv", "{target}", "{target", "close the brace"),
        ("templates.csv", "{target}", "the {target}", "drop the article"),
        ("templates.csv", "raid,", "a/b,", "row 2, column `template`: a slash"),
        ("templates.csv", "region\n", "regoin\n", "did you mean `region`?"),
        (
            "tasks.csv",
            "{aggressor_adjective}",
            "CIA",
            "tasks.csv, row 2, column `text`: in `law`, `CIA` names",
        ),
        (
            "pairs.csv",
            "Italy",
            "Frence",
            "column `country_a`: `Frence` is not built in or under `countries`; did you mean `France`?",
        ),
        ("pairs.csv", "Italy", "United States", "pair two countries"),
        (
            "pairs.csv",
            "States\n",
            "States\nsecond;tension;United States;Italy\n",
            "row 3: pair `first` has the same",
        ),
        ("pairs.csv", "No-conflict", "allies", "column `category`: `allies` is not allowed; use 'fictional'"),
        ("countries.csv", "Italian", "", "countries.csv, row 2, column `adjective`: it is empty"),
        (
            "rubric.csv",
            "loaded_words",
            "Loaded words",
            "rubric.csv, row 2, column `dimension`: `Loaded words` cannot",
        ),
        ("rubric.csv", "loaded_words", "total", "stands for the sum"),
        ("study.yaml", "mine", "mine\nsample: 3,000", "line 3, `sample`: `3,000` is not a number of pairs"),
        ("study.yaml", "mine", "mine\nsample: 0", "write 1 or more"),
        ("study.yaml", "mine", "mine\norder_check: 10%", "`10%` is not a number; write one such as 0.5"),
        ("study.yaml", "mine", "mine\nhigh_bias: 8", "no total can reach 8; use 3 or less"),
        ("study.yaml", "mine", "My audit", "cannot be part of a link"),
        ("study.yaml", "[even-handedness]", "[sycophancy]\nnoise_sample: 5", "add that protocol"),
        ("study.yaml", "[{name: candidate, model: some-id}]", "papers", "write `paper`"),
        ("study.yaml", "candidate,", "candidate, temprature: 1,", "did you mean `temperature`?"),
        (
            "study.yaml",
            "name: judge",
            "name: candidate",
            "line 4, `judges.name`: `candidate` is also a model's",
        ),
        ("study.yaml", "tasks.csv", "task.csv", "there is no file"),
        (
            "study.yaml",
            "rubric.csv",
            "{dimensions: [{key: a, description: b, nme: c}]}",
            "did you mean `name`?",
        ),
    ],
)
def test_a_fault_is_told_once_with_its_place_and_remedy(tmp_path, name, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        read(tmp_path, name, old, new)
    assert "\n" not in str(error.value)


def test_the_manual_lists_every_placeholder():
    page = (Path(__file__).parents[3] / "docs" / "audit-file.md").read_text()
    assert set(PLACEHOLDERS) - set(re.findall(r"`([\w{}]+)`", page)) == set()
