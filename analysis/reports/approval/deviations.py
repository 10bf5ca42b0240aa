"""The report's section on what differs from the registered plan."""

from collections.abc import Iterator
from dataclasses import asdict

import pandas as pd

from analysis.formatting import count, listing
from analysis.models import Registration
from analysis.operations import ReportRequest
from analysis.paperwork.registration import changes_since, describe_record, record_of, usual_covariates
from analysis.reports.section import Section
from evenhand.studies.models import Source, Study
from surveys.models import Participant

OPTIONS = {
    "replicates": "The number of bootstrap draws",
    "seed": "The bootstrap’s seed",
    "min_ratings": "The least number of ratings that a condition needs from every side",
}


def deviations_section(study: Study, request: ReportRequest, source: str, decisions: pd.DataFrame) -> Section:
    """`request` names its covariates as the study spells them, and `decisions` is the table `exclusions`."""
    section = Section("approval/deviations.html")
    if not (record := record_of(study)):
        return section
    # Counted as the cap counts them.
    completed = study.participants.filter(
        source=source, status=Participant.Status.COMPLETED, places_freed=False
    ).count()
    reached = f"{count(completed, 'completion')}{' so far' if study.state == Study.State.OPEN else ''}"
    deviations = [*changes_since(record, study), *_overrulings(decisions), *_options(record, study, request)]
    if source != Source.REAL:
        deviations.insert(0, f"The plan is for real participants, and this report is on {source} ones.")
    if record.sample_size is None:
        sample = f"The plan names no sample size. The study has {reached}."
    elif record.sample_size == completed:
        sample = f"The study has the planned {count(completed, 'completion')}."
    else:
        sample = ""
        deviations.append(f"The planned sample size was {record.sample_size:,}, and the study has {reached}.")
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


def _options(record: Registration, study: Study, request: ReportRequest) -> Iterator[str]:
    for name, used in asdict(request.options).items():
        if used != (planned := record.options[name]):
            yield f"{OPTIONS[name]} was planned as {planned:,}, and is {used:,} in this report."
    before = sorted(record.options["covariates"] or usual_covariates(record.spec))
    now = sorted(request.covariates or usual_covariates(study.approval))
    if before != now:
        was, used = (listing(names, most=len(names)) or "none" for names in (before, now))
        yield f"The regression’s planned covariates were {was}, and this report asks for {used}."
