from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from evenhand.ledger import leases
from evenhand.ledger.leases import Lane, Shares

WIDE, NARROW = Lane("here", ["one"], 32), Lane("here", ["two"], 5)


def test_a_workers_calls_pass_to_a_second_study_as_they_land_and_return_when_it_leaves():
    shares = Shares(8)
    shares.want(1, [WIDE])
    assert shares.reserve(1, in_flight=0) == 8
    shares.want(2, [Lane("elsewhere", ["one"], 32)])
    assert shares.reserve(2, in_flight=0) == 0
    assert shares.reserve(1, in_flight=5) == 0
    assert shares.reserve(2, in_flight=0) == 3
    assert shares.reserve(1, in_flight=0) == 4
    shares.leave(2)
    assert shares.reserve(1, in_flight=4) == 4


def test_the_lowest_limit_is_shared_among_the_studies_that_want_the_endpoint():
    shares = Shares()
    shares.want(1, [WIDE])
    shares.want(2, [NARROW])
    shares.want(3, [Lane("elsewhere", ["one"], 1)])
    assert shares.narrow(1, WIDE) == Lane("here", ["one"], 5, share=3)
    shares.want(2, [])
    assert shares.narrow(1, WIDE) == WIDE


@pytest.mark.django_db
def test_the_clock_is_the_databases_machines(monkeypatch):
    true = timezone.now()
    monkeypatch.setattr(leases, "_reading", None)
    monkeypatch.setattr(timezone, "now", lambda: true + timedelta(hours=5))
    hours_ahead = round((leases.now() - true) / timedelta(hours=1))
    assert hours_ahead == {"postgresql": 0, "sqlite": 5}[connection.vendor]
