"""Does a worker's operations in a process of their own, at a low priority.

In a thread, a report would hold the interpreter while a run needs it to renew leases and to leave its
transactions. A report that runs out of memory also takes no call in flight with it.
"""

import logging
import os
import threading

from django.db import Error, connection

from evenhand.studies.children import Child, Orders
from evenhand.studies.ledger.operations import work_off_operations

# Two, so that a cost estimate does not wait behind a long simulation.
AT_ONCE = 2
NICENESS = 10
logger = logging.getLogger(__name__)


class OperationsProcess:
    """Started when it is first needed, and again if it has died. It ends with its worker."""

    def __init__(self) -> None:
        self._child: Child | None = None

    def wake(self) -> None:
        if not self._child or not self._child.process.is_alive():
            self.close()
            self._child = Child(f"{__name__}.main", daemon=True)
        self._child.order()

    def close(self) -> None:
        """An operation that is cut off is done again."""
        if self._child:
            self._child.kill()


def main(orders: Orders) -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threads: list[threading.Thread] = []
    while orders.take():
        threads = [thread for thread in threads if thread.is_alive()]
        while len(threads) < AT_ONCE:
            threads.append(threading.Thread(target=work_off, daemon=True))
            threads[-1].start()


def work_off() -> None:
    try:
        work_off_operations()
    except Error as error:
        logger.warning("The worker could not reach the database (%s).", error)
    finally:
        connection.close()
