"""The intervals that `estimate_intervals` is expected to give, method by method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from evenhand.stats.cells import PANEL_STIMULI
from evenhand.stats.intervals import BOOTSTRAP_MINIMUM, TAILS
from evenhand.stats.planning.design import LEVEL, Design
from evenhand.stats.small_samples import wilson_limit

Z = float(special.ndtri(TAILS[1]))


@dataclass(frozen=True)
class ExpectedCell:
    """One side's ratings of one condition."""

    ratings: float
    width: float
    variance: float  # of the mean, from one study to the next
    shared_variance: float  # the part of it that comes from what all sides see in the stimuli
    pairing: float  # two sides' draws correlate by the product of their pairings


def expect_cell(design: Design, completions: int, issues: Sequence[str], side: str) -> ExpectedCell:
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


def expect_gap_width(cells: Sequence[ExpectedCell]) -> float:
    """With more than two sides, the widest of the Bonferroni intervals."""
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
