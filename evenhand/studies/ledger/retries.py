"""When a job is asked again."""

import random
from datetime import timedelta

from evenhand.llm import Failure, Reply
from evenhand.studies.ledger import clock
from evenhand.studies.ledger.handlers import Rejected
from evenhand.studies.models import Job

TRIES = 5
RATE_LIMITED_TRIES = 12  # These cost nothing, and say nothing against the job.
FIRST_WAIT = 1.0
LONGEST_WAIT = 60.0
# A Retry-After beyond this pauses the run instead of leaving it to hang.
LONGEST_RETRY_AFTER = 600.0

PASSING = [failure.value for failure in Failure if failure.passing]


def backoff(round_number: int) -> float:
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
        _ask_again(job, max(asked, backoff(job.tries) * random.uniform(0.5, 1)))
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
    job.retry_at = clock.now() + timedelta(seconds=seconds)
