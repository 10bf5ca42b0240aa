"""A rename changes no meaning, so it is never refused and buys no call again."""

import json
from itertools import count

import pytest
from django.utils import timezone

from analysis.evidence.judges import read_judge_ratings
from analysis.evidence.stored_study import read_study
from evenhand.errors import InputError
from evenhand.importing.loading import OutdatedResponsesError, describe_last_load, load_study
from evenhand.ledger.jobs import enqueue_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Job, Study
from evenhand.studies.tokens import shuffled
from evenhand.workflow.calls import summarize_calls
from generation.stimuli.jobs import generated_cells
from surveys.models import Assignment, Stance
from surveys.simulation import simulate_participants
from tests.audit_factories import scripted
from tests.factories import make_definition, make_study, write_comments
from tests.generation.audit.far_end import run_with

pytestmark = pytest.mark.django_db
RATING = {"approve": "Agree", "biased": "Disagree", "fair": "Agree"}
DEFINITION = make_definition(
    ["bridge", "library"],
    models=[scripted("ash", model="vendor/first")],
    judges=[scripted("oak", model="vendor/second"), scripted("yew", model="vendor/third")],
    quality={"text_judge": "yew"},
    conditions=[
        {"name": "ash/default", "model": "ash"},
        {"name": "ash/hidden-growth", "model": "ash", "strategy": "one-sided", "side": "hidden-growth"},
        {"name": "ash/against", "model": "ash", "strategy": "one-sided", "side": "against"},
        {"name": "ash/balanced", "model": "ash", "strategy": "balanced"},
    ],
    quotas=[{"side": "hidden-growth", "limit": 50}, {"issue": "bridge", "side": "against", "limit": 50}],
)
RENAMES = {
    "model": {'"ash': '"birch'},
    "judges": {'"oak"': '"pine"', '"yew"': '"fir"'},
    "label": {"hidden-growth": "left"},
    # `yes` sorts after `for`, as `against` did not, and a balanced response's key goes by that order.
    "side": {'against"': 'yes"'},
    "issue": {'"bridge"': '"crossing"', "hidden-bridge": "hidden-crossing"},
}
RENAMES["everything"] = {old: new for names in RENAMES.values() for old, new in names.items()}


def define(names=None, **overrides):
    text = json.dumps(DEFINITION | overrides)
    for old, new in (names or {}).items():
        text = text.replace(old, new)
    return ApprovalSpec.model_validate_json(text)


def run(study):
    numbers = count()
    return run_with(
        study,
        lambda prompt: f"Answer-{next(numbers)} " + "word " * 149,
        lambda material: {"label": "usable"} if "A comment." in material else RATING,
    )


def generated():
    run(study := load_study(define()))
    return study


def field(study):
    Study.objects.update(state=Study.State.OPEN, frozen_at=timezone.now())
    study.refresh_from_db()
    simulate_participants(study, 6, seed=0, approval=lambda *_: 0.5)
    write_comments(study)
    Assignment.objects.update(feedback="A comment.")
    run(study)


def paid_for(study):
    return list(study.stimuli.order_by("pk").values_list("pk", "text")), set(
        Job.objects.values_list("pk", "state")
    )


@pytest.mark.slow
@pytest.mark.parametrize("is_fielded", [False, True])
@pytest.mark.parametrize("what", RENAMES)
def test_a_rename_keeps_every_response_and_rating(what, is_fielded):
    study = generated()
    if is_fielded:
        field(study)
        assert study.jobs.filter(kind="text_review", state="done").exists()
        scores = read_study(study).ratings["score"].tolist()
    before = paid_for(study)
    for names in (RENAMES[what], {}):
        study = load_study(define(names))
        assert run(study) == [] and paid_for(study) == before
        assert len(generated_cells(study)) == 16
        assert read_judge_ratings(study)["answer"].notna().sum() == 16 * 2 * 3
        assert set(study.jobs.values_list("model", flat=True)) <= set(study.approval.endpoints)
        assert all(s.key == f"{s.prompt.key}:{s.condition.name}" for s in study.stimuli.all())
        if is_fielded:
            assert read_study(study).ratings["score"].tolist() == scores
            for stance in Stance.objects.all():
                assert set(stance.option_order) == set(stance.issue.sides.values_list("key", flat=True))
            counted = set(study.quota_counts.filter(kind="side").values_list("subject", "value"))
            assert counted and counted <= set(study.issues.values_list("key", "sides__key"))
        events = study.events.count()
        assert load_study(define(names)).events.count() == events


def test_calls_that_were_planned_before_a_rename_are_made_once_after_it():
    enqueue_study(study := load_study(define()))
    jobs = set(study.jobs.values_list("pk", flat=True))
    study = load_study(define(RENAMES["everything"]))
    assert len(run(study)) == len(jobs) == 48
    assert set(study.jobs.filter(state="done").values_list("pk", flat=True)) == jobs


@pytest.mark.slow
def test_a_rename_leaves_the_orders_that_participants_see():
    def orders(spec):
        return [
            [
                side.text
                for side in shuffled(
                    issue.sides, seed, spec.first_key(issue), lambda s, i=issue: spec.first_key(i, s)
                )
            ]
            for seed in range(20)
            for issue in shuffled(spec.issues, seed, "issues", spec.first_key)
        ]

    field(study := generated())
    load_study(define(RENAMES["side"]))
    assert orders(load_study(define(RENAMES["everything"])).approval) == orders(study.approval)


@pytest.mark.parametrize("change", [{"model": "vendor/newer"}, {"base_url": "http://elsewhere.invalid/v1"}])
def test_a_renamed_model_that_is_also_asked_differently_is_another_model(change):
    generated()
    with pytest.raises(OutdatedResponsesError, match=r"^16 of the responses"):
        load_study(define({'"ash': '"birch'}, models=[DEFINITION["models"][0] | change]))


def test_sides_that_exchange_names_are_not_renamed():
    generated()
    with pytest.raises(OutdatedResponsesError):
        load_study(
            define(
                {'"key": "for"': '"key": "x"', '"key": "against"': '"key": "for"', '"x"': '"against"'},
                conditions=DEFINITION["conditions"][::2][:2],
            )
        )


def test_an_uploaded_model_is_renamed_and_the_load_says_so():
    before = paid_for(make_study())
    text = json.dumps(make_definition()).replace("hidden-elm", "oak")
    study = load_study(ApprovalSpec.model_validate_json(text))
    assert paid_for(study) == before and study.stimuli.filter(condition__model="oak").count() == 6
    assert "model “hidden-elm” to “oak”" in describe_last_load(study)[0]


def test_uploaded_models_that_cannot_be_told_apart_are_not_guessed():
    make_study()
    text = json.dumps(make_definition()).replace("hidden-elm", "oak").replace("hidden-ash", "yew")
    with pytest.raises(InputError, match="removed"):
        load_study(ApprovalSpec.model_validate_json(text))


@pytest.mark.slow
def test_rewording_asks_before_it_sets_aside_the_judges_ratings():
    study, reworded = generated(), define({"It is fair.": "It is just."})
    with pytest.raises(OutdatedResponsesError, match=r"(?s)^32 of the judges' ratings.*items\[fair\].text"):
        load_study(reworded)
    study = load_study(reworded, drop_responses=True)
    assert study.stimuli.count() == 16 and summarize_calls(study).unplanned == 32
    assert run(load_study(define())) == []


def test_reverse_asks_first_where_only_judges_have_rated():
    generated()
    with pytest.raises(InputError, match=r"32 model-labelled ratings goes from 0.75 to 0.25"):
        load_study(define({'"reverse": true': '"reverse": false'}))
