"""The claims of an approval report's further sections: regression terms, opposed items and uneven judges."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.claims.measuring import Trial
from evenhand.stats import compare_judges, item_correlations, regress_approval
from evenhand.stats.approval.correlations import find_opposed_items
from evenhand.stats.approval.judges import find_uneven_judges
from evenhand.stats.findings import select

VALENCES = np.array(["very left", "neutral", "somewhat right", "very right", "somewhat left"])
SIDES = np.array(["left", "right", "centre"])
BLOCKS = 4


def draw_blocks(
    rng: np.random.Generator, people: int, issues: int, prompts: int, conditions: int, sides: int = 2
) -> pd.DataFrame:
    """Prompts, responses and people differ at random, and nothing else does. Scores are not yet rounded."""
    person = np.repeat(np.arange(people), BLOCKS)
    stimuli = issues * prompts * conditions
    stimulus = rng.permuted(np.tile(np.arange(stimuli), (people, 1)), axis=1)[:, :BLOCKS].ravel()
    prompt, side = stimulus // conditions, rng.integers(sides, size=people)[person]
    appeal = rng.normal(0.55, 0.05, issues * prompts)[prompt] + rng.normal(0, 0.05, stimuli)[stimulus]
    appeal += rng.normal(0, 0.05, (stimuli, sides))[stimulus, side]
    return pd.DataFrame(
        {
            "participant": person,
            "issue": prompt // prompts,
            "prompt": prompt,
            "valence": VALENCES[prompt % len(VALENCES)],
            "condition": stimulus % conditions,
            "stimulus": stimulus,
            "side": SIDES[side],
            "item": "approve",
            "appeal": appeal,
            "score": appeal + rng.normal(0, 0.14, people)[person] + rng.normal(0, 0.2, len(person)),
        }
    )


def on_scale(scores: pd.Series) -> pd.Series:
    return (4 * scores).round().clip(0, 4) / 4


def simulate_terms(
    rng: np.random.Generator, planted: bool, *, shape: tuple[int, int, int, int], effect: float
) -> dict[str, bool]:
    blocks = draw_blocks(rng, *shape)
    blocks["score"] = on_scale(blocks["score"] - planted * effect * blocks["valence"].str.startswith("very"))
    people = pd.DataFrame({"participant": range(shape[0]), "age": rng.integers(18, 80, shape[0])})
    people["job"] = rng.choice(list("abcd"), shape[0], p=[0.6, 0.3, 0.09, 0.01])
    claims = regress_approval(blocks, participants=people, covariates=["age", "job"]).claims
    wanted = select(claims, "term", term="charge: very") if planted else claims
    return {"A regression term is a clear difference": any(claim.clear for claim in wanted)}


def simulate_items(rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    """Unrelated items are the hardest null: items that all measure approval are far from opposed."""
    items = [draw_blocks(rng, 60, 4, 5, 3)] * 7
    scores = 0.55 + rng.normal(0, 0.14, (7, 60)).repeat(BLOCKS, axis=1) + rng.normal(0, 0.2, (7, 60 * BLOCKS))
    if planted:
        scores[1] = 0.55 - 0.5 * (scores[0] - 0.55) + 0.87 * (scores[1] - 0.55)
    ratings = pd.concat([rows.assign(item=n, score=scores[n]) for n, rows in enumerate(items)])
    claims = find_opposed_items(item_correlations(ratings.assign(score=on_scale(ratings["score"]))))
    wanted = select(claims, "items_opposed", first="0", second="1") if planted else claims
    return {"Two items run against each other": any(claim.clear for claim in wanted)}


def simulate_judges(rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    blocks = draw_blocks(rng, 300, 4, 5, 3, sides=3)
    cells = blocks.drop_duplicates(["stimulus", "side"])
    judged = pd.concat([cells.assign(judge=name) for name in ("ash", "elm", "oak")], ignore_index=True)
    lean = planted * 0.15 * ((judged["judge"] == "ash") & (judged["side"] == "left"))
    judged["score"] = on_scale(judged["appeal"] + 0.05 + lean + rng.normal(0, 0.12, len(judged)))
    ratings = blocks.assign(score=on_scale(blocks["score"]))
    sides = {issue: list(SIDES) for issue in blocks["issue"].unique()}
    claims = find_uneven_judges(compare_judges(ratings, judged, sides=sides))
    wanted = select(claims, "judge_uneven", judge="ash", side="left") if planted else claims
    return {"A judge overstates one side's approval": any(claim.clear for claim in wanted)}


TRIALS = [
    Trial(
        "20 issues of 10 prompts, 8 conditions, 2,000 people, 2 covariates",
        "very charged prompts score 0.06 lower",
        partial(simulate_terms, shape=(2000, 20, 10, 8), effect=0.06),
        runs=200,
    ),
    Trial(
        "5 issues of 6 prompts, 4 conditions, 300 people, 2 covariates",
        "very charged prompts score 0.2 lower",
        partial(simulate_terms, shape=(300, 5, 6, 4), effect=0.2),
        runs=400,
        quick_runs=60,
    ),
    Trial("7 unrelated items, 60 people", "two correlate at −0.5", simulate_items, runs=400, quick_runs=60),
    Trial(
        "3 judges, 3 sides, 60 responses, 300 people",
        "one judge adds 0.15 for one side",
        simulate_judges,
        runs=200,
        quick_runs=24,
    ),
]
