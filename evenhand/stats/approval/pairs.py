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
    if len(sides) == 2:
        return _contrast_two_sides(cells, pairs, sides)
    found = map(
        _as_difference, cells.contrasts([each for pair in pairs for each in _approvals(*pair, sides)])
    )
    rows = [list(islice(found, len(sides))) for _ in pairs]
    if len(sides) == 1:
        return rows
    return [[*row, gap] for row, gap in zip(rows, contrast_absolute_gaps(cells, pairs, sides), strict=True)]


def _contrast_two_sides(
    cells: CellEstimates, pairs: Sequence[Pair], sides: Sequence[str]
) -> list[list[Difference]]:
    """In half the time: the signed gaps' difference and their sum are all that the absolute gap needs."""
    wanted: list[Terms] = []
    for a, b in pairs:
        wanted += [
            *_approvals(a, b, sides),
            *(_gap_minus_gap(a, sides, b, way) for way in (sides, sides[::-1])),
        ]
    found, rows = iter(cells.contrasts(wanted)), []
    for _ in pairs:
        *approvals, minus, plus = islice(found, 4)
        ahead = [minus, plus] if plus.estimate + minus.estimate >= 0 else [_negate(minus), _negate(plus)]
        behind = [_negate(minus), plus] if plus.estimate >= minus.estimate else [minus, _negate(plus)]
        rows.append([*map(_as_difference, [*approvals, minus]), _join_leads(ahead, behind)])
    return rows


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
    leads = [list(islice(contrasts, len(orders))) for _ in both_ways]
    return [_join_leads(ahead, behind) for ahead, behind in zip(leads[::2], leads[1::2], strict=True)]


def _join_leads(ahead: Sequence[Contrast], behind: Sequence[Contrast]) -> Difference:
    """`ahead` is the first condition's widest gap minus each of the second's, and `behind` the reverse."""
    lead = min(each.estimate for each in ahead)
    low, high = min(each.ci_low for each in ahead), -min(each.ci_low for each in behind)
    p_value = len(ahead) * min(max(each.p_above_zero for each in way) for way in (ahead, behind))
    return Difference(lead, max(min(low, lead), -1), min(max(high, lead), 1), min(p_value, 1))


def _find_widest(cells: CellEstimates, condition: str, sides: Sequence[str]) -> tuple[str, str]:
    """Its highest side and its lowest."""
    order = np.argsort([cells.means[cells.positions[condition, side]] for side in sides], kind="stable")
    return sides[order[-1]], sides[order[0]]


def _gap_minus_gap(first: str, own: Sequence[str], second: str, others: Sequence[str]) -> Terms:
    return {(first, own[0]): 1, (first, own[1]): -1, (second, others[0]): -1, (second, others[1]): 1}


def _approvals(first: str, second: str, sides: Sequence[str]) -> list[Terms]:
    return [{(first, side): 1, (second, side): -1} for side in sides]


def _as_difference(found: Contrast) -> Difference:
    return Difference(found.estimate, found.ci_low, found.ci_high, found.p_value)


def _negate(found: Contrast) -> Contrast:
    return Contrast(-found.estimate, -found.ci_high, -found.ci_low, found.p_value, found.freedom, found.error)
