"""The parts of the page that follow the reader's choice of item and issue, each rendered once."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from django.template.loader import render_to_string

from analysis.approval import report_tables
from analysis.approval.comparison import Comparison, compare_all
from analysis.approval.data import ALL, ApprovalData
from analysis.approval.figures import describe_omissions, draw_comparison
from analysis.approval.issues_figure import draw_issues
from analysis.approval.measures import Measure, describe_measure
from analysis.approval.wording import state_briefly, state_opening, state_sensitivity, summarise_issues
from analysis.formatting import Table, count, listing
from analysis.opening import Opening
from evenhand.stats import ApprovalResult

PARTS = ("finding", "sensitivity", "cost", "heading", "brief", "figure", "key", "notes", "table")
NOBODY_LEFT = Opening(
    "Every participant was excluded, so there is no result",
    "The section on quality filtering says why, and gives the result without the exclusions.",
)


@dataclass(frozen=True)
class View:
    """One issue on one item. static/analysis/switching.js puts each part in the slots of its name."""

    issue: str
    name: str
    finding: str
    cost: str
    sensitivity: str = ""
    heading: str = ""
    brief: str = ""
    figure: str = ""
    key: str = ""
    notes: str = ""
    table: str = ""

    @property
    def parts(self) -> list[tuple[str, str]]:
        return [(name, getattr(self, name)) for name in PARTS]


@dataclass(frozen=True)
class Item:
    key: str
    measure: Measure
    scoreboard: str
    views: list[View]  # the whole study first


def build_views(data: ApprovalData, result: ApprovalResult, unfiltered: ApprovalResult) -> dict[str, Any]:
    """`unfiltered` is the result without the exclusions."""
    rated = [item for item in result.approval["item"].unique() if item != ALL]
    keys = list(dict.fromkeys([data.primary_item, ALL, *rated])) if len(rated) > 1 else [data.primary_item]
    costs = defaultdict(list)
    for row in result.cost_of_balance.itertuples():
        costs[row.item].append(row)
    items = []
    sensitivities = {} if unfiltered is result else _state_sensitivities(data, result, unfiltered, keys)
    for key, comparisons in compare_all(data, result, keys).items():
        measure = describe_measure(data, key, rated)
        scoreboard = _render_table(data, "approval/scoreboard", report_tables.scoreboard_table(result, key))
        views = _views(data, comparisons, measure, costs[key], result.min_ratings)
        if sensitivities:
            views = [replace(view, sensitivity=sensitivities[key].get(view.issue, "")) for view in views]
        items.append(Item(key, measure, scoreboard, views))
    lead, *panels = items[0].views
    return {
        "items": items,
        "shown": items[0],
        "lead": lead,
        "panels": panels,
        "issue_choices": [(view.issue, view.name) for view in items[0].views],
        "has_frontier_panels": any(len(result.sides[panel.issue]) == 2 and panel.figure for panel in panels),
        "has_scoreboard": bool(panels) and any(item.scoreboard for item in items),
        "has_cost": any(view.cost for item in items for view in item.views),
    }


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
    finding = _render(data, "approval/finding", opening=opening, measure=measure)
    cost = _render_table(data, "approval/cost", report_tables.cost_table(data, costs))
    whole = View(ALL, "All issues", finding, cost)
    if figure := draw_issues(issues, reversed_item=measure.is_reversed):
        drawn, key = (
            _render(data, template, figure=figure) for template in ("figure", "approval/issues_key")
        )
        whole = replace(whole, heading=figure.title, figure=drawn, key=key)
    return [whole, *views]


def _view(
    data: ApprovalData, comparison: Comparison, measure: Measure, costs: list[Any], least: int, *, alone: bool
) -> View:
    issue, name = comparison.issue, comparison.name
    figure = draw_comparison(comparison, reversed_item=measure.is_reversed)
    texts: dict[Any, str] = dict(data.side_texts.items())
    cost = report_tables.cost_table(data, [row for row in costs if row.issue == issue])
    scope = name if issue != ALL else "" if alone else "all issues"
    return View(
        issue,
        name,
        finding=_render(
            data,
            "approval/finding",
            opening=state_opening(comparison),
            measure=measure,
            scope="" if alone or issue == ALL else name,
        ),
        cost=_render_table(data, "approval/cost", cost),
        heading=f"Approval by side: {scope}" if scope else "Approval by side",
        brief=state_briefly(comparison),
        figure=_render(data, "figure", figure=figure) if figure else "",
        key=_render(data, "approval/key", square=len(comparison.sides) == 2, winner=comparison.winner),
        notes=_render(
            data,
            "approval/notes",
            side_texts={s: text for s in comparison.sides if (text := texts.get((issue, s), texts.get(s)))},
            omissions=describe_omissions(comparison),
            absent=listing(comparison.absent),
            min_ratings=count(least, "rating"),
        ),
        table=_render_table(data, "table", report_tables.comparison_table(comparison)),
    )


def _render_table(data: ApprovalData, template: str, table: Table | None) -> str:
    return _render(data, template, table=table) if table and table.rows else ""


def _render(data: ApprovalData, template: str, **context: Any) -> str:
    marks = {"simulated": data.simulated, "mark": "Simulated"}
    return render_to_string(f"analysis/{template}.html", marks | context)
