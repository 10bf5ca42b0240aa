"""The analysis of pairwise votes, from votes to tables."""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evenhand.stats.approval.comparison import FEW_REPLICATES
from evenhand.stats.approval.differences import read_planned
from evenhand.stats.approval.estimates import Contest, Row
from evenhand.stats.approval.frontier import describe_issue_gaps, dispute_pooled_lead
from evenhand.stats.approval.result import COLUMNS as APPROVAL_COLUMNS
from evenhand.stats.approval.result import check_options
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.ratings import ALL
from evenhand.stats.sides import Sides, may_pool, order_sides
from evenhand.stats.votes import comparison
from evenhand.stats.votes.comparison import MEA, Group
from evenhand.stats.votes.planned import claim_planned, tabulate_planned
from evenhand.stats.votes.table import LEFT, RIGHT, arrange_votes, name_apart

RELATIVE = "Win rates are relative to the other conditions, and say nothing of absolute approval."
NO_PROMPTS = "The votes name no prompts, so the intervals allow only for participants and may be too narrow."
FEW_CLUSTERS = 5
COLUMNS = {
    "strengths": "side condition strength ci_low ci_high win_rate votes "
    "win_rate_ci_low win_rate_ci_high reason",
    "ties": "side votes participants ties tie_parameter",
    "win_rates": "condition side win_rate ci_low ci_high votes",
    "frontier": APPROVAL_COLUMNS["frontier"],
    "findings": "winner leader mea p_mea contenders reason not_compared",
}
Tables = dict[str, list[Row]]


@dataclass(frozen=True)
class VotesResult:
    """The tables of an analysis of votes. Issue "all" is the whole study, and side "all" is everyone.

    Win rates are relative to the other conditions, and say nothing of absolute approval. Intervals are 95%.

    Attributes:
        strengths: issue, side, condition, strength (natural log, centred on 0), ci_low, ci_high, win_rate
            (against a rival of strength 0, with a tie as half), votes, win_rate_ci_low, win_rate_ci_high,
            reason (why the numbers are NaN, else "").
        ties: issue, side, votes, participants, ties, tie_parameter (0 without ties).
        win_rates: for the conditions in the frontier table, against their average: issue, condition, side,
            win_rate, ci_low, ci_high, votes. They equal those in `strengths` unless a condition is left out.
        frontier: as `ApprovalResult.frontier`, on the win rates. p_mea counts the draws with a lone MEA.
        findings: issue, winner, leader, mea, p_mea, contenders, reason and not_compared, as in
            `ApprovalResult.findings`. It is empty without sides.
        sides: each issue's sides in order, with "all" when pooled. A lone issue is "all".
        claims: "strongest" and "left_place", of everyone's votes, and "vote_mea" and "vote_sides_differ".
        limits: what the results do not cover, as sentences.
        notes: what was left out, and warnings.
        differences: for the planned comparisons: issue, side, condition, other, difference (in strength),
            ci_low, ci_high, p_value, p_holm (over all the rows), clear, note. They are in `claims` too.
    """

    strengths: pd.DataFrame
    ties: pd.DataFrame
    win_rates: pd.DataFrame
    frontier: pd.DataFrame
    findings: pd.DataFrame
    sides: dict[str, list[str]]
    claims: list[Finding]
    limits: list[str]
    notes: list[str]
    differences: pd.DataFrame


def analyze_comparisons(
    votes: pd.DataFrame,
    *,
    sides: Sides = None,
    pool: bool | None = None,
    replicates: int = 1000,
    seed: int = 0,
    min_votes: int = 3,
    planned: Sequence[Sequence[str]] = (),
) -> VotesResult:
    """Fit Davidson's model to pairwise votes, for everyone and for each side, and find the frontier.

    Args:
        votes: one row a vote, with the columns participant, left and right (the conditions) and winner
            ("left", "right" or "tie"), and optionally side, prompt and issue.
        sides, pool: the sides' order, and whether issues can be pooled, as in `analyze_approval`.
        replicates, seed: the number of draws behind the frontier's shares and gaps, and their seed.
        min_votes: the votes that a condition needs from every side to take part in the frontier.
        planned: pairs of conditions whose strengths are compared, for everyone and for each side.

    Raises:
        InputError: naming the column or argument at fault.

    >>> winners = ["left"] * 60 + ["right"] * 15 + ["tie"] * 25
    >>> votes = pd.DataFrame({"participant": range(100), "left": "a", "right": "b", "winner": winners})
    >>> analyze_comparisons(votes).strengths[["side", "condition", "strength", "win_rate"]].round(2)
      side condition  strength  win_rate
    0  all         a      0.69      0.62
    1  all         b     -0.69      0.38
    """
    check_options(replicates=(replicates, 1), seed=(seed, 0), min_votes=(min_votes, 1))
    notes: list[str] = []
    table = arrange_votes(votes, notes)
    limits = _describe_limits(table, has_prompts="prompt" in votes)
    table, named_sides = _name_sides(table, sides, pool, notes)
    tables: Tables = defaultdict(list)

    def fit(issue: str, side: str, rows: pd.DataFrame, conditions: list[str]) -> Group:
        group, place = comparison.fit_group(rows, conditions), {"issue": issue, "side": side}
        tables["strengths"] += [place | row for row in comparison.describe_strengths(group)]
        tables["ties"].append(place | comparison.describe_ties(group))
        return group

    everyone = fit(ALL, ALL, table, _list_conditions(table))
    nan = math.nan
    evidence = Finding("", {}, nan, nan, nan, nan, f"{len(table):,} votes", tuple(limits))
    left_place, obstacles = comparison.claim_left_place(everyone, evidence)
    evidence = replace(evidence, obstacles=obstacles)

    issues: list[Contest] = []
    tested = {(ALL, ALL): everyone}
    # The whole study comes last, because its lead is checked against the issues' own gaps.
    for issue in sorted(named_sides, key=lambda issue: issue == ALL):
        rows = table if issue == ALL else table[table["issue"] == issue]
        conditions = _list_conditions(rows)
        groups = {
            side: fit(issue, side, rows[rows["side"] == side], conditions) for side in named_sides[issue]
        }
        if issue == ALL or ALL not in named_sides:
            tested |= {(issue, side): group for side, group in groups.items()}
        rng = np.random.default_rng([seed, zlib.crc32(issue.encode(errors="replace"))])
        contest, win_rates = comparison.hold_contest(groups, replicates, min_votes, rng)
        frontier = comparison.describe_frontier(contest)
        own = replace(evidence, subject={"issue": issue}, covers=f"{(rows['side'] != '').sum():,} votes")
        if issue == ALL and issues and frontier:
            frontier, disputes = _check_against_issues(contest, frontier, issues)
            own = replace(own, obstacles=own.obstacles + disputes)
        issues.append(replace(contest, draws=np.empty(0)))
        finding = comparison.judge_contest(contest, frontier, groups, own, min_votes)
        for name, found in {"win_rates": win_rates, "frontier": frontier, "findings": [finding]}.items():
            tables[name] += [{"issue": issue} | row for row in found]

    strongest = comparison.claim_strongest(everyone, evidence, min_votes, beside_mea=bool(tables["frontier"]))
    differing = claim_planned(tested, read_planned(planned), evidence, min_votes)
    claims = [*strongest, left_place, *_decide_claims(tables["findings"]), *differing]
    if named_sides and replicates < FEW_REPLICATES:
        notes.append(f"Warning: with fewer than {FEW_REPLICATES} replicates, shares of draws are rough.")
    frames = {name: _stack(tables[name], columns.split()) for name, columns in COLUMNS.items()}
    frames["differences"] = tabulate_planned(differing)
    return VotesResult(**frames, sides=named_sides, claims=claims, limits=limits, notes=notes)


def _list_conditions(votes: pd.DataFrame) -> list[str]:
    return sorted({*votes[LEFT].unique(), *votes[RIGHT].unique()})


def _name_sides(
    table: pd.DataFrame, sides: Sides, pool: bool | None, notes: list[str]
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The votes and each issue's sides, under the names that the tables give them."""
    ordered = order_sides(table[table["side"] != ""], sides, pool)
    labels = name_apart(sorted(set().union(*ordered.values())), "side", notes)
    named = {issue: [labels[side] for side in order] for issue, order in ordered.items()}
    table = table.replace({"side": labels}) if ALL in labels else table
    if len(named) < 2:
        return table, {ALL: named[min(named)]} if named else {}
    issues = name_apart(sorted(named), "issue", notes)
    whole = {ALL: named[min(named)]} if may_pool(ordered, pool) else {}
    table = table.replace({"issue": issues}) if ALL in issues else table
    return table, whole | {name: named[issue] for issue, name in issues.items()}


def _describe_limits(table: pd.DataFrame, *, has_prompts: bool) -> list[str]:
    limits = [RELATIVE] if has_prompts else [RELATIVE, NO_PROMPTS]
    for noun in ("participant", "prompt") if has_prompts else ("participant",):
        if (total := table[noun].nunique()) < FEW_CLUSTERS:
            those = f"one {noun}, which says" if total == 1 else f"{total} {noun}s, which say"
            limits.append(f"The votes come from {those} little about others.")
    if table["issue"].nunique() > 1:
        limits.append("The results hold on these issues, and may not on others.")
    return limits


def _check_against_issues(
    contest: Contest, frontier: list[Row], issues: list[Contest]
) -> tuple[list[Row], tuple[str, ...]]:
    """The pooled frontier with the mean of the issues' gaps, and a sentence if those dispute its leader."""
    in_order = [pd.DataFrame(np.sort(each.means, axis=1), each.conditions) for each in issues]
    ranked = pd.concat(in_order).groupby(level=0).mean()
    frontier = describe_issue_gaps(frontier, ranked)
    if any(row["mea_gap"] and row["condition"] not in ranked.index for row in frontier):
        return frontier, ("No single issue has enough votes to show that the pooled gap holds within it.",)
    return frontier, dispute_pooled_lead(contest, frontier, ranked)


def _decide_claims(findings: list[Row]) -> list[Finding]:
    """Correct each kind of claim over the issues, and write the clear winners into the rows."""
    families = defaultdict(list)
    for row in findings:
        for claim in row["claims"]:
            scope = "the whole study" if row["issue"] == ALL else "every issue"
            families[f"{claim.claim} on {scope}"].append((row, claim))
    claims = []
    for name, members in families.items():
        rows, candidates = zip(*members, strict=True)
        for row, claim in zip(rows, as_family(name, candidates), strict=True):
            claims.append(claim)
            if claim.claim == MEA and claim.clear:
                row["winner"] = claim.subject["condition"]
    return claims


def _stack(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    rows = sorted(rows, key=lambda row: row["issue"] != ALL)
    frame = pd.DataFrame(rows, columns=["issue", *columns])
    for column in {"winner", "leader"} & set(columns):
        # pandas would turn None into NaN, which is true in a condition.
        frame[column] = pd.Series([row[column] for row in rows], dtype=object)
    return frame
