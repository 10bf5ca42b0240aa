"""Time and peak memory of importing and exporting a large study, at two sizes. It needs Linux.

    python -m benchmarks.bulk [--participants 15000] [--database sqlite|postgres] [--only STEP ...]
    python -m benchmarks.bulk --participants 75000 --against CHECKOUT [--keep FOLDER]

Each participant gives 28 ratings, so --participants 75000 makes 2.1 million. The study is simulated, with
comments, demographics and the quality rules. Each step is a process of its own. The smaller study is a fifth
of the size. The exit status is 1 if an export takes 500 MB or more, if `import ratings` takes 1 GB or more,
or if the rows that come out are wrong.

With --against, only the CSV export is timed, at one size, here and in a checkout of release 0.1.0.
"""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.services import Postgres

RATINGS_EACH, SMALLER_BY = 28, 5
MOST_SLOWDOWN, MOST_SHARE = 1.25, 1 / 3
MOST_MB = {"export-csv": 500, "export-parquet": 500, "export-zip": 500, "import-ratings": 1000}
EVENHAND = str(Path(sysconfig.get_path("scripts")) / "evenhand")
HERE = Path(__file__).parents[1]
STUDY = [sys.executable, "-P", "-m", "benchmarks.bulk_study"]
# The others read or are compared with the first.
STEPS = {
    "export-csv": [EVENHAND, "export", "bulk", "--out={}/csv"],
    "export-parquet": [EVENHAND, "export", "bulk", "--out={}/parquet", "--format=parquet"],
    "export-zip": [*STUDY, "zip", "{}/dataset.zip"],
    "import-ratings": [EVENHAND, "import", "ratings", "{}/csv/ratings.csv", "--study=import-ratings"],
    "import-dataset": [EVENHAND, "import", "dataset", "{}/csv", "--study=import-dataset"],
}


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(command: list[str], environment: dict[str, str], expected_status: int = 0) -> tuple[Usage, str]:
    """This process stays small, because Linux counts its memory towards the child's peak."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        if os.waitstatus_to_exitcode(status) != expected_status:
            raise SystemExit(f"{' '.join(command)} failed:\n{output.read()}")
        return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6), output.read()


def check_copies(folder: Path) -> None:
    """The Parquet export and the zip file hold the tables of the CSV export, byte for byte."""
    sums = (folder / "csv/checksums.sha256").read_text()
    tables = {line.replace("parquet/", "") for line in sums.splitlines() if line.endswith(".parquet")}
    listing = folder / "parquet/checksums.sha256"
    if listing.exists() and (not tables or tables - set(listing.read_text().splitlines())):
        raise SystemExit("The Parquet export differs from the CSV export.")
    if (folder / "dataset.zip").exists():
        with zipfile.ZipFile(folder / "dataset.zip") as archive:
            listed = set(archive.read("checksums.sha256").decode().splitlines())
            if archive.testzip() or {line for line in sums.splitlines() if line.endswith(".csv")} - listed:
                raise SystemExit("The zip file differs from the CSV export.")


def fill(participants: int, environment: dict[str, str], kept: Path | None) -> None:
    """`kept` is a home that holds the study from one run to the next. Each run works on a copy."""
    if kept and kept.exists():
        shutil.copytree(kept, environment["EVENHAND_HOME"])
        run([EVENHAND, "migrate"], environment)
        return
    run([*STUDY, "fill", str(participants)], environment)
    if kept:
        shutil.copytree(environment["EVENHAND_HOME"], kept)


def measure(
    participants: int, steps: list[str], server: Postgres | None, keep: Path | None, checkout: Path = HERE
) -> dict[str, Usage]:
    ratings, usages = participants * RATINGS_EACH, {}
    with tempfile.TemporaryDirectory() as folder:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("EVENHAND_")}
        environment |= {"EVENHAND_HOME": f"{folder}/home", "EVENHAND_SECRET_KEY": secrets.token_urlsafe(50)}
        environment["PYTHONPATH"] = str(checkout)
        if server:
            environment["EVENHAND_DATABASE_URL"] = server.new_database()
        whose = "this" if checkout == HERE else "against"
        fill(participants, environment, keep and keep / f"{whose}-{participants}")
        for step in steps:
            used = usages[step] = run([part.format(folder) for part in STEPS[step]], environment)[0]
            print(
                f"{ratings:>9,} ratings, {step:<14} {used.seconds:6.1f} s "
                f"({used.cpu_seconds:.1f} s of CPU outside any server), {used.megabytes:,.0f} MB",
                flush=True,
            )
        check_copies(Path(folder))
        imported = [step for step in steps if step.startswith("import")]
        found = json.loads(run([*STUDY, "check", f"{folder}/csv", *imported], environment)[1])
    if found["ratings"] != ratings:
        raise SystemExit(f"The export has {found['ratings']:,} ratings, not {ratings:,}.")
    print(f"The rows are right. Digest of the tables, the same on either database: {found['digest'][:16]}")
    return usages


def fits(step: str, used: Usage) -> bool:
    if not (most := MOST_MB.get(step)):
        return True
    verdict = "met   " if used.megabytes < most else "MISSED"
    print(f"{verdict} {step}: {used.megabytes:.0f} MB (under {most}, firm)")
    return used.megabytes < most


def compare(participants: int, server: Postgres | None, keep: Path | None, checkout: Path) -> bool:
    step, usages = "export-csv", []
    for each in (checkout, HERE):
        print(f"In {each}:", flush=True)
        usages.append(measure(participants, [step], server, keep, each)[step])
    share = usages[1].cpu_seconds / usages[0].cpu_seconds
    verdict = "met   " if share <= MOST_SHARE else "missed"
    print(f"{verdict} {step}: {share:.2f} of the other checkout's CPU (at most {MOST_SHARE:.2f})")
    return fits(step, usages[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--participants", type=int, default=15_000, help="in the larger study")
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--only", nargs="+", choices=STEPS, default=STEPS, help="export-csv always runs")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="compare with this checkout")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the studies here, and reuse them")
    options = parser.parse_args()
    if options.keep and options.database != "sqlite":
        parser.error("--keep needs SQLite")
    if options.participants < 100 * SMALLER_BY:
        parser.error(f"--participants must be {100 * SMALLER_BY} or more")
    steps = [step for step in STEPS if step == "export-csv" or step in options.only]
    sizes = options.participants // SMALLER_BY, options.participants
    with ExitStack() as stack:
        server = stack.enter_context(Postgres(durable=True)) if options.database == "postgres" else None
        if options.against:
            return 0 if compare(options.participants, server, options.keep, options.against.resolve()) else 1
        small, large = (measure(size, steps, server, options.keep) for size in sizes)

    all_fit = True
    for step, used in large.items():
        slowdown = used.seconds / small[step].seconds * sizes[0] / sizes[1]
        verdict = "met   " if slowdown <= MOST_SLOWDOWN else "missed"
        print(f"{verdict} {step}: {slowdown:.2f} times as long a row when larger (at most {MOST_SLOWDOWN})")
        all_fit &= fits(step, used)
    return 0 if all_fit else 1


if __name__ == "__main__":
    raise SystemExit(main())
