"""Puts jobs in the ledger. Planning twice adds nothing."""

import hashlib
import json
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.db import connections, models, transaction
from django.db.models import QuerySet
from django.db.models.constants import OnConflict
from django.utils.module_loading import import_string

from evenhand.batching import batches
from evenhand.studies.ledger.waking import wake_workers
from evenhand.studies.locks import hold_workers
from evenhand.studies.models import Dependency, Job, Run, Study

BATCH = 900  # Under the smallest limit that SQLite builds put on a query's parameters.
PLAIN_FIELDS = (models.CharField, models.TextField, models.IntegerField, models.ForeignKey)


@dataclass(frozen=True, slots=True)
class JobPlan:
    key: str
    kind: str
    model: str
    params: dict[str, Any] = field(default_factory=dict)
    after: Sequence[str] = ()
    prompt_tokens: int = 0
    completion_tokens: int = 0


def job_key(*parts: Any) -> str:
    """A digest of everything that determines a result, the replicate's number included."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def plan_study(study: Study) -> None:
    for planner in settings.JOB_PLANNERS.get(study.kind, ()):
        import_string(planner)(study)


@transaction.atomic
def enqueue(study: Study, plans: Iterable[JobPlan]) -> dict[str, int]:
    """Add the jobs that are missing, and return every plan's job id by its key."""
    hold_workers(study)  # So that no job finishes between our reading its state and waiting for it.
    wanted = {plan.key: plan for plan in plans}
    known = _find(study, wanted.keys() | {key for plan in wanted.values() for key in plan.after})
    new = [plan for plan in wanted.values() if plan.key not in known]
    if unknown := {key for plan in new for key in plan.after if key not in known and key not in wanted}:
        raise ValueError(f"Jobs wait for others that are not planned: {sorted(unknown)[:3]}")

    done = {key for key, (_, state) in known.items() if state == Job.State.DONE}
    ready, waiting = Job.State.READY.value, Job.State.WAITING.value
    insert_rows(
        Job,
        ["study", "key", "kind", "model", "params", "prompt_tokens", "completion_tokens", "state"],
        (
            (
                *(study.pk, plan.key, plan.kind, plan.model, plan.params),
                *(plan.prompt_tokens, plan.completion_tokens),
                ready if done.issuperset(plan.after) else waiting,
            )
            for plan in new
        ),
    )
    known |= _find(study, (plan.key for plan in new))
    insert_rows(
        Dependency,
        ["job", "after"],
        ((known[plan.key][0], known[key][0]) for plan in new for key in plan.after),
    )
    if new:
        wake_workers()
    return {key: known[key][0] for key in wanted}


def insert_rows(model: type[models.Model], field_names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Like bulk_create with ignore_conflicts, without the cost of an instance for each row.

    Foreign keys are given as ids. Fields that are not named take their defaults.
    """
    connection = connections["default"]
    fields: list[Any] = [model._meta.get_field(name) for name in field_names]
    others = [other for other in model._meta.fields if other not in fields and not other.primary_key]
    defaults = [other.get_db_prep_save(other.get_default(), connection) for other in others]
    adapted = [(at, each) for at, each in enumerate(fields) if not isinstance(each, PLAIN_FIELDS)]

    def prepare(row: Sequence[Any]) -> list[Any]:
        values = [*row, *defaults]
        for at, each in adapted:
            values[at] = each.get_db_prep_save(values[at], connection)
        return values

    fields += others
    operations = connection.ops
    statement = "{} {} ({}) VALUES ({}) {}".format(
        operations.insert_statement(on_conflict=OnConflict.IGNORE),
        operations.quote_name(model._meta.db_table),
        ", ".join(operations.quote_name(each.column) for each in fields),
        ", ".join(["%s"] * len(fields)),
        operations.on_conflict_suffix_sql(fields, OnConflict.IGNORE, None, None),
    )
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        for batch in batches(rows, BATCH):
            cursor.executemany(statement, [prepare(row) for row in batch])


def _find(study: Study, keys: Iterable[str]) -> dict[str, tuple[int, str]]:
    return {
        key: (pk, state)
        for batch in batches(keys, BATCH)
        for key, pk, state in Job.objects.filter(study=study, key__in=batch).values_list("key", "pk", "state")
    }


def withdraw_jobs(jobs: QuerySet[Job], wanted: Container[str]) -> None:
    """Stop the unfinished jobs whose keys are not wanted. Those that were paid for keep their attempts."""
    unfinished = jobs.exclude(state=Job.State.DONE)
    unwanted = unfinished.filter(
        pk__in=[pk for pk, key in unfinished.values_list("pk", "key") if key not in wanted]
    )
    unwanted.filter(attempts__isnull=True).exclude(state=Job.State.RUNNING).delete()
    retire_jobs(unwanted)


def rekey_jobs(study: Study, keys: Mapping[str, str]) -> None:
    """Move jobs from old keys to new ones that mean the same, so that planning finds them again."""
    moved = _find(study, (old for old, new in keys.items() if old != new))
    # A job that an earlier definition left under the new key gives way to the one that is in use.
    for batch in batches([keys[old] for old in moved], BATCH):
        retire_jobs(study.jobs.filter(key__in=batch))
    Job.objects.bulk_update([Job(pk=pk, key=keys[old]) for old, (pk, _) in moved.items()], ["key"], 100)


def rename_endpoints(study: Study, names: Mapping[str, str]) -> None:
    """Call with the run locked. Calls in flight are still charged under the old name, so its prices stay."""
    for old, new in names.items():
        study.jobs.filter(model=old).update(model=new)
    for run in Run.objects.filter(study=study):
        run.prices |= {new: run.prices[old] for old, new in names.items() if old in run.prices}
        run.overruns |= {new: run.overruns[old] for old, new in names.items() if old in run.overruns}
        run.probes = {names.get(name, name): probe for name, probe in run.probes.items()}
        run.save(update_fields=["prices", "overruns", "probes"])


def retire_jobs(jobs: QuerySet[Job]) -> None:
    """Free their keys, so that planning asks again. The jobs stay, with their attempts."""
    for pk, key in list(jobs.values_list("pk", "key")):
        Job.objects.filter(pk=pk).update(key=job_key("withdrawn", key, pk), state=Job.State.DONE, failure="")
