"""The base of every command: a ready database, errors without a traceback, and text without escape codes."""

import sys
import traceback
from typing import Any

from django.core.management.base import BaseCommand, OutputWrapper
from django.db import DatabaseError, InterfaceError, OperationalError

from evenhand.errors import InputError, WorkError
from evenhand.server.upgrades import describe_failure, prepare_database
from evenhand.terminal import for_terminal


class PlainOutput(OutputWrapper):
    def write(self, msg: str = "", style_func: Any = None, ending: str | None = None) -> None:
        super().write(for_terminal(msg), style_func, ending)


def _close_unfinished_reads(error: BaseException | None) -> None:
    """A query that a full disk cut short would outlive its connection, and end with a traceback."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


class Command(BaseCommand):
    needs_database = True
    requires_system_checks: list[str] = []
    # Django's own flags still work, but would crowd every command's help.
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> str | None:
        self.stdout = PlainOutput(options.pop("stdout", None) or sys.stdout)
        self.stderr = PlainOutput(options.pop("stderr", None) or sys.stderr)
        if self.needs_database:
            prepare_database()
        try:
            return super().execute(*args, **options)
        except (InputError, WorkError) as error:
            _close_unfinished_reads(error)
            raise

    def run_from_argv(self, argv: list[str]) -> None:
        try:
            super().run_from_argv(argv)
        except InputError as error:
            self.progress(str(error))
            sys.exit(2)
        except WorkError as error:
            if message := str(error):
                self.progress(message)
            sys.exit(1)
        except (DatabaseError, InterfaceError) as error:
            # A damaged SQLite file raises the base class. The other subclasses mean a bug of ours.
            if type(error) not in (OperationalError, InterfaceError, DatabaseError):
                raise
            self.progress(f"The database failed: {describe_failure(error)}.")
            sys.exit(1)

    def progress(self, text: str) -> None:
        self.stderr.write(text)
