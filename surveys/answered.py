"""What a study's stored answers depend on, whether they came from its survey or from a file."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from evenhand.errors import Message, Place
from evenhand.spec.approval import ApprovalSpec, Issue
from evenhand.spec.changes import UNFROZEN, differences
from evenhand.studies.models import Source, Study
from surveys.imported import NOT_GIVEN
from surveys.models import CheckAnswer, DemographicAnswer, Participant, Rating, ScreeningAnswer, Stance
from surveys.rehearsed import REHEARSED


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
    answered = {
        "issues": answered_issues(study, people),
        "items": set(study.items.filter(Exists(ratings)).values_list("key", flat=True)),
        "attention_checks": _keys(checks),
        "screening": _keys(ScreeningAnswer.objects.filter(participant__in=people)),
        "demographics": _keys(DemographicAnswer.objects.filter(participant__in=people)),
    }
    before, after = (spec.model_dump(exclude=UNFROZEN) for spec in (old, new))
    if answered["items"]:
        yield from differences(before["scale"], after["scale"], Place.of("scale"))
    for section, keys in answered.items():
        now = {entry["key"]: entry for entry in after[section]}
        for entry in (entry for entry in before[section] if entry["key"] in keys):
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
