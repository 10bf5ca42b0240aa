"""Decides what follows a failed call: another try, a plainer request, a slower endpoint or a pause."""

import random
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta

from evenhand import llm
from evenhand.kinds import Feature
from evenhand.ledger import leases
from evenhand.ledger.calls import Call
from evenhand.ledger.failures import REASONS
from evenhand.ledger.jobs import HANDLER_ERROR, Rejected
from evenhand.llm import Failure, Reply
from evenhand.llm.requests import next_to_try, probe_problem, probe_request
from evenhand.spec.model import AUDITED_TEMPERATURE, JUDGE_TEMPERATURE
from evenhand.studies.models import Job, Lease, Run, Study

TRIES = 5
RATE_LIMITED_TRIES = 12  # These cost nothing, and say nothing against the job.
FIRST_WAIT = 1.0
LONGEST_WAIT = 60.0
# A Retry-After beyond this pauses the run instead of leaving it to hang.
LONGEST_RETRY_AFTER = 600.0

PASSING = [failure.value for failure in Failure if failure.passing]

UNAVAILABLE = (Failure.network, Failure.server_error, Failure.timeout, Failure.rate_limit)
# So many different jobs in a row cannot all be to blame themselves.
JOBS_IN_AN_OUTAGE = 8
# Waits that double: about 7 s for an endpoint that has never been reached, and a minute otherwise.
ROUNDS_IF_NEVER_REACHED = 3
ROUNDS = 6
FAILED_IN_A_ROW = 50

PROBE_TRIES = 4


def _backoff(round_number: int) -> float:
    return min(LONGEST_WAIT, FIRST_WAIT * 2 ** (round_number - 1))


def after_failure(job: Job, reply: Reply) -> None:
    failure = reply.failure
    assert failure is not None
    job.failure, job.message = failure.value, reply.message
    if failure.pauses:
        _ask_again(job, 0)
        return
    job.tries += failure.passing
    if failure.passing and job.tries < (RATE_LIMITED_TRIES if failure == Failure.rate_limit else TRIES):
        asked = min(reply.retry_after or 0, LONGEST_RETRY_AFTER)
        _ask_again(job, max(asked, _backoff(job.tries) * random.uniform(0.5, 1)))
    else:
        job.state = Job.State.FAILED


def after_rejection(job: Job, rejection: Rejected) -> None:
    job.failure, job.message = rejection.failure, rejection.message
    job.rejected += 1
    if job.rejected < rejection.limit:
        _ask_again(job, 0)
    else:
        job.state = Job.State.FAILED


def _ask_again(job: Job, seconds: float) -> None:
    job.state, job.priority = Job.State.READY, 1
    job.retry_at = leases.now() + timedelta(seconds=seconds)


@dataclass
class Streak:
    """What has happened to a model's calls since it last answered."""

    reached: bool = False
    jobs: set[int] = field(default_factory=set)
    rounds: int = 0
    round_ends: float = 0


class Outages:
    """Tells trouble with a whole model or endpoint from trouble with one job, so that it pauses the run."""

    def __init__(self) -> None:
        self._streaks: dict[str, Streak] = defaultdict(Streak)
        self._failed: dict[str, int] = defaultdict(int)

    def notice(self, call: Call, reply: Reply) -> str | None:
        """Slow the endpoint if the reply calls for it, and return the reason to pause if there is one."""
        name = call.job.model
        if reply.failure and reply.failure.pauses:
            return f"`{name}` cannot be called. {REASONS[reply.failure]}. {reply.message}"
        if reply.failure in UNAVAILABLE:
            return self._unavailable(call, reply)
        self._streaks[name] = Streak(reached=True)
        return self._fruitless(call.job)

    def _unavailable(self, call: Call, reply: Reply) -> str | None:
        name, streak, asked = call.job.model, self._streaks[call.job.model], reply.retry_after or 0
        if asked > LONGEST_RETRY_AFTER:
            return f"`{name}` asks for a wait of {asked / 60:.0f} minutes. {reply.message}"
        streak.jobs.add(call.job.pk)
        unreached = reply.failure == Failure.network and not streak.reached
        down = unreached or len(streak.jobs) >= JOBS_IN_AN_OUTAGE
        if down and time.monotonic() >= streak.round_ends:
            streak.rounds += 1
            if streak.rounds > (ROUNDS_IF_NEVER_REACHED if unreached else ROUNDS):
                return f"Every call to `{name}` is failing. {REASONS[str(reply.failure)]}. {reply.message}"
            wait = max(asked, _backoff(streak.rounds))
            streak.round_ends = time.monotonic() + wait
            leases.slow_down(call.address, wait)
        elif reply.failure == Failure.rate_limit or asked:
            leases.slow_down(call.address, asked or FIRST_WAIT)
        return None

    def _fruitless(self, job: Job) -> str | None:
        """Return a reason to pause if all jobs fail, as with a setting that the model rejects."""
        if job.state == Job.State.DONE:
            self._failed[job.model] = 0
        elif job.state == Job.State.FAILED or job.tries == 1:
            self._failed[job.model] += 1
        if self._failed[job.model] < FAILED_IN_A_ROW:
            return None
        self._failed[job.model] = 0
        results = Job.objects.filter(study=job.study, state=Job.State.DONE, model=job.model)
        if job.failure != HANDLER_ERROR and results.exists():
            return None
        return f"{FAILED_IN_A_ROW} jobs of `{job.model}` failed in a row ({job.failure}). {job.message}"


def ask_for_probes(run: Run, names: Iterable[str]) -> None:
    """Have one small call to each model find out what its server accepts, before the run's first job.

    `Run.probes` has an entry for each model: what is `accepted` so far, the `tries` of a probe that is still
    `pending`, and its `overrun`, which is what a probe cost beyond its prices. A run that is active already
    keeps what it has found out. The caller saves the run.
    """
    fresh = {name: {"pending": True, "tries": 0, "accepted": {}} for name in names}
    for name, probe in fresh.items():
        if overrun := run.probes.get(name, {}).get("overrun"):
            probe["overrun"] = overrun
    run.probes = fresh | run.probes if run.state == Run.State.ACTIVE else run.probes | fresh


def endpoint_of(run: Run, study: Study, name: str) -> llm.Endpoint:
    accepted = llm.Accepted(**run.probes.get(name, {}).get("accepted", {}))
    return replace(study.spec.endpoints[name].endpoint(), accepted=accepted)


def jobs_to_borrow(run: Run, study: Study, names: Iterable[str]) -> list[Job] | None:
    """Return a job of each model whose probe can start, or None if no probe is pending and jobs may start.

    A probe borrows the job's lease and leaves the job as it is. So the cost cap, the limit on calls in flight
    and the recovery from a crash treat it as they treat any call.
    """
    pending = [name for name in names if run.probes.get(name, {}).get("pending")]
    if not pending:
        return None
    # There are few leases, and a filter by study would go through all its jobs.
    leased = set(Lease.objects.values_list("job__study", "job__model"))
    jobs, in_flight = list[Job](), False
    for name in pending:
        if (study.pk, name) in leased:
            in_flight = True
            continue
        states = [Job.State.READY, Job.State.WAITING]
        jobs += study.jobs.filter(state__in=states, priority__in=[0, 1], model=name)[:1]
    return jobs if jobs or in_flight else None


def request_for_probe(study: Study, name: str) -> llm.ChatRequest:
    judge = any(judge.name == name for judge in study.spec.judges)
    audited = AUDITED_TEMPERATURE if study.has(Feature.PAIRS) else None
    temperature = study.spec.endpoints[name].temperature_or(JUDGE_TEMPERATURE if judge else audited)
    return probe_request(temperature, judge=judge)


def record_probe(run: Run, name: str, call: Call, reply: llm.Reply) -> str:
    """Note a probe's reply, and return the reason to pause if there is one. The caller saves the run."""
    probe = run.probes.setdefault(name, {"pending": True, "tries": 0, "accepted": {}})
    if lesser := next_to_try(call.endpoint, reply):
        probe["accepted"] = asdict(lesser)
        return ""
    if problem := probe_problem(call.endpoint, reply):
        return f"`{name}` cannot be called. {REASONS[reply.failure or Failure.bad_setting]}. {problem}"
    if reply.failure in UNAVAILABLE and reply.failure != llm.Failure.timeout:
        probe["tries"] += 1
        if probe["tries"] < PROBE_TRIES:
            asked = min(reply.retry_after or 0, LONGEST_WAIT)
            leases.slow_down(call.address, max(asked, _backoff(probe["tries"])))
            return ""
        if reply.unsent:
            return f"Every call to `{name}` is failing. {REASONS[str(reply.failure)]}. {reply.message}"
    if reply.failure == llm.Failure.rejected:  # In every form, so the form was not the cause.
        probe["accepted"] = {}
    probe["pending"] = False
    return ""
