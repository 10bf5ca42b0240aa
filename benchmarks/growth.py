"""How each command that reads a table grows, from its usual input to ten times that. It needs Linux.

    python -m benchmarks.growth [--only STEP ...]

Each step is a process of its own, on simulated files and under a cap of 2 GB of memory. The exit status is 1
if CPU time or peak memory grows more than twelvefold, if the crowd's labels take 500 MB or more, or if a
small gzip file of too many cells is not refused within 10 s of CPU.
"""

import argparse
import gzip
import os
import secrets
import sys
import tempfile
from pathlib import Path

from benchmarks.bulk import EVENHAND, Usage, run

TIMES, MOST_GROWTH = 10, 12
MOST_CROWD_MB, MOST_SECONDS_TO_REFUSE = 500, 10
CAPPED = ["prlimit", f"--data={2 * 10**9}", EVENHAND]
# Each step's command, and the part of benchmarks.growth_files that makes its input in the folder {0}.
STEPS = {
    "analyze-approval": ("analyze approval {0}/export/ratings.csv --out={0}/approval", "survey"),
    "analyze-crowd": ("analyze agreement {0}/crowd.csv --out={0}/crowd", "labels"),
    "analyze-ratio": ("analyze agreement {0}/ratio.csv --out={0}/ratio --level=ratio", "labels"),
    "load": ("load {0}/study.yaml", "design"),
    "import-responses": ("import responses {0}/responses.csv --study=town --simulated", "design"),
    "import-participants": ("import participants {0}/prolific.csv --study=bulk", "survey"),
    "reconcile": ("reconcile bulk {0}/prolific.csv --out={0}/payments", "survey"),
    "import-ratings": ("import ratings {0}/export/ratings.csv --study=ratings", "survey"),
    "import-dataset": ("import dataset {0}/export --study=dataset", "survey"),
    "import-pareto": ("import pareto {0}/release --study=release --simulated", "release"),
    "import-labels": ("import labels {0}/workbook.xlsx --study=audit --simulated", "workbook"),
}


def environment_for(folder: str) -> dict[str, str]:
    others = {name: value for name, value in os.environ.items() if not name.startswith("EVENHAND_")}
    return others | {"EVENHAND_HOME": f"{folder}/home", "EVENHAND_SECRET_KEY": secrets.token_urlsafe(50)}


def measure(times: int, steps: list[str]) -> dict[str, Usage]:
    usages = {}
    with tempfile.TemporaryDirectory() as folder:
        environment, inputs = environment_for(folder), dict.fromkeys(STEPS[step][1] for step in steps)
        run([sys.executable, "-m", "benchmarks.growth_files", folder, str(times), *inputs], environment)
        for step in steps:
            command = [part.format(folder) for part in STEPS[step][0].split()]
            used = usages[step] = run([*CAPPED, *command], environment)[0]
            print(
                f"{times:>2} times, {step:<20}{used.cpu_seconds:6.1f} s {used.megabytes:5.0f} MB", flush=True
            )
    return usages


def refuse_too_many_cells() -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cells.csv.gz")
        with gzip.open(path, "wb") as file:
            file.write(",".join(f"c{n}" for n in range(201)).encode() + b"\n")
            for _ in range(1000):
                file.write((b"1," * 200 + b"1\n") * 1000)
        command = [*CAPPED, "analyze", "approval", str(path), f"--out={folder}/out"]
        used, said = run(command, environment_for(folder), expected_status=2)
    if "cells" not in said.replace(path.name, ""):
        raise SystemExit(f"The file was refused for another reason:\n{said}")
    return used


def judge(is_met: bool, words: str) -> bool:
    print(f"{'met   ' if is_met else 'MISSED'} {words}")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=[*STEPS, "too-many-cells"])
    only = parser.parse_args().only or [*STEPS, "too-many-cells"]
    # The responses are those of the study that is loaded.
    steps = [step for step in STEPS if step in only or (step == "load" and "import-responses" in only)]
    usual, large = (measure(times, steps) if steps else {} for times in (1, TIMES))
    met = []
    for step, used in large.items():
        time, memory = used.cpu_seconds / usual[step].cpu_seconds, used.megabytes / usual[step].megabytes
        words = f"{step}: {time:.1f} times the CPU, {memory:.1f} times the memory (at most {MOST_GROWTH})"
        met.append(judge(max(time, memory) <= MOST_GROWTH, words))
    if crowd := large.get("analyze-crowd"):
        words = f"3,000 raters: {crowd.megabytes:.0f} MB (under {MOST_CROWD_MB})"
        met.append(judge(crowd.megabytes < MOST_CROWD_MB, words))
    if "too-many-cells" in only:
        used = refuse_too_many_cells()
        words = (
            f"201 million cells: refused after {used.cpu_seconds:.1f} s of CPU, at {used.megabytes:.0f} MB"
        )
        met.append(judge(used.cpu_seconds <= MOST_SECONDS_TO_REFUSE, words))
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
