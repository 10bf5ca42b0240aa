"""Give a test its own jobs and planners in place of an audit's."""

from dataclasses import replace

from evenhand.kinds import KINDS, Part


def use_jobs(monkeypatch, handler="tests.studies.ledger.notes.NoteHandler", planners=()):
    kind = replace(
        KINDS["audit"],
        jobs={"note": Part(handler)},
        planners=[Part(name) for name in planners],
        estimator=Part("tests.enqueued_tokens.count_by_enqueuing"),
    )
    monkeypatch.setitem(KINDS, "audit", kind)
