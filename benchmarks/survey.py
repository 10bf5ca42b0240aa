"""Submits a second with 50 participants at once, alternated with oTree, and the time of `evenhand --help`.

    python -m benchmarks.survey [--otree ENVIRONMENT] [--people 100] [--rounds 3] [--database sqlite]

Without --otree, oTree is installed in a temporary environment. It needs Linux and PostgreSQL's programs.
The exit status is 1 if a submit fails or is not stored.
"""

import argparse
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.survey_sites import DATABASES, Peer, Round, Site, evenhand_site, judge, otree_site

LEAST_RATIO = {"sqlite": 8, "postgres": 6}
MOST_MS = {"sqlite": 15, "postgres": 20}
MOST_HELP_SECONDS = 0.7


def time_help() -> float:
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("evenhand"), "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def alternate(servers: dict[str, Site | Peer], people: int, count: int) -> dict[str, list[Round]]:
    rounds: dict[str, list[Round]] = {name: [] for name in servers}
    for _ in range(count):
        for name, server in servers.items():
            rounds[name].append(done := server.send(people))
            figures = f"{done.tally.rate:6.1f} submits/s, p95 {done.tally.p95:.2f} s"
            print(f"{name:<9}{figures}, {done.server_ms:.1f} ms of CPU each", flush=True)
    return rounds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--otree", type=Path, help="a virtual environment that has oTree")
    parser.add_argument("--people", type=int, default=100, help="in each round")
    parser.add_argument("--rounds", type=int, default=3, help="the figures are their medians")
    parser.add_argument("--workers", type=int, help="Evenhand's web processes; default: as for `serve`")
    parser.add_argument("--database", choices=DATABASES, action="append", help="default: both")
    options = parser.parse_args()
    if min(options.people, options.rounds) < 1:
        parser.error("people and rounds must be 1 or more")

    seconds = median(time_help() for _ in range(5))
    judge(f"--help: {seconds:.2f} s (under {MOST_HELP_SECONDS})", seconds < MOST_HELP_SECONDS)
    with ExitStack() as stack:
        peer = stack.enter_context(otree_site(options.otree))
        sites = {
            name: stack.enter_context(evenhand_site(name, workers=options.workers))
            for name in options.database or DATABASES
        }
        rounds = alternate({"otree": peer, **sites}, options.people, options.rounds)
        firm = []
        for name, site in sites.items():
            ours, least, most = rounds[name], LEAST_RATIO[name], MOST_MS[name]
            ratio = median(a.tally.rate / b.tally.rate for a, b in zip(ours, rounds["otree"], strict=True))
            rate, cpu = median(done.tally.rate for done in ours), median(done.server_ms for done in ours)
            judge(f"{name}: {rate:.0f} submits/s, {ratio:.1f} times oTree (at least {least})", ratio >= least)
            apart = (
                f"; PostgreSQL's own {median(r.database_ms for r in ours):.1f} ms" if site.postmaster else ""
            )
            judge(f"{name}: {cpu:.1f} ms of CPU a submit (at most {most}){apart}", cpu <= most)
            text, whole = site.check_stored()
            firm.append(judge(f"{name}: {text}", whole))
    return 0 if all(firm) else 1


if __name__ == "__main__":
    raise SystemExit(main())
