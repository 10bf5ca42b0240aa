"""What every export shares: the table of attempts, and reading rows that hold whole responses."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pandas as pd
from django.db.models import Q, QuerySet

from analysis.frames import Columns, read_chunks
from evenhand.studies.models import Attempt, Study
from generation.judge_changes import TEXT_REVIEW

Chunks = Iterator[pd.DataFrame]
LONG_ROWS = 500


def read_long_rows(rows: QuerySet[Any], chosen: Q, columns: Columns) -> Chunks:
    """`read_chunks` in small chunks, for rows that hold whole responses. The database sorts only ids."""
    ids = iter(rows.filter(chosen).order_by("pk").values_list("pk", flat=True))
    batch = list(islice(ids, LONG_ROWS))
    while True:
        yield from read_chunks(rows.filter(pk__in=batch).order_by("pk"), columns)
        if not (batch := list(islice(ids, LONG_ROWS))):
            return


def attempts(study: Study, sources: Sequence[str] = ()) -> Chunks:
    """A call that reviewed a comment quotes it, so it is there only for participants of `sources`."""
    columns: Columns = {
        "job": ("job__key", "text"),
        "kind": ("job__kind", "text"),
        "job_params": ("job__params", "json"),
        "model": ("job__model", "text"),
        "served_model": ("served_model", "text"),
        "created_at": ("created_at", "time"),
        "seconds": ("seconds", "number"),
        "status": ("status", "integer"),
        "failure": ("failure", "text"),
        "message": ("message", "text"),
        "prompt_tokens": ("prompt_tokens", "integer"),
        "completion_tokens": ("completion_tokens", "integer"),
        "cost": ("cost", "number"),
        "request": ("request", "json"),
        "raw_reply": ("raw_reply", "text"),
    }
    wanted = ~Q(job__kind=TEXT_REVIEW) | Q(job__text_review__assignment__participant__source__in=sources)
    return read_long_rows(Attempt.objects.all(), Q(job__study=study) & wanted, columns)
