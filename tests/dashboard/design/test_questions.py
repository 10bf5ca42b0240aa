from typing import get_args

import pytest
from django.utils import timezone

from dashboard.design.question_form import TYPES
from evenhand.spec.questions import QuestionSpec
from evenhand.studies.models import Study
from tests.dashboard.design.design_forms import errors, form_values, submit
from tests.dashboard.design.test_approval import DESIGN, entry, pages, stored
from tests.factories import make_study
from tests.people import researcher

pytestmark = pytest.mark.django_db
USE = {"key": "use", "text": "Use it?", "type": "multiple", "options": ["Bus", "Tram"], "other": True}
WHY = {"key": "why", "text": "Why?", "type": "text", "show_if": {"question": "use", "answers": ["Tram"]}}
WARM = {"key": "warm", "text": "How warm?", "type": "slider", "maximum": 120, "place": "before"}


@pytest.fixture
def client():
    study = make_study(
        questions=[USE, WHY, WARM], screening=[{"key": "local", "text": "Local?", "options": ["Yes", "No"]}]
    )
    Study.objects.update(state="draft", frozen_at=None)
    return researcher("owner", study)


def filter_field(client, url, question):
    fields = client.get(url).context["form"].fields
    return next(name for name, field in fields.items() if field.label == question)


def test_every_key_and_type_has_a_control(client):
    fields = client.get(entry("questions")).context["form"].fields
    assert QuestionSpec.model_fields.keys() - fields.keys() == {"show_if"}
    assert tuple(TYPES) == get_args(QuestionSpec.model_fields["type"].annotation)


@pytest.mark.slow
def test_no_page_changes_or_drops_a_question_unasked(client):
    before = stored()
    for url in [*pages(Study.objects.get()), entry("questions", "why"), entry("questions", "warm")]:
        assert submit(client, url).status_code == 302, url
    submit(client, f"{DESIGN}basics/", title="Another")
    assert stored().model_dump() == before.model_dump() | {"title": "Another"}


@pytest.mark.parametrize("listing", ["questions", "demographics"])
def test_a_blank_range_is_the_types_own(client, listing):
    submit(client, entry(listing), text="Kind", options="a\nb")
    submit(client, entry(listing, "kind"), type="slider", options="", after="")
    submit(client, entry(listing), text="Years", type="number", minimum="18")
    first, *_, last = getattr(stored(), listing)
    assert (first.key, first.maximum, last.key, last.minimum, last.maximum) == ("kind", 100, "years", 18, 120)


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"options": "Only one"}, "options"),
        ({"options": "Twice\ntwice"}, "options"),
        ({"type": "text", "options": "a\nb"}, "options"),
        ({"type": "grid", "options": "a\nb"}, "rows"),
        ({"options": "a\nb", "none_of_these": "on"}, "none_of_these"),
        ({"type": "slider", "minimum": "101"}, "minimum"),
        ({"type": "slider", "maximum": "many"}, "maximum"),
        ({"type": "slider", "shuffle": "on"}, "shuffle"),
        ({"type": "text", "key": "age"}, "key"),
    ],
)
def test_an_error_stands_beside_its_field(client, typed, field):
    page = submit(client, entry("questions"), text="Kept", **typed)
    assert list(errors(page)) == [field] and form_values(page)["text"] == "Kept"


def test_a_question_is_released_and_protected_after_opening(client):
    Study.objects.update(state="open", frozen_at=timezone.now())
    for chosen, said in [("False", False), ("True", True), ("", None)]:
        assert submit(client, entry("questions", "use"), identifying=chosen).status_code == 302
        assert stored().questions[0].identifying is said
        assert form_values(client.get(entry("questions", "use")))["identifying"] == chosen


@pytest.mark.slow
def test_a_filter_is_ticked_moved_and_removed(client):
    url = entry("questions", "why")
    use, local = (filter_field(client, url, text) for text in ("Use it?", "Local?"))
    submit(client, url, **{use: ["Bus", "(other)"]})
    assert stored().questions[1].show_if.answers == ["Bus", "(other)"]
    assert "only one" in errors(submit(client, url, **{local: ["No"]}))[use]
    assert "would not come before" in errors(submit(client, url, place="before"))[use]
    submit(client, url, **{use: [], local: ["No"]})
    submit(client, entry("screening", "local"), key="resident")
    assert stored().questions[1].show_if.model_dump() == {"question": "resident", "answers": ["No"]}
    submit(client, url, **{filter_field(client, url, "Local?"): []})
    assert stored().questions[1].show_if is None


def test_a_filter_follows_its_question_and_is_never_left_without_it(client):
    submit(client, entry("questions", "use"), key="ride", options="Bus\nStraßenbahn")
    url, before = entry("questions", "ride"), stored()
    assert before.questions[1].show_if.model_dump() == {"question": "ride", "answers": ["Straßenbahn"]}
    assert "“why” depends" in errors(submit(client, url, options="Bus\nBoat\nBike"))["options"]
    assert "“why” depends" in errors(submit(client, url, after="why"))["__all__"]
    assert "“why” depends" in errors(submit(client, entry("questions", "ride", "remove")))["__all__"]
    assert stored() == before


def test_five_sides_are_entered_at_once(client):
    sides = {f"new-side-{n}-text": f"Party {n}" for n in range(1, 6)}
    submit(client, entry("issues"), question="Which?", **sides, **{"new-prompt-1-text": "Why?"})
    assert [side.text for side in stored().issues[-1].sides] == list(sides.values())
