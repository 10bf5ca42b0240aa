"""The manual's pages, their examples, and a way to run their commands in this process."""

import contextlib
import io
import re
import shlex
from pathlib import Path
from urllib.parse import urlsplit

from django.core.management import get_commands, load_command_class
from markdown_it import MarkdownIt

from evenhand.studies.models import Study

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
MARKDOWN = MarkdownIt("commonmark").enable("table")


def read_page(name):
    """`name` is relative to the repository: "docs/running.md"."""
    return (ROOT / name).read_text(encoding="utf-8")


def code_blocks(text, *languages):
    fences = [token for token in MARKDOWN.parse(text) if token.type == "fence"]
    return [fence.content for fence in fences if fence.info.strip() in languages]


def commands(text):
    """The arguments of each `evenhand` line in the shell blocks, in order."""
    found = []
    for block in code_blocks(text, "", "sh", "bash", "console"):
        for line in block.replace("\\\n", " ").splitlines():
            if match := re.match(r"(?:\$ |docker compose exec web )?evenhand (.+)", line):
                found.append(shlex.split(match[1], comments=True))
    return found


def load_command(name):
    command = load_command_class(get_commands()[name], name)
    return command, command.create_parser("evenhand", name)


def run(arguments):
    """Runs a command in the working directory, and returns what it printed to either stream.

    It needs the `db` fixture, and `run` needs `transactional_db`. Bad input raises InputError.
    """
    name, *rest = map(str, arguments)
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        command, parser = load_command(name)
        options = vars(parser.parse_args(rest))
        if name == "run":
            _require_local_models(options["slug"])
        command.execute(*options.pop("args", ()), **options)
    return printed.getvalue()


def _require_local_models(slug):
    """Even a dry run asks OpenRouter for its prices."""
    spec = Study.objects.get(slug=slug).spec
    hosts = {urlsplit(model.base_url).hostname for model in [*spec.models, *spec.judges]}
    assert hosts <= {"127.0.0.1"}, f"Point {hosts} at tests.llm_server first."
