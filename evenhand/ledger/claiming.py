"""Chooses the jobs for an endpoint's free places, builds their requests, and leases them."""

import random
from collections.abc import Sequence

from django.db import InterfaceError, OperationalError

from evenhand import llm
from evenhand.ledger import budget, leases, queries, retries
from evenhand.ledger.calls import Call
from evenhand.ledger.jobs import HANDLER_ERROR, Handlers
from evenhand.ledger.leases import Lane
from evenhand.studies.models import Job, Run, Study

# Small, so that the first calls are under way while later requests are still being built.
BATCH = 16


def claim_jobs(
    run: Run,
    study: Study,
    lanes: list[Lane],
    handlers: Handlers,
    worker: str,
    freed: Sequence[int],
    most: int,
) -> list[Call]:
    """Lease as many ready jobs as the endpoints and the cost cap allow. Call with the run locked.

    `freed` are the leases of calls that have landed and are not yet written.
    """
    calls: list[Call] = []
    borrowed = retries.jobs_to_borrow(run, study, [model for lane in lanes for model in lane.models])
    for lane in lanes:
        places = min(BATCH, most - len(calls), leases.free_places(study, lane, freed))
        if borrowed is not None:
            for job in [job for job in borrowed if job.model in lane.models][:places]:
                calls.append(_call(run, job, lane, retries.request_for_probe(study, job.model), probe=True))
            continue
        for job in _next_jobs(study, lane, places):
            job.study = study
            if call := _prepare(run, job, lane, handlers):
                calls.append(call)
    calls = budget.affordable(run, calls)
    if not calls:
        return []
    if borrowed is None:
        queries.mark_running([call.job.pk for call in calls])
    queries.add_leases(calls, worker, leases.lease_end())
    return calls


def _next_jobs(study: Study, lane: Lane, places: int) -> list[Job]:
    """Pick the jobs for these places.

    Each query is one seek in the queue's index, however long the queue is.
    """
    if not places:
        return []
    fresh = queries.models_of_fresh_jobs(study.pk, lane.concurrency + 1)
    # The last round of fresh jobs goes first. Otherwise the jobs that wait for it would have a further round
    # to themselves, with most of its places empty.
    if len(fresh) <= lane.concurrency:
        jobs = _earliest_jobs(study, [model for model in lane.models if model in fresh], places)
        return jobs + queries.urgent_jobs(study.pk, lane.models, leases.now(), places - len(jobs))
    jobs = queries.urgent_jobs(study.pk, lane.models, leases.now(), places)
    return jobs + _earliest_jobs(study, lane.models, places - len(jobs))


def _earliest_jobs(study: Study, models: list[str], places: int) -> list[Job]:
    """Models take turns, so that a run which stops early has come about as far with each."""
    jobs: list[Job] = []
    for model in random.sample(models, len(models)):
        if len(jobs) < places:
            jobs += queries.earliest_jobs(study.pk, model, places - len(jobs))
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
    endpoint = budget.priced(run, job.model, retries.endpoint_of(run, job.study, job.model))
    reserved = budget.worst_case(run, job.model, endpoint, request)
    return Call(job, endpoint, lane.address, request, reserved, probe=probe)
