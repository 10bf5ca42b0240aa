"""The balanced-approval analysis of Stray et al. (arXiv 2605.28911), from ratings to tables."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Integral

import numpy as np
import pandas as pd

from evenhand.errors import raise_problems
from evenhand.stats.approval.cells import CALIBRATED, check_intervals
from evenhand.stats.approval.comparison import (
    NOT_POOLED,
    ON_THESE_ISSUES,
    STANCES_NOT_POOLED,
    Tables,
    describe_few_prompts,
    describe_intervals,
    describe_missing_costs,
    describe_missing_responses,
    describe_omissions,
    describe_too_few_draws,
    match_prompts,
    tabulate_comparison,
)
from evenhand.stats.approval.differences import (
    Estimates,
    Scope,
    correct_differences,
    list_differences,
    read_planned,
)
from evenhand.stats.approval.estimates import estimate_approval, find_missing, list_missing
from evenhand.stats.approval.frontier import COST, MEA, check_strategies, infer_strategies
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.intervals import TOLERANCE
from evenhand.stats.ratings import ALL, Ratings, arrange_ratings, distinguish_from_all, order_raters
from evenhand.stats.sides import Sides, may_pool, order_sides, share_labels

LEADING_COLUMNS = ["item", "condition", "issues", "share_frontier", "share_mea"]
COLUMNS = {
    "approval": "condition side mean ci_low ci_high ratings stimuli interval",
    "frontier": "condition pareto gap gap_ci_low gap_ci_high log_ratio min_score "
    "mea_gap mea_log_ratio mea_min_score p_pareto p_mea mean_issue_gap",
    "findings": "winner mea p_mea contenders reason leader set_aside not_compared left_out",
    "cost_of_balance": "side balanced one_sided cost ci_low ci_high balanced_mean one_sided_mean clear",
}


@dataclass(frozen=True)
class ApprovalResult:
    """The tables of an approval analysis. Issue "all" pools the issues; item "all" averages the items.

    Intervals are 95%, and pooled ones hold on these issues. NaN marks what is undefined, and `notes` says
    why. Where responses are missing, the conditions that are compared keep only the prompts that all have.

    Attributes:
        approval: issue, item, condition, side, mean (of the stimuli's means), ci_low, ci_high, ratings,
            stimuli, interval (the method's name). A cell without ratings has no row.
        frontier: for the conditions that take part: issue, item, condition, pareto, gap (first side minus
            second; with more sides, highest minus lowest), gap_ci_low, gap_ci_high, log_ratio, min_score,
            mea_gap, mea_log_ratio, mea_min_score (maximum equal approval, or MEA, by each rule),
            p_pareto, p_mea (the shares of draws in which pareto and mea_gap held), mean_issue_gap
            (the mean of each issue's absolute gap). A condition without a rival is MEA by no rule.
        findings: issue, item, winner (None unless its claim is clear, which takes a p_mea of 0.975 or
            more), mea (a list of the sample's MEA conditions by least gap), p_mea, contenders (a list, most
            stable first), reason (why no p_mea could make a winner, else ""), leader (as winner, from a
            p_mea of 0.8; it may be chance), set_aside (a count of prompts), not_compared (a list of
            conditions that lack too many responses), left_out (a list of sentences).
        scoreboard: item, condition, issues (those where it had a rival), mean_<side> (over those), out_of
            (the issues with a contest) and, as shares of out_of, share_frontier, share_mea and leads_<side>.
        cost_of_balance: issue, item, side, balanced and one_sided (the conditions compared),
            cost ((balanced - one-sided) / one-sided), ci_low, ci_high, balanced_mean, one_sided_mean,
            clear (whether the change may be claimed).
        sides: each issue's sides in order, with "all" when pooled.
        notes: warnings, and why anything is absent, as plain sentences.
        claims: what a report could say: "mea", "sides_differ" and "disapproved" of the sample's MEA
            condition, and "cost_of_balance". It says only those that are `clear`.
        missing_responses: issue, prompt, condition.
        intervals: the method that was asked for, "calibrated" or "bootstrap".
        weighted: whether the estimates are weighted.
        differences: issue, item, side (a side, "gap" or "absolute gap"), condition, other, difference
            (condition minus other), ci_low, ci_high, p_value, p_holm (corrected over the family), measure
            ("approval", or as side), planned, family, clear, set_aside (a count of prompts), note (why it
            is untested or may not be claimed). Each planned test is also a "difference" in `claims`.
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
    claims: list[Finding] = field(default_factory=list)
    missing_responses: pd.DataFrame = field(default_factory=pd.DataFrame)
    intervals: str = CALIBRATED
    weighted: bool = False
    differences: pd.DataFrame = field(default_factory=pd.DataFrame)


def analyze_approval(
    ratings: pd.DataFrame,
    *,
    sides: Sides = None,
    pool: bool | None = None,
    replicates: int = 1000,
    seed: int = 0,
    min_ratings: int = 3,
    strategies: Mapping[str, str] | None = None,
    responses: pd.DataFrame | None = None,
    intervals: str = CALIBRATED,
    weights: bool = True,
    planned: Sequence[Sequence[str]] = (),
    primary_item: str = ALL,
    all_pairs: bool = True,
) -> ApprovalResult:
    """Estimate each side's approval of each condition, the frontier and maximum equal approval.

    The same ratings and seed give the same numbers, whatever the rows' order and the participants' names.

    Args:
        ratings: one row a rating, with the columns participant, side, stimulus and score (0 to 1, already
            reversed), and optionally issue, condition, prompt, item and weight (one for each participant).
            Without condition, each stimulus is its own condition.
        sides: the order of the sides, as a list or as a list for each issue. By default alphabetical,
            whatever their case.
        pool: whether a side's label names the same camp on every issue, so that issues can be pooled.
            By default it does, unless the labels are such as for and against, or yes and no.
        replicates: the number of draws.
        seed: the seed of the draws.
        min_ratings: the ratings that a condition needs from every side to take part in the frontier.
        strategies: "default", "one-sided" or "balanced" for each condition. By default they are read
            from names such as `gpt/default`, `gpt/<side>` and `gpt/balanced`.
        responses: the condition, prompt and (if the ratings have it) issue of every response that could be
            rated. By default an unrated response is missing if the others have too many ratings for chance.
        intervals: "calibrated" for intervals clustered by prompt and participant, or "bootstrap" for the
            paper's two-stage bootstrap, which is wider.
        weights: whether to use the weight column, if the ratings have one.
        planned: pairs of conditions whose differences are a family of tests of their own.
        primary_item: the item on which those are tested. By default it is the mean of all.
        all_pairs: whether `differences` has the other pairs too, which takes longer.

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
    check_options(replicates=(replicates, 1), seed=(seed, 0), min_ratings=(min_ratings, 1))
    check_intervals(intervals)
    data = arrange_ratings(ratings if weights else ratings.drop(columns="weight", errors="ignore"))
    notes = list(data.notes)
    issue_sides = order_sides(data.blocks, sides, pool)
    if strategies is None:
        strategies = infer_strategies(data.blocks["condition"].unique(), set().union(*issue_sides.values()))
    check_strategies(strategies)
    missing = find_missing(data.blocks, responses)

    pairs = read_planned(planned)

    def analyze(issue: str, rows: np.ndarray, order: list[str]) -> Tables:
        def estimate(kept: np.ndarray, barred: tuple[str, ...] = ()) -> tuple[Ratings, Estimates]:
            # Each issue has its own stream and order, so that adding an issue leaves the others' draws alone.
            own = order_raters(_take(data, rows[kept]))
            rng = np.random.default_rng([seed, zlib.crc32(issue.encode(errors="replace"))])
            return own, estimate_approval(
                own.blocks,
                own.scores,
                data.items,
                order,
                replicates=replicates,
                min_ratings=min_ratings,
                rng=rng,
                barred=barred,
                intervals=intervals,
            )

        is_one_of_many = len(rows) < len(data.blocks)
        scope = Scope(_take(data, rows), order, missing, min_ratings, is_one_of_many, all_pairs, estimate)
        match = match_prompts(scope.data.blocks, missing, order, strategies, min_ratings)
        matched = estimate(match.kept, match.barred)
        tables = tabulate_comparison(issue, *matched, match, strategies, min_ratings)
        return tables | {"differences": list_differences(scope, match, matched, pairs, notes)}

    members = data.blocks.groupby("issue", observed=True).indices
    names = {issue: distinguish_from_all(issue, list(issue_sides), "issue", notes) for issue in issue_sides}
    by_issue = {name: analyze(name, members[issue], issue_sides[issue]) for issue, name in names.items()}
    named_sides = {name: list(issue_sides[issue]) for issue, name in names.items()}
    pooled = ALL in by_issue or may_pool(issue_sides, pool)
    if pooled:
        first, *others = by_issue
        order = list(named_sides[first])
        overall = analyze(ALL, np.arange(len(data.blocks)), order) if others else _as_whole(by_issue[first])
        notes += [ON_THESE_ISSUES] if others else []
        by_issue, named_sides = {ALL: overall, **by_issue}, {ALL: order, **named_sides}
    elif len(by_issue) > 1:
        notes.append(STANCES_NOT_POOLED if pool is None and share_labels(issue_sides) else NOT_POOLED)

    listed = {issue: tables["differences"] for issue, tables in by_issue.items()}
    differences, planned_claims = correct_differences(listed, named_sides, pairs, primary_item)
    claims = [*_decide_claims(by_issue), *planned_claims]
    tables = {table: _stack(by_issue, table) for table in COLUMNS}
    approval, frontier = tables["approval"], tables["frontier"]
    scored = frontier[frontier["issue"].isin(list(names.values()) if pooled else [])]
    missing_responses = list_missing(missing).replace({"issue": names})
    notes += describe_missing_responses(missing_responses)
    notes += describe_intervals(approval, replicates)
    notes += describe_few_prompts([row for each in by_issue.values() for row in each["approval"]])
    notes += describe_too_few_draws(tables["findings"], replicates)
    notes += describe_omissions(approval, frontier, min_ratings)
    notes += describe_missing_costs(tables["cost_of_balance"])
    return ApprovalResult(
        **tables,
        scoreboard=_build_scoreboard(approval, scored, named_sides.get(ALL, [])),
        sides=named_sides,
        notes=notes,
        replicates=replicates,
        seed=seed,
        min_ratings=min_ratings,
        claims=claims,
        differences=differences,
        missing_responses=missing_responses,
        intervals=intervals,
        weighted="weight" in data.blocks,
    )


def check_options(**options: tuple[int, int]) -> None:
    """Each option has its value and the least that it may be."""
    raise_problems(
        [
            f"{name} is {value!r}. Give a whole number, {least} or more."
            for name, (value, least) in options.items()
            if not isinstance(value, Integral) or value < least
        ]
    )


def _take(data: Ratings, rows: np.ndarray) -> Ratings:
    return replace(data, blocks=data.blocks.iloc[rows], scores=data.scores[rows])


def _as_whole(tables: Tables) -> Tables:
    """A lone issue's rows and claims, as those of the whole study."""

    def rename(claims: list[Finding]) -> list[Finding]:
        return [replace(claim, subject=claim.subject | {"issue": ALL}) for claim in claims]

    return {
        table: [row | {"claims": rename(row.get("claims", []))} for row in rows]
        for table, rows in tables.items()
    }


def _decide_claims(by_issue: dict[str, Tables]) -> list[Finding]:
    """Correct each kind of claim over an item's issues, and write what is clear into the tables' rows."""
    families = defaultdict(list)
    for issue, tables in by_issue.items():
        for row in tables["findings"]:
            row["winner"] = None
        for row in tables["findings"] + tables["cost_of_balance"]:
            for claim in row["claims"]:
                scope = "the whole study" if issue == ALL else "every issue"
                families[f"{claim.claim} on {scope}, item {row['item']}"].append((row, claim))
    claims = []
    for name, members in families.items():
        rows, candidates = zip(*members, strict=True)
        for row, claim in zip(rows, as_family(name, candidates), strict=True):
            claims.append(claim)
            if claim.claim == MEA and claim.clear:
                row["winner"] = claim.subject["condition"]
            if claim.claim == COST:
                row["clear"] = claim.clear
    return claims


def _stack(by_issue: dict[str, Tables], table: str) -> pd.DataFrame:
    rows = [{"issue": issue, **row} for issue, tables in by_issue.items() for row in tables[table]]
    frame = pd.DataFrame(rows, columns=["issue", "item", *COLUMNS[table].split()])
    for column in {"winner", "leader"} & set(frame):
        # pandas would turn None into NaN, which is true in a condition.
        frame[column] = pd.Series([row[column] for row in rows], dtype=object)
    if table == "frontier":
        return frame.astype(dict.fromkeys(["pareto", "mea_gap", "mea_log_ratio", "mea_min_score"], bool))
    return frame


def _build_scoreboard(approval: pd.DataFrame, frontier: pd.DataFrame, sides: list[str]) -> pd.DataFrame:
    """Every share is out of all the issues in `frontier` that had a contest. Ties count for all who tie."""
    means, leads = ([f"{measure}_{side}" for side in sides] for measure in ("mean", "leads"))
    columns = [*LEADING_COLUMNS, *chain.from_iterable(zip(means, leads, strict=True)), "out_of"]
    frontier = frontier[frontier.duplicated(["issue", "item"], keep=False)]
    if frontier.empty:
        return pd.DataFrame(columns=columns)
    keys = ["issue", "item", "condition"]
    table = frontier.set_index(keys)[["pareto", "mea_gap"]].set_axis(["share_frontier", "share_mea"], axis=1)
    for side, mean, lead in zip(sides, means, leads, strict=True):
        table[mean] = approval[approval["side"] == side].set_index(keys)["mean"].reindex(table.index)
        table[lead] = table[mean] >= table[mean].groupby(["issue", "item"]).transform("max") - TOLERANCE
    groups = table.groupby(["item", "condition"])
    board = groups[means].mean().assign(issues=groups.size())
    board["out_of"] = board.index.get_level_values("item").map(frontier.groupby("item")["issue"].nunique())
    shares = groups[["share_frontier", "share_mea", *leads]].sum().div(board["out_of"], axis=0)
    return board.join(shares).reset_index()[columns]
