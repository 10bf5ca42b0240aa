"""A real process is stopped by a real signal while it holds participants' words in unfinished files."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evenhand.studies import scratch
from tests.installation import Installation

SET_UP = """
from tests.analysis.approval.evidence import person, rate, stored_study
rate(person(stored_study(), "ann"), feedback="My own words")
"""
# The work itself is real. It only waits for its signal, halfway through the workbook of comments.
HELD = """
import sys, time
from evenhand.tables import workbook_writer
def hold(sheet, value, *place, cell=workbook_writer._cell):
    if value == "My own words":
        print("held", flush=True)
        time.sleep(120)
    return cell(sheet, value, *place)
workbook_writer._cell = hold
"""
TO_FOLDER = """
from evenhand.cli import main
sys.argv[1:] = ["export", "small", "--out", "dataset", "--format", "xlsx"]
main()
"""
TO_ZIP = """
import django; django.setup()
from analysis.operations import Publication, Study, request_export
from evenhand.studies.ledger.operations import work_off_operations
request_export(Study.objects.get(), "xlsx", Publication())
work_off_operations()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("site"))
    site.env |= {"DJANGO_SETTINGS_MODULE": "evenhand.settings", "PYTHONPATH": str(Path.cwd())}
    site.run("status")
    site.run("shell", "-c", SET_UP)
    return site


def files_in(folder):
    return [name for _, _, names in os.walk(folder) for name in names]


@pytest.mark.parametrize(
    ("program", "number"),
    [(TO_FOLDER, signal.SIGTERM), (TO_FOLDER, signal.SIGKILL), (TO_ZIP, signal.SIGKILL)],
    ids=["terminated", "killed", "worker killed"],
)
def test_a_stopped_export_leaves_no_file(site, tmp_path, program, number):
    (tmp_path / "tmp").mkdir()
    options = {"env": site.env | {"TMPDIR": str(tmp_path / "tmp")}, "cwd": tmp_path, "text": True}
    command = [sys.executable, "-c", HELD + program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True, **options) as process:
        assert process.stdout.readline() == "held\n"
        staged = files_in(tmp_path)
        os.killpg(process.pid, number)
    assert "free_text.parquet" in staged
    deadline = time.monotonic() + 30
    while files_in(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert files_in(tmp_path) == []


def test_what_a_power_cut_left_goes_and_a_folder_in_use_stays(tmp_path):
    with scratch.scratch_folder(tmp_path) as in_use:
        (in_use / "wanted.csv").touch()
        left = tmp_path / f"{scratch.PREFIX}left"
        (left / scratch.FILES).mkdir(parents=True)
        (left / scratch.LOCK).touch()
        (left / scratch.FILES / "free_text.parquet").touch()
        with scratch.scratch_folder(tmp_path):
            assert not left.exists() and (in_use / "wanted.csv").exists()
    assert list(tmp_path.iterdir()) == []
