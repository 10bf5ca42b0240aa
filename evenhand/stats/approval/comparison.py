"""Compare conditions on the prompts that all of them answered, with notes on what to distrust."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evenhand.stats.approval.estimates import Contest, Row
from evenhand.stats.approval.frontier import (
    ONE_SIDED,
    describe_costs,
    describe_frontier,
    describe_issue_gaps,
    dispute_pooled_lead,
    make_claims,
    rank_sides_by_issue,
    state_finding,
)
from evenhand.stats.findings import ERROR_RATE, Finding
from evenhand.stats.intervals import BOOTSTRAP, BOOTSTRAP_MINIMUM, PANEL_BOOTSTRAP, T_INTERVAL, WILSON
from evenhand.stats.ratings import ALL, Ratings

LEAST_SHARE_OF_PROMPTS = 0.25
MOST_NAMES = 3
FEW_STIMULI = 3
FEW_PROMPTS = 30  # On real votes, intervals from 10 prompts covered as little as 88%, and from 30, 93%.
FEW_REPLICATES = 200
NOT_POOLED = (
    "There are no pooled results and no scoreboard, because the issues do not share their side labels. "
    "To pool, give every issue the same sides."
)
STANCES_NOT_POOLED = (
    "There are no pooled results and no scoreboard, because sides such as for and against answer each "
    "issue's own question. If each label names one camp throughout, give pool=True."
)
ON_THESE_ISSUES = "Pooled results hold on these issues, and may not on others."
METHOD_NOTES = {
    BOOTSTRAP: "The two-stage bootstrap is conservative: at the size of the PARETO study, "
    "its pooled intervals are about 1.25 to 1.35 times as wide as they need be. "
    "Where its draws are narrower than a t-interval, they are widened to match.",
    PANEL_BOOTSTRAP: "Where participants rated more than two stimuli of a condition on average, "
    "the bootstrap resamples participants as well as stimuli.",
    T_INTERVAL: f"Where a mean rests on fewer than {BOOTSTRAP_MINIMUM} stimuli, prompts or panel members, "
    "its interval is a t-interval, because the bootstrap would be too narrow.",
    WILSON: "Where a mean rests on one stimulus, prompt or participant, or shows no spread, its interval is "
    "Wilson's for a score from 0 to 1. It describes the stimuli that were rated, not others like them.",
}
# Each table's rows. Those of the findings and the costs hold their "claims", not yet corrected as a family.
Tables = dict[str, list[Row]]


@dataclass(frozen=True)
class Match:
    """What one comparison uses. `left_out` and `obstacles` are sentences, as in a `Finding`."""

    kept: np.ndarray  # for each block, whether it counts
    barred: tuple[str, ...] = ()  # conditions that keep their ratings, and take no part
    set_aside: int = 0  # prompts
    left_out: tuple[str, ...] = ()
    obstacles: tuple[str, ...] = ()


def tabulate_comparison(
    issue: str,
    data: Ratings,
    estimates: dict[str, tuple[list[Row], Contest]],
    match: Match,
    strategies: Mapping[str, str],
    min_ratings: int,
) -> Tables:
    """The draws are not kept, so memory does not grow with the issues."""
    sides = next(iter(estimates.values()))[1].sides
    issues = data.blocks["issue"].nunique()
    ranked = rank_sides_by_issue(data.blocks, data.scores, data.items, sides) if issues > 1 else {}
    has_prompts = bool((data.blocks["prompt_name"] != "").any())
    tables: Tables = defaultdict(list)
    for item, (approval, contest) in estimates.items():
        frontier, obstacles = describe_frontier(contest), match.obstacles
        if ranked:
            frontier = describe_issue_gaps(frontier, ranked[item])
            obstacles += dispute_pooled_lead(contest, frontier, ranked[item])
        entrants = set(contest.conditions)
        compared = [row for row in approval if row["condition"] in entrants]
        left_out = (*match.left_out, *_describe_limits(compared, issues, has_prompts))
        covers = f"{sum(row['ratings'] for row in compared):,} ratings" + f" on {issues:,} issues" * (
            issues > 1
        )
        subject, nan = {"issue": issue, "item": item}, math.nan
        evidence = Finding("", subject, nan, nan, nan, nan, covers, left_out, match.obstacles)
        finding = state_finding(frontier, sides, min_ratings, obstacles) | {
            "set_aside": match.set_aside,
            "not_compared": list(match.barred),
            "left_out": list(left_out),
            "claims": make_claims(contest, frontier, replace(evidence, obstacles=obstacles)),
        }
        parts = {
            "approval": approval,
            "frontier": frontier,
            "findings": [finding],
            "cost_of_balance": describe_costs(contest, strategies, evidence),
        }
        for table, rows in parts.items():
            tables[table] += [{"item": item, **row} for row in rows]
    return dict(tables)


def _describe_limits(compared: list[Row], issues: int, has_prompts: bool) -> list[str]:
    stimuli: dict[str, int] = defaultdict(int)
    for row in compared:
        stimuli[row["condition"]] = max(stimuli[row["condition"]], row["stimuli"])
    if not stimuli:
        return []
    if min(stimuli.values()) < FEW_STIMULI:
        limits = [
            _state_scope(issues, "these responses"),
            f"A condition has fewer than {FEW_STIMULI} rated responses, which say little about others.",
        ]
    else:
        limits = [_state_scope(issues, "prompts like these")]
        if (prompts := _fewest_prompts(compared)) < FEW_PROMPTS:
            units = "prompts" if has_prompts else "responses"
            limits.append(f"With only {prompts} {units}, the intervals may be too narrow.")
    if not has_prompts and len(set(stimuli.values())) > 1:
        limits.append("The ratings name no prompts, so the conditions may have answered different ones.")
    return limits


def _fewest_prompts(rows: list[Row]) -> int:
    """The prompts of the condition that has fewest, as rated by the side that rated most of them."""
    prompts: dict[str, int] = defaultdict(int)
    for row in rows:
        prompts[row["condition"]] = max(prompts[row["condition"]], row["prompts"])
    return min(prompts.values())


def describe_few_prompts(approval: list[Row]) -> list[str]:
    if not (few := sum(row["stimuli"] >= FEW_STIMULI and row["prompts"] < FEW_PROMPTS for row in approval)):
        return []
    return [
        f"Warning: {few:,} of {len(approval):,} means rest on fewer than {FEW_PROMPTS} prompts. Their "
        "intervals can be too narrow where a few prompts are unlike the rest. More prompts are the remedy."
    ]


def match_prompts(
    blocks: pd.DataFrame,
    missing: pd.DataFrame,
    sides: list[str],
    strategies: Mapping[str, str],
    min_ratings: int,
) -> Match:
    """Match the conditions of one issue, or of all. `missing` is from `find_missing`."""
    everything = np.ones(len(blocks), bool)
    if not missing.to_numpy().any():
        return Match(everything)
    counts = blocks.groupby(["condition", "side"], observed=True).size().unstack(fill_value=0)
    entrants = counts.index[(counts.reindex(columns=sides, fill_value=0) >= min_ratings).all(axis=1)]
    prompts = pd.MultiIndex.from_frame(blocks[["issue", "prompt_name"]].astype(str))
    contested = blocks["condition"].isin(entrants).to_numpy()
    missing = missing.loc[missing.index.isin(prompts[contested]), list(entrants)]
    if len(entrants) < 2 or not missing.to_numpy().any():
        return Match(everything)

    has_prompts = bool((blocks["prompt_name"] != "").any())
    barred = _find_too_partial(missing, strategies, has_prompts)
    left_out = [f"Not compared, for lack of responses: {_name_some(barred)}."] if barred else []
    missing = missing.drop(columns=list(barred))
    aside, lacking = missing.any(axis=1), _name_some(tuple(missing.columns[missing.any()]))
    if not aside.any():
        return Match(everything, barred, left_out=tuple(left_out))
    if aside.all() or not has_prompts:
        obstacle = (
            "No prompt was answered by every condition, so the prompts may explain any difference."
            if has_prompts
            else f"The issues may explain any difference, because some have no ratings of {lacking}."
        )
        return Match(everything, barred, left_out=tuple(left_out), obstacles=(obstacle,))
    left_out.append(
        f"{aside.sum():,} of {len(aside):,} prompts {'is' if aside.sum() == 1 else 'are'} set aside, "
        f"for lack of a response from {lacking}."
    )
    if whole := aside.groupby(level="issue").all().sum():
        left_out.append(f"That leaves out {whole:,} of the issues altogether.")
    dropped = blocks["condition"].isin(missing.columns).to_numpy() & prompts.isin(missing.index[aside])
    return Match(~dropped, barred, int(aside.sum()), tuple(left_out))


def _find_too_partial(
    missing: pd.DataFrame, strategies: Mapping[str, str], has_prompts: bool
) -> tuple[str, ...]:
    """The conditions that would cost the others too much of their comparison, if two others remain."""
    share_of_issues = (~missing).groupby(level="issue").any().mean()
    # An answer that argues one side exists only on the issues that have that side.
    partial = (share_of_issues < 1) & (missing.columns.map(strategies.get) == ONE_SIDED)
    if has_prompts:
        partial |= (share_of_issues <= 0.5) | ((~missing).mean() < LEAST_SHARE_OF_PROMPTS)
    return tuple(missing.columns[partial]) if (~partial).sum() >= 2 else ()


def _name_some(names: tuple[str, ...]) -> str:
    if len(names) > MOST_NAMES + 1:
        return f"{', '.join(names[:MOST_NAMES])} and {len(names) - MOST_NAMES:,} others"
    return ", ".join(names)


def _state_scope(issues: int, texts: str) -> str:
    on = "these issues" if issues > 1 else "this issue"
    return f"The result holds only on {on}, for {texts} and people like these participants."


def describe_intervals(approval: pd.DataFrame, replicates: int) -> list[str]:
    used = set(approval["interval"])
    notes = [note for method, note in METHOD_NOTES.items() if method in used]
    if few := (approval["stimuli"] < FEW_STIMULI).sum():
        notes.append(
            f"Warning: {few:,} of {len(approval):,} means rest on fewer than {FEW_STIMULI} stimuli. "
            "They say little about how the condition would answer other prompts."
        )
    if replicates < FEW_REPLICATES:
        notes.append(
            f"Warning: with fewer than {FEW_REPLICATES} replicates, intervals and shares of draws are rough."
        )
    return notes


def describe_omissions(approval: pd.DataFrame, frontier: pd.DataFrame, min_ratings: int) -> list[str]:
    notes = []
    rated = len(approval[["issue", "item", "condition"]].drop_duplicates())
    if rated > len(frontier):
        notes.append(
            f"A condition takes part in the frontier only if every side gave it {min_ratings} or more "
            f"ratings, it does not lack too many responses, and there are two or more sides. That leaves out "
            f"{rated - len(frontier):,} of {rated:,} combinations of issue, item and condition."
        )
    if (frontier.groupby(["issue", "item"]).size() == 1).any():
        notes.append(
            "Where only one condition takes part, it is on the frontier only because it has no rival. It "
            "has no maximum equal approval, and the scoreboard leaves that issue out."
        )
    if frontier["log_ratio"].isna().any():
        notes.append("The log ratio is undefined where a side's approval is 0.")
    return notes


def describe_missing_responses(missing: pd.DataFrame) -> list[str]:
    if missing.empty:
        return []
    prompts = len(missing[["issue", "prompt"]].drop_duplicates())
    return [
        f"Prompts to which some condition has no response: {prompts:,}. Conditions are compared on the "
        "prompts that all of them have, and each finding says what it leaves out."
    ]


def describe_too_few_draws(findings: pd.DataFrame, replicates: int) -> list[str]:
    contests = findings[findings["p_mea"].notna() & (findings["issue"] != ALL)]
    needed = round(max(contests["issue"].nunique(), 1) / ERROR_RATE)
    if replicates >= needed:
        return []
    return [f"Warning: the draws are too few to name an issue's winner. Give {needed:,} replicates or more."]


def describe_missing_costs(costs: pd.DataFrame) -> list[str]:
    if costs.empty:
        return [
            "There is no cost of balance: it needs a balanced and a one-sided condition, "
            "each with enough ratings from every side."
        ]
    if costs[["cost", "ci_high"]].isna().any(axis=None):
        return [
            "The cost of balance is undefined where the best one-sided answer scores 0, "
            "and has no upper limit where that score could be 0."
        ]
    return []
