"""The page that makes a study."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from dashboard.access import current_user, signed_in_page
from dashboard.design.new_study import NewStudyForm
from evenhand.studies.permissions import require_creator


@signed_in_page
def new_study(request: HttpRequest) -> HttpResponse:
    require_creator(request)
    form = NewStudyForm(request.POST, request.FILES) if request.method == "POST" else NewStudyForm()
    if form.is_bound and (study := form.save(current_user(request))):
        note = "" if form.cleaned_data["starter"] == "file" else " Its wording is model-written: read it all."
        messages.success(request, f"The study is created.{note}")
        return redirect("design", study.slug)
    return render(request, "dashboard/design/new_study.html", {"form": form})


urlpatterns = [path("new/", new_study, name="new-study")]
