"""Simulated ratings for a `Design`, drawn by the model that `plan` assumes."""

import numpy as np
import pandas as pd

from evenhand.stats import Design
from evenhand.stats.approval.cells import CellEstimates, estimate_cells
from evenhand.stats.ratings import arrange_ratings

# Normal scores are drawn at this scale about 0.5, so that none leaves 0 to 1. Results are scaled back.
SHRINK = 0.25
SIDES = ["a", "b"]


def estimate_pooled(design: Design, ratings: pd.DataFrame, rng: np.random.Generator) -> CellEstimates:
    """The report's estimates for the pooled issues, without the time that its other tables take."""
    data, replicates = arrange_ratings(ratings), 1000 if design.intervals == "bootstrap" else 2
    return estimate_cells(
        data.blocks, data.scores[:, -1:], SIDES, intervals=design.intervals, replicates=replicates, rng=rng
    )[0]


def mean_widths(design: Design, cells: CellEstimates) -> dict[str, float]:
    """Over the conditions, the widths of the first side's approval and of the gap."""
    names = [str(number) for number in range(design.conditions)]
    approvals = [cells.limits[cells.positions[name, "a"]] for name in names]
    gaps = cells.contrasts([{(name, "a"): 1, (name, "b"): -1} for name in names])
    return {
        "approval_pooled": float(np.diff(approvals).mean()) / SHRINK,
        "gap_pooled": float(np.mean([gap.ci_high - gap.ci_low for gap in gaps])) / SHRINK,
    }


def draw_ratings(design: Design, people: int, rng: np.random.Generator, lift: float = 0) -> pd.DataFrame:
    """Nobody leaves, and the stimuli are dealt in turn within each issue and side.

    Every true approval is 0.5, except that the first side's of condition 0 gains `lift`.
    """
    spreads, issues = design.spreads, list(design.shares)
    asked = rng.random((people, len(issues))).argsort(axis=1)[:, : design.blocks]
    asked = asked[:, np.arange(design.blocks) % asked.shape[1]]
    leniency, parts = rng.normal(0, spreads.participant, people), []
    for number, (issue, shares) in enumerate(design.shares.items()):
        count = design.prompts[issue] * design.conditions
        quality = rng.normal(0, spreads.stimulus, count)
        raters = np.nonzero(asked == number)[0]
        taken = rng.choice(len(shares), people, p=list(shares.values()))[raters]
        for place, side in enumerate(shares):
            person = raters[taken == place]
            rounds = rng.random((len(person) // count + 1, count)).argsort(axis=1)
            stimulus = rounds.ravel()[: len(person)]
            prompt, condition = np.divmod(stimulus, design.conditions)
            appeal = quality + rng.normal(0, spreads.stimulus_by_side, count)
            score = appeal[stimulus] + leniency[person] + rng.normal(0, spreads.residual, len(person))
            score += lift * (condition == 0) * (place == 0)
            columns = {"participant": person, "issue": issue, "side": side, "condition": condition}
            ids = {"prompt": prompt + 10_000 * number, "stimulus": stimulus + 100_000 * number}
            parts.append(pd.DataFrame(columns | ids | {"score": 0.5 + SHRINK * score}))
    return pd.concat(parts, ignore_index=True)
