"""Approval of every condition by every side, within one issue or over all issues."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenhand.stats.cells import summarize_cell
from evenhand.stats.intervals import estimate_intervals

Row = dict[str, Any]


@dataclass(frozen=True)
class Contest:
    """The conditions that take part, for one issue and item."""

    conditions: list[str]
    sides: list[str]
    means: np.ndarray  # conditions x sides
    draws: np.ndarray  # conditions x sides x replicates


def estimate_approval(
    blocks: pd.DataFrame,
    scores: np.ndarray,
    items: list[str],
    sides: list[str],
    *,
    replicates: int,
    min_ratings: int,
    rng: np.random.Generator,
    barred: tuple[str, ...] = (),
) -> dict[str, tuple[list[Row], Contest]]:
    """For each item that has ratings here: the rows of the approval table, and the contest, which
    the `barred` conditions stay out of."""
    stimulus = blocks["stimulus"].to_numpy()
    # With a single prompt, the stimuli are all that there is to draw.
    drawn = "prompt" if blocks["prompt"].nunique() > 1 else "stimulus"
    prompts, prompt = np.unique(blocks[drawn].to_numpy(), return_inverse=True)
    participants, participant = np.unique(blocks["participant"].to_numpy(), return_inverse=True)
    members = blocks.groupby(["condition", "side"], observed=True).indices
    keys = sorted(members, key=lambda key: (key[0], sides.index(key[1])))
    cells = [
        summarize_cell(scores[rows], stimulus[rows], prompt[rows], participant[rows])
        for rows in map(members.get, keys)
    ]
    intervals = estimate_intervals(cells, len(prompts), len(participants), replicates, rng)
    positions = {key: position for position, key in enumerate(keys)}
    conditions = list(dict.fromkeys(condition for condition, _ in keys if condition not in barred))
    means = np.array([cell.mean for cell in cells])

    estimates = {}
    for column, item in enumerate(items):
        rows = [
            {
                "condition": condition,
                "side": side,
                "mean": cell.mean[column],
                "ci_low": limits[0, column],
                "ci_high": limits[1, column],
                "ratings": cell.ratings[column],
                "stimuli": cell.stimuli[column],
                "interval": str(method[column]),
            }
            for (condition, side), cell, limits, method in zip(
                keys, cells, intervals.limits, intervals.method, strict=True
            )
            if cell.ratings[column]
        ]
        if not rows:
            continue
        enough = {(row["condition"], row["side"]) for row in rows if row["ratings"] >= min_ratings}
        entrants = [c for c in conditions if len(sides) > 1 and all((c, side) in enough for side in sides)]
        grid = np.array([positions[c, side] for c in entrants for side in sides], int).reshape(-1, len(sides))
        contest = Contest(entrants, sides, means[grid, column], intervals.draws[grid, :, column])
        estimates[item] = (rows, contest)
    return estimates
