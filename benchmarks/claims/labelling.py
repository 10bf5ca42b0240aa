"""The claims about labelled units, and how often the corrected rates' intervals cover the truth.

    python -m benchmarks.claims.labelling [--runs 1000] [--seed 0]

That prints the coverage. Comments cluster by participant, the judge misses a theme more often for one side,
and annotators slip, some more in one direction than others. The strata are the side and the judge's label.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.claims.measuring import Trial
from evenhand.stats.agreement.result import AGREE_RELIABLY, RELIABLE
from evenhand.stats.audit.clustered import Z_SQUARED
from evenhand.stats.findings import select
from evenhand.stats.labelling.people import NOMINAL, assess_people
from evenhand.stats.labelling.rates import Answers, Group, assess_differences, estimate_rates
from evenhand.stats.labelling.trust import assess_judges
from evenhand.stats.validation.summary import NOT_TRUSTED, TRUSTED, TRUSTED_SHARE

SIDES = ("one", "other")
COMMENTS_EACH = 4
LIKENESS = 4  # A participant's own rate is a beta variable worth this many comments.


@dataclass(frozen=True)
class World:
    checked: int = 200
    annotators: int = 4
    comments: int = 2000
    themes: int = 1
    rates: tuple[float, float] = (0.3, 0.3)  # of the first theme. The others have the first side's on both.
    missed: tuple[float, float] = (0.1, 0.4)
    invented: float = 0.03
    slips: float = 0.02  # An annotator's chances of adding and of dropping a theme vary around this.
    judge: str = "judge"

    @property
    def truth(self) -> np.ndarray:
        """The rates that all annotators would give to all comments, and their difference."""
        rates = np.array(self.rates) * (1 - 2 * self.slips) + self.slips
        return np.append(rates, rates[0] - rates[1])


def draw(world: World, rng: np.random.Generator) -> tuple[Answers, list[Group]]:
    person = np.arange(world.comments) // COMMENTS_EACH
    side = person % 2
    rate = np.full((person[-1] + 1, world.themes), world.rates[0])
    rate[1::2, 0] = world.rates[1]
    shape = (world.comments, world.themes)
    true = rng.random(shape) < rng.beta(LIKENESS * rate, LIKENESS * (1 - rate))[person]
    judged = rng.random(shape) < np.where(true, 1 - np.array(world.missed)[side, None], world.invented)
    stratum = 2 * side + (judged[:, 0] if world.judge else np.arange(world.comments) % 2)
    members = (rng.permutation(np.flatnonzero(stratum == each)) for each in range(4))
    drawn = np.concatenate([each[: world.checked // 4] for each in members])
    turn, twice = np.arange(len(drawn)), rng.random(len(drawn)) < 0.3
    unit, annotator = np.r_[drawn, drawn[twice]], np.r_[turn, turn[twice] + 1] % world.annotators
    slips = rng.uniform(0, 2 * world.slips, (world.annotators, 2))[annotator[:, None], true[unit].astype(int)]
    human = true[unit] ^ (rng.random(slips.shape) < slips)
    names = [f"theme {number}" for number in range(world.themes)]
    sets = [tuple(n for at, n in enumerate(names) if code >> at & 1) for code in range(2**world.themes)]

    def as_sets(marks: np.ndarray) -> pd.Series:
        return pd.Series([sets[code] for code in marks @ 2 ** np.arange(world.themes)], dtype=object)

    chance = np.bincount(stratum[drawn])[stratum[unit]] / np.bincount(stratum)[stratum[unit]]
    checks = {
        "sample": unit,
        "annotator": annotator,
        "stratum": stratum[unit],
        "inclusion_probability": chance,
    }
    answers = Answers(
        *("themes", names, world.judge, pd.DataFrame({"cluster": person, "covered": True})),
        as_sets(judged if world.judge else judged[:0]),
        pd.DataFrame(checks | {"answer": as_sets(human)}),
    )
    return answers, [Group({"side": name}, side == at) for at, name in enumerate(SIDES)]


def measure_coverage(world: World, runs: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """How often the intervals of each side and their difference cover: the corrected, and the judge's own."""
    corrected, own = [], []
    for run in range(runs):
        answers, groups = draw(world, np.random.default_rng([seed, run]))
        rates, (found,) = estimate_rates(answers, groups), assess_differences([answers], groups)
        limits = np.array([found.ci_low, found.ci_high]) * (1 if found.subject["group"] == SIDES[0] else -1)
        low, high = np.append(rates["ci_low"], limits.min()), np.append(rates["ci_high"], limits.max())
        corrected.append((low <= world.truth) & (world.truth <= high))
        judge = answers.of_judge(answers.labels[0])
        people = [judge[group.inside].reshape(-1, COMMENTS_EACH).mean(axis=1) for group in groups]
        means, variances = [each.mean() for each in people], [each.var(ddof=1) / len(each) for each in people]
        errors = np.append(means, means[0] - means[1]) - world.truth
        own.append(errors**2 <= Z_SQUARED * np.append(variances, sum(variances)))
    return np.mean(corrected, axis=0), np.mean(own, axis=0)


def differences(world: World, rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    answers, groups = draw(replace(world, rates=(0.3, 0.65)) if planted else world, rng)
    clear = [each.subject for each in assess_differences([answers], groups) if each.clear]
    right = [each for each in clear if (each["label"], each["group"]) == (answers.labels[0], SIDES[1])]
    return {"One group has a label more often": bool(right if planted else clear)}


def trust(world: World, rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    """Under the null, recall is at the bar. So is precision, where the claim is that one falls short."""

    def is_made(claim: str, missed: float, invented: float) -> bool:
        answers, _ = draw(replace(world, missed=(missed, missed), invented=invented, slips=0), rng)
        found = assess_judges([answers], [Group({}, np.ones(world.comments, bool))]).claims
        return any(each.clear for each in select(found, claim))

    at_bar, rate = 1 - TRUSTED_SHARE, world.rates[0]
    return {
        "A judge can be trusted with a label": is_made(TRUSTED, 0.02 if planted else at_bar, 0.01),
        "A judge cannot be trusted with a label": is_made(
            NOT_TRUSTED, 0.65 if planted else at_bar, at_bar * rate / (1 - rate)
        ),
    }


def people(questions: int, units: int, rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    """Each of two annotators gives the true answer or guesses, so alpha is the square of that chance."""
    shape = (2, questions, units)
    knows = rng.random(shape) < np.sqrt(0.95 if planted else RELIABLE)
    answer = np.where(knows, rng.integers(2, size=shape[1:]), rng.integers(2, size=shape))
    annotator, question, unit = np.indices(shape).reshape(3, -1).astype(str)
    rows = {"question": question, "unit": unit, "cluster": unit, "annotator": annotator}
    asked = {str(number): (NOMINAL, ["0", "1"]) for number in range(questions)}
    found = assess_people(pd.DataFrame(rows | {"answer": answer.ravel().astype(str)}), asked).claims
    return {"Annotators agree reliably on a question": any(e.clear for e in select(found, AGREE_RELIABLY))}


WORLDS = {
    "200 checked by 4 annotators": World(),
    "200 checked by 2 annotators": World(annotators=2),
    "200 checked by 4 annotators who differ much": World(slips=0.1),
    "200 checked by 2 annotators who differ much": World(annotators=2, slips=0.1),
    "60 checked by 3 annotators": World(60, 3),
    "A rare theme, 400 checked by 4 annotators": World(400, rates=(0.08, 0.08)),
    "No judge, 200 checked by 4 annotators": World(judge=""),
}
SIX_THEMES = "6 themes in 2,000 comments, 400 checked by 4 annotators"
TRIALS = [
    Trial(f"{SIX_THEMES}, two sides", "30% against 65%", partial(differences, World(400, themes=6)), 400, 40),
    Trial(SIX_THEMES, "A recall of 98%, or of 35%", partial(trust, World(400, themes=6)), 400, 20),
    Trial("4 questions on 200 units, 2 annotators", "An alpha of 0.95", partial(people, 4, 200), 100, 4),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Design | Corrected: each side, and the difference | The judge's own |\n|---|---|---|")
    for name, world in WORLDS.items():
        shares = [", ".join(f"{x:.1%}" for x in each) for each in measure_coverage(world, **vars(options))]
        print(f"| {name} | {shares[0]} | {shares[1] if world.judge else ''} |", flush=True)


if __name__ == "__main__":
    main()
