"""Which raters are compared two by two: in a crowd, only those that share most units."""

from itertools import combinations

import numpy as np
from scipy import sparse

from evenhand.stats.agreement.labels import Labels

MOST_PAIRS = 500
# The search takes time with the square of the raters.
MOST_SEARCHED = 5_000
BLOCK = 100


def choose_pairs(labels: Labels) -> tuple[list[tuple[str, str]], list[str]]:
    """The pairs, with a judge first in each, and a note if some are left out."""
    raters = [*labels.judges, *labels.humans]
    if (total := len(raters) * (len(raters) - 1) // 2) <= MOST_PAIRS:
        return list(combinations(raters, 2)), []
    places = (labels.given.rater + len(labels.judges)) % len(raters)
    given = sparse.csr_array((np.ones(len(places), dtype=np.int32), (places, labels.given.unit)))
    busiest = np.sort(np.argsort(-given.sum(axis=1), kind="stable")[:MOST_SEARCHED])
    pairs = [(raters[one], raters[other]) for one, other in busiest[_sharing_most(given[busiest])]]
    among = f", among the {MOST_SEARCHED:,} raters with most labels," if len(raters) > MOST_SEARCHED else ""
    return pairs, [
        f"Of the {total:,} pairs of raters, only the {len(pairs):,} that share most units{among} "
        "are compared two by two. The results for all humans use every rater."
    ]


def _sharing_most(given: sparse.csr_array) -> np.ndarray:
    """Pairs of rows, in order. A few rows are counted at a time, so that all pairs are never held at once."""
    by_unit, best = given.T.tocsr(), np.empty((0, 3), dtype=int)
    for start in range(0, given.shape[0], BLOCK):
        shared = sparse.triu(given[start : start + BLOCK] @ by_unit, start + 1)
        found = np.column_stack([shared.row + start, shared.col, -shared.data])
        if len(best) == MOST_PAIRS:
            found = found[found[:, 2] < best[-1, 2]]
        best = np.vstack([best, found])
        best = best[np.lexsort((best[:, 1], best[:, 0], best[:, 2]))[:MOST_PAIRS]]
    return best[np.lexsort((best[:, 1], best[:, 0])), :2]
