"""The smallest kind of job: ask a question, and note the answer in the study's events."""

from evenhand.ledger.jobs import NewJob, Rejected, enqueue
from evenhand.llm import ChatRequest
from evenhand.spec.audit.schema import AuditSpec
from evenhand.studies.models import Event, Study
from evenhand.studies.tokens import digest


class NoteHandler:
    def request(self, job):
        if job.key == "unaskable":
            raise KeyError("no such question")
        return ChatRequest([{"role": "user", "content": job.params.get("text", job.key)}], 0, 1000)

    def store(self, job, reply):
        job.study.log("note", key=job.key, text=reply.text)
        if reply.text == "too short":
            raise Rejected("length", "It has 2 words.", 3)
        if reply.text == "crash":
            raise ZeroDivisionError
        if reply.text == "dangling":
            Event.objects.create(study_id=-1, action="dangling")


def make_study(base_url, jobs=0, slug="notes", other=None, **settings):
    """Its models are `one`, which gets the jobs q0, q1, ..., and `two`."""
    one = {"name": "one", "model": "one", "base_url": base_url, **settings}
    two = {**one, "name": "two", "model": "two", **(other or {})}
    spec = AuditSpec.model_validate({"kind": "audit", "slug": slug, "models": [one], "judges": [two]})
    definition = spec.model_dump_json()
    study = Study.objects.create(
        slug=slug, kind="audit", definition=definition, definition_digest=digest(definition)
    )
    enqueue(study, [plan(f"q{number}") for number in range(jobs)])
    return study


def plan(key, model="one", **more):
    return NewJob(key, "note", model, **more)


def question(body):
    return body["messages"][0]["content"]


def asked(server):
    return [question(body) for body in server.requests]


def noted(study):
    return sorted(event.details["key"] for event in study.events.filter(action="note"))


def in_turn(**replies):
    """Each named question gets its replies in turn, and after them a plain one."""
    return lambda body: (replies.get(question(body)) or ["fine"]).pop(0)
