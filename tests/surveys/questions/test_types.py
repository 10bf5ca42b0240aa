"""Every type that a study file may name reaches the page, the design form and the export."""

import re
from collections import Counter, namedtuple
from io import StringIO
from typing import get_args

import pytest
from django.core.management import call_command

from evenhand.spec.questions import QuestionSpec
from evenhand.studies.models import Study, User
from evenhand.tables import read_table
from surveys.models import DemographicAnswer
from surveys.questions.types import TYPES
from tests.factories import make_study

Example = namedtuple("Example", "keys answer refused in_codebook field part", defaults=["", ""])
HOMES = {"options": ["North", "South"]}
EXAMPLES = {
    "choice": Example(HOMES, "South", "West", "North; South"),
    "grid": Example(HOMES | {"rows": ["Now"]}, "North", "West", "North; South", "-1", ": Now"),
    "slider": Example({}, "100", "101", "0 to 100"),
    "number": Example({"maximum": 50}, "41", "51", "number"),
    "text": Example({}, "By the river", "x" * 10_001, "text"),
    "multiple": Example(
        HOMES | {"other": True},
        "East",
        "x" * 10_001,
        "North; South; (other)",
        "-other",
        ": (other, as typed)",
    ),
}


def test_the_study_file_and_the_survey_know_the_same_types():
    assert set(get_args(QuestionSpec.model_fields["type"].annotation)) == set(TYPES) == set(EXAMPLES)


@pytest.mark.slow
def test_answers_are_checked_stored_and_exported(db, arrive, tmp_path):
    asked = [{"key": name, "text": "Your home", "type": name, **EXAMPLES[name].keys} for name in TYPES]
    make_study(demographics=asked)
    fields = {f"q{number}{EXAMPLES[name].field}": EXAMPLES[name] for number, name in enumerate(TYPES, 1)}
    for person in range(5):  # Fewer would be suppressed in the export.
        visitor = arrive(f"person{person}").advance_to("About you")
        visitor.post({field: example.refused for field, example in fields.items()})
        assert re.findall(r'<li><a href="#(q\d+)">', visitor.form.html) == [name[:2] for name in fields]
        visitor.post({field: example.answer for field, example in fields.items()}).finish()
    stored = Counter(DemographicAnswer.objects.values_list("key", "answer"))
    given = [(name + example.part, example.answer) for name, example in EXAMPLES.items()]
    boxes = [("multiple: North", "no"), ("multiple: South", "no"), ("multiple: (other)", "yes")]
    assert stored == dict.fromkeys([*given, *boxes], 5)

    call_command("export", "town", "--out", tmp_path / "data", stdout=StringIO(), stderr=StringIO())
    table = read_table(tmp_path / "data/demographics.csv")
    assert Counter(zip(table["question"], table["answer"], strict=True)) == stored
    codebook = (tmp_path / "data/codebook.md").read_text("utf-8")
    for name, example in EXAMPLES.items():
        assert f"| {name}{example.part} | Your home | {example.in_codebook} |" in codebook


def test_the_design_form_offers_every_type(db, client):
    owner = User.objects.create(username="owner")
    make_study().memberships.create(user=owner, role="owner")
    Study.objects.update(state="draft", frozen_at=None)
    client.force_login(owner)
    html = client.get("/studies/town/design/demographics/entry/").text
    assert [name for name in TYPES if f'<option value="{name}"' not in html] == []
