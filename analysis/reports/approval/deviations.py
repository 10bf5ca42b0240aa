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
from analysis.sample_options import WEIGHT_MARK, SampleOptions
from evenhand.studies.models import Source, Study
from evenhand.tables import fold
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
        *_weights_and_groups(SampleOptions.from_params(record.options), request.sample, data),
        *_reference(record.options.get("reference"), data.reference),
    ]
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
        section.warnings = [
            f"This differs from the registered plan in {ways}. See “Deviations from the registered plan”."
        ]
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


def _weights_and_groups(plan: SampleOptions, used: SampleOptions, data: ApprovalData) -> Iterator[str]:
    if _weighting(plan) != _weighting(used):
        if not data.weighting:
            yield "The plan has weights, and this report is unweighted."
        else:
            planned = "other weights or shares" if plan.weight or plan.shares else "no weights"
            yield f"The plan has {planned}, and this report is weighted {data.weighting.source}."
    before, now = ({_spelling(name) for name in each.by} for each in (plan, used))
    if names := [name for name in data.groups if _spelling(name) not in before]:
        planned = "other groups" if before else "no groups"
        yield f"The plan has {planned}, and this report is also split by {listing(names, len(names))}."
    if names := [name for name in plan.by if _spelling(name) not in now]:
        yield f"The plan splits the results by {listing(names, len(names))}, and this report does not."


def _spelling(name: str) -> str:
    return name.removesuffix(WEIGHT_MARK).strip().casefold()


def _weighting(sample: SampleOptions) -> tuple[str, set[tuple[str, str, float]]]:
    """What decides the weights, whatever the letter case, the rows' order and the shares' unit."""
    totals = {name: sum(row.share for row in sample.shares if row.variable == name) for name in sample.raked}
    shares = {
        (_spelling(name), fold(value), round(share / totals[name], 6)) for name, value, share in sample.shares
    }
    return _spelling(sample.weight), shares


def _reference(planned: str | None, used: str | None) -> Iterator[str]:
    if planned != used:
        plan, used = f"{planned} as the" if planned else "no", used or "the default"
        yield f"The plan names {plan} reference for the regression, and this report uses {used}."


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
