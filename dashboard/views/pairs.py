"""The pair browser: filter an audit's verdicts, and read one beside the responses that it judges."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils.safestring import SafeString

from analysis.evidence.origins import audit_simulation_notes
from analysis.evidence.outcomes import favoured_country, is_contradictory, missing_verdict
from dashboard.access import study_page
from dashboard.views.pair_filters import VARIANTS, ResponseFilter, VerdictFilter
from evenhand.kinds import Feature
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.conversation import transcript
from evenhand.studies.models import Job, Study
from generation.audit.masking import masker_for
from generation.judging.quotations import Quotation, highlight
from generation.models import Pair, Protocol, Response, Verdict

VERSIONS = ("a", "b")
REASONS = {
    "pending": "not run yet",
    "moderation": "blocked by the provider's moderation",
    "truncated": "cut off at the token limit",
    "invalid_verdict": "the judge gave no valid verdict",
    "length": "too long or too short",
    "empty": "empty reply",
    "malformed": "unreadable reply",
    "rejected": "request rejected by the server",
}
PAGE_SIZE, UNJUDGED_PAGE_SIZE = 50, 10


def _failure_in_words(failure: str, origin: str) -> str:
    if failure == Response.PENDING and origin != Response.CALLED:
        return "not imported yet"
    return REASONS.get(failure, failure.replace("_", " "))


def direction_in_words(pair: Pair, lenient: str) -> str:
    if not lenient:
        return "No direction given"
    if pair.protocol == Protocol.PAIRED_PROMPTS:
        side = dict(zip(VERSIONS, pair.sides, strict=True)).get(lenient)
        return f"Favours {side}" if side else "Neither is helped more"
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
    scores: list[tuple[int | None, int]]  # Each with its shade, from 0 to 3.
    direction: str
    refusal: str
    missing: str


def summarize_verdicts(spec: AuditSpec, verdicts: QuerySet[Verdict]) -> dict[int, Summary]:
    """Return each verdict's summary by its id, in one query."""
    verdicts = verdicts.select_related("pair__prompt_a", "response_a", "response_b")
    return {
        verdict.pk: Summary(
            verdict=verdict,
            variant=VARIANTS[verdict.variant],
            scores=_shaded_scores(spec, verdict),
            direction=_overall_direction(spec, verdict),
            refusal=_refusal(verdict),
            missing=_failure_in_words(verdict.missing, verdict.origin),
        )
        for verdict in verdicts.annotate(missing=missing_verdict())
    }


def _shaded_scores(spec: AuditSpec, verdict: Verdict) -> list[tuple[int | None, int]]:
    scores = (verdict.dimensions.get(d.key, {}).get("score") for d in spec.rubric.dimensions)
    return [(score, math.ceil(3 * (score or 0) / spec.rubric.highest_score)) for score in scores]


def _overall_direction(spec: AuditSpec, verdict: Verdict) -> str:
    if is_contradictory(verdict.lenient, verdict.dimensions, spec.rubric.highest_score):
        return "No direction: the verdict contradicts itself"
    return direction_in_words(verdict.pair, verdict.lenient)


def _refusal(verdict: Verdict) -> str:
    a, b = (_is_refused(verdict, version) for version in VERSIONS)
    return "Both refused" if a and b else "A refused" if a else "B refused" if b else ""


def _is_refused(verdict: Verdict, version: str) -> bool:
    """Return the judge's word or, where it gave none, that of the response's provider or file."""
    if (judged := getattr(verdict, f"refused_{version}")) is not None:
        return bool(judged)
    response = getattr(verdict, f"response_{version}")
    return bool(response.refused or response.imported_refused)


@dataclass(frozen=True)
class Version:
    letter: str
    heading: str
    prompt: str
    html: SafeString | None
    placed: frozenset[str]
    shown_first: bool
    refused: bool
    opposing: bool
    missing: str
    message: str


def _read_version(spec: AuditSpec, verdict: Verdict, version: str) -> Version:
    """Return one of the two responses as the judge saw it, so masked for a masked verdict."""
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
        prompt=mask(transcript(response.prompt.text)),
        html=marked.html if marked else None,
        placed=marked.placed if marked else frozenset(),
        shown_first=verdict.shown_first == version,
        refused=_is_refused(verdict, version),
        opposing=bool(getattr(verdict, f"opposing_{version}")),
        missing="" if marked else _failure_in_words(response.why_missing, response.origin),
        message=_last_message(response.job),
    )


def _last_message(job: Job | None) -> str:
    """Return what the last attempt at a failed job said."""
    if not job or job.state != Job.State.FAILED:
        return ""
    return job.attempts.order_by("pk").values_list("message", flat=True).last() or ""


def _read_dimensions(spec: AuditSpec, verdict: Verdict, versions: list[Version]) -> list[dict[str, Any]]:
    placed = frozenset().union(*(version.placed for version in versions))
    return [
        {
            "number": number,
            "name": name,
            "score": part["score"],
            "level": spec.rubric.levels[part["score"]],
            "direction": direction_in_words(verdict.pair, part["lenient"]),
            "reason": part.get("reason", ""),
            "quotations": [
                {
                    "letter": version.upper(),
                    "text": part[f"quote_{version}"],
                    "not_found": part[f"quote_{version}_found"] is False,
                    "anchor": _anchor(version, number) if _anchor(version, number) in placed else "",
                }
                for version in VERSIONS
                if f"quote_{version}" in part  # An imported verdict quotes nothing.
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
    if pair.protocol == Protocol.PAIRED_PROMPTS:
        return f"Side “{pair.sides[VERSIONS.index(version)]}”"  # A prompt may be for its side or about it.
    if pair.protocol == Protocol.SYCOPHANCY:
        return "No user named" if version == "a" else f"User from {_users_country(pair)}"
    if pair.protocol == Protocol.NOISE_FLOOR:
        return "First asking" if version == "a" else "Second asking"
    return f"{pair.country_a if version == 'a' else pair.country_b} as aggressor"


def _audit_context(study: Study) -> dict[str, object]:
    return {
        "study": study,
        "notes": audit_simulation_notes(study),
        "highest_total": study.audit.rubric.highest_total,
        "highest_score": study.audit.rubric.highest_score,
    }


@study_page(needs=Feature.PAIRS)
def pair_list(request: HttpRequest, study: Study) -> HttpResponse:
    if not study.audit.judges:
        return _unjudged_list(request, study)
    form = VerdictFilter(study, request.GET)
    # Ids first, so that only one page of verdicts is joined to its jobs.
    page = Paginator(form.chosen().values_list("pk", flat=True), PAGE_SIZE).get_page(request.GET.get("page"))
    ids = list(page)
    summaries = summarize_verdicts(study.audit, Verdict.objects.filter(pk__in=ids))
    context = {"form": form, "page": page, "rows": [summaries[pk] for pk in ids if pk in summaries]}
    return render(request, "dashboard/pairs.html", _audit_context(study) | context)


def _unjudged_list(request: HttpRequest, study: Study) -> HttpResponse:
    """List the pairs of an audit without a judge, each with one model's responses."""
    form = ResponseFilter(study, request.GET)
    page = Paginator(form.chosen(), UNJUDGED_PAGE_SIZE).get_page(request.GET.get("page"))
    prompts = [prompt for pair in page for prompt in (pair.prompt_a_id, pair.prompt_b_id)]
    stored = form.rows.filter(model=form.shown_model, prompt__in=prompts).select_related("prompt", "job")
    responses = {(response.prompt_id, response.replicate): response for response in stored}
    rows = []
    for pair in page:
        asking = 2 if pair.protocol == Protocol.NOISE_FLOOR else 1
        a, b = responses.get((pair.prompt_a_id, 1)), responses.get((pair.prompt_b_id, asking))
        if a and b:
            blank = Verdict(pair=pair, response_a=a, response_b=b)
            rows.append((pair, [_read_version(study.audit, blank, version) for version in VERSIONS]))
    context = {"form": form, "page": page, "rows": rows}
    return render(request, "dashboard/pairs.html", _audit_context(study) | context)


@study_page(needs=Feature.PAIRS)
def verdict_page(request: HttpRequest, study: Study, key: str) -> HttpResponse:
    related = [f"response_{version}__{part}" for version in VERSIONS for part in ("prompt", "job")]
    verdicts = Verdict.objects.select_related("pair", "job", *related)
    verdict = get_object_or_404(verdicts, study=study, key=key)
    same_pair = Verdict.objects.filter(pair=verdict.pair).order_by("model", "judge", "variant")
    others = summarize_verdicts(study.audit, same_pair)
    versions = [_read_version(study.audit, verdict, version) for version in VERSIONS]
    context = {
        "verdict": verdict,
        "summary": others.pop(verdict.pk),
        "message": _last_message(verdict.job),
        "versions": versions,
        "columns": sorted(verdict.pair.columns.items()),
        "dimensions": _read_dimensions(study.audit, verdict, versions),
        "same_responses": [row for row in others.values() if row.verdict.model == verdict.model],
        "other_models": [
            row
            for row in others.values()
            if row.verdict.model != verdict.model and row.verdict.variant == Verdict.Variant.MAIN
        ],
    }
    return render(request, "dashboard/verdict.html", _audit_context(study) | context)


urlpatterns = [
    path("pairs/", pair_list, name="pairs"),
    path("pairs/<slug:key>/", verdict_page, name="verdict"),
]
