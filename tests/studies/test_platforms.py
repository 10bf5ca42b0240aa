"""What Windows needs, as far as another system can show it."""

import os
import subprocess
from pathlib import Path

import pytest

from evenhand.studies.children import Child
from evenhand.studies.storage.folders import PREFIX, scratch_folder, write_files
from tests.installation import Installation


@pytest.mark.slow
def test_redirected_output_is_utf_8_whatever_the_code_page(tmp_path):
    site = Installation(tmp_path)
    env = site.env | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [site.executable, "init", "audit", "Łódź"], env=env, cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert "Łódź" in done.stdout.decode()


def test_files_for_sharing_never_pass_through_an_owner_only_folder(tmp_path, monkeypatch):
    modes, mkdir = [], os.mkdir

    def record(path, mode=0o777):
        modes.extend([mode] if Path(path).name.startswith(PREFIX) else [])
        mkdir(path, mode)

    monkeypatch.setattr(os, "mkdir", record)
    write_files({"report.html": b""}, tmp_path, "report")
    with scratch_folder(tmp_path):
        assert modes == [0o777, 0o700]


def count_orders(orders, record):
    """In the child, with a standard input that it must not need."""
    os.close(0)
    record.write_text(str([orders.take(), orders.take()]))


@pytest.mark.slow
def test_a_child_takes_orders_without_signals_or_standard_input(tmp_path):
    child = Child("tests.studies.test_platforms.count_orders", tmp_path / "record", daemon=True)
    child.order()
    child.order()
    child.process.join(240)
    assert (tmp_path / "record").read_text() == "[True, True]"
