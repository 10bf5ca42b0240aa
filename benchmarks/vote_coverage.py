"""How often the intervals of pairwise votes hold the true value, in simulated studies.

    python -m benchmarks.vote_coverage [--runs 80] [--seed 0]

The truth is what the model gives for a whole population of participants and prompts. The exit status is 1
if a kind of interval covers less than 92% of the time, or more than 98% where participants and prompts
have effects. Where they have none, the variance's floor makes the intervals wider than they need be.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.claims.votes import SIDES, VoteDesign, draw_votes
from evenhand.stats import analyze_comparisons
from evenhand.stats.votes.davidson import fit_davidson, strengths, win_odds

STRENGTHS = np.array([[0.8, 0.3, -0.2, -0.9], [-0.4, 0.5, 0.3, -0.4]])
LEAST, MOST = 0.92, 0.98
POPULATION = 200_000
DESIGNS = {
    "300 voters, 6 votes each, 40 prompts": VoteDesign(300, 6, 40),
    "60 voters, 20 votes each, 10 prompts": VoteDesign(60, 20, 10),
    "20 voters, 60 votes each, 100 prompts": VoteDesign(20, 60, 100),
    "200 voters, 8 votes each, 20 prompts, 65% ties": VoteDesign(200, 8, 20, tie=4.4),
    "100 voters, 10 votes each, 20 prompts, no effect of either": VoteDesign(100, 10, 20, 1, 0, 0),
}


def find_truth(design: VoteDesign, rng: np.random.Generator) -> pd.DataFrame:
    """Strengths and win rates by side and condition. Differences of taste draw them toward the average."""
    votes = draw_votes(
        rng, replace(design, participants=POPULATION, votes_each=1, prompts=POPULATION), STRENGTHS
    )
    names, truth = sorted(set(votes["left"])), {}
    for side, rows in [("all", votes), *votes.groupby("side")]:
        fit = fit_davidson(rows, names)
        assert fit
        truth[side] = pd.DataFrame(
            {"strength": strengths(fit).values, "win_rate": expit(win_odds(fit).values)}, names
        )
    return pd.concat(truth, names=["side", "condition"])


def measure_coverage(design: VoteDesign, runs: int, seed: int = 0) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    truth = find_truth(design, rng)
    gaps = truth.loc[SIDES[0], "win_rate"] - truth.loc[SIDES[1], "win_rate"]
    results = [analyze_comparisons(draw_votes(rng, design, STRENGTHS), replicates=400) for _ in range(runs)]
    found = pd.concat(each.strengths for each in results).join(
        truth.add_prefix("true_"), ["side", "condition"]
    )
    frontier = pd.concat(each.frontier for each in results)
    covered = {
        "Strength": found["true_strength"].between(found["ci_low"], found["ci_high"]),
        "Win rate": found["true_win_rate"].between(found["win_rate_ci_low"], found["win_rate_ci_high"]),
        "Gap": frontier["condition"].map(gaps).between(frontier["gap_ci_low"], frontier["gap_ci_high"]),
    }
    return {name: float(holds.mean()) for name, holds in covered.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=80)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Design | Strength | Win rate | Gap |\n|---|---|---|---|")
    missed = False
    for name, design in DESIGNS.items():
        coverage = measure_coverage(design, options.runs, options.seed).values()
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in coverage), "|", flush=True)
        missed |= min(coverage) < LEAST or (max(coverage) > MOST and design.prompt_spread > 0)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
