"""Rates as dots with intervals. A rate that nobody checked is drawn only as the judge's own."""

from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.formatting import share
from analysis.reports.audit.figures import Point, dot_plot
from analysis.reports.figures import Figure
from analysis.reports.labelling.evidence import LabelEvidence
from analysis.reports.labelling.opening import share_range
from analysis.reports.section import Cell
from evenhand.stats.labelling.rates import CORRECTED, HUMAN, UNCHECKED

SERIES = {CORRECTED: "Corrected", HUMAN: "People"}
JUDGES_OWN = "Judge alone"
MOST_ROWS, MOST_SERIES = 20, 4


def rate_cell(row: Any) -> Cell:
    """Show a row of the rates."""
    if row.basis == UNCHECKED:
        return Cell(share(row.rate) if pd.notna(row.rate) else "not known", "unchecked")
    return Cell(share(row.rate), share_range(row.ci_low, row.ci_high))


def draw_rates(evidence: LabelEvidence, rates: pd.DataFrame) -> Figure | None:
    """Draw one question's rates: one label in some groups, or some labels in a few groups."""
    by = "group" if rates["label"].nunique() == 1 else "label"
    rows: list[Any] = list(rates.itertuples())
    checked = [row for row in rows if row.basis != UNCHECKED]
    notes = {}
    if rates[by].nunique() > MOST_ROWS:
        return None
    if rates[by].is_unique:
        points = [_point(row, getattr(row, by), SERIES[row.basis]) for row in checked]
        judged = (row for row in rows if pd.notna(row.judge_rate))
        points += [Point(getattr(r, by), JUDGES_OWN, r.judge_rate, Cell(share(r.judge_rate))) for r in judged]
        order = rates[by].tolist()
        if checked:
            points.sort(key=lambda point: (point.row != getattr(checked[0], by), order.index(point.row)))
        notes = {
            getattr(r, by): "unchecked" if r.basis == UNCHECKED else f"{r.checked:,} checked" for r in rows
        }
    elif rates["group"].nunique() <= MOST_SERIES:
        points = [_point(row, row.label, row.group) for row in checked]
    else:
        return None
    title = f"Share of {evidence.noun}s"
    figure = dot_plot(
        points, title, scripted=evidence.is_simulated, percent=True, notes=notes, mark="Simulated data"
    )
    description = f"Rates of {rows[0].question}, by {by}. The tables have the numbers."
    return figure and replace(figure, description=description)


def _point(row: Any, name: str, series: str) -> Point:
    return Point(name, series, row.rate, rate_cell(row), row.ci_low, row.ci_high)
