"""The next step as `status` gives it, with the command that takes it."""

from dataclasses import dataclass

from dashboard.progress.overview import Overview
from evenhand.studies.ledger import Summary
from evenhand.studies.ledger.retries import PASSING
from evenhand.studies.models import Run, Study


@dataclass(frozen=True)
class Step:
    text: str
    command: str = ""


def next_step(study: Study, facts: Overview) -> Step:
    if study.kind == Study.Kind.AUDIT:
        return _run_step(study, facts.jobs) or _audit_step(study, facts.jobs)
    if facts.jobs.unplanned and (step := _run_step(study, facts.jobs)):
        return step
    return _approval_step(study, facts.jobs, facts.responses < facts.expected_responses, facts.has_report)


def _run_step(study: Study, jobs: Summary) -> Step | None:
    """While calls remain that need no decision about failures."""
    if jobs.done + jobs.failed + jobs.blocked == jobs.total:
        return None
    command = f"evenhand run {study.slug}"
    if jobs.state == Run.State.PAUSED:
        return Step("The run is paused. Deal with its cause, then go on from where it stopped.", command)
    if jobs.state == Run.State.ACTIVE:
        return Step("Wait for the run. If its process has stopped, go on from where it was.", command)
    return Step("See what the remaining calls cost, then run without --dry-run.", f"{command} --dry-run")


def _first_run(study: Study) -> Step:
    return Step(
        "See what the calls cost, then run without --dry-run.", f"evenhand run {study.slug} --dry-run"
    )


def _audit_step(study: Study, jobs: Summary) -> Step:
    slug = study.slug
    if not jobs.total:
        return _first_run(study)
    if study.is_demo:
        return Step(
            "Read the report and the pairs. Then start an audit of your own.", "evenhand init audit my-audit"
        )
    if held := study.campaigns.filter(masking_checked_at=None).last():
        return Step(
            "Check the names that masking left. Until then, the new samples are held.",
            f"evenhand campaign {slug} --number {held.number}",
        )
    if jobs.failed and not jobs.failures.keys() & PASSING:
        return Step(
            "Some calls failed for a lasting reason. Pay for them again with `run --retry-all`, "
            "or read the report without their verdicts.",
            f"evenhand report {slug} --out {slug}-report",
        )
    if jobs.failed:
        return Step(
            "Some calls failed, so some verdicts are missing. Run again to retry those that failed for a "
            "passing reason; add --retry-all to pay for the others again too.",
            f"evenhand run {slug}",
        )
    return Step("Read the report, and export the dataset.", f"evenhand export {slug} --out {slug}-data")


def _approval_step(study: Study, jobs: Summary, lacks_responses: bool, has_report: bool) -> Step:
    slug = study.slug
    if study.state == Study.State.DRAFT and lacks_responses:
        if step := _run_step(study, jobs):
            return step
        if jobs.failed:
            return Step(
                "Some responses could not be generated. Try those again, or import them.",
                f"evenhand run {slug} --retry-all",
            )
        if study.approval.models and not jobs.total:
            return _first_run(study)
        return Step(
            "Import the missing responses, then open the survey.",
            f"evenhand import responses FILE --study {slug}",
        )
    if study.state == Study.State.OPEN:
        if study.is_demo:
            return Step(
                "Read the report and take the survey. Then start a study of your own.",
                "evenhand init approval my-study",
            )
        if not has_report:
            return Step("Send people the survey link. The report is here once someone has rated a response.")
        return Step("When enough people have taken part, close the survey.", f"evenhand close {slug}")
    if study.state == Study.State.CLOSED and has_report:
        return Step("Read the report, and export the dataset.", f"evenhand export {slug} --out {slug}-data")
    if study.state == Study.State.PILOT:
        return Step("When the pilot has gone well, open the survey.", f"evenhand open {slug}")
    return Step("Open the survey to participants.", f"evenhand open {slug}")
