import logging
import subprocess
import sys

import pytest
from django.core.management import get_commands

from evenhand.cli import COMMANDS
from evenhand.log_filter import Redact
from evenhand.studies.apps import OUR_APPS
from evenhand.studies.tokens import new_token


def test_help_lists_every_command_of_ours():
    ours = {name for name, app in get_commands().items() if app in ("evenhand.studies", *OUR_APPS)}
    assert ours == set(COMMANDS)


@pytest.mark.slow
def test_a_mistyped_command_gets_a_suggestion_and_creates_nothing(installation):
    assert "Did you mean `status`?" in installation.run("statsu", status=2).stderr
    assert not installation.home.exists()


@pytest.mark.slow
def test_djangos_own_command_works_on_a_new_installation(installation):
    assert "Applying studies.0001" in installation.run("migrate").stdout


def test_an_app_hidden_by_a_users_file_is_named(installation):
    (installation.folder / "analysis.py").touch()
    installation.env["PYTHONPATH"] = str(installation.folder)
    assert "analysis.py hides" in installation.run("status", status=2).stderr


@pytest.mark.slow
def test_the_web_pages_load_no_heavy_library(installation):
    code = (
        "import sys, django; django.setup(); import evenhand.urls;"
        "print(sorted({'pandas', 'plotly', 'scipy', 'statsmodels'} & set(sys.modules)))"
    )
    env = installation.env | {"DJANGO_SETTINGS_MODULE": "evenhand.settings"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == "[]"


def test_personal_links_stay_out_of_the_log():
    record = logging.makeLogRecord(
        {"name": "surveys", "msg": "Failed: %s", "args": (f"/s/town/p/{new_token()}/",)}
    )
    Redact().filter(record)
    assert record.getMessage() == "Failed: /s/town/p/[token]/"


def test_a_database_setting_that_cannot_work_is_named(installation):
    installation.env.pop("EVENHAND_SECRET_KEY", None)
    installation.env["EVENHAND_DATABASE_URL"] = "postgres://127.0.0.1:1/evenhand"
    assert "EVENHAND_SECRET_KEY" in installation.run("status", status=2).stderr
