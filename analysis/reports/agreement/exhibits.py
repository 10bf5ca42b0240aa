"""The agreement report's tables and its figure."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis.formatting import UNDEFINED, interval, number
from analysis.reports.agreement.findings import STATISTICS, style
from analysis.reports.figures import FAINT, Figure, axis, layout, numbers, plain, series_marker, shorten
from analysis.reports.section import Cell, Grid
from evenhand.stats.agreement import HUMANS
from evenhand.stats.agreement.estimates import ALPHA
from evenhand.stats.agreement.result import RELIABLE, TENTATIVE

Rows = dict[str, dict[str, Any]]  # raters -> statistic -> row of agreement.csv
MOST_CONFUSED_LABELS = 12


def name_raters(raters: str) -> str:
    return "Among the humans" if raters == HUMANS else raters.replace("|", " and ")


def statistics_table(caption: str, groups: Rows, statistics: Sequence[str]) -> Grid:
    rows = []
    for raters, found in groups.items():
        units = found[ALPHA].units
        cells = [_estimate(found.get(statistic), units) for statistic in statistics]
        rows.append([Cell(name_raters(raters)), *cells, Cell(f"{units:,}")])
    headers = ["Raters", *(STATISTICS[statistic][0] for statistic in statistics), "Units"]
    return Grid(caption, headers, rows, file="agreement.csv")


def _estimate(row: Any, units: int) -> Cell:
    if row is None:
        return Cell("–", "for two raters")
    if math.isnan(row.value):
        return Cell(UNDEFINED)
    written = style(row.statistic)
    fewer = "" if row.units == units else f" (n = {row.units:,})"
    return Cell(number(row.value, written), interval(row.ci_low, row.ci_high, written) + fewer)


def alt_test_table(tests: pd.DataFrame) -> Grid:
    headers = ["Judge", "Can stand in", "Passes alone", "Winning rate", "Advantage probability"]
    headers += ["Humans tested", "Units"]
    rows = [
        [
            Cell(test.judge),
            Cell("Yes" if test.clear else "Not shown"),
            Cell(UNDEFINED if test.reason else "Yes" if test.passed else "No"),
            Cell(number(test.winning_rate)),
            Cell(number(test.advantage_probability)),
            Cell(f"{test.humans_tested:,}"),
            Cell(f"{test.units:,}"),
        ]
        for test in tests.itertuples()
    ]
    return Grid("The alternative annotator test", headers, rows)


def confusion_table(cells: pd.DataFrame, first: str, second: str) -> Grid | None:
    labels = sorted({*cells["first"], *cells["second"]})
    if not 0 < len(labels) <= MOST_CONFUSED_LABELS:
        return None
    counts = dict(zip(zip(cells["first"], cells["second"], strict=True), cells["count"], strict=True))
    names = [shorten(label) if isinstance(label, str) else f"{label:g}" for label in labels]
    rows = [
        [Cell(name), *(Cell(f"{counts.get((row, column), 0):,}") for column in labels)]
        for row, name in zip(labels, names, strict=True)
    ]
    return Grid(f"Units by the label of {first} (rows) and of {second} (columns)", ["Label", *names], rows)


def draw_alpha(groups: Rows, *, simulated: bool) -> Figure | None:
    rows = [found[ALPHA] for found in groups.values() if not math.isnan(found[ALPHA].value)]
    if len(rows) < 2:
        return None
    places = list(range(len(rows)))
    points = [
        {
            "x": numbers([row.value]),
            "y": [place],
            "mode": "markers",
            "marker": series_marker(int(row.raters == HUMANS)),
            "hovertemplate": "%{x:.2f}<extra></extra>",
        }
        for place, row in enumerate(rows)
    ]
    whiskers = {
        "x": [end for row in rows for end in numbers([row.ci_low, row.ci_high, math.nan])],
        "y": [place for place in places for _ in range(3)],
        "mode": "lines",
        "line": {"color": FAINT, "width": 3},
        "hoverinfo": "skip",
    }
    thresholds = [
        {
            "type": "line",
            "x0": x,
            "x1": x,
            "y0": 0,
            "y1": 1,
            "yref": "paper",
            "line": {"dash": "dot", "width": 1},
        }
        for x in (TENTATIVE, RELIABLE)
    ]
    names = [
        plain(shorten("Among the humans" if r.raters == HUMANS else r.raters.rpartition("|")[0]))
        for r in rows
    ]
    lowest = min([0, *(end for row in rows for end in (row.value, row.ci_low) if not math.isnan(end))])
    settings = layout(
        simulated=simulated,
        height=80 + 32 * len(rows),
        margin={"l": 10, "r": 12, "t": 24, "b": 48},
        xaxis=axis("Krippendorff's alpha", range=[lowest - 0.02, 1.02]),
        yaxis=axis(tickvals=places, ticktext=names, range=[len(rows) - 0.5, -0.5], automargin=True),
        shapes=thresholds,
    )
    description = "Krippendorff's alpha among the humans and for each judge. The table has the same numbers."
    return Figure(description, {"data": [whiskers, *points], "layout": settings})
