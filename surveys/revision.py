"""What a change of design does to previews and to a pilot's evidence."""

from collections import defaultdict
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from evenhand.batching import batches
from evenhand.errors import InputError
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.changes import replaced_wording
from evenhand.spec.renames import Renames
from evenhand.studies.models import Source, Study, User
from evenhand.studies.pieces import in_pieces
from surveys.allocation import give_back_cells
from surveys.models import Assignment, DemographicAnswer, Participant, ScreeningAnswer, Stance
from surveys.quotas import recount_quotas
from surveys.recounting import prepare_recount

DISCARDED_AT_ONCE = 20


def rename_in_answers(study: Study, renames: Renames) -> None:
    """Put the new keys into the stored orders and quotas. Call once the issues' and sides' rows have them."""
    for issue in renames.sides:
        stances = Stance.objects.filter(issue__study=study, issue__key=renames.issue(issue))
        by_order = defaultdict(list)
        for pk, order in stances.values_list("pk", "option_order"):
            by_order[tuple(order)].append(pk)
        for order, ids in by_order.items():
            renamed = [renames.side(issue, key) for key in order]
            for batch in batches(ids, 900):
                Stance.objects.filter(pk__in=batch).update(option_order=renamed)
    if renames.issues or renames.sides:
        recount_quotas(study)


def prepare_revision(study: Study, old: ApprovalSpec, spec: ApprovalSpec) -> None:
    """Discard previews, and keep the wording that a pilot saw.

    Call in the transaction that replaces the definition `old` with `spec`, before any row goes.
    """
    study.participants.filter(source=Source.PREVIEW).delete()
    if study.frozen_at or not (replaced := replaced_wording(old, spec)):
        return
    pilot = study.participants.filter(source=Source.PILOT)
    _refuse_while_answering(study, pilot)
    if "scale" in replaced and Assignment.objects.filter(participant__in=pilot, state="rated").exists():
        raise InputError(
            "The pilot's ratings are on the present scale, and could not be scored on another. "
            "Keep the scale, or export the pilot's answers with their personal details kept, "
            "and then discard them."
        )
    people = list(pilot.exclude(status=Participant.Status.ARRIVED))
    for person in people:
        person.earlier_wording = replaced | (person.earlier_wording or {})
    Participant.objects.bulk_update(people, ["earlier_wording"], batch_size=100)


def discard_pilot_answers(study: Study, user: User | None = None) -> int:
    """Erase what the pilot answered. Its people stay, to be paid and kept out of the real study.

    A few people's answers go at a time, with their places. If that is cut off, asking again finishes it.
    """
    pilot = study.participants.filter(source=Source.PILOT)
    with transaction.atomic():
        _refuse_while_admitting(study)
        _refuse_while_answering(study, pilot)
        ids = list(pilot.order_by("pk").values_list("pk", flat=True))
    in_pieces(batches(ids, DISCARDED_AT_ONCE), partial(_discard_answers, study))
    recount = prepare_recount(study)
    with transaction.atomic():
        recount()
        study.log("discard pilot", user, participants=len(ids))
    return len(ids)


def _discard_answers(study: Study, ids: list[int]) -> None:
    _refuse_while_admitting(study)
    give_back_cells(ids)
    for answers in (Stance, ScreeningAnswer, DemographicAnswer):
        answers.objects.filter(participant__in=ids).delete()
    unmarked = Participant.objects.filter(pk__in=ids, earlier_wording__isnull=True)
    unmarked.exclude(status=Participant.Status.ARRIVED).update(earlier_wording={})


def _refuse_while_admitting(study: Study) -> None:
    study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))
    if study.state == Study.State.PILOT:
        raise InputError("The pilot is still admitting people. Pause or close it first.")


def _refuse_while_answering(study: Study, pilot: QuerySet[Participant]) -> None:
    minutes = study.approval.reservation_minutes
    under_way = Q(status=Participant.Status.STARTED, earlier_wording__isnull=True)
    if study.state == Study.State.PILOT:
        under_way |= Q(status=Participant.Status.ARRIVED)
    recently = timezone.now() - timedelta(minutes=minutes)
    if count := pilot.filter(under_way, page_started_at__gt=recently).count():
        raise InputError(
            f"Pilot participants are taking the survey now ({count:,}). Pause the pilot, and try again "
            f"when they have finished or have been silent for {minutes:,} minutes."
        )
