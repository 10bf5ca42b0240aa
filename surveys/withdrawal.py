"""Erases one participant's data. docs/privacy.md says what that reaches."""

import re
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q

from evenhand.studies.erasure import leave_no_trace
from evenhand.studies.files import erase_files
from evenhand.studies.locks import hold_workers
from evenhand.studies.models import Erasure, Source, Study, User, study_mark
from evenhand.studies.tokens import digest
from surveys.allocation import give_back_cells
from surveys.models import Participant, RecruiterId
from surveys.quotas import uncount_completion
from surveys.traces import Traces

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
