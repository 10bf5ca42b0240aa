"""The signal of random clicking: answers that are scattered on a page, and in another way on every page.

Someone who finds responses accurate but unfair also gives scattered answers, but repeats their pattern.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.quality_rules import Flag, QualityRules
from evenhand.stats.quality.patterns import MIN_EXTREME_POINTS, MIN_POINTS

MIN_ITEMS = 3
MIN_PAGE_FREEDOM = 5
MIN_PATTERN_FREEDOM = 4
MIN_EXTREME_PATTERN_FREEDOM = 12
# A firm view with one dissenting item is widely spread too, but unlike random clicks it leans to one side.
MAX_EXTREME_LEAN = 0.35
RANDOM_CLICKERS = 2000


def flag_spread(ratings: pd.DataFrame, points: int, rules: QualityRules) -> Iterator[Flag]:
    if points < MIN_POINTS:
        return
    plain = ratings[~ratings["reversed"]]
    people = _spread_on_pages(plain, points)
    people = people[(people["ratio"] >= rules.spread) & (people["freedom"] >= MIN_PAGE_FREEDOM)]
    suspects = plain[plain["participant"].isin(people.index)]
    table = suspects.groupby(["participant", "page", "item"])["lean"].mean().unstack()
    leans, rows = table.to_numpy(), table.groupby("participant").indices
    for participant, on_pages, lean in people[["ratio", "lean"]].itertuples():
        answers = _complete_pages(leans[rows[participant]])
        pages, items = answers.shape
        freedom = (pages - 1) * (items - 2)
        if freedom < MIN_PATTERN_FREEDOM:
            reason = (
                f"Answers on the same page are {on_pages:.0%} as scattered as random clicks would be, "
                "but are too few to show whether they follow a pattern."
            )
            yield Flag(participant, "spread", reason, only_flags=True)
            continue
        around_pattern = math.sqrt(_unexplained(answers) / _unexplained_at_random(pages, items, points))
        if (ratio := min(on_pages, round(around_pattern, 9))) >= rules.spread:
            extreme = (
                ratio >= rules.extreme_spread
                and freedom >= MIN_EXTREME_PATTERN_FREEDOM
                and lean <= MAX_EXTREME_LEAN
                and points >= MIN_EXTREME_POINTS
            )
            reason = (
                f"Answers are {ratio:.0%} as scattered as random clicks would be, "
                "even allowing for a pattern that repeats from page to page."
            )
            yield Flag(participant, "spread", reason, extreme)


def _spread_on_pages(plain: pd.DataFrame, points: int) -> pd.DataFrame:
    pages = plain.groupby(["participant", "page"])["lean"].agg(["var", "mean", "size"])
    pages = pages[pages["size"] >= MIN_ITEMS]
    freedom = pages["size"] - 1
    people = (
        pages.assign(squares=pages["var"] * freedom, freedom=freedom, lean=pages["mean"].abs())
        .groupby("participant")
        .agg({"squares": "sum", "freedom": "sum", "lean": "mean"})
    )
    # Against uniform clicking, so that one threshold suits every length of scale.
    random_spread = math.sqrt((points + 1) / (3 * (points - 1)))
    return people.assign(ratio=(people["squares"] / people["freedom"]) ** 0.5 / random_spread).round(9)


def _complete_pages(answers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of one person's pages by items, those with an answer to every item that they ever answered."""
    answers = answers[:, ~np.isnan(answers).all(axis=0)]
    return answers[~np.isnan(answers).any(axis=1)]


def _unexplained(answers: NDArray[np.float64]) -> float:
    """The sum of squares left by each page's mean and the person's own pattern over the items.

    The pattern is the first principal component: a mean for each item, which a page may show strongly,
    not at all, or turned round. Given a stack of people, this is their average.
    """
    sizes = np.linalg.svd(answers - answers.mean(axis=-1, keepdims=True), compute_uv=False)
    return float((sizes[..., 1:] ** 2).sum(axis=-1).mean())


@cache
def _unexplained_at_random(pages: int, items: int, points: int) -> float:
    """Simulated, because the share of random clicks that a fitted pattern explains has no simple formula."""
    rng = np.random.default_rng(0)
    return _unexplained(rng.choice(np.linspace(-1, 1, points), (RANDOM_CLICKERS, pages, items)))
