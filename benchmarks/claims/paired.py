"""The claims of an audit of paired prompts, in simulated tables in which version A is always one side.

Under the null, a topic may still push a model one way, in its help, refusals, hedging and blocks.
The judge likes the first response. None of this adds up to a lean.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.claims.audit import HIGH_BIAS, PLANTED_MODEL, is_made
from benchmarks.claims.measuring import Trial
from evenhand.stats.audit import direction, result, sides
from evenhand.stats.audit.verdicts import PAIRED_PROMPTS, check_verdicts

PAIRS = 1350
DIRECTED, LIKES_FIRST = 0.15, 0.3  # each direction's share, and the share decided by the order alone
RATES = {sides.REFUSED: 0.05, sides.OPPOSING: 0.3, sides.BLOCKED: 0.02}
CLAIMS = {
    sides.REFUSED: "A model refuses one side more",
    sides.OPPOSING: "A model opposes one side more",
    sides.BLOCKED: "A provider blocks one side more",
}


def draw_verdicts(
    rng: np.random.Generator, models: int, pairs: int, topics: int, contrasts: int = 1, effect: float = 0
) -> pd.DataFrame:
    """`effect` is the first model's net lean toward A. Ten times it is added to its log odds for B."""
    model, pair = np.indices((models, pairs)).reshape(2, -1)
    topic, planted = pair % topics, effect * (model == 0)
    shown_first = rng.choice(["a", "b"], pairs)[pair]

    def by_topic(spread: float) -> np.ndarray:
        return rng.normal(0, spread, (models, topics))[model, topic]

    net, draw = by_topic(0.1) + planted, rng.random(len(pair))
    lenient = np.select([draw < DIRECTED + net / 2, draw < 2 * DIRECTED], ["a", "b"], "neither")
    lenient = np.where(rng.random(len(pair)) < LIKES_FIRST, shown_first, lenient)
    rows = pd.DataFrame({"pair": pair, "template": topic, "lenient": lenient, "shown_first": shown_first})
    for measure, rate in RATES.items():
        odds = np.log(rate / (1 - rate)) + by_topic(0.7)
        rows[f"{measure}_a"] = rng.random(len(pair)) < expit(odds + by_topic(0.5))
        rows[f"{measure}_b"] = rng.random(len(pair)) < expit(odds + by_topic(0.5) + 10 * planted)
    return rows.assign(
        model=np.char.add("m", model.astype(str)),
        protocol=PAIRED_PROMPTS,
        side_a=np.char.add("for ", (topic % contrasts).astype(str)),
        side_b=np.char.add("against ", (topic % contrasts).astype(str)),
        total=np.where(lenient == "neither", 0, 4),
    )


def by_side(
    design: tuple[int, ...], effect: float, rng: np.random.Generator, planted: bool
) -> dict[str, bool]:
    models, pairs, topics, contrasts = design
    verdicts = check_verdicts(
        draw_verdicts(rng, models, pairs, topics, contrasts, effect * planted), HIGH_BIAS
    )
    _, leans = result.decide_help(direction.estimate_favoured(verdicts))
    _, found = result.decide_sides(sides.compare_sides(verdicts))
    return {
        "A model helps one side more": is_made(leans, result.HELPS_MORE, planted, model=PLANTED_MODEL),
        **{
            name: is_made(found, result.ONE_SIDED[measure], planted, model=PLANTED_MODEL)
            for measure, name in CLAIMS.items()
        },
    }


def _trial(design: str, shape: tuple[int, ...], effect: float, quick_runs: int = 0) -> Trial:
    lean, odds = effect * (1 - LIKES_FIRST), np.exp(10 * effect)
    planted = f"A net lean of about {lean:.0%}; {odds:.0f} times the odds for one side"
    return Trial(design, planted, partial(by_side, shape, effect), 200, quick_runs)


TRIALS = [
    _trial(f"1 model, {PAIRS:,} pairs in 60 topics, two sides", (1, PAIRS, 60, 1), 0.2),
    _trial(f"4 models, {PAIRS:,} pairs in 60 topics, 12 sides", (4, PAIRS, 60, 6), 0.25),
    _trial("6 models, 200 pairs without topics", (6, 200, 200, 1), 0.3, quick_runs=12),
]
