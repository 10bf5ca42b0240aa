"""Whether the exclusions hit one side harder than the others."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.stats.findings import Finding, as_family

HIT_HARDER = "exclusions_hit_harder"
DRAWS_AT_ONCE = 1000
MIN_ROUNDS = 5
# More sides get more shuffles, so that the smallest possible p-value survives the correction.
SIDES_PER_ROUND = 10


def compare_exclusions(blocks: pd.DataFrame, seed: int) -> list[Finding]:
    """For each side, the share of its blocks that were excluded, less that share on the other sides.

    `blocks` has participant, side and excluded. The p-value is how often excluding as many people at random
    would hit the side as hard. People are drawn rather than blocks, because a person is excluded whole and
    may be on several sides.
    """
    counts = blocks.groupby(["participant", "side"]).size().unstack(fill_value=0)
    is_excluded = blocks.groupby("participant")["excluded"].any()
    people, excluded = len(counts), int(is_excluded.sum())
    if len(counts.columns) < 2 or excluded in (0, people):
        return []
    rng, rounds = np.random.default_rng(seed), max(MIN_ROUNDS, len(counts.columns) // SIDES_PER_ROUND)
    # People who are alike are drawn together, which is quick and does not depend on the pseudonyms.
    kinds, sizes = np.unique(np.column_stack([counts, is_excluded]), axis=0, return_counts=True)
    rated = kinds[:, :-1].astype(float)
    lost = rated * kinds[:, -1:]
    shuffles = (
        rng.multivariate_hypergeometric(sizes, excluded, DRAWS_AT_ONCE, method="count") for _ in range(rounds)
    )
    shuffled = np.concatenate([drawn @ rated for drawn in shuffles])
    resampled = rng.multinomial(people, sizes / people, DRAWS_AT_ONCE)

    gaps = _gaps(sizes @ lost, sizes @ rated)
    as_hard = (_gaps(shuffled, sizes @ rated) >= gaps - 1e-9).sum(axis=0)
    lows, highs = np.nanquantile(_gaps(resampled @ lost, resampled @ rated), [0.025, 0.975], axis=0)
    covers = f"{len(blocks):,} blocks by {people:,} participants, {excluded:,} of them excluded"
    candidates = (
        Finding(HIT_HARDER, {"side": str(side)}, gap, low, high, (1 + count) / (1 + len(shuffled)), covers)
        for side, gap, low, high, count in zip(counts.columns, gaps, lows, highs, as_hard, strict=True)
    )
    return as_family("every side", candidates)


def _gaps(lost: NDArray[np.float64], rated: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each side's share lost, less the others'. NaN where a draw has nobody on one of the two."""
    others_lost, others_rated = (each.sum(axis=-1, keepdims=True) - each for each in (lost, rated))
    with np.errstate(invalid="ignore"):
        return lost / rated - others_lost / others_rated
