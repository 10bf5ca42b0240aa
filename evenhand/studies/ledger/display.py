"""A run's progress and outcome, in words."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, Task, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from evenhand.studies.ledger.budget import dollars
from evenhand.studies.ledger.retries import PASSING
from evenhand.studies.ledger.summary import Progress, Summary
from evenhand.studies.models import Job, Run

RATE_WINDOW_SECONDS = 60
PLAIN_LINE_SECONDS = 5


def describe_progress(progress: Progress, task: Task) -> str:
    left = f"{TimeRemainingColumn().render(task)} left" if task.speed else "time left unknown"
    failed = f", {progress.failed:,} failed" if progress.failed else ""
    done = f"{progress.done:,} of {progress.total:,} done{failed}"
    return f"{done}, {task.speed or 0:.2f}/s, {_spend(progress)}, {left}"


@contextmanager
def showing_progress(stream: IO[str]) -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal, and a line every few seconds in a log."""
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
        line = describe_progress(progress, bar.tasks[0])
        bar.update(task, description=line)
        if progress.state == Run.State.PAUSED:
            if progress.counts[Job.State.RUNNING] and not told_of_pause:
                console.print(
                    "Waiting for the calls in flight. Ctrl-C once more quits without their replies."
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
    unpriced = f" ({summary.unpriced:,} calls gave no cost)" if summary.unpriced and summary.spend else ""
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
        lines.append(f"`{command}` goes on from here.")
    elif summary.failures.keys() & PASSING:
        lines.append(f"`{command}` tries again those that failed for a passing reason.")
    if summary.failures.keys() - PASSING:
        lines.append(f"`{command} --retry-all` asks every failed job again.")
    return "\n".join(lines) or f"Jobs are left. `{command}` goes on from here."


def describe_cap(cap: float) -> str:
    return f"The cap of {dollars(cap)} holds until --max-cost changes it or --no-cap removes it."


def _spend(progress: Progress) -> str:
    if progress.unconfirmed:
        return f"{dollars(progress.spend or 0)} spent and up to {dollars(progress.unconfirmed)} unconfirmed"
    if progress.spend is not None:
        return f"{dollars(progress.spend)} spent"
    return "spend unknown" if progress.done or progress.failed else "no spend yet"


def _one_line(text: str, longest: int = 200) -> str:
    """A server's words must not steer the terminal."""
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return line if len(line) <= longest else line[: longest - 3] + "..."
