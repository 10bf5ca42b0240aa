import errno
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from io import BytesIO
from zipfile import ZipFile

import httpx
import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.db.models import Count, JSONField, Sum, Value
from django.utils import timezone

from evenhand.backup import archive, restoring
from evenhand.backup.archive import save_backup
from evenhand.backup.restoring import restore_backup
from evenhand.backup.tables import PASSING, tables_after
from evenhand.demo.campaign import _annotate
from evenhand.errors import InputError, WorkError
from evenhand.ledger.operations import request_operation
from evenhand.server import upgrades
from evenhand.studies.models import Event, Job, Lease, Operation, Run, StoredFile, Study
from evenhand.studies.storage.files import read_chunks, store_file
from surveys.models import Assignment, Cell, Participant
from surveys.simulation import simulate_participants
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.factories import make_study
from tests.importing.reports import run
from tests.installation import Installation
from tests.people import researcher
from tests.visitor import Visitor

TEXT = "😀 \\N \\ \t \r\n \u2028 \"'%s =1+1 é"
BINARY = bytes(range(256)) * 5000


def everything():
    models = [m for m in apps.get_models(include_auto_created=True) if m._meta.db_table not in PASSING]
    return {m._meta.db_table: list(m._base_manager.order_by("pk").values()) for m in models}


def outputs(folder):
    for slug in ("town", "audit"):
        run("report", slug, "--out", folder / slug, "--replicates", 20)
        run("export", slug, "--out", folder / slug / "export")
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.csv")}


def small_study():
    upgrades.prepare_database()
    return make_study()


def eventful_installation():
    study = small_study()
    simulate_participants(study, 8, seed=1, approval=lambda condition, side: 0.5)
    campaign = make_campaign("blind", samples=4, study=make_judged_audit(sample=4))
    for annotator in campaign.annotators.all():
        for review in annotator.reviews.order_by("position"):
            _annotate(review, 0.2, random.Random(review.pk))
    researcher("ada", study)
    store_file(study, TEXT, BytesIO(BINARY))
    moment = datetime(2026, 3, 29, 1, 2, 3, 456789, UTC)
    study.events.create(action="odd", details={"z": TEXT, "aa": [0.1 + 0.2, 2**62]}, created_at=moment)
    study.events.create(action="null", details=Value(None, JSONField()))
    Run.objects.create(study=study, state="finished", spent=0.1 + 0.2, unconfirmed=5e-324, max_cost=1.7e308)
    return study


@pytest.mark.service
def test_a_lab_moves_to_postgresql_and_back_with_every_value_report_and_export(switch, tmp_path):
    switch("sqlite", tables=True)
    deleted_id = (event := eventful_installation().events.create(action="deleted")).pk
    event.delete()
    rows, files = everything(), outputs(tmp_path / "first")
    assert {"town/approval.csv", "town/export/ratings.csv"} <= set(files) and rows["annotation_label"]
    for number, kind in enumerate(["postgresql", "postgresql", "sqlite"]):
        rows = everything()
        run("backup", tmp_path / f"{number}.backup")
        switch(kind)
        assert "Restored 2 studies" in run("restore", tmp_path / f"{number}.backup")
        assert everything() == rows
        assert Study.objects.get(slug="town").events.create(action="later").pk > deleted_id
        if number != 1:
            assert outputs(tmp_path / str(number)) == files
    assert b"".join(read_chunks(StoredFile.objects.get())) == BINARY


def test_a_restored_study_takes_new_rows_and_spends_nothing(switch, kind, tmp_path):
    switch("sqlite", tables=True)
    study = small_study()
    simulate_participants(study, 1, seed=1, approval=lambda condition, side: 0.5)
    researcher("ada", study)
    study.log("ordered", zebra=1, a=2)
    Run.objects.create(study=study, state="active")
    job = study.jobs.create(key="k", kind="stimulus", model="m", state="running")
    Lease.objects.create(job=job, worker="w", address="a", reserved=0.25, expires_at=timezone.now())
    request_operation(study, "start")
    manifest = save_backup(tmp_path / "file")
    assert {*manifest.tables, "django_migrations"} == set(connection.introspection.table_names())
    assert manifest.tables["django_session"].rows == 0
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600

    switch(kind)
    assert restore_backup(tmp_path / "file").paused == ["town"]
    assert Run.objects.values_list("state", "unconfirmed").get() == ("paused", 0.25)
    assert (Job.objects.get().state, Operation.objects.get().state) == ("ready", "failed")
    assert not Lease.objects.exists()
    if kind == "sqlite":
        assert list(Event.objects.get(action="ordered").details) == ["zebra", "a"]
    simulate_participants(Study.objects.get(), 2, seed=2, approval=lambda condition, side: 0.5)
    assert Participant.objects.count() == 3


def test_data_is_replaced_only_when_asked_unused_and_wholly(switch, kind, tmp_path, monkeypatch):
    switch(kind, tables=True)
    small_study()
    save_backup(file := tmp_path / "file")
    saved = everything()
    make_study(slug="later")
    rows = everything()
    with pytest.raises(InputError, match="--overwrite"):
        restore_backup(file)
    with monkeypatch.context() as patch, closing(connection.copy()) as server:
        patch.setattr(restoring, "WAIT_SECONDS", 0.1)
        server.introspection.table_names()
        with pytest.raises(InputError, match="in use"):
            restore_backup(file, overwrite=True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(upgrades, "migrate", lambda: 1 / 0)
        restore_backup(file, overwrite=True)
    assert everything() == rows
    restore_backup(file, overwrite=True)
    assert everything() == saved


def test_a_backup_from_an_earlier_schema_is_made_without_upgrading_and_restores(switch, kind, tmp_path):
    switch("sqlite")
    call_command("migrate", "surveys", "0001_initial", verbosity=0)
    earlier = upgrades.applied_migrations()
    tables = tables_after(earlier)
    study = tables["studies_study"].objects.create(slug="old", kind="approval", title=TEXT)
    tables["surveys_participant"].objects.create(study=study, pseudonym="p1")
    run("backup", tmp_path / "file")
    assert upgrades.applied_migrations() == earlier < upgrades.known_migrations()

    switch(kind)
    run("restore", tmp_path / "file")
    assert upgrades.applied_migrations() == upgrades.known_migrations()
    participant = Participant.objects.get()
    assert (participant.pseudonym, participant.study.title) == ("p1", TEXT)


def rewritten(source, name, change):
    with ZipFile(source) as old, ZipFile(out := BytesIO(), "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if name in member else old.read(member))
    return out.getvalue()


def test_bad_files_are_refused_before_a_database_is_made(switch, tmp_path, monkeypatch):
    switch("sqlite", tables=True)
    small_study()
    save_backup(good := tmp_path / "good")
    whole = good.read_bytes()

    def with_manifest(**fields):
        return rewritten(good, "manifest", lambda text: json.dumps(json.loads(text) | fields))

    cases = [
        (b"", "not a backup"),
        (b"a,b\n1,2\n", "not a backup"),
        (with_manifest(format="other"), "not a backup"),
        (connection.settings_dict["NAME"].read_bytes(), "SQLite database"),
        (whole[: len(whole) // 2], "damaged"),
        (whole[:2000] + bytes(500) + whole[2500:], "damaged"),
        (rewritten(good, "studies_study", lambda text: text.replace(b"Town", b"Gown")), "checksum"),
        (with_manifest(tables={}), "damaged"),
        (with_manifest(format_version=2), "newer version"),
        (with_manifest(migrations=[["surveys", "9999_later"]]), "newer version"),
    ]
    with pytest.raises(InputError, match="--overwrite"):
        save_backup(good)
    with pytest.raises(InputError, match="database itself"):
        save_backup(connection.settings_dict["NAME"], overwrite=True)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(WorkError, match="No space"):
        patch.setattr(os, "fsync", full)
        save_backup(good, overwrite=True)
    assert good.read_bytes() == whole and not list(tmp_path.glob(".*"))

    switch("sqlite")
    for content, message in cases:
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InputError, match=message):
            restore_backup(tmp_path / "bad")
    with pytest.raises(InputError, match="no database"):
        save_backup(tmp_path / "nothing")
    assert not connection.settings_dict["NAME"].exists()


@pytest.mark.service
def test_text_that_postgresql_cannot_hold_is_named_and_nothing_is_left(switch, tmp_path):
    switch("sqlite", tables=True)
    small_study()
    Study.objects.update(title="a\0b")
    save_backup(tmp_path / "file")
    switch("postgresql")
    with pytest.raises(InputError, match="studies_study"):
        restore_backup(tmp_path / "file")
    assert connection.introspection.table_names() == []


def test_a_backup_during_a_burst_is_one_moment_and_holds_nobody_up(switch, kind, tmp_path, monkeypatch):
    installation = Installation(tmp_path, database_url=switch(kind, tables=True))
    small_study()
    stop, finished, dump_rows = threading.Event(), threading.Semaphore(0), archive.dump_rows

    def take_part(url):
        for seed in range(500):
            with httpx.Client(base_url=url, trust_env=False, timeout=60, verify=False) as client:
                Visitor(client, seed).open("/s/town/").finish()
            finished.release()
            if stop.is_set():
                return

    def dump_slowly(model):
        if model._meta.db_table in ("surveys_cell", "surveys_rating"):
            while finished.acquire(blocking=False):
                pass
            for _ in range(3):
                assert finished.acquire(timeout=120)
        return dump_rows(model)

    monkeypatch.setattr(archive, "dump_rows", dump_slowly)
    with installation.serving() as url, ThreadPoolExecutor(2) as pool:
        crowd = [pool.submit(take_part, url) for _ in range(2)]
        try:
            assert finished.acquire(timeout=120)
            save_backup(tmp_path / "file")
        finally:
            stop.set()
        for member in crowd:
            member.result()
        everyone = Participant.objects.count()
        connection.close()
        assert "in use" in installation.run("restore", "file", "--overwrite", status=2).stderr

    switch(kind)
    restore_backup(tmp_path / "file")
    assert 0 < Participant.objects.count() < everyone
    holding = Assignment.objects.filter(participant__places_freed=False)
    assert Cell.objects.aggregate(n=Sum("filled"))["n"] == holding.count()
    blocks = Assignment.objects.annotate(n=Count("ratings")).values_list("state", "n")
    assert {("rated", 3)} <= set(blocks) <= {("rated", 3), ("reserved", 0)}
