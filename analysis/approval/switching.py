"""The result on each item and issue, among which the reader of the page can switch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.approval import report_tables
from analysis.approval.comparison import Comparison, compare_all
from analysis.approval.data import ALL, ApprovalData
from analysis.approval.figures import describe_omissions, draw_comparison
from analysis.approval.issues_figure import draw_issues
from analysis.approval.measures import Measure, describe_measure
from analysis.approval.wording import state_briefly, state_opening, state_sensitivity, summarise_issues
from analysis.formatting import count, listing
from analysis.reports.section import Exhibit, Grid, Opening
from evenhand.stats import ApprovalResult

NOBODY_LEFT = Opening(
    "Every participant was excluded, so there is no result",
    "The section on quality filtering says why, and gives the result without the exclusions.",
)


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
        measure = describe_measure(data, key, rated)
        views = _views(data, comparisons, measure, costs[key], result.min_ratings)
        if sensitivities:
            views = [replace(view, sensitivity=sensitivities[key].get(view.issue, "")) for view in views]
        items.append(Item(key, measure, report_tables.scoreboard_table(result, key), views))
    return items


def _state_sensitivities(
    data: ApprovalData, result: ApprovalResult, unfiltered: ApprovalResult, items: list[str]
) -> dict[str, dict[str, str]]:
    """For each item and issue, whether the exclusions decide its finding."""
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
    cost, heading = report_tables.cost_table(data, costs), figure.title if figure else ""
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
        Exhibit(figure, report_tables.comparison_table(comparison) if comparison.points else None),
        cost=report_tables.cost_table(data, [row for row in costs if row.issue == issue]),
        heading=f"Approval by side: {covered}" if covered else "Approval by side",
        scope="" if alone or issue == ALL else name,
        brief=state_briefly(comparison),
        winner=comparison.winner,
        sides=comparison.sides,
        side_texts={s: text for s in comparison.sides if (text := texts.get((issue, s), texts.get(s)))},
        notes=notes,
    )
