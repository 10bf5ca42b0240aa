"""The main figure: a frontier for two sides, dots for more, and shares of draws for unpooled issues."""

import math
from dataclasses import replace
from typing import Any

from analysis.formatting import interval, listing, number, share
from analysis.reports import figures as style
from analysis.reports.approval.comparison import Approval, Comparison, Point
from analysis.reports.figures import Figure, numbers, plain, shorten

TITLE = "Approval of each condition by side"
MARKS = "Filled: on this sample’s frontier. Hollow: behind it. Dotted: equal approval. Bars: 95% intervals."
MOST_LABELS = 12
MOST_DOT_ROWS = 20
DOT_ROWS_HEIGHT = 380  # what the first screen has room for
NAME_HEIGHT = 22
# With more conditions, the intervals of those behind the frontier would hide the points.
MOST_INTERVALS = 30
BEHIND = {"symbol": "circle", "size": 8, "color": "white", "line": {"color": style.MUTED, "width": 1.5}}
SMALL = {"symbol": "circle", "size": 5, "color": "white", "line": {"color": style.MUTED, "width": 1}}
FRONTIER = {"symbol": "circle", "size": 10, "color": style.ACCENT, "line": {"color": "white", "width": 1}}
MEA = {"symbol": "diamond", "size": 13, "color": style.HIGHLIGHT, "line": {"color": style.INK, "width": 1.2}}
MOST_ISSUES = 12  # what the first screen has room for
ISSUES_TITLE = "Each condition’s share of the draws in first place"


def draw_comparison(
    comparison: Comparison, *, reversed_item: bool = False, measure: str = "Approval"
) -> Figure | None:
    if not comparison.points:
        return None
    scale = f"{measure} (reversed item)" if reversed_item else measure
    figure = (_frontier_figure if len(comparison.sides) == 2 else _dot_plot)(comparison, scale)
    return replace(figure, key=f"{figure.key} {describe_omissions(comparison)}".strip())


def describe_omissions(comparison: Comparison) -> str:
    """Say what the figure leaves out to stay readable."""
    total = len(comparison.points)
    if len(comparison.sides) != 2:
        shown = f"The figure shows the first {MOST_DOT_ROWS} of {total:,} conditions, in the table’s order."
        return shown if total > MOST_DOT_ROWS else ""
    if total > MOST_INTERVALS:
        return (
            f"Of {total:,} conditions, only those on the frontier have intervals and, room allowing, names."
        )
    return f"At most {MOST_LABELS} of the {total} conditions are named." if total > MOST_LABELS else ""


def _frontier_figure(comparison: Comparison, scale: str) -> Figure:
    points, (across, up) = comparison.points, comparison.sides
    frontier = sorted((point for point in points if point.pareto), key=lambda point: point.approvals[0].mean)
    span = _span(points)
    line = {"type": "scatter", "mode": "lines", "hoverinfo": "skip"}
    behind = [point for point in points if not point.pareto]
    winners = [point for point in frontier if point.condition == comparison.winner]
    crowded = len(points) > MOST_INTERVALS
    data = [
        {**line, "x": [0, 1], "y": [0, 1], "line": {"color": style.MUTED, "width": 1, "dash": "dot"}},
        {**line, **_coordinates(frontier), "line": {"color": style.ACCENT, "width": 2}},
        _markers(comparison, behind, SMALL if crowded else BEHIND, None if crowded else style.PALE),
        _markers(
            comparison, [point for point in frontier if point not in winners], FRONTIER, style.PALE_ACCENT
        ),
        _markers(comparison, winners, MEA, style.HIGHLIGHT),
    ]
    ticks = {"range": span, "tick0": 0, "dtick": _tick_step(span), "showline": True, "mirror": True}
    layout = style.layout(
        **mark_simulated(comparison),
        margin={"l": 52, "r": 10, "t": 24, "b": 46, "autoexpand": False},
        xaxis=style.axis(f"{scale}: {shorten(across)}", **ticks | _side_line(comparison, across)),
        yaxis=style.axis(f"{scale}: {shorten(up)}", **ticks | _side_line(comparison, up)),
    )
    labels = [
        style.point_label(
            **_place(point),
            name=point.condition,
            colour=style.INK if point.pareto else style.MUTED,
            strong=point in winners,
        )
        for point in points[:MOST_LABELS]
        if point.pareto or not crowded
    ]
    obstacles = {
        "points": list(map(_place, frontier if crowded else points)),
        "path": list(map(_place, frontier)),
    }
    return Figure(
        f"{comparison.name}: approval by {across} against approval by {up}. {_describe_frontier(points)}",
        {"data": data, "layout": layout, "square": True, "labels": labels, **obstacles},
        TITLE,
        ("Diamond: maximum equal approval. " if winners else "") + MARKS,
    )


def _side_line(comparison: Comparison, side: str) -> dict[str, Any]:
    """Draw a side's axis in its colour, if it has one."""
    colour = comparison.colours.get(side)
    return {"linecolor": style.visible(colour), "linewidth": 3, "mirror": False} if colour else {}


def _dot_plot(comparison: Comparison, scale: str) -> Figure:
    points, sides = comparison.points[:MOST_DOT_ROWS], comparison.sides
    step = min(12, max(5, (DOT_ROWS_HEIGHT // len(points) - NAME_HEIGHT) // len(sides)))
    pitch = NAME_HEIGHT + step * len(sides) + 2
    data = []
    for position, side in enumerate(sides):
        approvals = [point.approvals[position] for point in points]
        marker = style.side_marker(position, comparison.colours.get(side))
        marker["size"] = min(marker["size"], step + 2)
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": plain(shorten(side)),
                "x": numbers(approval.mean for approval in approvals),
                "y": [row + (NAME_HEIGHT + step * position + step / 3) / pitch for row in range(len(points))],
                "marker": marker,
                "error_x": _whiskers(approvals, style.line_colour(marker)),
                "hovertext": [_hover(comparison, point) for point in points],
                "hoverinfo": "text",
                "customdata": _conditions(points),
            }
        )
    # Names sit above their dots, which leaves a phone's whole width to the scale.
    place = {
        "xref": "paper",
        "x": 0,
        "xanchor": "left",
        "yanchor": "top",
        "showarrow": False,
        "bgcolor": "white",
    }
    names = [
        {**place, "y": row + 0.02, "text": _row_name(point, comparison)} for row, point in enumerate(points)
    ]
    rules = {"tickvals": list(range(len(points) + 1)), "showticklabels": False, "gridcolor": style.FAINT}
    legend_height = 22 * math.ceil(len(sides) / 2)
    layout = style.layout(
        **mark_simulated(comparison),
        height=len(points) * pitch + legend_height + 70,
        margin={"l": 10, "r": 10, "t": 24 + legend_height, "b": 46},
        xaxis=style.axis(scale, range=_span(points)),
        yaxis=style.axis("", range=[len(points), 0], **rules),
        annotations=names,
        showlegend=True,
        legend={"orientation": "h", "x": 0, "itemclick": False, "itemdoubleclick": False},
    )
    return Figure(
        f"{comparison.name}: approval of each condition by {listing(sides)}. "
        f"{_describe_frontier(comparison.points)}",
        {"data": data, "layout": layout},
        TITLE,
        "Bars: 95% intervals. MEA: maximum equal approval." if comparison.winner else "Bars: 95% intervals.",
    )


def _row_name(point: Point, comparison: Comparison) -> str:
    name = plain(shorten(point.condition))
    if point.condition == comparison.winner:
        return f"<b>{name}</b> · MEA"
    return f"{name} · frontier" if point.pareto else name


def _describe_frontier(points: list[Point]) -> str:
    return f"On the frontier: {listing([point.condition for point in points if point.pareto])}."


def _place(point: Point) -> dict[str, float]:
    return {"x": round(point.approvals[0].mean, 5), "y": round(point.approvals[1].mean, 5)}


def _coordinates(points: list[Point]) -> dict[str, Any]:
    return {axis: numbers(point.approvals[side].mean for point in points) for side, axis in enumerate("xy")}


def _markers(
    comparison: Comparison, points: list[Point], marker: dict[str, Any], whisker: str | None
) -> dict[str, Any]:
    trace = {
        "type": "scatter",
        "mode": "markers",
        **_coordinates(points),
        "marker": marker,
        "hovertext": [_hover(comparison, point) for point in points],
        "hoverinfo": "text",
        "customdata": _conditions(points),
    }
    if whisker:
        for side, axis in enumerate("xy"):
            trace[f"error_{axis}"] = _whiskers([point.approvals[side] for point in points], whisker)
    return trace


def _conditions(points: list[Point]) -> list[dict[str, str]]:
    return [{"condition": point.condition} for point in points]


def mark_simulated(comparison: Comparison) -> dict[str, Any]:
    return {
        "simulated": comparison.simulated or comparison.stimulus_simulated,
        "mark_text": "Simulated data" if comparison.simulated else "Simulated responses",
    }


def _whiskers(approvals: list[Approval], colour: str) -> dict[str, Any]:
    return {
        "type": "data",
        "symmetric": False,
        "array": numbers(approval.ci_high - approval.mean for approval in approvals),
        "arrayminus": numbers(approval.mean - approval.ci_low for approval in approvals),
        "color": colour,
        "thickness": 1.2,
        "width": 0,
    }


def _hover(comparison: Comparison, point: Point) -> str:
    lines = [
        f"{plain(side)}: {number(approval.mean)} ({interval(approval.ci_low, approval.ci_high)})"
        for side, approval in zip(comparison.sides, point.approvals, strict=True)
    ]
    return "<br>".join([f"<b>{plain(point.condition)}</b>", *lines, point.standing])


def _span(points: list[Point]) -> list[float]:
    """Find one range for every side, wide enough for the intervals and the labels."""
    ends = [end for point in points for a in point.approvals for end in (a.mean, a.ci_low, a.ci_high)]
    ends = [end for end in ends if math.isfinite(end)]
    room = max(0.03, 0.08 * (max(ends) - min(ends)))
    return [max(-0.04, min(ends) - room), min(1.04, max(ends) + room)]


def _tick_step(span: list[float]) -> float:
    return next(step for step in (0.02, 0.05, 0.1, 0.2) if (span[1] - span[0]) / step <= 7)


def draw_issues(comparisons: list[Comparison], *, reversed_item: bool = False) -> Figure | None:
    """Draw each issue's shares of draws, which unlike approvals mean the same whatever its sides are."""
    compared = sorted((one for one in comparisons if len(one.points) > 1), key=lambda one: one.winner is None)
    if not compared:
        return None
    shown = compared[:MOST_ISSUES]
    corner = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "top", "showarrow": False}
    names = [
        {**corner, "y": row + 0.03, "bgcolor": "white", "text": _issue_row_name(one)}
        for row, one in enumerate(shown)
    ]
    scale = "Draws in first place (reversed item)" if reversed_item else "Draws in first place"
    rules = {"tickvals": list(range(len(shown) + 1)), "showticklabels": False, "gridcolor": style.FAINT}
    layout = style.layout(
        **mark_simulated(shown[0]),
        height=38 * len(shown) + 70,
        margin={"l": 10, "r": 10, "t": 24, "b": 46},
        xaxis=style.axis(scale, range=[-0.03, 1.03], tickformat=".0%"),
        yaxis=style.axis("", range=[len(shown), 0], **rules),
        annotations=names,
    )
    key = "Each mark is a condition. A diamond is a clear winner, which has the maximum equal approval (MEA)."
    if len(shown) < len(compared):
        key += f" These are {len(shown)} of {len(compared):,} issues, those with a clear winner first."
    data = [_marks(shown, winners=False), _marks(shown, winners=True)]
    return Figure(
        f"{ISSUES_TITLE}, by issue. Each issue’s panel has the numbers.",
        {"data": data, "layout": layout},
        ISSUES_TITLE,
        key,
    )


def _issue_row_name(comparison: Comparison) -> str:
    outcome = f"MEA: {shorten(comparison.winner)}" if comparison.winner else "no clear winner"
    return f"<b>{plain(shorten(comparison.name))}</b> · {plain(outcome)}"


def _marks(comparisons: list[Comparison], *, winners: bool) -> dict[str, Any]:
    placed = [
        (row, point)
        for row, comparison in enumerate(comparisons)
        for point in comparison.points
        if (point.condition == comparison.winner) == winners
    ]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": numbers(point.p_mea for _, point in placed),
        "y": [row + 0.72 for row, _ in placed],
        "marker": MEA if winners else BEHIND,
        "hovertext": [plain(f"{point.condition}: {share(point.p_mea)}") for _, point in placed],
        "hoverinfo": "text",
    }
