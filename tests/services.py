"""Throwaway PostgreSQL, Redis, PgBouncer and Caddy servers on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_programs():
    """Debian keeps the server's programs off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).parent if found else None


class Postgres:
    def __init__(self, durable=False, collation=None, autovacuum=True):
        """`collation` is an ICU locale, and needs PostgreSQL 15 or later."""
        self.port = free_port()
        self.durable, self.autovacuum = durable, autovacuum
        self.sorting = ["--locale-provider=icu", f"--icu-locale={collation}"] if collation else []
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="evenhand-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        text = ["-E", "UTF8", "--locale=C.UTF-8", *self.sorting]
        self._run("initdb", "--no-sync", "--auth=trust", "--username=evenhand", *text)
        self.start()
        return self

    def __exit__(self, *details):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync={self.durable}"
        options += f" -c autovacuum={self.autovacuum}"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        """At once, as in a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    @property
    def url(self):
        return f"postgres://evenhand@127.0.0.1:{self.port}/postgres"

    def new_database(self):
        return create_database(self.url)

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)


def create_database(server_url):
    name = f"evenhand_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server_url.rpartition('/')[0]}/{name}"


class Redis:
    """It saves nothing, so stopping it empties it."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *details):
        self.stop()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        raise RuntimeError("Redis did not start.")

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def _listening(command, log, words, **options):
    """`words` are what the program logs once the port is its own."""
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, **options) as process:
        try:
            deadline = time.monotonic() + 60
            while words not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield
        finally:
            process.kill()


@contextmanager
def caddy(folder, upstream_port):
    """The shipped Caddyfile, on loopback and without certificates. Yields its port."""
    port = free_port()
    text = (Path(__file__).resolve().parents[1] / "Caddyfile").read_text()
    for shipped, ours in [
        ("admin off", "admin off\n\tauto_https off\n\tdefault_bind 127.0.0.1"),
        ("web:8000", f"127.0.0.1:{upstream_port}"),
        (":2020", f":{free_port()}"),
    ]:
        assert text.count(shipped) == 1
        text = text.replace(shipped, ours)
    (folder / "Caddyfile").write_text(text)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "EVENHAND_DOMAIN": f"http://127.0.0.1:{port}"}
    with _listening(["caddy", "run"], folder / "caddy.log", "serving initial", cwd=folder, env=env):
        yield port


@contextmanager
def pgbouncer(server, database_url):
    """In transaction mode, where each transaction gets the connection idle for longest. Yields its URL."""
    port = free_port()
    (server.folder / "users.txt").write_text('"evenhand" ""\n')
    (server.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = trust\nauth_file = users.txt\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "pgbouncer.ini"]
    log = server.folder / "pgbouncer.log"
    with _listening(command, log, "listening on", cwd=server.folder, user=server.user):
        yield database_url.replace(f":{server.port}/", f":{port}/")
