"""Starts a study's run, sees it through, and pauses it when it is interrupted."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evenhand import llm
from evenhand.errors import Either, InputError, Message
from evenhand.ledger import budget, leases, retries
from evenhand.ledger.jobs import enqueue_study, imported_results
from evenhand.ledger.progress import Progress, Summary, blocked_jobs, measure_progress, summarize_jobs
from evenhand.ledger.waking import wake_workers
from evenhand.ledger.worker import Worker, insist
from evenhand.studies.models import Job, Lease, Run, Study, User

PROGRESS_SECONDS = 1.0
INTERRUPTED = "It was interrupted."


class NoPrices(InputError):
    def __init__(self, names: list[str]) -> None:
        self.names = ", ".join(names)
        super().__init__(
            f"The cost cap cannot be enforced, because no prices are known for {self.names}. Give "
            "input_price and output_price in the study file (0 for a model that is free) and load it "
            "again, or run with --no-cap."
        )


def run_study(
    study: Study,
    *,
    transport: httpx.AsyncBaseTransport | None = None,
    max_cost: float | None = None,
    retry_all: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Summary:
    """Enqueue what is missing and work it off. A `transport` stands in for every endpoint."""
    start_run(study, stand_in=transport is not None, max_cost=max_cost, retry_all=retry_all)
    return finish_run(study, transport=transport, on_progress=on_progress)


def start_run(
    study: Study,
    *,
    stand_in: bool = False,
    max_cost: float | None = None,
    no_cap: bool = False,
    retry_all: bool = False,
    plan: bool = True,
    user: User | None = None,
) -> None:
    """Enqueue the study's jobs and let workers at them. With `stand_in`, no real endpoint is asked.

    The study's cap stays as it is, unless `max_cost` replaces it or `no_cap` removes it.
    """
    if not stand_in:
        refuse_demo(study)
    if plan:
        enqueue_study(study)
    needed = set(jobs_to_do(study, retry_all).values_list("model", flat=True).distinct())
    names = [name for name in study.spec.endpoints if name in needed]
    no_key = "" if stand_in else missing_keys(study, names)
    capped = cap_after(study, max_cost, no_cap) is not None
    prices = _find_prices(study, names, stand_in, needed=capped and not no_key)
    unpriced = [name for name in names if capped and name not in prices]
    if unpriced and not no_key:
        raise NoPrices(unpriced)
    with transaction.atomic():
        run, _ = Run.objects.select_for_update().get_or_create(study=study)
        failed = Job.objects.filter(study=study, state=Job.State.FAILED)
        afresh = {"state": Job.State.READY, "priority": 0, "retry_at": None, "tries": 0}
        if retry_all:
            failed.update(**afresh, rejected=0)
        else:
            failed.filter(failure__in=retries.PASSING).update(**afresh)
        if not stand_in:
            retries.ask_for_probes(run, names)
        run.state, run.message, run.started_at = Run.State.ACTIVE, "", timezone.now()
        run.max_cost = cap_after(study, max_cost, no_cap)
        run.prices = {
            name: rates for name, rates in run.prices.items() if name in prices or name not in names
        }
        budget.adopt_prices(run, prices)
        run.save()
        wake_workers()
        if no_key:
            run.pause(no_key)
            budget.pause_for_prices(run, [name for name in unpriced if not unset_keys(study, [name])])
        elif names:
            study.log("run", user, max_cost=run.max_cost, retry_all=retry_all)


def finish_run(
    study: Study,
    *,
    transport: httpx.AsyncBaseTransport | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
) -> Summary:
    """Work until the run ends or pauses. Setting `stop` pauses it once the calls in flight have landed."""
    interrupted = stop or threading.Event()
    report_at = 0.0

    def on_turn() -> None:
        nonlocal report_at
        if interrupted.is_set():
            pause_run(study, INTERRUPTED)  # At once, so that other workers stop as well.
        if on_progress and time.monotonic() >= report_at:
            on_progress(measure_progress(study))
            report_at = time.monotonic() + PROGRESS_SECONDS

    worker = Worker(study, transport)
    try:
        worker.drain(interrupted, on_turn)
    except KeyboardInterrupt:
        pause_run(study, INTERRUPTED)
        worker.abandon()
        raise
    if interrupted.is_set():
        pause_run(study, INTERRUPTED)
    return summarize_jobs(study)


def follow_run(study: Study, on_progress: Callable[[Progress], None], stop: threading.Event) -> Summary:
    """Wait as `finish_run` does, while Celery workers make the calls."""
    while True:
        if stop.is_set():
            insist(lambda: pause_run(study, INTERRUPTED))
        progress = insist(lambda: measure_progress(study))
        on_progress(progress)
        if progress.state != Run.State.ACTIVE and not insist(lambda: _has_calls_in_flight(study)):
            return insist(lambda: summarize_jobs(study))
        time.sleep(PROGRESS_SECONDS)


def _has_calls_in_flight(study: Study) -> bool:
    return Lease.objects.filter(job__study=study, expires_at__gt=leases.now()).exists()


@transaction.atomic
def pause_run(study: Study, message: str) -> None:
    Run.objects.select_for_update().get(study=study).pause(message)


@contextmanager
def stop_on_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a request to stop, and the second into a stop."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # Only it may handle signals.
        yield stop
        return

    def interrupt(number: int, frame: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    earlier = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def cap_after(study: Study, max_cost: float | None, no_cap: bool) -> float | None:
    """Return the cap that a start with these choices leaves."""
    if no_cap or max_cost is not None:
        return max_cost
    return Run.objects.filter(study=study).values_list("max_cost", flat=True).first()


def refuse_demo(study: Study) -> None:
    if study.is_demo:
        raise InputError(f"`{study.slug}` is an example, and calls no model. `evenhand init` starts a study.")


def missing_keys(study: Study, names: list[str]) -> str:
    """Say which missing keys keep a run from starting. With a broker, any worker may have them."""
    return "" if settings.BROKER_URL else unset_keys(study, names)


def unset_keys(study: Study, names: list[str]) -> str:
    unset = {name: key for name in names if (key := llm.missing_key(study.spec.endpoints[name].endpoint()))}
    if not unset:
        return ""
    variables, models = " and ".join(sorted(set(unset.values()))), ", ".join(unset)
    terminal = f"Set {variables} in the environment: there is no key for {models}."
    page = f"The server has no key for {models}. Ask an administrator to set {variables} and restart it"
    return Message(Either(terminal, page=f"{page}, then resume."))


def _find_prices(study: Study, names: list[str], stand_in: bool, *, needed: bool) -> dict[str, list[float]]:
    """Find the study's own prices and those listed for `names`.

    Unless they are `needed`, a missing key spares the look-up.
    """
    own = [name for name, spec in study.spec.endpoints.items() if spec.input_price is not None]
    listed = [] if stand_in else [name for name in names if needed or not unset_keys(study, [name])]
    return budget.look_up_prices(study, {*own, *listed})


def jobs_to_do(study: Study, retry_all: bool) -> QuerySet[Job]:
    """Return the jobs that a run would work on."""
    jobs = Job.objects.filter(study=study).exclude(state=Job.State.DONE)
    if retry_all:
        return jobs
    given_up = jobs.filter(state=Job.State.FAILED).exclude(failure__in=retries.PASSING)
    return jobs.exclude(pk__in=given_up).exclude(pk__in=blocked_jobs(study, given_up))


def settled_keys(study: Study, retry_all: bool) -> tuple[set[str], set[str]]:
    """Return the keys that a run would not ask for: those with a result, and those that it has given up."""
    done, empty = imported_results(study)
    lasting = {key for key, failure in empty.items() if failure and failure not in retries.PASSING}
    given_up = set() if retry_all else lasting
    for key, state in study.jobs.exclude(pk__in=jobs_to_do(study, retry_all)).values_list("key", "state"):
        (done if state == Job.State.DONE else given_up).add(key)
    return done, given_up
