"""The table of a study's calls to models, which every kind of study has."""

from django.db.models import Q, QuerySet

from analysis.evidence.table import Column, Scope, StoredTable, read_long_rows
from analysis.models import Comment, DraftedFrom
from evenhand.studies.models import Attempt
from generation.judging.ratings import TEXT_REVIEW


def _attempts(scope: Scope) -> QuerySet[Attempt]:
    """Return the study's calls. Of those that quote comments, only the scope's participants' are there."""
    by_chosen = Q(job__text_review__assignment__participant__source__in=scope.sources)
    calls = Attempt.objects.filter(Q(job__study=scope.study) & (~Q(job__kind=TEXT_REVIEW) | by_chosen))
    for quoting, job in [(Comment, "unit__judge_labels__job"), (DraftedFrom, "draft__job")]:
        own = quoting._default_manager.filter(
            assignment__participant__study=scope.study, **{f"{job}__isnull": False}
        )
        calls = calls.exclude(
            job__in=own.exclude(assignment__participant__source__in=scope.sources).values(job)
        )
    return calls


ATTEMPTS = StoredTable(
    "attempts",
    "One row for each call to a model, in order, whatever came of it.",
    {
        "job": Column("text", "job__key", "The job's key. In an audit it joins to `response` or `verdict`"),
        "kind": Column(
            "text", "job__kind", "What the job was for, such as `stimulus`, `response` or `verdict`"
        ),
        "job_params": Column("json", "job__params", "The job's parameters"),
        "model": Column("text", "job__model", "The study's name for the model"),
        "served_model": Column("text", "served_model", "The name that the server gave"),
        "created_at": Column("time", "created_at", "When the call was stored"),
        "seconds": Column("number", "seconds", "How long the call took"),
        "status": Column("integer", "status", "The HTTP status; empty if no reply came"),
        "failure": Column("text", "failure", "The kind of failure; empty if the call gave a result"),
        "message": Column("text", "message", "Why it gave no result"),
        "prompt_tokens": Column("integer", "prompt_tokens", "Tokens sent, as the server reported them"),
        "completion_tokens": Column(
            "integer", "completion_tokens", "Tokens received, as the server reported them"
        ),
        "cost": Column("number", "cost", "US dollars; empty where it is not known"),
        "request": Column(
            "json", "request", "The body as sent. A quoted comment is screened like other free text"
        ),
        "raw_reply": Column("text", "raw_reply", "The reply as received, screened like the request"),
    },
    _attempts,
    read_long_rows,
)
