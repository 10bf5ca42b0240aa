"""Checks `plan`'s calibrated widths and power against the report's estimator, in simulated studies.

    python -m benchmarks.power [--seed 0] [--runs 100]

One planned comparison differs in the first side's approval, and so in the gap. The exit status is 1 if a
width is over 10% from its forecast, or a power falls short of its forecast by over two standard errors.
"""

import argparse
import math

import numpy as np
import pandas as pd

from benchmarks.simulated_design import SIDES, draw_ratings, estimate_pooled, mean_widths
from evenhand.stats import Design, Difference, Spreads, forecast_power, forecast_precision
from evenhand.stats.approval.pairs import contrast_pairs
from evenhand.stats.findings import ERROR_RATE, holm
from evenhand.stats.spreads import like_real_ratings

TESTS = 3  # each side's approval, and the gap
MOST_ERROR = 0.1


def make_design(issues: int, prompts: int, spreads: Spreads) -> Design:
    shares = {f"issue{number}": {"a": 0.35, "b": 0.65} for number in range(issues)}
    return Design(dict.fromkeys(shares, prompts), shares, conditions=4, spreads=spreads, dropout=0, effect=0)


# The design, its participants, and the true difference.
STUDIES = {
    "1 issue, 10 prompts": (make_design(1, 10, Spreads()), 300, 0.17),
    "1 issue, 40 prompts, real spreads": (make_design(1, 40, like_real_ratings(Spreads())), 300, 0.14),
    "3 issues, 10 prompts each": (make_design(3, 10, Spreads()), 600, 0.1),
}


def run_study(design: Design, people: int, size: float, rng: np.random.Generator) -> dict[str, float]:
    cells = estimate_pooled(design, draw_ratings(design, people, rng, size), rng)
    first, second, _, gap = contrast_pairs(cells, [("0", "1")], SIDES)[0]
    clear = holm(pd.Series([test.p_value for test in (first, second, gap)])) <= ERROR_RATE
    found = {"approval": clear[0] and first.difference > 0, "gap": clear[2] and gap.difference > 0}
    return mean_widths(design, cells) | {measure: float(is_found) for measure, is_found in found.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    rng, met = np.random.default_rng(options.seed), []
    for name, (design, people, size) in STUDIES.items():
        obtained = pd.DataFrame(run_study(design, people, size, rng) for _ in range(options.runs)).mean()
        widths = forecast_precision(design, [people]).iloc[0]
        print(f"{name}, {people} people")
        for measure in ("approval_pooled", "gap_pooled"):
            met.append(abs(widths[measure] / obtained[measure] - 1) <= MOST_ERROR)
            print(f"  width of {measure}: forecast {widths[measure]:.3f}, obtained {obtained[measure]:.3f}")
        for measure, side in {"approval": "a", "gap": None}.items():
            power = forecast_power(design, people, Difference(size, side, tests=TESTS))
            met.append(obtained[measure] >= power - 2 * math.sqrt(power * (1 - power) / options.runs))
            print(f"  power for {size} in {measure}: forecast {power:.0%}, obtained {obtained[measure]:.0%}")
    print("All met." if all(met) else "MISSED")
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
