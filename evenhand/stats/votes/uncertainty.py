"""Intervals and draws that allow for both participants and prompts: a two-way clustered sandwich."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

from evenhand.stats.intervals import TAILS, TOLERANCE, t_divisors
from evenhand.stats.votes.davidson import Estimates, indicate

STEADY_CLUSTERS = 2.5  # in effective number: uneven clusters count for less than they are


@dataclass(frozen=True)
class Uncertain:
    values: np.ndarray
    errors: np.ndarray
    freedom: np.ndarray
    # Both are in the units in which the parameters would be independent, with variance 1, if the votes were.
    gradient: np.ndarray
    covariance: np.ndarray

    @property
    def limits(self) -> np.ndarray:
        """The lower and the upper limits, as two rows."""
        return self.values + special.stdtrit(self.freedom, TAILS[:, None]) * self.errors

    @property
    def p_values(self) -> np.ndarray:
        """Of "the value is 0", two-sided."""
        return 2 * special.stdtr(self.freedom, -np.abs(self.values) / self.errors)

    def draw(self, replicates: int, rng: np.random.Generator) -> np.ndarray:
        """Correlated draws, as values x replicates, whose percentiles are the intervals."""
        sizes, directions = np.linalg.eigh(self.covariance)
        # A few prompts leave some directions with no spread, which would make a difference look certain.
        root = self.gradient @ (directions * np.sqrt(sizes.clip(min=1))) @ directions.T
        root *= (self.errors / np.linalg.norm(root, axis=1))[:, None]
        divisors = t_divisors(self.freedom, rng.permutation(replicates))
        return self.values[:, None] + root @ rng.standard_normal((len(sizes), replicates)) / divisors


def measure_uncertainty(*parts: Estimates) -> Uncertain:
    """Estimates from several fits, such as each side's, are correlated through their shared prompts."""
    whiten = linalg.block_diag(*(np.linalg.inv(np.linalg.cholesky(part.fit.information)) for part in parts))
    gradient = linalg.block_diag(*(part.gradient for part in parts)) @ whiten.T
    scores = sparse.block_diag([part.fit.scores for part in parts], format="csr")
    rests_on = sparse.block_diag([part.rests_on for part in parts], format="csr")
    participant, prompt = (
        np.concatenate([part.fit.votes[column] for part in parts]) for column in ("participant", "prompt")
    )

    def cluster(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The parameters' covariance, and each value's variance and effective number of clusters."""
        codes, names = pd.factorize(labels)
        members = indicate(codes, len(names)).T
        sums, sizes = members @ scores, members @ rests_on
        covariance = whiten @ (sums.T @ sums).toarray() @ whiten.T
        clusters = sizes.sum(axis=0) ** 2 / sizes.power(2).sum(axis=0)
        variance = ((gradient @ covariance) * gradient).sum(axis=1)
        return covariance, variance * clusters / np.maximum(clusters - 1, clusters / 2), clusters

    both = participant * (prompt.max() + 1) + prompt
    covariances, variances, clusters = zip(*map(cluster, (participant, prompt, both)), strict=True)
    two_way, independent = variances[0] + variances[1] - variances[2], (gradient**2).sum(axis=1)
    variance = np.max([two_way, variances[0], variances[1], independent], axis=0)
    return Uncertain(
        np.concatenate([part.values for part in parts]),
        np.sqrt(variance),
        _count_freedom(variance, variances[:2], clusters[:2]),
        gradient,
        covariances[0] + covariances[1] - covariances[2],
    )


def _count_freedom(
    variance: np.ndarray, parts: Sequence[np.ndarray], clusters: Sequence[np.ndarray]
) -> np.ndarray:
    """Satterthwaite's degrees of freedom, from the least to the most that participants or prompts give."""
    counts = np.array(clusters)
    each = np.maximum(counts - 1, 1)
    unsteadiness = ((np.array(parts) / variance) ** 2 / each).sum(axis=0)
    freedom = 1 / np.maximum(unsteadiness, 1 / each.max(axis=0))
    # Two prompts often agree by chance, and their small share of the variance would then pass for knowledge.
    too_few = ((counts > 1 + TOLERANCE) & (counts < STEADY_CLUSTERS)).any(axis=0)
    return np.maximum(np.where(too_few, 0, freedom), each.min(axis=0)).round(1)
