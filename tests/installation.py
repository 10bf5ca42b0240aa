"""Evenhand as a user runs it: its own home, real commands and a real server on loopback."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.services import free_port


class Installation:
    def __init__(self, folder, executable=None, database_url=None):
        self.folder = folder
        self.home = folder / "home"
        self.executable = str(executable or Path(sys.executable).with_name("evenhand"))
        self.env = {**os.environ, "EVENHAND_HOME": str(self.home)}
        if database_url:
            self.env |= {
                "EVENHAND_DATABASE_URL": database_url,
                "EVENHAND_SECRET_KEY": secrets.token_urlsafe(50),
            }
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "server.log"

    def run(self, *arguments, status=0):
        command = [self.executable, *map(str, arguments)]
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    @contextlib.contextmanager
    def serving(self, command="serve", *options):
        """Serve until the block ends, then kill -9, as a power cut would."""
        with self.log.open("a") as log:
            self.server = process = subprocess.Popen(
                [self.executable, command, "--port", str(self.port), *map(str, options)],
                env=self.env,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._wait_for(lambda: self._is_up() or process.poll() is not None)
            assert process.poll() is None, self.log.read_text()
            yield self.url
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self._wait_for(lambda: not self._is_up())

    def _is_up(self):
        try:
            # verify=False spares each poll from loading certificates that plain HTTP never uses.
            return httpx.get(f"{self.url}/healthz", trust_env=False, verify=False).is_success
        except httpx.TransportError:
            return False

    def _wait_for(self, condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.1)
