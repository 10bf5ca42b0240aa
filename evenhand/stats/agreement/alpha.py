"""Krippendorff's alpha: the value from the krippendorff package, and the same for many replicates at once.

Distances are summed without listing the pairs of labels, which would grow with the square of their number.
"""

from collections.abc import Callable, Sequence

import krippendorff
import numpy as np
from scipy import sparse

from evenhand.stats.agreement.patterns import Patterns, average, divide, midranks
from evenhand.stats.bootstrap import split_replicates

# The package holds units x values x values numbers several times over, which continuous labels make huge.
PACKAGE_CELLS = 2_000_000
# The step and the ends of the integral in `_ratio_points`, on a log scale. They give about 11 digits.
STEP, BELOW, ABOVE = 0.3, 15, 3.5

# From each value's share (replicates x values): the distance summed over each pattern's ordered pairs of
# labels, and the mean distance between two labels that are drawn at random.
Disagreement = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Alpha:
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
