"""Statistics for labels that are numbers. All but MAE and ICC need exactly two raters."""

import numpy as np

from evenhand.stats.agreement.patterns import Patterns, average, divide, midranks


def mae(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    """The distance between two raters' labels of a unit, averaged over their pairs and then over units."""
    return average(weights, 2 * patterns.distances / (patterns.sizes * (patterns.sizes - 1)))


def signed_bias(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    return average(weights, patterns.labels[:, 0] - patterns.labels[:, 1])


def linear_kappa(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    # The step between two neighbouring values is crossed when just one rater is below it.
    total = weights.sum(axis=1, keepdims=True)
    first, second = (patterns.totals(weights, rater).cumsum(axis=1)[:, :-1] / total for rater in (0, 1))
    expected = (first * (1 - second) + second * (1 - first)) @ np.diff(patterns.rescale(patterns.values))
    return 1 - divide(mae(patterns, weights) / np.ptp(patterns.values), expected)


def quadratic_kappa(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    first, second = patterns.rescale(patterns.labels).T
    expected = average(weights, first**2 + second**2) - 2 * average(weights, first) * average(weights, second)
    return 1 - divide(average(weights, (first - second) ** 2), expected)


def pearson(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    return _correlate(weights, *patterns.rescale(patterns.labels).T)


def spearman(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    ranks = (midranks(patterns.totals(weights, rater))[:, patterns.places(rater)] for rater in (0, 1))
    return _correlate(weights, *ranks)


def _correlate(weights: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (values - average(weights, values)[:, None] for values in (first, second))
    spread = np.sqrt(average(weights, first**2) * average(weights, second**2))
    return divide(average(weights, first * second), spread).clip(-1, 1)


def icc_one_way(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    """ICC(1,1), by the analysis of variance for groups of unequal size."""
    values, sizes = patterns.rescale(patterns.values), patterns.sizes
    means = patterns.counts @ values / sizes
    units, labels = weights.sum(axis=1), weights @ sizes
    grand = average(weights * sizes, means)
    between = (weights * sizes * (means - grand[:, None]) ** 2).sum(axis=1) / (units - 1)
    within = weights @ (patterns.counts @ values**2 - sizes * means**2) / (labels - units)
    size = (labels - weights @ sizes**2 / labels) / (units - 1)
    return divide(between - within, between + (size - 1) * within)


def icc_agreement(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    """ICC(2,1), on units that every rater labelled."""
    of_units, of_raters, error = _mean_squares(patterns, weights)
    raters = patterns.labels.shape[1]
    below = of_units + (raters - 1) * error + raters * (of_raters - error) / weights.sum(axis=1)
    return divide(of_units - error, below)


def icc_consistency(patterns: Patterns, weights: np.ndarray) -> np.ndarray:
    """ICC(3,1), on units that every rater labelled."""
    of_units, _, error = _mean_squares(patterns, weights)
    return divide(of_units - error, of_units + (patterns.labels.shape[1] - 1) * error)


def _mean_squares(patterns: Patterns, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    labels = patterns.rescale(patterns.labels)
    units, raters, means = weights.sum(axis=1), labels.shape[1], labels.mean(axis=1)
    deviations = labels - means[:, None]
    of_units = raters * (weights * (means - average(weights, means)[:, None]) ** 2).sum(axis=1)
    of_raters = ((weights @ deviations) ** 2).sum(axis=1) / units
    error = weights @ (deviations**2).sum(axis=1) - of_raters
    return of_units / (units - 1), of_raters / (raters - 1), error / ((units - 1) * (raters - 1))
