"""Runs a worker process, with one thread for each active run so that none waits for another to end."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from typing import Protocol

from django.db import Error, connection

from evenhand.ledger.leases import Shares
from evenhand.ledger.operations import OperationsProcess, due_operations
from evenhand.ledger.runs import pause_run, unset_keys
from evenhand.ledger.worker import Worker, callable_lanes, has_work, insist
from evenhand.studies.children import Orders
from evenhand.studies.models import Run, Study
from evenhand.studies.storage.erasure import SECONDS_BETWEEN_SCRUBS, resume_scrubbing

NAP_SECONDS = 0.1
LOOK_AGAIN_SECONDS = 2
logger = logging.getLogger(__name__)

IDLE_SECONDS = 0.5  # No message wakes the worker beside `serve`, so it sweeps often.


class Crew:
    def __init__(self, stop: threading.Event, most_calls: int | None = None) -> None:
        self._stop = stop
        self._shares = Shares(most_calls)
        self._operations = OperationsProcess()
        self._threads: dict[int, threading.Thread] = {}
        # Runs that are left to workers with other keys, and when to look at each again.
        self._left: dict[int, float] = {}
        self._lock = threading.Lock()
        self._scrub_at = time.monotonic() + SECONDS_BETWEEN_SCRUBS

    def work(
        self,
        sweep_seconds: float,
        wanted: Callable[[], bool] = lambda: True,
        on_stop: Callable[[], None] = lambda: None,
    ) -> None:
        """Sweep until stopped, then let the calls in flight land. The runs stay active."""
        sweep_at = 0.0
        while not self._stop.is_set() and wanted():
            if time.monotonic() >= sweep_at:
                self.sweep()
                sweep_at = time.monotonic() + sweep_seconds
            # Not stop.wait(): it holds a lock that a signal handler's stop.set() would wait for.
            time.sleep(min(NAP_SECONDS, sweep_seconds))
        self._stop.set()
        on_stop()
        with self._lock:
            for thread in self._threads.values():
                thread.join()
            self._operations.close()
        connection.close()

    def sweep(self) -> None:
        """Take up whatever the database says is due. It waits for none of it."""
        with self._lock:
            if self._stop.is_set():
                return
            try:
                if due_operations().exists():
                    self._operations.wake()
                self._join_runs()
                if time.monotonic() >= self._scrub_at:
                    self._scrub_at = time.monotonic() + SECONDS_BETWEEN_SCRUBS
                    resume_scrubbing()
            except Error as error:
                logger.warning("The worker could not read the database (%s).", error)
                connection.close()

    def answer_message(self) -> None:
        """Sweep, and close the connection: messages can be days apart, and one kept so long may die."""
        try:
            self.sweep()
        finally:
            connection.close()

    def _join_runs(self) -> None:
        self._threads = {study: thread for study, thread in self._threads.items() if thread.is_alive()}
        active = Study.objects.filter(run__state=Run.State.ACTIVE, is_demo=False)
        resting = [study for study, until in self._left.items() if time.monotonic() < until]
        for study in active.exclude(pk__in=[*self._threads, *resting]):
            if _can_help(study):
                self._left.pop(study.pk, None)
                self._threads[study.pk] = threading.Thread(target=self._drain, args=(study,), daemon=True)
                self._threads[study.pk].start()
                continue
            if study.pk not in self._left:
                reason = unset_keys(study, list(study.spec.endpoints))
                logger.warning("This worker leaves the rest of `%s` to others. %s", study.slug, reason)
            self._left[study.pk] = time.monotonic() + LOOK_AGAIN_SECONDS

    def _drain(self, study: Study) -> None:
        try:
            Worker(study, shares=self._shares).drain(self._stop)
        except Run.DoesNotExist:
            pass  # The study was deleted.
        except Exception as error:
            # Starting again unasked could buy the same calls over and over.
            logger.exception("The worker failed on `%s`.", study.slug)
            message = f"The server's worker failed ({type(error).__name__}); its log has the details."
            insist(lambda: pause_run(study, message))
        finally:
            connection.close()


def _can_help(study: Study) -> bool:
    """Say whether this process has the key for a job that is left, or the run only needs finishing."""
    models = [model for lane in callable_lanes(study) for model in lane.models]
    return has_work(study, models) or not has_work(study, list(study.spec.endpoints))


class Pulse(Protocol):
    def beat(self) -> None:
        """Tell the server that its worker is alive."""


def work_beside_server(orders: Orders, pulse: Pulse) -> None:
    """Work in the process beside `serve`, until the server asks it to stop or is gone.

    Its calls in flight land first.
    """
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())  # A service manager sends it to every process.

    def is_wanted() -> bool:
        pulse.beat()
        return not orders.wait(0)

    work_on_active_runs(stop, is_wanted)


def work_on_active_runs(stop: threading.Event, wanted: Callable[[], bool] = lambda: True) -> None:
    Crew(stop).work(IDLE_SECONDS, wanted)
