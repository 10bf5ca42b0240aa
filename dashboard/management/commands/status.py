import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from evenhand.command import Command as BaseCommand
from evenhand.kinds import KINDS
from evenhand.studies.models import Run, Study, find_study
from evenhand.workflow.progress import Progress, progress_of


class Command(BaseCommand):
    help = (
        "Show how far the studies have come, and what to do next. For one study, also show its blocks by "
        "side."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", nargs="?", help="the study's slug (default: every study)")
        parser.add_argument(
            "--json", action="store_true", help="print JSON: an object for one study, or a list for all"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        slug = options["slug"]
        studies = [
            progress_of(each) for each in ([find_study(slug)] if slug else Study.objects.order_by("slug"))
        ]
        if options["json"]:
            summaries = [_summarize(progress) for progress in studies]
            self.stdout.write(json.dumps(summaries[0] if slug else summaries, indent=2))
        elif studies:
            self.stdout.write(
                "\n\n".join("\n".join(_describe(each, in_detail=bool(slug))) for each in studies)
            )
        else:
            self.stdout.write(f"There is no study yet. Start with `evenhand init {'|'.join(KINDS)} DIR`.")


def _summarize(progress: Progress) -> dict[str, Any]:
    jobs = asdict(progress.jobs) if progress.jobs.total else None
    return {**progress.status(), "jobs": jobs, "next_step": asdict(progress.hint())}


def _describe(progress: Progress, *, in_detail: bool) -> Iterator[str]:
    summary = _summarize(progress)
    yield f"{summary['slug']} ({summary['state']}): {summary['title']}"
    yield from progress.describe(summary, in_detail=in_detail)
    if summary["jobs"]:
        yield from _describe_jobs(summary["jobs"])
    yield f"Next: {summary['next_step']['text']}"
    if command := summary["next_step"]["command"]:
        yield f"  {command}"


def _describe_jobs(jobs: dict[str, Any]) -> Iterator[str]:
    counts = jobs["counts"] | {"not planned yet": jobs["unplanned"]}
    yield "Jobs: " + ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    for cause in jobs["causes"]:
        # A server wrote it, so it must not steer the terminal.
        example = f", such as {cause['message']!r}" if cause["message"] else ""
        yield f"  {cause['count']:,} failed for {cause['model']} ({cause['reason']}){example}"
    if jobs["blocked"]:
        yield f"  {jobs['blocked']:,} of those waiting need a job that failed"
    spend = "not known" if jobs["spend"] is None else f"${jobs['spend']:,.4f}"
    yield f"Spend: {spend}" + (
        f" (calls with no known cost: {jobs['unpriced']:,})" if jobs["unpriced"] else ""
    )
    if jobs["unconfirmed"]:
        yield f"Unconfirmed: up to ${jobs['unconfirmed']:,.4f} more may have been billed"
    if jobs["max_cost"] is not None:
        yield f"Cap: ${jobs['max_cost']:,.4f}"
    if jobs["state"] == Run.State.PAUSED:
        yield from (f"Paused: {reason}" for reason in jobs["message"].splitlines())
