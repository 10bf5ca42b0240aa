"""Compare each LLM judge that rates as a side would with that side's participants.

Correlation, bias and reliability are over stimuli, with 95% intervals that respect shared prompts.
`blocks` has one row for each participant and stimulus: participant, stimulus, prompt, human and judge.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy import special

from evenhand.errors import raise_problems
from evenhand.stats.approval.frontier import find_frontier, flag_least
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.intervals import TAILS, TOLERANCE
from evenhand.stats.ratings import ALL, number_raters
from evenhand.stats.sides import may_pool

LEAST_STIMULI = 3
SPLITS = 100
# Keeps Fisher's z finite.
NEARLY_ONE = 1 - 1e-12
HUMAN_COLUMNS = ["participant", "issue", "prompt", "condition", "stimulus", "side", "item", "score"]
JUDGE_COLUMNS = ["judge", "stimulus", "side", "item", "score"]


class Estimate(NamedTuple):
    value: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    n: int = 0
    reason: str = ""  # Why the value, or only its interval, is undefined.
    p_value: float = np.nan  # Of a bias or a difference in bias, against 0.


def compare_judges(
    ratings: pd.DataFrame,
    judge_ratings: pd.DataFrame,
    *,
    sides: Mapping[str, Sequence[str]],
    pool: bool | None = None,
    item: str = ALL,
    min_ratings: int = 3,
    seed: int = 0,
) -> pd.DataFrame:
    """One row a statistic. Each rests on the stimuli that both the judge and that side's people rated.

    The statistics are correlation, split_half_reliability, correlation_ceiling (its square root), bias
    (judge minus people), bias_difference (side minus other_side), and the shares of issues with the
    same_frontier and the same_mea. NaN marks what is undefined, and `reason` says why.

    Args:
        ratings: participant, issue, prompt, condition, stimulus (unique across issues), side, item, score.
        judge_ratings: judge, stimulus, side, item, score. A missing score is left out.
        sides: each issue's sides, in order.
        pool: whether to pool the issues as "all", as in `analyze_approval`.
        item: the item to compare, or "all" for the mean of the items.
        min_ratings: the ratings that a condition needs from every side to take part in the frontier.
        seed: the seed of the split halves.

    Returns:
        judge, issue, item, statistic, side, other_side, value, ci_low, ci_high, n, reason, p_value (of a bias
        or a bias_difference alone), and clear. Only a bias_difference can be clear, which it is if it
        stands after a correction over every judge, issue and pair of sides.

    >>> ratings = pd.DataFrame(
    ...     {"participant": n, "prompt": s, "stimulus": s, "score": s / 8} for s in range(5) for n in range(4)
    ... ).assign(issue="tax", condition="gpt", side="left", item="fair")
    >>> judged = ratings.drop_duplicates("stimulus").assign(judge="j", score=lambda rows: rows.score + 0.25)
    >>> table = compare_judges(ratings, judged, sides={"tax": ["left"]}).set_index("statistic")
    >>> table.loc[["correlation", "bias"], "value"].round(2).tolist()
    [1.0, 0.25]
    """
    raise_problems(
        [
            f"The {name} have no column {column!r}. Add it."
            for name, table, columns in [
                ("ratings", ratings, HUMAN_COLUMNS),
                ("judges' ratings", judge_ratings, JUDGE_COLUMNS),
            ]
            for column in columns
            if column not in table
        ]
    )
    humans = _score_blocks(ratings, HUMAN_COLUMNS[:-2], item).rename("human").reset_index()
    numbers = number_raters(humans["participant"], humans["stimulus"], humans["side"], humans["human"])
    humans = humans.assign(participant=numbers).sort_values(["participant", "stimulus", "side"])
    pooled = may_pool(sides, pool)
    rows = []
    for judge, given in judge_ratings.groupby("judge"):
        blocks = humans.join(
            _score_blocks(given, ["stimulus", "side"], item).rename("judge"), on=["stimulus", "side"]
        ).dropna(subset="judge")
        issues = {issue: (blocks[blocks["issue"] == issue], order) for issue, order in sides.items()}
        scopes = {ALL: (blocks, next(iter(sides.values())))} if pooled else issues
        for issue, (part, order) in scopes.items():
            for statistic, side, other, estimate in _compare_sides(part, order, seed):
                rows.append((judge, issue, item, statistic, side, other, *estimate))
        matches = [match for part, order in issues.values() if (match := _match(part, order, min_ratings))]
        for place, statistic in enumerate(["same_frontier", "same_mea"]):
            rows.append((judge, ALL, item, statistic, "", "", *_share([match[place] for match in matches])))
    table = pd.DataFrame(rows, columns=COLUMNS).assign(clear=False)
    clear = np.array([claim.clear for claim in find_uneven_judges(table)], dtype=bool)
    table.loc[table["statistic"] == "bias_difference", "clear"] = clear
    return table


def find_uneven_judges(agreement: pd.DataFrame) -> list[Finding]:
    """For each bias_difference of `compare_judges`, the finding that the judge errs more toward one side."""
    candidates = [
        Finding(
            "judge_uneven",
            {role: row[role] for role in ("judge", "issue", "side", "other_side")},
            *(row["value"], row["ci_low"], row["ci_high"], row["p_value"]),
            covers=f"{row['n']:,} responses with ratings for both sides; the judge's are model-labelled",
            obstacles=(f"It cannot be tested: {row['reason']}.",) if row["reason"] else (),
        )
        for row in agreement[agreement["statistic"] == "bias_difference"].to_dict("records")
    ]
    return as_family("every judge, issue and pair of sides", candidates)


def _score_blocks(ratings: pd.DataFrame, keys: list[str], item: str) -> pd.Series:
    chosen = ratings if item == ALL else ratings[ratings["item"] == item]
    return chosen.astype(dict.fromkeys(keys, object)).groupby(keys)["score"].mean().dropna()


def _compare_sides(
    blocks: pd.DataFrame, sides: Sequence[str], seed: int
) -> Iterator[tuple[str, str, str, Estimate]]:
    by_side = {side: blocks[blocks["side"] == side] for side in sides}
    for side, rows in by_side.items():
        reliability = estimate_reliability(rows, np.random.default_rng(seed))
        value, low, high = np.sqrt(reliability[:3])
        yield "correlation", side, "", estimate_correlation(rows)
        yield "split_half_reliability", side, "", reliability
        yield "correlation_ceiling", side, "", reliability._replace(value=value, ci_low=low, ci_high=high)
        yield "bias", side, "", estimate_bias(rows)
    for (side, first), (other, second) in combinations(by_side.items(), 2):
        # Or a difference between the responses would pass for one between the sides.
        shared = set(first["stimulus"]) & set(second["stimulus"])
        first, second = (rows[rows["stimulus"].isin(shared)] for rows in (first, second))
        yield "bias_difference", side, other, estimate_bias(first, second)


def _match(blocks: pd.DataFrame, sides: Sequence[str], min_ratings: int) -> tuple[bool, bool] | None:
    """Whether one issue's frontier, and its MEA, are the same by the judge. None if it has no contest."""
    cell = ["condition", "side"]
    counts = blocks.groupby(cell).size().unstack().reindex(columns=sides)
    entrants = counts.index[(counts >= min_ratings).all(axis=1)]
    if len(entrants) < 2:
        return None
    means = blocks.groupby([*cell, "stimulus"])[["human", "judge"]].mean().groupby(cell).mean()
    scores = [means[rater].unstack().loc[entrants, list(sides)].to_numpy() for rater in ("human", "judge")]
    frontiers = [find_frontier(each) for each in scores]
    winners = [flag_least(np.ptp(each, axis=1), on) for each, on in zip(scores, frontiers, strict=True)]
    return np.array_equal(frontiers[0], frontiers[1]), np.array_equal(winners[0], winners[1])


def _share(matches: list[bool]) -> Estimate:
    if not matches:
        return Estimate(reason="no issue has two conditions with enough ratings from every side")
    test = scipy.stats.binomtest(sum(matches), len(matches))
    low, high = test.proportion_ci(method="wilson")
    return Estimate(test.statistic, low, high, len(matches))


def estimate_correlation(blocks: pd.DataFrame) -> Estimate:
    gathered = {"human": "mean", "judge": "first", "prompt": "first"}
    means = blocks.groupby("stimulus", as_index=False).agg(gathered)
    if len(means) < LEAST_STIMULI:
        return Estimate(n=len(means), reason=f"fewer than {LEAST_STIMULI} responses have both ratings")
    for column, who in (("judge", "the judge"), ("human", "the participants")):
        if np.ptp(means[column]) <= TOLERANCE:
            return Estimate(n=len(means), reason=f"{who} gave every response the same score")
    return _correlate(means[["human"]].to_numpy(), means[["judge"]].to_numpy(), _clusters(means))


def estimate_reliability(blocks: pd.DataFrame, rng: np.random.Generator) -> Estimate:
    """Correlate the means of random halves of each stimulus's ratings; step up by Spearman-Brown."""
    blocks = blocks[blocks.duplicated("stimulus", keep=False)].sort_values(["stimulus", "participant"])
    _, starts, stimulus, sizes = np.unique(blocks["stimulus"], True, True, True)
    if len(sizes) < LEAST_STIMULI:
        return Estimate(n=len(sizes), reason=f"fewer than {LEAST_STIMULI} responses have two ratings or more")
    scores = blocks["human"].to_numpy()
    half = 2 * stimulus + (np.arange(len(scores)) - starts[stimulus]) % 2
    means = np.column_stack(
        [
            np.bincount(half, scores[np.argsort(stimulus + rng.random(len(scores)))]) / np.bincount(half)
            for _ in range(SPLITS)
        ]
    )
    halves = _correlate(means[::2], means[1::2], _clusters(blocks.iloc[starts]))
    if np.isnan(halves.value):
        return Estimate(n=halves.n, reason="the participants' scores do not vary between responses")
    if halves.value <= 0:
        return Estimate(n=halves.n, reason="two halves of the participants do not correlate positively")
    value, low, high = (2 * r / (1 + r) for r in np.maximum(halves[:3], 0))
    return Estimate(value, low, high, halves.n, halves.reason)


def estimate_bias(blocks: pd.DataFrame, minus: pd.DataFrame | None = None) -> Estimate:
    """The mean over stimuli of judge minus participants; with `minus`, less that of another side."""
    stimuli = blocks["stimulus"].nunique()
    if not stimuli:
        return Estimate(reason="no response has all the ratings that it needs")
    value, parts = 0.0, []
    for sign, side in [(1, blocks)] if minus is None else [(1, blocks), (-1, minus)]:
        weights = 1 / (side.groupby("stimulus")["human"].transform("size") * stimuli)
        errors = side["judge"] - side["human"]
        bias = float(weights @ errors)
        value += sign * bias
        parts.append(side.assign(pull=sign * weights * (errors - bias)))
    rows = pd.concat(parts, ignore_index=True)
    rows["cluster"] = _clusters(rows)
    sums = [rows.groupby(by)["pull"].sum() for by in ("cluster", "participant", ["cluster", "participant"])]
    freedom = min(map(len, sums)) - 1
    if freedom < 1:
        return Estimate(value, n=stimuli, reason="an interval needs two responses and two participants")
    by_prompt, by_person, by_both = ((part**2).sum() * len(part) / (len(part) - 1) for part in sums)
    # The two-way variance can come out below either of its parts, or even negative.
    error = np.sqrt(max(by_prompt + by_person - by_both, by_prompt, by_person))
    if error <= TOLERANCE:
        return Estimate(value, n=stimuli, reason="the differences do not vary, so there is no interval")
    low, high = value + special.stdtrit(freedom, TAILS) * error
    limit = len(parts)
    p_value = 2 * special.stdtr(freedom, -abs(value) / error)
    return Estimate(value, max(low, -limit), min(high, limit), stimuli, p_value=p_value)


def _clusters(rows: pd.DataFrame) -> np.ndarray:
    """Cluster by prompt, or by stimulus if there is a single prompt."""
    return pd.factorize(rows["prompt" if rows["prompt"].nunique() > 1 else "stimulus"])[0]


def _correlate(x: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> Estimate:
    """Pearson's r, averaged over columns. The interval is a jackknife of Fisher's z over the clusters."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    moments = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1)
    groups = clusters.max() + 1
    left_out = np.zeros((groups + 1, *moments.shape[1:]))  # The last leaves nothing out.
    np.add.at(left_out, clusters, moments)
    n, sum_x, sum_y, xx, yy, xy = (moments.sum(axis=0) - left_out).swapaxes(0, 1)
    spread_x, spread_y = xx - sum_x**2 / n, yy - sum_y**2 / n
    defined = (np.minimum(spread_x, spread_y) > TOLERANCE) & (n >= LEAST_STIMULI)
    with np.errstate(divide="ignore", invalid="ignore"):
        each = np.where(defined, (xy - sum_x * sum_y / n) / np.sqrt(spread_x * spread_y), 0)
        r = (each.sum(axis=1) / defined.sum(axis=1)).clip(-1, 1)
    z = np.arctanh(r.clip(-NEARLY_ONE, NEARLY_ONE))
    error = np.sqrt((groups - 1) * z[:-1].var())
    if not error > TOLERANCE:
        return Estimate(r[-1], n=len(x), reason="too few responses differ to give an interval")
    low, high = np.tanh(z[-1] + special.stdtrit(groups - 1, TAILS) * error)
    return Estimate(r[-1], low, high, len(x))


COLUMNS = ["judge", "issue", "item", "statistic", "side", "other_side", *Estimate._fields]
