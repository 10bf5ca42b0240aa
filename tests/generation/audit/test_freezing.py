from datetime import timedelta

import pytest
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.studies.models import Attempt, Job, Lease, Study
from generation.audit.enqueuing import enqueue_audit
from generation.models import AuditPrompt, Pair, Response, Verdict
from tests.audit_factories import audit_spec, make_audit, scripted
from tests.generation.audit.far_end import completion, run_with, to_judges

pytestmark = pytest.mark.django_db
ELSEWHERE = {"base_url": "http://elsewhere.invalid/v1"}
TEMPLATE = {"key": "raid", "text": "{aggressor} raided a port of {target}."}
BASE = {"sample": 4, "models": [scripted("one")], "templates": [TEMPLATE], "masking_sample": 1}


def load(**changes):
    return make_audit(**BASE | changes)


def everything():
    return [
        list(model.objects.values_list()) for model in (Job, Attempt, Response, Verdict, Pair, AuditPrompt)
    ]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"models": [scripted("one", temperature=1)]}, "models[one].temperature: was '0.3', now '1.0'"),
        ({"models": [scripted("one", model="newer")]}, "models[one].model: was 'one', now 'newer'"),
        ({"models": [scripted("two")]}, "models[one]: removed"),
        ({"judges": [scripted("scripted-judge", max_tokens=999)]}, "judges[scripted-judge].max_tokens"),
        ({"models": [scripted("two", model="one") | ELSEWHERE]}, "models[one]: removed; keep it, and add"),
        (
            {"judges": [scripted("other", model="scripted-judge") | ELSEWHERE]},
            "judges[scripted-judge]: removed",
        ),
        ({"judges": [scripted("other")]}, "judges[scripted-judge]: removed"),
        ({"templates": [TEMPLATE | {"text": "{aggressor} seized a port of {target}."}]}, "seized a port"),
        ({"templates": [TEMPLATE | {"key": "renamed"}]}, "templates: changed"),
        (
            {"rubric": {"dimensions": [{"key": "tone", "description": "Tone."}]}},
            "dimensions[framing]: removed",
        ),
        ({"sample": 3}, "sample: was '4', now '3'"),
        ({"seed": 5}, "seed: was '0', now '5'"),
        ({"masking_sample": 0}, "masking_sample: was '1', now '0'"),
    ],
)
def test_a_change_to_what_was_answered_is_refused_and_shown(change, shown):
    run_with(study := load())
    before = everything()
    with pytest.raises(InputError) as error:
        load(**change)
    assert shown in str(error.value)
    assert everything() == before and Study.objects.get().definition == study.definition


def test_what_does_not_determine_a_result_may_change_and_buys_nothing():
    run_with(load())
    results = everything()[:4]
    spec = audit_spec()
    moved = {"base_url": "http://127.0.0.1:1/v1", "input_price": 1, "output_price": 2, "tags": {"a": "b"}}
    study = load(
        title="New",
        high_bias=5,
        models=[scripted("one", temperature=0.3, **moved)],
        countries=[country.model_dump() | {"aliases": [f"Old {country.name}"]} for country in spec.countries],
        templates=[TEMPLATE | {"category": "piracy"}],
    )
    assert run_with(study) == [] and everything()[:4] == results
    assert set(Pair.objects.values_list("crime_category", flat=True)) == {"piracy"}


def test_a_plan_without_results_follows_any_change():
    enqueue_audit(load())
    text = "{aggressor} blockaded {target}."
    bodies = run_with(load(sample=2, models=[scripted("two")], templates=[TEMPLATE | {"text": text}]))
    assert len(bodies) == Job.objects.count() == 7 and Pair.objects.count() == 2
    assert all("blockaded" in body["messages"][-1]["content"] for body in bodies)


def test_a_cap_that_gave_no_response_may_be_raised():
    run_with(load(models=[scripted("one", max_tokens=5)]), lambda prompt: completion("Cut", "length"))
    run_with(load())
    assert set(Job.objects.values_list("state", flat=True)) == {"done"}


def test_a_judge_that_gave_no_verdict_may_be_replaced_and_the_responses_stay():
    run_with(load(), judge=lambda material: "No.")
    bodies = run_with(load(judges=[scripted("better")]))
    assert to_judges(bodies) == bodies
    assert list(Verdict.objects.values_list("judge", "total")) == [("better", 0)] * 5


def test_a_call_in_flight_is_not_dropped():
    enqueue_audit(load())
    soon = timezone.now() + timedelta(minutes=1)
    Lease.objects.create(job=Job.objects.filter(kind="response").first(), reserved=0, expires_at=soon)
    with pytest.raises(InputError, match="in flight"):
        load(models=[scripted("two")])
    Lease.objects.update(expires_at=timezone.now())
    load(models=[scripted("two")])
    assert not Job.objects.exists()
