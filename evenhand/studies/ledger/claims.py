"""Takes ready jobs, as many as the endpoints and the cost cap allow. It runs under the run's lock."""

import random
from collections.abc import Sequence

from django.db import InterfaceError, OperationalError
from django.db.models import Q

from evenhand import llm
from evenhand.studies.ledger import budget, clock, probes
from evenhand.studies.ledger.calls import Call
from evenhand.studies.ledger.handlers import HANDLER_ERROR, Handlers
from evenhand.studies.ledger.leases import lease_end
from evenhand.studies.ledger.throttling import Lane, free_places
from evenhand.studies.models import Job, Lease, Run, Study

# Small, so that the first calls are under way while later requests are still being built.
BATCH = 16


def claim(
    run: Run,
    study: Study,
    lanes: list[Lane],
    handlers: Handlers,
    worker: str,
    freed: Sequence[int],
    most: int,
) -> list[Call]:
    """`freed` are the leases of calls that have landed and are not yet written."""
    calls: list[Call] = []
    borrowed = probes.jobs_to_borrow(run, study, [model for lane in lanes for model in lane.models])
    for lane in lanes:
        places = min(BATCH, most - len(calls), free_places(study, lane, freed))
        if borrowed is not None:
            for job in [job for job in borrowed if job.model in lane.models][:places]:
                calls.append(_call(run, job, lane, probes.request_for(study, job.model), probe=True))
            continue
        for job in _next_jobs(study, lane, places):
            job.study = study
            if call := _prepare(run, job, lane, handlers):
                calls.append(call)
    calls = budget.affordable(run, calls)
    if not calls:
        return []
    if borrowed is None:
        Job.objects.filter(pk__in=[call.job.pk for call in calls]).update(state=Job.State.RUNNING)
    end = lease_end()
    leases = Lease.objects.bulk_create(
        Lease(job_id=call.job.pk, worker=worker, address=call.address, reserved=call.reserved, expires_at=end)
        for call in calls
    )
    for call, lease in zip(calls, leases, strict=True):
        call.lease = lease.pk
    return calls


def _next_jobs(study: Study, lane: Lane, places: int) -> list[Job]:
    """Each query is one seek in the queue's index, however long the queue is."""
    if not places:
        return []
    ready = Job.objects.filter(study=study, state=Job.State.READY)
    due = Q(retry_at=None) | Q(retry_at__lte=clock.now())
    jobs = list(ready.filter(due, priority=1, model__in=lane.models)[:places])
    # Models take turns, so that a run which stops early has come about as far with each.
    for model in random.sample(lane.models, len(lane.models)):
        if len(jobs) == places:
            break
        jobs += ready.filter(priority=0, model=model).order_by("pk")[: places - len(jobs)]
    return jobs


def _prepare(run: Run, job: Job, lane: Lane, handlers: Handlers) -> Call | None:
    try:
        request = handlers[job.kind].request(job)
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:
        Job.objects.filter(pk=job.pk).update(
            state=Job.State.FAILED, failure=HANDLER_ERROR, message=repr(error)
        )
        return None
    return _call(run, job, lane, request)


def _call(run: Run, job: Job, lane: Lane, request: llm.ChatRequest, *, probe: bool = False) -> Call:
    endpoint = budget.priced(run, job.model, probes.endpoint_of(run, job.study, job.model))
    reserved = budget.worst_case(run, job.model, endpoint, request)
    return Call(job, endpoint, lane.address, request, reserved, probe=probe)
