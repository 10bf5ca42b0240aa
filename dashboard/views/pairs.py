from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from analysis.audit.outcomes import SCRIPTED_NOTE
from dashboard.access import study_page
from dashboard.pairs import reading
from dashboard.pairs.filtering import PairFilter
from evenhand.kinds import Feature
from evenhand.studies.models import Study
from generation.models import Verdict

PAGE_SIZE = 50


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
    summaries = reading.summarize_verdicts(study.audit, Verdict.objects.filter(pk__in=ids))
    context = {"form": form, "page": page, "rows": [summaries[pk] for pk in ids if pk in summaries]}
    return render(request, "dashboard/pairs.html", _audit_context(study) | context)


@study_page(needs=Feature.PAIRS)
def verdict_page(request: HttpRequest, study: Study, key: str) -> HttpResponse:
    related = [f"response_{version}__{part}" for version in reading.VERSIONS for part in ("prompt", "job")]
    verdicts = Verdict.objects.select_related("pair", "job", *related)
    verdict = get_object_or_404(verdicts, study=study, key=key)
    same_pair = Verdict.objects.filter(pair=verdict.pair).order_by("model", "judge", "variant")
    others = reading.summarize_verdicts(study.audit, same_pair)
    versions = [reading.read_version(study.audit, verdict, version) for version in reading.VERSIONS]
    context = {
        "verdict": verdict,
        "summary": others.pop(verdict.pk),
        "message": reading.last_message(verdict.job),
        "versions": versions,
        "dimensions": reading.read_dimensions(study.audit, verdict, versions),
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
