"""The `evenhand` command. Help loads no Django, so that it answers at once."""

import difflib
import gc
import io
import os
import signal
import sys
from typing import TYPE_CHECKING

from evenhand import __version__
from evenhand.terminal import for_terminal

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# In the order of a study's life.
COMMANDS = {
    "demo": "Create the example studies and serve them",
    "init": "Write a starter study file and its tables",
    "load": "Check a study file, then create or update the study",
    "import": "Bring responses, or a whole study, in from tables",
    "run": "Generate and judge what is missing",
    "plan": "Say how many participants are needed, and at what cost",
    "simulate": "Rehearse a survey with simulated participants",
    "paperwork": "Write a printable questionnaire and a pre-registration draft",
    "open": "Open a survey to participants",
    "serve": "Run the web server",
    "worker": "Run a Celery worker, where a broker is set",
    "signin": "Print a one-time sign-in link",
    "status": "Show how far the studies have come",
    "close": "Close a survey to new participants",
    "reconcile": "Compare the participants with Prolific's export",
    "themes": "Print the themes of the comments, or accept a draft of them",
    "campaign": "Draw a sample of verdicts for experts to validate",
    "report": "Write a study's report and its tables",
    "compare": "Compare two models or conditions, or gate a release",
    "export": "Write a study's dataset",
    "analyze": "Write a report from a file, with no database",
    "withdraw": "Erase one participant's data",
    "backup": "Write all that is stored to one file",
    "restore": "Read a backup, on either kind of database",
}
# Django's own commands that can change the database. `dbshell` stays free, as a last resort.
DJANGO_WRITERS = {
    *("changepassword", "clearsessions", "createsuperuser", "flush", "loaddata", "migrate"),
    *("remove_stale_contenttypes", "runserver", "shell"),
}


def usage() -> str:
    rows = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    return f"usage: evenhand COMMAND [options]\n\n{rows}\n\n`evenhand COMMAND --help` gives its options."


def print_any_text() -> None:
    """Redirected output is UTF-8. Windows would choose a code page that lacks most of the world's letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


class Redirected(io.FileIO):
    """Output whose reader may leave early, as `head` does. The command still finishes its work."""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return memoryview(data).nbytes


def outlive_readers() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            buffer = io.BufferedWriter(Redirected(stream.fileno(), "w", closefd=False))
            by_line = stream.line_buffering or stream.write_through
            setattr(sys, name, io.TextIOWrapper(buffer, "utf-8", line_buffering=by_line))


def main() -> None:
    outlive_readers()
    print_any_text()
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"], ["help"]):
        print(usage())
        return
    if arguments in (["--version"], ["version"]):
        print(__version__)
        return

    # At the default of 700, the collector walks the objects of pandas and SciPy over and over as they load.
    gc.set_threshold(50_000)
    # Our matrices are small. More threads only spin while they wait, for many times as long on a busy server.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Another Django project's variable, left in the shell, must not redirect us.
    os.environ["DJANGO_SETTINGS_MODULE"] = "evenhand.settings"
    from evenhand.errors import InputError, WorkError

    # As with Ctrl-C, a command then undoes what it has half done.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        dispatch(arguments)
    except InputError as error:
        print(for_terminal(str(error)), file=sys.stderr)
        sys.exit(2)
    except WorkError as error:
        print(for_terminal(str(error)), file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(1)


def dispatch(arguments: list[str]) -> None:
    import django
    from django.core.management import execute_from_command_line, get_commands

    from evenhand.errors import InputError
    from evenhand.studies.apps import check_app_names

    for error in check_app_names():  # Before Django imports the wrong file.
        raise InputError(f"{error.msg} {error.hint}")
    django.setup()
    gc.freeze()  # What has loaded stays to the end, and collecting it then takes a fifth of a short command.
    name = arguments[0]
    if name != "help" and name not in get_commands():
        guesses = difflib.get_close_matches(name, COMMANDS, n=1)
        hint = f"Did you mean `{guesses[0]}`?" if guesses else "`evenhand --help` lists them."
        raise InputError(f"There is no command `{name}`. {hint}")
    if name in DJANGO_WRITERS:
        from evenhand.server.upgrades import check_database

        check_database()
    execute_from_command_line(["evenhand", *arguments])
    gc.freeze()  # The same goes for what the command has loaded since, such as pandas.
