"""Pilot, open, pause and close a survey."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from evenhand.errors import InputError, raise_problems
from evenhand.studies.models import Study, User
from surveys.held_responses import ResponsesHeld, accept_responses, held_responses, summarize
from surveys.launch import check_study
from surveys.quotas import recount_quotas


@transaction.atomic
def start_pilot(study: Study, user: User | None = None) -> list[str]:
    """Admit participants whose answers are kept apart. Freezes nothing. Returns warnings."""
    _lock(study)
    if study.frozen_at:
        raise InputError(
            f"`{study.slug}` has been opened, so its link is in real participants' hands and it cannot "
            "be piloted. Preview it instead."
        )
    return _admit(study, Study.State.PILOT, "pilot", user)


@transaction.atomic
def open_survey(study: Study, user: User | None = None, *, accepted: str | None = None) -> list[str]:
    """Admit participants and freeze what they see. Returns warnings.

    `accepted` is the code of the list of held responses that the researcher saw and accepts.
    """
    _lock(study)
    if accepted:
        accept_responses(study, accepted, user)
    warnings = _admit(study, Study.State.OPEN, "open", user)
    if not study.frozen_at:
        study.frozen_at = timezone.now()
        study.save(update_fields=["frozen_at"])
    return warnings


@transaction.atomic
def pause_survey(study: Study, user: User | None = None) -> None:
    _lock(study)
    if study.state in (Study.State.DRAFT, Study.State.CLOSED):
        raise InputError(f"`{study.slug}` is not open, so there is nothing to pause.")
    _move(study, Study.State.PAUSED, "pause", user)


@transaction.atomic
def close_survey(study: Study, user: User | None = None) -> None:
    _lock(study)
    if study.state == Study.State.DRAFT:
        raise InputError(f"`{study.slug}` has never been opened, so there is nothing to close.")
    _move(study, Study.State.CLOSED, "close", user)


def _lock(study: Study) -> None:
    # A full lock would wait for, and hold up, every participant's row that refers to the study.
    study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))


def _admit(study: Study, state: Study.State, action: str, user: User | None) -> list[str]:
    recount_quotas(study)
    problems = check_study(study)
    raise_problems([problem.text for problem in problems if problem.blocks])
    warnings = [problem.text for problem in problems]
    if held := held_responses(study):
        if state == Study.State.OPEN:
            raise ResponsesHeld(held)
        warnings.append(f"{summarize(held)} A pilot shows them, but an opening needs your acceptance.")
    _move(study, state, action, user, digest=study.definition_digest, warnings=warnings)
    return warnings


def _move(study: Study, state: Study.State, action: str, user: User | None, **details: Any) -> None:
    if study.state != state:
        study.state = state
        study.save(update_fields=["state"])
        study.log(action, user, **details)
