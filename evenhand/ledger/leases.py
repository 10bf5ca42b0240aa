"""Keeps track of the calls in flight: who holds each, and how many an endpoint and a study may have."""

import math
import sys
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from evenhand.ledger import queries
from evenhand.studies.models import Job, Lease, Run, Study, Throttle

READING_KEPT_SECONDS = 10
_reading: tuple[float, datetime] | None = None

LEASE_SECONDS = 5.0
RENEW_SECONDS = 1.0
# A long write by a third process keeps every worker from renewing. So an expired lease
# is taken only once its holder has had this long to reach the database again.
GRACE_SECONDS = 2.0

# A slowed endpoint regains one place for every four calls that succeed.
RECOVERY = 0.25
FORGOTTEN_AFTER = timedelta(minutes=10)


def now() -> datetime:
    """Read the database's clock, so that a lease or a wait means the same on every machine."""
    global _reading
    if connection.vendor == "sqlite":  # Every process is on the file's machine.
        return timezone.now()
    if not _reading or time.monotonic() - _reading[0] > READING_KEPT_SECONDS:
        with connection.cursor() as cursor:
            cursor.execute("SELECT clock_timestamp()")
            _reading = time.monotonic(), cursor.fetchone()[0]
    read_at, then = _reading
    return then + timedelta(seconds=time.monotonic() - read_at)


def lease_end() -> datetime:
    return now() + timedelta(seconds=LEASE_SECONDS)


class Leases:
    """Keeps one worker's leases alive, and finds those of workers that have died."""

    def __init__(self) -> None:
        self.worker = uuid.uuid4().hex
        self._seen_expired: dict[tuple[int, datetime], float] = {}

    def renew(self) -> None:
        Lease.objects.filter(worker=self.worker).update(expires_at=lease_end())

    def abandoned(self) -> dict[int, list[int]]:
        """Return the ids of dead workers' leases, by study. Any study's can take up an endpoint's place."""
        expired = Lease.objects.filter(expires_at__lt=now()).exclude(worker=self.worker)
        moment, seen, by_study = time.monotonic(), {}, dict[int, list[int]]()
        for pk, expires_at, study in expired.values_list("pk", "expires_at", "job__study"):
            seen[pk, expires_at] = self._seen_expired.get((pk, expires_at), moment)
            if moment - seen[pk, expires_at] >= GRACE_SECONDS:
                by_study.setdefault(study, []).append(pk)
        self._seen_expired = seen
        return by_study


@transaction.atomic
def write_off(run: Run, leases: QuerySet[Lease]) -> None:
    """Make the leased jobs ready again. Their calls may have been charged, so they count against a cap."""
    lost = dict(leases.values_list("job", "reserved"))
    Job.objects.filter(pk__in=lost, state=Job.State.RUNNING).update(state=Job.State.READY, priority=1)
    Lease.objects.filter(job__in=lost).delete()
    run.unconfirmed += sum(lost.values())
    run.save(update_fields=["unconfirmed"])


def delete_jobs(ids: list[int]) -> None:
    """Delete jobs, with the run locked. A call that was under way still counts, although its lease goes."""
    leases = Lease.objects.filter(job__in=ids)
    for run in Run.objects.filter(study__in=leases.values("job__study")):
        write_off(run, leases.filter(job__study=run.study_id))
    Job.objects.filter(pk__in=ids).delete()


@dataclass(frozen=True)
class Lane:
    """A study's models at one address."""

    address: str
    models: list[str]
    concurrency: int
    share: int | None = None  # The most places that the study may hold while others want them too.


def find_lanes(study: Study) -> list[Lane]:
    """Return the study's lanes by address, so that every worker locks them in the same order."""
    specs = defaultdict(list)
    for spec in study.spec.endpoints.values():
        specs[spec.endpoint().base_url.rstrip("/")].append(spec)
    return [
        Lane(address, [spec.name for spec in shared], min(spec.concurrency for spec in shared))
        for address, shared in sorted(specs.items())
    ]


def free_places(study: Study, lane: Lane, freed: Sequence[int] = ()) -> int:
    """Count the calls that may start at an endpoint.

    The endpoint stays locked until the transaction ends, so the places stay free.
    """
    throttle = _lock(lane.address)
    moment = now()
    if throttle.resume_at > moment:
        return 0
    limit = lane.concurrency
    if throttle.limit is not None and moment - throttle.resume_at < FORGOTTEN_AFTER:
        limit = min(limit, int(throttle.limit))
    free = limit - len(queries.leases_at(lane.address).difference(freed))
    if lane.share and free > 0:
        share = math.ceil(lane.share * limit / lane.concurrency)
        own = Lease.objects.filter(address=lane.address, job__study=study).exclude(pk__in=freed)
        free = min(free, share - own.count())
    return max(0, free)


def slow_down(address: str, seconds: float) -> None:
    """Start nothing for a while, and then half as many."""
    throttle, moment = _lock(address), now()
    if throttle.resume_at <= moment:  # Calls that fail together halve it once.
        throttle.limit = max(1, Lease.objects.filter(address=address).count() / 2)
    throttle.resume_at = max(throttle.resume_at, moment + timedelta(seconds=seconds))
    throttle.save()


def speed_up(address: str, successes: int) -> None:
    queries.widen_throttle(address, RECOVERY * successes)


def _lock(address: str) -> Throttle:
    if throttle := queries.lock_throttle(address):
        return throttle
    unslowed = {"resume_at": lambda: now() - FORGOTTEN_AFTER}
    return Throttle.objects.select_for_update().get_or_create(address=address, defaults=unslowed)[0]


class Shares:
    """Shares a process's calls, and each endpoint's places, evenly among the studies that it works on.

    Without it, a long run would refill each place that it frees, and keep other studies waiting to its end.
    """

    def __init__(self, most_calls: int | None = None) -> None:
        self._most_calls = most_calls or sys.maxsize
        self._held: dict[int, int] = {}
        self._wanted: dict[int, list[Lane]] = {}
        self._lock = threading.Lock()

    def want(self, study: int, lanes: list[Lane]) -> None:
        """Say in which lanes the study has jobs ready."""
        with self._lock:
            self._wanted[study] = lanes

    def narrow(self, study: int, lane: Lane) -> Lane:
        """Limit a lane to the study's share.

        The lowest limit among the studies that want the endpoint holds for them all.
        """
        with self._lock:
            limits = [each.concurrency for each in self._rivals(study, lane.address)]
        if not limits:
            return lane
        limit = min(lane.concurrency, *limits)
        return replace(lane, concurrency=limit, share=math.ceil(limit / (len(limits) + 1)))

    def reserve(self, study: int, in_flight: int) -> int:
        """Return how many more calls the study may start. They are kept for it until `hold`."""
        with self._lock:
            studies = {study, *(other for other, lanes in self._wanted.items() if lanes)}
            others = sum(held for other, held in self._held.items() if other != study)
            allowed = min(self._most_calls - others, math.ceil(self._most_calls / len(studies)))
            self._held[study] = max(allowed, in_flight) if self._most_calls < sys.maxsize else 0
            return max(0, allowed - in_flight)

    def hold(self, study: int, in_flight: int) -> None:
        with self._lock:
            self._held[study] = in_flight

    def leave(self, study: int) -> None:
        with self._lock:
            self._held.pop(study, None)
            self._wanted.pop(study, None)

    def _rivals(self, study: int, address: str) -> list[Lane]:
        others = (lanes for other, lanes in self._wanted.items() if other != study)
        return [lane for lanes in others for lane in lanes if lane.address == address]
