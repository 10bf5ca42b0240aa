"""The job ledger: plan model calls as rows, then work them off without losing or doubling a result."""

from evenhand.studies.ledger.handlers import Rejected, rejections
from evenhand.studies.ledger.planning import (
    NewJob,
    enqueue,
    enqueue_study,
    insert_rows,
    job_key,
    withdraw_jobs,
)
from evenhand.studies.ledger.runs import run_study
from evenhand.studies.ledger.summary import Progress, Summary, summarize_jobs

__all__ = [
    "NewJob",
    "Progress",
    "Rejected",
    "Summary",
    "enqueue",
    "enqueue_study",
    "insert_rows",
    "job_key",
    "rejections",
    "run_study",
    "summarize_jobs",
    "withdraw_jobs",
]
