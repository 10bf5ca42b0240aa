"""Records calls that have landed: attempt, result and state in one transaction, under the run's lock."""

from collections import Counter
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Exists, OuterRef

from evenhand.llm import Reply
from evenhand.studies.ledger import budget, probes, retries, throttling
from evenhand.studies.ledger.calls import Landed
from evenhand.studies.ledger.handlers import HANDLER_ERROR, Rejected
from evenhand.studies.ledger.outages import Outages
from evenhand.studies.models import Attempt, Dependency, Job, Lease, Run

Store = Callable[[Job, Reply], None]
OUTCOME = ["state", "failure", "message", "priority", "retry_at", "tries", "rejected"]
LARGEST_COUNT = 2**31 - 1


def record(run: Run, landed: list[Landed], store: Store, outages: Outages) -> list[int]:
    """Returns the ids of the attempts."""
    # Read afresh: a job may have been deleted meanwhile, and this may be a second try at the write.
    jobs = Job.objects.in_bulk([call.job.pk for call, _ in landed])
    held = set(Lease.objects.filter(pk__in=[call.lease for call, _ in landed]).values_list("pk", flat=True))
    attempts, done, successes = [], [], Counter[str]()
    for call, reply in sorted(landed, key=lambda each: each[0].address):
        if call.probe and call.lease not in held:
            continue  # It was written off at its worst case, and is made again.
        budget.charge(run, call, reply, held=call.lease in held)
        if not (job := jobs.get(call.job.pk)):
            continue
        if call.probe:
            if problem := probes.record_probe(run, job.model, call, reply):
                run.pause_also(_storable(problem))
            continue
        attempt = _attempt(job, reply)
        attempts.append(attempt)
        # A good reply whose lease ran out is still paid for, and stands unless another worker took the job.
        if call.lease not in held and (reply.failure or job.state != Job.State.READY):
            attempt.failure = attempt.failure or "lease_lost"
            continue
        job.study, call.job = call.job.study, job
        _settle(job, reply, store)
        attempt.failure, attempt.message = job.failure, job.message
        if job.state == Job.State.DONE:
            done.append(job.pk)
        else:
            job.save(update_fields=OUTCOME)
        successes[call.address] += reply.failure is None
        if reason := outages.notice(call, reply):
            run.pause_also(_storable(reason))

    Attempt.objects.bulk_create(attempts)
    Lease.objects.filter(pk__in=held).delete()
    if done:
        Job.objects.filter(pk__in=done).update(state=Job.State.DONE, failure="", message="")
        _release_dependents(done)
    for address, count in successes.items():
        throttling.speed_up(address, count)
    run.save(update_fields=["spent", "unconfirmed", "overruns", "probes"])
    return [attempt.pk for attempt in attempts]


def _settle(job: Job, reply: Reply, store: Store) -> None:
    if reply.failure:
        retries.after_failure(job, reply)
    else:
        try:
            with transaction.atomic():
                store(job, reply)
        except Rejected as rejection:
            retries.after_rejection(job, rejection)
        except (OperationalError, InterfaceError):
            raise  # The database is at fault and not the job, so the whole write is tried again.
        except Exception as error:
            job.state, job.failure, job.message = Job.State.FAILED, HANDLER_ERROR, repr(error)
        else:
            job.state, job.failure, job.message = Job.State.DONE, "", ""
    job.message = _storable(job.message)


def _release_dependents(done: list[int]) -> None:
    unfinished = Dependency.objects.filter(job=OuterRef("job")).exclude(after__state=Job.State.DONE)
    freed = Dependency.objects.filter(~Exists(unfinished), after__in=done).values("job")
    Job.objects.filter(pk__in=freed, state=Job.State.WAITING).update(state=Job.State.READY, priority=1)


def _attempt(job: Job, reply: Reply) -> Attempt:
    return Attempt(
        job_id=job.pk,
        request=reply.request,
        status=reply.status,
        raw_reply=_storable(reply.raw),
        failure=reply.failure or "",
        message=_storable(reply.message),
        served_model=_storable(reply.served_model)[:200],
        prompt_tokens=_count(reply.prompt_tokens),
        completion_tokens=_count(reply.completion_tokens),
        cost=reply.cost,
        seconds=reply.seconds,
    )


def _storable(text: str | None) -> str:
    """Escape what databases refuse: lone surrogates and NUL."""
    return (text or "").encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def _count(tokens: int | None) -> int | None:
    return tokens if tokens is not None and 0 <= tokens <= LARGEST_COUNT else None
