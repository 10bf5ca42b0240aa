"""The report's section on groups of participants: each group's results, and where groups differ."""

from collections import defaultdict
from typing import Any

import pandas as pd

from analysis.evidence.approval_data import ALL, ApprovalData
from analysis.formatting import count, interval, number
from analysis.reports.approval.comparison import issue_name
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.section import Cell, Grid, Section
from evenhand.stats import Finding, GroupResult, approval_by_group
from evenhand.stats.approval.groups import GROUPS_DIFFER, NO_CAUSE, SMALLEST_COMPARED
from evenhand.stats.findings import select

TEMPLATE = "approval/groups.html"
MOST_SENTENCES = 8


def groups_section(evidence: ApprovalEvidence) -> Section:
    data = evidence.data
    if not data.groups:
        return Section(TEMPLATE)
    result = _split(evidence, data.ratings)
    claims = [claim for claim in result.claims if claim.subject["item"] == data.primary_item]
    tables = {
        "approval_by_group": result.approval,
        "gaps_by_group": result.gaps,
        "group_differences": result.differences,
    }
    if data.weighting:
        tables["approval_by_group_unweighted"] = _split(
            evidence, data.ratings.drop(columns="weight")
        ).approval
    content = {
        "splits": [_describe(evidence, result, name, claims) for name in data.groups],
        "tests": count(len(claims), "comparison") if claims else "",
        "least": SMALLEST_COMPARED,
        "no_cause": NO_CAUSE,
        "notes": result.notes,
    }
    return Section(TEMPLATE, content, tables=tables, claims=claims, caveats=[NO_CAUSE] if claims else [])


def _split(evidence: ApprovalEvidence, ratings: pd.DataFrame) -> GroupResult:
    data, options = evidence.data, evidence.options
    return approval_by_group(
        ratings,
        pd.DataFrame(dict(data.groups)),
        sides=data.sides,
        pool=data.pool,
        replicates=options.replicates,
        seed=options.seed,
        min_ratings=options.min_ratings,
        strategies=data.strategies,
        responses=data.responses,
        intervals=options.intervals,
    )


def _describe(
    evidence: ApprovalEvidence, result: GroupResult, name: str, claims: list[Finding]
) -> dict[str, Any]:
    tested = select(claims, GROUPS_DIFFER, group_by=name)
    clear = sorted((claim for claim in tested if claim.clear), key=lambda claim: claim.p_value)
    sizes = result.sizes[result.sizes["group_by"] == name]
    return {
        "name": name,
        "sizes": [f"{group} ({total:,})" for group, total in sizes[["group", "participants"]].to_numpy()],
        "is_tested": bool(tested),
        "sentences": [_state(evidence.data, claim) for claim in clear[:MOST_SENTENCES]],
        "more": len(clear[MOST_SENTENCES:]),
        "table": _table(evidence, result, name, list(sizes["group"])),
    }


def _state(data: ApprovalData, claim: Finding) -> str:
    subject, size = claim.subject, (claim.estimate, claim.ci_low, claim.ci_high)
    high, low = subject["group"], subject["other"]
    if claim.estimate < 0:
        high, low, size = low, high, (-claim.estimate, -claim.ci_high, -claim.ci_low)
    place = "" if subject["issue"] == ALL else f" on {issue_name(data, subject['issue'])}"
    measure = _name_measure(subject["side"], subject.get("other_side", ""))
    return (
        f"{measure} for the condition {subject['condition']}{place} is higher in the group “{high}” "
        f"than in “{low}”, by {number(size[0])} ({interval(*size[1:])})."
    )


def _name_measure(side: str, other_side: str) -> str:
    return f"The gap, {side} minus {other_side}," if other_side else f"Approval by {side}"


def _table(evidence: ApprovalEvidence, result: GroupResult, name: str, groups: list[str]) -> Grid | None:
    data = evidence.data
    rows = pd.concat([result.approval.assign(other_side=""), result.gaps.rename(columns={"gap": "mean"})])
    rows = rows[(rows["group_by"] == name) & (rows["item"] == data.primary_item)]
    rows = rows[rows["issue"] == ALL] if ALL in evidence.result.sides else rows
    cells: dict[tuple[str, ...], dict[str, Cell]] = defaultdict(dict)
    for row in rows.sort_values(["issue", "condition", "other_side", "side"]).to_dict("records"):
        key = (row["issue"], row["condition"], _name_measure(row["side"], row["other_side"]).rstrip(","))
        cells[key][row["group"]] = Cell(
            number(row["mean"], "z.2f"), interval(row["ci_low"], row["ci_high"], "z.2f")
        )
    lines = [
        [
            Cell(condition, "" if issue == ALL else issue_name(data, issue)),
            Cell(measure),
            *(by_group.get(group, Cell("too few")) for group in groups),
        ]
        for (issue, condition, measure), by_group in cells.items()
    ]
    caption = f"{'Weighted approval' if data.weighting else 'Approval'} by {name}, with 95% intervals"
    files = "approval_by_group.csv and gaps_by_group.csv"
    return Grid(caption, ["Condition", "Measure", *groups], lines, files) if lines else None
