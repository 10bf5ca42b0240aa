"""Give a test its own jobs and enqueuers in place of an audit's."""

from dataclasses import replace

from evenhand.kinds import KINDS, Part


def use_jobs(monkeypatch, handler="tests.ledger.notes.NoteHandler", enqueuers=()):
    kind = replace(
        KINDS["audit"],
        jobs={"note": Part(handler)},
        enqueuers=[Part(name) for name in enqueuers],
        estimator=Part("tests.enqueued_tokens.count_by_enqueuing"),
    )
    monkeypatch.setitem(KINDS, "audit", kind)
