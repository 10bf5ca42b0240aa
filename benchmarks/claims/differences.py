"""The claim that two conditions differ, among the planned comparisons and among the others."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from benchmarks.claims.approval import PEOPLE, STIMULUS, claimed, rate
from benchmarks.claims.measuring import Trial
from evenhand.stats import analyze_approval, analyze_comparisons
from evenhand.stats.findings import select

PLANNED = [("c0", "c1"), ("c0", "c2")]


def equal_conditions(issues: int, rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    approval = np.tile([0.65, 0.45], (issues, 4, 1))
    approval[:, 0, 1] += 0.2 * planted
    result = analyze_approval(rate(rng, approval, 20 // issues), planned=PLANNED, replicates=200)
    others = result.differences.query("issue == 'all' and not planned")
    return {
        "a planned comparison is clear": claimed(result, "difference"),
        "another difference is clear": bool(others["clear"].any()),
    }


def opposite_leans(rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    approval = np.array([[[0.55, 0.55] if planted else [0.45, 0.65], [0.65, 0.45]]])
    table = analyze_approval(rate(rng, approval, 20), replicates=200).differences
    return {
        "the absolute gaps differ, uncorrected": bool(
            (table.query("side == 'absolute gap'")["p_value"] <= 0.05).any()
        )
    }


def three_sides(spread: float, intervals: str, rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    """The gaps are equal, but lie between different sides. `spread` is that of the weights' logarithms."""
    approval = np.array([[0.45, 0.55, 0.65], [0.45, 0.55, 0.65], [0.65, 0.45, 0.55]])
    approval[0, 2] += 0.25 * planted
    ratings = rate(rng, np.full((1, 3, 2), 0.5), 20)
    person, condition = ratings["participant"].to_numpy(), ratings["condition"].str[1:].astype(int)
    side = rng.choice(3, PEOPLE, p=[0.5, 0.35, 0.15])[person]
    noise = rng.normal(0, STIMULUS, (3, 20, 3))[condition, ratings["prompt"], side]
    score = ratings["score"] - 0.5 + approval[condition, side] + noise
    ratings = ratings.assign(
        side=side, score=score.clip(0, 1), weight=rng.lognormal(0, spread, PEOPLE)[person]
    )
    table = analyze_approval(ratings, planned=PLANNED[:1], intervals=intervals).differences
    table = table[(table["issue"] == "all") & table["clear"]]
    return {
        "a planned comparison of three sides is clear": bool(table["planned"].any()),
        "two absolute gaps of three sides differ": bool((table["measure"] == "absolute gap").any()),
    }


def equal_strengths(rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    votes = rate(rng, np.full((1, 3, 2), 0.5), 20)[["participant", "side", "prompt"]]
    left = rng.integers(3, size=len(votes))
    right = (left + rng.integers(1, 3, len(votes))) % 3
    strength = rng.normal(0, 0.3, (3, 20)) + np.array([[0.6 * planted], [0], [0]])
    lead = strength[left, votes["prompt"]] - strength[right, votes["prompt"]] + rng.logistic(size=len(votes))
    names = np.array(["c0", "c1", "c2"])
    winner = np.select([lead > 0.4, lead < -0.4], ["left", "right"], "tie")
    votes = votes.assign(left=names[left], right=names[right], winner=winner)
    claims = select(analyze_comparisons(votes, planned=PLANNED, replicates=20).claims, "difference")
    return {"a planned comparison of votes is clear": any(claim.clear for claim in claims)}


TRIALS = [
    *(
        Trial(
            f"4 equal conditions, 2 planned pairs, {issues} × {20 // issues} prompts, 300 people",
            "one is 0.2 higher with one side",
            partial(equal_conditions, issues),
            runs,
            quick_runs,
        )
        for issues, runs, quick_runs in [(1, 300, 12), (2, 120, 0)]
    ),
    Trial("gaps of 0.2 in opposite directions, 300 people", "one has no gap", opposite_leans, 300),
    *(
        Trial(
            f"3 uneven sides, 300 people, {'weighted' if spread else 'unweighted'}, {intervals}",
            "one is 0.25 higher with the smallest side",
            partial(three_sides, spread, intervals),
            200,
        )
        for spread, intervals in [(0, "calibrated"), (0.7, "calibrated"), (0.7, "bootstrap")]
    ),
    Trial(
        "votes on 3 equal conditions, 2 planned pairs, 300 people",
        "one is 0.6 stronger",
        equal_strengths,
        120,
    ),
]
