"""The servers that the survey's benchmarks start on loopback. CPU time is read from Linux's /proc."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import django
import httpx
from django.utils.module_loading import import_string

from benchmarks.survey_crowd import Tally, send_crowd
from tests.services import Postgres, free_port

DATABASES = ("sqlite", "postgres")
OTREE = "otree==6.0.15"
SLUG = "starter"
LISTEN = "0A"  # A socket's state in /proc/net/tcp.


def _family(root: int) -> dict[int, list[str]]:
    """The status of a process and of all its descendants."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
    family = [root]
    for parent in family:
        family += [pid for pid, stat in stats.items() if int(stat[1]) == parent]
    return {pid: stats[pid] for pid in family}


def cpu_seconds(root: int) -> float:
    """Of a process and all its descendants, those that have ended included."""
    ticks = sum(int(ticks) for stat in _family(root).values() for ticks in stat[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


@contextmanager
def _listening(command: list[str], port: int, folder: Path, env: dict[str, str]) -> Iterator[int]:
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 120
        # Twice running, because `serve` first tries the port for an instant.
        looks = [False, False]
        while not all(looks[-2:]):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.2)
            looks.append(_listens(process.pid, port))
        yield process.pid
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _listens(root: int, port: int) -> bool:
    """Whether this process or a descendant holds the port. Another program may have taken it first."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}") and row[3] == LISTEN}
    for pid in _family(root) if sockets else ():
        with suppress(OSError):
            if sockets & {str(file.readlink()) for file in Path(f"/proc/{pid}/fd").iterdir()}:
                return True
    return False


@dataclass
class Round:
    tally: Tally
    server_ms: float
    database_ms: float


@dataclass
class Site:
    port: int
    pid: int
    inside: ProcessPoolExecutor
    postmaster: int | None
    tallies: list[Tally] = field(default_factory=list)

    def call(self, name: str, *arguments: Any) -> Any:
        """Run a function of survey_data on this site's database."""
        return self.inside.submit(_call, name, *arguments).result()

    def send(self, people: int, **pace: Any) -> Round:
        before = self._cpu()
        tally = send_crowd(self.port, f"/s/{SLUG}/", people, **pace)
        self.tallies.append(tally)
        spent = (1000 * (new - old) / len(tally.waits) for old, new in zip(before, self._cpu(), strict=True))
        return Round(tally, *spent)

    def check_stored(self) -> tuple[str, bool]:
        errors = [error for tally in self.tallies for error in tally.errors]
        submits = sum(len(tally.waits) for tally in self.tallies)
        whole = self.call("is_all_stored", sum(tally.finished for tally in self.tallies), submits)
        text = f"{len(errors)} errors in {submits:,} submits, {'all' if whole else 'NOT all'} stored"
        return " ".join([text, *errors[:1]]), whole and not errors

    def _cpu(self) -> tuple[float, float]:
        return cpu_seconds(self.pid), cpu_seconds(self.postmaster) if self.postmaster else 0


def _set_up(env: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(env, DJANGO_SETTINGS_MODULE="evenhand.settings")
    django.setup()


def _call(name: str, *arguments: Any) -> Any:
    return import_string(f"benchmarks.survey_data.{name}")(*arguments)


@contextmanager
def evenhand_site(database: str, stored: int = 0, workers: int | None = None) -> Iterator[Site]:
    """`evenhand serve` with an open study of `stored` participants. Both databases sync every commit."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = {name: value for name, value in os.environ.items() if not name.startswith("EVENHAND_")}
        env["EVENHAND_HOME"], postmaster = str(folder), None
        if database == "postgres":
            postgres = stack.enter_context(Postgres(durable=True))
            env |= {"EVENHAND_DATABASE_URL": postgres.url, "EVENHAND_SECRET_KEY": os.urandom(32).hex()}
            postmaster = int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0])
        spawn = multiprocessing.get_context("spawn")
        inside = stack.enter_context(ProcessPoolExecutor(1, spawn, _set_up, (env,)))
        inside.submit(_call, "prepare", stored).result()
        port, program = free_port(), str(Path(sys.executable).with_name("evenhand"))
        command = [program, "serve", f"--port={port}", *([f"--workers={workers}"] if workers else [])]
        site = Site(port, stack.enter_context(_listening(command, port, folder, env)), inside, postmaster)
        site.send(20)  # Fills the caches of templates and connections.
        yield site


@dataclass
class Peer:
    port: int
    pid: int

    def send(self, people: int) -> Round:
        """oTree makes its participants' rows beforehand, and that is not timed."""
        session = {"session_config_name": "survey", "num_participants": people}
        address = f"http://127.0.0.1:{self.port}/api/sessions"
        link = httpx.post(address, json=session, timeout=300, trust_env=False).json()["session_wide_url"]
        before = cpu_seconds(self.pid)
        tally = send_crowd(self.port, f"{link}?welcome_page_ok=1", people)
        if tally.errors:
            raise SystemExit(f"oTree failed, so there is nothing to compare with: {tally.errors[0]}")
        return Round(tally, 1000 * (cpu_seconds(self.pid) - before) / len(tally.waits), 0)


@contextmanager
def otree_site(environment: Path | None) -> Iterator[Peer]:
    """oTree's production server on its own SQLite. It pins old libraries, so it has its own environment."""
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(Path(__file__).with_name("otree_peer"), Path(name, "peer"))
        (folder / "_static").mkdir()
        if environment is None:
            environment = Path(name, "environment")
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            subprocess.run([environment / "bin" / "pip", "install", "--quiet", OTREE], check=True)
        programs, port = environment.resolve() / "bin", free_port()
        env = {"PATH": f"{programs}:{os.defpath}", "OTREE_PRODUCTION": "1"}
        with _listening(
            [str(programs / "otree"), "prodserver", f"127.0.0.1:{port}"], port, folder, env
        ) as pid:
            peer = Peer(port, pid)
            peer.send(5)
            yield peer


def judge(text: str, met: bool) -> bool:
    print("met   " if met else "MISSED", text, flush=True)
    return met
