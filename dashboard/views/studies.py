"""The list of studies, the page that makes one, and a study's overview."""

from django.contrib import messages
from django.db.models import Count, Exists, OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from dashboard.access import current_user, signed_in_page, study_page
from dashboard.design.new_study import NewStudyForm
from dashboard.views.running import as_shown
from evenhand.errors import page_text
from evenhand.ledger.budget import dollars
from evenhand.ledger.failures import REASONS
from evenhand.studies.models import AllowedEndpoint, Source, Study
from evenhand.studies.permissions import may_create, require_creator, visible_studies
from evenhand.workflow.events import recent_events
from evenhand.workflow.progress import progress_of
from generation.models import Stimulus
from surveys.models import Participant


@signed_in_page
def new_study(request: HttpRequest) -> HttpResponse:
    require_creator(request)
    form = NewStudyForm(request.POST, request.FILES) if request.method == "POST" else NewStudyForm()
    if form.is_bound and (study := form.save(current_user(request))):
        note = "" if form.cleaned_data["starter"] == "file" else " Its wording is model-written: read it all."
        messages.success(request, f"The study is created.{note}")
        return redirect("design", study.slug)
    return render(request, "dashboard/design/new_study.html", {"form": form})


@signed_in_page
def study_list(request: HttpRequest) -> HttpResponse:
    people = Participant.objects.filter(study=OuterRef("pk"))
    completed = people.filter(source=Source.REAL, status=Participant.Status.COMPLETED)
    studies = visible_studies(request).annotate(
        simulated_responses=Exists(Stimulus.objects.filter(study=OuterRef("pk"), simulated=True)),
        simulated_participants=Exists(people.filter(source=Source.SIMULATED)),
        completed=Subquery(completed.values("study").annotate(count=Count("pk")).values("count")),
    )
    context = {
        "studies": studies.select_related("run").defer("definition").order_by("-pk"),
        "may_create": may_create(request),
        "has_endpoints": AllowedEndpoint.objects.exists(),
    }
    return render(request, "dashboard/studies.html", context)


@study_page()
def overview_page(request: HttpRequest, study: Study) -> HttpResponse:
    progress = progress_of(study)
    context = {
        "study": study,
        "overview": progress,
        "stages": progress.stages(),
        "next_step": progress.next_step(),
        "pause_reason": as_shown(request, study, page_text(progress.jobs.message)),
        "reasons": [REASONS.get(reason, reason) for reason in progress.jobs.failures],
        "spend": None if progress.jobs.spend is None else dollars(progress.jobs.spend),
        "unconfirmed": progress.jobs.unconfirmed and dollars(progress.jobs.unconfirmed),
        "events": recent_events(study),
    }
    return render(request, f"dashboard/{study.kind}_study.html", context)


urlpatterns = [
    path("new/", new_study, name="new-study"),
    path("", study_list, name="studies"),
    path("studies/<slug:slug>/", overview_page, name="study"),
]
