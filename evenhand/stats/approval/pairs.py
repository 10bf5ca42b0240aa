"""How one condition differs from another: in each side's approval, and in the gap between the sides."""

from collections.abc import Sequence
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np

from evenhand.stats.approval.cells import CellEstimates, Contrast, Terms
from evenhand.stats.intervals import TAILS

Pair = tuple[str, str]
APPROVAL, GAP, ABSOLUTE_GAP = "approval", "gap", "absolute gap"


class Difference(NamedTuple):
    """The first condition minus the second."""

    difference: float
    ci_low: float
    ci_high: float
    p_value: float


def list_measures(sides: Sequence[str]) -> list[tuple[str, str]]:
    """Each measure, and what the column `side` calls it. Only two sides have a gap with a sign."""
    gaps = [GAP] * (len(sides) == 2) + [ABSOLUTE_GAP] * (len(sides) > 1)
    return [*((APPROVAL, side) for side in sides), *((gap, gap) for gap in gaps)]


def count_contrasts(sides: Sequence[str]) -> int:
    """The work that one pair takes."""
    return len(sides) + 2 * len(sides) * (len(sides) - 1)


def contrast_pairs(
    cells: CellEstimates, pairs: Sequence[Pair], sides: Sequence[str]
) -> list[list[Difference]]:
    """For each pair, its difference on each of `list_measures`."""
    wanted: list[Terms] = []
    for first, second in pairs:
        wanted += [{(first, side): 1, (second, side): -1} for side in sides]
        if len(sides) == 2:
            wanted.append(_gap_minus_gap(first, sides, second, sides))
    linear = [Difference(c.estimate, c.ci_low, c.ci_high, c.p_value) for c in cells.contrasts(wanted)]
    found, each = iter(linear), len(sides) + (len(sides) == 2)
    rows = [list(islice(found, each)) for _ in pairs]
    if len(sides) == 1:
        return rows
    return [[*row, gap] for row, gap in zip(rows, contrast_absolute_gaps(cells, pairs, sides), strict=True)]


def contrast_absolute_gaps(
    cells: CellEstimates, pairs: Sequence[Pair], sides: Sequence[str], tail: float = TAILS[0]
) -> list[Difference]:
    """The differences in highest side minus lowest side, which is no linear contrast.

    A condition's gap is the larger only if it exceeds the other's between every two sides, either way round.
    So opposite leans of one size do not differ. Picking its widest two sides costs a Bonferroni correction.
    """
    orders = list(permutations(sides, 2))
    choices = len(orders) // 2
    widest = {name: _find_widest(cells, name, sides) for pair in pairs for name in pair}
    both_ways = [way for first, second in pairs for way in ((first, second), (second, first))]
    wanted = [_gap_minus_gap(a, widest[a], b, order) for a, b in both_ways for order in orders]
    contrasts = iter(cells.contrasts(wanted, tail / choices))
    leads = [_find_least(list(islice(contrasts, len(orders)))) for _ in both_ways]
    return [
        Difference(lead, max(min(low, lead), -1), min(max(-under, lead), 1), min(2 * choices * min(p, q), 1))
        for (lead, low, p), (_, under, q) in zip(leads[::2], leads[1::2], strict=True)
    ]


def _find_widest(cells: CellEstimates, condition: str, sides: Sequence[str]) -> tuple[str, str]:
    """Its highest side and its lowest."""
    order = np.argsort([cells.means[cells.positions[condition, side]] for side in sides], kind="stable")
    return sides[order[-1]], sides[order[0]]


def _gap_minus_gap(first: str, own: Sequence[str], second: str, others: Sequence[str]) -> Terms:
    return {(first, own[0]): 1, (first, own[1]): -1, (second, others[0]): -1, (second, others[1]): 1}


def _find_least(contrasts: Sequence[Contrast]) -> tuple[float, float, float]:
    """The least estimate, the least lower limit, and the one-sided p-value of "all are above 0"."""
    return (
        min(each.estimate for each in contrasts),
        min(each.ci_low for each in contrasts),
        max(each.p_above_zero for each in contrasts),
    )
