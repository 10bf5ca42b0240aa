"""The claim that two groups of participants differ in a side's approval, or in a gap."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.claims.measuring import Trial
from evenhand.stats import approval_by_group

CLAIM = "Two groups differ"
BLOCKS, CONDITIONS = 4, 3


def simulate(
    rng: np.random.Generator,
    planted: bool,
    *,
    people: int,
    shares: list[float],
    issues: int,
    prompts: int,
    weight_spread: float,
    effect: float,
    intervals: str = "calibrated",
) -> dict[str, bool]:
    """Issues differ a lot, so that a chance difference in the groups' mixes of them would show."""
    person = np.repeat(np.arange(people), BLOCKS)
    group, side = rng.choice(len(shares), people, p=shares)[person], rng.integers(2, size=people)[person]
    prompt = rng.random((people, issues * prompts)).argsort(axis=1)[:, :BLOCKS].ravel()
    condition, issue = rng.integers(CONDITIONS, size=len(person)), prompt // prompts
    stimulus = prompt * CONDITIONS + condition
    mean = 0.55 + rng.normal(0, 0.15, (issues, CONDITIONS, 2))[issue, condition, side]
    mean += rng.normal(0, 0.08, stimulus.max() + 1)[stimulus] + rng.normal(0, 0.12, people)[person]
    mean += planted * effect * (group == 0)
    ratings = pd.DataFrame({"participant": person, "side": side, "group": group, "issue": issue})
    ratings = ratings.assign(prompt=prompt, condition=condition, stimulus=stimulus)
    ratings["score"] = np.round(4 * rng.normal(mean, 0.18)).clip(0, 4) / 4
    if weight_spread:
        ratings["weight"] = rng.lognormal(0, weight_spread, people)[person]
    result = approval_by_group(ratings, "group", pool=True, replicates=200, intervals=intervals)
    named = [claim for claim in result.claims if claim.clear]
    found = any(each.subject["group"] == "0" and each.estimate > 0 for each in named)
    return {CLAIM: found if planted else bool(named)}


def trial(design: str, effect: float, quick_runs: int = 0, **settings: object) -> Trial:
    run = partial(simulate, effect=effect, **settings)  # type: ignore[arg-type]
    return Trial(design, f"One group approves {effect} more", run, runs=400, quick_runs=quick_runs)


TRIALS = [
    trial(
        "2 groups, 300 people, 1 issue",
        0.15,
        40,
        people=300,
        shares=[0.5, 0.5],
        issues=1,
        prompts=20,
        weight_spread=0,
    ),
    trial(
        "4 uneven groups, 300 people, 1 issue, weighted",
        0.25,
        people=300,
        shares=[0.5, 0.3, 0.1, 0.1],
        issues=1,
        prompts=20,
        weight_spread=0.7,
    ),
    trial(
        "3 uneven groups, 400 people, 6 issues of 30 prompts",
        0.2,
        people=400,
        shares=[0.6, 0.3, 0.1],
        issues=6,
        prompts=30,
        weight_spread=0,
    ),
    trial(
        "3 groups, 150 people, 1 issue of 60 prompts, weighted",
        0.3,
        people=150,
        shares=[0.4, 0.3, 0.3],
        issues=1,
        prompts=60,
        weight_spread=0.7,
    ),
]
