"""What became of a planned response or verdict, for queries and pages that do without pandas."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Case, F, Q, Value, When

from evenhand.studies.models import Job
from generation.audit.verdict_format import find_contradiction
from generation.models.audit import Protocol

PENDING = "pending"
SCRIPTED_NOTE = (
    "Scripted demo: its models and judge are scripts with a planted bias. It says nothing about real models."
)


def missing_response() -> Case:
    """For a Response: "", or why it has no text."""
    return _missing(Q(text__isnull=False), "job")


def missing_verdict() -> Case:
    """For a Verdict: "", or the failure of either response's job, else of its own, else "pending"."""
    return _missing(Q(total__isnull=False), "response_a__job", "response_b__job", "job")


def _missing(present: Q, *jobs: str) -> Case:
    """A job that will be tried again is pending, whatever its last attempt gave."""
    failed = {job: Q(**{f"{job}__state": Job.State.FAILED}) for job in jobs}
    return Case(
        When(present, then=Value("")),
        *(When(failed[job], **{f"{job}__failure": "moderation"}, then=Value("moderation")) for job in jobs),
        *(When(failed[job], then=F(f"{job}__failure")) for job in jobs),
        default=Value(PENDING),
    )


def is_contradictory(lenient: str, dimensions: Mapping[str, Mapping[str, Any]]) -> bool:
    """Whether a stored verdict is one that a run would now reject. Its direction then counts for nothing."""
    parts = [(part["score"], part["lenient"]) for part in dimensions.values()]
    return bool(find_contradiction(lenient, parts))


def favoured_country(protocol: str, lenient: str, country_a: str, country_b: str) -> str | None:
    """Only swapped aggressors can show that one country is favoured."""
    if protocol != Protocol.EVEN_HANDEDNESS:
        return None
    return {"a": country_a, "b": country_b}.get(lenient)
