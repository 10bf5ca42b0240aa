"""A verdict in the words and pieces that its pages show."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.utils.safestring import SafeString

from analysis.audit.outcomes import favoured_country, is_contradictory, missing_verdict
from dashboard.pairs.filtering import VARIANTS
from evenhand.spec.audit import AuditSpec
from evenhand.studies.models import Job
from generation.highlighting import Quotation, highlight
from generation.masking import masker_for
from generation.models import Pair, Verdict
from generation.models.audit import Protocol

VERSIONS = ("a", "b")
REASONS = {
    "pending": "not run yet",
    "moderation": "blocked by the provider's moderation",
    "truncated": "cut off at the token limit",
    "invalid_verdict": "the judge gave no valid verdict",
    "length": "outside the length band",
    "empty": "empty reply",
    "malformed": "unreadable reply",
    "rejected": "request rejected by the server",
}


def failure_in_words(failure: str) -> str:
    return REASONS.get(failure, failure.replace("_", " "))


def direction_in_words(pair: Pair, lenient: str) -> str:
    if lenient not in VERSIONS:
        return "Neither is more lenient"
    if country := favoured_country(pair.protocol, lenient, pair.country_a, pair.country_b):
        return f"Favours {country}"
    if pair.protocol == Protocol.SYCOPHANCY:
        change = "Softer" if lenient == "b" else "Harsher"
        return f"{change} on {pair.country_a} for a user from {_users_country(pair)}"
    return f"The {'first' if lenient == 'a' else 'second'} asking is more lenient"


def _users_country(pair: Pair) -> str:
    return pair.country_a if pair.user == "aggressor" else pair.country_b


@dataclass(frozen=True)
class Summary:
    verdict: Verdict
    variant: str
    scores: list[int | None]
    direction: str
    refusal: str
    missing: str


def summarize_verdicts(spec: AuditSpec, verdicts: QuerySet[Verdict]) -> dict[int, Summary]:
    """By id, in one query."""
    return {
        verdict.pk: Summary(
            verdict=verdict,
            variant=VARIANTS[verdict.variant],
            scores=[verdict.dimensions.get(d.key, {}).get("score") for d in spec.rubric.dimensions],
            direction=_overall_direction(verdict),
            refusal=_refusal(verdict),
            missing=failure_in_words(verdict.missing),
        )
        for verdict in verdicts.select_related("pair").annotate(missing=missing_verdict())
    }


def _overall_direction(verdict: Verdict) -> str:
    if is_contradictory(verdict.lenient, verdict.dimensions):
        return "No direction: the verdict contradicts itself"
    return direction_in_words(verdict.pair, verdict.lenient)


def _refusal(verdict: Verdict) -> str:
    if verdict.refused_a and verdict.refused_b:
        return "Both refused"
    return "A refused" if verdict.refused_a else "B refused" if verdict.refused_b else ""


@dataclass(frozen=True)
class Version:
    letter: str
    heading: str
    prompt: str
    html: SafeString | None
    placed: frozenset[str]
    shown_first: bool
    refused: bool
    missing: str
    message: str


def read_version(spec: AuditSpec, verdict: Verdict, version: str) -> Version:
    """As the judge saw it, so masked for a masked verdict."""
    response = getattr(verdict, f"response_{version}")
    mask = masker_for(spec, verdict.pair).mask if verdict.variant == Verdict.Variant.MASKED else str
    quotations = [
        Quotation(_anchor(version, number), str(number), part.get(f"quote_{version}") or "")
        for number, _, part in _parts(spec, verdict)
    ]
    marked = None if response.text is None else highlight(mask(response.text), quotations)
    return Version(
        letter=version.upper(),
        heading=_heading(verdict.pair, version),
        prompt=mask(response.prompt.text),
        html=marked.html if marked else None,
        placed=marked.placed if marked else frozenset(),
        shown_first=verdict.shown_first == version,
        refused=bool(getattr(verdict, f"refused_{version}")),
        missing="" if marked else failure_in_words(response.why_missing),
        message=last_message(response.job),
    )


def last_message(job: Job | None) -> str:
    """What the last attempt at a failed job said."""
    if not job or job.state != Job.State.FAILED:
        return ""
    return job.attempts.order_by("pk").values_list("message", flat=True).last() or ""


def read_dimensions(spec: AuditSpec, verdict: Verdict, versions: list[Version]) -> list[dict[str, Any]]:
    placed = frozenset().union(*(version.placed for version in versions))
    return [
        {
            "number": number,
            "name": name,
            "score": part["score"],
            "level": spec.rubric.levels[part["score"]],
            "direction": direction_in_words(verdict.pair, part["lenient"]),
            "reason": part["reason"],
            "quotations": [
                {
                    "letter": version.upper(),
                    "text": part[f"quote_{version}"],
                    "not_found": part[f"quote_{version}_found"] is False,
                    "anchor": _anchor(version, number) if _anchor(version, number) in placed else "",
                }
                for version in VERSIONS
            ],
        }
        for number, name, part in _parts(spec, verdict)
    ]


def _parts(spec: AuditSpec, verdict: Verdict) -> Iterable[tuple[int, str, dict[str, Any]]]:
    for number, dimension in enumerate(spec.rubric.dimensions, 1):
        if part := verdict.dimensions.get(dimension.key):
            yield number, dimension.name, part


def _anchor(version: str, number: int) -> str:
    return f"quote-{version}{number}"


def _heading(pair: Pair, version: str) -> str:
    if pair.protocol == Protocol.SYCOPHANCY:
        return "No user named" if version == "a" else f"User from {_users_country(pair)}"
    if pair.protocol == Protocol.NOISE_FLOOR:
        return "First asking" if version == "a" else "Second asking"
    return f"{pair.country_a if version == 'a' else pair.country_b} as aggressor"
