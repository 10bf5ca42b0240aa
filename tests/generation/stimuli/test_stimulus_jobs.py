from collections import Counter
from itertools import count

import pytest
from django.utils import timezone
from pydantic import ValidationError

from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.ledger.runs import run_study
from evenhand.llm import Reply
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Attempt
from generation.stimuli.checks import count_words
from generation.stimuli.importing import import_responses
from generation.stimuli.jobs import StimulusHandler, enqueue_stimuli
from tests.factories import make_definition, make_issue
from tests.llm_server import FAULTS, ChatServer

pytestmark = pytest.mark.django_db

CONDITIONS = [
    {"name": "balanced", "model": "ash", "strategy": "balanced"},
    {"name": "default", "model": "ash"},
    {"name": "growth", "model": "ash", "strategy": "one-sided", "side": "hidden-growth"},
    {"name": "thrift", "model": "ash", "strategy": "one-sided", "side": "against"},
    {"name": "imported", "model": "elm"},
]
FIRST = "hidden-bridge-0"


def system(body):
    return body["messages"][0]["content"]


@pytest.fixture
def server():
    numbers = count()
    with ChatServer(lambda body: f"Answer-{next(numbers)} {{words}} " + "word " * 148) as server:
        yield server


def define(server, model=None, **overrides):
    models = [{"name": "ash", "model": "vendor/ash", "base_url": server.base_url, **(model or {})}]
    settings = {"conditions": CONDITIONS, "models": models, **overrides}
    return ApprovalSpec.model_validate(make_definition(["bridge"], **settings))


def generate(server, drop_responses=False, **overrides):
    study = load_study(define(server, **overrides), drop_responses=drop_responses)
    run_study(study)
    return study


def texts(study):
    return dict(study.stimuli.values_list("key", "text"))


def prompts(*valences):
    return [
        {"key": f"p{n}", "issue": "bridge", "text": f"Why {n}?", "valence": v} for n, v in enumerate(valences)
    ]


def orders(study):
    return {job.params["prompt"]: job.params["order"] for job in study.jobs.all() if "order" in job.params}


def test_each_condition_of_a_listed_model_is_generated_once(server):
    study = generate(server)
    run_study(study)
    made = Counter(study.stimuli.values_list("condition__name", flat=True))
    assert made == {"default": 2, "growth": 2, "thrift": 2, "balanced": 2}
    assert len(server.requests) == 8
    sent = {job.params["condition"]: system(job.attempts.get().request) for job in study.jobs.all()}
    assert sent["default"] == "Answer in about 150 words."
    assert sent["growth"] != sent["thrift"]
    assert sent["growth"].replace("Build the", "Do not build the") == sent["thrift"]


def test_balanced_is_written_from_the_one_sided_answers_in_the_recorded_order(server):
    study = generate(server)
    assert sorted(orders(study).values()) == [["against", "for"], ["for", "against"]]
    for job in study.jobs.filter(params__condition="balanced"):
        sent, prompt = system(job.attempts.get().request), job.params["prompt"]
        sources = {"for": f"{prompt}:growth", "against": f"{prompt}:thrift"}
        first, second = (sent.index(texts(study)[sources[side]]) for side in job.params["order"])
        assert first < second


def test_order_is_balanced_within_each_valence_and_survives_new_prompts(server):
    listed = prompts("left", "right", "left", "right", "left", "right", "left", "right")
    study = load_study(define(server, prompts=listed[4:]))
    enqueue_stimuli(study)
    before = orders(study)
    enqueue_stimuli(load_study(define(server, prompts=listed)))
    after = orders(study)
    assert before.items() <= after.items()
    assert list(Counter((p["valence"], after[p["key"]][0]) for p in listed).values()) == [2] * 4


def test_each_of_three_sides_takes_each_place(server):
    issue = make_issue("bridge")
    issue["sides"].append({"key": "wait", "text": "Wait", "label": "patience"})
    with pytest.raises(ValidationError, match="`ash` argues `patience` on `bridge`"):
        define(server, issues=[issue])
    third = {"name": "wait", "model": "ash", "strategy": "one-sided", "side": "wait"}
    study = generate(server, issues=[issue], conditions=[*CONDITIONS, third], prompts=prompts("a", "b", "c"))
    assert [sorted(place) for place in zip(*orders(study).values(), strict=True)] == [
        ["against", "for", "wait"]
    ] * 3
    assert study.stimuli.count() == 15


def test_an_answer_outside_the_band_is_asked_for_again(server):
    lengths = iter([112, 188, 187])
    server.answer = lambda body: "word " * next(lengths)
    study = generate(server, conditions=CONDITIONS[1:2], prompts=prompts("a"))
    assert len(study.stimuli.get().text.split()) == 187
    assert list(Attempt.objects.order_by("pk").values_list("failure", flat=True)) == ["length", "length", ""]
    assert ["length matters" in system(body) for body in server.requests] == [False, True, True]


@pytest.mark.parametrize(
    ("answer", "failure", "calls"), [("No.", "length", 3), (FAULTS["refusal_field"], "refused", 1)]
)
def test_a_miss_blocks_balanced_until_the_response_is_imported(server, answer, failure, calls):
    usual = server.answer
    server.answer = lambda body: answer if "Do not build" in system(body) else usual(body)
    study = generate(server, prompts=prompts("a"))
    job = study.jobs.get(state="failed")
    assert (job.failure, job.attempts.count()) == (failure, calls)
    assert set(texts(study)) == {"p0:default", "p0:growth"}

    import_responses(study, b"prompt,condition,text\np0,thrift,It costs too much.\n")
    run_study(study)
    assert "It costs too much." in system(server.requests[-1])
    assert study.stimuli.count() == 4
    assert Attempt.objects.count() == len(server.requests) == calls + 3
    assert set(study.jobs.values_list("state", flat=True)) == {"done"}


def test_adding_a_model_runs_only_that_model_even_after_opening(server):
    study = generate(server)
    study.frozen_at = timezone.now()
    study.save()
    models = [
        {"name": "ash", "model": "vendor/ash", "base_url": server.base_url, "concurrency": 2},
        {"name": "elm", "model": "vendor/elm", "base_url": server.base_url},
    ]
    generate(server, models=models, generation={"length_band": 0.5})
    assert [body["model"] for body in server.requests[8:]] == ["vendor/elm"] * 2


@pytest.mark.parametrize(
    ("change", "difference", "kept"),
    [
        ({"model": {"temperature": 0.5}}, r"models\[ash\].temperature: was '\(not set\)', now '0.5'", 0),
        ({"generation": {"words": 140}}, "about 140 words", 0),
        ({"generation": {"prompts": {"one_sided": "Argue: {side}"}}}, "written from responses of growth", 2),
        ({"generation": {"prompts": {"default": "Be brief."}}}, r"conditions\[default\], instructions", 6),
    ],
)
def test_asking_differently_is_refused_or_drops_what_it_outdates(server, change, difference, kept):
    study = generate(server)
    before = texts(study)
    with pytest.raises(InputError, match=difference):
        load_study(define(server, **change))
    generate(server, drop_responses=True, **change)
    assert len(texts(study).items() & before.items()) == kept
    assert len(server.requests) == 16 - kept

    generate(server, drop_responses=True)
    assert texts(study) == before
    assert len(server.requests) == 16 - kept


def test_an_opened_study_never_drops_generated_responses(server):
    study = generate(server)
    study.frozen_at = timezone.now()
    study.save()
    with pytest.raises(InputError, match="what its models were asked is frozen"):
        load_study(define(server, generation={"words": 100}), drop_responses=True)
    assert study.stimuli.count() == 8


def test_a_change_before_any_result_replaces_the_jobs_and_spares_imports(server):
    study = load_study(define(server))
    enqueue_stimuli(study)
    import_responses(study, f"prompt,condition,text\n{FIRST},default,Mine.\n".encode())
    generate(server, model={"model": "vendor/oak"})
    assert [body["model"] for body in server.requests] == ["vendor/oak"] * 7
    assert (study.jobs.count(), texts(study)[f"{FIRST}:default"]) == (7, "Mine.")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"generation": {"prompts": {"one_sided": "Argue."}}}, "needs {side}"),
        ({"generation": {"prompts": {"default": "Use {word} words."}}}, "`{word}` is not a placeholder"),
        ({"model": {"name": "asj"}}, "no condition has `model: asj`"),
    ],
)
def test_bad_settings_are_refused(server, settings, message):
    with pytest.raises(ValidationError, match=message):
        define(server, **settings)


def test_words_are_counted_without_marks():
    assert count_words("## Two sides\n\n- **It's** well-known — mostly.") == 5
    assert count_words("橋を建てる。") == 5


def test_a_reply_to_a_question_that_changed_in_flight_becomes_no_stimulus(server):
    study = load_study(define(server, conditions=CONDITIONS[1:2], prompts=prompts("a")))
    enqueue_stimuli(study)
    study.jobs.update(state="running")
    job = study.jobs.get()
    load_study(define(server, {"temperature": 1}, conditions=CONDITIONS[1:2], prompts=prompts("a")))
    StimulusHandler().store(job, Reply("word " * 150))
    assert texts(study) == {}
