"""Every type that a study file may name reaches the page, the design form and the export."""

import re
from collections import Counter, namedtuple
from io import StringIO
from typing import get_args

from django.core.management import call_command

from evenhand.spec.questions import QuestionSpec
from evenhand.studies.models import Study, User
from surveys.models import DemographicAnswer
from surveys.questions.types import TYPES
from tests.factories import make_study

Example = namedtuple("Example", "keys answer refused in_codebook")
EXAMPLES = {
    "choice": Example({"options": ["North", "South"]}, "South", "West", "North; South"),
    "number": Example({"maximum": 50}, "41", "51", "number"),
    "text": Example({}, "By the river", "x" * 10_001, "text"),
}


def test_the_study_file_and_the_survey_know_the_same_types():
    assert set(get_args(QuestionSpec.model_fields["type"].annotation)) == set(TYPES) == set(EXAMPLES)


def test_answers_are_checked_stored_and_exported(db, arrive, tmp_path):
    asked = [{"key": name, "text": "Your home", "type": name, **EXAMPLES[name].keys} for name in TYPES]
    make_study(demographics=asked)
    fields = {f"q{number}": EXAMPLES[name] for number, name in enumerate(TYPES, 1)}
    for person in range(5):  # Fewer would be suppressed in the export.
        visitor = arrive(f"person{person}").advance_to("About you")
        visitor.post({field: example.refused for field, example in fields.items()})
        assert re.findall(r'<li><a href="#(q\d+)">', visitor.form.html) == list(fields)
        visitor.post({field: example.answer for field, example in fields.items()}).finish()
    stored = Counter(DemographicAnswer.objects.values_list("key", "answer"))
    assert stored == {(name, EXAMPLES[name].answer): 5 for name in TYPES}

    call_command("export", "town", "--out", tmp_path / "data", stdout=StringIO(), stderr=StringIO())
    table, codebook = (
        next(tmp_path.rglob(name)).read_text("utf-8") for name in ("demographics.csv", "codebook.md")
    )
    for name, example in EXAMPLES.items():
        assert table.count(f"{name},{example.answer}") == 5
        assert f"| {name} | Your home | {example.in_codebook} |" in codebook


def test_the_design_form_offers_every_type(db, client):
    owner = User.objects.create(username="owner")
    make_study().memberships.create(user=owner, role="owner")
    Study.objects.update(state="draft", frozen_at=None)
    client.force_login(owner)
    html = client.get("/studies/town/design/demographics/entry/").text
    assert [name for name in TYPES if f'<option value="{name}"' not in html] == []
