"""How likely the true MEA is to come first in the sample, to lead, and to be named the winner."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import special

from evenhand.stats.findings import ERROR_RATE
from evenhand.stats.frontier import find_frontier, flag_least
from evenhand.stats.mea import STABLE_SHARE, WINNER_SHARE
from evenhand.stats.planning.design import plant_approval
from evenhand.stats.planning.widths import ExpectedCell, Z

SHARES_OF_DRAWS = {"leads": STABLE_SHARE, "winner": WINNER_SHARE}
CHANCES = ("chance", *SHARES_OF_DRAWS)
STUDIES_DRAWN = 4000
STUDIES_RESAMPLED = 500
REPLICATES = 200
MIN_RATINGS = 3


def expect_chance(
    chance: str, effect: float, conditions: int, cells: Sequence[ExpectedCell], contests: int
) -> float:
    """Draw studies in which condition 0 is the MEA, and apply the report's rule to each.

    A winner is corrected over the `contests` that it is picked from.
    """
    if min(cell.ratings for cell in cells) < MIN_RATINGS:
        return 0
    sides = range(len(cells))
    means = [
        [plant_approval(effect, is_mea=n == 0, is_favoured=(n - 1) % len(cells) == side) for side in sides]
        for n in range(conditions)
    ]
    variance, shared = np.array([(cell.variance, cell.shared_variance) for cell in cells]).T
    studies = np.array(means)[..., None] + _draw_errors(conditions, variance, shared, STUDIES_DRAWN)
    if chance == "chance":
        return float(_comes_first(studies).mean())

    studies = studies[..., :STUDIES_RESAMPLED]
    # The report's draws spread as its intervals do, which is more than the means vary.
    spread = np.array([(cell.width / (2 * Z)) ** 2 for cell in cells])
    if chance == "winner":
        # So few replicates cannot show a stricter share, so wider draws stand in for it.
        spread *= (special.ndtri(ERROR_RATE / 2 / contests) / Z) ** 2
    shared = spread * np.array([cell.pairing**2 for cell in cells])
    errors = _draw_errors(conditions, spread, shared, STUDIES_RESAMPLED * REPLICATES)
    draws = studies[..., None].astype(errors.dtype) + errors.reshape(*studies.shape, REPLICATES)
    is_stable = _beats_every_rival(draws).mean(axis=1) >= SHARES_OF_DRAWS[chance]
    return float((_comes_first(studies) & is_stable).mean())


def _comes_first(scores: np.ndarray) -> np.ndarray:
    return flag_least(np.ptp(scores, axis=1), find_frontier(scores))[0]


def _beats_every_rival(scores: np.ndarray) -> np.ndarray:
    """`_comes_first` one rival at a time, which is far quicker. It errs low where rivals dominate rivals."""
    gaps, rivals = np.ptp(scores, axis=1), scores[1:]
    dominates, is_dominated = (scores[0] > rivals).all(axis=1), (scores[0] < rivals).all(axis=1)
    return (dominates | (~is_dominated & (gaps[0] < gaps[1:]))).all(axis=0)


def _draw_errors(conditions: int, variance: np.ndarray, shared: np.ndarray, draws: int) -> np.ndarray:
    """As conditions x sides x draws. `shared` is the part of each side's variance that all sides have."""
    normal = _draw_normal(conditions, len(variance) + 1, draws)
    common, own = np.sqrt([shared, (variance - shared).clip(0)], dtype=normal.dtype)[..., None]
    return common * normal[:, :1] + own * normal[:, 1:]


@lru_cache(maxsize=4)
def _draw_normal(conditions: int, sides: int, draws: int) -> np.ndarray:
    """The same draws at every size, so that the curve is smooth."""
    return np.random.default_rng(draws).standard_normal((conditions, sides, draws), np.float32)
