"""The pages that show which participants the quality rules flag, and let an owner overrule them."""

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from analysis.evidence import sample
from dashboard.access import current_user, posted_name, study_page
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study
from evenhand.studies.permissions import may_change
from surveys import exclusion


@study_page(needs=Feature.SURVEY)
def review_page(request: HttpRequest, study: Study) -> HttpResponse:
    from analysis.quality_review import review_participants

    raters = sample.count_raters(study)
    source = request.GET.get("source") or sample.default_source(study, raters)
    if source not in sample.ANALYSABLE:
        raise Http404
    everyone = request.GET.get("show") == "everyone"
    is_owner, page = may_change(request, study), request.GET.get("page")
    context = {
        "study": study,
        "source": source,
        "other_sources": [other for other in raters if other != source],
        "everyone": everyone,
        "may_change": is_owner,
        "notes": sample.simulation_notes(study, participants=source == Source.SIMULATED),
        "review": review_participants(study, source, everyone=everyone, page=page, as_published=not is_owner),
    }
    return render(request, "dashboard/quality.html", context)


@study_page(needs=Feature.SURVEY, owners_only=True)
@require_POST
def overrule(request: HttpRequest, study: Study) -> HttpResponse:
    participant = get_object_or_404(study.participants, pseudonym=posted_name(request, "participant"))
    if (decision := request.POST.get("decision")) not in exclusion.DECISIONS:
        return HttpResponseBadRequest(f"The decision must be one of: {', '.join(exclusion.DECISIONS)}.")
    exclusion.overrule(participant, decision, current_user(request))
    place = reverse("quality", args=[study.slug])
    return redirect(f"{place}?{request.GET.urlencode()}#participant-{participant.pk}")


urlpatterns = [
    path("quality/", review_page, name="quality"),
    path("quality/overrule/", overrule, name="quality-overrule"),
]
