"""The server's processes live and end together, whichever of them is signalled."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from evenhand.server import supervision
from tests.faults.sites import connect
from tests.installed_database import query
from tests.journeys.test_run import good_server, load, running, wait_for
from tests.migrated import migrated

SPAWNING = f"""#!{sys.executable}
import multiprocessing
from evenhand import cli

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    cli.main()
"""


def family(site):
    """The living processes of the server's own process group, with their command lines."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, _, group, *_ = (folder / "stat").read_text().rpartition(")")[2].split()
            if int(group) == site.server.pid and state != "Z":
                found[int(folder.name)] = (folder / "cmdline").read_text()
        except OSError:
            continue
    return found


def worker_of(site):
    """It is started before the web processes."""
    return min((pid for pid, line in family(site).items() if "spawn_main" in line), default=None)


def test_a_killed_worker_is_replaced_until_it_keeps_dying_and_the_health_check_says_so(installation):
    (installation.folder / "random.py").write_text("raise SystemExit('This is the user\\'s own file.')")
    with migrated(installation).serving("serve", "--workers", 1), connect(installation) as client:
        dead = [worker_of(installation)]
        os.kill(dead[0], signal.SIGKILL)
        wait_for(lambda: client.get("/healthz").text == "worker not running")
        wait_for(lambda: client.get("/healthz").text == "ok")
        while len(dead) < supervision.MOST_DEATHS:
            wait_for(lambda: worker_of(installation) not in [None, *dead])
            dead.append(worker_of(installation))
            os.kill(dead[-1], signal.SIGKILL)
        wait_for(lambda: "until you restart the server" in installation.log.read_text())
        health = client.get("/healthz")
        assert (health.status_code, health.text) == (503, "worker not running")
        assert client.get("/sign-in/").status_code == 200
        assert worker_of(installation) is None


def test_a_worker_that_is_stuck_has_no_pulse(monkeypatch):
    pulse = supervision.Pulse()
    pulse.beat()
    assert pulse.is_beating()
    later = time.monotonic() + supervision.SILENCE_SECONDS
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert not pulse.is_beating()


@pytest.mark.parametrize(
    ("send", "number"),
    [
        (os.killpg, signal.SIGHUP),
        (os.killpg, signal.SIGINT),
        (os.kill, signal.SIGTERM),
        (os.kill, signal.SIGKILL),
    ],
    ids=["terminal closed", "Ctrl-C", "asked to stop", "main process killed"],
)
def test_every_process_ends_and_the_calls_in_flight_are_kept(installation, send, number):
    with good_server(delay=3) as models:
        load(installation, models, 2, concurrency=1)
        with running(installation):  # Killed, so that the run stays active.
            wait_for(lambda: models.in_flight)
        earlier = len(models.requests)
        with installation.serving():
            wait_for(lambda: len(models.requests) > earlier)
            send(installation.server.pid, number)
            wait_for(lambda: not family(installation))
    bought = len(models.requests) - earlier
    assert query(installation, "SELECT count(*) FROM studies_attempt WHERE failure = ''") == [(bought,)]
    assert query(installation, "SELECT count(*) FROM studies_lease") == [(0,)]
    assert "ERROR" not in installation.log.read_text()
    assert "Traceback" not in installation.log.read_text()


def test_under_nohup_a_closed_terminal_changes_nothing(installation):
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with migrated(installation).serving(), connect(installation) as client:
            before = family(installation)
            os.killpg(installation.server.pid, signal.SIGHUP)
            time.sleep(2)
            assert client.get("/healthz").text == "ok"
            assert family(installation) == before
    finally:
        signal.signal(signal.SIGHUP, usual)


def test_web_processes_that_are_spawned_as_on_windows_and_macos_see_the_worker(installation):
    launcher = installation.folder / "spawning"
    launcher.write_text(SPAWNING)
    launcher.chmod(0o700)
    installation.executable = str(launcher)
    with migrated(installation).serving("serve", "--workers", 1), connect(installation) as client:
        assert sum("spawn_main" in line for line in family(installation).values()) == 2
        os.kill(worker_of(installation), signal.SIGKILL)
        wait_for(lambda: client.get("/healthz").text == "worker not running")
        installation.server.kill()
        wait_for(lambda: not family(installation))
