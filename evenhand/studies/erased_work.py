"""Erases operations for a withdrawal, and remembers enough for the dashboard to say why they went."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from evenhand.studies.erasure import delete_files
from evenhand.studies.models import Operation, Study

ERASE_WORK = "erase work"
# The kinds that a page shows, each with the parameters that are worth keeping and can name no participant.
REMEMBERED = {
    "report": ("source", "covariates"),
    "export": ("source", "format", "licence", "creators", "url"),
    "reconcile": (),
}


@dataclass(frozen=True)
class ErasedWork:
    when: datetime
    choices: dict[str, Any]


def erase_operations(study: Study, operations: QuerySet[Operation]) -> None:
    """Only an erasure that takes something is logged, so strangers who withdraw cannot fill the log."""
    shown = operations.filter(kind__in=REMEMBERED).exclude(state=Operation.State.FAILED)
    newest = dict(shown.order_by("pk").values_list("kind", "params"))
    delete_files(study.files.filter(operation__in=operations))
    operations.delete()
    if newest:
        choices = {
            kind: {name: params[name] for name in REMEMBERED[kind] if name in params}
            for kind, params in newest.items()
        }
        study.log(ERASE_WORK, None, **choices)


def erased_work(study: Study, kind: str) -> ErasedWork | None:
    """The last operation of this kind that a withdrawal erased, until another takes its place."""
    event = study.events.filter(action=ERASE_WORK, details__has_key=kind).order_by("pk").last()
    if event is None:
        return None
    later = Q(finished_at=None) | Q(state=Operation.State.DONE, finished_at__gt=event.created_at)
    if study.operations.filter(later, kind=kind).exists():
        return None
    return ErasedWork(event.created_at, event.details[kind])
