"""The ledger holds long work as rows: model calls (jobs) and operations, with the workers that do them."""

from evenhand.ledger.jobs import (
    NewJob,
    Rejected,
    enqueue,
    enqueue_study,
    job_key,
    withdraw_jobs,
)
from evenhand.ledger.progress import Progress, Summary, summarize_jobs
from evenhand.ledger.runs import run_study

__all__ = [
    "NewJob",
    "Progress",
    "Rejected",
    "Summary",
    "enqueue",
    "enqueue_study",
    "job_key",
    "run_study",
    "summarize_jobs",
    "withdraw_jobs",
]
