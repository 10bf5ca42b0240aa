"""The votes' figures and tables: strengths, and the frontier of the sides' win rates."""

from dataclasses import replace
from typing import Any

from analysis.evidence.approval_data import ALL
from analysis.formatting import UNDEFINED, interval, listing, number
from analysis.reports.approval.comparison import Comparison
from analysis.reports.approval.figures import draw_comparison
from analysis.reports.approval.views import comparison_table
from analysis.reports.audit.figures import Point, dot_plot
from analysis.reports.figures import Figure
from analysis.reports.section import Cell, Exhibit, Grid
from analysis.reports.votes.evidence import VotesEvidence

MOST_ROWS = 12  # what the first screen has room for
SCALE = "Log strength (0 is the average)"


def show_frontier(comparison: Comparison) -> Exhibit:
    if not (figure := draw_comparison(comparison, measure="Win rate")):
        return Exhibit(None, None)
    # The responses that a point would lead to are those that were rated.
    data = [
        {key: part for key, part in trace.items() if key != "customdata"} for trace in figure.spec["data"]
    ]
    title = "Win rate against an average rival, by side"
    marks = figure.key.replace("Dotted: equal approval", "Dotted: equal win rates")
    figure = Figure(
        f"{comparison.name}: win rates by {listing(comparison.sides)}. The table has the numbers.",
        figure.spec | {"data": data},
        title,
        marks,
    )
    caption = f"{comparison.name}: win rate by side, with 95% intervals"
    table = replace(
        comparison_table(comparison), caption=caption, file="vote_frontier.csv", lists_conditions=False
    )
    return Exhibit(figure, table)


def show_strengths(evidence: VotesEvidence) -> Exhibit:
    rows = evidence.strengths()
    if not rows:
        return Exhibit(None, None)
    sides = {
        side: {row.condition: row for row in evidence.strengths(side)}
        for side in evidence.result.sides.get(ALL, [])
    }
    cells = [
        [
            Cell(row.condition),
            _strength_cell(row),
            *(_strength_cell(own[row.condition]) for own in sides.values()),
            Cell(
                number(row.win_rate),
                "" if row.reason else interval(row.win_rate_ci_low, row.win_rate_ci_high),
            ),
            Cell(f"{row.votes:,}"),
        ]
        for row in rows
    ]
    headers = ["Condition", "Strength: everyone", *(f"Strength: {side}" for side in sides)]
    table = Grid(
        "Centred log strengths and win rates, with 95% intervals",
        [*headers, "Win rate: everyone", "Votes"],
        cells,
        "strengths.csv",
    )
    return Exhibit(_draw_strengths(evidence, [row for row in rows if not row.reason]), table)


def _strength_cell(row: Any) -> Cell:
    if row.reason:
        return Cell(UNDEFINED, row.reason)
    return Cell(number(row.strength), interval(row.ci_low, row.ci_high))


def _draw_strengths(evidence: VotesEvidence, rows: list[Any]) -> Figure | None:
    data = evidence.data
    points = [
        Point(r.condition, "", r.strength, _strength_cell(r), r.ci_low, r.ci_high) for r in rows[:MOST_ROWS]
    ]
    mark = "Simulated data" if data.simulated else "Simulated responses"
    figure = dot_plot(points, SCALE, scripted=data.simulated or data.stimulus_simulated, mark=mark)
    cut = f" These are the {MOST_ROWS} highest of {len(rows):,} in this sample." * (len(rows) > MOST_ROWS)
    description = "Strength of each condition, for everyone. The table has the numbers."
    return figure and replace(figure, description=description, key=f"Bars: 95% intervals.{cut}")
