"""A real process is stopped by a real signal while it holds participants' words in unfinished files."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from evenhand.studies.storage import folders
from surveys.withdrawal import withdraw
from tests.analysis.evidence.rows import person, stored_study
from tests.installation import Installation
from tests.migrated import migrated

SET_UP = """
from tests.analysis.evidence.rows import person, rate, stored_study
study = stored_study()
for number, side in enumerate(["for", "against"] * 3):
    rate(person(study, f"p{number}"), side=side, feedback="My own words")
"""
# The work itself is real. It only waits for its signal, halfway through the workbook of comments.
HELD = """
import sys, time
from evenhand.tables import workbook
def hold(sheet, value, *place, cell=workbook._cell):
    if value == "My own words":
        print("held", flush=True)
        time.sleep(120)
    return cell(sheet, value, *place)
workbook._cell = hold
"""
TO_FOLDER = """
from evenhand.cli import main
sys.argv[1:] = ["export", "small", "--out", "dataset", "--format", "xlsx"]
main()
"""
TO_ZIP = """
import django; django.setup()
from analysis.operations import Publication, Study, request_export
from evenhand.ledger.operations import work_off_operations
request_export(Study.objects.get(), "xlsx", Publication())
work_off_operations()
"""
# These two wait once a file is whole, and has yet to be moved or read.
PAUSE = """
def pause(*arguments, **options):
    print("held", flush=True)
    time.sleep(120)
"""
REPORT = f"""{PAUSE}
from pathlib import Path
from evenhand.cli import main
Path.replace = pause
sys.argv[1:] = ["report", "small", "--out", "report", "--replicates", "20"]
main()
"""
UPLOAD = f"""{PAUSE}
import django; django.setup()
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import RequestFactory
from evenhand.studies.storage.files import Study, local_copy, store_file
large = SimpleUploadedFile("prolific.csv", b"id" * 2_000_000)
request = RequestFactory().post("/", {{"file": large}})
with local_copy(store_file(Study.objects.get(), "prolific.csv", request.FILES["file"])) as path:
    assert path.stat().st_size == 4_000_000
    pause()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("site"))
    site.env |= {"DJANGO_SETTINGS_MODULE": "evenhand.settings", "PYTHONPATH": str(Path.cwd())}
    migrated(site).run("shell", "-c", SET_UP)
    return site


def files_in(folder):
    return [name for _, _, names in os.walk(folder) for name in names]


@pytest.mark.parametrize(
    ("program", "number", "unfinished"),
    [
        (TO_FOLDER, signal.SIGTERM, "free_text.parquet"),
        (TO_FOLDER, signal.SIGKILL, "free_text.parquet"),
        (TO_ZIP, signal.SIGKILL, "free_text.parquet"),
        (REPORT, signal.SIGKILL, "report.html"),
        (UPLOAD, signal.SIGKILL, "prolific.csv"),
    ],
    ids=["terminated", "killed", "worker killed", "report killed", "upload killed"],
)
def test_stopped_work_leaves_no_file(site, tmp_path, program, number, unfinished):
    (tmp_path / "tmp").mkdir()
    options = {"env": site.env | {"TMPDIR": str(tmp_path / "tmp")}, "cwd": tmp_path, "text": True}
    command = [sys.executable, "-c", HELD + program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True, **options) as process:
        assert process.stdout.readline() == "held\n"
        staged = files_in(tmp_path)
        os.killpg(process.pid, number)
    assert unfinished in staged
    deadline = time.monotonic() + 30
    while files_in(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert files_in(tmp_path) == []


def left_by_a_power_cut(folder):
    left = folder / f"{folders.PREFIX}left"
    (left / folders.FILES).mkdir(parents=True)
    (left / folders.LOCK).touch()
    (left / folders.FILES / "free_text.parquet").touch()
    return left


@pytest.mark.django_db(transaction=True)
def test_a_withdrawal_removes_what_a_power_cut_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    left = left_by_a_power_cut(tmp_path)
    withdraw(person(stored_study(), "ann"))
    assert not left.exists()


def test_what_a_power_cut_left_goes_and_a_folder_in_use_stays(tmp_path):
    with folders.scratch_folder(tmp_path) as in_use:
        (in_use / "wanted.csv").touch()
        left = left_by_a_power_cut(tmp_path)
        with folders.scratch_folder(tmp_path):
            assert not left.exists() and (in_use / "wanted.csv").exists()
    assert list(tmp_path.iterdir()) == []
