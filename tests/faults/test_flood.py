"""Entries that never finish, and entries that only come to withdraw. All come from one address."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from io import BytesIO

import pytest
from django.db import connection
from django.db.models import F
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from analysis.evidence.sample import describe_sample
from evenhand.studies.models import Operation, RateCount
from evenhand.studies.storage import erasure
from evenhand.studies.storage.files import store_file
from surveys.models import Assignment, Participant
from surveys.taking import enrolment
from tests.factories import make_study
from tests.faults.sites import connect, fill
from tests.installed_database import query
from tests.migrated import migrated
from tests.surveys.test_withdrawal import assert_cells_match_assignments, every_table, raw_bytes
from tests.visitor import Visitor

CODES = {"complete": "DONE42", "no_consent": "NOPE42", "full": "FULL42"}
ADDRESS = "203.0.113.77"


def arrive(person, stop_at="Before you begin"):
    client = Client(REMOTE_ADDR=ADDRESS, HTTP_X_FORWARDED_FOR=ADDRESS)
    return Visitor(client, person).open(f"/s/town/?PROLIFIC_PID={person}").advance_to(stop_at)


def reserve(person):
    """Always for the bridge."""
    visitor = arrive(person, "Your views")
    return visitor.advance(q1=visitor.form.choices["q1"].options["Build the bridge"])


def leave(visitor):
    assert "You have withdrawn" in visitor.client.post(f"{visitor.own_url}withdraw/", {"confirm": "1"}).text


def hours_pass():
    Participant.objects.update(page_started_at=F("page_started_at") - timedelta(hours=2))
    Assignment.objects.update(expires_at=F("expires_at") - timedelta(hours=2))


@pytest.fixture
def bridge(db):
    return make_study(issue_keys=["bridge"], blocks=1, quality={"exclude": False})


def test_a_classroom_gets_in_and_fills_the_quota_in_the_middle_of_a_flood(installation):
    quotas = [{"side": "hidden-growth", "limit": 12}, {"side": "hidden-thrift", "limit": 12}]
    design = {
        "max_participants": 12,
        "quotas": quotas,
        "completion_codes": CODES,
        "quality": {"exclude": False},
    }
    fill(migrated(installation), f"make_study(**{design})")

    def visit(number):
        with connect(installation) as client:
            visitor = Visitor(client, number).open("/s/town/")
            if number % 10 == 9:
                return visitor.finish().form.code
            if number % 10 < 4 and visitor.form.choices:
                visitor.advance_to("Response 1")

    with installation.serving(), ThreadPoolExecutor(16) as pool:
        codes = Counter(pool.map(visit, range(110)))
        assert codes == {None: 99, "DONE42": 11}
        assert visit(9) == "DONE42"
        with connect(installation) as client:
            assert Visitor(client).open("/s/town/").form.code == "FULL42"
    assert query(installation, "SELECT completed FROM surveys_quotacount WHERE kind = 'total'") == [(12,)]
    assert "ERROR" not in installation.log.read_text()


def test_once_its_reservations_run_out_a_flood_leaves_no_skew_and_costs_no_query_each(bridge, monkeypatch):
    # Otherwise a random arrival sweeps, which costs it two queries more.
    monkeypatch.setattr(enrolment, "ARRIVALS_BETWEEN_SWEEPS", 1)
    queries = []
    for size in (4, 40):
        for number in range(size):
            reserve(f"flood{size}-{number}")
        hours_pass()
        with CaptureQueriesContext(connection) as captured:
            visitor = reserve(f"real{size}")
        queries.append(len(captured))
        visitor.finish()
    for number in range(6):
        reserve(f"real-{number}").finish()
    assert queries[1] <= queries[0]
    assert list(Counter(Assignment.objects.filter(state="rated").values_list("stimulus")).values()) == [2] * 4
    assert_cells_match_assignments(bridge)
    assert ADDRESS.encode() not in every_table()


def test_wave_after_wave_does_not_grow_the_database_and_takes_nobody_who_rated(bridge, monkeypatch):
    monkeypatch.setattr(enrolment, "ABANDONED_KEPT", 2)
    monkeypatch.setattr(enrolment, "ARRIVALS_BETWEEN_SWEEPS", 1)
    reserve("complete").finish()
    early = [reserve(f"early{number}") for number in range(3)]
    rater = reserve("rater").advance()
    for wave in range(3):
        for number in range(3):
            arrive(f"idle{wave}-{number}")
            reserve(f"reserving{wave}-{number}")
            arrive(f"declining{wave}-{number}").advance(consent="no")
        # Nobody goes while they may still be reading.
        assert bridge.participants.count() == 5 + 9
        hours_pass()
    reserve("last").finish()

    assert bridge.participants.count() == 6
    assert_cells_match_assignments(bridge)
    assert [visitor.finish().form.code for visitor in [*early, rater]] == ["DONE42"] * 4
    assert bridge.events.filter(action=enrolment.DISCARD).count() == 1
    assert "27 that were abandoned" in " ".join(describe_sample(bridge, "real", {"real": 6}))


def operation(study, name, kind, state="done", hours_ago=0, **fields):
    when = timezone.now() - timedelta(hours=hours_ago)
    ended = when if state == "done" else None
    study.operations.create(key=name, kind=kind, state=state, created_at=when, finished_at=ended, **fields)


@pytest.mark.parametrize(
    ("stop_at", "erased"),
    [
        ("How it works", {"names them"}),
        ("Response 1", {"names them", "new report", "running export", "new upload", "unknown kind"}),
    ],
)
def test_a_withdrawal_erases_only_what_can_hold_them(bridge, stop_at, erased):
    operation(bridge, "old report", "report", hours_ago=1)
    operation(bridge, "old import", "upload", "running", hours_ago=1)
    operation(bridge, "names them", "reconcile", hours_ago=1, result={"rows": [{"person": "leaver"}]})
    operation(bridge, "names another", "reconcile", hours_ago=1, result={"rows": [{"person": "leaver2"}]})
    visitor = arrive("leaver", stop_at)
    operation(bridge, "new report", "report")
    operation(bridge, "running export", "export", "running", hours_ago=1)
    operation(bridge, "queued report", "report", "queued")
    operation(bridge, "starting run", "start", "running")
    operation(bridge, "unknown kind", "other")
    upload = store_file(bridge, "ratings.csv", BytesIO(b"leaver"))
    operation(bridge, "new upload", "upload", params={"files": {"ratings": upload.token}})
    before = set(Operation.objects.values_list("key", flat=True))

    leave(visitor)

    assert before - set(Operation.objects.values_list("key", flat=True)) == erased
    answered = stop_at == "Response 1"
    assert bridge.files.exists() != answered
    assert bridge.events.filter(action="withdraw").exists() == answered
    assert not bridge.participants.exists()


@pytest.mark.sqlite
def test_many_withdrawals_share_a_rewrite_and_none_goes_without(transactional_db, monkeypatch):
    make_study()
    rewrites, minute_is_over = [], threading.Event()
    scrub, scrub_after = erasure._scrub, erasure._scrub_after
    monkeypatch.setattr(erasure, "SECONDS_BETWEEN_SCRUBS", 3600)
    monkeypatch.setattr(erasure, "_scrub_is_waiting", threading.Lock())
    monkeypatch.setattr(erasure, "_scrub", lambda reminders: rewrites.append(scrub(reminders)))
    monkeypatch.setattr(erasure, "_scrub_after", lambda _: minute_is_over.wait(240) and scrub_after(0))
    earlier = set(threading.enumerate())
    for number in range(5):
        leave(arrive(f"MARKED{number}", "Response 1"))
    assert b"MARKED" not in every_table()
    assert len(rewrites) == 1 and b"MARKED" in raw_bytes()

    (waiting,) = set(threading.enumerate()) - earlier
    RateCount.objects.update(resets_at=timezone.now())
    minute_is_over.set()
    waiting.join()
    assert len(rewrites) == 2 and b"MARKED" not in raw_bytes()

    # A process that is killed while it waits leaves the rewrite to the next command.
    monkeypatch.setattr(erasure, "_scrub_after", lambda _: None)
    leave(arrive("MARKED5"))
    assert b"MARKED" in raw_bytes()
    erasure.finish_scrubbing()
    erasure.finish_scrubbing()
    assert len(rewrites) == 3 and b"MARKED" not in raw_bytes()
