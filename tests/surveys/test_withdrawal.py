import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO, StringIO
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import OperationalError, connection, transaction

from analysis.text_review import TextReviewHandler, enqueue_text_reviews
from evenhand.errors import InputError
from evenhand.ledger.operations import request_operation
from evenhand.studies.models import User
from evenhand.studies.storage import erasure
from evenhand.studies.storage.files import store_file
from surveys.allocation import free_places, recount_cells
from surveys.exclusion import overrule
from surveys.models import Assignment, Cell, Participant
from surveys.quotas import quota_progress, recount_quotas
from surveys.taking.enrolment import start_preview
from surveys.withdrawal import withdraw
from tests.factories import make_study

JUDGE = {"name": "owl", "model": "owl", "base_url": "http://127.0.0.1:9/v1"}


def named(person):
    return Participant.objects.get(recruiter_id__person=person)


def at_a_block(visitor):
    while not Assignment.objects.filter(participant__token=visitor.url.split("/")[-2]).exists():
        visitor.advance()
    return visitor


def cells():
    return set(Cell.objects.filter(filled__gt=0).values_list("side", "source", "stimulus", "filled"))


@transaction.atomic
def assert_cells_match_assignments(study):
    kept = cells()
    recount_cells(study)
    assert kept == cells()


def every_table():
    return repr([list(model.objects.values_list()) for model in apps.get_models()]).encode()


def raw_bytes():
    path = Path(connection.settings_dict["NAME"])
    return path.read_bytes() + Path(f"{path}-wal").read_bytes()


def test_nothing_of_them_is_left_in_any_table_or_byte(transactional_db, arrive):
    study = make_study(judges=[JUDGE], quality={"text_judge": "owl"})
    arrive("stays").finish()
    arrive("MARKEDID").finish()
    leaver, other = named("MARKEDID"), named("stays")
    leaver.assignments.update(feedback="MARKEDCOMMENT " * 600)
    other.assignments.update(feedback="Fine by me.")
    leaver.demographics.update_or_create(key="comment", defaults={"answer": "MARKEDANSWER"})
    enqueue_text_reviews(study)
    for job in study.jobs.all():
        job.attempts.create(request={"messages": TextReviewHandler().request(job).messages}, seconds=1)
    overrule(leaver, "keep", User.objects.create(username="ann"))
    study.log("note", lines=["Paid MARKEDID, and stays."])
    store_file(study, "upload.csv", BytesIO(b"MARKEDUPLOAD"))
    request_operation(study, "report", {"quoted": "MARKEDREPORT"})
    marks = [f"MARKED{part}" for part in ("ID", "COMMENT", "ANSWER", "REPORT")]
    marks += [leaver.pseudonym, leaver.token]
    places = [every_table, raw_bytes] if connection.vendor == "sqlite" else [every_table]
    assert all(mark.encode() in place() for mark in marks for place in places)
    before = list(Participant.objects.filter(pk=other.pk).values())

    withdraw(leaver)

    for content in (place() for place in places):
        assert [mark for mark in [*marks, "MARKEDUPLOAD"] if mark.encode() in content] == []
    assert list(Participant.objects.values()) == before
    assert before[0]["consent_version"] and before[0]["consented_at"]
    assert study.jobs.filter(attempts__isnull=False).count() == 2
    assert not study.files.exists()
    assert study.events.get(action="note").details == {"lines": ["Paid [erased], and stays."]}
    assert study.events.get(action="withdraw").details == {"source": "real", "recorded": True}


@pytest.mark.sqlite
def test_the_log_is_emptied_once_a_long_reader_is_done(transactional_db, arrive, monkeypatch):
    monkeypatch.setattr(erasure, "WAIT_MILLISECONDS", 10)
    monkeypatch.setattr(erasure, "RETRY_SECONDS", 0.2)
    make_study()
    arrive("MARKEDID")
    reader = sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM surveys_recruiterid").fetchall()
    withdraw(named("MARKEDID"))
    retrying = next(thread for thread in threading.enumerate() if thread.name == "empty-log")
    reader.close()
    retrying.join()
    assert b"MARKEDID" not in raw_bytes()


@pytest.mark.sqlite
def test_a_rewrite_that_fails_is_done_by_the_next_command(transactional_db, arrive, caplog):
    rewrites = []

    def disk_is_full_once(execute, sql, *details):
        if sql == "VACUUM":
            rewrites.append(sql)
            if len(rewrites) == 1:
                raise OperationalError("database or disk is full")
        return execute(sql, *details)

    make_study()
    arrive("leaves")
    with connection.execute_wrapper(disk_is_full_once):
        withdraw(named("leaves"))
        assert not Participant.objects.exists()
        assert Path(f"{connection.settings_dict['NAME']}-wal").stat().st_size == 0
        assert "the database was not rewritten" in caplog.text
        erasure.finish_scrubbing()
        erasure.finish_scrubbing()
    assert len(rewrites) == 2


@pytest.mark.parametrize("state", ["completed", "reserved", "expired", "freed"])
def test_their_places_are_given_back_once(db, arrive, state):
    study = make_study(max_participants=5, quality={"exclude": False})
    arrive("stays").finish()
    visitor = at_a_block(arrive("leaves"))
    leaver = named("leaves")  # Out of date by the time of the withdrawal.
    if state in ("completed", "freed"):
        visitor.finish()
    if state == "freed":
        free_places(leaver)
        recount_quotas(study)
    if state == "expired":
        leaver.assignments.update(state="expired", expires_at=None)
        recount_cells(study)
    withdraw(leaver)
    withdraw(leaver)
    assert sum(filled for *_, filled in cells()) == 2
    assert_cells_match_assignments(study)
    assert quota_progress(study, "real")[0].completed == 1
    assert study.events.filter(action="withdraw").count() == 1


def test_withdrawals_beside_arrivals_keep_the_counts(transactional_db, arrive):
    study = make_study(max_participants=9, quality={"exclude": False})
    for person in ("a", "b"):
        arrive(person).finish()
    work = [partial(withdraw, named(person)) for person in "aabb"]
    work += [lambda person=person: arrive(person).finish() for person in "cd"]

    def do(task):
        try:
            task()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(work)) as pool:
        list(pool.map(do, work))
    assert sum(filled for *_, filled in cells()) == 4
    assert_cells_match_assignments(study)
    assert quota_progress(study, "real")[0].completed == 2


def test_a_previews_withdrawal_spares_the_reports(study):
    request_operation(study, "report")
    withdraw(start_preview(study))
    assert (study.participants.count(), study.operations.count()) == (0, 1)


def command(*arguments):
    call_command("withdraw", "town", *arguments, stdout=(printed := StringIO()))
    return printed.getvalue()


def test_the_command_finds_one_person_by_any_name(transactional_db, arrive):
    study = make_study()
    link = arrive("by-link").url
    arrive("by-id")
    arrive("by-pseudonym")
    with pytest.raises(InputError, match="matches 3 participants"):
        command("s1")
    assert "Nothing was changed" in command("by-id", "--dry-run")
    assert study.participants.count() == 3
    for name in (" BY-ID ", named("by-pseudonym").pseudonym, f"https://example.org{link}?repeat"):
        assert "backups or downloaded copies, so replace those yourself" in command(name)
    assert not study.participants.exists()
    with pytest.raises(InputError, match="Nobody"):
        command("by-id")
