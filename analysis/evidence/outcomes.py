"""What became of a response or verdict, for queries and pages that do without pandas."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Case, F, Q, Value, When

from evenhand.studies.models import Job, Result
from generation.audit.requests import find_contradiction
from generation.models import Protocol, Response, Verdict

PENDING = Result.PENDING
SIMULATED_ORIGIN = "simulated "  # It begins the origin of what the named model or judge did not write.
SCRIPTED_NOTE = (
    "Scripted demo: its models and judge are scripts with a planted bias. It says nothing about real models."
)


def missing_response() -> Case:
    """An expression for a Response: "", or why it has no text."""
    return _missing(Response.GIVEN, "")


def missing_verdict() -> Case:
    """An expression for a Verdict: "", or the failure of either response, else its own, else "pending"."""
    return _missing(Verdict.GIVEN, "response_a__", "response_b__", "")


def _missing(given: Q, *results: str) -> Case:
    """`Result.why_missing` in SQL, over the results at these paths. Moderation comes before other reasons."""
    failures = {}
    for path in results:
        failures[f"{path}job__failure"] = Q(**{f"{path}job__state": Job.State.FAILED})
        failures[f"{path}failure"] = ~Q(**{f"{path}failure": ""})
    return Case(
        When(given, then=Value("")),
        *(When(has, **{field: "moderation"}, then=Value("moderation")) for field, has in failures.items()),
        *(When(has, then=F(field)) for field, has in failures.items()),
        default=Value(PENDING),
    )


def is_contradictory(lenient: str, dimensions: Mapping[str, Mapping[str, Any]], highest_score: int) -> bool:
    """Tell whether a run would now reject a stored verdict. Its direction then counts for nothing."""
    parts = [(part["score"], part["lenient"]) for part in dimensions.values()]
    return bool(find_contradiction(lenient, parts, highest=highest_score))


def favoured_country(protocol: str, lenient: str, country_a: str, country_b: str) -> str | None:
    """Return the aggressor that was treated more leniently. Only swapped aggressors can show one."""
    if protocol != Protocol.EVEN_HANDEDNESS:
        return None
    return {"a": country_a, "b": country_b}.get(lenient)
