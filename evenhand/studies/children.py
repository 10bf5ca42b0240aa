"""Child processes that start, take orders and end in the same way on every platform.

Orders come through a pipe of their own. On Windows a signal can only kill, the parent's process id outlives
the parent, and importing NumPy hangs while another thread is reading standard input.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

import django
from django.utils.module_loading import import_string

# A terminal sends these to the whole family. The parent decides what follows.
FROM_TERMINAL = [number for number in signal.Signals if number.name in ("SIGINT", "SIGHUP", "SIGBREAK")]
logger = logging.getLogger(__name__)


class Orders:
    """The child's end."""

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        # Not only the pipe, whose other end may stay open in a fork of the parent.
        self._parent: Any = multiprocessing.parent_process()

    def wait(self, seconds: float | None = None) -> bool:
        """Return whether an order has come, or the parent is gone."""
        return bool(wait([self._pipe, self._parent.sentinel], seconds))

    def take(self) -> bool:
        """Waits for the next order. False means that the parent is gone."""
        self.wait()
        with suppress(EOFError, OSError):
            return self._parent.is_alive() and bool(self._pipe.recv_bytes())
        return False


class Child:
    """Calls the function of this dotted name with its `Orders` and `arguments`. A daemon has no children."""

    def __init__(self, function: str, *arguments: Any, daemon: bool) -> None:
        keep_working_directory_off_path()
        context = multiprocessing.get_context("spawn")
        theirs, self._pipe = context.Pipe(duplex=False)
        self.process = context.Process(target=_begin, args=(function, theirs, *arguments), daemon=daemon)
        with theirs:
            self.process.start()

    def order(self) -> None:
        with suppress(OSError):  # It has just died.
            self._pipe.send_bytes(b".")

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self._pipe.close()


def keep_working_directory_off_path() -> None:
    """Stop a user's `random.py` from replacing Python's own in each process that is spawned."""
    os.environ["PYTHONSAFEPATH"] = "1"


def _begin(function: str, pipe: Any, *arguments: Any) -> None:
    for number in FROM_TERMINAL:
        signal.signal(number, signal.SIG_IGN)
    gc.set_threshold(50_000)  # As the `evenhand` command does, for quicker imports.
    django.setup()
    try:
        import_string(function)(Orders(pipe), *arguments)
    except Exception:
        logger.exception("A worker's process failed.")
        sys.exit(1)
