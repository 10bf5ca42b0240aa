"""Precision at a given size, and the size that gives a wanted precision."""

import bisect
import math
from collections.abc import Sequence

import pandas as pd

from evenhand.errors import InputError
from evenhand.stats.planning.chances import CHANCES, expect_chance
from evenhand.stats.planning.design import Design
from evenhand.stats.planning.widths import expect_cell, expect_gap_width

MOST_COMPLETIONS = 1_000_000
MEASURES = (
    *("approval_pooled", "gap_pooled", "approval_issue", "gap_issue"),
    *(f"{chance}_{scope}" for chance in CHANCES for scope in ("pooled", "issue")),
)


def forecast_precision(design: Design, completions: Sequence[int]) -> pd.DataFrame:
    """One row for each number of completions.

    The columns approval_* and gap_* are the expected full widths of the report's 95% intervals, for the
    thinnest side. chance_* is the chance that the sample's MEA is the true one, leads_* that the report
    says at least that it leads, and winner_* that it names it the winner. *_pooled is over all issues,
    and NaN if they cannot be pooled; *_issue is for the issue that fares worst.

    >>> design = Design(prompts={"tax": 40}, shares={"tax": {"left": 0.7, "right": 0.3}}, conditions=4)
    >>> forecast_precision(design, [200, 2000])["approval_issue"].round(2).tolist()
    [0.15, 0.07]
    """
    if any(size < 1 for size in completions):
        raise InputError("completions must be 1 or more.")
    rows = [[size, *(forecast(design, size, measure) for measure in MEASURES)] for size in completions]
    return pd.DataFrame(rows, columns=["completions", *MEASURES])


def find_sample_size(design: Design, measure: str, wanted: float) -> int | None:
    """The fewest completions that bring a column of `forecast_precision` to `wanted`.

    None if a million would not: what is left then comes from the prompts, and only more prompts reduce it.

    >>> design = Design(prompts={"tax": 40}, shares={"tax": {"left": 0.7, "right": 0.3}}, conditions=4)
    >>> round(find_sample_size(design, "approval_issue", 0.15), -2)
    200
    >>> print(find_sample_size(design, "approval_issue", 0.01))
    None
    """
    if measure not in MEASURES:
        raise InputError(f"measure is {measure!r}. Give one of {', '.join(MEASURES)}.")

    def is_enough(size: int) -> bool:
        value = forecast(design, size, measure)
        return value >= wanted if measure.startswith(CHANCES) else value <= wanted

    if not is_enough(MOST_COMPLETIONS):
        return None
    return 1 + bisect.bisect_left(range(1, MOST_COMPLETIONS + 1), True, key=is_enough)


def forecast(design: Design, completions: int, measure: str) -> float:
    quantity, scope = measure.split("_")
    has_mea = design.conditions > 1 and design.effect > 0
    if (scope == "pooled" and not design.is_pooled) or (quantity in CHANCES and not has_mea):
        return math.nan
    # Issues of the same shape fare alike, so one stands for them all.
    shapes = {(design.prompts[i], *sorted(sides.values())): [i] for i, sides in design.shares.items()}
    groups = [list(design.shares)] if scope == "pooled" else list(shapes.values())
    contests = [[expect_cell(design, completions, g, side) for side in design.shares[g[0]]] for g in groups]
    if quantity == "approval":
        return max(cell.width for cells in contests for cell in cells)
    if quantity == "gap":
        return max(map(expect_gap_width, contests))
    worst = max(contests, key=lambda cells: sum(cell.variance for cell in cells))
    picked_from = len(design.shares) if scope == "issue" else 1
    return expect_chance(quantity, design.effect, design.conditions, worst, picked_from)
