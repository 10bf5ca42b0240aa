"""How much scores vary between participants, between stimuli and by chance: assumed, or measured."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.errors import InputError
from evenhand.stats.ratings import arrange_ratings

LEAST_PAIRS = 30
LEAST_FREEDOM = 10
# Shares of the variance in MBIC, where people rated the bias of news sentences.
REAL_PARTICIPANT_SHARE, REAL_STIMULUS_SHARE = 0.13, 0.17


@dataclass(frozen=True)
class Spreads:
    """Standard deviations of a score from 0 to 1. The defaults are assumptions, not measurements."""

    participant: float = 0.14
    stimulus: float = 0.05  # what all sides agree on
    stimulus_by_side: float = 0.05
    residual: float = 0.22

    @property
    def between_stimuli(self) -> float:
        """The variance that only more prompts can average away."""
        return self.stimulus**2 + self.stimulus_by_side**2

    @property
    def within_stimulus(self) -> float:
        return self.participant**2 + self.residual**2

    @property
    def total(self) -> float:
        return self.between_stimuli + self.within_stimulus


def like_real_ratings(spreads: Spreads) -> Spreads:
    """Divide the same variance as real ratings do. The stimuli's two parts keep their proportion."""
    participant, between = REAL_PARTICIPANT_SHARE * spreads.total, REAL_STIMULUS_SHARE * spreads.total
    by_side = between * (
        spreads.stimulus_by_side**2 / spreads.between_stimuli if spreads.between_stimuli else 0.5
    )
    variances = participant, between - by_side, by_side, spreads.total - participant - between
    return Spreads(*(min(math.sqrt(variance), 0.5) for variance in variances))


def estimate_spreads(ratings: pd.DataFrame, fallback: Spreads) -> tuple[Spreads, list[str]]:
    """The spreads of the mean of the items, and notes. `ratings` are as for `analyze_approval`.

    Scores are taken about the mean of their condition and side. Two that share a participant, or a stimulus,
    then covary by that variance. Where too few pairs share one, its spread comes from `fallback`.

    >>> ratings = pd.DataFrame(
    ...     {"participant": n, "side": "ab"[n % 2], "condition": "c", "stimulus": k, "score": score}
    ...     for n, score in enumerate([0.25, 0.25, 0.75, 0.75] * 50)
    ...     for k in range(4)
    ... )
    >>> spreads, notes = estimate_spreads(ratings, Spreads())
    >>> round(spreads.participant, 2)
    0.25
    """
    data = arrange_ratings(ratings)
    blocks = data.blocks.assign(score=data.scores[:, -1])
    cells = blocks.groupby(["condition", "side"], observed=True)["score"]
    blocks = blocks.assign(error=blocks["score"] - cells.transform("mean"), size=cells.transform("size"))
    freedom = len(blocks) - cells.ngroups
    if freedom < LEAST_FREEDOM or not (total := float((blocks["error"] ** 2).sum() / freedom)):
        raise InputError(
            "The ratings are too few, or too alike, to measure their spread. Collect more first."
        )

    by_person, person_pairs = _sum_products(blocks, ["participant"], total)
    by_side, side_pairs = _sum_products(blocks, ["stimulus", "side"], total)
    by_stimulus, stimulus_pairs = _sum_products(blocks, ["stimulus"], total)
    notes = []

    def covariance(products: float, pairs: float, otherwise: float, what: str) -> float:
        if pairs >= LEAST_PAIRS:
            return min(max(products / pairs, 0), total)
        notes.append(f"Too few ratings share {what}, so the default is used for that spread.")
        return otherwise

    participant = covariance(by_person, person_pairs, fallback.participant**2, "a participant")
    between = covariance(by_side, side_pairs, fallback.between_stimuli, "a stimulus and a side")
    across = by_stimulus - by_side, stimulus_pairs - side_pairs
    shared = min(between, covariance(*across, fallback.stimulus**2, "a stimulus across sides"))
    residual = max(total - participant - between, 0.0001)
    variances = participant, shared, between - shared, residual
    return Spreads(*(min(math.sqrt(variance), 0.5) for variance in variances)), notes


def _sum_products(blocks: pd.DataFrame, keys: list[str], total: float) -> tuple[float, float]:
    """Over the pairs of blocks that share `keys`: the sum of their errors' products, and their number."""
    groups = blocks.groupby(keys, observed=True)["error"]
    products = ((groups.sum() ** 2).sum() - (blocks["error"] ** 2).sum()) / 2
    # Taking out a cell's mean makes two of its errors covary by -total / size. That is put back.
    cellmates = blocks.groupby([*dict.fromkeys([*keys, "condition", "side"])], observed=True)["size"]
    products += total * (_count_pairs(cellmates.size()) / cellmates.first()).sum()
    return float(products), float(_count_pairs(groups.size()).sum())


def _count_pairs(sizes: pd.Series) -> np.ndarray:
    return sizes * (sizes - 1) / 2
