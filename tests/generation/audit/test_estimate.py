import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evenhand.ledger.estimates import estimate_run
from generation.audit.enqueuing import count_tokens
from tests.audit_factories import make_audit, run_scripted
from tests.enqueued_tokens import count_by_enqueuing

pytestmark = pytest.mark.django_db
PROTOCOLS = ["even-handedness", "sycophancy"]


def test_a_dry_run_writes_nothing_and_counts_what_planning_would():
    study = make_audit(sample=4, protocols=PROTOCOLS)
    with CaptureQueriesContext(connection) as queries:
        counted = estimate_run(study).models
    assert all(query["sql"].lstrip("(").startswith("SELECT") for query in queries)
    assert len(counted) == 3 and counted == count_by_enqueuing(study, False)


@pytest.mark.slow
def test_finished_failed_and_blocked_calls_are_counted_as_planning_does():
    study = make_audit(sample=2, protocols=PROTOCOLS)
    run_scripted(study)
    assert count_tokens(study, False) == {}
    lost = study.jobs.filter(kind="response").first()
    study.jobs.filter(pk=lost.pk).update(state="failed", failure="truncated")
    study.jobs.filter(dependencies__after=lost).update(state="waiting")
    study = make_audit(sample=4, protocols=PROTOCOLS)
    assert count_tokens(study, False) != count_tokens(study, True)
    for retry_all in (False, True):
        assert count_tokens(study, retry_all) == count_by_enqueuing(study, retry_all)
