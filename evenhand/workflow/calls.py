"""How far a study's calls have come, which ones its design has gained, and which ones no worker takes."""

from dataclasses import dataclass, replace
from datetime import timedelta

from django.conf import settings
from django.db.models import Q

from evenhand.kinds import kind_of
from evenhand.ledger import leases
from evenhand.ledger.progress import Summary, summarize_jobs
from evenhand.studies.models import Attempt, Job, Run, Study, Throttle

# The state of a run that had finished when its study gained a model, a condition or the like.
INCOMPLETE = "incomplete"
# Several sweeps of a worker whose message was lost.
PATIENCE = timedelta(seconds=20)


@dataclass(frozen=True)
class CallSummary(Summary):
    unplanned: int  # What the next run would add. It is 0 until the first has started.

    @property
    def total(self) -> int:
        return super().total + self.unplanned


def summarize_calls(study: Study) -> CallSummary:
    jobs = summarize_jobs(study)
    unplanned = kind_of(study).count_unplanned(study) if jobs.state else 0
    state = INCOMPLETE if unplanned and jobs.state == Run.State.FINISHED else jobs.state
    return CallSummary(**vars(replace(jobs, state=state)), unplanned=unplanned)


def run_state(study: Study) -> str:
    """Return the state that `summarize_calls` gives, without counting the jobs."""
    state = study.run.state if hasattr(study, "run") else ""
    return INCOMPLETE if state == Run.State.FINISHED and kind_of(study).count_unplanned(study) else state


def untaken_calls(run: Run) -> dict[str, str | None]:
    """Return the models whose calls are due and that no worker takes, each with its key's variable.

    With a broker, only workers have keys, so a missing key shows only in this way.
    """
    if not settings.BROKER_URL or run.state != Run.State.ACTIVE:
        return {}
    now, jobs = leases.now(), Job.objects.filter(study=run.study_id)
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
