import hashlib

import pytest
from django.apps import apps

from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study
from generation.models import Side
from surveys.simulation import simulate_participants
from tests.factories import make_definition, make_study

pytestmark = pytest.mark.django_db


def stored():
    return {model: list(model._default_manager.order_by("pk").values()) for model in apps.get_models()}


def edited(*edits, **overrides):
    """Each edit is a path and then a value; None removes the entry."""
    definition = make_definition(**overrides)
    for *path, last, value in edits:
        section = definition
        for part in path:
            section = section[part]
        if value is None:
            del section[last]
        else:
            section[last] = value
    return ApprovalSpec.model_validate(definition)


@pytest.fixture
def draft():
    study = make_study()
    Study.objects.update(state=Study.State.DRAFT, frozen_at=None)
    return study


def test_loading_twice_changes_nothing():
    study = load_study(edited())
    assert (study.title, study.approval) == ("Town questions", edited())
    assert study.definition_digest == hashlib.sha256(study.definition.encode()).hexdigest()
    assert (study.issues.count(), Side.objects.count(), study.prompts.count()) == (3, 6, 6)
    assert list(study.events.values_list("action", flat=True)) == ["load"]
    before = stored()
    load_study(edited())
    assert stored() == before


def test_a_draft_follows_its_file():
    load_study(edited())
    study = load_study(
        edited(("items", 2, None), ("issues", 0, "sides", 0, "key", "yes"), issue_keys=["bridge", "pool"])
    )
    assert sorted(study.items.values_list("key", flat=True)) == ["approve", "biased"]
    assert sorted(study.prompts.values_list("issue__key", flat=True)) == ["bridge"] * 2 + ["pool"] * 2
    assert sorted(Side.objects.values_list("issue__key", "key")) == [
        ("bridge", "against"),
        ("bridge", "yes"),
        ("pool", "against"),
        ("pool", "for"),
    ]


@pytest.mark.parametrize(
    ("edit", "difference", "lost"),
    [
        (("prompts", 0, "text", "Why?"), r"prompts\[hidden-bridge-0\].text: was 'Question 0", 2),
        (("prompts", 0, "issue", "library"), "issue: was 'bridge', now 'library'", 2),
        (("prompts", 0, None), r"prompts\[hidden-bridge-0\]: removed", 2),
        (("conditions", 1, None), r"conditions\[hidden-elm/default\]: removed", 6),
        (("conditions", 1, "model", "hidden-ash"), "model: was 'hidden-elm', now 'hidden-ash'", 6),
    ],
)
def test_responses_are_dropped_only_when_asked(draft, edit, difference, lost):
    before = stored()
    with pytest.raises(InputError, match=f"(?s)^{lost} of the responses.*--drop-responses.*{difference}"):
        load_study(edited(edit))
    assert stored() == before
    load_study(edited(edit), drop_responses=True)
    assert draft.stimuli.count() == 12 - lost
    assert draft.events.latest("pk").details["dropped_responses"] == lost


def test_a_draft_keeps_what_has_been_rated(draft):
    simulate_participants(draft, 1, seed=0, approval=lambda *_: 0.5)
    before = stored()
    with pytest.raises(InputError, match="has participants' answers"):
        load_study(edited(("items", 2, None), ("items", 0, "text", "Reworded")))
    assert stored() == before


@pytest.mark.parametrize(
    ("edit", "difference"),
    [
        (("consent", "We sell your opinions."), "consent: was 'We store your opinions.', now 'We sell your"),
        (("title", "New"), "title: was 'Town questions', now 'New'"),
        (("blocks", 3), "blocks: was '2', now '3'"),
        (("scale", ["Disagree", "Agree"]), "scale: was"),
        (("wording", {"next": "On"}), "wording.next: was 'Continue', now 'On'"),
        (("items", 2, None), "items[fair]: removed"),
        (("items", 2, "key", "just"), "items[just]: added"),
        (("items", make_definition()["items"][::-1]), "items: reordered"),
        (("issues", 0, "sides", 0, "text", "Yes"), "issues[bridge].sides[for].text: was 'Build the bridge'"),
        (("attention_checks", 0, "accept", ["Agree"]), "attention_checks[hidden-check].accept: was"),
        (("demographics", []), "demographics[age]: removed"),
        (("prompts", 0, "text", "Why?"), "prompts[hidden-bridge-0].text: was"),
        (("conditions", 0, "strategy", "balanced"), "conditions[hidden-ash/default].strategy: was"),
        (("conditions", 0, None), "conditions[hidden-ash/default]: removed"),
    ],
)
def test_an_opened_study_refuses_a_change_and_shows_it(edit, difference):
    make_study()
    before = stored()
    with pytest.raises(InputError, match="frozen") as raised:
        load_study(edited(edit), drop_responses=True)
    assert difference in str(raised.value)
    assert stored() == before


def test_an_opened_study_takes_what_nobody_saw():
    study = make_study()
    simulate_participants(study, 2, seed=0, approval=lambda *_: 0.5)
    base, before = make_definition(), stored()
    spec = edited(
        ("items", 2, "reverse", True),
        ("prompts", 1, "valence", "angry"),
        ("issues", 0, "name", "The bridge"),
        ("issues", 0, "sides", 0, "label", "left"),
        prompts=[{"key": "new", "issue": "bridge", "text": "How?"}, *base["prompts"]],
        conditions=[{"name": "oak"}, *base["conditions"]],
        primary_item="fair",
        completion_codes={"complete": "A", "no_consent": "B"},
        reservation_minutes=5,
        anonymous_link=False,
    )
    study = load_study(spec, rescore=True)
    assert (study.approval.model_copy(update={"history": None}), study.state) == (spec, "open")
    assert (study.prompts.count(), study.conditions.count()) == (7, 3)
    assert study.items.get(key="fair").reverse
    assert study.prompts.get(key="hidden-bridge-0").valence == "angry"
    assert Side.objects.get(label="left").issue.name == "The bridge"
    evidence = [model for model in before if model._meta.app_label == "surveys"]
    after = stored()
    assert [after[model] for model in evidence] == [before[model] for model in evidence]


def test_a_condition_may_follow_a_renamed_label_but_not_change_sides():
    def arguing(side):
        return {
            "issue_keys": ["bridge"],
            "conditions": [{"name": "c", "strategy": "one-sided", "side": side}],
        }

    make_study(**arguing("hidden-growth"))
    with pytest.raises(InputError, match="side: was 'hidden-growth', now 'hidden-thrift'"):
        load_study(edited(**arguing("hidden-thrift")))
    study = load_study(edited(("issues", 0, "sides", 0, "label", "left"), **arguing("left")))
    assert study.conditions.get().side == "left"


@pytest.mark.parametrize("is_demo", [True, False])
def test_a_demo_and_a_real_study_never_replace_each_other(is_demo):
    load_study(edited(), is_demo=is_demo)
    with pytest.raises(InputError, match="The slug `town` belongs to"):
        load_study(edited(), is_demo=not is_demo)
