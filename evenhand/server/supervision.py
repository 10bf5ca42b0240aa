"""Keep the worker beside `serve` running, and tell the web processes whether it is.

The worker unpickles its `Pulse` before Django is set up, so this module may import no model.
"""

import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evenhand.studies.children import Child

WORKER = "evenhand.ledger.crew.work_beside_server"
# How long a server that is stopping waits for the model calls in flight.
LANDING_SECONDS = 60
# A worker that is alive but has not swept for so long is stuck.
SILENCE_SECONDS = 60
LOOK_SECONDS = 0.5
# Each death may buy the calls in flight again, so a worker that keeps dying is left dead.
MOST_DEATHS = 5
DEATHS_MINUTES = 10
logger = logging.getLogger(__name__)


class Pulse:
    """When the worker last showed life, in memory that one server's processes share."""

    def __init__(self) -> None:
        self._good_until = multiprocessing.RawValue("d", 0.0)

    def beat(self) -> None:
        self._good_until.value = time.monotonic() + SILENCE_SECONDS

    def stop(self) -> None:
        self._good_until.value = 0.0

    def is_beating(self) -> bool:
        return time.monotonic() < self._good_until.value


class Supervisor:
    def __init__(self, is_stopping: Callable[[], bool]) -> None:
        self.pulse = Pulse()
        self._is_stopping = is_stopping
        self._done = threading.Event()

    @contextmanager
    def working(self) -> Iterator[None]:
        """The worker is a process of its own, so that a run does not slow participants' pages."""
        self.pulse.beat()  # Only the first worker is trusted while it starts.
        self._start()
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._done.set()
            watcher.join()
            try:
                # The server has taken over Ctrl-C, and one more should end the wait.
                signal.signal(signal.SIGINT, signal.default_int_handler)
                self._land()
            finally:
                self._worker.kill()

    def _start(self) -> None:
        self._worker = Child(WORKER, self.pulse, daemon=False)

    def _watch(self) -> None:
        deaths: list[float] = []
        while not self._done.wait(LOOK_SECONDS):
            if self._worker.process.is_alive() or self._is_stopping():
                continue
            self.pulse.stop()
            now = time.monotonic()
            deaths = [*(death for death in deaths if now - death < DEATHS_MINUTES * 60), now]
            if len(deaths) == MOST_DEATHS:
                logger.error(
                    "The worker died %s times in %s minutes. Surveys go on, but runs and reports wait "
                    "until you restart the server.",
                    MOST_DEATHS,
                    DEATHS_MINUTES,
                )
                return
            logger.error("The worker died (exit code %s). Starting another.", self._worker.process.exitcode)
            self._start()

    def _land(self) -> None:
        self._worker.order()
        deadline = time.monotonic() + LANDING_SECONDS
        # In short waits, because Windows lets Ctrl-C through only between them.
        while self._worker.process.is_alive() and time.monotonic() < deadline:
            self._worker.process.join(LOOK_SECONDS)
