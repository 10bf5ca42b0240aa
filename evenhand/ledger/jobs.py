"""Puts jobs in the ledger and takes them out, in step with their results. No result is asked for twice."""

import hashlib
import json
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

from django.apps import apps
from django.db import connection, transaction
from django.db.models import OuterRef, QuerySet, Subquery

from evenhand.batching import batches
from evenhand.kinds import KINDS, kind_of
from evenhand.ledger.waking import wake_workers
from evenhand.studies.models import Dependency, Job, Result, Run, Study
from evenhand.studies.storage.inserting import insert_keyed_rows, insert_rows
from evenhand.studies.storage.transactions import hold_workers

if TYPE_CHECKING:
    from evenhand.llm import ChatRequest, Reply

# The failure of a job whose handler raised something unforeseen.
HANDLER_ERROR = "handler_error"

BATCH = 900  # Under the smallest limit that SQLite builds put on a query's parameters.


@dataclass(slots=True)
class NewJob:
    """A job to enqueue. `after` has the keys of the jobs whose results it needs."""

    key: str
    kind: str
    model: str
    params: dict[str, Any] = field(default_factory=dict)
    after: Sequence[str] = ()
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Handler(Protocol):
    def request(self, job: Job) -> "ChatRequest":
        """Build the request for a job, without changing anything."""

    def store(self, job: Job, reply: "Reply") -> None:
        """Store the result, inside the transaction that marks the job done, or raise Rejected."""


class Rejected(Exception):
    """A reply that will not do. The job is asked again until `limit` replies have been rejected."""

    def __init__(self, failure: str, message: str, limit: int) -> None:
        super().__init__(message)
        self.failure, self.message, self.limit = failure, message, limit


class Handlers(dict[str, Handler]):
    """One handler for each kind of job, made when it is first needed."""

    def __missing__(self, kind: str) -> Handler:
        self[kind] = {name: part for each in KINDS.values() for name, part in each.jobs.items()}[kind]()
        return self[kind]


def job_key(*parts: Any) -> str:
    """Return a digest of everything that determines a result, the replicate's number included."""
    return joined_key(key_text(*parts))


def key_text(*parts: Any) -> str:
    """Write some of a key's parts, so that those which many keys share are written once."""
    return json.dumps(parts, sort_keys=True)[1:-1]


def joined_key(*texts: str) -> str:
    """Return the `job_key` of the parts that `key_text` wrote."""
    return hashlib.sha256(f"[{', '.join(texts)}]".encode()).hexdigest()[:32]


def enqueue_study(study: Study) -> None:
    """Add every job that the study lacks."""
    for enqueuer in kind_of(study).enqueuers:
        enqueuer(study)


@transaction.atomic(savepoint=False)
def enqueue(study: Study, new_jobs: Iterable[NewJob]) -> dict[str, int]:
    """Add the jobs that are missing, and return their ids by key. An imported result gets no job."""
    hold_workers(study)  # So that no job finishes between our reading its state and waiting for it.
    imported, empty = imported_results(study)
    wanted = {job.key: job for job in new_jobs}
    if imported:
        wanted = {key: _without(imported, job) for key, job in wanted.items() if key not in imported}
    # A search is wasted on new jobs, and an insert on old ones. The last job shows which to expect.
    known = _find(study, list(wanted)) if _find(study, list(wanted)[-1:]) else []
    found = {key for key, _, _ in known}
    added = _insert_jobs(study, [job for key, job in wanted.items() if key not in found])
    new = [job for key, job in wanted.items() if key in added and job.after]
    earlier = {*wanted, *(key for job in new for key in job.after)}.difference(added, found)
    known += _find(study, list(earlier))
    ids = added | {key: pk for key, pk, _ in known}
    if unknown := earlier - ids.keys():
        raise ValueError(f"Jobs wait for others that are not enqueued: {sorted(unknown)[:3]}")

    insert_rows(Dependency, ["job", "after"], ((ids[job.key], ids[key]) for job in new for key in job.after))
    if done := {key for key, _, state in known if state == Job.State.DONE}:
        for batch in batches((ids[job.key] for job in new if done.issuperset(job.after)), BATCH):
            Job.objects.filter(pk__in=batch, state=Job.State.WAITING).update(state=Job.State.READY)
    _take_over(study, {key: ids[key] for key in empty if key in wanted}, empty)
    if added:
        wake_workers()
    return {key: ids[key] for key in wanted}


def _insert_jobs(study: Study, jobs: list[NewJob]) -> dict[str, int]:
    """Add those that are missing, and return their ids by key."""
    study_id, ready, waiting = study.pk, Job.State.READY.value, Job.State.WAITING.value
    names = ["study", "key", "kind", "model", "prompt_tokens", "completion_tokens", "state"]
    rows: list[tuple[Any, ...]] = [
        (
            study_id,
            j.key,
            j.kind,
            j.model,
            j.prompt_tokens,
            j.completion_tokens,
            waiting if j.after else ready,
        )
        for j in jobs
    ]
    if any(job.params for job in jobs):  # Otherwise the default spares us writing JSON for each.
        names, rows = [*names, "params"], [(*row, job.params) for row, job in zip(rows, jobs, strict=True)]
    return insert_keyed_rows(Job, study_id, names, rows)


def _find(study: Study, keys: list[str]) -> list[tuple[str, int, str]]:
    """Return the key, id and state of these jobs. The ORM would take longer over each key than the search."""
    found = []
    with connection.cursor() as cursor:
        for batch in batches(keys, BATCH):
            listed = ",".join(["%s"] * len(batch))
            sql = f'SELECT "key", id, state FROM studies_job WHERE study_id = %s AND "key" IN ({listed})'
            found += cursor.execute(sql, [study.pk, *batch]).fetchall()
    return found


def _without(imported: set[str], job: NewJob) -> NewJob:
    """Keep a job from waiting for results that have been imported."""
    return replace(job, after=[key for key in job.after if key not in imported])


def _take_over(study: Study, jobs: dict[str, int], failures: dict[str, str]) -> None:
    """Give empty rows their jobs. A call that failed elsewhere is retried only as one that failed here is."""
    own_job = Subquery(Job.objects.filter(study=study, key=OuterRef("key")).values("pk"))
    for keys in batches(jobs, BATCH):
        for rows in stored_results(study):
            rows.filter(key__in=keys).update(job=own_job, origin=Result.CALLED, failure="")
    for key, job in jobs.items():
        if failures[key]:
            Job.objects.filter(pk=job).update(state=Job.State.FAILED, failure=failures[key])


def withdraw_jobs(jobs: QuerySet[Job], wanted: Container[str]) -> None:
    """Stop the unfinished jobs whose keys are not wanted. Those that were paid for keep their attempts."""
    unfinished = jobs.exclude(state=Job.State.DONE)
    unwanted = unfinished.filter(
        pk__in=[pk for pk, key in unfinished.values_list("pk", "key") if key not in wanted]
    )
    unwanted.filter(attempts__isnull=True).exclude(state=Job.State.RUNNING).delete()
    retire_jobs(unwanted)


def retire_jobs(jobs: QuerySet[Job]) -> None:
    """Free the jobs' keys, so that they are asked again. The jobs stay, with their attempts and results."""
    for model in _result_models():
        retire_results(model.objects.filter(job__in=jobs))
    for pk, key in list(jobs.values_list("pk", "key")):
        Job.objects.filter(pk=pk).update(key=job_key("withdrawn", key, pk), state=Job.State.DONE, failure="")


def retire_results(rows: QuerySet[Any]) -> None:
    """Free the results' keys. The rows stay, and nothing finds them by key any more."""
    for pk, key in list(rows.values_list("pk", "key")):
        rows.model.objects.filter(pk=pk).update(key=job_key("withdrawn", key, pk))


def rekey_jobs(study: Study, keys: Mapping[str, str]) -> None:
    """Move jobs and results from old keys to new ones that mean the same, so that they are found again."""
    tables = [study.jobs.all(), *stored_results(study)]
    changed = list(batches((old for old, new in keys.items() if old != new), BATCH))
    found = [
        [row for batch in changed for row in rows.filter(key__in=batch).values_list("pk", "key")]
        for rows in tables
    ]
    # What an earlier definition left under a new key gives way to what is in use.
    for batch in batches({keys[old] for moved in found for _, old in moved}, BATCH):
        retire_jobs(study.jobs.filter(key__in=batch))
        for rows in stored_results(study):
            retire_results(rows.filter(key__in=batch))
    for rows, moved in zip(tables, found, strict=True):
        rows.bulk_update([rows.model(pk=pk, key=keys[old]) for pk, old in moved], ["key"], 100)


def rename_endpoints(study: Study, names: Mapping[str, str]) -> None:
    """Rename models and judges in the jobs, the results and the run.

    Call with the run locked. Calls in flight are still charged under the old name, so its prices stay.
    """
    for old, new in names.items():
        study.jobs.filter(model=old).update(model=new)
        for rows in stored_results(study):
            for name in rows.model.ENDPOINT_FIELDS:
                rows.filter(**{name: old}).update(**{name: new})
    for run in Run.objects.filter(study=study):
        run.prices |= {new: run.prices[old] for old, new in names.items() if old in run.prices}
        run.overruns |= {new: run.overruns[old] for old, new in names.items() if old in run.overruns}
        run.probes = {names.get(name, name): probe for name, probe in run.probes.items()}
        run.save(update_fields=["prices", "overruns", "probes"])


def stored_results(study: Study) -> list[QuerySet[Any]]:
    """Return the study's rows in each table of results."""
    return [model.objects.filter(study=study) for model in _result_models()]


def _result_models() -> list[Any]:
    return [model for model in apps.get_models() if issubclass(model, Result)]


def imported_results(study: Study) -> tuple[set[str], dict[str, str]]:
    """Return the keys of the results that have no job, and the failure of each such row that is empty."""
    given, empty = set[str](), dict[str, str]()
    first, *others = (
        rows.filter(job=None).values_list("key", rows.model.GIVEN, "failure")
        for rows in stored_results(study)
    )
    for key, is_given, failure in first.union(*others, all=True):
        if is_given:
            given.add(key)
        else:
            empty[key] = failure
    return given, empty


def store_imported(study: Study, results: Sequence[Result]) -> None:
    """Store unsaved rows of one table in place of its empty ones, and stop the jobs that would fill those."""
    if results:
        model: Any = type(results[0])
        keys = [result.key for result in results]
        hold_workers(study)
        withdraw_jobs(study.jobs.filter(key__in=keys), wanted=())
        model.objects.filter(study=study, key__in=keys).exclude(model.GIVEN).delete()
        model.objects.bulk_create(results)
