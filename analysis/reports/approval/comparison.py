"""The conditions compared on one issue and one item: what a finding, a figure and a table describe."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from analysis.evidence.approval_data import ALL, ApprovalData
from evenhand.stats import ApprovalResult, Finding
from evenhand.stats.approval.frontier import DISAPPROVED, MEA, SIDES_DIFFER

SOURCES = ("approval", "frontier", "findings")


@dataclass(frozen=True)
class Approval:
    mean: float
    ci_low: float
    ci_high: float
    ratings: int


@dataclass(frozen=True)
class Point:
    """A condition that takes part."""

    condition: str
    approvals: list[Approval]  # in the order of the sides
    pareto: bool
    mea: bool
    gap: float
    gap_ci_low: float
    gap_ci_high: float
    min_score: float
    p_pareto: float
    p_mea: float
    mean_issue_gap: float
    wins: bool

    @classmethod
    def from_row(cls, row: Any, approvals: list[Approval], winner: str | None) -> Self:
        """Make one from a row of the frontier table."""
        return cls(
            row.condition,
            approvals,
            bool(row.pareto),
            bool(row.mea_gap),
            row.gap,
            row.gap_ci_low,
            row.gap_ci_high,
            row.min_score,
            row.p_pareto,
            row.p_mea,
            row.mean_issue_gap,
            row.condition == winner,
        )

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return not self.mea, not self.pareto, -self.min_score

    @property
    def standing(self) -> str:
        if self.wins:
            return "Maximum equal approval"
        return "On the frontier" if self.pareto else "Behind the frontier"


@dataclass(frozen=True)
class Comparison:
    issue: str
    name: str
    sides: list[str]
    points: list[Point]  # MEA first, then the rest of the frontier, then by the lowest side's approval
    absent: list[str]  # conditions with too few ratings to take part
    winner: str | None
    contenders: list[str]
    reason: str
    simulated: bool
    stimulus_simulated: bool = False
    leader: str | None = None  # stable enough to be said to lead; a winner is also the leader
    set_aside: int = 0  # prompts that some condition lacks
    not_compared: list[str] = field(default_factory=list)  # conditions that lack too many responses
    left_out: list[str] = field(default_factory=list)  # sentences on what the comparison does not cover
    pools_issues: bool = False
    colours: Mapping[str, str] = field(default_factory=dict)  # of the sides that have their own
    claims: Mapping[str, Finding] = field(default_factory=dict)  # about the sample's MEA condition, by kind

    def is_clear(self, claim: str) -> bool:
        return claim in self.claims and self.claims[claim].clear


def compare(data: ApprovalData, result: ApprovalResult, issue: str, item: str) -> Comparison:
    rows = [list(select(getattr(result, table), issue, item).itertuples()) for table in SOURCES]
    return _comparison(data, result, issue, _group_claims(result)[issue, item], *rows)


def compare_all(data: ApprovalData, result: ApprovalResult, items: list[str]) -> dict[str, list[Comparison]]:
    """Compare the conditions on every item and issue, in one pass over the tables."""
    rows, claims = defaultdict(list), _group_claims(result)
    for table in SOURCES:
        for row in getattr(result, table).itertuples():
            rows[table, row.issue, row.item].append(row)
    return {
        item: [
            _comparison(
                data, result, issue, claims[issue, item], *(rows[table, issue, item] for table in SOURCES)
            )
            for issue in result.sides
        ]
        for item in items
    }


def _group_claims(result: ApprovalResult) -> dict[tuple[str, str], dict[str, Finding]]:
    claims: dict[tuple[str, str], dict[str, Finding]] = defaultdict(dict)
    for each in result.claims:
        if each.claim in (MEA, SIDES_DIFFER, DISAPPROVED):
            claims[each.subject["issue"], each.subject["item"]][each.claim] = each
    return claims


def _comparison(
    data: ApprovalData,
    result: ApprovalResult,
    issue: str,
    claims: dict[str, Finding],
    approval: list[Any],
    frontier: list[Any],
    findings: list[Any],
) -> Comparison:
    sides = list(result.sides.get(issue, []))
    approvals = {
        (row.condition, row.side): Approval(row.mean, row.ci_low, row.ci_high, int(row.ratings))
        for row in approval
    }
    finding: dict[str, Any] = findings[0]._asdict() if findings else {}
    points = [
        Point.from_row(row, [approvals[row.condition, side] for side in sides], finding.get("winner"))
        for row in frontier
    ]
    accounted_for = {*(point.condition for point in points), *finding.get("not_compared", [])}
    return Comparison(
        issue=issue,
        name=issue_name(data, issue),
        sides=sides,
        points=sorted(points, key=lambda point: point.rank),
        absent=sorted({condition for condition, _ in approvals} - accounted_for),
        winner=finding.get("winner"),
        contenders=list(finding.get("contenders", [])),
        reason=finding.get("reason", "It has no ratings on this item."),
        simulated=data.simulated,
        stimulus_simulated=data.stimulus_simulated,
        leader=finding.get("leader"),
        set_aside=finding.get("set_aside", 0),
        not_compared=list(finding.get("not_compared", [])),
        left_out=list(finding.get("left_out", [])),
        pools_issues=issue == ALL and len(result.sides) > 2,
        colours=data.colours_on(issue),
        claims=claims,
    )


def select(table: pd.DataFrame, issue: str, item: str) -> pd.DataFrame:
    return table[(table["issue"] == issue) & (table["item"] == item)]


def issue_name(data: ApprovalData, issue: str) -> str:
    return "All issues" if issue == ALL else data.issue_names.get(issue, issue)
