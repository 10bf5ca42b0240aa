"""The survey while ratings are imported, a study is deleted and someone withdraws.

    python -m benchmarks.survey_bulk [--ratings 600000] [--rate 20] [--import-only] [--database sqlite]

Synthetic participants submit pages at a steady rate. It needs Linux. The exit status is 1 if a submit
fails or is not stored, if a step leaves the wrong rows, or if a step's p95 is 1 s or more.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.survey_crowd import PAGES, Tally
from benchmarks.survey_sites import DATABASES, SLUG, Site, evenhand_site, judge

MOST_SECONDS, LONGEST_RUN_SECONDS = 1, 1800
# The crowd takes a while to enter. The server empties its log a little after a deletion.
SETTLING_SECONDS = 8
FILE_MB = 200
RATINGS_EACH = 28


def work(site: Site, path: Path, ratings: int, import_only: bool) -> list[tuple[str, float, float, bool]]:
    """Each step's name, start and end, and whether it left the right number of imported ratings."""
    importing = ("import", "ratings", str(path))
    new = (*importing, "--study=imported", f"--scale={site.call('scale')}")
    steps: list[tuple[str, Any, int, int]] = [
        ("nothing else", ("count_imported",), 0, SETTLING_SECONDS),
        ("dry run", ("run", *new, "--dry-run"), 0, 0),
        ("import as a new study", ("run", *new), ratings, 0),
        ("deletion of that study", ("delete", "imported"), 0, SETTLING_SECONDS),
        ("import into the open study", ("run", *importing, f"--study={SLUG}"), ratings, 0),
        (f"storing a file of {FILE_MB} MB", ("store_large_file", FILE_MB), ratings, 0),
        ("withdrawal", ("run", "withdraw", SLUG, "person-0"), ratings - RATINGS_EACH, SETTLING_SECONDS),
    ]
    if import_only:
        steps = [step for step in steps if step[0] in ("nothing else", "import into the open study")]
    time.sleep(2 * SETTLING_SECONDS)
    done = []
    for name, call, expected, afterwards in steps:
        started = time.monotonic()
        site.call(*call)
        time.sleep(afterwards)
        done.append((name, started, time.monotonic(), site.call("count_imported") == expected))
    return done


def report(tally: Tally, name: str, start: float, end: float, is_right: bool) -> bool:
    submits = zip(tally.waits, tally.answered_at, strict=True)
    during = Tally([wait for wait, answered in submits if answered >= start and answered - wait <= end])
    text = (
        f"{name}: {end - start:.0f} s, {len(during.waits):,} submits, p95 {during.p95:.2f} s, "
        f"longest {max(during.waits):.2f} s{'' if is_right else ', WRONG rows'}"
    )
    return judge(text, during.p95 < MOST_SECONDS and is_right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ratings", type=int, default=600_000)
    parser.add_argument("--rate", type=int, default=20, help="submits a second")
    parser.add_argument("--import-only", action="store_true", help="only the import into the open study")
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    options = parser.parse_args()
    if options.ratings < 100 * RATINGS_EACH or options.rate < 1:
        parser.error(f"--ratings must be {100 * RATINGS_EACH} or more, and --rate 1 or more")

    with tempfile.TemporaryDirectory() as folder, evenhand_site(options.database) as site:
        path = Path(folder, "ratings.csv")
        ratings = site.call("write_ratings", path, options.ratings)
        with ThreadPoolExecutor(1) as beside:
            steps = beside.submit(work, site, path, ratings, options.import_only)
            tally = site.send(
                LONGEST_RUN_SECONDS * options.rate // PAGES, rate=options.rate, until=steps.done
            ).tally
        print(f"{ratings:,} ratings. Load over the last 5 minutes: {os.getloadavg()[1]:.1f}")
        met = [report(tally, *step) for step in steps.result()]
        met.append(judge(*site.check_stored()))
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
