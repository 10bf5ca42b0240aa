"""How many calls an endpoint may have in flight. The database counts them, across processes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F

from evenhand.studies.ledger import clock
from evenhand.studies.models import Lease, Study, Throttle

# A slowed endpoint regains one place for every four calls that succeed.
RECOVERY = 0.25
FORGOTTEN_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class Lane:
    """A study's models at one address."""

    address: str
    models: list[str]
    concurrency: int
    share: int | None = None  # The most places that the study may hold while others want them too.


def find_lanes(study: Study) -> list[Lane]:
    """In the order of their addresses, so that every worker locks them in the same order."""
    specs = defaultdict(list)
    for spec in study.spec.endpoints.values():
        specs[spec.endpoint().base_url.rstrip("/")].append(spec)
    return [
        Lane(address, [spec.name for spec in shared], min(spec.concurrency for spec in shared))
        for address, shared in sorted(specs.items())
    ]


def free_places(study: Study, lane: Lane, freed: Sequence[int] = ()) -> int:
    """The endpoint stays locked until the transaction ends, so the places stay free."""
    throttle = _lock(lane.address)
    moment = clock.now()
    if throttle.resume_at > moment:
        return 0
    limit = lane.concurrency
    if throttle.limit is not None and moment - throttle.resume_at < FORGOTTEN_AFTER:
        limit = min(limit, int(throttle.limit))
    taken = Lease.objects.filter(address=lane.address).exclude(pk__in=freed)
    free = limit - taken.count()
    if lane.share and free > 0:
        share = math.ceil(lane.share * limit / lane.concurrency)
        free = min(free, share - taken.filter(job__study=study).count())
    return max(0, free)


def slow_down(address: str, seconds: float) -> None:
    """Start nothing for a while, and then half as many."""
    throttle, moment = _lock(address), clock.now()
    if throttle.resume_at <= moment:  # Calls that fail together halve it once.
        throttle.limit = max(1, Lease.objects.filter(address=address).count() / 2)
    throttle.resume_at = max(throttle.resume_at, moment + timedelta(seconds=seconds))
    throttle.save()


def speed_up(address: str, successes: int) -> None:
    Throttle.objects.filter(address=address, limit__isnull=False).update(
        limit=F("limit") + RECOVERY * successes
    )


def _lock(address: str) -> Throttle:
    unslowed = {"resume_at": lambda: clock.now() - FORGOTTEN_AFTER}
    return Throttle.objects.select_for_update().get_or_create(address=address, defaults=unslowed)[0]
