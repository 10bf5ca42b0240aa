"""Units reduced to their distinct rows of labels, so that a bootstrap replicate is a row of weights.

A statistic takes `Patterns` and weights (replicates x patterns), and gives one value a replicate.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import krippendorff
import numpy as np
import pandas as pd
from scipy import sparse

from evenhand.stats.intervals import split_replicates

NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Given:
    """The filled cells of a table of units by raters, row by row. A crowd leaves nearly all cells empty."""

    unit: np.ndarray
    rater: np.ndarray
    number: np.ndarray
    raters: int

    @classmethod
    def from_table(cls, table: np.ndarray, units: np.ndarray | None = None) -> "Given":
        """`table` has NaN for no label, and `units` numbers its rows."""
        row, rater = np.nonzero(~np.isnan(table))
        return cls(row if units is None else units[row], rater, table[row, rater], table.shape[1])

    def where(self, kept: np.ndarray) -> "Given":
        return Given(self.unit[kept], self.rater[kept], self.number[kept], self.raters)

    def with_at_least(self, labels: int) -> "Given":
        """Keep only the units that have so many labels."""
        sizes = np.unique(self.unit, return_counts=True)[1]
        return self.where(np.repeat(sizes >= labels, sizes))

    @cached_property
    def units(self) -> np.ndarray:
        return np.asarray(np.unique(self.unit))


class Patterns:
    def __init__(self, given: Given, clusters: np.ndarray | None) -> None:
        """Every unit of `given` has two labels or more. `clusters` has the cluster of each unit's number."""
        self.values, value = np.unique(given.number, return_inverse=True)
        _, starts, row = np.unique(given.unit, return_index=True, return_inverse=True)
        self.of_unit = _number_rows(given.rater * len(self.values) + value, starts)
        _, examples, self.units = np.unique(self.of_unit, return_index=True, return_counts=True)
        shown = np.isin(row, examples)
        pattern = self.of_unit[row[shown]]
        self._cells = Given(pattern, given.rater[shown], given.number[shown], given.raters)
        self.clusters = None if clusters is None else np.unique(clusters[given.units], return_inverse=True)[1]
        self.counts = sparse.csr_array((np.ones(len(pattern)), (pattern, value[shown])))
        self.sizes = np.bincount(pattern)

    @cached_property
    def labels(self) -> np.ndarray:
        """Patterns x raters. Only statistics of units that every rater labelled can afford it."""
        table = np.full((len(self.units), self._cells.raters), np.nan)
        table[self._cells.unit, self._cells.rater] = self._cells.number
        return table

    def rescale(self, labels: np.ndarray) -> np.ndarray:
        """Onto 0 to 1, where rounding error can be told from a small variance."""
        return np.asarray((labels - self.values[0]) / np.ptp(self.values))

    def totals(self, weights: np.ndarray, rater: int) -> np.ndarray:
        """How often one rater of a pair gives each value, as replicates x values."""
        return np.asarray(weights @ self._choices[rater])

    def places(self, rater: int) -> np.ndarray:
        return np.asarray(self._choices[rater].indices)

    @cached_property
    def _choices(self) -> list[sparse.csr_array]:
        patterns = np.arange(len(self.units))
        return [
            sparse.csr_array((np.ones(len(patterns)), (patterns, places)), shape=self.counts.shape)
            for places in np.searchsorted(self.values, self.labels.T)
        ]

    @cached_property
    def equal_pairs(self) -> np.ndarray:
        """For each pattern, the ordered pairs of raters that agree."""
        return np.asarray(self.counts.power(2).sum(axis=1) - self.sizes)

    @cached_property
    def distances(self) -> np.ndarray:
        """For each pattern, the absolute differences summed over its pairs of raters."""
        # The step from one of its values to the next lies between each label below and each label above.
        cells = self.counts.sorted_indices().tocoo()
        above = self.sizes.cumsum()[cells.row] - cells.data.cumsum()
        steps = np.diff(self.values[cells.col], append=0)
        return np.bincount(cells.row, steps * above * (self.sizes[cells.row] - above))

    def resample(self, replicates: int, seed: int) -> Iterator[np.ndarray]:
        """Weights from drawing units, or whole clusters, with replacement. One cluster gives none."""
        rng, total = np.random.default_rng(seed), int(self.units.sum())
        width = max(self.counts.shape)
        if self.clusters is None:
            for _, size in split_replicates(replicates, width):
                yield rng.multinomial(total, self.units / total, size).astype(float)
        elif (clusters := int(self.clusters.max()) + 1) > 1:
            members = sparse.csr_array((np.ones(total), (self.clusters, self.of_unit)))
            for _, size in split_replicates(replicates, max(width, clusters)):
                yield rng.multinomial(clusters, np.full(clusters, 1 / clusters), size) @ members


def _number_rows(cells: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """One number for equal rows, in the order of their labels, with a missing label after any other."""
    packed = cells.astype(">u8").tobytes()
    rows = [packed[start:end] + b"\xff" for start, end in pairwise([*(8 * starts).tolist(), len(packed)])]
    return np.asarray(pd.factorize(np.array(rows, dtype=object), sort=True)[0])


def average(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray((weights * values).sum(axis=1) / weights.sum(axis=1))


def divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where the denominator is nothing but rounding error."""
    return np.asarray(above / np.where(below > NEGLIGIBLE, below, np.nan))


def midranks(totals: np.ndarray) -> np.ndarray:
    """Each value's rank from 0 to 1, with ties sharing the middle one."""
    return np.asarray((totals.cumsum(axis=1) - totals / 2) / totals.sum(axis=1, keepdims=True))


# The package holds units x values x values numbers several times over, which continuous labels make huge.
PACKAGE_CELLS = 2_000_000
# The step and the ends of the integral in `_ratio_points`, on a log scale. They give about 11 digits.
STEP, BELOW, ABOVE = 0.3, 15, 3.5

# From each value's share (replicates x values): the distance summed over each pattern's ordered pairs of
# labels, and the mean distance between two labels that are drawn at random.
Disagreement = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Alpha:
    """Krippendorff's alpha: the value from the krippendorff package, and the same for many replicates.

    Distances are summed without listing the pairs of labels, whose number grows quadratically.
    """

    def __init__(self, patterns: Patterns, level: str, sets: Sequence[frozenset] = ()) -> None:
        """With `sets`, a label's number is the place of its set, and the distance is Jaccard's."""
        self.patterns, self.level, self.of_sets = patterns, level, bool(sets)
        if sets:
            self.disagreement = _jaccard(patterns, [sets[int(value)] for value in patterns.values])
        else:
            self.disagreement = DISAGREEMENTS[level](patterns)

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        totals = weights @ self.patterns.counts
        total = totals.sum(axis=1)
        within, expected = self.disagreement(totals / total[:, None])
        observed = (weights * (within / (self.patterns.sizes - 1))).sum(axis=1) / total
        return 1 - divide(observed, expected * total / (total - 1))

    def observe(self) -> float:
        patterns = self.patterns
        if self.of_sets or patterns.units.sum() * len(patterns.values) ** 2 > PACKAGE_CELLS:
            return float(self(patterns.units[None].astype(float))[0])
        counts = np.repeat(patterns.counts.toarray().astype(int), patterns.units, axis=0)
        return float(
            krippendorff.alpha(
                value_counts=counts,
                value_domain=patterns.values,
                level_of_measurement=self.level,  # type: ignore[arg-type]
            )
        )


def _nominal(patterns: Patterns) -> Disagreement:
    within = patterns.sizes * (patterns.sizes - 1) - patterns.equal_pairs
    return lambda shares: (within, 1 - (shares**2).sum(axis=1))


def _ordinal(patterns: Patterns) -> Disagreement:
    """The ordinal distance is the interval distance between midranks."""

    def disagreement(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranks = midranks(shares)
        return _squared_differences(patterns, ranks), _twice_the_variance(shares, ranks)

    return disagreement


def _interval(patterns: Patterns) -> Disagreement:
    points = patterns.rescale(patterns.values)[None]
    within = _squared_differences(patterns, points)
    return lambda shares: (within, _twice_the_variance(shares, points))


def _squared_differences(patterns: Patterns, points: np.ndarray) -> np.ndarray:
    sums, squares = (patterns.counts @ points.T).T, (patterns.counts @ (points**2).T).T
    varied = np.diff(patterns.counts.indptr) > 1  # Rounding must not spoil perfect agreement.
    return np.asarray(2 * (patterns.sizes * squares - sums**2) * varied)


def _twice_the_variance(shares: np.ndarray, points: np.ndarray) -> np.ndarray:
    return 2 * average(shares, (points - average(shares, points)[:, None]) ** 2)


def _ratio(patterns: Patterns) -> Disagreement:
    points = _ratio_points(patterns.values)
    within = np.asarray(sum(_squared_differences(patterns, axis[None]) for axis in points))
    lengths = np.einsum("ij,ij->j", points, points)
    return lambda shares: (within, 2 * (shares @ lengths - ((shares @ points.T) ** 2).sum(axis=1)))


def _ratio_points(values: np.ndarray) -> np.ndarray:
    """Coordinates (axes x values) in which the squared distance from a to b is ((a - b) / (a + b))^2.

    That is the integral of 2 (f(at) - f(bt))^2 over log t, where f(x) = x exp(-x). Each axis is one term of
    the trapezoid rule. Zero is at distance 1 from all other values, and has an axis of its own.
    """
    positive = values > 0
    logs = np.log(values[positive])
    times = np.arange(-logs[-1] - BELOW, -logs[0] + ABOVE, STEP)
    points = np.zeros((len(times) + 1, len(values)))
    for axis, time in enumerate(times):
        scaled = np.minimum(logs + time, 2 * ABOVE)  # Beyond this f is 0, and exp would overflow.
        points[axis, positive] = np.sqrt(2 * STEP) * np.exp(scaled - np.exp(scaled))
    points[-1, ~positive] = np.sqrt(0.5)
    points -= points.mean(axis=1, keepdims=True)
    return points


def _jaccard(patterns: Patterns, sets: list[frozenset]) -> Disagreement:
    # An empty set gets a member of its own, so that it is like itself and unlike any other.
    places: dict[object, int] = {}
    cells = [(at, places.setdefault(m, len(places))) for at, each in enumerate(sets) for m in each or [None]]
    members = sparse.csr_array((np.ones(len(cells)), tuple(np.transpose(cells))))
    shared, sizes = (members @ members.T).toarray(), members.sum(axis=1)
    distances = 1 - shared / (sizes[:, None] + sizes - shared)
    blocks = (patterns.counts[rows] for rows, _ in split_replicates(len(patterns.units), len(sets)))
    within = np.concatenate([(block @ distances * block.toarray()).sum(axis=1) for block in blocks])
    return lambda shares: (within, (shares @ distances * shares).sum(axis=1))


DISAGREEMENTS = {"nominal": _nominal, "ordinal": _ordinal, "interval": _interval, "ratio": _ratio}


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
