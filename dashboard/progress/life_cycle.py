"""The stages of a study's life, and the one step that its researcher should take next."""

from dataclasses import dataclass

from django.db.models import Count

from analysis import operations
from analysis.approval import sample
from analysis.formatting import count
from annotation.models import Review
from dashboard.progress.overview import ApprovalOverview, AuditOverview, Overview
from evenhand.studies.erased_work import erased_work
from evenhand.studies.models import Operation, Run, Source, Study
from surveys.held_responses import held_responses
from surveys.models import Participant


@dataclass(frozen=True)
class Stage:
    name: str
    route: str
    detail: str
    done: bool


@dataclass(frozen=True)
class NextStep:
    text: str
    button: str
    route: str


READ_RESULTS = NextStep("Read the results, then download the dataset.", "Read the results", "results")
BUILD_REPORT = NextStep("Build the report, then download the dataset.", "Go to the results", "results")
BUILD_AGAIN = NextStep(
    "The report was erased because a participant withdrew. Build it again.", "Go to the results", "results"
)
LAUNCH = "Go to the launch"
WATCH = "Watch the fieldwork"


def stages(study: Study, facts: ApprovalOverview | AuditOverview) -> list[Stage]:
    return _audit_stages(study, facts) if isinstance(facts, AuditOverview) else _approval_stages(study, facts)


def next_step(study: Study, facts: Overview) -> NextStep:
    if study.kind == Study.Kind.AUDIT:
        return _run_step(facts) or _audit_step(study, facts)
    if study.state == Study.State.DRAFT and not _was_imported(study, facts):
        return _draft_step(study, facts)
    if facts.jobs.unplanned and (step := _run_step(facts)):
        return step
    if study.state == Study.State.PILOT:
        return NextStep("The pilot is on. When it has gone well, open the survey.", LAUNCH, "launch")
    if not study.frozen_at and not _was_imported(study, facts):
        return NextStep("The pilot has stopped. Fix what it found, then open the survey.", LAUNCH, "launch")
    if study.state == Study.State.PAUSED:
        return NextStep(
            "The survey is paused, so nobody new can enter. Resume or close it.", LAUNCH, "launch"
        )
    if study.state != Study.State.OPEN:
        closed = NextStep("The survey closed before anyone rated a response. Reopen it.", LAUNCH, "launch")
        if not facts.has_report:
            return closed
        if _is_report_stored(study, facts):
            return READ_RESULTS
        return BUILD_AGAIN if erased_work(study, operations.REPORT) else BUILD_REPORT
    if held_responses(study):
        text = "New responses are held, and nobody rates them until you accept them."
        return NextStep(text, LAUNCH, "launch")
    if not facts.has_report:
        return NextStep("The survey is open. Send people the survey link.", "Get the links", "launch")
    if study.is_demo:
        return READ_RESULTS
    return NextStep("When every side has rated enough, close the survey.", WATCH, "monitor")


def _approval_stages(study: Study, facts: ApprovalOverview) -> list[Stage]:
    spec, done = study.approval, Participant.Status.COMPLETED
    completed = {source: statuses[done] for source, statuses in facts.participants.items()}
    is_launched = study.frozen_at is not None or _was_imported(study, facts)
    is_fielded = (is_launched and study.state == Study.State.CLOSED) or _was_imported(study, facts)
    has_all = facts.responses >= facts.expected_responses
    fieldwork = f"{completed[Source.REAL]:,} completed"
    if not completed[Source.REAL] and completed.get(Source.SIMULATED):
        fieldwork = f"{completed[Source.SIMULATED]:,} simulated"
    return [
        Stage("Design", "design", count(len(spec.issues), "issue"), _has_begun(facts)),
        Stage("Responses", "responses", f"{facts.responses:,} of {facts.expected_responses:,}", has_all),
        Stage("Launch", "launch", study.get_state_display(), is_launched),
        Stage("Fieldwork", "monitor", fieldwork, is_fielded),
        _results_stage(study, facts, is_final=is_fielded),
    ]


def _audit_stages(study: Study, facts: AuditOverview) -> list[Stage]:
    campaigns = study.campaigns.count()
    is_judged = facts.has_report and not _run_step(facts)
    verdicts = f"{facts.verdicts:,} of {count(facts.expected_verdicts, 'verdict')}"
    labelled, to_label = _count_reviews(study)
    return [
        Stage("Design", "design", count(len(study.audit.models), "model"), _has_begun(facts)),
        Stage("Run", "run", verdicts if facts.jobs.total else "Not started", is_judged),
        Stage(
            "Validation",
            "campaigns",
            count(campaigns, "campaign") if campaigns else "Optional",
            labelled > 0 and not to_label,
        ),
        _results_stage(study, facts, is_final=is_judged),
    ]


def _count_reviews(study: Study) -> tuple[int, int]:
    """Those that are finished, and those that are not. A catch sample says nothing about the judge."""
    reviews = Review.objects.filter(annotator__campaign__study=study, sample__is_catch=False)
    counts = reviews.aggregate(dealt=Count("pk"), finished=Count("completed_at"))
    return counts["finished"], counts["dealt"] - counts["finished"]


def _results_stage(study: Study, facts: Overview, *, is_final: bool) -> Stage:
    if not facts.has_report:
        return Stage("Results", "results", "None yet", False)
    if not _is_report_stored(study, facts):
        detail = "Erased after a withdrawal" if erased_work(study, operations.REPORT) else "Not built"
        return Stage("Results", "results", detail, False)
    return Stage("Results", "results", "Ready" if is_final else "Interim", is_final)


def _is_report_stored(study: Study, facts: Overview) -> bool:
    """`has_report` says only that there is data for one. A withdrawal erases those that were built."""
    built = study.operations.filter(kind=operations.REPORT, state=Operation.State.DONE)
    if not isinstance(facts, ApprovalOverview):
        return built.exists()
    sources = {params.get("source") for params in built.values_list("params", flat=True)}
    if Source.REAL in sources or Source.SIMULATED not in sources:
        return Source.REAL in sources
    # A report of simulated participants counts only until real ones have rated.
    return study.is_demo or not sample.blocks_of(study, Source.REAL).filter(sample.RATED).exists()


def _has_begun(facts: Overview) -> bool:
    return bool(facts.responses or facts.jobs.total)


def _was_imported(study: Study, facts: Overview) -> bool:
    """A draft has real ratings only if they were collected elsewhere."""
    assert isinstance(facts, ApprovalOverview)
    return study.state == Study.State.DRAFT and facts.has_report and bool(facts.participants[Source.REAL])


def _draft_step(study: Study, facts: Overview) -> NextStep:
    if facts.responses >= facts.expected_responses:
        text = "Every response is here. Read them, preview the survey, then pilot or open it."
        return NextStep(text, LAUNCH, "launch")
    if step := _run_step(facts):
        return step
    if facts.jobs.failed:
        return NextStep("Some responses could not be generated. Retry or upload them.", "See why", "run")
    if study.approval.models and not facts.jobs.total:
        text = "When the design is as you want it, generate the responses. You see the cost first."
        return NextStep(text, "Generate responses", "run")
    if not _has_begun(facts):
        text = "Edit the issues and add the models that will respond, or upload responses that you have."
        return NextStep(text, "Edit the design", "design")
    text = "Upload the missing responses, or choose models in the design to write them."
    return NextStep(text, "Upload responses", "uploads")


def _run_step(facts: Overview) -> NextStep | None:
    jobs = facts.jobs
    if jobs.done + jobs.failed + jobs.blocked == jobs.total:
        return None
    if jobs.state == Run.State.PAUSED:
        return NextStep("The run is paused. Deal with its cause, then resume it.", "Go to the run", "run")
    if jobs.state == Run.State.ACTIVE:
        return NextStep("The models are being called. You may leave and come back.", "Watch the run", "run")
    return NextStep("Some calls remain. See what they cost, then start them.", "Go to the run", "run")


def _audit_step(study: Study, facts: Overview) -> NextStep:
    if not facts.jobs.total:
        text = "When the design is as you want it, run the audit. You see the cost first."
        return NextStep(text, "Go to the run", "run")
    if study.campaigns.filter(masking_checked_at=None).exists():
        text = "A campaign's new samples are held until you have checked the names that masking left."
        return NextStep(text, "Go to the campaigns", "campaigns")
    if facts.jobs.failed and not study.is_demo and not study.campaigns.exists():
        return NextStep(
            "Some calls failed. Retry them, or the results will lack their verdicts.", "See why", "run"
        )
    if not study.is_demo and not _count_reviews(study)[0]:
        text = "Read the results. They rest on the judge alone until experts check it under Validation."
        return NextStep(text, READ_RESULTS.button, READ_RESULTS.route)
    return READ_RESULTS
