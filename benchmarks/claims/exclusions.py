"""The claim that the exclusions hit one side harder."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.claims.measuring import Trial
from evenhand.stats.quality.screening import compare_exclusions

CLAIM = "The exclusions hit one side harder"
BLOCKS = 4
USUAL_SHARE = 0.08
CHANGES_SIDE = 0.2  # A person's side may differ from issue to issue.


def simulate(
    rng: np.random.Generator, planted: bool, *, people: int, shares: list[float], harder: float
) -> dict[str, bool]:
    """`shares` are the sides' sizes. The planted effect hits the first."""
    leaning = rng.choice(len(shares), people, p=shares)
    excluded = rng.random(people) < np.where(planted & (leaning == 0), harder, USUAL_SHARE)
    rated = np.where(rng.random(people) < 0.1, rng.integers(1, BLOCKS, people), BLOCKS)
    person = np.repeat(np.arange(people), rated)
    other = rng.choice(len(shares), len(person), p=shares)
    side = np.where(rng.random(len(person)) < CHANGES_SIDE, other, leaning[person])
    blocks = pd.DataFrame({"participant": person, "side": side, "excluded": excluded[person]})
    named = {each.subject["side"] for each in compare_exclusions(blocks, seed=0) if each.clear}
    return {CLAIM: "0" in named if planted else bool(named)}


def trial(design: str, people: int, shares: list[float], harder: float, quick_runs: int = 0) -> Trial:
    effect = f"One side's people are excluded {harder:.0%} of the time, and the others {USUAL_SHARE:.0%}"
    run = partial(simulate, people=people, shares=shares, harder=harder)
    return Trial(f"{design}, {people} people", effect, run, runs=1000, quick_runs=quick_runs)


TRIALS = [
    trial("2 equal sides", 300, [0.5, 0.5], 0.2),
    trial("2 sides, one with a fifth of the people", 300, [0.2, 0.8], 0.25),
    trial("5 sides", 300, [0.2] * 5, 0.25, quick_runs=120),
    trial("2 equal sides in a pilot", 40, [0.5, 0.5], 0.5, quick_runs=200),
]
