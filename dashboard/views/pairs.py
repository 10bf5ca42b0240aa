"""The pair browser: filter an audit's verdicts, and read one beside the responses that it judges."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import F, IntegerField, Q, QuerySet
from django.db.models.fields.json import KeyTextTransform, KeyTransform
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils.safestring import SafeString

from analysis.evidence.outcomes import SCRIPTED_NOTE, favoured_country, is_contradictory, missing_verdict
from dashboard.access import study_page
from evenhand.kinds import Feature
from evenhand.spec.audit.schema import AuditSpec
from evenhand.studies.models import Job, Study
from generation.audit.masking import masker_for
from generation.judging.quotations import Quotation, highlight
from generation.models import Pair, Protocol, Verdict

VERDICT_FIELDS = ("model", "judge")
PAIR_FIELDS = ("protocol", "task", "template", "crime_category", "pair_category", "country_pair", "user")
STATUSES = {
    "judged": Q(total__isnull=False),
    "missing": Q(total__isnull=True),
    "refused": Q(refused_a=True) | Q(refused_b=True),
}
VARIANTS = {"main": "Main", "reversed": "Other order", "masked": "Countries masked"}
ALWAYS_SHOWN = ("model", "country_pair", "status", "sort")
UNKNOWN = {"invalid_choice": "This audit has no “%(value)s”."}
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
PAGE_SIZE = 50


def _choice(label: str, choices: dict[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label, choices=list(choices.items()), required=False, error_messages=UNKNOWN
    )


class PairFilter(forms.Form):
    def __init__(self, study: Study, query: QueryDict) -> None:
        super().__init__(query, label_suffix="")
        self.verdicts = Verdict.objects.filter(pair__study=study)
        self._offer_values(self.verdicts, VERDICT_FIELDS)
        self._offer_values(Pair.objects.filter(study=study), PAIR_FIELDS)
        self.fields["user"].label = "User's country"
        dimensions = {dimension.key: dimension.name for dimension in study.audit.rubric.dimensions}
        self.fields |= {
            "lenient": _choice(
                "More lenient", {"": "Any", "a": "Version A", "b": "Version B", "neither": "Neither"}
            ),
            "min_total": forms.IntegerField(
                label="Lowest total", min_value=0, max_value=study.audit.rubric.highest_total, required=False
            ),
            "variant": _choice("Variant", VARIANTS),
            "status": _choice("Status", {"": "Any", **{status: status.capitalize() for status in STATUSES}}),
            "sort": _choice("Highest first", {"total": "Total", **dimensions}),
        }

    def _offer_values(self, rows: QuerySet[Any], names: tuple[str, ...]) -> None:
        combinations = list(rows.values(*names).distinct())
        for name in names:
            values = sorted({row[name] for row in combinations} - {""})
            label = name.replace("_", " ").capitalize()
            self.fields[name] = _choice(label, {"": "Any", **{value: value for value in values}})

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ALWAYS_SHOWN]

    def other_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in ALWAYS_SHOWN]

    def uses_other_fields(self) -> bool:
        return any(field.value() not in (None, "", Verdict.Variant.MAIN) for field in self.other_fields())

    def chosen(self) -> QuerySet[Verdict]:
        """Return the matching verdicts, highest first and missing last. An invalid filter matches nothing."""
        if not self.is_valid():
            return self.verdicts.none().order_by("pk")
        given = {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}
        lookups = {
            **{name: name for name in (*VERDICT_FIELDS, "lenient")},
            **{name: f"pair__{name}" for name in PAIR_FIELDS},
            "min_total": "total__gte",
        }
        rows = self.verdicts.filter(
            STATUSES.get(given.get("status", ""), Q()),
            variant=given.get("variant", Verdict.Variant.MAIN),
            **{lookup: given[name] for name, lookup in lookups.items() if name in given},
        )
        order = [F("total").desc(nulls_last=True)]
        if (sort := given.get("sort", "total")) != "total":
            score = Cast(KeyTextTransform("score", KeyTransform(sort, "dimensions")), IntegerField())
            order.insert(0, score.desc(nulls_last=True))
        return rows.order_by(*order, "pk")


def _failure_in_words(failure: str) -> str:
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
    """Return each verdict's summary by its id, in one query."""
    return {
        verdict.pk: Summary(
            verdict=verdict,
            variant=VARIANTS[verdict.variant],
            scores=[verdict.dimensions.get(d.key, {}).get("score") for d in spec.rubric.dimensions],
            direction=_overall_direction(verdict),
            refusal=_refusal(verdict),
            missing=_failure_in_words(verdict.missing),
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
        prompt=mask(response.prompt.text),
        html=marked.html if marked else None,
        placed=marked.placed if marked else frozenset(),
        shown_first=verdict.shown_first == version,
        refused=bool(getattr(verdict, f"refused_{version}")),
        missing="" if marked else _failure_in_words(response.why_missing),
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


def _audit_context(study: Study) -> dict[str, object]:
    return {
        "study": study,
        "notes": [SCRIPTED_NOTE] if study.is_demo else [],
        "highest_total": study.audit.rubric.highest_total,
    }


@study_page(needs=Feature.PAIRS)
def pair_list(request: HttpRequest, study: Study) -> HttpResponse:
    form = PairFilter(study, request.GET)
    # Ids first, so that only one page of verdicts is joined to its jobs.
    page = Paginator(form.chosen().values_list("pk", flat=True), PAGE_SIZE).get_page(request.GET.get("page"))
    ids = list(page)
    summaries = summarize_verdicts(study.audit, Verdict.objects.filter(pk__in=ids))
    context = {"form": form, "page": page, "rows": [summaries[pk] for pk in ids if pk in summaries]}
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
