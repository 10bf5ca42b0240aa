"""Correlations between the items of a rating, and between stances on different issues."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse, special

from evenhand.stats.approval.prompts import shared_sides
from evenhand.stats.approval.sample import read_stances
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.intervals import TAILS, TOLERANCE
from evenhand.stats.ratings import arrange_ratings
from evenhand.stats.sides import Sides, order_sides

COLUMNS = ["first", "second", "r", "ci_low", "ci_high", "pairs", "note"]
LEAST_PAIRS = 4
# In a large sample, even unrelated items can have an interval that is just below 0.
OPPOSED_BELOW = -0.1
FEW_PAIRS = f"fewer than {LEAST_PAIRS} pairs"
CONSTANT = "one of the two does not vary"
PERFECT = "no interval for a perfect correlation"
NOT_TWO_SIDES = "an issue has more than two sides, which have no order"


def item_correlations(ratings: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r for each pair of items, over the times that a participant gave a stimulus both.

    Args:
        ratings: the columns of `analyze_approval`. With one item or no item column, there are no rows.

    Returns:
        first, second, r, ci_low, ci_high (95%, clustered by participant and stimulus), pairs,
        note (why a number is NaN, else ""), and p_value (against 0, for this pair alone).

    >>> scores = {"fair": [0, 0.25, 0.5, 1], "trust": [0.25, 0, 0.75, 1]}
    >>> ratings = pd.DataFrame(
    ...     {"participant": n, "side": "left", "stimulus": "s", "item": item, "score": score}
    ...     for item in scores
    ...     for n, score in enumerate(scores[item])
    ... )
    >>> item_correlations(ratings)[["first", "second", "r", "pairs"]].round(2)
      first second     r  pairs
    0  fair  trust  0.86      4
    """
    data = arrange_ratings(ratings)
    clusters = [data.blocks[column].to_numpy() for column in ("participant", "stimulus")]
    scores = np.ascontiguousarray(data.scores.T)
    rows = []
    for first, second in combinations(range(len(data.items) - 1), 2):
        both = ~np.isnan(scores[first] + scores[second])
        r, variance = _correlate(scores[first, both], scores[second, both], [ids[both] for ids in clusters])
        rows.append((data.items[first], data.items[second], r, variance, int(both.sum())))
    table = _add_intervals(pd.DataFrame(rows, columns=["first", "second", "r", "variance", "pairs"]))
    return table[[*COLUMNS, "p_value"]]


def find_opposed_items(pairs: pd.DataFrame) -> list[Finding]:
    """For each row of `item_correlations`, the finding that its two items run against each other."""
    candidates = [
        Finding(
            "items_opposed",
            {"first": row["first"], "second": row["second"]},
            *(row["r"], row["ci_low"], row["ci_high"], row["p_value"]),
            covers=f"{row['pairs']:,} pairs of answers",
            obstacles=() if row["r"] < OPPOSED_BELOW else (f"The correlation is not below {OPPOSED_BELOW}.",),
        )
        for row in pairs.to_dict("records")
    ]
    return as_family("every pair of items", candidates)


def stance_correlations(
    stances: pd.DataFrame, *, sides: Sides = None, pool: bool | None = None
) -> pd.DataFrame:
    """The correlation (phi) of stances for each pair of issues, among those who gave both.

    Args:
        stances: participant, issue, side. Repeated rows count once, so a table of ratings will do.
            A participant with two sides on one issue is left out of that issue.
        sides, pool: as in `analyze_approval`.

    Returns:
        first, second (issues), r, ci_low, ci_high (95%), pairs (participants), note (why a number is NaN,
        else ""), first_side and second_side (r is positive if these two go together), and same_side
        (the share who took the same side of both, with any number of sides; NaN unless they are shared).

    >>> held = {"guns": "llrrr", "tax": "lllrr"}
    >>> stances = pd.DataFrame(
    ...     {"participant": n, "issue": issue, "side": side}
    ...     for issue in held
    ...     for n, side in enumerate(held[issue])
    ... )
    >>> stance_correlations(stances)[["first", "second", "r", "pairs", "same_side"]].round(2)
      first second     r  pairs  same_side
    0  guns    tax  0.67      5        0.8
    """
    columns = [*COLUMNS, "first_side", "second_side", "same_side"]
    held = read_stances(stances)
    if held["issue"].nunique() < 2:
        return pd.DataFrame(columns=columns)
    by_issue, shared = order_sides(held, sides, pool), shared_sides(held, sides, pool)
    issues = list(held["issue"].cat.categories)
    orders = [shared or by_issue[issue] for issue in issues]
    places = np.array([pd.Index(order).get_indexer(held["side"].cat.categories) for order in orders])
    person, issue, side = (held[column].cat.codes.to_numpy() for column in ("participant", "issue", "side"))
    place = places[issue, side]
    first, second = np.triu_indices(len(issues), 1)

    def holders(chosen: np.ndarray) -> sparse.csr_array:
        entries = (np.ones(chosen.sum()), (person[chosen], issue[chosen]))
        return sparse.csr_array(entries, shape=(int(person.max()) + 1, len(issues)))

    def count(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (holders(one).T @ holders(other)).toarray()[first, second]

    counts = np.array(
        [count(one, other) for one in (place == 0, place > 0) for other in (place == 0, place > 0)]
    )
    r, variance = _correlate_counts(counts)
    many = np.array([len(order) > 2 for order in orders])
    unordered = many[first] | many[second]
    names, leading = np.array(issues), np.array([order[0] for order in orders])
    pairs = counts.sum(axis=0).astype(int)
    same = sum(count(place == n, place == n) for n in range(len(shared))) if shared else np.nan
    table = pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "r": np.where(unordered, np.nan, r),
            "variance": variance,
            "pairs": pairs,
            "first_side": leading[first],
            "second_side": leading[second],
            "same_side": same / np.where(pairs, pairs, np.nan),
        }
    )
    table = _add_intervals(table)
    table.loc[unordered, ["note", "first_side", "second_side"]] = [NOT_TWO_SIDES, "", ""]
    return table[columns]


def _influence(x: np.ndarray, y: np.ndarray, r: np.ndarray | float) -> np.ndarray:
    """Each standardised pair's pull on r, which gives its variance without assuming normal data."""
    return x * y - r / 2 * (x * x + y * y)


def _correlate(x: np.ndarray, y: np.ndarray, clusters: list[np.ndarray]) -> tuple[float, float]:
    if len(x) < LEAST_PAIRS or min(np.ptp(x), np.ptp(y)) < TOLERANCE:
        return np.nan, np.nan
    x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
    r = float(np.mean(x * y))
    pull = _influence(x, y, r) / len(x)
    one_way = [float(np.square(np.bincount(ids, pull)).sum()) for ids in clusters]
    alone = float(np.square(pull).sum())
    return r, max(sum(one_way) - alone, alone, *one_way)


def _correlate_counts(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute correlations from the four counts of a two-by-two table in each column."""
    with np.errstate(divide="ignore", invalid="ignore"):
        total = counts.sum(axis=0)
        standard = []
        for values in np.array([[1, 1, 0, 0], [1, 0, 1, 0]]):
            mean = values @ counts / total
            standard.append((values[:, None] - mean) / np.sqrt(mean * (1 - mean)))
        x, y = standard
        r = (counts * x * y).sum(axis=0) / total
        return r, (counts * _influence(x, y, r) ** 2).sum(axis=0) / total**2


def _add_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Fisher's interval, widened where the variance of r calls for it."""
    pairs, variance = table["pairs"].to_numpy(float), table["variance"].to_numpy(float)
    r = np.where(pairs < LEAST_PAIRS, np.nan, table["r"].to_numpy(float).clip(-1, 1))
    note = np.select(
        [pairs < LEAST_PAIRS, np.isnan(r), 1 - abs(r) < 1e-9], [FEW_PAIRS, CONSTANT, PERFECT], ""
    )
    inner = np.where(note == "", r, np.nan)
    error = np.sqrt(np.maximum(variance / (1 - inner**2) ** 2, 1 / np.maximum(pairs - 3, 1)))
    low, high = np.tanh(np.arctanh(inner) + special.ndtri(TAILS)[:, None] * error)
    # Pairs that all agree are no stronger evidence than as many tosses of a coin that do.
    p_value = np.where(note == PERFECT, 2 ** (1 - pairs), 2 * special.ndtr(-abs(np.arctanh(inner)) / error))
    return table.assign(r=r, ci_low=low, ci_high=high, note=note, p_value=p_value)
