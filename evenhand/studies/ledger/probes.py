"""Before a run's first job, one small call to each model finds out what its server accepts.

`Run.probes` has an entry for each model: what is `accepted` so far, and the `tries` of a probe that is still
`pending`. Its `overrun` is what a probe cost beyond its prices. A probe borrows the lease of one of the
model's jobs and leaves the job as it is. So the cost cap, the limit on calls in flight and the recovery from
a crash treat it as they treat any call.
"""

from collections.abc import Iterable
from dataclasses import asdict, replace

from evenhand import llm
from evenhand.kinds import Feature
from evenhand.llm.probing import next_to_try, probe_problem, probe_request
from evenhand.spec.model import AUDITED_TEMPERATURE, JUDGE_TEMPERATURE
from evenhand.studies.ledger import retries, throttling
from evenhand.studies.ledger.calls import Call
from evenhand.studies.ledger.outages import UNAVAILABLE
from evenhand.studies.models import Job, Lease, Run, Study

PROBE_TRIES = 4


def ask_for_probes(run: Run, names: Iterable[str]) -> None:
    """A run that is active already keeps what it has found out. The caller saves the run."""
    fresh = {name: {"pending": True, "tries": 0, "accepted": {}} for name in names}
    for name, probe in fresh.items():
        if overrun := run.probes.get(name, {}).get("overrun"):
            probe["overrun"] = overrun
    run.probes = fresh | run.probes if run.state == Run.State.ACTIVE else run.probes | fresh


def endpoint_of(run: Run, study: Study, name: str) -> llm.Endpoint:
    accepted = llm.Accepted(**run.probes.get(name, {}).get("accepted", {}))
    return replace(study.spec.endpoints[name].endpoint(), accepted=accepted)


def jobs_to_borrow(run: Run, study: Study, names: Iterable[str]) -> list[Job] | None:
    """A job of each model whose probe can start. None says that no probe is pending, and jobs may start."""
    jobs, in_flight = list[Job](), False
    for name in names:
        if not run.probes.get(name, {}).get("pending"):
            continue
        if Lease.objects.filter(job__study=study, job__model=name).exists():
            in_flight = True
            continue
        states = [Job.State.READY, Job.State.WAITING]
        jobs += study.jobs.filter(state__in=states, priority__in=[0, 1], model=name)[:1]
    return jobs if jobs or in_flight else None


def request_for(study: Study, name: str) -> llm.ChatRequest:
    judge = any(judge.name == name for judge in study.spec.judges)
    audited = AUDITED_TEMPERATURE if study.has(Feature.PAIRS) else None
    temperature = study.spec.endpoints[name].temperature_or(JUDGE_TEMPERATURE if judge else audited)
    return probe_request(temperature, judge=judge)


def record_probe(run: Run, name: str, call: Call, reply: llm.Reply) -> str:
    """Returns the reason to pause, if there is one. The caller saves the run."""
    probe = run.probes.setdefault(name, {"pending": True, "tries": 0, "accepted": {}})
    if lesser := next_to_try(call.endpoint, reply):
        probe["accepted"] = asdict(lesser)
        return ""
    if problem := probe_problem(call.endpoint, reply):
        return f"`{name}` cannot be called ({reply.failure or llm.Failure.bad_setting}). {problem}"
    if reply.failure in UNAVAILABLE and reply.failure != llm.Failure.timeout:
        probe["tries"] += 1
        if probe["tries"] < PROBE_TRIES:
            asked = min(reply.retry_after or 0, retries.LONGEST_WAIT)
            throttling.slow_down(call.address, max(asked, retries.backoff(probe["tries"])))
            return ""
        if reply.unsent:
            return f"Every call to `{name}` is failing ({reply.failure}). {reply.message}"
    if reply.failure == llm.Failure.rejected:  # In every form, so the form was not the cause.
        probe["accepted"] = {}
    probe["pending"] = False
    return ""
