from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evenhand.command import Command as BaseCommand
from evenhand.importing.importers import IMPORTERS


class Command(BaseCommand):
    help = "Bring data in from tables. An import is all or nothing, and importing twice adds nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        kinds = parser.add_subparsers(dest="what", required=True)
        for name, importer in IMPORTERS.items():
            kind = kinds.add_parser(name, help=importer.about)
            kind.add_argument("path", type=Path, metavar=importer.takes, help="the file or folder to read")
            importer.add_flags(kind)
            kind.add_argument("--simulated", action="store_true", help=importer.simulated)
            kind.add_argument("--study", required=True, metavar="SLUG", help="the study to import into")
            kind.add_argument("--dry-run", action="store_true", help="check and count, but store nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        lines = IMPORTERS[options["what"]].run(options["path"], options["study"], options)
        self.stdout.write("\n".join(lines))
        if options["dry_run"]:
            self.stdout.write("This was a dry run: nothing was stored.")
