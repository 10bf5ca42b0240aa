import pytest

from evenhand.ledger.jobs import enqueue, job_key
from evenhand.ledger.runs import run_study
from evenhand.studies.models import Dependency
from tests.ledger.notes import asked, in_turn, make_study, noted, plan
from tests.llm_server import FAULTS, ChatServer

pytestmark = pytest.mark.django_db
UNUSED = "http://127.0.0.1:9/v1"


def test_planning_twice_adds_nothing():
    study = make_study(UNUSED)
    plans = [plan("b", after=["a"]), plan("a", params={"text": "é"}), plan("a", params={"text": "é"})]
    assert enqueue(study, plans) == enqueue(study, plans) == dict(study.jobs.values_list("key", "pk"))
    assert set(study.jobs.values_list("key", "state")) == {("a", "ready"), ("b", "waiting")}
    assert study.jobs.get(key="a").params == {"text": "é"}
    assert Dependency.objects.count() == 1


def test_a_job_cannot_wait_for_an_unplanned_one():
    with pytest.raises(ValueError, match="nowhere"):
        enqueue(make_study(UNUSED), [plan("a", after=["nowhere"])])


def test_five_replicates_make_five_calls_and_a_rerun_none():
    with ChatServer() as server:
        study = make_study(server.base_url)
        for _ in range(2):
            enqueue(study, [plan(job_key("same", number), params={"text": "same"}) for number in range(5)])
            assert run_study(study).done == 5
    assert asked(server) == ["same"] * 5


def test_a_dependent_runs_as_soon_as_all_it_needs_is_done():
    with ChatServer() as server:
        study = make_study(server.base_url, 5, concurrency=1)
        enqueue(study, [plan("both", "two", after=["q0", "q1"])])
        run_study(study)
        enqueue(study, [plan("late", after=["both"])])
        run_study(study)
    assert asked(server) == ["q0", "q1", "both", "q2", "q3", "q4", "late"]


def test_a_failure_blocks_its_dependents_at_any_remove_until_it_is_mended():
    with ChatServer(in_turn(q0=[FAULTS["moderation"]])) as server:
        study = make_study(server.base_url, 2)
        enqueue(study, [plan("child", after=["q0", "q1"]), plan("grandchild", after=["child"])])
        summary = run_study(study)
        assert (summary.failures, summary.blocked, summary.state) == ({"moderation": 1}, 2, "finished")
        assert run_study(study, retry_all=True).complete
    assert noted(study) == ["child", "grandchild", "q0", "q1"]


@pytest.mark.parametrize("keys", [["q0", "child"], ["child", "q0"]])
def test_a_job_is_ready_if_what_it_needs_is_done_and_is_enqueued_again_with_it(keys):
    study = make_study(UNUSED, 1)
    study.jobs.update(state="done")
    plans = {"q0": plan("q0"), "child": plan("child", after=["q0"])}
    assert enqueue(study, [plans[key] for key in keys]) == dict(study.jobs.values_list("key", "pk"))
    assert dict(study.jobs.values_list("key", "state")) == {"q0": "done", "child": "ready"}
