import math
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from evenhand import command
from evenhand.errors import InputError, WorkError
from evenhand.studies.models import find_study


class Command(command.Command):
    help = (
        "Generate and judge what is missing. Ctrl-C pauses the run, and running the command again resumes it."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        parser.add_argument(
            "--dry-run",
            action="store_true",
            help="estimate the calls, tokens and cost, without calling a model",
        )
        cap = parser.add_mutually_exclusive_group()
        cap.add_argument(
            "--max-cost",
            type=float,
            metavar="USD",
            help="stop before the study's total spend, including earlier runs, could exceed this amount; "
            "later runs keep this cap",
        )
        cap.add_argument("--no-cap", action="store_true", help="remove the cap that an earlier run set")
        parser.add_argument(
            "--retry-all",
            action="store_true",
            help="also retry the jobs whose failure was not temporary, such as a refusal",
        )

    def handle(
        self,
        *args: Any,
        slug: str,
        dry_run: bool,
        max_cost: float | None,
        no_cap: bool,
        retry_all: bool,
        **options: Any,
    ) -> None:
        from evenhand.ledger import estimates, progress, runs, waking

        if max_cost is not None and not 0 <= max_cost < math.inf:
            raise InputError(f"--max-cost is {max_cost}. Give an amount in US dollars, such as 25.")
        waking.check_broker()
        study = find_study(slug)
        cap = runs.cap_after(study, max_cost, no_cap)
        if dry_run:
            self.stdout.write(estimates.describe(estimates.estimate_run(study, retry_all), cap))
            return
        runs.start_run(study, max_cost=max_cost, no_cap=no_cap, retry_all=retry_all)
        if cap is not None:
            self.progress(progress.describe_cap(cap))
        if settings.BROKER_URL:
            self.progress("A broker is set, so calls wait for an `evenhand worker` that has their keys.")
        with runs.stop_on_interrupt() as stop, progress.showing_progress(sys.stderr) as show:
            see_through = runs.follow_run if settings.BROKER_URL else runs.finish_run
            summary = see_through(study, on_progress=show, stop=stop)
        if not summary.total:
            self.stdout.write(f"`{slug}` has nothing to generate.")
            return
        self.stdout.write(progress.describe_totals(summary))
        self.stdout.flush()
        if not summary.complete:
            raise WorkError(progress.describe_unfinished(summary, slug))
