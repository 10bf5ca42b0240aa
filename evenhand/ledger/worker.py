"""Takes a study's jobs to their results. Any number of workers may do so at once, in any process.

`Worker._work` repeats three steps. `claim_jobs` leases ready jobs and has their handlers build the requests.
`Calls` sends those on a thread of its own. `_record_replies` has the handlers store the results, in one
transaction with the attempts and the jobs' states.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import httpx
from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction

from evenhand import llm
from evenhand.ledger import budget, leases, queries, retries
from evenhand.ledger.calls import Call, Calls, Landed
from evenhand.ledger.claiming import BATCH, claim_jobs
from evenhand.ledger.jobs import HANDLER_ERROR, Handlers, Rejected
from evenhand.ledger.leases import Lane, Shares
from evenhand.ledger.retries import Outages
from evenhand.llm import Reply
from evenhand.llm.replies import storable
from evenhand.studies.models import Attempt, Job, Lease, Run, Study
from evenhand.studies.storage import rows

Store = Callable[[Job, Reply], None]
OUTCOME = ["state", "failure", "message", "priority", "retry_at", "tries", "rejected"]
LARGEST_COUNT = 2**31 - 1

POLL_SECONDS = 0.2
# SQLite keeps no queue of writers, so a worker that never rests would shut the others out.
REST_SHARE = 0.1
# About what the other thread takes to send a call. It seldom gets the interpreter while this one is busy.
SEND_SECONDS = 0.001
# Small, because a crash repeats the replies that were not yet written, beside the calls in flight.
REFILL_FIRST_SHARE = 0.12
logger = logging.getLogger(__name__)
Value = TypeVar("Value")


class Worker:
    def __init__(
        self, study: Study, transport: httpx.AsyncBaseTransport | None = None, shares: Shares | None = None
    ) -> None:
        self._transport = transport
        self._shares = shares or Shares()
        self._leases = leases.Leases()
        self._outages = Outages()
        self._tended_at = 0.0
        self._unstarted: list[int] = []  # The leases of a claim that may or may not have been committed.
        self._adopt(study)

    def drain(self, stop: threading.Event, on_turn: Callable[[], None] = lambda: None) -> None:
        """Return when the run is not active, nothing is left for this worker, or `stop` is set.

        Calls in flight land first.
        """
        with Calls(self._transport) as calls:
            try:
                self._work(calls, stop, on_turn)
            except (Exception, SystemExit):  # Such as a closed pipe: the calls are paid for all the same.
                while calls.in_flight:
                    self._land(calls.collect(BATCH, POLL_SECONDS))
                raise
            finally:
                self._shares.leave(self._study.pk)

    def _work(self, calls: Calls, stop: threading.Event, on_turn: Callable[[], None]) -> None:
        wait = 0.0
        while True:
            began = time.thread_time()
            landed = calls.collect(BATCH, wait)
            if not self._may_refill_first(landed):
                self._land(landed)
                landed = []
            try:
                claimed = None if stop.is_set() else self._refill(calls, landed)
            finally:
                self._land(landed)
            if claimed is None and not calls.in_flight:
                return
            busy = len(claimed or ()) >= BATCH
            wait = 0 if busy or len(landed) > len(claimed or ()) else POLL_SECONDS
            insist(on_turn)
            if busy:
                time.sleep(REST_SHARE * (time.thread_time() - began))

    def _may_refill_first(self, landed: list[Landed]) -> bool:
        """Say whether new calls may start before these replies are written.

        A wide endpoint's places would idle while replies are written. A failure must be heeded first.
        """
        counts = Counter(call.address for call, _ in landed)
        few = all(counts[lane.address] <= lane.concurrency * REFILL_FIRST_SHARE for lane in self._lanes)
        return few and not any(reply.failure for _, reply in landed)

    def _refill(self, calls: Calls, unwritten: list[Landed]) -> list[Call] | None:
        freed = [call.lease for call, _ in unwritten]
        most = self._shares.reserve(self._study.pk, calls.in_flight)
        claimed = insist(partial(self._claim, freed, most, idle=not calls.in_flight and not freed))
        self._unstarted = []
        for call in claimed or ():
            calls.start(call)
        self._shares.hold(self._study.pk, calls.in_flight)
        if claimed:
            time.sleep(SEND_SECONDS * len(claimed))
        return claimed

    def _land(self, landed: list[Landed]) -> None:
        if landed:
            self._record(landed)
        if time.monotonic() - self._tended_at >= leases.RENEW_SECONDS:
            insist(self._tend_leases)
            insist(self._ask_for_shares)

    def abandon(self) -> None:
        """Give up the calls in flight, so that the next worker need not wait for their leases."""
        with transaction.atomic():
            leases.write_off(self._lock(), Lease.objects.filter(worker=self._leases.worker))

    def _adopt(self, study: Study) -> None:
        self._study = study
        self._lanes = callable_lanes(study, needs_keys=self._transport is None)
        self._handlers = Handlers()

    def _lock(self) -> Run:
        """Lock the study's run. A worker changes a study's jobs only while it holds that row."""
        return queries.lock_run(self._study.pk)

    @transaction.atomic
    def _claim(self, freed: list[int], most: int, *, idle: bool) -> list[Call] | None:
        """Return the calls to start, or None if there will be no more."""
        run = self._lock()
        if self._unstarted:
            # The connection was lost at the commit. If that went through, we would renew them for ever.
            leases.write_off(run, Lease.objects.filter(pk__in=self._unstarted, worker=self._leases.worker))
        if run.state != Run.State.ACTIVE:
            return None
        if queries.has_other_definition(self._study.pk, self._study.definition_digest) and (
            changed := Study.objects.filter(pk=self._study.pk).first()
        ):
            self._adopt(changed)
        lanes = [self._shares.narrow(self._study.pk, lane) for lane in self._lanes]
        claimed = claim_jobs(run, self._study, lanes, self._handlers, self._leases.worker, freed, most)
        self._unstarted += [call.lease for call in claimed]
        if not claimed and run.state != Run.State.ACTIVE:  # The claim has paused it.
            return None
        if claimed or not idle or has_work(self._study, [m for lane in self._lanes for m in lane.models]):
            return claimed
        if not has_work(self._study, list(self._study.spec.endpoints)):
            run.state = Run.State.FINISHED
            run.save(update_fields=["state"])
        return None

    def _record(self, landed: list[Landed]) -> None:
        written: list[int] = []
        jobs = [call.job.pk for call, _ in landed]

        @transaction.atomic
        def write(batch: list[Landed], store: Store) -> None:
            run = self._lock()
            # A commit can go through and lose its connection before it says so.
            if not (written and Attempt.objects.filter(job__in=jobs, pk__in=written).exists()):
                written.extend(_record_replies(run, batch, store, self._outages))

        def store(job: Job, reply: Reply) -> None:
            self._handlers[job.kind].store(job, reply)

        try:
            insist(partial(write, landed, store))
        except DatabaseError as error:
            # A deferred constraint fails only at the commit. Find the result at fault; keep the rest.
            if len(landed) == 1:
                insist(partial(write, landed, partial(_refuse, error)))
                return
            for one in landed:
                self._record([one])

    def _tend_leases(self) -> None:
        self._leases.renew()
        for study, abandoned in self._leases.abandoned().items():
            with transaction.atomic():
                run = Run.objects.select_for_update().get(study=study)
                leases.write_off(run, Lease.objects.filter(pk__in=abandoned, expires_at__lt=leases.now()))
        self._tended_at = time.monotonic()

    def _ask_for_shares(self) -> None:
        ready = self._study.jobs.filter(state=Job.State.READY, priority__in=[0, 1])
        wanted = [lane for lane in self._lanes if ready.filter(model__in=lane.models).exists()]
        self._shares.want(self._study.pk, wanted)


def _record_replies(run: Run, landed: list[Landed], store: Store, outages: Outages) -> list[int]:
    """Store each call's attempt, result and state, and return the attempts' ids. Call with the run locked."""
    # Read afresh: a job may have been deleted meanwhile, and this may be a second try at the write.
    jobs = queries.jobs_by_id([call.job.pk for call, _ in landed])
    held = queries.held_leases([call.lease for call, _ in landed])
    attempts, done, successes = [], [], Counter[str]()
    for call, reply in sorted(landed, key=lambda each: each[0].address):
        if call.probe and call.lease not in held:
            continue  # It was written off at its worst case, and is made again.
        budget.charge(run, call, reply, held=call.lease in held)
        if not (job := jobs.get(call.job.pk)):
            continue
        if call.probe:
            if problem := retries.record_probe(run, job.model, call, reply):
                run.pause_also(storable(problem))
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
            run.pause_also(storable(reason))

    written = [rows.insert(attempt).pk for attempt in attempts]
    queries.delete_leases(held)
    if done:
        queries.mark_done(done)
        queries.release_dependents(done)
    for address, count in successes.items():
        leases.speed_up(address, count)
    rows.update(run, ["spent", "unconfirmed", "overruns", "probes"])
    return written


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
    job.message = storable(job.message)


def _attempt(job: Job, reply: Reply) -> Attempt:
    return Attempt(
        job_id=job.pk,
        request=reply.request,
        status=reply.status,
        raw_reply=storable(reply.raw),
        failure=reply.failure or "",
        message=storable(reply.message),
        served_model=storable(reply.served_model)[:200],
        prompt_tokens=_count(reply.prompt_tokens),
        completion_tokens=_count(reply.completion_tokens),
        cost=reply.cost,
        seconds=reply.seconds,
    )


def _count(tokens: int | None) -> int | None:
    return tokens if tokens is not None and 0 <= tokens <= LARGEST_COUNT else None


def _refuse(error: Exception, job: Job, reply: Reply) -> None:
    raise error


def callable_lanes(study: Study, *, needs_keys: bool = True) -> list[Lane]:
    """Return the study's lanes, without the models whose keys this process lacks."""
    specs = study.spec.endpoints
    lanes = [
        replace(
            lane, models=[m for m in lane.models if not (needs_keys and llm.missing_key(specs[m].endpoint()))]
        )
        for lane in leases.find_lanes(study)
    ]
    return [lane for lane in lanes if lane.models]


def has_work(study: Study, models: list[str]) -> bool:
    """Say whether any job of these models is ready or running.

    It is one query, because a job that finishes between two could make another ready unseen.
    """
    states = [Job.State.READY, Job.State.RUNNING]
    return Job.objects.filter(study=study, state__in=states, priority__in=[0, 1], model__in=models).exists()


def insist(work: Callable[[], Value]) -> Value:
    """Outlast a locked, full or restarting database. Replies that were paid for wait in memory meanwhile."""
    failures = 0
    while True:
        try:
            return work()
        except (OperationalError, InterfaceError) as error:
            if connection.in_atomic_block:  # The caller's transaction is beyond our mending.
                raise
            if failures % 30 == 0:
                logger.warning("The database failed (%s). Trying again every second.", error)
            failures += 1
            connection.close()
            # No longer, or a worker that is back sooner would take this one's leases for abandoned.
            time.sleep(retries.FIRST_WAIT)
