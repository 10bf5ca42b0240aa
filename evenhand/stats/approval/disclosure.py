"""Chooses the ratings that a group's results may rest on, so that no subtraction reveals a smaller group.

A report gives each total, so a total less its groups is the mean of whoever was left out. Those left out
must therefore be nobody, or five people or more. Leaving out a few more people does that at far less cost
than hiding a second group.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from evenhand.stats.approval.sample import SMALLEST_GROUP


def choose_publishable(blocks: pd.DataFrame, is_rated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark what may enter an issue's results by group, and what may enter the pooled ones.

    `is_rated` and both results have a row for each block, and a column for each item.
    """
    issues, groups = (blocks[column].cat.codes.to_numpy() for column in ("issue", "group"))
    # People are numbered by their ratings, which must not decide who is left out. Nor may the report's
    # seed, or two reports could be subtracted.
    numbers = blocks["participant"].to_numpy()
    people = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers]
    by_issue, pooled = np.zeros_like(is_rated), np.zeros_like(is_rated)
    for members in blocks.groupby(["condition", "side"], observed=True).indices.values():
        for item in range(is_rated.shape[1]):
            rows = np.asarray(members)[is_rated[members, item]]
            for issue in np.unique(issues[rows]):
                own = rows[issues[rows] == issue]
                by_issue[own, item] = _choose(groups[own], people[own])
            rest = rows[~by_issue[rows, item]]
            pooled[rest, item] = _choose_pooled(issues[rest], groups[rest], people[rest])
    return by_issue, by_issue | pooled


def _choose_pooled(issues: np.ndarray, groups: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Of the ratings that no issue shows by group, those that may still enter the pooled means.

    Subtraction gives their sum for each issue, and for each group that is shown.
    """
    barred: list[int] = []
    while (is_shown := _choose(groups, people, barred)).any():
        if not _isolates_few(issues, np.where(is_shown, groups, -1), people):
            break
        shown, sizes = np.unique(groups[is_shown], return_counts=True)
        barred.append(shown[sizes.argmin()])
    return is_shown


def _isolates_few(issues: np.ndarray, groups: np.ndarray, people: np.ndarray) -> bool:
    """Whether too few people remain when some groups are subtracted from the issues that they occur in."""
    rows, columns = (np.unique(each, return_inverse=True)[1] for each in (issues, groups))
    sizes = np.zeros((columns.max() + 1, rows.max() + 1))
    np.add.at(sizes, tuple(np.unique([columns, rows, people], axis=1)[:2]), 1)
    subsets = np.arange(2 ** len(sizes))[:, None] >> np.arange(len(sizes)) & 1
    subtracted = subsets @ sizes
    remaining = ((sizes.sum(axis=0) - subtracted) * (subtracted > 0)).sum(axis=1)
    return bool(((remaining > 0) & (remaining < SMALLEST_GROUP)).any())


def _choose(groups: np.ndarray, people: np.ndarray, barred: Collection[int] = ()) -> np.ndarray:
    """Of one total's ratings, those that may be shown by group."""
    members = {group: np.unique(people[groups == group]) for group in np.unique(groups)}
    large = [group for group in members if len(members[group]) >= SMALLEST_GROUP and group not in barred]
    large.sort(key=lambda group: len(members[group]))
    is_shown = np.isin(groups, large)
    left_out = np.unique(people[~is_shown])
    lacking = SMALLEST_GROUP - len(left_out)
    if not (large and len(left_out) and lacking > 0):
        return is_shown
    if len(spare := np.setdiff1d(members[large[-1]], left_out)) - lacking < SMALLEST_GROUP:
        return is_shown & (groups != large[0])
    return is_shown & ~((groups == large[-1]) & np.isin(people, spare[:lacking]))
