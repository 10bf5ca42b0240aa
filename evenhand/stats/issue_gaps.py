"""Gaps that point opposite ways on different issues cancel when pooled. Their sizes do not."""

import numpy as np
import pandas as pd

from evenhand.stats.estimates import Contest, Row
from evenhand.stats.frontier import find_frontier
from evenhand.stats.intervals import TOLERANCE

MARGIN = 1.645  # standard errors: a one-sided test at 5%


def rank_sides_by_issue(
    blocks: pd.DataFrame, scores: np.ndarray, items: list[str], sides: list[str]
) -> dict[str, pd.DataFrame]:
    """For each item, conditions x ranks: the approval of each issue's lowest side, and so on to its highest,
    averaged over the issues where every side rated the condition."""
    cell = ["issue", "condition", "side"]
    stimuli = pd.DataFrame(scores).groupby([blocks[key] for key in (*cell, "stimulus")], observed=True).mean()
    means = stimuli.groupby(cell, observed=True).mean()
    ranked = {}
    for column, item in enumerate(items):
        by_side = means[column].unstack().reindex(columns=sides).dropna()
        in_order = pd.DataFrame(np.sort(by_side.to_numpy(), axis=1), by_side.index)
        ranked[item] = in_order.groupby("condition", observed=True).mean()
    return ranked


def describe_issue_gaps(frontier: list[Row], ranked: pd.DataFrame) -> list[Row]:
    """The pooled frontier's rows, each with the mean of its issues' absolute gaps."""
    gaps = ranked.max(axis=1) - ranked.min(axis=1)
    return [row | {"mean_issue_gap": gaps.get(row["condition"], np.nan)} for row in frontier]


def dispute_pooled_lead(contest: Contest, frontier: list[Row], ranked: pd.DataFrame) -> tuple[str, ...]:
    """A sentence, if the issues' own gaps put another condition before the one that leads when pooled."""
    leaders = [at for at, row in enumerate(frontier) if row["mea_gap"]]
    if len(leaders) != 1:
        return ()
    first, leader = leaders[0], frontier[leaders[0]]
    if leader["condition"] not in ranked.index:
        return (f"On no single issue did every side rate {leader['condition']}.",)
    # A small gap counts only on a frontier. Pooling can hide a rival behind a leader whose gaps cancel,
    # so the rival stays in unless it is behind on the ranked sides too, and by more than chance.
    points = ranked.reindex(contest.conditions).to_numpy()
    margins = MARGIN * (contest.draws[first] - contest.draws).std(axis=2).max(axis=1)
    stays = (points[first] - points < margins[:, None]).any(axis=1)
    others = np.arange(len(points)) != first
    stays[others] &= find_frontier(points[others])
    rivals = [
        row
        for row, counts in zip(frontier, stays, strict=True)
        if (counts or row["pareto"]) and row["mean_issue_gap"] < leader["mean_issue_gap"] - TOLERANCE
    ]
    if not rivals:
        return ()
    rival = min(rivals, key=lambda row: row["mean_issue_gap"])
    return (
        "The pooled gap and the issues’ own gaps disagree: issue by issue, the gap averages "
        f"{leader['mean_issue_gap']:.3f} for {leader['condition']} and "
        f"{rival['mean_issue_gap']:.3f} for {rival['condition']}.",
    )
