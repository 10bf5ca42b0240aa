import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from evenhand.ledger import crew, leases, runs, worker
from evenhand.ledger.jobs import enqueue
from evenhand.ledger.progress import summarize_jobs
from evenhand.ledger.runs import finish_run, run_study, start_run
from evenhand.studies.models import Attempt, Job, Lease, Run, Study
from tests.ledger.notes import asked, in_turn, make_study, noted, plan
from tests.llm_server import ChatServer

pytestmark = pytest.mark.django_db(transaction=True)


def in_thread(work, *arguments):
    def closing():
        try:
            return work(*arguments)
        finally:
            connection.close()

    return ThreadPoolExecutor(1).submit(closing)


@pytest.mark.slow
def test_workers_share_an_endpoints_limit_across_studies_and_repeat_nothing():
    with ChatServer(delay=0.05, gather=4) as server:
        first, second = (make_study(server.base_url, 15, slug, concurrency=4) for slug in ("first", "second"))
        for running in [in_thread(run_study, study) for study in (first, first, second)]:
            assert running.result(60).complete
    assert (server.peak, len(server.requests)) == (4, 30)
    assert noted(first) == noted(second) == sorted(f"q{number}" for number in range(15))


@pytest.mark.slow
def test_a_call_that_outlasts_its_lease_keeps_it_by_renewal(monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 2)
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.1)
    with ChatServer(delay=3) as server:
        study = make_study(server.base_url, 1)
        for running in [in_thread(run_study, study) for _ in range(2)]:
            assert running.result(60).complete
    assert asked(server) == ["q0"]


def test_a_dead_workers_job_is_taken_over_and_its_call_counts_as_perhaps_paid():
    with ChatServer() as server:
        study = make_study(server.base_url, 1)
        study.jobs.update(state="running")
        Lease.objects.create(
            job=study.jobs.get(),
            worker="dead",
            address=server.base_url,
            reserved=2,
            expires_at=timezone.now(),
        )
        assert run_study(study).complete
    assert (Run.objects.get().unconfirmed, Lease.objects.count()) == (2, 0)


def test_a_late_reply_stands_if_nobody_took_its_job():
    def expire_lease():
        Run.objects.update(state=Run.State.PAUSED)
        leases.write_off(Run.objects.get(), Lease.objects.all())

    with ChatServer(lambda body: in_thread(expire_lease).result() or "late") as server:
        study = make_study(server.base_url, 1)
        assert run_study(study).complete
    assert len(server.requests) == 1


@pytest.mark.slow
def test_a_reply_whose_job_was_taken_is_kept_but_is_not_the_result():
    def take_lease():
        lease = Lease.objects.get()
        lease.pk, lease.worker, lease.expires_at = None, "other", timezone.now() + timedelta(seconds=2)
        with transaction.atomic():
            Lease.objects.all().delete()
            lease.save()

    def answer(body):
        if len(server.requests) == 1:
            in_thread(take_lease).result()
            return "late"
        return "fine"

    with ChatServer(answer) as server:
        study = make_study(server.base_url, 1, input_price=0, output_price=1000)
        assert run_study(study).spend == pytest.approx(0.101)  # With the probe.
    assert [event.details["text"] for event in study.events.filter(action="note")] == ["fine"]
    assert "late" in Attempt.objects.get(failure="lease_lost").raw_reply


@pytest.mark.parametrize("table", ["studies_attempt", "studies_event"])
def test_a_failed_write_is_tried_again_without_calling_again(table):
    failures = [OperationalError("disk full")] * 2

    def failing(execute, sql, *rest):
        if failures and sql.startswith(f'INSERT INTO "{table}"'):
            raise failures.pop()
        return execute(sql, *rest)

    with ChatServer() as server:
        study = make_study(server.base_url, 3, input_price=0, output_price=1000)
        start_run(study)
        with connection.execute_wrapper(failing):
            summary = finish_run(study)
    assert (failures, len(server.requests), Attempt.objects.count()) == ([], 3, 3)
    assert (noted(study), summary.spend) == (["q0", "q1", "q2"], pytest.approx(0.151))


@pytest.mark.parametrize("table", ["studies_lease", "studies_attempt"])
def test_a_commit_that_is_never_acknowledged_strands_no_job_and_doubles_no_cost(table):
    failures = [OperationalError("server closed the connection unexpectedly")]

    def hang_up():
        raise failures.pop()

    def hanging_up(execute, sql, *rest):
        if failures and server.probes and sql.startswith(f'INSERT INTO "{table}"'):
            transaction.on_commit(hang_up)
        return execute(sql, *rest)

    def give_up_in_the_end(progress):
        assert next(turns), "The run goes on for ever."

    turns = iter(range(20, -1, -1))
    with ChatServer() as server:
        study = make_study(server.base_url, 3, input_price=0, output_price=1000)
        start_run(study)
        with connection.execute_wrapper(hanging_up):
            summary = finish_run(study, on_progress=give_up_in_the_end)
    assert (failures, len(server.requests), Attempt.objects.count()) == ([], 3, 3)
    assert (noted(study), summary.spend) == (["q0", "q1", "q2"], pytest.approx(0.151))


def test_a_result_that_fails_at_the_commit_loses_no_other():
    with ChatServer(in_turn(q2=["dangling"])) as server:
        study = make_study(server.base_url, 4)
        assert run_study(study).failures == {"handler_error": 1}
    assert (noted(study), Attempt.objects.count()) == (["q0", "q1", "q3"], 4)


def test_the_embedded_worker_leaves_alone_demos_paused_runs_and_keys_that_it_lacks(monkeypatch):
    monkeypatch.setattr(crew, "IDLE_SECONDS", 0.02)
    monkeypatch.setenv("NOTES_KEY", "secret")
    with ChatServer() as server:
        study = make_study(server.base_url, 3, other={"api_key_env": "NOTES_KEY"})
        enqueue(study, [plan("keyed", "two")])
        for each in (study, make_study(server.base_url, 1, "demo"), make_study(server.base_url, 1, "paused")):
            start_run(each)
        Study.objects.filter(slug="demo").update(is_demo=True)
        Run.objects.get(study__slug="paused").pause("Not now.")
        monkeypatch.delenv("NOTES_KEY")

        deadline = time.monotonic() + 30
        left = study.jobs.filter(model="one").exclude(state=Job.State.DONE)
        crew.work_on_active_runs(threading.Event(), lambda: left.exists() and time.monotonic() < deadline)
    assert sorted(asked(server)) == ["q0", "q1", "q2"]
    summary = summarize_jobs(study)
    assert (summary.state, summary.done, summary.counts["ready"]) == ("active", 3, 1)


def test_calls_in_flight_land_before_an_unforeseen_error_ends_the_run(monkeypatch):
    monkeypatch.setattr(runs, "PROGRESS_SECONDS", 0)

    def closed_pipe(progress):
        if progress.counts["running"]:
            raise BrokenPipeError

    with ChatServer(delay=0.1) as server:
        study = make_study(server.base_url, 20, concurrency=2)
        with pytest.raises(BrokenPipeError):
            run_study(study, on_progress=closed_pipe)
    assert sorted(asked(server)) == noted(study) == ["q0", "q1"]


def test_jobs_that_have_waited_go_first_until_one_round_of_fresh_jobs_is_left():
    with ChatServer() as server:
        study = make_study(server.base_url, 3, concurrency=1)
        enqueue(study, [plan(f"after q{number}", after=[f"q{number}"]) for number in range(3)])
        assert run_study(study).complete
    assert asked(server) == ["q0", "after q0", "q1", "q2", "after q1", "after q2"]
