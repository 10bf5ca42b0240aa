from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evenhand import command
from evenhand.backup.archive import save_backup


class Command(command.Command):
    help = "Write all that is stored to one file. The server can keep running."
    needs_database = False  # It is saved as it is, without an upgrade.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the backup file to write")
        parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")

    def handle(self, *args: Any, file: Path, overwrite: bool, **options: Any) -> None:
        manifest = save_backup(file, overwrite=overwrite)
        self.stdout.write(f"Wrote {file}: {manifest.summary}.")
