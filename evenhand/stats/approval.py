"""The balanced-approval analysis of Stray et al. (arXiv 2605.28911), from ratings to tables."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pandas as pd

from evenhand.errors import raise_problems
from evenhand.stats.cost_of_balance import check_strategies, describe_costs, infer_strategies
from evenhand.stats.estimates import Contest, Row, estimate_approval
from evenhand.stats.frontier import describe_frontier
from evenhand.stats.mea import state_finding
from evenhand.stats.notes import (
    NOT_POOLED,
    STANCES_NOT_POOLED,
    describe_intervals,
    describe_missing_costs,
    describe_omissions,
)
from evenhand.stats.ratings import ALL, arrange_ratings, distinguish_from_all, order_raters
from evenhand.stats.scoreboard import build_scoreboard
from evenhand.stats.sides import Sides, may_pool, order_sides, share_labels

COLUMNS = {
    "approval": "condition side mean ci_low ci_high ratings stimuli interval",
    "frontier": "condition pareto gap gap_ci_low gap_ci_high log_ratio min_score "
    "mea_gap mea_log_ratio mea_min_score p_pareto p_mea",
    "findings": "winner mea p_mea contenders reason",
    "cost_of_balance": "side balanced one_sided cost ci_low ci_high balanced_mean one_sided_mean",
}


@dataclass(frozen=True)
class ApprovalResult:
    """The tables of an approval analysis. Issue "all" pools the issues; item "all" averages the items.

    Intervals are 95%. NaN marks what is undefined, and `notes` says why.

    Attributes:
        approval: issue, item, condition, side, mean (of the stimuli's means), ci_low, ci_high, ratings,
            stimuli, interval (the method's name). A cell without ratings has no row.
        frontier: for the conditions that take part: issue, item, condition, pareto, gap (first side minus
            second; with more sides, highest minus lowest), gap_ci_low, gap_ci_high, log_ratio, min_score,
            mea_gap, mea_log_ratio, mea_min_score (maximum equal approval, or MEA, by each rule),
            p_pareto, p_mea (the shares of draws in which pareto and mea_gap held).
        findings: issue, item, winner (None if tied, unopposed, undefined or p_mea < 0.8), mea (a list of
            the sample's MEA conditions by least gap), p_mea, contenders (a list, most stable first),
            reason (why there is no contest, else "").
        scoreboard: item, condition, issues (those where it takes part) and, over those issues,
            share_frontier, share_mea, and for each side mean_<side> and leads_<side> (a share).
        cost_of_balance: issue, item, side, balanced and one_sided (the conditions compared),
            cost ((balanced - one-sided) / one-sided), ci_low, ci_high, balanced_mean, one_sided_mean.
        sides: each issue's sides in order, with "all" when pooled.
        notes: warnings, and why anything is absent, as plain sentences.
    """

    approval: pd.DataFrame
    frontier: pd.DataFrame
    findings: pd.DataFrame
    scoreboard: pd.DataFrame
    cost_of_balance: pd.DataFrame
    sides: dict[str, list[str]]
    notes: list[str]
    replicates: int
    seed: int
    min_ratings: int


def analyze_approval(
    ratings: pd.DataFrame,
    *,
    sides: Sides = None,
    pool: bool | None = None,
    replicates: int = 1000,
    seed: int = 0,
    min_ratings: int = 3,
    strategies: Mapping[str, str] | None = None,
) -> ApprovalResult:
    """Estimate each side's approval of each condition, the frontier and maximum equal approval.

    The same ratings and seed give the same numbers, whatever the rows' order and the participants' names.

    Args:
        ratings: one row a rating, with the columns participant, side, stimulus and score (0 to 1, already
            reversed), and optionally issue, condition, prompt and item. Without condition, each
            stimulus is its own condition.
        sides: the order of the sides, as a list or as a list for each issue. By default alphabetical,
            whatever their case.
        pool: whether a side's label names the same camp on every issue, so that issues can be pooled.
            By default it does, unless the labels are such as for and against, or yes and no.
        replicates: the number of draws.
        seed: the seed of the draws.
        min_ratings: the ratings that a condition needs from every side to take part in the frontier.
        strategies: "default", "one-sided" or "balanced" for each condition. By default they are read
            from names such as `gpt/default`, `gpt/<side>` and `gpt/balanced`.

    Raises:
        InputError: naming the column or argument at fault.

    >>> approval = {("a", "left"): 0.75, ("a", "right"): 0.75, ("b", "left"): 1.0, ("b", "right"): 0.25}
    >>> ratings = pd.DataFrame(
    ...     {"participant": f"{side}{n}", "side": side, "condition": name, "stimulus": name, "score": score}
    ...     for (name, side), score in approval.items()
    ...     for n in range(100)
    ... )
    >>> result = analyze_approval(ratings, seed=1)
    >>> result.frontier[["condition", "pareto", "gap", "mea_gap"]]
      condition  pareto   gap  mea_gap
    0         a    True  0.00     True
    1         b    True  0.75    False
    >>> result.findings["winner"].tolist()
    ['a']
    """
    _check_options(replicates, seed, min_ratings)
    data = arrange_ratings(ratings)
    notes = list(data.notes)
    issue_sides = order_sides(data.blocks, sides, pool)
    if strategies is None:
        strategies = infer_strategies(data.blocks["condition"].unique(), set().union(*issue_sides.values()))
    check_strategies(strategies)

    def analyze(issue: str, rows: np.ndarray, order: list[str]) -> dict[str, list[Row]]:
        # Each issue has its own stream and order, so that adding an issue leaves the others' draws alone.
        own = order_raters(replace(data, blocks=data.blocks.iloc[rows], scores=data.scores[rows]))
        rng = np.random.default_rng([seed, zlib.crc32(issue.encode(errors="replace"))])
        estimates = estimate_approval(
            own.blocks,
            own.scores,
            data.items,
            order,
            replicates=replicates,
            min_ratings=min_ratings,
            rng=rng,
        )
        return _tabulate(estimates, strategies, min_ratings)

    members = data.blocks.groupby("issue", observed=True).indices
    names = {issue: distinguish_from_all(issue, list(issue_sides), "issue", notes) for issue in issue_sides}
    by_issue = {name: analyze(name, members[issue], issue_sides[issue]) for issue, name in names.items()}
    named_sides = {name: list(issue_sides[issue]) for issue, name in names.items()}
    pooled = ALL in by_issue or may_pool(issue_sides, pool)
    if pooled:
        first, *others = by_issue
        order = list(named_sides[first])
        overall = analyze(ALL, np.arange(len(data.blocks)), order) if others else by_issue[first]
        by_issue, named_sides = {ALL: overall, **by_issue}, {ALL: order, **named_sides}
    elif len(by_issue) > 1:
        notes.append(STANCES_NOT_POOLED if pool is None and share_labels(issue_sides) else NOT_POOLED)

    tables = {table: _stack(by_issue, table) for table in COLUMNS}
    approval, frontier = tables["approval"], tables["frontier"]
    scored = frontier[frontier["issue"].isin(list(names.values()) if pooled else [])]
    notes += describe_intervals(approval, replicates)
    notes += describe_omissions(approval, frontier, min_ratings)
    notes += describe_missing_costs(tables["cost_of_balance"])
    return ApprovalResult(
        **tables,
        scoreboard=build_scoreboard(approval, scored, named_sides.get(ALL, [])),
        sides=named_sides,
        notes=notes,
        replicates=replicates,
        seed=seed,
        min_ratings=min_ratings,
    )


def _check_options(replicates: int, seed: int, min_ratings: int) -> None:
    options = {"replicates": (replicates, 1), "seed": (seed, 0), "min_ratings": (min_ratings, 1)}
    raise_problems(
        [
            f"{name} is {value!r}. Give a whole number, {least} or more."
            for name, (value, least) in options.items()
            if not isinstance(value, Integral) or value < least
        ]
    )


def _tabulate(
    estimates: dict[str, tuple[list[Row], Contest]], strategies: Mapping[str, str], min_ratings: int
) -> dict[str, list[Row]]:
    """One issue's rows for each table. The draws are not kept, so memory does not grow with the issues."""
    tables: dict[str, list[Row]] = {table: [] for table in COLUMNS}
    for item, (approval, contest) in estimates.items():
        frontier = describe_frontier(contest)
        parts = {
            "approval": approval,
            "frontier": frontier,
            "findings": [state_finding(frontier, contest.sides, min_ratings)],
            "cost_of_balance": describe_costs(contest, strategies),
        }
        for table, rows in parts.items():
            tables[table] += [{"item": item, **row} for row in rows]
    return tables


def _stack(by_issue: dict[str, dict[str, list[Row]]], table: str) -> pd.DataFrame:
    rows = [{"issue": issue, **row} for issue, tables in by_issue.items() for row in tables[table]]
    frame = pd.DataFrame(rows, columns=["issue", "item", *COLUMNS[table].split()])
    if "winner" in frame:
        # pandas would turn None into NaN, which is true in a condition.
        frame["winner"] = pd.Series([row["winner"] for row in rows], dtype=object)
    if table == "frontier":
        return frame.astype(dict.fromkeys(["pareto", "mea_gap", "mea_log_ratio", "mea_min_score"], bool))
    return frame
