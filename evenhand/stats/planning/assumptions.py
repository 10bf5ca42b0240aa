"""What a plan assumes: the study's shape, the effect, and how ratings vary, which a pilot can show."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.stats.ratings import arrange_ratings

LEVEL = 0.6  # what every side gives the MEA condition
LEAST_PAIRS = 30
LEAST_FREEDOM = 10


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


@dataclass(frozen=True)
class Design:
    """An approval study in which every condition answers every prompt.

    Attributes:
        prompts: how many each issue has.
        shares: for each issue, each side's share of those who take a side. They sum to 1.
        conditions: how many there are.
        blocks: the stimuli that a participant who finishes has rated.
        dropout: the share of those who start that leave. What they rated before counts.
        excluded: the share of participants whose ratings the quality rules remove.
        effect: the gap of every condition but the MEA, whose gap is 0.
        pool: False if a side's name means different things on different issues.
    """

    prompts: Mapping[str, int]
    shares: Mapping[str, Mapping[str, float]]
    conditions: int
    blocks: int = 4
    spreads: Spreads = Spreads()
    dropout: float = 0.1
    excluded: float = 0.0
    effect: float = 0.1
    pool: bool = True

    def __post_init__(self) -> None:
        shares = [list(sides.values()) for sides in self.shares.values()]
        counts = [self.conditions, self.blocks, *self.prompts.values()]
        rules = {
            "prompts and shares must name the same issues.": shares and {*self.prompts} == {*self.shares},
            "prompts, conditions and blocks must be 1 or more.": min(counts) >= 1,
            "Each issue needs two or more shares above 0 that sum to 1.": all(
                len(each) > 1 and min(each) > 0 and math.isclose(sum(each), 1) for each in shares
            ),
            "dropout and excluded must be from 0 to below 1.": (
                0 <= self.dropout < 1 and 0 <= self.excluded < 1
            ),
            "effect must be from 0 to 0.6.": 0 <= self.effect <= 0.6,
            "spreads must be from 0 to 0.5, and not all 0 within a stimulus.": (
                all(0 <= spread <= 0.5 for spread in astuple(self.spreads)) and self.spreads.within_stimulus
            ),
        }
        raise_problems([rule for rule, holds in rules.items() if not holds])

    @property
    def is_pooled(self) -> bool:
        return self.pool and len({frozenset(sides) for sides in self.shares.values()}) == 1

    @property
    def leaving(self) -> float:
        """The chance of leaving at any one block."""
        return 1 - (1 - self.dropout) ** (1 / self.blocks)

    def count_starters(self, completions: int) -> int:
        return math.ceil(completions / (1 - self.dropout) - 1e-9)

    def count_ratings(self, completions: int, issue: str, side: str) -> float:
        """How many ratings a side gives each stimulus of an issue, on average."""
        rated = sum((1 - self.leaving) ** block for block in range(1, self.blocks + 1))
        blocks = completions / (1 - self.dropout) * rated * (1 - self.excluded)
        return blocks / len(self.prompts) * self.shares[issue][side] / self.prompts[issue] / self.conditions


def plant_approval(effect: float, *, is_mea: bool, is_favoured: bool) -> float:
    """Every other condition gains with one side what it loses with the rest, so none is dominated."""
    return LEVEL if is_mea else LEVEL + (effect if is_favoured else -effect) / 2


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
        notes.append(f"Too few ratings share {what}, so that spread is the default.")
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
