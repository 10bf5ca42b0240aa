"""A large SQLite file is rewritten after the request that erased from it."""

import threading

import pytest
from django.db import connection

from evenhand.server.upgrades import prepare_database
from evenhand.studies.storage import erasure
from surveys.models import Participant
from surveys.withdrawal import withdraw
from tests.factories import make_study
from tests.surveys.test_withdrawal import named, raw_bytes

pytestmark = pytest.mark.sqlite


@pytest.fixture
def leaver(transactional_db, arrive, monkeypatch):
    """With a stray copy of their ID in the file's unused space, which only a rewrite removes."""
    make_study()
    arrive("MARKEDID").finish()
    erasure.finish_scrubbing()
    monkeypatch.setattr(erasure, "LARGEST_REWRITE_BYTES", 1)
    monkeypatch.setattr(erasure, "_scrub_is_waiting", threading.Lock())
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA secure_delete=OFF")
        cursor.execute("CREATE TABLE stray (text)")
        cursor.execute("INSERT INTO stray VALUES (%s)", ["MARKEDID" * 50_000])
        cursor.execute("DROP TABLE stray")
    return named("MARKEDID")


@pytest.mark.parametrize("by_themselves", [False, True])
def test_the_rewrite_follows_the_request(leaver, monkeypatch, by_themselves):
    replied, scrub_after = threading.Event(), erasure._scrub_after
    monkeypatch.setattr(erasure, "_scrub_after", lambda _: replied.wait(240) and scrub_after(0))
    earlier = set(threading.enumerate())
    withdraw(leaver, by_themselves=by_themselves)
    assert not Participant.objects.exists() and b"MARKEDID" in raw_bytes()
    (queued,) = set(threading.enumerate()) - earlier
    replied.set()
    queued.join()
    assert b"MARKEDID" not in raw_bytes()


def test_a_server_that_dies_before_or_during_the_rewrite_leaves_it_to_the_next_start(leaver, monkeypatch):
    def die(execute, sql, *details):
        if sql == "VACUUM":
            raise KeyboardInterrupt
        return execute(sql, *details)

    monkeypatch.setattr(erasure, "_scrub_after", lambda _: None)
    withdraw(leaver)
    with connection.execute_wrapper(die), pytest.raises(KeyboardInterrupt):
        prepare_database()
    assert b"MARKEDID" in raw_bytes()
    prepare_database()
    assert b"MARKEDID" not in raw_bytes()
