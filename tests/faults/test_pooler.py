"""PostgreSQL behind PgBouncer in transaction mode, as many hosts offer it."""

import subprocess

import psycopg
import pytest

from evenhand.server.upgrades import MIGRATION_LOCK
from tests.faults.sites import connect, fill, stored_ratings
from tests.installation import Installation
from tests.services import pgbouncer
from tests.visitor import Visitor

pytestmark = pytest.mark.service


def test_no_lock_or_cursor_is_left_with_a_pooled_connection(tmp_path, postgres):
    direct = postgres.new_database()
    with pgbouncer(postgres, direct) as url, psycopg.connect(direct, autocommit=True) as observer:
        # The pool now has several connections to choose from.
        with psycopg.connect(url) as one, psycopg.connect(url) as two, psycopg.connect(url) as three:
            for each in (one, two, three):
                each.execute("SELECT 1")
        site = Installation(tmp_path, database_url=url)
        fill(
            site,
            "study = make_study(quality={'exclude': False})",
            "assert len(list(study.stimuli.iterator(2))) == 12",
        )
        locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
        assert observer.execute(locks).fetchone() == (0,)
        with site.serving(), connect(site) as client:
            assert Visitor(client).open("/s/town/?PROLIFIC_PID=one").finish().form.code == "DONE42"
        assert len(stored_ratings(site)) == 6

        observer.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        command = [site.executable, "backup", "saved"]
        with subprocess.Popen(command, env=site.env, cwd=tmp_path, stderr=subprocess.PIPE) as backup:
            said, is_early = backup.stderr.readline(), (tmp_path / "saved").exists()
            observer.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
            assert backup.wait(240) == 0
        assert said.startswith(b"Waiting for another backup") and not is_early
        assert observer.execute(locks).fetchone() == (0,)
