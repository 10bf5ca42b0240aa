"""Reports, datasets and privacy checks as operations: asked for in a request, built by a worker."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from django.urls import reverse

from analysis.datasets.publication import FORMATS, Publication, choose_sources
from analysis.evidence import sample
from analysis.evidence.approval_data import AnalysisOptions
from analysis.evidence.data_version import data_version
from evenhand.errors import InputError
from evenhand.kinds import Feature, kind_of
from evenhand.ledger.operations import Outcome, request_operation
from evenhand.studies.models import Operation, Study, User
from evenhand.studies.storage.transactions import snapshot
from generation.models import Verdict
from surveys.models import DemographicAnswer
from surveys.questions.demographics import free_text_keys

if TYPE_CHECKING:
    from analysis.reports.writer import Report

REPORT, EXPORT, PRIVACY = "report", "export", "privacy"
REPORT_PAGE = "report.html"
TYPED_TABLES = "tables.json"  # Stored with a report for the REST API. It is not one of the report's files.
# Marks work that was screened by today's rules. What is stored without it may hold more.
SCREENED = "screened"


def request_report(
    study: Study, user: User | None = None, source: str | None = None, covariates: Sequence[str] = ()
) -> Operation:
    """Without `covariates`, the regression has all of the study's own demographics."""
    if not study.has(Feature.SURVEY):
        if source or covariates:
            noun = kind_of(study).noun.capitalize()
            raise InputError(f"{noun} has no participants, so its report takes no source or covariates.")
        return _request(study, REPORT, {}, user)
    source = source or sample.default_source(study, sample.count_raters(study))
    if source not in sample.ANALYSABLE:
        raise InputError(f"The source must be one of: {', '.join(sample.ANALYSABLE)}.")
    return _request(study, REPORT, {"source": source, "covariates": sorted(set(covariates))}, user)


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
    """Whether it was built from the data as they are now. `version` saves working that out again."""
    return operation.result.get("version") == (version or data_version(operation.study))


def is_for_owners(operation: Operation) -> bool:
    """Whether its files are kept from read-only members."""
    is_screened = operation.params.get(SCREENED) and not operation.params.get("keep_personal")
    return operation.kind not in (REPORT, EXPORT) or not is_screened


def has_verdicts(study: Study) -> bool:
    return Verdict.objects.filter(pair__study=study, total__isnull=False).exists()


def possible_covariates(study: Study) -> list[str]:
    written = free_text_keys(study.approval)
    answers = DemographicAnswer.objects.filter(
        participant__study=study, participant__source__in=sample.ANALYSABLE
    )
    return sorted(answers.exclude(key__in=written).values_list("key", flat=True).distinct())


# Each handler takes the version before it reads, so that what arrives meanwhile counts as newer.


def build_report(operation: Operation) -> Outcome:
    from analysis.reports.typed_tables import write_tables

    version = data_version(operation.study)
    result, report = kind_of(operation.study).report(operation.study, operation.params)
    files = {**report.files(), TYPED_TABLES: write_tables(report.tables)}
    return Outcome({"version": version, **result}, files)


def build_approval_report(study: Study, params: dict[str, Any]) -> tuple[dict[str, Any], "Report"]:
    from analysis.evidence.stored_study import read_study
    from analysis.reports.approval import report

    source, chosen = params["source"], params["covariates"]
    if source not in sample.count_raters(study):
        raise InputError(f"No {source} participant has rated a response yet, so there is nothing to analyse.")
    data = read_study(study, source)
    if chosen:
        known = [] if data.participants is None else data.participants.columns.drop("participant")
        if unknown := [name for name in chosen if name not in known]:
            raise InputError(
                f"No {source} participant who counts has answered {', '.join(unknown)}. "
                "Choose other covariates."
            )
        data = replace(data, covariates=chosen)
    result = {"notes": data.sample_notes, "covariates": list(data.covariates)}
    return result, report.build_report(data, AnalysisOptions())


def build_audit_report(study: Study, params: dict[str, Any]) -> tuple[dict[str, Any], "Report"]:
    from analysis.reports.audit import report

    if not has_verdicts(study):
        raise InputError("This audit has no verdict to analyse yet. Run it first.")
    return {}, report.build_report(study, pairs_url=reverse("pairs", args=[study.slug]))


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
