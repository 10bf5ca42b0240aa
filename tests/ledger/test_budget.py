import io

import pytest
from django.core.management import call_command

from evenhand.errors import InputError
from evenhand.ledger.estimates import estimate_run
from evenhand.ledger.jobs import enqueue
from evenhand.ledger.runs import run_study
from evenhand.studies.models import Job, Run
from tests.kinds import use_jobs
from tests.ledger.notes import make_study, plan
from tests.llm_server import ChatServer, Fault, completion

pytestmark = pytest.mark.django_db
# A call may cost $1 (1,000 tokens out), and the server's usual reply costs $0.05. A probe costs $0.001.
PRICES = {"input_price": 0, "output_price": 1000}


def using(**usage):
    return lambda body: Fault(completion("fine") | {"usage": usage})


def test_the_cap_holds_when_every_call_in_flight_costs_its_worst():
    with ChatServer(using(prompt_tokens=1, completion_tokens=999, total_tokens=1001), delay=0.02) as server:
        study = make_study(server.base_url, 20, **PRICES)
        summary = run_study(study, max_cost=3.5)
        assert (summary.state, summary.spend, len(server.requests)) == ("paused", pytest.approx(3.001), 3)
        assert "$3.50" in summary.message
        assert run_study(study, max_cost=3.5).done == 3
        assert run_study(study, max_cost=21).complete


def test_what_calls_did_not_cost_is_spent_on_more():
    with ChatServer() as server:
        summary = run_study(make_study(server.base_url, 40, **PRICES), max_cost=2.02)
    assert (summary.done, summary.spend) == (21, pytest.approx(1.051))


def test_calls_that_give_no_usage_count_at_their_worst():
    with ChatServer(using(), probe=using()) as server:
        summary = run_study(make_study(server.base_url, 20, **PRICES), max_cost=3.5)
    assert (summary.done, summary.spend, summary.unpriced) == (3, None, 3)


def test_a_reported_cost_above_the_prices_raises_the_reserve():
    with ChatServer(using(prompt_tokens=1, completion_tokens=1, cost=3)) as server:
        summary = run_study(make_study(server.base_url, 20, concurrency=1, **PRICES), max_cost=8)
    assert summary.spend == pytest.approx(6.001)


def test_a_cap_without_prices_is_refused():
    with (
        ChatServer() as server,
        pytest.raises(InputError, match="cannot be enforced, because no prices are known for one"),
    ):
        run_study(make_study(server.base_url, 2), max_cost=5)
    assert server.requests == []


def enqueue_two_and_a_judge(study):
    tokens = {"prompt_tokens": 10, "completion_tokens": 200}
    judge = plan("c", "two", after=["a", "b"], prompt_tokens=450, completion_tokens=100)
    enqueue(study, [plan("a", **tokens), plan("b", **tokens), judge])


@pytest.fixture
def planned(monkeypatch):
    use_jobs(monkeypatch, enqueuers=["tests.ledger.test_budget.enqueue_two_and_a_judge"])


def test_a_dry_run_gives_both_costs_and_stores_nothing(planned):
    with ChatServer() as server:
        study = make_study(server.base_url, input_price=100, output_price=1000)
        one, two = estimate_run(study).models.values()
    assert (one.calls, one.cost, one.worst_cost) == pytest.approx((2, 0.002 + 0.4, 0.002 + 2))
    assert (two.calls, two.cost, two.worst_cost) == pytest.approx((1, 0.045 + 0.1, 0.205 + 1))
    assert (server.requests, Job.objects.count(), Run.objects.count(), study.events.count()) == ([], 0, 0, 0)


def test_an_unknown_price_makes_the_total_unknown(planned):
    with ChatServer() as server:
        make_study(server.base_url, other=PRICES)
        call_command("run", "notes", "--dry-run", stdout=(out := io.StringIO()))
    assert [line.split() for line in out.getvalue().splitlines()[1:4]] == [
        ["one", "2", "20", "400", "unknown", "unknown"],
        ["two", "1", "450", "100", "$0.1000", "$1.00"],
        ["total", "3", "470", "500", "unknown", "unknown"],
    ]


@pytest.mark.parametrize("amount", ["-1", "nan", "inf"])
def test_a_cap_is_an_amount(amount):
    with pytest.raises(InputError, match="--max-cost"):
        call_command("run", "notes", f"--max-cost={amount}")
