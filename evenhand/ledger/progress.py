"""Measures how far a study's jobs have come, and shows that in a terminal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import IO

from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from rich.console import Console
from rich.progress import BarColumn, Task, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from evenhand.ledger.budget import dollars, reserved_by_model
from evenhand.ledger.retries import PASSING
from evenhand.studies.models import Attempt, Dependency, Job, Run, Study

CAUSES_LISTED = 5  # For each reason and model.
OTHER_CAUSES = "Various other messages."

WINDOW = timedelta(seconds=60)
MOST_READ = 500

RATE_WINDOW_SECONDS = 60
PLAIN_LINE_SECONDS = 5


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
    """Count the jobs by state. It reads only the queue's index and the leases, so it is cheap."""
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
    """Strip a message of the counts and request IDs that differ from job to job, but keep the HTTP status."""
    words = message.split()
    status = words[:2] if words[:1] == ["HTTP"] else []
    return " ".join(status + [word for word in words if not any(map(str.isdigit, word))])


def blocked_jobs(study: Study, failed: QuerySet[Job]) -> QuerySet[Job]:
    """Return the jobs that wait for one of `failed`, at any remove."""
    blocked, layer = Q(pk__in=[]), failed
    while True:
        dependents = Q(pk__in=Dependency.objects.filter(after__in=layer).values("job"))
        layer = Job.objects.filter(dependents, state=Job.State.WAITING)
        if not layer.exists():
            return Job.objects.filter(blocked, study=study, state=Job.State.WAITING)
        blocked |= dependents


def results_a_second(run: Run) -> float | None:
    """Measure the run's rate over its last minute, or return None without a result in that time.

    It is read from the database, so that a page in any process can show it.
    """
    now = timezone.now()
    since = max(run.started_at, now - WINDOW)
    # Ids first, which an index holds: the rows are large.
    ids = Attempt.objects.filter(job__study=run.study_id).order_by("-pk").values_list("pk", flat=True)
    recent = Attempt.objects.filter(pk__in=list(ids[:MOST_READ]), created_at__gte=since)
    calls = list(recent.values_list("created_at", "failure"))
    if len(calls) == MOST_READ:
        since = min(calls)[0]
    results = sum(not failure for _, failure in calls)
    return results / (now - since).total_seconds() if results and now > since else None


def _describe_progress(progress: Progress, task: Task) -> str:
    left = f"{TimeRemainingColumn().render(task)} left" if task.speed else "time left unknown"
    failed = f", {progress.failed:,} failed" if progress.failed else ""
    done = f"{progress.done:,} of {progress.total:,} done{failed}"
    return f"{done}, {task.speed or 0:.2f}/s, {_spend(progress)}, {left}"


@contextmanager
def showing_progress(stream: IO[str]) -> Iterator[Callable[[Progress], None]]:
    """Show a bar on a terminal, or a line every few seconds in a log."""
    console = Console(file=stream, markup=False, highlight=False, soft_wrap=True)
    live = stream.isatty() and console.is_interactive
    next_line, told_of_pause = 0.0, False
    columns = BarColumn(), TextColumn("{task.description}")
    bar = Bar(*columns, console=console, transient=True, speed_estimate_period=RATE_WINDOW_SECONDS)
    task = bar.add_task("")

    def show(progress: Progress) -> None:
        nonlocal next_line, told_of_pause
        now = bar.get_time()
        bar.update(task, total=progress.total, completed=progress.done + progress.failed)
        line = _describe_progress(progress, bar.tasks[0])
        bar.update(task, description=line)
        if progress.state == Run.State.PAUSED:
            if progress.counts[Job.State.RUNNING] and not told_of_pause:
                console.print(
                    "Waiting for the calls in flight. Press Ctrl-C again to quit without their replies."
                )
                told_of_pause = True
        elif not live and now >= next_line:
            console.print(line)
            next_line = now + PLAIN_LINE_SECONDS

    if live:
        bar.start()
    try:
        yield show
    finally:
        if live:
            bar.stop()


def describe_totals(summary: Summary) -> str:
    unpriced = (
        f" (calls with no known cost: {summary.unpriced:,})" if summary.unpriced and summary.spend else ""
    )
    return f"{summary.done:,} of {summary.total:,} jobs done, {_spend(summary)}{unpriced}."


def describe_unfinished(summary: Summary, slug: str) -> str:
    command = f"evenhand run {slug}"
    lines = []
    if summary.failures:
        lines.append(f"{summary.failed:,} failed:")
        for reason, count in summary.failures.items():
            lines.append(f"  {count:>7,}  {reason}:")
            lines += [
                f"           {cause.count:,} for {_one_line(cause.model)}: {_one_line(cause.message)}"
                for cause in summary.causes
                if cause.reason == reason
            ]
    if summary.blocked:
        lines.append(f"{summary.blocked:,} cannot start, because a job that they need has failed.")
    if summary.state == Run.State.PAUSED:
        reasons = [_one_line(reason, 600) for reason in summary.message.splitlines()]
        lines.append("The run is paused. " + "\n".join(reasons))
        lines.append(f"`{command}` resumes the run.")
    elif summary.failures.keys() & PASSING:
        lines.append(f"`{command}` retries the temporary failures.")
    if summary.failures.keys() - PASSING:
        lines.append(f"`{command} --retry-all` retries every failed job.")
    return "\n".join(lines) or f"Jobs are left. `{command}` resumes the run."


def describe_cap(cap: float) -> str:
    return f"The cap of {dollars(cap)} holds until --max-cost changes it or --no-cap removes it."


def _spend(progress: Progress) -> str:
    if progress.unconfirmed:
        return f"{dollars(progress.spend or 0)} spent and up to {dollars(progress.unconfirmed)} unconfirmed"
    if progress.spend is not None:
        return f"{dollars(progress.spend)} spent"
    return "spend unknown" if progress.done or progress.failed else "no spend yet"


def _one_line(text: str, longest: int = 200) -> str:
    """Flatten and shorten a server's words, so that they cannot steer the terminal."""
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return line if len(line) <= longest else line[: longest - 3] + "..."
