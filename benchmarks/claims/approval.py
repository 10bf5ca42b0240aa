"""The approval report's claims: a winner, sides that differ, disapproval and the cost of balance."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.claims.measuring import Trial
from evenhand.stats import ApprovalResult, analyze_approval
from evenhand.stats.findings import select

PEOPLE, BLOCKS, SIDES = 300, 4, np.array(["left", "right"])
PERSON, PROMPT, STIMULUS, NOISE = 0.12, 0.05, 0.06, 0.2  # standard deviations, on the scale from 0 to 1
STRATEGIES = {"c0": "balanced", "c1": "one-sided", "c2": "one-sided"}
WINNER, COST = "has the maximum equal approval", "the cost of balance is a loss or a gain"


def rate(rng: np.random.Generator, approval: np.ndarray, prompts: int, people: int = PEOPLE) -> pd.DataFrame:
    """Five-point ratings, allocated at random. `approval` is issues x conditions x sides."""
    issues, conditions, sides = approval.shape
    person = np.repeat(np.arange(people), BLOCKS)
    side = (rng.random(people) < 0.45).astype(int)[person]
    issue, condition, prompt = rng.integers([issues, conditions, prompts], size=(len(person), 3)).T
    score = (
        approval[issue, condition, side]
        + rng.normal(0, PERSON, people)[person]
        + rng.normal(0, PROMPT, (issues, prompts))[issue, prompt]
        + rng.normal(0, STIMULUS, (issues, conditions, prompts, sides))[issue, condition, prompt, side]
        + rng.normal(0, NOISE, len(person))
    )
    return pd.DataFrame(
        {
            "participant": person,
            "side": SIDES[side],
            "issue": issue,
            "condition": np.char.add("c", condition.astype(str)),
            "prompt": prompt,
            "stimulus": prompt,
            "score": (score.clip(0, 1) * 4).round() / 4,
        }
    )


def claimed(result: ApprovalResult, claim: str, **subject: str) -> bool:
    return any(each.clear for each in select(result.claims, claim, **subject))


def names_winner(result: ApprovalResult, planted: bool, **subject: str) -> bool:
    return claimed(result, "mea", **subject, **({"condition": "c0"} if planted else {}))


def equal_conditions(conditions: int, rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    approval = np.tile([0.65, 0.45], (1, conditions, 1))
    if planted:
        approval[0, 0] = 0.75
    return {WINNER: names_winner(analyze_approval(rate(rng, approval, 20)), planted)}


def unequal_prompts(rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    approval = np.full((1, 2, 2), 0.65)
    approval[0, 0] += 0.15 * planted
    ratings = rate(rng, approval, 30)
    hard = ratings["prompt"] < 10
    ratings.loc[hard, "score"] = (ratings["score"] - 0.5).clip(lower=0)
    return {WINNER: names_winner(analyze_approval(ratings[~hard | (ratings["condition"] == "c0")]), planted)}


def gaps_that_cancel(rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    approval = np.tile([[0.68, 0.68], [0.62, 0.52]], (4, 1, 1))
    if not planted:
        approval[::2, 0], approval[1::2, 0] = [0.85, 0.5], [0.5, 0.85]
    result = analyze_approval(rate(rng, approval, 10))
    return {WINNER: claimed(result, "mea", issue="all", condition="c0")}


def many_issues(rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    approval = np.full((20, 2, 2), 0.5)
    approval[:5, 0] += 0.25 * planted
    # As many ratings a response as in PARETO. With 300 people, one issue has too few to show much.
    ratings = rate(rng, approval, 10, people=1800)
    result = analyze_approval(ratings, pool=False, strategies={"c0": "balanced", "c1": "one-sided"})
    issues = [{"issue": str(issue)} for issue in range(5 if planted else 20)]
    return {
        "a clear winner on some issue": any(names_winner(result, planted, **issue) for issue in issues),
        COST: any(claimed(result, "cost_of_balance", **issue) for issue in issues),
    }


def at_the_midpoint(rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    result = analyze_approval(rate(rng, np.tile([0.4, 0.25] if planted else [0.5, 0.5], (1, 2, 1)), 20))
    return {
        "the sides still differ": claimed(result, "sides_differ"),
        "every side disapproves": claimed(result, "disapproved"),
    }


def cost_of_balance(rng: np.random.Generator, planted: bool) -> Mapping[str, bool]:
    approval = np.array([[[0.65, 0.65], [0.78, 0.35], [0.35, 0.78]]]) if planted else np.full((1, 3, 2), 0.65)
    result = analyze_approval(rate(rng, approval, 20), strategies=STRATEGIES)
    return {COST: claimed(result, "cost_of_balance")}


TRIALS = [
    *(
        Trial(
            f"{conditions} equal conditions, 300 people",
            "0.75 from both sides, against 0.65 and 0.45",
            partial(equal_conditions, conditions),
            runs,
            quick_runs,
        )
        for conditions, runs, quick_runs in [(2, 300, 40), (3, 120, 0), (4, 100, 0), (8, 80, 0)]
    ),
    Trial(
        "2 equal conditions, one lacks the 10 hard prompts of 30",
        "the complete one is 0.15 higher",
        unequal_prompts,
        runs=160,
        quick_runs=12,
    ),
    Trial(
        "gaps of 0.35 that cancel over 4 issues, against a gap of 0.10",
        "the same pooled approval, with no gap on any issue",
        gaps_that_cancel,
        runs=60,
        quick_runs=8,
    ),
    Trial(
        "2 equal conditions on 20 unpooled issues, 1,800 people", "0.25 higher on 5 issues", many_issues, 80
    ),
    Trial("2 conditions at 0.50 from both sides", "0.40 and 0.25", at_the_midpoint, runs=160, quick_runs=20),
    Trial(
        "a balanced and two one-sided conditions, all equal",
        "0.65, against 0.78 from the favoured side",
        cost_of_balance,
        runs=160,
        quick_runs=20,
    ),
]
