"""One comparison of conditions, on one issue or pooled: its rows for each table, and its claims."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from evenhand.stats.common_prompts import Match
from evenhand.stats.cost_of_balance import describe_costs
from evenhand.stats.estimates import Contest, Row
from evenhand.stats.findings import Finding
from evenhand.stats.frontier import describe_frontier
from evenhand.stats.issue_gaps import describe_issue_gaps, dispute_pooled_lead, rank_sides_by_issue
from evenhand.stats.mea import make_claims, state_finding
from evenhand.stats.notes import FEW_STIMULI, state_scope
from evenhand.stats.ratings import Ratings

# Each table's rows. Those of the findings and the costs hold their "claims", not yet corrected as a family.
Tables = dict[str, list[Row]]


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
            state_scope(issues, "these responses"),
            f"A condition has fewer than {FEW_STIMULI} rated responses, which say little about others.",
        ]
    else:
        limits = [state_scope(issues, "prompts like these")]
    if not has_prompts and len(set(stimuli.values())) > 1:
        limits.append("The ratings name no prompts, so the conditions may have answered different ones.")
    return limits
