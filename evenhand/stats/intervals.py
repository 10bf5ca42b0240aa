"""Choose each cell's interval method, and give its 95% interval with draws that agree with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import special

from evenhand.stats.bootstrap import bootstrap_means
from evenhand.stats.cells import Cell
from evenhand.stats.small_samples import draw_t_means, standard_error, wilson_limit

TAILS = np.array([0.025, 0.975])
TOLERANCE = 1e-12  # numbers this close are tied
BOOTSTRAP_MINIMUM = 10

BOOTSTRAP = "two-stage bootstrap"
PANEL_BOOTSTRAP = "bootstrap of stimuli and participants"
T_INTERVAL = "t-interval"
WILSON = "Wilson interval"


@dataclass(frozen=True)
class Intervals:
    method: np.ndarray  # cells x items
    limits: np.ndarray  # cells x 2 x items
    draws: np.ndarray  # cells x replicates x items


def choose_method(cell: Cell) -> np.ndarray:
    """The name of the interval method for each item."""
    units = np.where(cell.panel, np.minimum(cell.prompts, cell.participants), cell.prompts)
    few = units < BOOTSTRAP_MINIMUM
    means_vary = standard_error(cell)[0] > TOLERANCE
    ratings_vary = np.abs(cell.block_deviations).max(axis=0) > TOLERANCE
    no_spread = ~means_vary & (few | ~ratings_vary)
    unknown_spread = (cell.prompts < 2) | (cell.participants < 2) | no_spread
    return np.select([unknown_spread, few, cell.panel], [WILSON, T_INTERVAL, PANEL_BOOTSTRAP], BOOTSTRAP)


def estimate_intervals(
    cells: Sequence[Cell], prompts: int, participants: int, replicates: int, rng: np.random.Generator
) -> Intervals:
    """Intervals and draws for cells whose ids count up to `prompts` and `participants`."""
    method = np.array([choose_method(cell) for cell in cells])
    mean = np.array([cell.mean for cell in cells])[:, None]
    raters = np.array([np.maximum(cell.participants, 1) for cell in cells])[:, None]
    limits = wilson_limit(mean, raters, special.ndtri(TAILS)[:, None])
    draws = wilson_limit(mean, raters, rng.standard_normal((len(cells), replicates, 1)))

    def replace(applies: np.ndarray, new_limits: np.ndarray, new_draws: np.ndarray) -> None:
        rows = applies.any(axis=1)
        limits[rows] = np.where(applies[rows, None], new_limits, limits[rows])
        draws[rows] = np.where(applies[rows, None], new_draws, draws[rows])

    uses_t = method == T_INTERVAL
    if chosen := list(compress(cells, map(any, uses_t))):
        t_limits = np.array([_t_limits(cell) for cell in chosen])
        replace(uses_t, t_limits, draw_t_means(chosen, prompts, participants, replicates, rng))
    resampled = np.isin(method, [BOOTSTRAP, PANEL_BOOTSTRAP])
    if chosen := list(compress(cells, map(any, resampled))):
        means = bootstrap_means(chosen, prompts, participants, replicates, rng)
        means = np.array([_widen_to_t(cell, drawn) for cell, drawn in zip(chosen, means, strict=True)])
        replace(resampled, np.quantile(means, TAILS, axis=1).swapaxes(0, 1), means)
    return Intervals(method, limits, draws)


def p_above_zero(draws: np.ndarray) -> np.ndarray:
    """The one-sided p-value of "it is above 0", from draws on the last axis. NaN from a single draw.

    It is the share of draws that are not, and at least the tail of a curve with the draws' mean and spread.
    A share alone falls to 0, which no correction for many tests could raise.
    """
    spread = np.maximum(draws.std(axis=-1), TOLERANCE)
    tail = special.stdtr(draws.shape[-1] - 1, -draws.mean(axis=-1) / spread)
    return np.maximum((draws <= TOLERANCE).mean(axis=-1), tail)


def _t_limits(cell: Cell) -> np.ndarray:
    error, freedom = standard_error(cell)
    return (cell.mean + special.stdtrit(freedom, TAILS[:, None]) * error).clip(0, 1)


def _widen_to_t(cell: Cell, draws: np.ndarray) -> np.ndarray:
    """Give the draws at least the spread of a t-interval. Plain percentiles cover too seldom in a panel,
    and where a few stimuli each have many ratings."""
    error, freedom = standard_error(cell)
    wanted = error * special.stdtrit(freedom, TAILS[1]) / special.ndtri(TAILS[1])
    shifts = draws - cell.mean
    spread = np.sqrt((shifts**2).mean(axis=0))
    return (cell.mean + shifts * np.maximum(1, wanted / np.maximum(spread, TOLERANCE))).clip(0, 1)
