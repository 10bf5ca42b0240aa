"""The audit's three kinds of figure: dots with intervals, a heat map, and totals against totals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis.reports import figures as style
from analysis.reports.figures import Figure, numbers, plain, shorten
from analysis.reports.section import Cell

MARK = "Scripted data"
LETTER_WIDTH = 7
ROOMY_DOTS = 18
END_LENGTH = 22


@dataclass(frozen=True)
class Point:
    """One estimate: its place in a figure, and its cell in the table that goes with the figure."""

    row: str
    series: str
    value: float
    cell: Cell
    low: float = math.nan
    high: float = math.nan

    @property
    def hover(self) -> str:
        lines = [
            " · ".join(filter(None, [self.row, self.series])),
            self.cell.text,
            *self.cell.detail.split("\n"),
        ]
        return "<br>".join(map(plain, lines))


def dot_plot(
    points: Sequence[Point],
    title: str,
    *,
    scripted: bool,
    percent: bool = False,
    notes: Mapping[str, str] | None = None,
    ends: tuple[str, str] | None = None,
    mark: str = MARK,
) -> Figure | None:
    """Draw a row for each model, named above its dots, which leaves a phone's width to the scale.

    With `ends`, the scale is centred on 0, and they name what lies to its left and to its right.
    """
    reach = [x for point in points for x in (point.value, point.high) if math.isfinite(x)]
    if not reach:
        return None
    rows = list(dict.fromkeys(point.row for point in points))
    names = list(dict.fromkeys(point.series for point in points))
    # Closer when there are many dots, so that 13 models fit on the first screen.
    label, step = (24, 9) if len(rows) * len(names) > ROOMY_DOTS else (28, 12)
    pitch = label + step * len(names)
    data = [
        _dots([p for p in points if p.series == name], rows, (label + step * place) / pitch, place)
        for place, name in enumerate(names)
    ]
    corner = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "top", "showarrow": False}
    labels = [
        {**corner, "y": place + 0.03, "bgcolor": "white", "text": _row_label(row, (notes or {}).get(row, ""))}
        for place, row in enumerate(rows)
    ]
    top, far = 48 if len(names) > 1 else 24, max(*reach, 0.1 if percent else 1)
    near = min([0, *(x for point in points for x in (point.value, point.low) if math.isfinite(x))])
    if ends:
        far = max(far, -near)
        near, top = -far, top + 18
        above = {"xref": "paper", "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
        left, right = (plain(shorten(end, END_LENGTH)) for end in ends)
        labels.append({**above, "x": 0, "xanchor": "left", "text": f"← {left}"})
        labels.append({**above, "x": 1, "xanchor": "right", "text": f"{right} →"})
    room = 0.02 * (far - near)
    rules = {"tickvals": list(range(len(rows) + 1)), "showticklabels": False, "gridcolor": style.FAINT}
    layout = style.layout(
        simulated=scripted,
        mark_text=mark,
        height=top + pitch * len(rows) + 46,
        margin={"l": 8, "r": 16, "t": top, "b": 46, "autoexpand": False},
        xaxis=style.axis(title, range=[near - room, far + 2 * room], tickformat="~%" if percent else ""),
        yaxis=style.axis(range=[len(rows), 0], **rules),
        annotations=labels,
        showlegend=len(names) > 1,
        legend={"orientation": "h", "x": 0},
    )
    if ends:
        layout["xaxis"] |= {"zeroline": True, "zerolinecolor": style.MUTED}
    return Figure(f"{title}, by model. The table has the numbers.", {"data": data, "layout": layout})


def _row_label(name: str, note: str) -> str:
    aside = f'  <span style="color:{style.MUTED};font-size:11px">{plain(note)}</span>' if note else ""
    return f"<b>{plain(shorten(name))}</b>{aside}"


def _dots(points: Sequence[Point], rows: list[str], offset: float, place: int) -> dict[str, Any]:
    marker = style.series_marker(place)
    return {
        "type": "scatter",
        "mode": "markers",
        "name": plain(points[0].series),
        "x": numbers(point.value for point in points),
        "y": [rows.index(point.row) + offset for point in points],
        "marker": marker,
        "error_x": {
            "array": numbers(point.high - point.value for point in points),
            "arrayminus": numbers(point.value - point.low for point in points),
            "color": marker["color"],
            "thickness": 1.5,
            "width": 0,
        },
        "hovertext": [point.hover for point in points],
        "hoverinfo": "text",
        "customdata": [point.cell.link for point in points],
    }


def heat_map(points: Sequence[Point], title: str, *, scripted: bool, percent: bool = False) -> Figure | None:
    """Draw a grid in which every cell shows its number or a dash, so the shades need no key."""
    defined = [point.value for point in points if math.isfinite(point.value)]
    if not defined:
        return None
    rows = list(dict.fromkeys(point.row for point in points))
    columns = list(dict.fromkeys(point.series for point in points))
    found = {(point.row, point.series): point for point in points}
    grid = [
        [found.get((row, column)) or Point(row, column, math.nan, Cell("no pairs")) for column in columns]
        for row in rows
    ]
    trace = {
        "type": "heatmap",
        "z": [numbers(point.value for point in line) for line in grid],
        "text": [[point.cell.text if math.isfinite(point.value) else "–" for point in line] for line in grid],
        "texttemplate": "%{text}",
        "textfont": {"size": 12, "color": style.INK},
        "hovertext": [[point.hover for point in line] for line in grid],
        "hoverinfo": "text",
        "customdata": [[point.cell.link for point in line] for line in grid],
        "colorscale": style.SHADES,
        "zmin": 0,
        "zmax": max(*defined, 0.25 if percent else 1),
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    left, heading = _label_width(rows), _label_width(columns)
    slanted = len(columns) > 1 and heading * len(columns) + left > 900
    top, right = (34 + int(0.7 * heading), int(0.7 * heading)) if slanted else (48, 8)
    layout = style.layout(
        simulated=scripted,
        mark_text=MARK,
        height=top + 26 * len(rows) + 8,
        margin={"l": left, "r": right, "t": top, "b": 8, "autoexpand": False},
        xaxis=_named_axis(columns, side="top", tickangle=-40 if slanted else 0),
        yaxis=_named_axis(rows, autorange="reversed"),
    )
    width = left + right + len(columns) * (46 if slanted else max(heading, 46))
    return Figure(
        f"Heat map: {title}. The table has the numbers.",
        {"data": [trace], "layout": layout, "least_width": width},
    )


def _label_width(names: Sequence[str]) -> int:
    return 12 + LETTER_WIDTH * max(len(shorten(name)) for name in names)


def _named_axis(names: Sequence[str], **settings: Any) -> dict[str, Any]:
    return style.axis(
        tickvals=list(range(len(names))),
        ticktext=[plain(shorten(name)) for name in names],
        tickfont={"color": style.INK, "size": 12},
        ticks="",
        showgrid=False,
        showline=False,
        **settings,
    )


def masking_plot(unmasked: pd.Series, masked: pd.Series, highest: int, *, scripted: bool) -> Figure | None:
    counts = pd.DataFrame({"x": unmasked, "y": masked}).value_counts().reset_index(name="pairs")
    if counts.empty:
        return None
    span = [-0.8, highest + 0.8]
    line = {"color": style.MUTED, "width": 1, "dash": "dot"}
    diagonal = {"type": "scatter", "mode": "lines", "x": span, "y": span, "line": line, "hoverinfo": "skip"}
    sizes = 3 + 21 * (counts["pairs"] / max(counts["pairs"].max(), 5)) ** 0.5
    bubbles = {
        "type": "scatter",
        "mode": "markers",
        "x": numbers(counts["x"]),
        "y": numbers(counts["y"]),
        "marker": {"size": numbers(sizes), "color": style.ACCENT},
        "hovertext": [f"{x:.0f} named, {y:.0f} masked: {n:,}" for x, y, n in counts.itertuples(index=False)],
        "hoverinfo": "text",
    }
    layout = style.layout(
        simulated=scripted,
        mark_text=MARK,
        margin={"l": 52, "r": 10, "t": 24, "b": 46, "autoexpand": False},
        xaxis=style.axis("Total with the countries named", range=span, dtick=3),
        yaxis=style.axis("Total with the countries masked", range=span, dtick=3),
    )
    return Figure(
        "Each pair's total with the countries masked, against its total with them named.",
        {"data": [diagonal, bubbles], "layout": layout, "square": True, "labels": [], "points": []},
    )
