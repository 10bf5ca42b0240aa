"""Check a study's data for personal details, build its dataset, and offer it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from analysis import operations
from analysis.datasets.publication import ADDRESS, FORMATS, Publication, count_people
from analysis.evidence.data_version import data_version
from dashboard.access import current_user, study_page
from evenhand.studies.models import Operation, Study
from evenhand.studies.permissions import may_change

FORMAT_NAMES = {"csv": "CSV", "parquet": "Parquet", "xlsx": "XLSX"}


class ExportForm(forms.Form):
    format = forms.ChoiceField(label="Format", choices=[(name, FORMAT_NAMES[name]) for name in FORMATS])
    source = forms.ChoiceField(
        label="Whose rows",
        required=False,
        help_text="The default is the first of real, simulated and pilot that has answers.",
    )
    licence = forms.CharField(
        required=False,
        max_length=500,
        widget=forms.TextInput({"list": "licences"}),
        help_text="Such as CC-BY-4.0. None is assumed.",
    )
    creators = forms.CharField(required=False, max_length=2000, help_text="Optional. Put ; between names.")
    url = forms.RegexField(
        rf"^{ADDRESS.pattern}\Z",
        label="URL",
        required=False,
        strip=True,
        max_length=500,
        help_text="Optional. Where it will be published.",
        error_messages={"invalid": "This is not a web address. Begin it with https://."},
    )
    keep_personal = forms.BooleanField(
        required=False,
        label="Keep personal details: the whole, not for publishing",
        help_text="It has every source unless you choose one, exact demographics, contact details as typed, "
        "completion codes and models' addresses, but no stored recruiter ID. Only owners can download it.",
    )

    def __init__(self, study: Study, data: Any) -> None:
        super().__init__(data)
        counts = [(name, f"{name.capitalize()} ({total:,})") for name, total in count_people(study).items()]
        self.fields["source"].choices = [("", "The default"), *counts]  # type: ignore[attr-defined]

    def publication(self) -> Publication:
        chosen = self.cleaned_data
        return Publication(
            licence=chosen["licence"],
            creators=tuple(name.strip() for name in chosen["creators"].split(";") if name.strip()),
            url=chosen["url"],
            keep_personal=chosen.get("keep_personal", False),
            source=chosen["source"],
        )


@study_page(readers_post=True)
def export_page(request: HttpRequest, study: Study) -> HttpResponse:
    user, is_owner = current_user(request), may_change(request, study)
    form = ExportForm(study, request.POST if request.method == "POST" else None)
    if not is_owner:
        if request.POST.get("keep_personal"):
            raise PermissionDenied
        del form.fields["keep_personal"]
    if request.POST.get("action") == "check":
        operations.request_privacy_check(study, user)
        return redirect("export", study.slug)
    if form.is_valid():
        operations.request_privacy_check(study, user)
        if not operations.request_export(
            study, form.cleaned_data["format"], form.publication(), user
        ).is_pending:
            messages.success(request, "That dataset is up to date already.")
        return redirect("export", study.slug)

    newest = study.operations.order_by("-pk")
    # Only the first check is made unasked: a live survey would outdate each one before it is shown.
    checks = newest.filter(kind=operations.PRIVACY, params__has_key=operations.SCREENED)
    check = checks.first() or operations.request_privacy_check(study, user)
    asked = [e for e in newest.filter(kind=operations.EXPORT) if is_owner or not operations.is_for_owners(e)]
    version = data_version(study)
    context = {
        "study": study,
        "form": form,
        "check": check,
        "check_is_current": operations.is_current(check, version),
        "operation": next((each for each in asked if each.is_pending), asked[0] if asked else None),
        "datasets": [
            {
                "operation": each,
                "file": each.files.first(),
                "current": operations.is_current(each, version),
                "for_owners": operations.is_for_owners(each),
            }
            for each in asked
            if each.state == Operation.State.DONE
        ],
    }
    return render(request, "dashboard/results/dataset.html", context, status=400 if form.is_bound else 200)


urlpatterns = [path("export/", export_page, name="export")]
