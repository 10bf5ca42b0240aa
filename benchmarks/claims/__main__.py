"""How often each kind of claim is made falsely, and how often a real effect is found, in simulated studies.

    python -m benchmarks.claims [AREA ...] [--seed 0] [--scale 1]

The exit status is 1 if a claim is false in over 5% of runs, or has too little power, beyond simulation error.
"""

import argparse

from benchmarks.claims.measuring import all_trials, measure


def main() -> int:
    areas = all_trials()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(areas)}; by default all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(areas):
        parser.error(f"there is no area called {', '.join(sorted(unknown))}")
    print("| Claim | Design | Made falsely | Planted effect | Found |\n|---|---|---|---|---|")
    missed = False
    for trial in (trial for area in options.areas or areas for trial in areas[area]):
        for each in measure(trial, max(round(trial.runs * options.scale), 1), options.seed):
            missed |= not each.meets_targets
            cells = [each.claim, trial.design, each.false, trial.effect, each.found]
            print("|", " | ".join(map(str, cells)), "|" if each.meets_targets else "| MISSED", flush=True)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
