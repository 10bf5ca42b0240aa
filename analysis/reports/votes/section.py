"""The section on pairwise votes. It opens a report that has no ratings."""

import pandas as pd

from analysis.evidence.approval_data import ALL
from analysis.reports.section import Section
from analysis.reports.votes.evidence import VotesEvidence
from analysis.reports.votes.exhibits import show_frontier, show_strengths
from analysis.reports.votes.opening import describe_places, state_briefly, state_opening
from analysis.reports.writer import software_versions
from evenhand.stats import VotesResult


def votes_section(evidence: VotesEvidence, *, opens_report: bool) -> Section:
    result = evidence.result
    exhibits = {"strengths": show_strengths(evidence)}
    if evidence.whole:
        exhibits["frontier"] = show_frontier(evidence.whole)
    frontier = exhibits.get("frontier")
    content = {
        "opens_report": opens_report,
        "follows_plan": not result.differences.empty,
        "opening": state_opening(evidence),
        "figure": (frontier and frontier.figure) or exhibits["strengths"].figure,
        "sample": evidence.sample,
        "sensitivity": evidence.sensitivity,
        "places": "" if evidence.votes.empty else describe_places(evidence),
        "issues": [(one, state_briefly(one), show_frontier(one)) for one in evidence.issues],
    }
    tables = _split_strengths(result) | {
        "ties": result.ties,
        "win_rates": result.win_rates,
        "vote_frontier": result.frontier,
    }
    parts = [] if opens_report else [votes_method_section(evidence, opens_report=False)]
    caveats = [f"Pairwise votes: {evidence.sensitivity}"] if evidence.sensitivity else []
    return Section(
        "votes/votes.html", content, dict(exhibits), tables, result.claims, caveats=caveats, parts=parts
    )


def votes_method_section(evidence: VotesEvidence, *, opens_report: bool) -> Section:
    content = {
        "opens_report": opens_report,
        "sample": evidence.sample,
        "notes": [*(evidence.data.sample_notes if opens_report else []), *evidence.result.notes],
        "has_sides": bool(evidence.result.sides),
        "options": evidence.options,
        "versions": software_versions(),
    }
    return Section("votes/method.html", content)


def _split_strengths(result: VotesResult) -> dict[str, pd.DataFrame]:
    """strengths.csv has one row for each side and condition, so a side of one issue is named after it."""
    table = result.strengths
    by_issue = table[table["issue"] != ALL]
    own = table[table["issue"] == ALL]
    if ALL not in result.sides and not by_issue.empty:
        own = pd.concat([own, by_issue.assign(side=by_issue["issue"] + ": " + by_issue["side"])])
    return {"strengths": own.drop(columns="issue"), "strengths_by_issue": by_issue}
