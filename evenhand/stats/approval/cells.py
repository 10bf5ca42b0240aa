"""Estimate cells (one side's approval of one condition) and any contrast of them, by either method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from evenhand.errors import InputError
from evenhand.stats.approval.calibrated import (
    Covariance,
    Z,
    allow_for_skew,
    draw_errors,
    estimate_covariance,
    half_width,
    lay_out,
    two_sided_p,
    weigh_blocks,
)
from evenhand.stats.intervals import (
    TAILS,
    TOLERANCE,
    WILSON,
    Cell,
    choose_method,
    estimate_intervals,
    p_each_way,
    quantiles,
    summarize_cell,
)

CALIBRATED = "calibrated"
INTERVALS = (CALIBRATED, "bootstrap")
CONTRASTS_AT_ONCE = 2000
Key = tuple[Any, ...]
Terms = Mapping[Key, float]  # a contrast: each cell's coefficient


class Contrast(NamedTuple):
    estimate: float
    ci_low: float
    ci_high: float
    p_value: float  # two-sided, of "it is 0"
    freedom: float  # NaN where the interval comes from draws
    error: float  # the standard error

    @property
    def p_above_zero(self) -> float:
        """The one-sided p-value of "it is above 0"."""
        return self.p_value / 2 if self.estimate > 0 else 1 - self.p_value / 2


@dataclass(frozen=True)
class CellEstimates:
    """One item's estimates. Every array has a row for each cell."""

    positions: dict[Key, int]  # only the cells that have ratings of this item
    means: np.ndarray
    limits: np.ndarray  # cells x 2
    method: np.ndarray
    ratings: np.ndarray
    stimuli: np.ndarray
    prompts: np.ndarray
    participants: np.ndarray
    draws: np.ndarray  # cells x replicates
    covariance: Covariance | None

    def contrast(self, terms: Terms, tail: float = TAILS[0]) -> Contrast:
        return self.contrasts([terms], tail)[0]

    def contrasts(self, wanted: Sequence[Terms], tail: float = TAILS[0]) -> list[Contrast]:
        """Each sum of cells times coefficients, with the interval that leaves `tail` on either side."""
        starts = range(0, len(wanted), CONTRASTS_AT_ONCE)
        parts = (self._estimate(wanted[start : start + CONTRASTS_AT_ONCE], tail) for start in starts)
        return [Contrast(*values) for part in parts for values in part.T.tolist()]

    @cached_property
    def is_calibrated(self) -> np.ndarray:
        return self.method == CALIBRATED

    def _estimate(self, wanted: Sequence[Terms], tail: float) -> np.ndarray:
        """The fields of `Contrast` x contrasts."""
        starts = np.cumsum([0, *map(len, wanted)])
        cells = np.array([self.positions[key] for terms in wanted for key in terms])
        factors = np.array([factor for terms in wanted for factor in terms.values()], float)
        matrix = sparse.csc_array((factors, cells, starts), shape=(len(self.means), len(wanted)), copy=True)
        estimate = np.add.reduceat(factors * self.means[cells], starts[:-1])
        values = np.full((5, len(wanted)), np.nan)
        exact = np.logical_and.reduceat(self.is_calibrated[cells], starts[:-1])
        if self.covariance and exact.any():
            freedom = np.minimum.reduceat(self.covariance.freedom[cells], starts[:-1])[exact]
            own = matrix if exact.all() else matrix[:, exact]
            values[:, exact] = _by_formula(self.covariance, own, estimate[exact], freedom, tail)
        if not exact.all():
            values[:, ~exact] = _by_draws(self.draws, matrix[:, ~exact] if exact.any() else matrix, tail)
        # No approval is below 0 or above 1.
        least, most = (np.add.reduceat(pick(factors, 0), starts[:-1]) for pick in (np.minimum, np.maximum))
        values[:2] = values[:2].clip(least, most)
        return np.vstack([estimate, values])


def _by_formula(
    covariance: Covariance, matrix: sparse.csc_array, estimate: np.ndarray, freedom: np.ndarray, tail: float
) -> np.ndarray:
    error, floor = covariance.errors(matrix)
    if (flat := np.maximum(error, floor) <= TOLERANCE).any():
        # Cells that happened to move in perfect step are compared unpaired: their difference is not certain.
        own = covariance.own_errors
        error, floor = np.where(flat, [np.sqrt(matrix.power(2).T @ each**2) for each in own], [error, floor])
    reach = half_width(error, floor, freedom, tail)
    p_value = two_sided_p(estimate, error, floor, freedom)
    implied = np.maximum(error, floor * Z / special.stdtrit(freedom, TAILS[1]))
    return np.array([estimate - reach, estimate + reach, p_value, freedom, implied])


def _by_draws(draws: np.ndarray, matrix: sparse.csc_array, tail: float) -> np.ndarray:
    drawn = matrix.T @ draws
    limits = quantiles(drawn, [tail, 1 - tail, *TAILS])
    if (flat := limits[3] - limits[2] <= TOLERANCE).any():
        own = matrix[:, flat]
        drawn[flat] = own.maximum(0).T @ draws + own.minimum(0).T @ draws[:, ::-1]
        limits[:2, flat] = quantiles(drawn[flat], [tail, 1 - tail])
    error = drawn.std(axis=1)
    p_value = np.minimum(2 * p_each_way(drawn, error).min(axis=0), 1)
    return np.array([*limits[:2], p_value, np.full(len(drawn), np.nan), error])


def check_intervals(intervals: str) -> None:
    if intervals not in INTERVALS:
        raise InputError(f"intervals is {intervals!r}. Use: {', '.join(INTERVALS)}.")


def can_calibrate(cell: Cell, freedom: np.ndarray) -> np.ndarray:
    """For each item, whether the cell gets a calibrated interval. Where not, `choose_method` decides."""
    return (choose_method(cell) != WILSON) & (freedom > 0)


def estimate_cells(
    blocks: pd.DataFrame,
    scores: np.ndarray,
    sides: list[str],
    *,
    by: Sequence[str] = (),
    intervals: str = CALIBRATED,
    replicates: int,
    rng: np.random.Generator,
) -> list[CellEstimates]:
    """The estimates for each column of `scores`, pooled over the issues in `blocks`.

    A cell's key is its condition, its side and its values in the columns `by`. The blocks are in the order
    of `arrange_ratings`, and are weighted if they have a weight column.
    """
    check_intervals(intervals)
    stimulus = blocks["stimulus"].to_numpy()
    # With a single prompt, the stimuli are all that there is to draw.
    unit = "prompt" if blocks["prompt"].nunique() > 1 else "stimulus"
    prompts, prompt = np.unique(blocks[unit].to_numpy(), return_inverse=True)
    people, person = np.unique(blocks["participant"].to_numpy(), return_inverse=True)
    members: dict[Any, Any] = blocks.groupby(["condition", "side", *by], observed=True).indices
    keys = sorted(members, key=lambda key: (key[0], sides.index(key[1]), *key[2:]))
    position = np.zeros(len(blocks), int)
    for at, key in enumerate(keys):
        position[members[key]] = at
    layout = lay_out(blocks, position, prompt, person)
    parts = np.column_stack([weigh_blocks(layout, each) for each in scores.T]) if "weight" in blocks else None
    cells = [
        summarize_cell(
            scores[rows],
            stimulus[rows],
            prompt[rows],
            person[rows],
            weighting=None if parts is None else (parts[rows], layout.weight[rows]),
        )
        for rows in map(members.get, keys)
    ]
    means = np.array([cell.mean for cell in cells])

    covariances = [estimate_covariance(layout, each) for each in scores.T if intervals == CALIBRATED]
    reach = _reach(cells, covariances) if covariances else np.zeros(means.shape)
    calibrated = reach > TOLERANCE
    method = np.full(means.shape, CALIBRATED, object)
    limits = np.empty((len(cells), 2, scores.shape[1]))
    draws = np.empty((scores.shape[1], len(cells), replicates))
    # Every item starts from this seed, so that adding an item leaves the others' draws alone.
    seed = rng.integers(2**63) if covariances else 0
    if len(others := np.flatnonzero(~calibrated.all(axis=1))):
        found = estimate_intervals([cells[at] for at in others], len(prompts), len(people), replicates, rng)
        method[others] = np.where(calibrated[others], CALIBRATED, found.method)
        limits[others] = found.limits
        draws[:, others] = found.draws.transpose(2, 0, 1)
    for item, covariance in enumerate(covariances):
        if len(chosen := np.flatnonzero(calibrated[:, item])):
            errors = draw_errors(covariance, chosen, replicates, np.random.default_rng(seed))
            mean, half = means[chosen, item, None], reach[chosen, item, None]
            small = covariance.small[chosen, None]
            for values, shifts in ((draws[item], errors), (limits[..., item], half * [-1, 1])):
                skewed = np.where(small, allow_for_skew(mean, half, shifts), shifts)
                values[chosen] = (mean + skewed).clip(0, 1)

    counts = np.array([[cell.ratings, cell.stimuli, cell.prompts, cell.participants] for cell in cells])
    return [
        CellEstimates(
            positions={key: at for at, key in enumerate(keys) if counts[at, 0, item]},
            means=means[:, item],
            limits=limits[..., item],
            method=method[:, item],
            ratings=counts[:, 0, item],
            stimuli=counts[:, 1, item],
            prompts=counts[:, 2, item],
            participants=counts[:, 3, item],
            draws=draws[item],
            covariance=covariances[item] if covariances else None,
        )
        for item in range(scores.shape[1])
    ]


def _reach(cells: Sequence[Cell], covariances: Sequence[Covariance]) -> np.ndarray:
    """The calibrated half-widths as cells x items, and 0 where another method applies."""
    freedom = np.column_stack([each.freedom for each in covariances])
    error, floor = np.stack([each.own_errors for each in covariances], axis=-1)
    applies = np.array([can_calibrate(cell, own) for cell, own in zip(cells, freedom, strict=True)])
    return np.where(applies, half_width(error, floor, freedom), 0)
