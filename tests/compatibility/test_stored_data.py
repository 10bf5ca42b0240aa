"""What a release stored opens, whole, in this version."""

import json
from zipfile import ZipFile

import pandas as pd
import pytest
from django.db import connection
from django.db.models import JSONField

from evenhand.backup.tables import columns_of, dump_rows, tables_after
from evenhand.ledger.jobs import enqueue_study
from evenhand.server import upgrades
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import Job, Study
from tests.compatibility import releases
from tests.compatibility.releases import APPROVAL, AUDIT, RELEASES, syntax_checksum, unzip, write_report
from tests.importing.reports import run

SENTENCES = ["note", "reason"]  # They may be reworded.


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release, tmp_path):
    return unzip(release / releases.EXPECTED, tmp_path / "expected")


def assert_same_table(recorded, found):
    """It may have gained columns."""
    old, new = (pd.read_csv(path, keep_default_na=False, na_values=[""]) for path in (recorded, found))
    for table in (old, new):
        for column in table.columns.intersection(SENTENCES):
            table[column] = table[column].isna()
    pd.testing.assert_frame_equal(
        new[old.columns], old, check_dtype=False, rtol=1e-6, atol=1e-9, obj=recorded.name
    )


def assert_every_row_is_there(backup):
    """A migration that reshapes a table must say here where its values went."""
    models = tables_after(upgrades.known_migrations())
    with ZipFile(backup) as archive:
        for name, table in json.loads(archive.read("manifest.json"))["tables"].items():
            fields, wanted = columns_of(models[name]), table["columns"]
            old = comparable(archive.read(f"tables/{name}.jsonl").splitlines(), wanted, wanted, fields)
            assert len(old) == table["rows"]
            assert not old - comparable(dump_rows(models[name]), list(fields), wanted, fields), name


def comparable(lines, columns, wanted, fields):
    """PostgreSQL reorders the keys of a JSON value."""
    rows = [dict(zip(columns, json.loads(line), strict=True)) for line in lines]
    for column in (column for column in wanted if isinstance(fields[column], JSONField)):
        for row in rows:
            row[column] = row[column] and json.loads(row[column])
    return {json.dumps([row[column] for column in wanted], sort_keys=True) for row in rows}


def assert_within(old, new, place):
    """It may have gained keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_within(value, new[key], f"{place}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for index, entries in enumerate(zip(old, new, strict=True)):
            assert_within(*entries, f"{place}[{index}]")
    else:
        assert new == old, place


@pytest.mark.slow
@pytest.mark.parametrize("stored", ["backup", "database"])
def test_stored_data_opens_whole_and_gives_the_same_reports(
    release, expected, stored, switch, kind, tmp_path
):
    backup = release / releases.BACKUP
    if stored == "database":
        switch("sqlite")
        releases.unpack_database(release, connection.settings_dict["NAME"])
        if kind == "postgresql":
            run("backup", backup := tmp_path / "moved.backup")
    if (stored, kind) != ("database", "sqlite"):
        switch(kind)
        run("restore", backup)
    assert "(open)" in run("status", APPROVAL)  # The first command upgrades.
    assert connection.vendor == kind and upgrades.applied_migrations() == upgrades.known_migrations()
    assert_every_row_is_there(release / releases.BACKUP)

    for slug, main in [(APPROVAL, "frontier.csv"), (AUDIT, "bias.csv")]:
        found = write_report(slug, tmp_path / slug)
        assert len(pd.read_csv(expected / slug / main)) > 1
        for table in (expected / slug).iterdir():
            assert_same_table(table, found / table.name)

    # A job whose key changed would be asked, and paid for, again.
    jobs = set(Job.objects.values_list("key", "state"))
    for study in Study.objects.all():
        enqueue_study(study)
    assert set(Job.objects.values_list("key", "state")) == jobs
    said = run("import", "labels", release / releases.WORKBOOK, "--study", AUDIT, "--simulated")
    assert "0 added, 0 changed" in said and " 0 already stored" not in said


@pytest.mark.slow
@pytest.mark.django_db
def test_an_export_is_read_back_and_gives_the_same_report(release, expected, tmp_path):
    run("import", "dataset", unzip(release / releases.EXPORT, tmp_path / "export"), "--study", "again")
    found = write_report("again", tmp_path / "report")
    for table in (expected / APPROVAL).iterdir():
        assert_same_table(table, found / table.name)


@pytest.mark.parametrize("study", ["approval", "audit"])
def test_a_study_file_that_leaves_keys_out_means_the_same(release, expected, study):
    recorded = json.loads((expected / f"{study}.json").read_text("utf-8"))
    assert_within(recorded, read_study_file(release / study).model_dump(mode="json"), study)


def test_released_migrations_are_unedited(release):
    released = dict(line.split() for line in (release / releases.MIGRATIONS).read_text().splitlines())
    now = releases.migration_checksums()
    assert released
    assert [name for name in released if now.get(name) != released[name]] == [], "Add a new one instead."


def test_a_migration_may_be_reformatted_and_no_more():
    checksum = syntax_checksum("Field('a', null=True, default=0)")
    assert syntax_checksum('Field(\n    "a",  # Why.\n    null=True, default=0,\n)') == checksum
    for edited in ("null=False, default=0", "null=True, default=None", "null=True, default=''", "null=True"):
        assert syntax_checksum(f"Field('a', {edited})") != checksum
