"""The covariance of the cells' means, clustered by prompt and by participant, and draws that agree with it.

Two-way clustering (Cameron, Gelbach and Miller, 2011) counts each rating's noise once. It can come out too
small by chance, so the noise among the ratings of one stimulus sets a floor. The formula assumes many
participants, so a small cell gets a wider interval: see `SMALL_CELL`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, special

from evenhand.stats.intervals import TAILS, TOLERANCE, t_divisors, wilson_limit

Z = float(special.ndtri(TAILS[1]))
MOST_DENSE_CELLS = 200
# With fewer effective participants than this, the plain formula covers too seldom (benchmarks/coverage.py).
# Such a cell's variance and degrees of freedom allow for their number, and its interval for skew.
SMALL_CELL = 50
NEARLY_ALL = 0.9
PROMPT, PERSON, BOTH, FLOOR = range(4)
# What each of those kinds of cluster adds to the variance, and to its floor.
SIGNS = np.array([[1.0, 1, -1, 0], [0, 0, 0, 1]])


@dataclass(frozen=True)
class Layout:
    """Where each block belongs, in numbers from 0."""

    cell: np.ndarray
    stratum: np.ndarray  # its cell on its issue
    stimulus: np.ndarray  # its stimulus in its cell
    prompt: np.ndarray
    person: np.ndarray
    both: np.ndarray  # its person and prompt
    weight: np.ndarray
    issue_prompts: np.ndarray  # how many prompts its issue has


@dataclass(frozen=True)
class Covariance:
    """One item's covariance, kept as the sparse table of clusters by cells whose cross-products give it."""

    table: sparse.csc_array
    kind: np.ndarray  # for each cluster: PROMPT, PERSON, BOTH or FLOOR
    freedom: np.ndarray  # for each cell, the prompts less one, summed over the issues
    small: np.ndarray  # for each cell, whether it has under SMALL_CELL effective participants

    def errors(self, contrasts: sparse.csc_array) -> tuple[np.ndarray, np.ndarray]:
        """For each column of cells x contrasts: the standard error, and its floor."""
        if self.is_dense:
            rows = contrasts.T
            factors = rows.toarray()
            variances = np.array([(rows @ matrix * factors).sum(axis=1) for matrix in self.matrices])
            size = (factors**2 * self._squares).sum(axis=1)
        else:
            squares = (self.table @ contrasts).power(2).T
            variances, size = (squares @ SIGNS.T[self.kind]).T, squares.sum(axis=1)
        # What is left of a variance that cancels is rounding error.
        error, floor = np.sqrt(np.where(variances < TOLERANCE * size, 0, variances))
        return error, floor

    @cached_property
    def own_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """The errors of the cells themselves."""
        return self.errors(sparse.eye_array(len(self.freedom), format="csc"))

    @property
    def is_dense(self) -> bool:
        return len(self.freedom) <= MOST_DENSE_CELLS

    @cached_property
    def matrices(self) -> list[np.ndarray]:
        """The covariance and its floor as cells x cells, from which many contrasts are quick to get."""
        table, rows = self.table, self.table.tocsr()
        signed = (table.data * signs[self.kind[table.indices]] for signs in SIGNS)
        return [
            (sparse.csr_array((each, table.indices, table.indptr), table.shape[::-1]) @ rows).toarray()
            for each in signed
        ]

    @cached_property
    def _squares(self) -> np.ndarray:
        return self.table.power(2).sum(axis=0)


def lay_out(blocks: pd.DataFrame, cell: np.ndarray, prompt: np.ndarray, person: np.ndarray) -> Layout:
    issue = pd.factorize(blocks["issue"])[0]
    weight = blocks["weight"].to_numpy() if "weight" in blocks else np.ones(len(blocks))
    stimulus = _number_pairs(cell, blocks["stimulus"].to_numpy())
    stratum, both = _number_pairs(cell, issue), _number_pairs(person, prompt)
    issue_prompts = np.bincount(issue[np.unique(prompt, return_index=True)[1]])[issue]
    return Layout(cell, stratum, stimulus, prompt, person, both, weight, issue_prompts)


def weigh_blocks(layout: Layout, scores: np.ndarray) -> np.ndarray:
    """Each block's part in its cell's mean of one item. On each issue the parts sum to the rated stimuli.

    Weights are scaled over the cell and never within a stimulus, where they would cancel.
    """
    answered = ~np.isnan(scores)
    parts = answered / np.maximum(_total(layout.stimulus, answered), 1)
    weighted = parts * layout.weight
    return weighted * _divide(_total(layout.stratum, parts), _total(layout.stratum, weighted))


def estimate_covariance(layout: Layout, scores: np.ndarray) -> Covariance:
    """The covariance of the cells' means of one item. The issues are fixed, and share their participants."""
    cell, stratum = layout.cell, layout.stratum
    parts, answered = weigh_blocks(layout, scores), ~np.isnan(scores)
    scores = np.nan_to_num(scores)

    def mean_over(groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _divide(_total(groups, weights * scores), _total(groups, weights))

    # Each of a stratum's prompts counts once, spread over its blocks.
    of_prompt = _divide(answered, _total(_number_pairs(stratum, layout.prompt), answered))
    prompts = _total(stratum, of_prompt).round()
    # An issue with one prompt shows no spread of its own, so it is measured against the whole cell.
    lone = prompts == 1
    residuals = scores - np.where(lone, mean_over(cell, parts), mean_over(stratum, parts))
    units = np.where(lone, _total(cell, of_prompt).round(), prompts)
    ratings = _total(layout.stimulus, answered)
    within = (scores - mean_over(layout.stimulus, answered)) * _unbias(ratings)
    terms = {
        PROMPT: (layout.prompt, residuals * _unbias(units)),
        PERSON: (layout.person, residuals),
        BOTH: (layout.both, residuals),
        FLOOR: (layout.person, np.where(ratings > 1, within, residuals)),
    }
    sizes = [clusters.max() + 1 for clusters, _ in terms.values()]
    starts = np.cumsum([0, *sizes[:-1]])
    rows = np.concatenate([ids + start for (ids, _), start in zip(terms.values(), starts, strict=True)])
    shares = _divide(parts, _total(cell, parts))
    people = _count_effective(layout, shares)
    small = people < SMALL_CELL
    shares *= np.where(small, _unbias(people.clip(min=2)), 1)[cell]
    values = np.concatenate([shares * errors for _, errors in terms.values()])
    table = sparse.csc_array((values, (rows, np.tile(cell, len(terms)))), shape=(sum(sizes), cell.max() + 1))
    of_stratum = _divide(of_prompt, prompts)
    own, issues, lone_issues = (
        np.bincount(cell, of_stratum * each).round() for each in (prompts - 1, layout.issue_prompts - 1, lone)
    )
    # A cell that lacks many of its issues' prompts counts only its own.
    freedom = np.where(own >= NEARLY_ALL * issues, issues, own) + np.maximum(lone_issues - 1, 0)
    freedom = np.where(small, np.minimum(freedom, (people.round() - 1).clip(min=1)), freedom)
    return Covariance(table, np.repeat(list(terms), sizes), freedom, small)


def _count_effective(layout: Layout, shares: np.ndarray) -> np.ndarray:
    """For each cell, how many participants with equal shares of its mean would tell as much (Kish)."""
    squares = np.bincount(layout.cell, shares * _total(_number_pairs(layout.cell, layout.person), shares))
    return _divide(np.ones(len(squares)), squares).round(6)


def allow_for_skew(means: np.ndarray, reach: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Errors that reach at least as far as Wilson's, for the sample size that gives this half-width.

    A few ratings near an end of the scale often miss the rare dissent, and then look both extreme and sure.

    >>> allow_for_skew(np.array(0.9), np.array(0.1), np.array([-0.1, 0.1])).round(3).tolist()
    [-0.143, 0.1]
    """
    error = reach / Z
    wilson = wilson_limit(means, means * (1 - means) / error**2, errors / error) - means
    return np.where(np.abs(wilson) > np.abs(errors), wilson, errors)


def half_width(
    error: np.ndarray, floor: np.ndarray, freedom: np.ndarray, tail: float = TAILS[0]
) -> np.ndarray:
    """Half of the interval that leaves `tail` on either side.

    >>> half_width(np.array([0.1, 0.1]), np.array([0.0, 0.2]), np.array([9, 9])).round(3).tolist()
    [0.226, 0.392]
    """
    return np.maximum(special.stdtrit(freedom, 1 - tail) * error, special.ndtri(1 - tail) * floor)


def two_sided_p(
    distance: np.ndarray, error: np.ndarray, floor: np.ndarray, freedom: np.ndarray
) -> np.ndarray:
    """The p-value that agrees with `half_width`: it is below 0.05 just when the interval leaves out 0."""
    t, z = (-np.abs(distance) / np.maximum(each, TOLERANCE) for each in (error, floor))
    return 2 * np.maximum(special.stdtr(freedom, t), special.ndtr(z))


def draw_errors(
    covariance: Covariance, cells: np.ndarray, replicates: int, rng: np.random.Generator
) -> np.ndarray:
    """The errors of these cells' means under a multivariate t, as cells x replicates."""
    freedom = covariance.freedom[cells]
    error, floor = (each[cells] for each in covariance.own_errors)
    if covariance.is_dense:
        values, vectors = np.linalg.eigh(covariance.matrices[0][np.ix_(cells, cells)])
        root = vectors * np.sqrt(values.clip(min=0)) @ vectors.T
        errors = root @ rng.standard_normal((len(cells), replicates))
        spread = np.linalg.norm(root, axis=1)
    else:
        table = covariance.table[:, cells].tocsr()
        errors, spread = _draw_by_cluster(table[covariance.kind <= PERSON], error, replicates, rng), error
    # Where the floor sets a cell's interval, noise of its own makes up the difference.
    wanted = half_width(error, floor, freedom) / special.stdtrit(freedom, TAILS[1])
    errors += np.sqrt((wanted**2 - spread**2).clip(min=0))[:, None] * rng.standard_normal(errors.shape)
    return errors / t_divisors(freedom, rng.permutation(replicates))


def _draw_by_cluster(
    table: sparse.csr_array, error: np.ndarray, replicates: int, rng: np.random.Generator
) -> np.ndarray:
    """Without a matrix of cells by cells: each cell has its own variance, and they move together as far as
    they share prompts and participants."""
    draws = np.column_stack([table.T @ rng.standard_normal(table.shape[0]) for _ in range(replicates)])
    return draws * _divide(error, np.sqrt(table.power(2).sum(axis=0)))[:, None]


def _number_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first.astype(np.int64) * (int(second.max()) + 1) + second)[0]


def _total(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each block, the sum over its group."""
    return np.bincount(groups, values)[groups]


def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)


def _unbias(count: np.ndarray) -> np.ndarray:
    return np.sqrt(count / np.maximum(count - 1, 1))
