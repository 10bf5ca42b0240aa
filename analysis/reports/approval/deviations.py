"""The report's section on what differs from the registered plan."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import pandas as pd

from analysis.evidence.approval_data import BOOTSTRAP, AnalysisOptions, ApprovalData
from analysis.evidence.covariates import default_covariates, usual_covariates
from analysis.formatting import count, listing
from analysis.models import Registration
from analysis.operations import ReportRequest
from analysis.paperwork.registration import changes_since, describe_record, record_of
from analysis.reports.section import Section
from evenhand.studies.models import Source, Study
from surveys.models import Participant

OPTIONS = {
    "replicates": "The number of draws",
    "seed": "The seed of the draws",
    "min_ratings": "The least number of ratings that a condition needs from every side",
    "intervals": "The method of the intervals",
}


def deviations_section(study: Study, request: ReportRequest, source: str, data: ApprovalData) -> Section:
    section = Section("approval/deviations.html")
    if not (record := record_of(study)):
        return section
    finished = study.participants.filter(source=source, status=Participant.Status.COMPLETED)
    completed = finished.filter(places_freed=False).count()  # As the cap counts them.
    reached = f"{count(completed, 'completion')}{' so far' if study.state == Study.State.OPEN else ''}"
    if freed := finished.filter(places_freed=True).count():
        reached += f", not counting {freed:,} that the rules excluded on finishing"
    assert data.exclusions is not None
    covariates = data.covariates if request.covariates else default_covariates(study, source)
    deviations = [
        *changes_since(record, study),
        *_overrulings(data.exclusions.decisions),
        *_options(record, request.options, covariates),
        *_weights_and_groups(data),
    ]
    if data.reference:
        deviations.append(
            f"The plan names no reference for the regression, and this report uses {data.reference}."
        )
    if source != Source.REAL:
        deviations.insert(0, f"The plan is for real participants, and this report is on {source} ones.")
    if record.sample_size is None:
        sample = f"The plan names no sample size. The study has {reached}."
    elif record.sample_size == completed:
        sample = f"The study has the planned {count(completed, 'completion')}."
    else:
        sample = ""
        deviations.append(f"The planned sample size was {record.sample_size:,}, and the study has {reached}.")
    if deviations:
        ways = count(len(deviations), "way")
        section.warnings = [f"This differs from the registered plan in {ways}, listed before the method."]
    section.content = {
        "recorded": describe_record(record),
        "is_late": bool(record.earlier_participants),
        "digest": record.digest,
        "deviations": deviations,
        "sample": sample,
    }
    return section


def _overrulings(decisions: pd.DataFrame) -> Iterator[str]:
    against_rules = decisions.loc[decisions["excluded"] != decisions["by_rules"], "excluded"]
    if excluded := int(against_rules.sum()):
        yield f"A researcher excluded {count(excluded, 'participant')} whom the rules would keep."
    if kept := len(against_rules) - excluded:
        yield f"A researcher kept {count(kept, 'participant')} whom the rules would exclude."


def _weights_and_groups(data: ApprovalData) -> Iterator[str]:
    if data.weighting:
        yield f"The plan has no weights, and this report is weighted {data.weighting.source}."
    if names := list(data.groups):
        yield f"The plan has no groups, and this report is also split by {listing(names, len(names))}."


def _options(record: Registration, options: AnalysisOptions, covariates: Sequence[str]) -> Iterator[str]:
    # A plan that names no method was recorded when the bootstrap was the only one.
    plan = {"intervals": BOOTSTRAP} | record.options
    for name, used in asdict(options).items():
        if used != plan[name]:
            was, used = (each if isinstance(each, str) else f"{each:,}" for each in (plan[name], used))
            yield f"{OPTIONS[name]} was planned as {was}, and is {used} in this report."
    before = sorted(record.options["covariates"] or usual_covariates(record.spec))
    now = sorted(covariates)
    if before != now:
        was, used = (listing(names, most=len(names)) or "none" for names in (before, now))
        yield f"The regression’s planned covariates were {was}, and this report asks for {used}."
