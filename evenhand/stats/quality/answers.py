"""Find signs of careless answering in the pattern of a participant's answers.

Runs and contradictions are found alike when the scale is turned round. The signals
take ratings with `lean`, the raw answer placed from -1 to 1, `points`, the length of its item's scale,
and `page`, the block's place in order. Their argument `points` is the shortest of those lengths.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri

from evenhand.errors import InputError
from evenhand.quality_rules import Flag, QualityRules

# Answers nearer than this to the midpoint take no side: repeating them is ambivalence. It is just under a
# half, so that rounding cannot treat the two ends differently.
CLEAR_LEAN = 0.5 - 1e-9
# With fewer points, careful people who are torn answer much as careless ones do.
MIN_POINTS = 3
MIN_EXTREME_POINTS = 4
MIN_EXTREME_CONTRADICTIONS = 3
# Some careful people agree with opposite statements too, but they vary how strongly.
MIN_SAME_ANSWERS = 0.9
MIN_ANSWERS = 6
SEVERITY = ["extreme", "mixed", "length"]
MIN_ITEMS = 3
MIN_PAGE_FREEDOM = 5
MIN_PATTERN_FREEDOM = 4
MIN_EXTREME_PATTERN_FREEDOM = 12
# A firm view with one dissenting item is widely spread too, but unlike random clicks it leans to one side.
MAX_EXTREME_LEAN = 0.35
RANDOM_CLICKERS = 2000
MIN_PEOPLE_PER_ITEM = 5


def worst_runs(ratings: pd.DataFrame, points: int, rules: QualityRules) -> pd.DataFrame:
    """For each person with a long run of one answer, the most telling one."""
    shown = ratings.sort_values(["participant", "page", "position"])
    counts = shown["position"].notna() & (shown["lean"].abs() >= CLEAR_LEAN)
    # On two scales, the same answer is the nearest one: less than half a step of the coarser scale away.
    half_step = 1 / (shown["points"].clip(upper=shown["points"].shift()) - 1)
    continues = (
        shown["participant"].eq(shown["participant"].shift())
        & (shown["lean"].diff().abs() < half_step - 1e-9)
        & counts.shift(fill_value=False)
    )
    shown = shown.assign(run=(~continues.fillna(False).astype(bool)).cumsum())[counts]
    shown = shown[shown.groupby("run")["run"].transform("size") >= rules.long_run]
    runs = shown.groupby(["participant", "run"])["reversed"].agg(length="size", reversed="sum")
    # Someone with a firm view also repeats one answer, but not across items that say opposite things.
    opposed = runs["reversed"].clip(upper=runs["length"] - runs["reversed"])
    runs["extreme"] = (
        (runs["length"] >= rules.extreme_run)
        & (opposed >= MIN_EXTREME_CONTRADICTIONS)
        & (points >= MIN_EXTREME_POINTS)
    )
    runs["mixed"] = opposed > 0
    if points < MIN_POINTS:
        # With one way to agree, people who agree with most things make long runs too.
        answers = ratings.groupby("participant").size().reindex(runs.index, level="participant")
        runs["mixed"] &= (runs["length"] == answers) & (runs["length"] > rules.extreme_run)
    return runs.sort_values(SEVERITY).groupby("participant").tail(1)


def flag_long_run(runs: pd.DataFrame) -> Iterator[Flag]:
    worst = runs.sort_index().sort_values(SEVERITY)
    for (participant, _), length, reversed_items, extreme, mixed in worst.itertuples():
        among = f", {reversed_items} of them on reversed items" if reversed_items else ""
        reason = f"Gave the same answer {length} times in a row{among}."
        yield Flag(participant, "long_run", reason, extreme, only_flags=not mixed)


def flag_contradiction(ratings: pd.DataFrame, points: int, rules: QualityRules) -> Iterator[Flag]:
    if points < MIN_POINTS:
        return
    leans = ratings.groupby(["participant", "page", "reversed"])["lean"].mean().unstack()
    leans = leans.reindex(columns=[False, True]).dropna()
    contradicts = (leans >= CLEAR_LEAN).all(axis=1) | (leans <= -CLEAR_LEAN).all(axis=1)
    people = contradicts.groupby("participant").agg(["sum", "size"])
    answers = ratings.groupby(["participant", "lean"]).size().groupby("participant").agg(["max", "sum"])
    people["unvaried"] = (answers["max"] / answers["sum"] >= MIN_SAME_ANSWERS) & (
        answers["sum"] >= MIN_ANSWERS
    )
    flagged = people[people["sum"] / people["size"] >= rules.contradiction]
    for participant, count, total, unvaried in flagged.itertuples():
        reason = (
            f"Answered reversed and plain items alike, though they say opposite things, "
            f"on {count} of {total} page{'s' if total > 1 else ''}."
        )
        yield Flag(participant, "contradiction", reason, only_flags=not unvaried)


def flag_spread(ratings: pd.DataFrame, points: int, rules: QualityRules) -> Iterator[Flag]:
    """Flag random clicking: answers that are scattered on a page, and in another way on every page.

    Someone who finds responses accurate but unfair also gives scattered answers, but repeats their pattern.
    """
    if points < MIN_POINTS:
        return
    plain = ratings[~ratings["reversed"]]
    people = _spread_on_pages(plain)
    people = people[(people["ratio"] >= rules.spread) & (people["freedom"] >= MIN_PAGE_FREEDOM)]
    suspects = plain[plain["participant"].isin(people.index)]
    table = suspects.groupby(["participant", "page", "item"])["lean"].mean().unstack()
    leans, rows = table.to_numpy(), table.groupby("participant").indices
    lengths = suspects.groupby("item")["points"].first().reindex(table.columns).to_numpy()
    for participant, on_pages, lean in people[["ratio", "lean"]].itertuples():
        own = leans[rows[participant]]
        answered = ~np.isnan(own).all(axis=0)
        answers = _complete_pages(own[:, answered])
        pages, items = answers.shape
        freedom = (pages - 1) * (items - 2)
        if freedom < MIN_PATTERN_FREEDOM:
            reason = (
                f"Answers on the same page are {on_pages:.0%} as scattered as random clicks would be, "
                "but are too few to show whether they follow a pattern."
            )
            yield Flag(participant, "spread", reason, only_flags=True)
            continue
        at_random = _unexplained_at_random(pages, tuple(map(int, lengths[answered])))
        around_pattern = math.sqrt(_unexplained(answers) / at_random)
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


def _spread_on_pages(plain: pd.DataFrame) -> pd.DataFrame:
    # Against the variance of uniform clicking, so that one threshold suits every length of scale.
    plain = plain.assign(at_random=(plain["points"] + 1) / (3 * (plain["points"] - 1)))
    by_page = plain.groupby(["participant", "page"])
    pages = by_page["lean"].agg(["var", "mean", "size"]).assign(at_random=by_page["at_random"].mean())
    pages = pages[pages["size"] >= MIN_ITEMS]
    freedom = pages["size"] - 1
    people = (
        pages.assign(
            squares=pages["var"] / pages["at_random"] * freedom, freedom=freedom, lean=pages["mean"].abs()
        )
        .groupby("participant")
        .agg({"squares": "sum", "freedom": "sum", "lean": "mean"})
    )
    return people.assign(ratio=(people["squares"] / people["freedom"]) ** 0.5).round(9)


def _complete_pages(answers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Keep one person's pages that have an answer to every item."""
    return answers[~np.isnan(answers).any(axis=1)]


def _unexplained(answers: NDArray[np.float64]) -> float:
    """The sum of squares left by each page's mean and the person's own pattern over the items.

    The pattern is the first principal component: a mean for each item, which a page may show strongly,
    not at all, or turned round. Given a stack of people, this is their average.
    """
    sizes = np.linalg.svd(answers - answers.mean(axis=-1, keepdims=True), compute_uv=False)
    return float((sizes[..., 1:] ** 2).sum(axis=-1).mean())


@cache
def _unexplained_at_random(pages: int, lengths: tuple[int, ...]) -> float:
    """Simulated, because the share of random clicks that a fitted pattern explains has no simple formula."""
    points = np.array(lengths)
    clicks = np.random.default_rng(0).integers(0, points, (RANDOM_CLICKERS, pages, len(points)))
    return _unexplained(2 * clicks / (points - 1) - 1)


def mahalanobis(answers: ArrayLike) -> NDArray[np.float64]:
    """Each row's distance (not squared) from the mean row, under the sample covariance.

    A row with a missing value gets NaN and enters neither mean nor covariance. With fewer than two
    complete rows, all get NaN. Constant and redundant columns add nothing.

    >>> mahalanobis([[1], [2], [3], [None]]).round(2).tolist()
    [1.0, 0.0, 1.0, nan]
    """
    table = np.asarray(answers, dtype=float)
    if table.ndim != 2:
        raise InputError(
            "Mahalanobis distance needs a table: give a row for each person, a column for each item."
        )
    distances = np.full(len(table), np.nan)
    complete = np.isfinite(table).all(axis=1)
    if complete.sum() > 1 and table.shape[1]:
        distances[complete] = np.linalg.norm(_whiten(table[complete]), axis=1)
    return distances


def _whiten(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """The rows along uncorrelated axes of variance 1, as many as the covariance's rank."""
    axes, sizes, _ = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
    rounding = np.linalg.norm(table) * max(table.shape) * np.finfo(float).eps
    return axes[:, sizes > rounding] * np.sqrt(len(table) - 1)


def item_means(ratings: pd.DataFrame) -> pd.DataFrame:
    return ratings.groupby(["participant", "item"])["lean"].mean().unstack()


def flag_outliers(means: pd.DataFrame, rules: QualityRules) -> Iterator[Flag]:
    means = means.dropna().sort_index().sort_index(axis="columns")
    if means.empty or len(means) < MIN_PEOPLE_PER_ITEM * means.shape[1]:
        return
    whitened = _whiten(means.to_numpy())
    distances = pd.Series(np.linalg.norm(whitened, axis=1), index=means.index)
    limit = np.sqrt(chdtri(max(whitened.shape[1], 1), rules.mahalanobis_p))
    for participant, distance in distances[distances > limit].items():
        reason = f"An unusual combination of answers: Mahalanobis distance {distance:.1f}, above {limit:.1f}."
        yield Flag(participant, "mahalanobis", reason, only_flags=True)
