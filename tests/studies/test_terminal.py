import logging
from io import StringIO

import pytest
from django.core.management import call_command, get_commands, load_command_class

from evenhand.cli import COMMANDS
from evenhand.command import Command
from evenhand.log_filter import Redact
from tests.analysis.evidence.rows import stored_study
from tests.installation import Installation

PLANTED = "A\x1b]0;title\x07\x9b2J\r\u202eZ"
SHOWN = r"A\u001b]0;title\u0007\u009b2J\u000d\u202eZ"


def test_every_command_writes_through_the_base():
    commands = [load_command_class(get_commands()[name], name) for name in COMMANDS]
    assert [command for command in commands if not isinstance(command, Command)] == []


@pytest.mark.django_db
def test_stored_text_is_printed_without_its_escape_codes():
    stored_study(title=f"{PLANTED} שלום\u200c")
    call_command("status", "small", stdout=(said := StringIO()))
    assert f"{SHOWN} שלום\u200c" in said.getvalue()


@pytest.mark.slow
def test_an_error_quotes_text_without_its_escape_codes(tmp_path):
    site = Installation(tmp_path)
    assert SHOWN in site.run(PLANTED, status=2).stderr
    assert SHOWN in site.run("analyze", "approval", f"{PLANTED}.csv", "--out", "out", status=2).stderr


def test_the_log_has_no_escape_codes():
    record = logging.makeLogRecord({"name": "evenhand", "msg": "Saw %s", "args": (PLANTED,)})
    Redact().filter(record)
    assert record.getMessage() == f"Saw {SHOWN}"
