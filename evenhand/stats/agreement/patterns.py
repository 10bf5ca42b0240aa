"""Units reduced to their distinct rows of labels, so that a bootstrap replicate is a row of weights.

A statistic takes `Patterns` and weights (replicates x patterns), and gives one value a replicate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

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
