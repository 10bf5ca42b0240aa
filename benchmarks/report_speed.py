"""How fast the whole approval report is at PARETO's size, against the plain bootstrap. It needs Linux.

    python -m benchmarks.report_speed FOLDER [--replicates 1000] [--plain-replicates 10] [--copies 10]

FOLDER holds pareto-simulated/likert-responses.csv.gz, pareto-simulated/participant_demographics.csv and
pareto/survey_data/valence_labels.csv. The exit status is 1 if a target is missed.
"""

import argparse
import gzip
import os
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

RATINGS = "pareto-simulated/likert-responses.csv.gz"
PARTICIPANTS = "pareto-simulated/participant_demographics.csv"
PROMPTS = "pareto/survey_data/valence_labels.csv"
COVARIATES = ["Age", "Sex", "Ethnicity simplified", "Student status", "Employment status"]
LEAST_SPEEDUP, MOST_GB = 500, 1.5
MOST_SLOWDOWN_A_COPY, MOST_GB_ENLARGED = 1.5, 6


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.gigabytes:.2f} GB"


def time_report(ratings: Path, participants: Path, prompts: Path, replicates: int, out: Path) -> Usage:
    """Run the real command, from the start of its process to its exit."""
    command = [str(Path(sysconfig.get_path("scripts")) / "evenhand"), "analyze", "approval", str(ratings)]
    command += [f"--out={out}", f"--participants={participants}", f"--prompts={prompts}"]
    command += ["--intervals=bootstrap", f"--replicates={replicates}"]
    command += [*(f"--covariate={name}" for name in COVARIATES)]
    environment = os.environ | {"EVENHAND_HOME": str(out.parent / "home")}
    quiet = [(os.POSIX_SPAWN_OPEN, sys.stdout.fileno(), os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, environment, file_actions=quiet), 0)
    seconds = time.perf_counter() - start
    regression = out / "regression.csv"
    if status or not regression.exists() or pd.read_csv(regression).empty:
        raise SystemExit(f"This did not write the whole report, with its regression: {' '.join(command)}")
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def time_plain_way(ratings: pd.DataFrame, replicates: int) -> float:
    """Seconds a replicate of the pooled intervals alone. Reading and grouping the ratings are not timed."""
    cells = [
        [scores for _, scores in cell.groupby("qid")["user_score"]]
        for _, cell in ratings.groupby(["likert", "model", "model_stance_side", "user_stance_side"])
    ]
    rng = np.random.default_rng(0)
    start = time.perf_counter()
    for stimuli in cells:
        draws = []
        for _ in range(replicates):
            drawn = rng.integers(len(stimuli), size=len(stimuli))
            draws.append(np.mean([stimuli[n].sample(frac=1, replace=True).mean() for n in drawn]))
        np.percentile(draws, [2.5, 97.5])
    return (time.perf_counter() - start) / replicates


def enlarge(source: Path, copies: int, folder: Path) -> Path:
    """Write the table several times over, each time with new participants."""
    table = pd.read_csv(source, dtype=str, keep_default_na=False)
    target = folder / f"{source.name.removesuffix('.gz')}.gz"
    with gzip.open(target, "wt", compresslevel=1, encoding="utf-8", newline="") as file:
        for copy in range(copies):
            renamed = table.assign(respondent_id=table["respondent_id"] + f"-{copy}")
            renamed.to_csv(file, index=False, header=copy == 0)
    return target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--plain-replicates", type=int, default=10, help="timed, then scaled to --replicates")
    parser.add_argument("--copies", type=int, default=10, help="of the ratings, in the larger report")
    options = parser.parse_args()
    ratings, participants, prompts = paths = [
        options.folder / name for name in (RATINGS, PARTICIPANTS, PROMPTS)
    ]
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"not found: {', '.join(missing)}")
    if min(options.replicates, options.plain_replicates, options.copies) < 1:
        parser.error("replicates and copies must be 1 or more")

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # First, while this process is small: Linux counts its memory towards the child's peak.
        report = time_report(ratings, participants, prompts, options.replicates, scratch / "report")
        table = pd.read_csv(ratings)
        print(f"Report on {len(table):,} ratings: {report}", flush=True)
        plain = time_plain_way(table, options.plain_replicates) * options.replicates
        print(f"Plain way, scaled from {options.plain_replicates} replicates: {plain:,.0f} s", flush=True)
        ratings, participants = (enlarge(path, options.copies, scratch) for path in (ratings, participants))
        enlarged = time_report(ratings, participants, prompts, options.replicates, scratch / "enlarged")
        print(f"Report on {len(table) * options.copies:,} ratings: {enlarged}")

    speedup, slowdown = plain / report.seconds, enlarged.seconds / report.seconds
    most_slowdown = MOST_SLOWDOWN_A_COPY * options.copies
    targets = {
        f"{speedup:.0f} times as fast as the plain way (at least {LEAST_SPEEDUP})": speedup >= LEAST_SPEEDUP,
        f"{report.gigabytes:.2f} GB (under {MOST_GB})": report.gigabytes < MOST_GB,
        f"{slowdown:.1f} times as long when enlarged (at most {most_slowdown:g})": slowdown <= most_slowdown,
        f"{enlarged.gigabytes:.2f} GB when enlarged (at most {MOST_GB_ENLARGED})": enlarged.gigabytes
        <= MOST_GB_ENLARGED,
    }
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
