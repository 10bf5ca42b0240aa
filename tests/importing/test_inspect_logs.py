"""Inspect AI needs an older fsspec than constraints.txt has, so it gets an environment of its own."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from analysis.readers.evaluation_logs import read_table_or_log
from evenhand.errors import InputError
from evenhand.table_options import NO_OPTIONS

INSPECT = "inspect-ai==0.3.299"


@pytest.mark.service
@pytest.mark.usefixtures("shared_data")
def test_logs_import_with_inspects_own_reader(tmp_path):
    venv.create(tmp_path / "env")
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    (packages / "outer.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    python, here = [tmp_path / "env/bin/python", "-m"], Path(__file__).parent
    subprocess.run([*python, "pip", "install", "-q", "--no-compile", INSPECT], check=True)
    subprocess.run([*python, "pytest", "-q", here / "with_inspect.py"], check=True, cwd=here.parents[1])


def test_without_inspect_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    (tmp_path / "log.json").write_text('{"version": 2, "eval": {}}', encoding="utf-8")
    with pytest.raises(InputError, match="pip install inspect-ai"):
        read_table_or_log(tmp_path / "log.json", NO_OPTIONS)
