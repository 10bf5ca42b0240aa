from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evenhand.command import Command as BaseCommand
from evenhand.spec.starter import STARTER_FILES, write_starter


class Command(BaseCommand):
    help = "Write a commented starter study file and its tables. Nothing is overwritten."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("kind", choices=list(STARTER_FILES), help="the kind of study")
        parser.add_argument(
            "folder",
            type=Path,
            metavar="DIR",
            help="the folder to write to; its name becomes the study's slug",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        study_file, *tables = write_starter(options["folder"], options["kind"])
        self.stdout.write("\n".join(f"Wrote {path}" for path in [study_file, *tables]))
        self.progress(
            "The starter's wording is model-written: read it before you use it.\n"
            f"Next: edit these files, then run `evenhand load {study_file}`."
        )
