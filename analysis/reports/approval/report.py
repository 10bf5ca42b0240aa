"""The approval report, from a study's stored rows or a file's ratings to its sections, in order."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from analysis.evidence.approval_data import (
    ALL,
    AnalysisOptions,
    ApprovalData,
    describe_estimate,
    items_by_scale,
)
from analysis.evidence.covariates import questions_at, with_covariates
from analysis.evidence.planned import plan_for_study, rated_conditions
from analysis.evidence.sample import count_raters, default_source
from analysis.evidence.stored_study import read_study
from analysis.evidence.traits import settle_weights
from analysis.evidence.weighting import apply_to_study
from analysis.formatting import count, listing
from analysis.operations import ReportRequest
from analysis.paperwork.registration import describe_record, record_of
from analysis.readers.scoring import warn_about_scale
from analysis.reports.approval import secondary
from analysis.reports.approval.automation import automation_section
from analysis.reports.approval.deviations import deviations_section
from analysis.reports.approval.differences import differences_section, planned_section
from analysis.reports.approval.dropout import dropout_section
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.approval.exclusions import exclusion_section
from analysis.reports.approval.groups import groups_section
from analysis.reports.approval.judges import judge_section
from analysis.reports.approval.methods import describe_methods
from analysis.reports.approval.weights import weights_section
from analysis.reports.section import Exhibit, Section
from analysis.reports.votes.evidence import VotesEvidence
from analysis.reports.votes.section import votes_method_section, votes_section
from analysis.reports.writer import Report, software_versions
from evenhand.errors import Flag, InputError, raise_problems
from evenhand.stats.approval.comparison import describe_missing_responses
from evenhand.studies.models import Study


def report_study(study: Study, request: ReportRequest) -> Report:
    from analysis.reports.approval.themes import themes_section  # A file's report need not load labelling.

    if request.for_dashboard and request.source not in count_raters(study):
        raise InputError(
            f"No {request.source} participant has rated a response yet, so there is nothing to analyse."
        )
    data = read_study(study, request.source)
    source = request.source or default_source(study, count_raters(study))
    if request.covariates:
        known = [] if data.participants is None else list(data.participants.columns.drop("participant"))
        known += questions_at(study.approval, "block", "after")
        data = with_covariates(data, study, source, match_covariates(request, known))
    record = record_of(study)
    registered, recorded = (record.spec, describe_record(record)) if record else (None, "")
    data = plan_for_study(replace(data, reference=request.reference), study.approval, registered, recorded)
    if not data.ratings.empty:
        request = replace(request, sample=settle_weights(request.sample, study, source))
    data = apply_to_study(data, study, source, request.sample)
    for note in data.sample_notes:
        request.say(note)
    themes = themes_section(study, source, data.ratings["participant"], request.options.seed)
    deviations = deviations_section(study, request, source, data)
    return build_report(data, request.options, more=[themes] if themes.is_shown else [], closing=[deviations])


def build_report(
    data: ApprovalData,
    options: AnalysisOptions,
    warn: Callable[[str], None] | None = None,
    more: Sequence[Section] = (),
    closing: Sequence[Section] = (),
) -> Report:
    """Analyse the ratings. `warn` is told each warning that heads the page, and of missing responses."""
    _check_reference(data)
    evidence = ApprovalEvidence(data, options)
    votes = None if data.votes is None else VotesEvidence(data, data.votes, options)
    if evidence.all_ratings.empty:
        if votes:
            return _report_votes(evidence, votes, [*more, *closing])
        raise InputError(
            f"{data.title} has no ratings that count yet. Collect or import some, then try again."
        )
    report = Report(
        "approval/page.html",
        data.title,
        evidence,
        _sections(evidence, votes, more, closing),
        simulated=data.simulated,
        stimulus_simulated=data.stimulus_simulated,
        pilot=data.pilot,
        describe_methods=lambda: describe_methods(evidence, votes),
        facts={
            "notes": data.sample_notes,
            "covariates": list(data.covariates),
            "weighted": bool(data.weighting),
        },
        scripts=("responses.js", "switching.js"),
    )
    if warn:
        for warning in report.warnings + describe_missing_responses(evidence.result.missing_responses):
            warn(f"Warning: {warning}")
    return report


def _check_reference(data: ApprovalData) -> None:
    if data.reference is not None and data.reference not in (rated := rated_conditions(data)):
        remedy = (
            f"Choose from {listing(rated, most=12)}." if rated else "There is no regression, so leave it out."
        )
        raise InputError(Flag("--reference"), f" {data.reference}: no such condition has ratings. {remedy}")


def _report_votes(evidence: ApprovalEvidence, votes: VotesEvidence, more: Sequence[Section]) -> Report:
    data = evidence.data
    sections = [planned_section(votes), votes_section(votes, opens_report=True)]
    if data.exclusions:
        # That section reads only who answered, and on which issue and side.
        voters = replace(data, ratings=votes.votes[["participant", "issue", "side"]])
        sections += [
            secondary.participants_section(replace(evidence, data=voters)),
            exclusion_section(evidence),
            automation_section(evidence, votes),
            dropout_section(data),
        ]
    return Report(
        "votes/page.html",
        data.title,
        evidence,
        [*sections, *more, votes_method_section(votes, opens_report=True)],
        simulated=data.simulated,
        stimulus_simulated=data.stimulus_simulated,
        pilot=data.pilot,
        describe_methods=lambda: describe_methods(evidence, votes),
        facts={"notes": data.sample_notes, "covariates": []},
    )


def _sections(
    evidence: ApprovalEvidence,
    votes: VotesEvidence | None,
    more: Sequence[Section],
    closing: Sequence[Section],
) -> list[Section]:
    # These stay the same whichever item and issue the reader chooses.
    whole_study = [
        differences_section(evidence),
        weights_section(evidence),
        groups_section(evidence),
        *([votes_section(votes, opens_report=False)] if votes else []),
        secondary.prompts_section(evidence),
        secondary.regression_section(evidence),
        secondary.items_section(evidence),
        secondary.participants_section(evidence),
        *more,
        judge_section(evidence),
        exclusion_section(evidence),
        automation_section(evidence, votes),
    ]
    approval = [
        planned_section(evidence),
        _frontier_section(evidence),
        _issues_section(evidence),
        _scoreboard_section(evidence),
        _cost_section(evidence),
    ]
    return [
        *(replace(section, weighted=bool(evidence.data.weighting)) for section in approval),
        Section("approval/whole_study.html", {"view": evidence.shown.lead}, parts=whole_study),
        dropout_section(evidence.data),
        *closing,
        _method_section(evidence),
    ]


def _frontier_section(evidence: ApprovalEvidence) -> Section:
    data, result, view = evidence.data, evidence.result, evidence.shown.lead
    tables = {"approval": result.approval, "frontier": result.frontier}
    if not result.missing_responses.empty:
        tables["missing_responses"] = result.missing_responses
    return Section(
        "approval/frontier.html",
        {"view": view, "opening": view.opening},
        caveats=[view.sensitivity, "The exclusions hit one side harder." * evidence.exclusions_are_uneven],
        exhibits={"frontier": view.exhibit},
        tables=tables,
        claims=[*result.claims, *evidence.exclusion_claims],
        warnings=[] if data.scoring_confirmed else _warn_about_scales(data),
    )


def _warn_about_scales(data: ApprovalData) -> list[str]:
    scales = [data.scale, *items_by_scale(data.item_scales)]
    return [warning for scale in scales for warning in warn_about_scale(scale)]


def _issues_section(evidence: ApprovalEvidence) -> Section:
    section = Section("approval/issues.html")
    if views := evidence.shown.panels:
        has_frontiers = any(len(view.sides) == 2 and view.exhibit.figure for view in views)
        section.content = {"views": views, "has_frontiers": has_frontiers}
        section.exhibits = {f"frontier_{view.issue}": view.exhibit for view in views}
        limits: dict[str, list[str]] = {}
        for view in views:
            limits.setdefault(f"{view.opening.not_covered} {view.sensitivity}".strip(), []).append(view.name)
        section.caveats = [f"{listing(names, len(names))}: {text}" for text, names in limits.items() if text]
    return section


def _scoreboard_section(evidence: ApprovalEvidence) -> Section:
    section = Section("approval/scoreboard.html", tables={"scoreboard": evidence.result.scoreboard})
    if evidence.shown.panels and any(item.scoreboard for item in evidence.items):
        section.content = {"item": evidence.shown}
        section.exhibits = {"scoreboard": Exhibit(None, evidence.shown.scoreboard)}
    return section


def _cost_section(evidence: ApprovalEvidence) -> Section:
    section = Section("approval/cost.html", tables={"cost_of_balance": evidence.result.cost_of_balance})
    if any(view.cost for item in evidence.items for view in item.views):
        section.content = {"view": evidence.shown.lead}
        section.exhibits = {"cost": Exhibit(None, evidence.shown.lead.cost)}
    return section


def _method_section(evidence: ApprovalEvidence) -> Section:
    data, result, ratings = evidence.data, evidence.result, evidence.coded_ratings
    nouns = {"stimulus": "stimuli", "condition": "", "issue": "", "item": ""}
    design = [
        count(ratings[noun].nunique(), noun, plural) for noun, plural in nouns.items() if noun in ratings
    ]
    shown = result.approval[result.approval["item"] == data.primary_item]
    methods = shown["interval"].dropna().value_counts()
    content = {
        "design": listing(design),
        "estimate": describe_estimate(weighted=bool(data.weighting)),
        "sample_notes": data.sample_notes,
        "scale": list(data.scale),
        "item_scales": list(items_by_scale(data.item_scales).items()),
        "reversed_items": listing(list(data.reversed_items), most=len(data.reversed_items)),
        "pooled": ALL in result.sides,
        "covariates": list(data.covariates),
        "notes": result.notes,
        "intervals": [f"{name} ({count(total, 'estimate')})" for name, total in methods.items() if name],
        "replicates": f"{result.replicates:,}",
        "seed": str(result.seed),
        "min_ratings": count(result.min_ratings, "rating"),
        "versions": software_versions(),
    }
    return Section("approval/method.html", content)


def match_covariates(request: ReportRequest, known: list[str]) -> list[str]:
    """Find the requested covariates among the study's demographics. Typed names match in any case."""
    names = request.covariates
    if request.for_dashboard and (unknown := [name for name in names if name not in known]):
        raise InputError(
            f"No {request.source} participant who counts has answered {', '.join(unknown)}. "
            "Choose other covariates."
        )
    spellings = {name.casefold(): name for name in known}
    matched = [name if name in known else spellings.get(name.strip().casefold(), name) for name in names]
    remedy = f"Choose from: {', '.join(known)}." if known else "Add some with `evenhand import participants`."
    raise_problems(
        [
            f"--covariate {name}: the study has no such demographic. {remedy}"
            for name in matched
            if name not in known
        ]
    )
    return list(dict.fromkeys(matched))
