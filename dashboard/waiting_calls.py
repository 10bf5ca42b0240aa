"""With a broker, only workers have keys, so a missing one shows as calls that nobody takes."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Q

from evenhand.studies.ledger import clock
from evenhand.studies.models import Attempt, Job, Run, Throttle

# Several sweeps of a worker whose message was lost.
PATIENCE = timedelta(seconds=20)


def untaken_calls(run: Run) -> dict[str, str | None]:
    """The models whose calls are due and that no worker takes, each with its key's variable."""
    if not settings.BROKER_URL or run.state != Run.State.ACTIVE:
        return {}
    now, jobs = clock.now(), Job.objects.filter(study=run.study_id)
    latest = Attempt.objects.filter(job__study=run.study_id).order_by("-pk").values_list("pk", flat=True)[:1]
    moments = [
        run.started_at,
        *Attempt.objects.filter(pk__in=list(latest)).values_list("created_at", flat=True),
    ]
    if now - max(moments) < PATIENCE or jobs.filter(state=Job.State.RUNNING).exists():
        return {}
    due = jobs.filter(Q(retry_at=None) | Q(retry_at__lte=now), state=Job.State.READY)
    waiting = set(due.values_list("model", flat=True).distinct())
    slowed = set(Throttle.objects.filter(resume_at__gt=now - PATIENCE).values_list("address", flat=True))
    return {
        name: spec.endpoint().api_key_env
        for name, spec in run.study.spec.endpoints.items()
        if name in waiting and spec.base_url.rstrip("/") not in slowed
    }
