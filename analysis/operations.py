"""Reports, datasets and privacy checks as operations: asked for in a request, built by a worker."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from analysis.datasets.publication import FORMATS, Publication, choose_sources
from analysis.evidence import sample
from analysis.evidence.approval_data import BOOTSTRAP, CALIBRATED, INTERVALS, AnalysisOptions
from analysis.evidence.data_version import data_version
from analysis.evidence.traits import imported_weights, match_traits, settle_weights
from analysis.reports.folder import PAPER
from analysis.sample_options import SampleOptions
from evenhand.errors import InputError
from evenhand.kinds import Feature, kind_of
from evenhand.ledger.operations import Outcome, request_operation
from evenhand.spec.questions import answer_name
from evenhand.studies.models import Operation, Study, User
from evenhand.studies.storage.transactions import snapshot
from generation.models import Response, Verdict
from surveys.models import DemographicAnswer
from surveys.questions.questionnaire import free_text_keys

REPORT, EXPORT, PRIVACY = "report", "export", "privacy"
REPORT_PAGE = "report.html"
TYPED_TABLES = "tables.json"  # Stored with a report for the REST API. It is not one of the report's files.
# Marks work that was screened by today's rules. What is stored without it may hold more.
SCREENED = "screened"


@dataclass(frozen=True)
class ReportRequest:
    """What is asked of a stored study's report, by the `report` command or through an operation."""

    source: str | None = None
    covariates: Sequence[str] = ()
    options: AnalysisOptions = field(default_factory=AnalysisOptions)
    for_dashboard: bool = False  # The report may then link to the dashboard's pages.
    say: Callable[[str], None] = lambda note: None  # It is told each note on the sample.
    sample: SampleOptions = field(default_factory=SampleOptions)
    reference: str | None = None  # the regression's condition to compare with


def request_report(
    study: Study,
    user: User | None = None,
    source: str | None = None,
    covariates: Sequence[str] = (),
    sample_options: SampleOptions | None = None,
    intervals: str | None = None,
    paper: bool = False,
    reference: str | None = None,
) -> Operation:
    """Ask a worker for a report. `covariates` and `reference` are the regression's."""
    extras = {PAPER: True} if paper else {}
    if not study.has(Feature.SURVEY):
        if sample_options:
            raise InputError(f"{kind_of(study).noun.capitalize()} has no participants to weight or to split.")
        if intervals:
            raise InputError(
                f"{kind_of(study).noun.capitalize()} has no ratings, so it has no choice of intervals."
            )
        if reference:
            raise InputError(
                f"{kind_of(study).noun.capitalize()} has no regression, so it takes no reference condition."
            )
        if source or covariates:
            noun = kind_of(study).noun.capitalize()
            raise InputError(f"{noun} has no participants, so its report takes no source or covariates.")
        return _request(study, REPORT, extras, user)
    source = source or sample.default_source(study, sample.count_raters(study))
    if source not in sample.ANALYSABLE:
        raise InputError(f"The source must be one of: {', '.join(sample.ANALYSABLE)}.")
    if intervals and intervals not in INTERVALS:
        raise InputError(f"The intervals must be one of: {', '.join(INTERVALS)}.")
    params = {"source": source, "covariates": sorted(set(covariates)), "intervals": intervals or CALIBRATED}
    if reference:
        if reference not in (known := possible_references(study)):
            raise InputError(
                f"The reference must be a rated condition: {', '.join(known) or 'there is none'}."
            )
        params["reference"] = reference
    asked = SampleOptions() if sample_options is None else sample_options
    if chosen := settle_weights(asked, study, source):
        chosen = match_traits(chosen, study, source)
    return _request(study, REPORT, params | chosen.as_params() | extras, user)


def request_export(
    study: Study, format: str, publication: Publication, user: User | None = None
) -> Operation:
    if format not in FORMATS:
        raise InputError(f"The format must be one of: {', '.join(FORMATS)}.")
    choose_sources(study, publication)  # Refuses a source that the study lacks.
    choices = asdict(publication) | {"creators": list(publication.creators)}
    return _request(study, EXPORT, {"format": format, **choices}, user)


def request_privacy_check(study: Study, user: User | None = None) -> Operation:
    return _request(study, PRIVACY, {}, user)


def _request(study: Study, kind: str, params: dict[str, Any], user: User | None) -> Operation:
    params = params | {SCREENED: True}
    # One that has not begun will read the newest data, so a live survey piles up no work.
    for waiting in study.operations.filter(kind=kind, state=Operation.State.QUEUED):
        if waiting.params == params:
            return waiting
    return request_operation(study, kind, params, user=user, version=data_version(study))


def is_current(operation: Operation, version: str | None = None) -> bool:
    """Say whether it was built from the data as they are now. `version` saves working that out again."""
    return operation.result.get("version") == (version or data_version(operation.study))


def intervals_of(report: Operation) -> str:
    """Name the method of a report's intervals. One that names none dates from when there was no choice."""
    return str(report.params.get("intervals", BOOTSTRAP))


def is_for_owners(operation: Operation) -> bool:
    """Say whether an operation's files are kept from read-only members."""
    is_screened = operation.params.get(SCREENED) and not operation.params.get("keep_personal")
    return operation.kind not in (REPORT, EXPORT) or not is_screened


def has_results(study: Study) -> bool:
    """Say whether an audit has anything to report: a verdict, or responses that wait for no judge."""
    if Verdict.objects.filter(pair__study=study, total__isnull=False).exists():
        return True
    has_responses = Response.objects.filter(Response.GIVEN, study=study).exists()
    return has_responses and all(judge.imported for judge in study.audit.judges)


def possible_references(study: Study) -> list[str]:
    return sorted(condition.name for condition in study.approval.conditions) if study.approval.blocks else []


def possible_covariates(study: Study) -> list[str]:
    written = free_text_keys(study.approval)
    answers = DemographicAnswer.objects.filter(sample.in_sample(study, sample.ANALYSABLE))
    opening = sample.opening_answers(study, *sample.ANALYSABLE).values_list("key", "part").distinct()
    described = (
        answers.exclude(key__in=[*written, *imported_weights(study)]).values_list("key", flat=True).distinct()
    )
    return sorted({*described, *(answer_name(key, part) for key, part in opening)})


# Each handler takes the version before it reads, so that what arrives meanwhile counts as newer.


def build_report(operation: Operation) -> Outcome:
    from analysis.reports.typed_tables import write_tables

    study, params = operation.study, operation.params
    version = data_version(study)
    request = ReportRequest(
        params.get("source"),
        params.get("covariates", ()),
        AnalysisOptions(intervals=intervals_of(operation)),
        for_dashboard=True,
        sample=SampleOptions.from_params(params),
        reference=params.get("reference"),
    )
    report = kind_of(study).report(study, request)
    files = {**report.files(), TYPED_TABLES: write_tables(report.tables)}
    if params.get(PAPER):
        from analysis.reports.paper.files import paper_files, zip_files

        files = {f"{PAPER}.zip": zip_files(paper_files(report)), **files}
    return Outcome({"version": version, **report.facts}, files)


def build_export(operation: Operation) -> Outcome:
    from analysis.datasets.export import zip_dataset

    study, choices = operation.study, dict(operation.params)
    version, format = data_version(study), choices.pop("format")
    choices.pop(SCREENED, None)
    choices["creators"] = tuple(choices["creators"])
    publication = Publication(**choices)
    file, notes = zip_dataset(study, format, publication)
    return Outcome({"version": version, "notes": notes}, {f"{study.slug}-{format}.zip": file})


def check_privacy(operation: Operation) -> Outcome:
    from analysis.datasets.anonymity import SharedAnswers
    from analysis.evidence.privacy import preview_screening

    study = operation.study
    version = data_version(study)
    with snapshot():
        sources = choose_sources(study, Publication())
        found = {"sources": sources.notes, "screening": preview_screening(study, sources.names)}
        if study.has(Feature.SURVEY):
            found["answers"] = SharedAnswers(study, sources.names).notes()
    return Outcome({"version": version, **found})
