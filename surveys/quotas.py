"""Counts completions, and says what is full.

A completion whose places were freed is not counted: speed or failed checks exclude it, and a script could
otherwise fill the study. Every screening answer and side is counted,
with or without a quota, so a quota may be set at any time.
Locks are taken in one order: the allocation's sides, then the total, then the other counters.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, F, Q

from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Source, Study
from surveys.models import Assignment, Participant, QuotaCount, ScreeningAnswer

# A counter's kind, then a question and its answer or an issue and its side.
Group = tuple[str, str, str]
TOTAL: Group = (QuotaCount.Kind.TOTAL, "", "")
COUNTED = sorted(set(Source.values) - {Source.PREVIEW})


@dataclass(frozen=True)
class QuotaProgress:
    name: str
    completed: int
    limit: int

    @property
    def is_full(self) -> bool:
        return self.completed >= self.limit

    @property
    def overshoot(self) -> int:
        return max(0, self.completed - self.limit)


def answer_group(question: str, answer: str) -> Group:
    return QuotaCount.Kind.ANSWER, question, answer


def side_group(issue: str, side: str) -> Group:
    return QuotaCount.Kind.SIDE, issue, side


def quota_progress(study: Study, source: str) -> list[QuotaProgress]:
    """List how full the total cap is, if there is one, and then each quota."""
    return list(_progress(study, source).values())


def full_groups(study: Study, source: str) -> set[Group]:
    return {group for group, progress in _progress(study, source).items() if progress.is_full}


def is_full(study: Study, source: str) -> bool:
    """Say whether a newcomer would be turned away whatever they answered."""
    full, spec = full_groups(study, source), study.approval
    if not full:
        return False
    sides = {side_group(issue.key, side.key) for issue in spec.issues for side in issue.sides}
    answers = ({answer_group(q.key, answer) for answer in q.accept or q.options} for q in spec.screening)
    return any(groups <= full for groups in [{TOTAL}, sides, *answers])


def count_completion(participant: Participant) -> None:
    """Count them. Call in the transaction that completes them, after any use of the allocation."""
    _count(participant, 1)


def uncount_completion(participant: Participant) -> None:
    """Stop counting them. Call in the transaction that erases them, after any use of the allocation."""
    if participant.status == Participant.Status.COMPLETED:
        _count(participant, -1)


def _count(participant: Participant, change: int) -> None:
    if participant.source not in COUNTED or participant.places_freed:
        return
    answers = participant.screening_answers.values_list("key", "answer")
    rated = participant.assignments.filter(state=Assignment.State.RATED)
    sides = rated.values_list("stance__issue__key", "stance__side__key")
    groups = {answer_group(*row) for row in answers} | {side_group(*row) for row in sides}
    add_to_counters(participant.study, participant.source, [TOTAL], change)
    if groups:
        add_to_counters(participant.study, participant.source, groups, change)


@transaction.atomic
def recount_quotas(study: Study) -> None:
    """Set every counter from the participants, after some were imported or erased."""
    for source in COUNTED:
        # Holding the total keeps completions out until this transaction ends.
        add_to_counters(study, source, [TOTAL], 0)
        counts = count_groups(study, source)
        counters = study.quota_counts.filter(source=source)
        counters.filter(kind=QuotaCount.Kind.TOTAL).update(completed=counts.pop(TOTAL))
        counters.exclude(kind=QuotaCount.Kind.TOTAL).delete()
        QuotaCount.objects.bulk_create(_counter(study, source, group, n) for group, n in counts.items())


def count_groups(study: Study, source: str) -> dict[Group, int]:
    done = study.participants.filter(source=source, status=Participant.Status.COMPLETED, places_freed=False)
    answers = ScreeningAnswer.objects.filter(participant__in=done).values_list("key", "answer")
    rated = Assignment.objects.filter(participant__in=done, state=Assignment.State.RATED)
    sides = rated.values_list("stance__issue__key", "stance__side__key")
    people = Count("participant", distinct=True)
    counts = {answer_group(key, answer): n for key, answer, n in answers.annotate(n=people)}
    counts |= {side_group(issue, side): n for issue, side, n in sides.annotate(n=people)}
    return counts | {TOTAL: done.count()}


def _progress(study: Study, source: str) -> dict[Group, QuotaProgress]:
    if not (limits := _limits(study.approval)):
        return {}
    rows = study.quota_counts.filter(source=source).values_list("kind", "subject", "value", "completed")
    counts = {row[:3]: row[3] for row in rows}
    return {
        group: QuotaProgress(name, counts.get(group, 0), limit) for group, (name, limit) in limits.items()
    }


def _limits(spec: ApprovalSpec) -> dict[Group, tuple[str, int]]:
    limits = {TOTAL: ("All participants", spec.max_participants)} if spec.max_participants else {}
    # A quota that names its issue comes last, and so overrides one that names only a label.
    for quota in sorted(spec.quotas, key=lambda quota: quota.issue is not None):
        if quota.question and quota.answer:
            name = f"{quota.question}: {quota.answer}"
            limits[answer_group(quota.question, quota.answer)] = name, quota.limit
        for issue in spec.issues:
            if quota.issue in (None, issue.key) and (side := issue.side_named(quota.side)):
                name = f"{issue.name or issue.key}: {side.label or side.key}"
                limits[side_group(issue.key, side.key)] = name, quota.limit
    return limits


def add_to_counters(study: Study, source: str, groups: Iterable[Group], change: int) -> None:
    counters = [_counter(study, source, group, 0) for group in groups]
    QuotaCount.objects.bulk_create(counters, ignore_conflicts=True)
    named = Q(*(Q(kind=c.kind, subject=c.subject, value=c.value) for c in counters), _connector=Q.OR)
    rows = study.quota_counts.filter(named, source=source, completed__gte=-change)
    rows.update(completed=F("completed") + change)


def _counter(study: Study, source: str, group: Group, completed: int) -> QuotaCount:
    kind, subject, value = group
    return QuotaCount(
        study=study, source=source, kind=kind, subject=subject, value=value, completed=completed
    )
