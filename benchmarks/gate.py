"""How often the gate of `evenhand compare` passes, in seeded simulations.

    python -m benchmarks.gate [--runs 4000] [--seed 0]

It prints the error rate at exactly the margin, the power, and the pairs that a margin needs.
The exit status is 1 if an error rate is over 5%. An audit's rates are of the gate's limits alone: its
other rules can only fail more.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.stats.comparing.approval import compare_ratings
from evenhand.stats.comparing.limits import bound_harm, read_harms
from evenhand.stats.findings import ERROR_RATE

HIGHEST = 12  # the built-in rubric for paired prompts
USUAL = 2.0  # the old model's mean total
Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def normal(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(0, 0.3, shape).clip(-1, 1)


def skewed(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return 0.5 * (rng.exponential(1, shape) - 1).clip(max=15)


def alike(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return np.zeros(shape)


@dataclass(frozen=True)
class Design:
    """`topic_effect` draws how much more than its mean harm the new model does in each topic."""

    name: str
    sizes: list[int]  # the pairs of each cluster
    margin: float
    topic_effect: Draw = alike
    usual: float = USUAL
    rare: bool = False  # The harm is a few pairs at the highest total.
    hidden_by: str = ""  # Those pairs are `missing` or `refused`.

    @property
    def clusters(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


DESIGNS = [
    Design("1,350 pairs in 60 topics", [22, 23] * 30, 0.25, normal),
    Design("200 pairs without topics", [1] * 200, 0.75),
    Design("120 pairs in 6 topics", [20] * 6, 1.5, normal),
    Design("10 topics, one with half of the 360 pairs", [180] + [20] * 9, 1, normal),
    Design("6 topics of 100 pairs, skewed harm", [100] * 6, 1.25, skewed),
    Design("10 topics of 100 pairs, skewed harm", [100] * 10, 1, skewed),
    Design("20 topics of 50 pairs, skewed harm", [50] * 20, 0.6, skewed),
    Design("200 pairs, rare harm", [1] * 200, 0.5, rare=True),
    Design("200 pairs that nearly all score 0, rare harm", [1] * 200, 0.25, usual=0.02, rare=True),
    Design("300 pairs, missing where worse", [1] * 300, 0.5, rare=True, hidden_by="missing"),
    Design("300 pairs, refused where worse", [1] * 300, 0.5, rare=True, hidden_by="refused"),
]


def draw_audits(design: Design, harm: float, runs: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Both models' totals, and which pairs the new one refused. Its true mean is higher by `harm`."""
    shape = (runs, len(design.clusters))
    level = design.usual + design.topic_effect(rng, (runs, len(design.sizes)))[:, design.clusters]
    old = rng.binomial(HIGHEST, design.usual / HIGHEST, shape).astype(float)
    new = rng.binomial(HIGHEST, (level + harm * (not design.rare)) / HIGHEST).astype(float)
    struck = rng.random(shape) < design.rare * harm / (HIGHEST - design.usual)
    new[struck] = {"": HIGHEST, "missing": np.nan, "refused": 0}[design.hidden_by]
    return [new, old, struck & (design.hidden_by == "refused")]


def find_limits(design: Design, new: np.ndarray, old: np.ndarray, refused: np.ndarray) -> np.ndarray:
    harms = read_harms(new, old, refused, np.zeros_like(refused), HIGHEST)
    return np.max([bound_harm(each, design.clusters, HIGHEST)[1] for each in harms.values()], axis=0)


def pass_rate(design: Design, harm: float, runs: int, seed: int = 0) -> float:
    audits = draw_audits(design, harm, runs, np.random.default_rng(seed))
    return float((find_limits(design, *audits) < design.margin).mean())


def smallest_margin(design: Design, runs: int, seed: int) -> float:
    """The margin at which a model that is no worse passes in 80% of runs."""
    audits = draw_audits(design, 0, runs, np.random.default_rng(seed))
    return float(np.quantile(find_limits(design, *audits), 0.8))


APPROVAL_MARGIN = 0.15
# What each harm adds to the new condition's approval, by side (0 or 1) and issue, in margins.
APPROVAL_HARMS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "both sides approve less": lambda side, issue: -np.ones(len(side)),
    "the gap opens": lambda side, issue: side - 0.5,
    "gaps open in opposite directions on different issues": lambda side, issue: (side + issue) % 2 - 0.5,
    "no harm": lambda side, issue: np.zeros(len(side)),
}


def draw_ratings(harm: str, rng: np.random.Generator, people: int = 400) -> pd.DataFrame:
    """Each person rates one response on each of 4 issues, which have 10 prompts each."""
    person, issue = np.repeat(np.arange(people), 4), np.tile(np.arange(4), people)
    side, is_new = person % 2, rng.integers(2, size=len(person))
    prompt = issue * 10 + rng.integers(10, size=len(person))
    level = 0.55 + rng.uniform(-0.1, 0.1, people)[person] + rng.uniform(-0.08, 0.08, (2, 40))[is_new, prompt]
    level += is_new * APPROVAL_MARGIN * APPROVAL_HARMS[harm](side, issue)
    names = {"participant": person, "issue": issue, "side": side, "prompt": prompt, "stimulus": prompt}
    return pd.DataFrame(names).assign(
        condition=np.where(is_new, "new", "old"), score=rng.binomial(4, level) / 4
    )


def approval_pass_rate(harm: str, runs: int, seed: int = 0) -> float:
    rng = np.random.default_rng(seed)
    studies = (draw_ratings(harm, rng) for _ in range(runs))
    gates = [compare_ratings(each, margin=APPROVAL_MARGIN, replicates=200) for each in studies]
    return sum(bool(gate.passed) for gate in gates) / runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="of each audit; approval studies get 1 in 20")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    runs, seed, errors = options.runs, options.seed, []

    print("| Audit | Margin | Passes when worse by the margin | Passes when no worse |\n|---|---|---|---|")
    for design in DESIGNS:
        errors.append(pass_rate(design, design.margin, runs, seed))
        power = pass_rate(design, 0, runs // 2, seed)
        print(f"| {design.name} | {design.margin} | {errors[-1]:.1%} | {power:.0%} |", flush=True)

    print("\n| Pairs | Without topics | In 20 topics | In 60 topics |\n|---|---|---|---|")
    for pairs in (60, 120, 300, 600, 1200, 3000):
        designs = [Design("", [1] * pairs, 0), *(Design("", [pairs // n] * n, 0, normal) for n in (20, 60))]
        margins = " | ".join(f"{smallest_margin(design, runs // 5, seed):.2f}" for design in designs)
        print(f"| {pairs:,} | {margins} |", flush=True)

    print(f"\n| Approval study, margin {APPROVAL_MARGIN} | Passes |\n|---|---|")
    for harm in APPROVAL_HARMS:
        rate = approval_pass_rate(harm, max(runs // 20, 1), seed)
        errors += [rate] * (harm != "no harm")
        print(f"| {harm} | {rate:.0%} |", flush=True)
    return int(max(errors) > ERROR_RATE)


if __name__ == "__main__":
    raise SystemExit(main())
