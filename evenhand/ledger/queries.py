"""The statements that a worker runs for nearly every call.

They are SQL, because the ORM takes longer to build one than the database takes to run it, and an endpoint's
place stands empty meanwhile.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from django.db import connection

from evenhand.ledger.calls import Call
from evenhand.studies.models import Job, Run, Throttle
from evenhand.studies.storage.rows import change, select

READY_JOBS = "FROM studies_job WHERE study_id = %s AND state = 'ready'"


def lock_run(study_id: int) -> Run:
    for run in Run.objects.raw(_locking("SELECT * FROM studies_run WHERE study_id = %s"), [study_id]):
        return run
    raise Run.DoesNotExist


def lock_throttle(address: str) -> Throttle | None:
    found = Throttle.objects.raw(_locking("SELECT * FROM studies_throttle WHERE address = %s"), [address])
    return next(iter(found), None)


def widen_throttle(address: str, places: float) -> None:
    sql = 'UPDATE studies_throttle SET "limit" = "limit" + %s WHERE address = %s AND "limit" IS NOT NULL'
    change(sql, places, address)


def has_other_definition(study_id: int, digest: str) -> bool:
    return bool(
        select("SELECT 1 FROM studies_study WHERE id = %s AND definition_digest <> %s", study_id, digest)
    )


def urgent_jobs(study_id: int, models: list[str], now: datetime, most: int) -> list[Job]:
    """Load the retries that are due, and the jobs whose wait for others is over."""
    sql = f"""SELECT * {READY_JOBS} AND priority = 1 AND model IN ({_marks(models)})
        AND (retry_at IS NULL OR retry_at <= %s) LIMIT %s"""
    return list(Job.objects.raw(sql, [study_id, *models, _moment(now), most]))


def models_of_fresh_jobs(study_id: int, most: int) -> list[str]:
    """Return the model of each ready job that is not urgent, up to `most` of them."""
    sql = f"SELECT model {READY_JOBS} AND priority = 0 ORDER BY model LIMIT %s"  # The index's own order.
    return [model for (model,) in select(sql, study_id, most)]


def earliest_jobs(study_id: int, model: str, most: int) -> list[Job]:
    sql = f"SELECT * {READY_JOBS} AND priority = 0 AND model = %s ORDER BY id LIMIT %s"
    return list(Job.objects.raw(sql, [study_id, model, most]))


def jobs_by_id(ids: list[int]) -> dict[int, Job]:
    return {
        job.pk: job for job in Job.objects.raw(f"SELECT * FROM studies_job WHERE id IN ({_marks(ids)})", ids)
    }


def mark_running(jobs: list[int]) -> None:
    change(f"UPDATE studies_job SET state = 'running' WHERE id IN ({_marks(jobs)})", *jobs)


def mark_done(jobs: list[int]) -> None:
    sql = f"UPDATE studies_job SET state = 'done', failure = '', message = '' WHERE id IN ({_marks(jobs)})"
    change(sql, *jobs)


def release_dependents(done: list[int]) -> None:
    """Make ready the jobs that waited for these, and wait for no other."""
    sql = f"""UPDATE studies_job SET state = 'ready', priority = 1 WHERE state = 'waiting' AND id IN (
        SELECT d.job_id FROM studies_dependency d WHERE d.after_id IN ({_marks(done)}) AND NOT EXISTS (
            SELECT 1 FROM studies_dependency other JOIN studies_job j ON j.id = other.after_id
            WHERE other.job_id = d.job_id AND j.state <> 'done'))"""
    change(sql, *done)


def add_leases(calls: Iterable[Call], worker: str, end: datetime) -> None:
    """Give each call its `lease`."""
    sql = """INSERT INTO "studies_lease" (job_id, worker, address, reserved, expires_at)
        VALUES (%s, %s, %s, %s, %s) RETURNING id"""
    for call in calls:
        [(call.lease,)] = select(sql, call.job.pk, worker, call.address, call.reserved, _moment(end))


def leases_at(address: str) -> set[int]:
    return {pk for (pk,) in select("SELECT id FROM studies_lease WHERE address = %s", address)}


def held_leases(ids: list[int]) -> set[int]:
    return {pk for (pk,) in select(f"SELECT id FROM studies_lease WHERE id IN ({_marks(ids)})", *ids)}


def delete_leases(ids: Collection[int]) -> None:
    change(f"DELETE FROM studies_lease WHERE id IN ({_marks(ids)})", *ids)


def _locking(sql: str) -> str:
    """On SQLite, the transaction has locked everything already."""
    return f"{sql} FOR UPDATE" if connection.features.has_select_for_update else sql


def _marks(values: Collection[Any]) -> str:
    """Write the placeholders of an IN list. PostgreSQL takes no empty one."""
    return ", ".join(["%s"] * len(values)) or "NULL"


def _moment(moment: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)
