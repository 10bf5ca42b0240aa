"""Real runners are killed with calls in flight, and the endpoint's own bill stays under the cap."""

import json
import time
from contextlib import ExitStack

import pytest

from tests.billing import PRICES, Meter, cut_after_200, gateway_504, own_key_without_details, plain, zeros
from tests.installed_database import query
from tests.journeys.test_run import good_answer, load, running, wait_for
from tests.llm_server import ChatServer, Fault

CAP = 0.4


@pytest.mark.parametrize("runners", [1, 2])
def test_repeated_kills_never_take_the_bill_past_the_cap(installation, runners):
    forms = plain, zeros, own_key_without_details, cut_after_200, plain, gateway_504
    meter = Meter(*forms, text=lambda body: good_answer(body, time.monotonic_ns()))
    hold_after = 0

    def answer(body):
        """Every call is billed. Those after `hold_after` never land, so each kill finds some in flight."""
        reply = meter(body)
        return Fault(stalls=True) if len(meter.bills) > hold_after else reply

    def status():
        return json.loads(installation.run("status", "audit", "--json").stdout)["jobs"]

    with ChatServer(answer) as server:
        load(installation, server, 40, concurrency=3, max_tokens=1000, **PRICES)
        # No call fits under this cap, and the plain runs that follow must keep the one that replaces it.
        installation.run("run", "audit", "--max-cost", 0, status=1)
        query(installation, "UPDATE studies_run SET max_cost = ?", CAP)
        for _ in range(3):
            hold_after = len(meter.bills) + 3
            with ExitStack() as stack:
                for _ in range(runners):
                    stack.enter_context(running(installation))
                wait_for(lambda goal=hold_after + 3: len(meter.bills) >= goal)
            assert query(installation, "SELECT count(*) FROM studies_lease") == [(3,)]
        jobs = status()
        assert jobs["unconfirmed"] > 0.09 and meter.billed <= jobs["spend"] + jobs["unconfirmed"]

        hold_after = 10**6
        last = installation.run("run", "audit", status=1)
    assert "cost cap of $0.4000" in last.stderr and "unconfirmed" in last.stdout
    assert "Unconfirmed: up to $" in installation.run("status", "audit").stdout
    [(spent, unconfirmed)] = query(installation, "SELECT spent, unconfirmed FROM studies_run")
    assert CAP / 2 < meter.billed <= spent + unconfirmed <= CAP
