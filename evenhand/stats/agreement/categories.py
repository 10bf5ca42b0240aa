"""Statistics that ask only whether two labels are equal."""

import numpy as np

from evenhand.stats.agreement.patterns import Patterns, average, divide


def raw_agreement(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    """The share of pairs of raters that agree on a unit, averaged over units."""
    return average(weights, patterns.equal_pairs / (patterns.sizes * (patterns.sizes - 1)))


def cohen_kappa(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    chance = (patterns.totals(weights, 0) * patterns.totals(weights, 1)).sum(axis=1) / weights.sum(
        axis=1
    ) ** 2
    return _beyond_chance(patterns, weights, chance)


def fleiss_kappa(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    return _beyond_chance(patterns, weights, (_shares(patterns, weights) ** 2).sum(axis=1))


def gwet_ac1(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    shares = _shares(patterns, weights)
    return _beyond_chance(patterns, weights, (shares * (1 - shares)).sum(axis=1) / (len(patterns.values) - 1))


def _shares(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    """Each label's share of a unit's labels, averaged over units."""
    return np.asarray((weights / patterns.sizes) @ patterns.counts / weights.sum(axis=1, keepdims=True))


def _beyond_chance(patterns: Patterns, weights: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return divide(raw_agreement(patterns, weights) - chance, 1 - chance)
