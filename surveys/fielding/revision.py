"""Says which changes of design the stored answers allow, and applies one to a pilot and previews."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from evenhand.batching import batches
from evenhand.errors import InputError, Message, Place
from evenhand.quality_rules import Behaviour
from evenhand.spec.approval.schema import ApprovalSpec, Issue
from evenhand.spec.changes import UNFROZEN, differences, replaced_wording
from evenhand.spec.renames import Renames
from evenhand.studies.models import Source, Study, User
from evenhand.studies.storage.transactions import in_pieces
from surveys.allocation import give_back_cells, prepare_recount
from surveys.models import (
    NOT_GIVEN,
    Answer,
    CheckAnswer,
    DemographicAnswer,
    PageTime,
    Participant,
    Rating,
    ScreeningAnswer,
    Stance,
)
from surveys.quotas import recount_quotas
from surveys.simulation import REHEARSED

DISCARDED_AT_ONCE = 20


def lasting_participants(study: Study) -> QuerySet[Participant]:
    """Select those whose answers outlive a change of design, which discards previews and a rehearsal."""
    return study.participants.exclude(source=Source.PREVIEW).exclude(REHEARSED)


def has_binding_answers(study: Study) -> bool:
    return Stance.objects.filter(participant__in=_binding(study)).exists()


def answered_issues(study: Study, people: QuerySet[Participant]) -> set[str]:
    stances = Stance.objects.filter(issue=OuterRef("pk"), participant__in=people)
    return set(study.issues.filter(Exists(stances)).values_list("key", flat=True))


def changes_to_answered(study: Study, old: ApprovalSpec, new: ApprovalSpec) -> Iterator[str]:
    """List the changes that would give a stored answer another meaning."""
    people = _binding(study)
    ratings = Rating.objects.filter(item=OuterRef("pk"), assignment__participant__in=people)
    checks = CheckAnswer.objects.filter(assignment__participant__in=people)
    described = _keys(DemographicAnswer.objects.filter(participant__in=people))
    answered = {
        "issues": answered_issues(study, people),
        "items": set(study.items.filter(Exists(ratings)).values_list("key", flat=True)),
        "attention_checks": _keys(checks),
        "screening": _keys(ScreeningAnswer.objects.filter(participant__in=people)),
        "questions": _keys(Answer.objects.filter(participant__in=people)),
        "demographics": {asked.key for asked in old.demographics if described & {asked.key, *asked.names}},
    }
    before, after = (spec.model_dump(exclude=UNFROZEN) for spec in (old, new))
    if answered["items"]:
        yield from differences(before["scale"], after["scale"], Place.of("scale"))
    for section, keys in answered.items():
        now = {entry["key"]: entry for entry in after.get(section, [])}
        for entry in (entry for entry in before.get(section, []) if entry["key"] in keys):
            place = Place.of(section, entry["key"])
            if entry["key"] in now:
                yield from differences(entry, now[entry["key"]], place)
            else:
                yield Message(place, ": removed")


def with_texts_filled_in(old: ApprovalSpec, new: ApprovalSpec, stored: ApprovalSpec) -> ApprovalSpec:
    """Return `old` with the texts of `new` where a file of ratings gave none: that rewords nothing.

    `stored` is `old` before its renames, where a side without a text still shows its key.
    """

    def filled(entry: Any, entries: list[Any], field: str, stand_in: str = NOT_GIVEN) -> Any:
        now = next((each for each in entries if each.key == entry.key), entry)
        given = getattr(entry, field) == stand_in
        return entry.model_copy(update={field: getattr(now, field)}) if given else entry

    def issue(entry: Issue, was: Issue) -> Issue:
        if entry.question != NOT_GIVEN:
            return entry
        now = next((each for each in new.issues if each.key == entry.key), entry)
        pairs = zip(entry.sides, was.sides, strict=True)
        sides = [filled(side, now.sides, "text", before.key) for side, before in pairs]
        return entry.model_copy(update={"question": now.question, "sides": sides})

    return old.model_copy(
        update={
            "issues": list(map(issue, old.issues, stored.issues)),
            "prompts": [filled(prompt, new.prompts, "text") for prompt in old.prompts],
            "items": [filled(item, new.items, "text") for item in old.items],
            "demographics": [filled(each, new.demographics, "text", each.key) for each in old.demographics],
        }
    )


def _binding(study: Study) -> QuerySet[Participant]:
    """Select those whose answers fix the design. A pilot's people keep the wording that they saw instead."""
    return lasting_participants(study).exclude(source=Source.PILOT)


def _keys(answers: QuerySet[Any]) -> set[str]:
    return set(answers.values_list("key", flat=True).distinct())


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
    rescaled = [key for key, scale in old.scales.items() if spec.scales.get(key, scale) != scale]
    if Rating.objects.filter(assignment__participant__in=pilot, item__key__in=rescaled).exists():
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
    for answers in (Stance, ScreeningAnswer, Answer, DemographicAnswer):
        answers.objects.filter(participant__in=ids).delete()
    PageTime.objects.filter(participant__in=ids).update(**Behaviour()._asdict())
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
            f"Pilot participants are taking the survey now ({count:,}). Pause the pilot, and try again when "
            f"they have finished or have been inactive for {minutes:,} minutes."
        )
