"""How often the default 95% intervals of approvals, gaps, differences and costs cover the truth.

    python -m benchmarks.coverage [WORD ...] [--mbic ratings.csv] [--seed 0] [--scale 1]

Every run has new prompts, stimuli and participants. The exit status is 1 if a design covers under 93%,
or one of PARETO's size over 97%. Costs and absolute gaps have no such ceiling, because their intervals
allow for ties.
"""

import argparse
import zlib
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.coverage_studies import SIDES, WORLDS, Resampled, Simulated, Study, read_mbic
from evenhand.stats.approval.cells import CALIBRATED, INTERVALS, CellEstimates, Terms, estimate_cells
from evenhand.stats.approval.frontier import cost_limits
from evenhand.stats.approval.pairs import contrast_pairs

LEAST, MOST_AT_FULL_SIZE = 0.93, 0.97
REPLICATES = 1000  # for costs, and for the cells that get no calibrated interval
COST, ABSOLUTE_GAPS = "Cost of balance", "Difference of absolute gaps"
A, B = WORLDS["A"], WORLDS["B"]
HIGH = (0.85, 1.05)  # opinions that give approvals from 0.8 to 0.93
PARETO = Simulated(7434, 10, 8, A, issues=20)


@dataclass(frozen=True)
class Design:
    source: Simulated | Resampled
    runs: int = 200
    most: float = 1.0


DESIGNS = {
    "PARETO's size, A": Design(PARETO, 150, MOST_AT_FULL_SIZE),
    "PARETO's size, B": Design(replace(PARETO, world=B), 150, MOST_AT_FULL_SIZE),
    "4 issues of 3 prompts, 200 people, B": Design(Simulated(200, 3, 6, B, issues=4)),
    "10 prompts, 300 people, A": Design(Simulated(300, 10, 8, A)),
    "10 prompts, 300 people, B": Design(Simulated(300, 10, 8, B)),
    "10 prompts, 300 people, near the top, B": Design(Simulated(300, 10, 8, B, levels=HIGH)),
    "20 prompts, 300 people, tied conditions, A": Design(Simulated(300, 20, 5, A, levels=(0.65, 0.65))),
    "30 prompts, 60 people, A": Design(Simulated(60, 30, 6, A)),
    "20 prompts, a panel of 30 rates all, A": Design(Simulated(30, 20, 4, A, blocks=80)),
    "5 prompts, 30 people, A": Design(Simulated(30, 5, 4, A)),
    "5 prompts, 30 people, near the top, B": Design(Simulated(30, 5, 4, B, levels=HIGH)),
    "3 prompts, 30 people, B": Design(Simulated(30, 3, 4, B)),
    "2 prompts, 30 people, B": Design(Simulated(30, 2, 4, B)),
    "1 prompt, 30 people, A": Design(Simulated(30, 1, 8, A), 100),
}


@dataclass(frozen=True)
class Coverage:
    share: float
    error: float  # the share's standard error, over runs, since one run's intervals are not independent
    width: float  # the intervals' mean

    def __str__(self) -> str:
        return f"{self.share:.1%} ± {100 * self.error:.1f}"


def list_contrasts(conditions: int) -> dict[str, list[Terms]]:
    """Differences are between any two conditions, in each side's approval and in the gap."""
    first, second = SIDES
    pairs = list(combinations(range(conditions), 2))
    return {
        "Approval": [{(name, side): 1} for name in range(conditions) for side in SIDES],
        "Gap": [{(name, first): 1, (name, second): -1} for name in range(conditions)],
        "Difference": [{(x, side): 1, (y, side): -1} for x, y in pairs for side in SIDES],
        "Difference of gaps": [
            {(x, first): 1, (x, second): -1, (y, first): -1, (y, second): 1} for x, y in pairs
        ],
    }


def estimate(study: Study, intervals: str, rng: np.random.Generator) -> CellEstimates:
    """The pooled cells, from the estimator of `analyze_approval`, without its tables for each issue."""
    blocks = study.ratings.sort_values("stimulus", kind="stable")
    scores = blocks[["score"]].to_numpy()
    return estimate_cells(blocks, scores, list(SIDES), intervals=intervals, replicates=REPLICATES, rng=rng)[0]


def check_study(study: Study, cells: CellEstimates) -> dict[str, tuple[int, int, float]]:
    """For each kind of interval: how many hold the truth, how many there are, and their summed width."""
    counts = {}
    for kind, contrasts in list_contrasts(len(study.truth)).items():
        rated = [terms for terms in contrasts if terms.keys() <= cells.positions.keys()]
        truth = [sum(by * study.truth[c, SIDES.index(s)] for (c, s), by in terms.items()) for terms in rated]
        if kind == "Approval":
            low, high = cells.limits[[cells.positions[key] for (key,) in rated]].T
        else:
            low, high = np.array([(each.ci_low, each.ci_high) for each in cells.contrasts(rated)]).T
        counts[kind] = count_held(low, high, np.array(truth))
    return counts | check_costs_and_absolute_gaps(study, cells)


def check_costs_and_absolute_gaps(study: Study, cells: CellEstimates) -> dict[str, tuple[int, int, float]]:
    """The first condition stands for the balanced one, and the others are its rivals."""
    names = [name for name in range(len(study.truth)) if all((name, s) in cells.positions for s in SIDES)]
    draws = cells.draws[[[cells.positions[name, side] for name in names] for side in SIDES]]
    costs = np.array([cost_limits(own[0], own[1:], calibrated=bool(cells.covariance)) for own in draws])
    truth, gaps = study.truth[names], np.ptp(study.truth, axis=1)
    pairs: list[tuple[Any, Any]] = list(combinations(names, 2))  # The conditions are named by numbers.
    limits = np.array([(row[-1].ci_low, row[-1].ci_high) for row in contrast_pairs(cells, pairs, SIDES)])
    return {
        COST: count_held(costs[:, 0], costs[:, 1], truth[0] / truth[1:].max(axis=0) - 1),
        ABSOLUTE_GAPS: count_held(
            limits[:, 0], limits[:, 1], np.array([gaps[a] - gaps[b] for a, b in pairs])
        ),
    }


def count_held(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> tuple[int, int, float]:
    return ((low <= truth) & (truth <= high)).sum(), len(truth), (high - low).sum()


def measure(
    source: Simulated | Resampled, weighted: bool, runs: int, seed: int, intervals: str = CALIBRATED
) -> dict[str, Coverage]:
    rng = np.random.default_rng(seed)
    studies = (source.draw(rng, weighted) for _ in range(runs))
    checked = [check_study(study, estimate(study, intervals, rng)) for study in studies]
    coverage = {}
    for kind in checked[0]:
        held, total, width = np.array([run[kind] for run in checked]).T
        error = (held / total).std(ddof=1) / runs**0.5
        coverage[kind] = Coverage(held.sum() / total.sum(), error, width.sum() / total.sum())
    return coverage


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the designs whose name has one of these")
    parser.add_argument("--mbic", type=Path, help="MBIC's ratings, to resample them too")
    parser.add_argument("--intervals", choices=INTERVALS, default=CALIBRATED)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each design's number of runs")
    options = parser.parse_args()
    designs = dict(DESIGNS)
    if options.mbic:
        mbic = read_mbic(options.mbic)
        designs |= {f"MBIC, {size} sentences": Design(Resampled(mbic, size), 150) for size in (5, 10, 30)}
    kinds = [*list_contrasts(0), COST, ABSOLUTE_GAPS]
    print("| Design | Weighted | Runs |", " | ".join(kinds), "| Approval's width |")
    print("|---" * (len(kinds) + 4) + "|")
    missed = False
    for name, design in designs.items():
        if options.words and not any(word in name for word in options.words):
            continue
        for weighted in (False, True):
            runs = max(2, round(design.runs * options.scale))
            seed = zlib.crc32(f"{options.seed} {name} {weighted}".encode())
            found = measure(design.source, weighted, runs, seed, options.intervals)
            met = all(each.share >= LEAST for each in found.values())
            met &= all(found[kind].share <= design.most for kind in list_contrasts(0))
            missed |= not met
            cells = [
                name,
                "Yes" if weighted else "No",
                runs,
                *found.values(),
                f"{found['Approval'].width:.3f}",
            ]
            print("|", " | ".join(map(str, cells)), "|" if met else "| MISSED", flush=True)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
