"""Erases one participant's data. docs/privacy.md says what that reaches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self

from django.db import transaction
from django.db.models import Q, TextField
from django.db.models.functions import Cast

from evenhand.studies.models import Erasure, Operation, Source, Study, User, study_mark
from evenhand.studies.storage.erasure import delete_files, erase_operations, leave_no_trace
from evenhand.studies.storage.files import erase_files
from evenhand.studies.storage.transactions import hold_workers
from evenhand.studies.tokens import digest
from surveys.allocation import give_back_cells
from surveys.models import Participant, RecruiterId
from surveys.quotas import uncount_completion

# A kind that is not listed counts as built from the answers.
WITHOUT_PARTICIPANTS = ("estimate", "start", "plan", "simulate")
UPLOADS = ("upload", "reconcile")
# Two machines' clocks may differ.
CLOCK_MARGIN = timedelta(seconds=10)

WITHDRAW = "withdraw"
ERASED = "[erased]"
# An imported pseudonym can be as short as "7", which inside a sentence names nobody.
DISTINCTIVE_LENGTH = 8


def find_participants(study: Study, name: str) -> list[Participant]:
    """Find people by recruiter's ID, submission ID, pseudonym or survey link. One name can fit several."""
    if not (name := name.strip()):
        return []
    link = re.search(rf"/s/{re.escape(study.slug)}/p/([\w-]+)", name)
    entries = RecruiterId.objects.filter(Q(person__iexact=name) | Q(submission__iexact=name), study=study)
    named = Q(token=link[1] if link else name) | Q(pseudonym=name) | Q(pk__in=entries.values("participant"))
    return list(study.participants.filter(named).order_by("pk"))


@transaction.atomic
def withdraw(participant: Participant, user: User | None = None, *, by_themselves: bool = False) -> None:
    """Erase a participant. A second call does nothing.

    Anyone can withdraw `by_themselves`, so that does no more than it must.
    """
    study = participant.study
    hold_workers(study)
    # Read afresh under the lock that saving a page takes, so that no answer arrives halfway.
    current = Participant.objects.select_for_update().filter(pk=participant.pk).first()
    if current is None:
        return
    traces = Traces.of(current)
    leave_no_trace(at_once=not by_themselves, since=traces.since if by_themselves else None)
    give_back_cells([current.pk])
    uncount_completion(current)
    _erase_from_events(current)
    current.delete()
    if current.source == Source.PREVIEW:
        return  # No report or export holds a preview.
    Erasure.objects.get_or_create(study=study_mark(study), participant=digest(current.token))
    erase = traces.erase if by_themselves else partial(erase_files, study)
    erase()
    # Again afterwards, for a report that was begun meanwhile and could still read the old rows.
    transaction.on_commit(erase)
    if traces.answered or not by_themselves:
        # A restore tells these from release 0.1.0's, which have no `Erasure`.
        study.log(WITHDRAW, user, source=current.source, recorded=True)


@transaction.atomic
def withdraw_from_waves(
    participants: Sequence[Participant], user: User | None = None, *, by_themselves: bool = False
) -> None:
    """Erase one person from several studies, or from none. All lock them in the same order."""
    for participant in sorted(participants, key=lambda each: each.study_id):
        withdraw(participant, user, by_themselves=by_themselves)


def erase_built_work(study: Study) -> None:
    """Erase the reports, datasets and other work that was built from the answers, or is being built."""
    erase_operations(study, study.operations.exclude(kind__in=[*WITHOUT_PARTICIPANTS, *UPLOADS]))


def _erase_from_events(participant: Participant) -> None:
    entry = RecruiterId.objects.filter(participant=participant).values_list("person", "submission").first()
    names = [name for name in (participant.pseudonym, participant.token, *(entry or ())) if name]
    pattern = re.compile(
        "|".join(
            rf"(?<!\w){re.escape(name)}(?!\w)"
            if len(name) >= DISTINCTIVE_LENGTH
            else rf"\A{re.escape(name)}\Z"
            for name in names
        )
    )
    for event in participant.study.events.exclude(action=WITHDRAW):
        if (details := _without(pattern, event.details)) != event.details:
            participant.study.events.filter(pk=event.pk).update(details=details)


def _without(pattern: re.Pattern[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {_without(pattern, key): _without(pattern, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without(pattern, each) for each in value]
    return pattern.sub(ERASED, value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Traces:
    """The stored files and operations that can hold one participant.

    Anyone can enter and withdraw, so erasing everything each time would let anyone stop the researchers.
    """

    study: Study
    answered: bool
    person: str | None
    since: datetime | None  # None for someone imported, who may be in any file.

    @classmethod
    def of(cls, participant: Participant) -> Self:
        arrival = participant.arrived_at
        answers = (
            participant.stances,
            participant.screening_answers,
            participant.answers,
            participant.demographics,
        )
        return cls(
            study=participant.study,
            answered=arrival is None or any(rows.exists() for rows in answers),
            person=RecruiterId.objects.filter(participant=participant)
            .values_list("person", flat=True)
            .first(),
            since=arrival - CLOCK_MARGIN if arrival else None,
        )

    @transaction.atomic
    def erase(self) -> None:
        operations = self.study.operations.alias(text=Cast("result", TextField())).filter(self._holders())
        uploads = operations.filter(kind__in=UPLOADS).values_list("params", flat=True)
        files = Q(token__in=[token for params in uploads for token in params.get("files", {}).values()])
        if self.answered:
            files |= Q(operation=None) & self._since("created_at")
        erase_operations(self.study, operations)
        delete_files(self.study.files.filter(files))

    def _holders(self) -> Q:
        holders = Q(pk__in=[])
        if self.answered:
            # One that is still queued will read the data without them.
            has_read = Q(state=Operation.State.RUNNING) | (
                Q(finished_at__isnull=False) & self._since("finished_at")
            )
            holders |= has_read & ~Q(kind__in=[*WITHOUT_PARTICIPANTS, *UPLOADS])
            holders |= Q(kind__in=UPLOADS) & self._since("created_at")
        if self.person:
            # A recruiter's export can list someone before they arrive.
            holders |= Q(kind__in=UPLOADS, text__icontains=f'"{self.person}"')
            holders |= Q(kind="reconcile", finished_at=None)
        return holders

    def _since(self, field: str) -> Q:
        return Q(**{f"{field}__gte": self.since}) if self.since else Q()
