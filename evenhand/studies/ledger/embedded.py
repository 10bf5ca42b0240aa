"""The worker beside `serve`. No message wakes it, so it sweeps often."""

import signal
import threading
from collections.abc import Callable

from evenhand.studies.children import Orders
from evenhand.studies.ledger.crew import Crew
from evenhand.studies.supervision import Pulse

IDLE_SECONDS = 0.5


def work_beside_server(orders: Orders, pulse: Pulse) -> None:
    """The worker's process. It lets its calls land when the server asks, and when the server is gone."""
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())  # A service manager sends it to every process.

    def is_wanted() -> bool:
        pulse.beat()
        return not orders.wait(0)

    work_on_active_runs(stop, is_wanted)


def work_on_active_runs(stop: threading.Event, wanted: Callable[[], bool] = lambda: True) -> None:
    Crew(stop).work(IDLE_SECONDS, wanted)
