"""The tables on the report's page."""

import math
from typing import Any

import pandas as pd

from analysis.approval.comparison import Comparison, issue_name
from analysis.approval.data import ALL, ApprovalData
from analysis.approval.wording import share_of_draws
from analysis.formatting import count, interval, number, share
from analysis.reports.section import Cell, Grid
from evenhand.stats import ApprovalResult


def comparison_table(comparison: Comparison, *, without_exclusions: bool = False) -> Grid:
    sides = comparison.sides
    gap = f"Gap ({sides[0]} − {sides[1]})" if len(sides) == 2 else "Gap (highest − lowest)"
    digits = "+.3f" if len(sides) == 2 else ".3f"  # Highest minus lowest has no sign.
    contested = len(comparison.points) > 1
    rows = [
        [
            Cell(point.condition, point.standing),
            *(
                Cell(
                    number(a.mean),
                    f"{interval(a.ci_low, a.ci_high)}; n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{a.ratings:,}",
                )
                for a in point.approvals
            ),
            Cell(number(point.gap, digits), interval(point.gap_ci_low, point.gap_ci_high, digits)),
            *([Cell(number(point.mean_issue_gap, ".3f"))] if comparison.pools_issues else []),
            *([Cell(share(point.p_pareto)), Cell(share_of_draws(point.p_mea))] if contested else []),
        ]
        for point in comparison.points
    ]
    headers = ["Condition", *sides, gap]
    headers += ["Mean gap within issues"] if comparison.pools_issues else []
    headers += ["Draws on the frontier", "Draws as MEA"] if contested else []
    scope = " on these issues" if comparison.pools_issues else ""
    whose = " without the exclusions" if without_exclusions else ""
    return Grid(
        f"{comparison.name}: approval by side{whose}, with 95% intervals{scope}",
        headers,
        rows,
        "frontier_without_exclusions.csv" if without_exclusions else "frontier.csv",
        lists_conditions=not without_exclusions,
    )


def scoreboard_table(result: ApprovalResult, item: str) -> Grid | None:
    board = result.scoreboard[result.scoreboard["item"] == item]
    if board.empty:
        return None
    sides = [column.removeprefix("mean_") for column in board.columns if column.startswith("mean_")]
    findings = result.findings
    wins = findings.loc[(findings["item"] == item) & (findings["issue"] != ALL), "winner"].value_counts()
    rows = [
        [
            Cell(row["condition"], _describe_part(row["issues"], row["out_of"])),
            *(
                Cell(number(row[f"mean_{side}"]), f"highest on {share(row[f'leads_{side}'])}")
                for side in sides
            ),
            Cell(share(row["share_frontier"])),
            Cell(share(row["share_mea"]), f"clear winner on {wins.get(row['condition'], 0):,}"),
        ]
        for row in board.sort_values(["share_mea", "share_frontier"], ascending=False).to_dict("records")
    ]
    headers = ["Condition", *sides, "Issues on the frontier", "Issues as MEA in this sample"]
    return Grid("Mean approval over issues, and shares of issues", headers, rows, "scoreboard.csv")


def _describe_part(issues: int, out_of: int) -> str:
    return count(issues, "issue") if issues == out_of else f"took part in {issues:,} of {out_of:,} issues"


def cost_table(data: ApprovalData, costs: list[Any]) -> Grid | None:
    """From rows of the cost of balance."""
    if not costs:
        return None
    rows = [
        [
            Cell(row.side, issue_name(data, row.issue)),
            Cell(row.balanced, number(row.balanced_mean)),
            Cell(row.one_sided, number(row.one_sided_mean)),
            Cell(number(row.cost, "+.1%"), _cost_interval(row.ci_low, row.ci_high)),
            Cell(_state_cost(row)),
        ]
        for row in costs
    ]
    headers = ["Side", "Balanced", "Best one-sided", "Change in approval", "Finding"]
    scope = " on these issues" if costs[0].issue == ALL and "issue" in data.ratings else ""
    return Grid(f"Cost of balance, with 95% intervals{scope}", headers, rows, "cost_of_balance.csv")


def _cost_interval(low: float, high: float) -> str:
    if math.isfinite(low) and not math.isfinite(high):
        return f"{number(low, '+.1%')} or more"
    return interval(low, high, "+.1%")


def _state_cost(row: Any) -> str:
    if not row.clear:
        return "No clear change"
    return "A gain" if row.balanced_mean > row.one_sided_mean else "A loss"


def dropout_table(dropout: pd.DataFrame) -> Grid:
    counts: list[Any] = list(dropout.itertuples())
    rows = [
        [
            Cell(row.condition),
            Cell(row.side),
            Cell(f"{row.assigned:,}"),
            Cell(f"{row.rated:,}"),
            Cell(f"{row.dropped:,}", share(row.dropped / row.assigned) if row.assigned else ""),
        ]
        for row in counts
    ]
    return Grid(
        "Assignments by condition and side", ["Condition", "Side", "Assigned", "Rated", "Dropped"], rows
    )
