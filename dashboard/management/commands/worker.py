import math
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from evenhand import command
from evenhand.errors import InputError


class Command(command.Command):
    help = "Run a Celery worker, which makes model calls and builds reports. It needs EVENHAND_BROKER_URL."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--calls",
            type=int,
            metavar="N",
            help="the most calls in flight at once (default: as many as the models' concurrency allows)",
        )
        parser.add_argument(
            "--sweep",
            type=float,
            default=5,
            metavar="SECONDS",
            help="how often to look for work whose message was lost; default: %(default)s",
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        from evenhand.ledger.waking import check_broker

        if not settings.BROKER_URL:
            raise InputError(
                "EVENHAND_BROKER_URL is not set, so `evenhand serve` has a worker of its own. For separate "
                "workers, set it for the server and for each worker, like redis://HOST:PORT/0."
            )
        check_broker()
        if options["calls"] is not None and options["calls"] < 1:
            raise InputError(f"--calls is {options['calls']}. Give 1 or more.")
        if not 0 < options["sweep"] < math.inf:
            raise InputError(f"--sweep is {options['sweep']}. Give a number of seconds above 0.")
        return super().execute(*args, **options)

    def handle(self, *args: Any, calls: int | None, sweep: float, **options: Any) -> None:
        from evenhand.ledger.crew import Crew
        from evenhand.ledger.runs import stop_on_interrupt
        from evenhand.ledger.waking import start_celery_worker

        with stop_on_interrupt() as stop:
            crew = Crew(stop, calls)
            start_celery_worker(on_wake=crew.answer_message)
            self.progress("Working. Ctrl-C stops it once the calls in progress have finished.")
            crew.work(
                sweep, on_stop=lambda: self.progress("Stopping. Press Ctrl-C again to quit immediately.")
            )
