import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from analysis.call_estimate import count_tokens
from evenhand.importing.loading import load_study
from evenhand.ledger.estimates import estimate_run
from evenhand.ledger.jobs import enqueue_study
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.schema import ApprovalSpec
from tests.analysis.evidence.test_judges import answer, judges
from tests.enqueued_tokens import count_by_enqueuing
from tests.generation.stimuli.test_stimulus_jobs import define
from tests.llm_server import ChatServer

pytestmark = pytest.mark.django_db


@pytest.fixture
def server():
    with ChatServer(answer) as server:
        yield server


def test_a_dry_run_writes_nothing_and_counts_what_planning_would(server):
    study = load_study(define(server, judges=judges(server)))
    with CaptureQueriesContext(connection) as queries:
        counted = estimate_run(study).models
    assert all(query["sql"].lstrip("(").startswith("SELECT") for query in queries)
    assert {name: model.calls for name, model in counted.items()} == {"ash": 8, "owl": 16}
    assert counted == count_by_enqueuing(study, False)
    run_study(study)
    assert count_tokens(study, False) == count_by_enqueuing(study, False)


def test_calls_that_wait_for_a_failed_response_count_only_when_all_are_retried(server):
    study = load_study(define(server))
    enqueue_study(study)
    lost = study.jobs.filter(params__condition="growth").first()
    study.jobs.filter(pk=lost.pk).update(state="failed", failure="truncated")
    study = load_study(ApprovalSpec.model_validate({**study.approval.model_dump(), "judges": judges(server)}))
    for retry_all, calls in [(False, [6, 12]), (True, [8, 16])]:
        counted = count_tokens(study, retry_all)
        assert [model.calls for model in counted.values()] == calls
        assert counted == count_by_enqueuing(study, retry_all)
