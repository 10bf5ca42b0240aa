"""Finds a returning participant or enrols a new one, and discards the entries that a flood leaves."""

from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from evenhand.studies.models import Source, Study
from evenhand.studies.storage import rows
from surveys.allocation import give_back_cells
from surveys.models import Assignment, Page, Participant, RecruiterId, TurnedAway, new_pseudonym
from surveys.quotas import is_full
from surveys.recruiting.recruiters import Arrival
from surveys.recruiting.waves import earlier_pseudonym, earlier_wave
from surveys.taking.eager import eager_transaction

DISCARD = "discard abandoned"
# This many are kept, and one more for each completion, so that ordinary dropout is never touched.
ABANDONED_KEPT = 5_000
QUIET = timedelta(hours=1)
ARRIVALS_BETWEEN_SWEEPS = 50
MOST_IN_A_SWEEP = 200
UNFINISHED = (Participant.Status.ARRIVED, Participant.Status.STARTED, Participant.Status.DECLINED)

ADMITTED_AS: dict[str, str] = {Study.State.OPEN: Source.REAL, Study.State.PILOT: Source.PILOT}
PREVIEWS_LAST = timedelta(days=7)


def start_preview(study: Study) -> Participant:
    previews = study.participants.filter(source=Source.PREVIEW)
    previews.filter(page_started_at__lt=timezone.now() - PREVIEWS_LAST).delete()
    return study.participants.create(source=Source.PREVIEW)


def refusal(study: Study, source: str | None) -> str | None:
    """Say why someone who has not consented cannot begin: `closed`, `full`, or None if they can."""
    if source == Source.PREVIEW:
        return None
    if source is None or source != ADMITTED_AS.get(study.state):
        return "closed"
    return "full" if is_full(study, source) else None


class NotAdmittedError(Exception):
    """A later wave turns someone away. The argument names the notice that says why."""


def pseudonym_in_wave(study: Study, arrival: Arrival, source: str) -> str:
    """Return the pseudonym that someone had in the earlier wave, and keeps in this one."""
    if (earlier := earlier_wave(study)) is None:
        raise NotAdmittedError("closed")
    if (pseudonym := earlier_pseudonym(earlier, arrival, source)) is None:
        raise NotAdmittedError("not_invited")
    # Their answers to this wave were imported, or they came by another recruiter.
    others = study.participants.exclude(
        recruiter_id__recruiter=arrival.recruiter.key, recruiter_id__person=arrival.person
    )
    if others.filter(pseudonym=pseudonym).exists():
        raise NotAdmittedError("took_part")
    return pseudonym


def is_interrupted(participant: Participant) -> bool:
    """Say whether the study has closed to someone who has not finished."""
    if participant.earlier_wording is not None:
        return True  # The pilot that they left has been revised since.
    admitted = (Source.PREVIEW, ADMITTED_AS.get(participant.study.state))
    return participant.status == Participant.Status.ARRIVED and participant.source not in admitted


def end_if_full(participant: Participant) -> None:
    """End the visit of someone at the consent page if the study has filled, so that they are no dropout."""
    study = participant.study
    if participant.status == Participant.Status.ARRIVED and refusal(study, participant.source) == "full":
        ending = {
            "completion_code": study.approval.completion_codes.full or "",
            "finished_at": timezone.now(),
        }
        _move(participant, status=Participant.Status.FULL, page=Page.END, **ending)


def readmit(participant: Participant, arrival: Arrival | None = None) -> None:
    """Take someone who found the study full before they consented back to that page, if there is room."""
    if participant.status != Participant.Status.FULL or not participant.is_before_consent:
        return
    if arrival and arrival.submission:
        # They were asked to return the first, so this is the one to pay, and no repeated entry.
        RecruiterId.objects.filter(participant=participant).update(submission=arrival.submission)
    if not refusal(participant.study, participant.source):
        afresh = {"completion_code": "", "finished_at": None, "earlier_wording": None}
        _move(participant, status=Participant.Status.ARRIVED, page=Page.CONSENT, **afresh)


def keep_latest(participant: Participant, arrival: Arrival | None) -> None:
    """Take a new link's parameters until they have ended. A panel expects those of the latest visit back."""
    if arrival and arrival.kept and (participant.page != Page.END or participant.is_before_consent):
        entry = participant.recruiter_id
        RecruiterId.objects.filter(pk=entry.pk).update(kept={**(entry.kept or {}), **arrival.kept})


def _move(participant: Participant, **changes: Any) -> None:
    """Change their row, unless another request has moved them first. No page is saved, so the step stays."""
    row = Participant.objects.filter(pk=participant.pk, step=participant.step, status=participant.status)
    changes["page_started_at"] = timezone.now()
    if row.update(**changes):
        for name, value in changes.items():
            setattr(participant, name, value)


def count_turned_away(study: Study) -> None:
    counter, _ = TurnedAway.objects.get_or_create(study=study, source=ADMITTED_AS[study.state])
    TurnedAway.objects.filter(pk=counter.pk).update(people=F("people") + 1)


def is_back_from_pilot(participant: Participant, arrival: Arrival | None) -> bool:
    """Say whether someone from the pilot has come for the real study, and not for their own last page."""
    if participant.source != Source.PILOT or not participant.study.frozen_at:
        return False
    if arrival and arrival.submission:
        return arrival.submission != participant.recruiter_id.submission
    return participant.status != Participant.Status.STARTED


def find_returning(study: Study, arrival: Arrival | None, token: str | None = None) -> Participant | None:
    """Find someone who has come before. A recruiter's ID outranks the cookie, since people share devices."""
    if arrival:
        return Participant.objects.filter(
            recruiter_id__study=study,
            recruiter_id__recruiter=arrival.recruiter.key,
            recruiter_id__person=arrival.person,
        ).first()
    return study.participants.filter(token=token).first() if token else None


def note_repeated_entry(participant: Participant, arrival: Arrival | None, token: str | None) -> None:
    """Mark them if their ID came under a new submission, or their browser's cookie is someone else's."""
    resubmitted = arrival and arrival.submission and _has_other_submission(participant, arrival.submission)
    if resubmitted or (token and _is_anothers(participant, token)):
        Participant.objects.filter(pk=participant.pk).update(repeated_entry=True)


def _has_other_submission(participant: Participant, submission: str) -> bool:
    known = RecruiterId.objects.filter(participant=participant)
    return known.exclude(submission__in=["", submission]).exists()


def _is_anothers(participant: Participant, token: str) -> bool:
    others = Participant.objects.filter(study=participant.study_id).exclude(pk=participant.pk)
    return others.filter(token=token).exists()


def enrol(
    study: Study, arrival: Arrival | None, source: str = Source.REAL, pseudonym: str | None = None
) -> Participant:
    try:
        with eager_transaction():
            participant = rows.insert(
                Participant(study=study, source=source, pseudonym=pseudonym or new_pseudonym())
            )
            if arrival:
                RecruiterId.objects.create(
                    participant=participant,
                    study=study,
                    recruiter=arrival.recruiter.key,
                    person=arrival.person,
                    submission=arrival.submission,
                    kept=arrival.kept or None,
                )
    except IntegrityError:
        # The same person opened the link twice at once.
        if winner := find_returning(study, arrival):
            return winner
        raise
    # By the seed, which is random, so that each study's sweeps keep pace with its own arrivals.
    if participant.seed % ARRIVALS_BETWEEN_SWEEPS == 0:
        discard_abandoned(study, source)
    return participant


def discard_abandoned(study: Study, source: str) -> None:
    """Delete the abandoned entries beyond a limit. The earliest are kept, so a flood displaces nobody."""
    abandoned = _abandoned(study, source)
    if not abandoned[ABANDONED_KEPT:].exists():
        return  # Without a flood, no arrival waits for the completions to be counted.
    completed = study.participants.filter(source=source, status=Participant.Status.COMPLETED)
    kept = ABANDONED_KEPT + completed.count()
    surplus = list(abandoned.order_by("pk").values_list("pk", flat=True)[kept : kept + MOST_IN_A_SWEEP])
    if not surplus:
        return
    with transaction.atomic():
        # Asked again under the lock that saving a page takes, in case they have just come back.
        unlocked = abandoned.filter(pk__in=surplus).select_for_update(skip_locked=True)
        if people := list(unlocked.values_list("pk", flat=True)):
            give_back_cells(people)
            Participant.objects.filter(pk__in=people).delete()
            _note(study, source, len(people))


def count_discarded(study: Study, source: str) -> int:
    events = study.events.filter(action=DISCARD, details__source=source)
    return sum(details["entries"] for details in events.values_list("details", flat=True))


def _abandoned(study: Study, source: str) -> QuerySet[Participant]:
    rated = Assignment.objects.filter(participant=OuterRef("pk"), state=Assignment.State.RATED)
    return study.participants.filter(
        ~Exists(rated),
        source=source,
        status__in=UNFINISHED,
        arrived_at__isnull=False,
        page_started_at__lt=timezone.now() - QUIET,
    )


def _note(study: Study, source: str, entries: int) -> None:
    """Add to the running total in the log. It is one event, or the log would grow with the flood."""
    if event := study.events.select_for_update().filter(action=DISCARD, details__source=source).first():
        event.details["entries"] += entries
        event.save(update_fields=["details"])
    else:
        study.log(DISCARD, source=source, entries=entries)
