import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from evenhand.backup.tables import tables_after
from evenhand.server import upgrades
from evenhand.studies.storage.database_copies import discard_copies
from surveys.models import Participant
from surveys.withdrawal import withdraw
from tests.factories import make_study
from tests.installation import Installation
from tests.services import free_port


def test_sqlite_is_copied_before_an_upgrade_until_someone_withdraws(switch, tmp_path, capsys):
    switch("sqlite")
    call_command("migrate", "surveys", "0001_initial", verbosity=0)
    earlier = upgrades.applied_migrations()
    tables_after(earlier)["studies_study"].objects.create(slug="old")
    upgrades.prepare_database()
    upgrades.prepare_database()
    (copy,) = tmp_path.glob("*before-upgrade*")
    assert capsys.readouterr().err.count(str(copy)) == 1
    assert copy.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT slug FROM studies_study").fetchall() == [("old",)]
        assert set(old.execute("SELECT app, name FROM django_migrations")) == earlier
    discard_copies(since=timezone.now())
    assert copy.exists()
    yesterday = timezone.now() - timedelta(days=1)
    withdraw(Participant.objects.create(study=make_study(), pseudonym="p1", arrived_at=yesterday))
    assert not list(tmp_path.glob("*before-upgrade*"))


def test_a_database_from_a_newer_version_is_refused_untouched(switch, kind, tmp_path):
    installation = Installation(tmp_path, database_url=switch(kind))
    MigrationRecorder(connection).record_applied("surveys", "9999_later")
    for words in (["serve", "--port", installation.port], ["backup", "file"]):
        assert "newer version" in installation.run(*words, status=2).stderr
    assert connection.introspection.table_names() == ["django_migrations"]
    assert not [*tmp_path.glob("*before-upgrade*"), *tmp_path.glob("*file*")]


@pytest.mark.service
def test_machines_that_start_together_migrate_once_without_a_home(switch, tmp_path):
    installation = Installation(tmp_path, database_url=switch("postgresql"))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(installation.run, ["status"] * 3))
    assert MigrationRecorder(connection).migration_qs.count() == len(upgrades.known_migrations())
    assert not installation.home.exists()


def test_an_unreachable_postgresql_gives_one_line_without_the_password(tmp_path):
    url = f"postgres://lab:marble-kettle@127.0.0.1:{free_port()}/evenhand"
    (line,) = Installation(tmp_path, database_url=url).run("status", status=1).stderr.splitlines()
    assert "Cannot reach PostgreSQL" in line and "marble" not in line


def test_a_file_that_is_no_database_gives_one_line_and_stays(tmp_path):
    installation = Installation(tmp_path)
    installation.home.mkdir()
    (file := installation.home / "evenhand.sqlite3").write_text("notes " * 100)
    (line,) = installation.run("status", status=2).stderr.splitlines()
    assert str(file) in line and "not a database" in line
    assert file.read_text() == "notes " * 100
