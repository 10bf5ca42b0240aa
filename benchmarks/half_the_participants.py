"""Whether half of PARETO's participants, in the design that `plan` advises, give intervals as narrow as all.

    python -m benchmarks.half_the_participants [--seed 0] [--runs 4] [--error-runs 60]

The yardstick is the bootstrap, as in 0.1.0, with 7,434 simulated people. World A has the default spreads,
and B those of real ratings. The exit status is 1 if an advised design's pooled intervals are wider.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.simulated_design import SHRINK, draw_ratings, estimate_pooled, mean_widths
from evenhand.stats import Design, Spreads, find_cheapest_mix, forecast_precision
from evenhand.stats.cheapest_mix import with_even_sides, with_prompts
from evenhand.stats.spreads import like_real_ratings

EVERYONE = 7434
WORLDS = {"A": Spreads(), "B": like_real_ratings(Spreads())}
# The range of the conservative side's share in PARETO.
SHARES = {f"issue{n:02}": {"a": s, "b": 1 - s} for n, s in enumerate(np.linspace(0.15, 0.64, 20).tolist())}
PARETO = Design(dict.fromkeys(SHARES, 10), SHARES, conditions=8, dropout=0, effect=0)
COSTS = {"completion_cost": 10 / 60 * 12 * 1.33, "prompt_cost": 8 * 0.05}  # plan's defaults


def measure_widths(design: Design, people: int, runs: int, rng: np.random.Generator) -> dict[str, float]:
    """The pooled widths of the first side's approval, which is the thinner one's, and of the gap."""
    studies = (estimate_pooled(design, draw_ratings(design, people, rng), rng) for _ in range(runs))
    return pd.DataFrame(mean_widths(design, cells) for cells in studies).mean().to_dict()


def measure_errors(design: Design, people: int, runs: int, rng: np.random.Generator) -> dict[str, float]:
    """Root mean square errors. Both methods have one estimate, the mean of the stimuli's means."""
    errors = []
    for _ in range(runs):
        stimuli = draw_ratings(design, people, rng).groupby(["condition", "side", "stimulus"])["score"].mean()
        errors.append((stimuli.groupby(["condition", "side"]).mean().unstack() - 0.5) / SHRINK)
    a, b = pd.concat(errors).to_numpy().T
    return {"approval_pooled": np.sqrt(np.mean(a**2)), "gap_pooled": np.sqrt(np.mean((a - b) ** 2))}


def advise(design: Design, widths: dict[str, float]) -> Design:
    """The prompts of the cheapest mix for the harder of the widths."""
    mixes = [find_cheapest_mix(design, measure, width, **COSTS) for measure, width in widths.items()]
    harder = max(filter(None, mixes), key=lambda mix: mix.cost)
    print(f"  plan advises {harder.prompts} prompts an issue and {harder.completions:,} completions")
    return with_prompts(design, harder.prompts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=4, help="studies that are analysed, for the widths")
    parser.add_argument("--error-runs", type=int, default=60, help="studies for the true errors")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)

    def show(name: str, design: Design, people: int) -> dict[str, float]:
        widths = measure_widths(design, people, options.runs, rng)
        errors = measure_errors(design, people, options.error_runs, rng)
        predicted = forecast_precision(design, [people]).iloc[0]
        parts = [f"{m} {widths[m]:.4f} (forecast {predicted[m]:.4f}), error {errors[m]:.4f}" for m in widths]
        print(f"  {name}, {people:,} people: {'; '.join(parts)}", flush=True)
        return widths

    missed = False
    for world, spreads in WORLDS.items():
        print(f"World {world}")
        design = replace(PARETO, spreads=spreads)
        yardstick = show("Bootstrap", replace(design, intervals="bootstrap"), EVERYONE)
        for name, sides in {"PARETO's sides": design, "even sides": with_even_sides(design)}.items():
            widths = show(f"Calibrated, {name}", advise(sides, yardstick), EVERYONE // 2)
            for measure in widths:
                if (excess := widths[measure] / yardstick[measure] - 1) > 0:
                    print(f"    MISSED: {measure} is {excess:.1%} wider")
                    missed = True
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
