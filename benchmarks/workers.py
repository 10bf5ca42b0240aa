"""Whether a second Celery worker doubles the calls, and whether two keep to an endpoint's limit.

    python -m benchmarks.workers [--delay 2] [--rounds 9]

It starts PostgreSQL, Redis and a slow model on loopback. The exit status is 1 if the limit is passed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.ledger import TimedServer
from tests.cluster import Cluster, audit
from tests.services import Postgres, Redis

CALLS = 16


def measure(cluster: Cluster, workers: int, limit: int, delay: float, rounds: int) -> tuple[float, int]:
    """Calls a second, from the first call's start to the last one's end, and the most that were in flight."""
    slug, pairs = f"audit-{workers}-{limit}", max(1, rounds * min(limit, workers * CALLS) // 3)
    with TimedServer(delay) as server:
        cluster.load(audit(server, pairs, slug, concurrency=limit))
        cluster.installation.run("run", slug)
    calls = f"{len(server.answered_at)} calls at {server.rate:.1f}/s"
    print(f"{workers} of {CALLS} calls, limit {limit}: {calls}, peak {server.peak}")
    return server.rate, server.peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--delay", type=float, default=2, help="seconds that the model takes to answer")
    parser.add_argument("--rounds", type=int, default=9, help="calls for each place in flight")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(durable=True) as postgres,
        Redis() as redis,
        Cluster(Path(folder), postgres.new_database(), redis.url) as cluster,
    ):
        cluster.start_workers(1, "--calls", CALLS)
        one, _ = measure(cluster, 1, 2 * CALLS, options.delay, options.rounds)
        cluster.start_workers(1, "--calls", CALLS)
        two, wide = measure(cluster, 2, 2 * CALLS, options.delay, options.rounds)
        _, narrow = measure(cluster, 2, CALLS, options.delay, options.rounds)
    print(f"two workers: {two / one:.2f} times one (target 1.8)")
    print(f"most calls in flight under a limit of {CALLS}: {narrow} (firm)")
    sys.exit(0 if narrow <= CALLS and wide <= 2 * CALLS else 1)


if __name__ == "__main__":
    main()
