from datetime import timedelta

import pytest
from django.utils import timezone

from evenhand.ledger.jobs import enqueue_study
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Attempt, Job, Run, Throttle
from tests.audit_factories import make_audit, scripted

NOTICE = "No worker is taking these calls"
MINUTE = timedelta(minutes=1)


@pytest.fixture
def page(db, client, settings):
    """Of a run that began a minute ago. Nothing connects to the broker."""
    settings.BROKER_URL = "redis://broker.invalid/0"
    study = make_audit(sample=1, models=[scripted("scripted-even", api_key_env="LAB_API_KEY")])
    enqueue_study(study)
    Run.objects.create(study=study, state="active", started_at=timezone.now() - MINUTE)
    client.force_login(administrator())
    return lambda: client.get("/studies/audit/run/").text


def test_calls_that_nobody_takes_are_named_with_their_key(page, settings):
    assert NOTICE in page() and "scripted-even</bdi> (<code>LAB_API_KEY</code>)." in page()
    assert "scripted-judge</bdi>" not in page()
    settings.BROKER_URL = ""
    assert NOTICE not in page()


@pytest.mark.parametrize(
    "explain",
    [
        lambda now: Run.objects.update(started_at=now),
        lambda now: Run.objects.update(state="paused"),
        lambda now: Attempt.objects.create(job=Job.objects.first(), request={}, seconds=1),
        lambda now: Job.objects.filter(state="waiting").update(state="running"),
        lambda now: Job.objects.update(retry_at=now + MINUTE),
        lambda now: Throttle.objects.create(address="http://scripted.invalid/v1", resume_at=now + MINUTE),
    ],
    ids=["just started", "paused", "just answered", "in flight", "retry is later", "rate limit"],
)
def test_other_waits_are_not_blamed_on_the_workers(page, explain):
    explain(timezone.now())
    assert NOTICE not in page()
