"""Erasing one participant, or the whole study."""

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from dashboard.access import current_user, study_page
from dashboard.views.accounts import posted_id
from evenhand.studies.models import Study
from evenhand.studies.storage.erasure import delete_study
from surveys.withdrawal import WITHDRAW, find_participants, withdraw

COPIES = "Copies that were already downloaded, and backups, are yours to replace."


class SearchForm(forms.Form):
    who = forms.CharField(
        label="Recruiter ID, pseudonym or survey link",
        max_length=1000,
        widget=forms.TextInput({"autocomplete": "off"}),
    )


class DeletionForm(forms.Form):
    slug = forms.CharField(widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}))


@study_page(owners_only=True)
def erasure(request: HttpRequest, study: Study) -> HttpResponse:
    """Find and erase a participant, or delete the study.

    The search is posted, which keeps a recruiter's ID out of addresses, histories and proxies' logs.
    """
    action = request.POST.get("action")
    if action == "withdraw":
        return _withdraw(request, study)
    if request.method == "POST" and action not in ("find", "delete"):
        raise BadRequest
    search = SearchForm(request.POST if action == "find" else None)
    deletion = DeletionForm(request.POST if action == "delete" else None)
    deletion.fields["slug"].label = f"Type “{study.slug}” to confirm"
    if deletion.is_valid():
        if deletion.cleaned_data["slug"] == study.slug:
            delete_study(study)
            messages.success(request, f"“{study.title}” is deleted. {COPIES}")
            return redirect("/")
        deletion.add_error("slug", f"That is not “{study.slug}”, so nothing was deleted.")
    context = {
        "study": study,
        "search": search,
        "deletion": deletion,
        "found": find_participants(study, search.cleaned_data["who"]) if search.is_valid() else None,
        "withdrawals": study.events.filter(action=WITHDRAW).count(),
        "participants": study.participants.count(),
    }
    status = 400 if search.errors or deletion.errors else 200
    return render(request, "dashboard/accounts/erasure.html", context, status=status)


def _withdraw(request: HttpRequest, study: Study) -> HttpResponse:
    if participant := study.participants.filter(pk=posted_id(request)).first():
        withdraw(participant, current_user(request))
    messages.success(request, f"The participant's data is erased. {COPIES}")
    return redirect("erasure", study.slug)


urlpatterns = [path("erase/", erasure, name="erasure")]
