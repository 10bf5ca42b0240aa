"""A run's progress and outcome, in words."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from evenhand.studies.ledger.budget import dollars
from evenhand.studies.ledger.retries import PASSING
from evenhand.studies.ledger.summary import Progress, Summary
from evenhand.studies.models import Job, Run

RATE_WINDOW_SECONDS = 60
PLAIN_LINE_SECONDS = 5


class Pace:
    """The rate over the last minute, which leaves out what earlier runs did."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, int]] = deque()

    def describe(self, progress: Progress, now: float) -> str:
        ended = progress.done + progress.failed
        self._marks.append((now, ended))
        while len(self._marks) > 2 and now - self._marks[0][0] > RATE_WINDOW_SECONDS:
            self._marks.popleft()
        since, before = self._marks[0]
        rate = max(0, ended - before) / (now - since) if now > since else 0
        left = (
            f"{timedelta(seconds=round((progress.total - ended) / rate))} left"
            if rate
            else "time left unknown"
        )
        failed = f", {progress.failed:,} failed" if progress.failed else ""
        return (
            f"{progress.done:,} of {progress.total:,} done{failed}, {rate:.2f}/s, {_spend(progress)}, {left}"
        )


@contextmanager
def showing_progress(stream: IO[str]) -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal, and a line every few seconds in a log."""
    console, pace = Console(file=stream, markup=False, highlight=False, soft_wrap=True), Pace()
    live = stream.isatty() and console.is_interactive
    next_line, told_of_pause = 0.0, False
    bar = Bar(BarColumn(), TextColumn("{task.description}"), console=console, transient=True)
    task = bar.add_task("")

    def show(progress: Progress) -> None:
        nonlocal next_line, told_of_pause
        now = time.monotonic()
        line = pace.describe(progress, now)
        bar.update(task, description=line, total=progress.total, completed=progress.done + progress.failed)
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
