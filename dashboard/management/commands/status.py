import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from dashboard.progress.overview import AuditOverview, overview
from dashboard.progress.terminal_hints import next_step
from evenhand.studies.command import Command as BaseCommand
from evenhand.studies.models import Run, Source, Study, find_study
from surveys.monitoring import summarize_studies


class Command(BaseCommand):
    help = "Show how far the studies have come, and what to do next. With a slug, also the blocks by side."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", nargs="?")
        parser.add_argument("--json", action="store_true", help="an object for one study, a list for all")

    def handle(self, *args: Any, **options: Any) -> None:
        slug = options["slug"]
        summaries = [
            _summarize(study) for study in ([find_study(slug)] if slug else Study.objects.order_by("slug"))
        ]
        if options["json"]:
            self.stdout.write(json.dumps(summaries[0] if slug else summaries, indent=2))
        elif summaries:
            self.stdout.write("\n\n".join("\n".join(_describe(s, by_side=bool(slug))) for s in summaries))
        else:
            self.stdout.write("There is no study yet. Start with `evenhand init approval|audit DIR`.")


def _summarize(study: Study) -> dict[str, Any]:
    facts = overview(study)
    if isinstance(facts, AuditOverview):
        summary = {
            "slug": study.slug,
            "title": study.title,
            "kind": study.kind,
            "state": facts.jobs.state or "not started",
            "is_demo": study.is_demo,
            "notes": facts.simulation_notes,
            "responses": facts.responses,
            "expected_responses": facts.expected_responses,
            "verdicts": facts.verdicts,
            "expected_verdicts": facts.expected_verdicts,
        }
    else:
        (summary,) = summarize_studies([study])
        summary["imported"] = facts.imported
    jobs = asdict(facts.jobs) if facts.jobs.total else None
    return {**summary, "jobs": jobs, "next_step": asdict(next_step(study, facts))}


def _describe(summary: dict[str, Any], *, by_side: bool) -> Iterator[str]:
    yield f"{summary['slug']} ({summary['state']}): {summary['title']}"
    if summary["kind"] == Study.Kind.AUDIT:
        yield from summary["notes"]
        for name in ("responses", "verdicts") if summary["jobs"] else ():
            yield f"{name.capitalize()}: {summary[name]:,} of {summary[f'expected_{name}']:,}"
    else:
        yield from _describe_survey(summary, by_side=by_side)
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
        yield f"  {cause['count']:,} failed as {cause['reason']} for {cause['model']}{example}"
    if jobs["blocked"]:
        yield f"  {jobs['blocked']:,} of those waiting need a job that failed"
    spend = "not known" if jobs["spend"] is None else f"${jobs['spend']:,.4f}"
    yield f"Spend: {spend}" + (
        f" ({jobs['unpriced']:,} calls have no known cost)" if jobs["unpriced"] else ""
    )
    if jobs["unconfirmed"]:
        yield f"Unconfirmed: up to ${jobs['unconfirmed']:,.4f} more may have been billed"
    if jobs["max_cost"] is not None:
        yield f"Cap: ${jobs['max_cost']:,.4f}"
    if jobs["state"] == Run.State.PAUSED:
        yield from (f"Paused: {reason}" for reason in jobs["message"].splitlines())


def _describe_survey(summary: dict[str, Any], *, by_side: bool) -> Iterator[str]:
    people = summary["participants"]
    sources = [source for source in people if source == Source.REAL or any(people[source].values())]
    simulated = f" ({summary['simulated_responses']:,} simulated)" if summary["simulated_responses"] else ""
    yield f"Responses: {summary['responses']:,}{simulated}"
    yield from _align(
        ["Participants", *people[Source.REAL], "ratings"],
        *([source, *people[source].values(), summary["ratings"][source]] for source in sources),
    )
    for source, imported in summary["imported"].items():
        yield f"Imported from a file: {imported:,} of the {source} completions. Their dropout is not known."
    if by_side:
        yield ""
        yield from _align(
            ["Rated blocks", *sources],
            *([_name(side), *(side["rated_blocks"][s] for s in sources)] for side in summary["sides"]),
        )


def _name(side: dict[str, Any]) -> str:
    return f"{side['issue']}: {side['side']}" + (f" ({side['label']})" if side["label"] else "")


def _align(*rows: list[Any]) -> Iterator[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for name, *counts in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, map(str, counts), widths[1:])])
