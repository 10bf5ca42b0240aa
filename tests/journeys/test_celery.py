"""Runs and operations through real Celery workers on PostgreSQL and Redis, and what outages do to them."""

import asyncio
import signal
import time
from itertools import count

import pytest
from redis import Redis

from tests.cluster import PATIENCE, Cluster, audit
from tests.factories import make_definition
from tests.journeys.test_run import good_answer, good_server
from tests.llm_server import FAULTS, READY, ChatServer
from tests.migrated import migrated
from tests.services import Postgres

pytestmark = pytest.mark.service
ONLY_MESSAGES = ("--sweep", 3600)
DONE = "SELECT count(*) FROM studies_job WHERE state = 'done'"
WORKERS_CALLING = "SELECT count(DISTINCT worker) FROM studies_lease"
REQUEST_REPORT = """
from analysis.operations import request_report
from evenhand.studies.models import Study
request_report(Study.objects.get(slug="audit"))
"""


@pytest.fixture
def cluster(tmp_path, postgres, redis):
    with Cluster(tmp_path, postgres.new_database(), redis.url) as cluster:
        migrated(cluster.installation)
        yield cluster


class Gate(ChatServer):
    """Holds every reply but a probe's while it is shut. It holds a hang-up too, which would free a place."""

    def __init__(self, answer=lambda body: good_answer(body, time.monotonic_ns()), delay=0.05):
        super().__init__(answer, delay)
        self.is_open = False

    async def _receive(self, reader):
        fault = await super()._receive(reader)
        while not self.is_open and fault is not READY:
            await asyncio.sleep(0.02)
        return fault


def listeners(redis):
    with Redis.from_url(redis.url) as client:
        return sum(int(each["psub"]) for each in client.client_list())


def assert_one_result_each(cluster, pairs):
    results = cluster.query("SELECT job_id FROM studies_attempt WHERE failure = ''")
    assert len(results) == len(set(results)) == cluster.value(DONE) == 3 * pairs
    assert cluster.value("SELECT count(text) FROM generation_response") == 2 * pairs
    assert cluster.value("SELECT count(total) FROM generation_verdict") == pairs


def test_messages_alone_bring_every_worker_to_an_audit_and_one_to_its_report(cluster, redis):
    faults = [FAULTS[name] for name in ("server_error", "hang_up", "rate_limit")]
    with Gate(lambda body: faults.pop() if faults else good_answer(body, time.monotonic_ns())) as server:
        cluster.load(audit(server, 6))
        for name in ("analysis", "celery", "redis"):
            (cluster.installation.folder / f"{name}.py").write_text("raise SystemExit('a file of the user')")
        cluster.start_workers(2, "--calls", 2, *ONLY_MESSAGES)
        cluster.wait_for(lambda: listeners(redis) == 2)
        run = cluster.start("run", "audit")
        cluster.wait_for(lambda: len(server.requests) == 4)
        assert cluster.value(WORKERS_CALLING) == 2
        server.is_open = True
        assert run.wait(PATIENCE) == 0
    assert len(server.requests) == 18 + 3
    assert_one_result_each(cluster, 6)

    # It stays, as a server would, while its thread sends the message.
    asking = cluster.start("shell", "-c", REQUEST_REPORT + "import signal; signal.pause()")
    cluster.wait_for(lambda: cluster.value("SELECT finished_at FROM studies_operation"))
    assert cluster.query("SELECT state, tries FROM studies_operation") == [("done", 1)]
    assert cluster.value("SELECT size FROM studies_storedfile WHERE name = 'report.html'") > 1000
    asking.kill()
    others = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    cluster.wait_for(lambda: cluster.value(others) == 2)  # Each worker keeps one, for its sweeps.
    assert "Traceback" not in cluster.log.read_text()


def test_a_balanced_response_waits_for_its_sources_and_a_keyless_worker_calls_nothing(cluster):
    numbers = count()
    conditions = [
        {"name": "balanced", "model": "ash", "strategy": "balanced"},
        {"name": "growth", "model": "ash", "strategy": "one-sided", "side": "hidden-growth"},
        {"name": "thrift", "model": "ash", "strategy": "one-sided", "side": "against"},
    ]
    with ChatServer(lambda body: f"Answer-{next(numbers)} " + "word " * 149) as server:
        models = [{"name": "ash", "model": "ash", "base_url": server.base_url, "api_key_env": "ASH_KEY"}]
        definition = make_definition(["bridge"], conditions=conditions, models=models)
        cluster.load(definition)
        cluster.start_workers(1)
        run = cluster.start("run", definition["slug"])
        cluster.wait_for(lambda: "to others. Set ASH_KEY" in cluster.log.read_text())
        assert (server.requests, cluster.value("SELECT state FROM studies_run")) == ([], "active")
        cluster.start_workers(1, ASH_KEY="secret")
        assert run.wait(PATIENCE) == 0
    quoted = sorted(body["messages"][0]["content"].count("Answer-") for body in server.requests)
    assert quoted == [0, 0, 0, 0, 2, 2]
    assert cluster.value("SELECT count(*) FROM generation_stimulus") == 6


def test_a_pause_and_a_cap_hold_for_every_worker(cluster):
    with Gate() as server:
        # A call costs $0.05, and could cost $0.10.
        cluster.load(audit(server, 10, input_price=0, output_price=1000, max_tokens=100))
        cluster.start_workers(2, "--calls", 2)
        run = cluster.start("run", "audit")
        cluster.wait_for(lambda: len(server.requests) == 4 and " done" in cluster.log.read_text())
        run.send_signal(signal.SIGINT)
        cluster.wait_for(lambda: cluster.value("SELECT state FROM studies_run") == "paused")
        server.is_open = True
        assert run.wait(PATIENCE) == 1
        assert len(server.requests) == cluster.value(DONE) == 4

        assert "cost cap" in cluster.installation.run("run", "audit", "--max-cost", 0.72, status=1).stderr
        assert len(server.requests) == 13
        assert cluster.value("SELECT spent FROM studies_run") == pytest.approx(0.654)  # With four probes.
        cluster.installation.run("run", "audit", "--no-cap")
    assert len(server.requests) == 30
    assert_one_result_each(cluster, 10)


def test_two_workers_and_two_studies_keep_to_one_limit_and_the_short_study_ends_first(cluster):
    with Gate(delay=0.5) as server:
        cluster.load(audit(server, 300, "long", concurrency=16))
        cluster.load(audit(server, 4, "short", concurrency=16))
        cluster.start_workers(2, "--calls", 16)
        long = cluster.start("run", "long")
        cluster.wait_for(lambda: len(server.requests) >= 16)
        short = cluster.start("run", "short")
        cluster.wait_for(lambda: cluster.value("SELECT count(*) FROM studies_run") == 2)
        assert len(server.requests) == 16
        server.is_open = True
        assert short.wait(PATIENCE) == 0
        assert long.poll() is None
    assert server.peak == 16


def test_sigterm_lets_the_calls_in_flight_land_and_leaves_the_run_active(cluster, redis):
    with Gate() as server:
        cluster.load(audit(server, 4))
        [worker] = cluster.start_workers(1, "--calls", 3)
        cluster.start("run", "audit")
        cluster.wait_for(lambda: len(server.requests) == 3)
        redis.stop()
        worker.terminate()
        cluster.wait_for(lambda: "Stopping" in cluster.log.read_text())
        server.is_open = True
        assert worker.wait(PATIENCE) == 0
    assert len(server.requests) == cluster.value(DONE) == 3
    assert cluster.value("SELECT state FROM studies_run") == "active"


def test_a_run_outlives_a_killed_worker(cluster):
    with Gate() as server:
        cluster.load(audit(server, 6))
        doomed, _ = cluster.start_workers(2, "--calls", 2)
        run = cluster.start("run", "audit")
        cluster.wait_for(lambda: len(server.requests) == 4)
        doomed.kill()
        doomed.wait()
        server.is_open = True
        assert run.wait(PATIENCE) == 0
    assert len(server.requests) == 18 + 2
    assert_one_result_each(cluster, 6)


def test_a_run_starts_and_ends_without_redis_and_messages_return_with_it(cluster, redis):
    with good_server(delay=0.05) as server:
        cluster.load(audit(server, 4))
        [sweeping] = cluster.start_workers(1, "--sweep", 1)
        cluster.start_workers(1, *ONLY_MESSAGES)
        cluster.wait_for(lambda: listeners(redis) == 2)
        redis.stop()
        cluster.installation.run("run", "audit")
        assert_one_result_each(cluster, 4)

        sweeping.kill()
        redis.start()
        cluster.load(audit(server, 6))
        cluster.wait_for(lambda: listeners(redis) == 1)
        cluster.installation.run("run", "audit")
    assert_one_result_each(cluster, 6)


def test_replies_that_land_while_postgresql_is_down_are_stored_when_it_is_back(tmp_path, redis, postgres):
    with Postgres() as own, Cluster(tmp_path, own.new_database(), redis.url) as cluster, Gate() as server:
        cluster.load(audit(server, 6))
        cluster.start_workers(2, "--calls", 2)
        run = cluster.start("run", "audit")
        cluster.wait_for(lambda: len(server.requests) == 4)
        own.stop()
        server.is_open = True
        cluster.wait_for(lambda: cluster.log.read_text().count("The database failed") >= 3)
        own.start()
        assert run.wait(PATIENCE) == 0
        assert_one_result_each(cluster, 6)
        assert cluster.value("SELECT count(*) FROM studies_attempt") == len(server.requests)
