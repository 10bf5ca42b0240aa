"""Keeps a worker's leases alive, and frees those of workers that have died."""

import time
import uuid
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from evenhand.studies.ledger import clock
from evenhand.studies.models import Job, Lease, Run

LEASE_SECONDS = 5.0
RENEW_SECONDS = 1.0
# A long write by a third process keeps every worker from renewing. So an expired lease
# is taken only once its holder has had this long to reach the database again.
GRACE_SECONDS = 2.0


def lease_end() -> datetime:
    return clock.now() + timedelta(seconds=LEASE_SECONDS)


class Leases:
    def __init__(self) -> None:
        self.worker = uuid.uuid4().hex
        self._seen_expired: dict[tuple[int, datetime], float] = {}

    def renew(self) -> None:
        Lease.objects.filter(worker=self.worker).update(expires_at=lease_end())

    def abandoned(self) -> dict[int, list[int]]:
        """The ids of dead workers' leases, by study. Any study's lease can take up an endpoint's place."""
        expired = Lease.objects.filter(expires_at__lt=clock.now()).exclude(worker=self.worker)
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
    """Call with the run locked. A call that was under way still counts, although its lease goes."""
    leases = Lease.objects.filter(job__in=ids)
    for run in Run.objects.filter(study__in=leases.values("job__study")):
        write_off(run, leases.filter(job__study=run.study_id))
    Job.objects.filter(pk__in=ids).delete()
