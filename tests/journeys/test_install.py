"""Installs need the package index, hence the marker."""

import re
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import httpx
import pytest

from tests.installation import Installation
from tests.visitor import Visitor

CHECKOUT = Path(__file__).resolve().parents[2]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.service
@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_demo_runs_beside_a_users_own_analysis_py(tmp_path, source):
    environment, work = tmp_path / "env", tmp_path / "work"
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/python*/site-packages")
    if source is git_url:  # The wheel's install shows that the declared dependencies are enough.
        (packages / "outer.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    pip = [sys.executable, "-m", "pip", "--python", environment, "install", "-q", "--no-compile"]
    subprocess.run([*pip, "-c", CHECKOUT / "constraints.txt", source(tmp_path)], check=True)
    assert (packages / "evenhand" / "cli.py").is_file()
    work.mkdir()
    (work / "analysis.py").write_text("raise SystemExit('the wrong analysis was imported')")

    installation = Installation(work, environment / "bin/evenhand")
    with installation.serving("demo") as url:
        client = httpx.Client(base_url=url, trust_env=False, timeout=120)
        client.get(re.search(r"http\S+/sign-in/\S+", installation.log.read_text())[0])
        deadline = time.monotonic() + 240
        while "data-live" in (report := client.get("/studies/demo-approval/report/").text):
            assert time.monotonic() < deadline
            time.sleep(1)
        assert "Simulated" in report and "Plotly" in report
        assert client.get("/static/survey.css").is_success
        assert Visitor(client).open("/s/demo-approval/").finish().form.code
