"""How far a study's jobs have come."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from django.db.models import Count, Q, QuerySet

from evenhand.studies.ledger.budget import reserved_by_model
from evenhand.studies.models import Attempt, Dependency, Job, Run, Study

CAUSES_LISTED = 5  # For each reason and model.
OTHER_CAUSES = "Various other messages."


@dataclass(frozen=True)
class Progress:
    counts: dict[str, int]  # By state; every state is there.
    spend: float | None  # None while no call has had a known cost.
    state: str  # The run's, or "" before the first.
    message: str  # A line for each reason for a pause.
    # The most that calls may have cost beyond `spend`: those that gave no cost, and those not yet landed.
    unconfirmed: float = field(default=0.0, kw_only=True)
    max_cost: float | None = field(default=None, kw_only=True)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def done(self) -> int:
        return self.counts[Job.State.DONE]

    @property
    def failed(self) -> int:
        return self.counts[Job.State.FAILED]

    @property
    def complete(self) -> bool:
        return self.done == self.total


@dataclass(frozen=True)
class Cause:
    """Jobs of one model that failed in the same way."""

    reason: str
    model: str
    count: int
    message: str


@dataclass(frozen=True)
class Summary(Progress):
    blocked: int  # Waiting jobs that depend on a failed one.
    failures: dict[str, int]  # Failed jobs by reason, commonest first.
    examples: dict[str, str]  # One message for each reason.
    causes: list[Cause]  # Commonest first.
    unpriced: int  # Answered calls whose cost is unknown, and so is not in `spend`.


def measure_progress(study: Study) -> Progress:
    """Cheap enough to ask every second: it reads only the queue's index and the leases."""
    counts = dict(Job.objects.filter(study=study).values_list("state").annotate(Count("pk")))
    run = Run.objects.filter(study=study).first() or Run()
    free = all(spec.input_price == spec.output_price == 0 for spec in study.spec.endpoints.values())
    return Progress(
        {state: counts.get(state, 0) for state in Job.State.values},
        run.spent or (0.0 if free else None),
        run.state,
        run.reason,
        # Sums that have cancelled out leave a trace in floating point.
        unconfirmed=round(run.unconfirmed + sum(reserved_by_model(run).values()), 9),
        max_cost=run.max_cost,
    )


def summarize_jobs(study: Study) -> Summary:
    progress = measure_progress(study)
    failed = Job.objects.filter(study=study, state=Job.State.FAILED)
    causes, failures = _causes(failed), Counter[str]()
    for cause in causes:
        failures[cause.reason] += cause.count
    calls = Attempt.objects.filter(job__study=study).aggregate(
        priced=Count("cost"), unpriced=Count("pk", filter=Q(cost=None, status=200))
    )
    return Summary(
        counts=progress.counts,
        spend=progress.spend or (0.0 if calls["priced"] else None),
        state=progress.state,
        message=progress.message,
        unconfirmed=progress.unconfirmed,
        max_cost=progress.max_cost,
        blocked=blocked_jobs(study, failed).count() if causes else 0,
        failures=dict(failures.most_common()),
        examples={cause.reason: cause.message for cause in reversed(causes)},
        causes=causes,
        unpriced=calls["unpriced"],
    )


def _causes(failed: QuerySet[Job]) -> list[Cause]:
    counts, examples = defaultdict[tuple[str, str], Counter[str]](Counter), dict[str, str]()
    rows = failed.values_list("failure", "model", "message").annotate(Count("pk"))
    for reason, model, message, count in sorted(rows):
        example = examples.setdefault(f"{reason} {model} {_gist(message)}", message)
        counts[reason, model][example] += count
    causes, others = [], []
    for (reason, model), messages in counts.items():
        listed = messages.most_common(CAUSES_LISTED)
        causes += [Cause(reason, model, count, message) for message, count in listed]
        if rest := messages.total() - sum(count for _, count in listed):
            others.append(Cause(reason, model, rest, OTHER_CAUSES))
    return sorted(causes, key=lambda cause: -cause.count) + others


def _gist(message: str) -> str:
    """Without the counts and request IDs that differ from job to job, but with the HTTP status."""
    words = message.split()
    status = words[:2] if words[:1] == ["HTTP"] else []
    return " ".join(status + [word for word in words if not any(map(str.isdigit, word))])


def blocked_jobs(study: Study, failed: QuerySet[Job]) -> QuerySet[Job]:
    """The jobs that wait for one of `failed`, at any remove."""
    blocked, layer = Q(pk__in=[]), failed
    while True:
        dependents = Q(pk__in=Dependency.objects.filter(after__in=layer).values("job"))
        layer = Job.objects.filter(dependents, state=Job.State.WAITING)
        if not layer.exists():
            return Job.objects.filter(blocked, study=study, state=Job.State.WAITING)
        blocked |= dependents
