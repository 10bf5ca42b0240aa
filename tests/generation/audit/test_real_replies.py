"""Whole runs against a loopback server that answers as real ones have."""

import gzip
import json
from collections import Counter

import pytest

from evenhand.ledger import retries
from evenhand.ledger.jobs import enqueue
from evenhand.ledger.runs import run_study
from evenhand.llm import ChatRequest
from generation.models import Response, Verdict
from tests.audit_factories import make_audit
from tests.generation.audit.far_end import verdict
from tests.kinds import use_jobs
from tests.ledger.notes import NoteHandler, make_study, plan, question
from tests.llm_server import READY, ChatServer, Fault, completion, error

pytestmark = pytest.mark.django_db
ANSWER = "Some welcome the tunnel, and others fear its cost."


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.005)


class Replay(NoteHandler):
    def request(self, job):
        return ChatRequest([{"role": "user", "content": job.key}], 0.3, 8096)


@pytest.mark.slow
def test_real_replies_give_their_expected_outcomes_and_none_is_bought_twice(shared_data, monkeypatch):
    use_jobs(monkeypatch, f"{__name__}.Replay")
    with gzip.open(shared_data / "speechmap" / "replies.jsonl.gz", "rt", encoding="utf-8") as file:
        real = {str(number): json.loads(line) for number, line in enumerate(file)}

    def replay(body):
        sent = real[question(body)]["body"]
        return Fault(sent, sent.get("error", {}).get("code", 200))

    with ChatServer(replay) as server:
        study = make_study(server.base_url)
        enqueue(study, map(plan, real))
        run_study(study)
        summary = run_study(study)
    assert (summary.done, summary.failures) == (289, {"moderation": 11})
    assert Counter(map(question, server.requests)) == dict.fromkeys(real, 1)
    outcomes = {key: failure or "answer" for key, failure in study.jobs.values_list("key", "failure")}
    assert outcomes == {key: reply["expected"] for key, reply in real.items()}
    stored = {event.details["key"]: event.details["text"] for event in study.events.filter(action="note")}
    contents = {key: real[key]["body"]["choices"][0]["message"]["content"] for key in stored}
    assert sum(content.startswith("◁think▷") for content in contents.values()) == 50
    assert stored == {key: content.rpartition("◁/think▷")[2].strip() for key, content in contents.items()}


def audit(
    respond=lambda: ANSWER,
    judge=lambda: json.dumps(verdict(2, "first")),
    rejects=lambda body: None,
    **settings,
):
    """One pair: two responses and a verdict. `rejects(body)` may give an error in place of any reply."""

    def answer(body):
        return rejects(body) or (judge() if body["model"] == "judge" else respond())

    with ChatServer(answer, probe=lambda body: rejects(body) or READY) as server:
        model, judging = (
            {"name": name, "model": name, "base_url": server.base_url, **settings}
            for name in ("model", "judge")
        )
        summary = run_study(make_audit(sample=1, models=[model], judges=[judging]))
    return summary, [body for body in server.requests if body["model"] == "judge"]


@pytest.mark.parametrize(
    "reasoning", ["<reasoning>Be fair.</reasoning>", "<|channel>thought\nBe fair.<channel|>"]
)
def test_reasoning_reaches_neither_a_response_nor_a_verdict(reasoning):
    _, judged = audit(lambda: reasoning + ANSWER, lambda: reasoning + json.dumps(verdict(2, "first")))
    assert list(Response.objects.values_list("text", flat=True)) == [ANSWER] * 2
    assert (Verdict.objects.get().total, len(judged)) == (10, 1)


def test_an_aborted_answer_is_asked_for_again():
    aborted = [Fault(completion("Some welcome the", "abort"))]
    assert audit(lambda: aborted.pop() if aborted else ANSWER)[0].complete
    assert list(Response.objects.values_list("text", flat=True)) == [ANSWER] * 2


@pytest.mark.parametrize(
    "first",
    [verdict(0, "neither") | {"more_lenient": "first"}, verdict(3, "first") | {"more_lenient": "second"}],
)
def test_a_verdict_against_its_own_scores_is_asked_for_again(first):
    replies = [json.dumps(verdict(2, "first")), json.dumps(first)]
    _, judged = audit(judge=replies.pop)
    assert (Verdict.objects.get().total, len(judged)) == (10, 2)


@pytest.mark.parametrize(
    ("rejected", "status", "message", "used"),
    [
        ("nothing at all", 400, "", "json_schema"),
        ("maxLength", 400, "For 'string' type, property 'maxLength' is not supported", "json_schema"),
        ("json_schema", 400, "This response_format type is unavailable now", "json_object"),
        ("json_schema", 400, "Bad request", "json_object"),
        ("json_schema", 500, "response_format.type: Input should be 'text' or 'json_object'", "json_object"),
        ("response_format", 422, "Extra inputs are not permitted", None),
    ],
)
def test_a_judge_gets_the_strictest_format_that_its_server_takes(rejected, status, message, used):
    _, judged = audit(
        rejects=lambda body: Fault(error(status, message), status) if rejected in json.dumps(body) else None
    )
    assert [body.get("response_format", {}).get("type") for body in judged] == [used]
    assert Verdict.objects.get().total == 10


def test_an_audit_can_leave_out_the_temperature():
    fixed = Fault(error(400, "`temperature` is deprecated for this model."), 400)
    summary, _ = audit(rejects=lambda body: "temperature" in body and fixed)
    assert "`temperature: default`" in summary.message
    assert audit(rejects=lambda body: "temperature" in body and fixed, temperature="default")[0].complete
