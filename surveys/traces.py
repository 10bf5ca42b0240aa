"""Erases the stored files and operations that can hold one participant, and spares the rest.

Anyone can enter and withdraw, so erasing everything each time would let anyone stop the researchers.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from django.db import transaction
from django.db.models import Q, TextField
from django.db.models.functions import Cast

from evenhand.studies.erased_work import erase_operations
from evenhand.studies.erasure import delete_files
from evenhand.studies.models import Operation, Study
from surveys.models import Participant, RecruiterId

# A kind that is not listed counts as built from the answers.
WITHOUT_PARTICIPANTS = ("estimate", "start", "plan", "simulate")
UPLOADS = ("upload", "reconcile")
# Two machines' clocks may differ.
CLOCK_MARGIN = timedelta(seconds=10)


@dataclass(frozen=True)
class Traces:
    study: Study
    answered: bool
    person: str | None
    since: datetime | None  # None for someone imported, who may be in any file.

    @classmethod
    def of(cls, participant: Participant) -> Self:
        arrival = participant.arrived_at
        answers = (participant.stances, participant.screening_answers, participant.demographics)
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
