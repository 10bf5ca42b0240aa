"""The result on each item and issue, with its tables. The page's reader switches among these views."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.evidence.approval_data import ALL, ApprovalData
from analysis.formatting import count, interval, listing, number, share
from analysis.reports.approval.comparison import Comparison, compare_all, issue_name
from analysis.reports.approval.figures import describe_omissions, draw_comparison, draw_issues
from analysis.reports.approval.opening import (
    share_of_draws,
    state_briefly,
    state_opening,
    state_sensitivity,
    summarise_issues,
)
from analysis.reports.section import Cell, Exhibit, Grid, Opening
from evenhand.stats import ApprovalResult

NOBODY_LEFT = Opening(
    "Every participant was excluded, so there is no result",
    "The section on quality filtering says why, and gives the result without the exclusions.",
)


@dataclass(frozen=True)
class Measure:
    """What approval is measured by. Both texts are empty where the ratings name no item."""

    name: str = ""  # for the selector and saved figures
    description: str = ""  # follows "Approval is measured by"
    is_reversed: bool = False


@dataclass(frozen=True)
class View:
    """One issue on one item. approval/view.html draws its parts, which switching.js puts in their slots."""

    issue: str
    name: str
    opening: Opening
    measure: Measure
    exhibit: Exhibit
    cost: Grid | None
    heading: str = ""
    scope: str = ""  # the issue's name, where it is one of several
    brief: str = ""
    sensitivity: str = ""
    winner: str | None = None
    sides: Sequence[str] = ()
    side_texts: dict[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    is_summary: bool = False  # of issues that cannot be pooled


@dataclass(frozen=True)
class Item:
    key: str
    measure: Measure
    scoreboard: Grid | None
    views: list[View]

    @property
    def lead(self) -> View:
        """The view of the whole study."""
        return self.views[0]

    @property
    def panels(self) -> list[View]:
        """The views of single issues."""
        return self.views[1:]


def build_items(data: ApprovalData, result: ApprovalResult, unfiltered: ApprovalResult) -> list[Item]:
    """Describe every item, the primary one first. `unfiltered` is the result without the exclusions."""
    rated = [item for item in result.approval["item"].unique() if item != ALL]
    keys = list(dict.fromkeys([data.primary_item, ALL, *rated])) if len(rated) > 1 else [data.primary_item]
    costs = defaultdict(list)
    for row in result.cost_of_balance.itertuples():
        costs[row.item].append(row)
    items = []
    sensitivities = {} if unfiltered is result else _state_sensitivities(data, result, unfiltered, keys)
    for key, comparisons in compare_all(data, result, keys).items():
        measure = _describe_measure(data, key, rated)
        views = _views(data, comparisons, measure, costs[key], result.min_ratings)
        if sensitivities:
            views = [replace(view, sensitivity=sensitivities[key].get(view.issue, "")) for view in views]
        items.append(Item(key, measure, scoreboard_table(result, key), views))
    return items


def _state_sensitivities(
    data: ApprovalData, result: ApprovalResult, unfiltered: ApprovalResult, items: list[str]
) -> dict[str, dict[str, str]]:
    """Say for each item and issue whether the exclusions decide its finding."""
    # The exclusions may have left an issue without ratings.
    kept = compare_all(data, replace(result, sides=unfiltered.sides | result.sides), items)
    sentences = {}
    for item, everyone in compare_all(data, unfiltered, items).items():
        by_issue = {one.issue: one for one in kept[item]}
        pairs = {one.issue: [by_issue[one.issue], one] for one in everyone}
        sentences[item] = {ALL: state_sensitivity(list(pairs.values()))} | {
            issue: state_sensitivity([pair]) for issue, pair in pairs.items()
        }
    return sentences


def _views(
    data: ApprovalData, comparisons: list[Comparison], measure: Measure, costs: list[Any], least: int
) -> list[View]:
    issues = sorted((one for one in comparisons if one.issue != ALL), key=lambda one: one.name.casefold())
    pooled = [one for one in comparisons if one.issue == ALL]
    # A lone issue is the whole study, so it leads and is not repeated.
    shown = issues if len(issues) == 1 else pooled + issues
    views = [_view(data, one, measure, costs, least, alone=len(shown) == 1) for one in shown]
    if pooled or len(issues) == 1:
        return views
    opening = summarise_issues(issues) if issues else NOBODY_LEFT
    figure = draw_issues(issues, reversed_item=measure.is_reversed)
    cost, heading = cost_table(data, costs), figure.title if figure else ""
    summary = View(ALL, "All issues", opening, measure, Exhibit(figure, None), cost, heading, is_summary=True)
    return [summary, *views]


def _view(
    data: ApprovalData, comparison: Comparison, measure: Measure, costs: list[Any], least: int, *, alone: bool
) -> View:
    issue, name = comparison.issue, comparison.name
    figure = draw_comparison(comparison, reversed_item=measure.is_reversed)
    texts: dict[Any, str] = dict(data.side_texts.items())
    covered = name if issue != ALL else "" if alone else "all issues"
    notes = [f"{omitted} The table has them all."] if (omitted := describe_omissions(comparison)) else []
    if absent := listing(comparison.absent):
        notes.append(f"Not compared, with fewer than {count(least, 'rating')} from some side: {absent}.")
    return View(
        issue,
        name,
        state_opening(comparison),
        measure,
        Exhibit(figure, comparison_table(comparison) if comparison.points else None),
        cost=cost_table(data, [row for row in costs if row.issue == issue]),
        heading=f"Approval by side: {covered}" if covered else "Approval by side",
        scope="" if alone or issue == ALL else name,
        brief=state_briefly(comparison),
        winner=comparison.winner,
        sides=comparison.sides,
        side_texts={s: text for s in comparison.sides if (text := texts.get((issue, s), texts.get(s)))},
        notes=notes,
    )


def _describe_measure(data: ApprovalData, item: str, rated: list[str]) -> Measure:
    if item == ALL and len(rated) > 1:
        turned = len(set(rated) & set(data.reversed_items))
        mean = f"of {len(rated)} items" + (f", {turned} of them reversed" if turned else "")
        return Measure(f"Mean {mean}", f"the mean {mean}")
    if item == ALL:
        if not rated:
            return Measure()
        item = rated[0]
    text = data.item_texts.get(item, item)
    quoted = f"“{text.removesuffix('.')}”" if item in data.item_texts else f"the item {item}"
    if item in data.reversed_items:
        # The mark comes first, because a selector cuts a long text short.
        return Measure(f"Reversed: {text}", f"disagreement with {quoted} (a reversed item)", is_reversed=True)
    return Measure(text, quoted)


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
    """Tabulate these rows of the cost of balance."""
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
