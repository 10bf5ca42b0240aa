"""The report's section on blocks that were assigned and never answered."""

from typing import Any

import pandas as pd

from analysis.evidence.approval_data import ApprovalData
from analysis.formatting import share
from analysis.reports.section import Cell, Grid, Section


def dropout_section(data: ApprovalData) -> Section:
    section = Section("approval/dropout.html")
    kinds = [
        (data.dropout, "Assignments by condition and side", "Rated"),
        (data.vote_dropout, "Pairwise blocks by side, each under both of its conditions", "Voted on"),
    ]
    shown = [(counts, title, verb) for counts, title, verb in kinds if counts is not None and len(counts)]
    if shown:
        dropped = any(counts["dropped"].any() for counts, *_ in shown)
        section.content = {"tables": [_table(*kind) for kind in shown], "dropped": dropped}
    return section


def _table(dropout: pd.DataFrame, caption: str, answered: str) -> Grid:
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
    return Grid(caption, ["Condition", "Side", "Assigned", answered, "Dropped"], rows)
