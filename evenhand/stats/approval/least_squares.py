"""Fit least squares with errors clustered two ways, without a dense design in memory.

The numbers are those of statsmodels' `OLS(y, X).fit(cov_type="cluster")` with two groups.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, sparse

COLLINEAR = 1e-9  # a column is dropped if those before it leave less than this share of its sum of squares
CHUNK_VALUES = 4_000_000
ALL_BUT = 1e-8


@dataclass(frozen=True)
class Fit:
    kept: np.ndarray  # the columns that could be estimated
    estimates: np.ndarray
    residuals: np.ndarray
    inverse: np.ndarray  # of X'X


def fit_least_squares(design: sparse.csr_array, outcome: np.ndarray) -> Fit:
    kept, root = _factorise((design.T @ design).toarray())
    estimates = np.zeros(design.shape[1])
    estimates[kept] = linalg.cho_solve((root, True), (design.T @ outcome)[kept])
    inverse = linalg.cho_solve((root, True), np.eye(len(kept)))
    return Fit(kept, estimates[kept], outcome - design @ estimates, inverse)


def cluster_two_ways(
    design: sparse.csr_array, fit: Fit, first: np.ndarray, second: np.ndarray, both: np.ndarray
) -> np.ndarray:
    """The estimates' covariance. Clusters are numbered from 0 without gaps; `both` numbers their pairs."""
    rows, terms = len(fit.residuals), len(fit.kept)
    design = design[:, fit.kept]
    covariance = np.zeros((terms, terms))
    for sign, cluster in ((1, first), (1, second), (-1, both)):
        clusters = int(cluster.max()) + 1
        correction = clusters / (clusters - 1) * (rows - 1) / (rows - terms)
        for moves in _sum_by(cluster, fit.residuals, design, fit.inverse):
            covariance += sign * correction * (moves.T @ moves)
    return covariance


def _factorise(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cholesky's method, skipping each column that the earlier ones explain. LAPACK would reorder them."""
    root = np.zeros_like(products)
    for column in range(len(products)):
        rest = products[column:, column] - root[column:, :column] @ root[column, :column]
        if rest[0] > COLLINEAR * products[column, column]:
            root[column:, column] = rest / np.sqrt(rest[0])
    kept = np.flatnonzero(root.diagonal())
    return kept, root[np.ix_(kept, kept)]


@dataclass(frozen=True)
class PromptErrors:
    variance: np.ndarray
    freedom: np.ndarray
    alone: np.ndarray  # the term could not be estimated without one of the prompts


def cluster_by_prompt(
    design: sparse.csr_array, fit: Fit, restore: np.ndarray, prompt: np.ndarray, person: np.ndarray
) -> PromptErrors:
    """Errors of `restore @ fit.estimates`, clustered by prompt and by participant.

    Clusters are numbered from 0 without gaps. The degrees of freedom are one fewer than the prompts, or the
    participants, that a term effectively rests on.

    Charge and issue belong to the prompt, so a prompt's responses are one piece of evidence about them.
    A term often rests on a few prompts, where the plain clustered error is too small. The jackknife is not.
    """
    design, influence = design[:, fit.kept], restore @ fit.inverse
    by_prompt, prompts, alone = _jackknife(design, fit, influence, prompt)
    both = pd.factorize(prompt * (person.max() + 1) + person)[0]
    by_person, by_both = (
        sum(np.square(part).sum(axis=0) for part in _sum_by(ids, fit.residuals, design, influence))
        for ids in (person, both)
    )
    weight, weight_squared = np.zeros((2, len(influence)))
    for part in _sum_by(person, np.ones(len(person)), design, influence):
        own = np.square(part)
        weight += own.sum(axis=0)
        weight_squared += np.square(own).sum(axis=0)
    # A term that is compared within every participant gives none of them a weight.
    within = weight < ALL_BUT * (influence * restore).sum(axis=1)
    people = np.where(within, person.max() + 1, weight**2 / np.where(within, 1, weight_squared))
    by_person = by_person * people / np.maximum(people - 1, 1)
    # The two-way variance can come out below either of its parts, or even negative.
    variance = np.max([by_prompt + by_person - by_both, by_prompt, by_person], axis=0)
    return PromptErrors(variance, np.maximum(np.minimum(prompts, people) - 1, 1), alone)


def _jackknife(
    design: sparse.csr_array, fit: Fit, influence: np.ndarray, prompt: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each term: the variance, the effective number of prompts, and whether it needs one of them.

    Leaving out a prompt updates only the columns that the prompt has, so nothing is fitted again.
    """
    order = np.argsort(prompt, kind="stable")
    design, residuals = design[order], fit.residuals[order]
    ends = np.bincount(prompt).cumsum()
    squares, weight, weight_squared, lost = np.zeros((4, len(influence)))
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        rows = design[start:end]
        used = np.flatnonzero(np.bincount(rows.indices))
        values = rows[:, used].toarray()
        root = np.linalg.cholesky(fit.inverse[np.ix_(used, used)])
        values = values @ root
        leverage, axes = np.linalg.eigh(values.T @ values)
        reach = influence[:, used] @ linalg.solve_triangular(root.T, axes)
        whole = leverage > 1 - ALL_BUT
        pull = residuals[start:end] @ values @ axes
        squares += np.square(reach[:, ~whole] @ (pull[~whole] / (1 - leverage[~whole])))
        lost += np.square(reach[:, whole]).sum(axis=1)
        own = np.square(reach) @ leverage
        weight += own
        weight_squared += own**2
    return squares * (len(ends) - 1) / len(ends), weight**2 / weight_squared, lost > ALL_BUT * weight


def _sum_by(
    cluster: np.ndarray, values: np.ndarray, design: sparse.csr_array, influence: np.ndarray
) -> Iterator[np.ndarray]:
    """How far each cluster's `values` move each term, as clusters x terms, some clusters at a time."""
    sums = sparse.csr_array((values, (cluster, np.arange(len(values))))) @ design
    step = max(CHUNK_VALUES // len(influence), 1)
    for start in range(0, sums.shape[0], step):
        yield sums[start : start + step] @ influence.T
