import math
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evenhand.command import Command as BaseCommand
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import find_study
from evenhand.studies.storage.folders import write_files
from evenhand.table_options import add_table_flags, table_options


class Command(BaseCommand):
    help = "Compare Prolific's demographic export with the study, and advise whom to pay."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("slug", metavar="SLUG", help="the study's slug")
        add("export", type=Path, metavar="FILE", help="Prolific's demographic export")
        add(
            "--out", type=Path, required=True, metavar="DIR", help="the folder for approve.txt and advice.csv"
        )
        add("--minutes", type=float, help="the length advertised on Prolific (default: the median time)")
        add_table_flags(parser, statuses=False)

    def handle(self, *args: Any, **options: Any) -> None:
        from surveys.recruiting.reconciliation import reconcile

        folder, minutes = options["out"], options["minutes"]
        if minutes is not None and not 0 < minutes < math.inf:
            raise InputError("--minutes must be a number above 0.")
        found = reconcile(
            find_study(options["slug"], Feature.SURVEY),
            options["export"],
            minutes=minutes,
            table=table_options(options),
        )
        files = found.files()
        write_files(files, folder, "reconciliation")
        counts = [f"{advice.capitalize()}: {count:,}" for advice, count in found.counts.items()]
        paths = " and ".join(str(folder / name) for name in files)
        written = f"Wrote {paths}. They hold Prolific IDs: keep them apart from the research data."
        self.stdout.write("\n".join([*found.notes, *counts, written]))
