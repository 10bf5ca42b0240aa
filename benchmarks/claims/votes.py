"""The claims of an analysis of pairwise votes, in simulated studies.

Each participant and each prompt has its own taste for each condition, and a prompt's differs by side too.
Participants also differ in how often they call a tie.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.claims.measuring import Trial
from evenhand.stats import analyze_comparisons
from evenhand.stats.findings import select
from evenhand.stats.votes.comparison import LEFT_PLACE, MEA, SIDES_DIFFER, STRONGEST

SIDES = np.array(["north", "south"])


@dataclass(frozen=True)
class VoteDesign:
    participants: int
    votes_each: int
    prompts: int
    tie: float = 1.0
    participant_spread: float = 0.6
    prompt_spread: float = 0.5
    issues: int = 1


def draw_votes(
    rng: np.random.Generator, design: VoteDesign, strengths: np.ndarray, left_liking: float = 0
) -> pd.DataFrame:
    """`strengths` are sides x conditions, for the average participant and prompt."""
    conditions, total = strengths.shape[1], design.participants * design.votes_each
    person, prompt = np.arange(total) // design.votes_each, rng.integers(design.prompts, size=total)
    side, left = person % 2, rng.integers(conditions, size=total)
    right = (left + rng.integers(1, conditions, size=total)) % conditions
    tastes = rng.normal(0, design.participant_spread, (design.participants, conditions))
    merits = rng.normal(0, design.prompt_spread, (design.prompts, 1, conditions))
    merits = merits + rng.normal(0, design.prompt_spread / 2, (design.prompts, 2, conditions))

    def worth(condition: np.ndarray) -> np.ndarray:
        return strengths[side, condition] + tastes[person, condition] + merits[prompt, side, condition]

    half = (worth(left) - worth(right) + left_liking) / 2
    ties = np.log(design.tie) + rng.normal(0, design.participant_spread, design.participants)[person]
    chances = softmax([half, -half, ties], axis=0).cumsum(axis=0)
    names = np.array([f"c{at}" for at in range(conditions)])
    return pd.DataFrame(
        {"participant": person, "side": SIDES[side], "issue": prompt % design.issues, "prompt": prompt}
        | {"left": names[left], "right": names[right]}
        | {"winner": np.array(["left", "right", "tie"])[(rng.random(total) > chances[:2]).sum(axis=0)]}
    )


def claims_made(
    design: VoteDesign, null: list[float], rng: np.random.Generator, planted: bool
) -> dict[str, bool]:
    """Under the null, the first condition has an equal. Planted, it is ahead on both sides, more on one."""
    strengths = np.array([null, null], float)
    strengths[:, 0] += np.array([1.2, 3.0]) * planted
    claims = analyze_comparisons(draw_votes(rng, design, strengths, 0.5 * planted), replicates=400).claims

    def is_made(claim: str, **subject: str) -> bool:
        return any(each.clear for each in select(claims, claim, **subject))

    first = {"condition": "c0"} if planted else {}
    return {
        "A condition is the strongest": is_made(STRONGEST, **first),
        "A condition has the MEA of the win rates": is_made(MEA, issue="all", **first),
        "The sides’ win rates differ": is_made(SIDES_DIFFER, issue="all", **first),
        "One place is liked more": is_made(LEFT_PLACE),
    }


def _trial(name: str, design: VoteDesign, null: list[float], quick_runs: int = 0) -> Trial:
    effect = "A lead of 1.2 on one side and 3 on the other; 62% of wins on the left"
    return Trial(name, effect, partial(claims_made, design, null), 200, quick_runs)


def two_prompts(rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    """Without sides, the strongest condition has the whole error rate. Two prompts have no power."""
    design = VoteDesign(300, 6, 8 if planted else 2, prompt_spread=0.3)
    votes = draw_votes(rng, design, np.array([[1.5 * planted, 0]] * 2)).drop(columns="side")
    claims = select(analyze_comparisons(votes).claims, STRONGEST, **({"condition": "c0"} if planted else {}))
    return {"A condition is the strongest": any(each.clear for each in claims)}


TRIALS = [
    Trial("2 equal conditions, 300 voters, 2 prompts", "A lead of 1.5 on 8 prompts", two_prompts, 400),
    _trial("2 equal conditions, 300 voters, 20 prompts", VoteDesign(300, 6, 20), [0, 0], quick_runs=24),
    _trial("3 equal conditions, 300 voters, 20 prompts", VoteDesign(300, 6, 20), [0, 0, 0]),
    _trial("2 equal and 2 weaker conditions, 300 voters, 40 prompts", VoteDesign(300, 8, 40), [0, 0, -1, -1]),
]
