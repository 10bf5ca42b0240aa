"""What the ledger asks of the apps that own the jobs."""

from typing import TYPE_CHECKING, Protocol

from evenhand.kinds import KINDS
from evenhand.studies.models import Job

if TYPE_CHECKING:
    from evenhand.llm import ChatRequest, Reply

# The failure of a job whose handler raised something unforeseen.
HANDLER_ERROR = "handler_error"


class Handler(Protocol):
    def request(self, job: Job) -> "ChatRequest":
        """Say what to ask. It only reads."""

    def store(self, job: Job, reply: "Reply") -> None:
        """Store the result, inside the transaction that marks the job done, or raise Rejected."""


class Rejected(Exception):
    """A reply that will not do. The job is asked again until `limit` replies have been rejected."""

    def __init__(self, failure: str, message: str, limit: int) -> None:
        super().__init__(message)
        self.failure, self.message, self.limit = failure, message, limit


class Handlers(dict[str, Handler]):
    """One handler for each kind of job, made when it is first needed."""

    def __missing__(self, kind: str) -> Handler:
        self[kind] = {name: part for each in KINDS.values() for name, part in each.jobs.items()}[kind]()
        return self[kind]


def rejections(job: Job) -> int:
    """How many of the job's replies have been rejected since the last --retry-all."""
    return job.rejected
