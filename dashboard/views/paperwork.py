"""The page that gives a survey's questionnaire and pre-registration, and records its plan."""

import io
import zipfile
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from analysis.paperwork import registration
from analysis.paperwork.questionnaire import POLICY, questionnaire_html
from dashboard.access import attachment, current_user, study_page
from evenhand.errors import InputError, page_text
from evenhand.importing.revisions import editing
from evenhand.kinds import Feature
from evenhand.studies.models import Study


class RegistrationForm(forms.Form):
    design = forms.CharField(widget=forms.HiddenInput, required=False)
    participants = forms.IntegerField(
        label="Planned sample size",
        required=False,
        min_value=1,
        max_value=registration.MOST_PARTICIPANTS,
        help_text="The number of completions that you plan. If it is blank, the design's cap on "
        "participants is used.",
    )
    covariates = forms.MultipleChoiceField(
        label="Planned covariates",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="A question that is asked after the ratings enters the regression only if you tick it.",
    )

    def __init__(self, study: Study, data: Any) -> None:
        participants, covariates = registration.recorded_choices(study)
        self.has_old_design = data is not None and data.get("design") != study.definition_digest
        if data is not None:
            data = data.copy()
            data["design"] = study.definition_digest
        initial = {"design": study.definition_digest, "participants": participants, "covariates": covariates}
        super().__init__(data, initial=initial)
        if choices := registration.covariate_choices(study):
            self.fields["covariates"].choices = [(key, key) for key in choices]  # type: ignore[attr-defined]
        else:
            del self.fields["covariates"]

    def clean(self) -> None:
        if self.has_old_design:
            self.add_error(None, "The design has changed since this page was shown. Check it, then record.")


@study_page(needs=Feature.SURVEY)
def paperwork_page(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method != "POST":
        return _show(request, study, RegistrationForm(study, None))
    with editing(study):
        form = RegistrationForm(study, request.POST)
        is_recorded = form.is_valid() and _record(request, study, form)
    return redirect("paperwork", study.slug) if is_recorded else _show(request, study, form)


def _record(request: HttpRequest, study: Study, form: RegistrationForm) -> bool:
    chosen, before = form.cleaned_data, registration.record_of(study)
    try:
        record = registration.register(
            study, chosen["participants"], chosen.get("covariates", ()), current_user(request)
        )
    except InputError as error:
        form.add_error(None, page_text(error.message))
        return False
    is_new = not before or before.created_at != record.created_at
    messages.success(request, "The plan is recorded." if is_new else "This plan was already recorded.")
    return True


def _show(request: HttpRequest, study: Study, form: RegistrationForm) -> HttpResponse:
    context = {"study": study, "form": form, "begun": registration.count_begun(study)}
    if record := registration.record_of(study):
        changes = registration.changes_since(record, study)
        context |= {"record": record, "recorded": registration.describe_record(record), "changes": changes}
    return render(request, "dashboard/paperwork.html", context)


@study_page(needs=Feature.SURVEY)
def questionnaire(request: HttpRequest, study: Study) -> HttpResponse:
    policy = f"{POLICY}; frame-ancestors 'none'"
    return HttpResponse(questionnaire_html(study), headers={"Content-Security-Policy": policy})


@study_page(needs=Feature.SURVEY)
def paperwork_zip(request: HttpRequest, study: Study) -> HttpResponse:
    from analysis.paperwork.files import paperwork_files  # It loads pandas.

    plan, content = registration.draft_plan(study, *registration.recorded_choices(study)), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, file in paperwork_files(study, plan).items():
            archive.writestr(name, file)
    return attachment(f"{study.slug}-paperwork.zip", content.getvalue(), "application/zip")


urlpatterns = [
    path("paperwork/", paperwork_page, name="paperwork"),
    path("paperwork/questionnaire.html", questionnaire, name="questionnaire"),
    path("paperwork/paperwork.zip", paperwork_zip, name="paperwork-zip"),
]
