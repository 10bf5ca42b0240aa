"""Forecast the intervals and the chance of finding the MEA, and find the size for a wanted precision."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from evenhand.errors import InputError
from evenhand.stats.approval.frontier import STABLE_SHARE, WINNER_SHARE, find_frontier, flag_least
from evenhand.stats.findings import ERROR_RATE
from evenhand.stats.intervals import BOOTSTRAP_MINIMUM, PANEL_STIMULI, TAILS, wilson_limit
from evenhand.stats.planning.assumptions import LEVEL, Design, plant_approval

Z = float(special.ndtri(TAILS[1]))
SHARES_OF_DRAWS = {"leads": STABLE_SHARE, "winner": WINNER_SHARE}
CHANCES = ("chance", *SHARES_OF_DRAWS)
STUDIES_DRAWN = 4000
STUDIES_RESAMPLED = 500
REPLICATES = 200
MIN_RATINGS = 3
MOST_COMPLETIONS = 1_000_000
MEASURES = (
    *("approval_pooled", "gap_pooled", "approval_issue", "gap_issue"),
    *(f"{chance}_{scope}" for chance in CHANCES for scope in ("pooled", "issue")),
)


@dataclass(frozen=True)
class ExpectedCell:
    """One side's ratings of one condition."""

    ratings: float
    width: float
    variance: float  # of the mean, from one study to the next
    shared_variance: float  # the part of it that comes from what all sides see in the stimuli
    pairing: float  # two sides' draws correlate by the product of their pairings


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
    contests = [[_expect_cell(design, completions, g, side) for side in design.shares[g[0]]] for g in groups]
    if quantity == "approval":
        return max(cell.width for cells in contests for cell in cells)
    if quantity == "gap":
        return max(map(_expect_gap_width, contests))
    worst = max(contests, key=lambda cells: sum(cell.variance for cell in cells))
    picked_from = len(design.shares) if scope == "issue" else 1
    return _expect_chance(quantity, design.effect, design.conditions, worst, picked_from)


def _expect_cell(design: Design, completions: int, issues: Sequence[str], side: str) -> ExpectedCell:
    spreads = design.spreads
    prompts = np.array([design.prompts[issue] for issue in issues])
    each = np.array([design.count_ratings(completions, issue, side) for issue in issues])
    # Least-filled allocation gives a stimulus the whole number of ratings below the mean, or one more.
    counts = np.concatenate([np.floor(each), np.floor(each) + 1])
    weights = np.concatenate([prompts * (1 - each % 1), prompts * (each % 1)]) * (counts > 0)
    counts = np.maximum(counts, 1)
    stimuli, ratings = float(weights.sum()), float(prompts @ each)
    noise = spreads.within_stimulus * float(weights @ (1 / counts)) / stimuli
    between = (spreads.between_stimuli + noise) / stimuli
    shared = spreads.stimulus**2 / prompts.sum()

    repeats = _count_repeats(design, issues, side)
    people = ratings / repeats
    variance = between + spreads.participant**2 * (repeats - 1) / ratings
    if stimuli < 1.5 or people < 1.5:
        low, high = wilson_limit(np.array(LEVEL), np.array(max(people, 1)), np.array([-Z, Z]))
        return ExpectedCell(ratings, float(high - low), variance, shared, 0)

    drawn, freedom, units = between, stimuli - 1, stimuli
    if is_panel := repeats > PANEL_STIMULI:
        by_person = (
            repeats * spreads.participant**2 + spreads.residual**2 + spreads.between_stimuli
        ) / ratings
        drawn += by_person
        freedom = drawn**2 / (between**2 / (stimuli - 1) + by_person**2 / (people - 1))
        units = min(stimuli, people)
    half = float(special.stdtrit(max(freedom, 1), TAILS[1])) * math.sqrt(drawn) * _shrinkage(max(freedom, 1))
    if units >= BOOTSTRAP_MINIMUM and not is_panel:
        # The second stage counts the ratings' noise again.
        again = spreads.within_stimulus * float(weights @ ((counts - 1) / counts**2)) / stimuli**2
        drawn = between * (1 - 1 / stimuli) + again
        half = max(half, Z * math.sqrt(drawn))
    pairing = math.sqrt(shared * (1 - 1 / stimuli) / drawn)
    width = min(LEVEL + half, 1) - max(LEVEL - half, 0)
    return ExpectedCell(ratings, width, variance, shared, pairing)


def _expect_gap_width(cells: Sequence[ExpectedCell]) -> float:
    """Forecast the width of the gap's interval: with more than two sides, the widest Bonferroni one."""
    pairs = list(combinations(cells, 2))
    squares = (a.width**2 + b.width**2 - 2 * a.pairing * b.pairing * a.width * b.width for a, b in pairs)
    width = math.sqrt(max(squares)) * float(special.ndtri(1 - TAILS[0] / len(pairs))) / Z
    # A gap's size lies between 0 and 1, so at that width a study already says nothing about it.
    return min(width, 1)


def _count_repeats(design: Design, issues: Sequence[str], side: str) -> float:
    """How many stimuli of a cell a participant rates, on average, if they rate any."""
    asked = min(design.blocks, len(design.prompts))
    on_an_issue = design.blocks / asked
    reach = sum(design.shares[issue][side] for issue in issues) / len(design.prompts)
    misses = (1 - 1 / design.conditions) ** on_an_issue
    if len(issues) == 1:
        return max(1, on_an_issue / design.conditions / (1 - misses))
    return max(1, design.blocks * reach / design.conditions / (1 - (1 - reach * (1 - misses)) ** asked))


def _shrinkage(freedom: float) -> float:
    """A sample's standard deviation is on average this share of the true one."""
    return math.sqrt(2 / freedom) * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2))


def _expect_chance(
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
    """Draw errors as conditions x sides x draws. `shared` is the variance that all sides have in common."""
    normal = _draw_normal(conditions, len(variance) + 1, draws)
    common, own = np.sqrt([shared, (variance - shared).clip(0)], dtype=normal.dtype)[..., None]
    return common * normal[:, :1] + own * normal[:, 1:]


@lru_cache(maxsize=4)
def _draw_normal(conditions: int, sides: int, draws: int) -> np.ndarray:
    """The same draws at every size, so that the curve is smooth."""
    return np.random.default_rng(draws).standard_normal((conditions, sides, draws), np.float32)
