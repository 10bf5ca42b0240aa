"""What is erased vanishes at once, and its rows go while others write."""

from datetime import timedelta
from io import BytesIO
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from django.db import connection
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from annotation.models import Label, Review
from evenhand.backup.archive import save_backup
from evenhand.studies.models import FileChunk, HiddenRows, StoredFile, Study, User
from evenhand.studies.storage import erasure, files, purging, transactions
from evenhand.studies.storage.erasure import delete_study, finish_scrubbing
from evenhand.studies.storage.files import store_file
from evenhand.studies.storage.transactions import pause
from surveys.models import Participant, Rating
from surveys.withdrawal import withdraw
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.dashboard.test_erasure_page import fielded, row_counts
from tests.factories import make_study
from tests.importing.test_import_in_pieces import elsewhere
from tests.people import researcher
from tests.surveys.test_withdrawal import named, raw_bytes
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(purging, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(transactions, "PIECE_SECONDS", 0)
    monkeypatch.setattr(transactions, "pause", lambda: None)
    monkeypatch.setattr(erasure, "_queue_scrub", lambda seconds: None)


def crash_at_delete(table, number=1):
    seen = []

    def crash(execute, sql, *details):
        if sql.startswith(f'DELETE FROM "{table}"'):
            seen.append(sql)
            if len(seen) == number:
                raise KeyboardInterrupt
        return execute(sql, *details)

    return connection.execute_wrapper(crash)


def test_a_deletion_that_is_cut_off_shows_nothing_and_is_finished_later():
    fielded("city")
    before, town = row_counts(), fielded("town")
    link = f"/s/town/p/{town.participants.get().token}/"
    ratings = Rating.objects.filter(assignment__participant__study=town)
    stored = ratings.count()
    with crash_at_delete("surveys_rating", 2), pytest.raises(KeyboardInterrupt):
        delete_study(town)
    assert ratings.count() == stored - 3
    assert [study.slug for study in Study.objects.all()] == ["city"]
    assert Client().get(link).status_code == Client().get("/s/town/").status_code == 404
    finish_scrubbing()
    assert row_counts() == before | {"Erasure": 1}


@pytest.mark.slow
def test_an_audits_annotators_are_shut_out_at_once_and_its_rows_go_in_pieces():
    before, study = row_counts(), make_judged_audit(sample=8)
    link = make_campaign(samples=4, study=study).annotators.first().link
    assert Client().get(link).status_code == 200
    with crash_at_delete("annotation_label"), pytest.raises(KeyboardInterrupt):
        delete_study(study)
    assert Client().get(link).status_code == 404
    finish_scrubbing()
    assert row_counts() == before | {"Erasure": 1}


@pytest.mark.sqlite
def test_others_write_between_the_pieces_of_a_deletion(monkeypatch):
    town, left = fielded("town"), []

    def write():
        User.objects.create(username=f"user{len(left)}")
        left.append(Rating.objects.count())

    stored = Rating.objects.count()
    monkeypatch.setattr(transactions, "pause", lambda: elsewhere(write))
    delete_study(town)
    assert set(left) >= {*range(stored - 3, 0, -3), 0}


def test_a_large_file_vanishes_with_a_withdrawal_and_its_bytes_follow(monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 10)
    town = fielded("town")
    file = store_file(town, "dataset.zip", BytesIO(b"MARKEDFILE" * 20))
    StoredFile.objects.filter(pk=file.pk).update(operation=town.operations.create(key="k", kind="export"))
    with monkeypatch.context() as large:
        large.setattr(erasure, "LARGEST_REWRITE_BYTES", 1)
        withdraw(town.participants.get())
    assert not town.files.exists() and not town.operations.exists() and file.chunks.count() == 20
    finish_scrubbing()
    assert not FileChunk.objects.exists() and not HiddenRows.objects.exists()
    assert connection.vendor != "sqlite" or b"MARKEDFILE" not in raw_bytes()


@pytest.mark.sqlite
def test_a_large_database_is_rewritten_only_once_the_survey_is_quiet(monkeypatch):
    study = make_study()
    for who in ("MARKEDID", "stays"):
        Visitor(Client()).open(f"/s/{study.slug}/?PROLIFIC_PID={who}").advance()
    monkeypatch.setattr(erasure, "LARGEST_REWRITE_BYTES", 1)
    withdraw(named("MARKEDID"))
    finish_scrubbing()
    assert erasure.is_rewrite_due() and b"MARKEDID" not in raw_bytes()
    Participant.objects.update(page_started_at=timezone.now() - erasure.QUIET - timedelta(seconds=1))
    finish_scrubbing()
    assert not erasure.is_rewrite_due()


@pytest.mark.sqlite
@pytest.mark.parametrize(("writes", "naps"), [(0, 1), (2, 3), (9, transactions.MOST_PAUSES)])
def test_a_pause_goes_on_while_others_write_but_not_for_ever(monkeypatch, writes, naps):
    slept = []

    def sleep(seconds):
        slept.append(seconds)
        if len(slept) <= writes:
            elsewhere(lambda: User.objects.create(username=f"user{len(slept)}"))

    monkeypatch.setattr(transactions, "time", SimpleNamespace(sleep=sleep))
    pause()
    assert len(slept) == naps


def half_deleted(study):
    with crash_at_delete("surveys_rating"), pytest.raises(KeyboardInterrupt):
        delete_study(study)


def test_the_list_of_people_opens_while_a_study_is_being_deleted():
    admin = researcher("ada", town := fielded("town"), is_admin=True)
    half_deleted(town)
    assert admin.get(reverse("people")).status_code == 200


@pytest.mark.slow
def test_a_backup_holds_nothing_of_a_study_that_is_being_deleted(tmp_path):
    half_deleted(fielded("town"))
    save_backup(tmp_path / "backup")
    with ZipFile(tmp_path / "backup") as archive:
        saved = b"".join(map(archive.read, archive.namelist()))
    assert b"person1" not in saved and b"Too vague." not in saved


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_large_database_is_not_rewritten_under_an_annotator(monkeypatch):
    make_campaign(samples=4)
    Label.objects.create(review=Review.objects.first(), dimension="tone")
    monkeypatch.setattr(erasure, "LARGEST_REWRITE_BYTES", 1)
    delete_study(make_study(slug="town"))
    finish_scrubbing()
    assert erasure.is_rewrite_due()
    Label.objects.update(updated_at=timezone.now() - erasure.QUIET - timedelta(seconds=1))
    finish_scrubbing()
    assert not erasure.is_rewrite_due()
