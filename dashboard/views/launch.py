from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from dashboard.access import current_user, study_page
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study, User
from surveys import fielding
from surveys.enrolment import start_preview
from surveys.held_responses import accept_responses, held_responses, list_code, summarize
from surveys.launch import ENDINGS, launch_check
from surveys.models import Stance
from surveys.recruiters import entry_links
from surveys.revision import discard_pilot_answers

CHANGES: dict[str, tuple[Callable[[Study, User], object], str]] = {
    "pilot": (fielding.start_pilot, "The pilot is on. Send your testers a link from below."),
    "open": (fielding.open_survey, "The survey is open. Send people a link from below."),
    "pause": (fielding.pause_survey, "The survey is paused. Pause it at your recruiter too."),
    "close": (fielding.close_survey, "The survey is closed. Stop it at your recruiter too."),
    "discard-pilot": (discard_pilot_answers, "The pilot's answers are deleted."),
}


@study_page(needs=Feature.SURVEY)
def launch_page(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method == "POST":
        action = request.POST.get("action", "")
        if action == "preview":
            return redirect("survey-page", study.slug, start_preview(study).token)
        if action == "accept-responses":
            return _accept(request, study)
        if action == "open" and not study.frozen_at:
            return redirect("launch-open", study.slug)
        if action == "discard-pilot" and not request.POST.get("confirmed"):
            raise BadRequest
        return _change(request, study, action)
    context = _checked(study) | {
        "has_pilot_answers": Stance.objects.filter(
            participant__study=study, participant__source=Source.PILOT
        ).exists(),
        "links": entry_links(study).items(),
        "codes": [(ENDINGS[ending], code) for ending, code in study.approval.completion_codes],
    }
    return render(request, "dashboard/fielding/launch.html", context)


@study_page(needs=Feature.SURVEY, owners_only=True)
def opening_page(request: HttpRequest, study: Study) -> HttpResponse:
    """The first opening cannot be undone, so it is confirmed."""
    if request.method == "POST":
        return _change(request, study, "open")
    return render(request, "dashboard/fielding/opening.html", _checked(study))


def _checked(study: Study) -> dict[str, Any]:
    findings, held = launch_check(study), held_responses(study)
    return {
        "study": study,
        "findings": findings,
        "blocked": any(finding.blocks for finding in findings),
        "held": held,
        "held_summary": summarize(held),
        "held_code": list_code(held),
    }


def _accept(request: HttpRequest, study: Study) -> HttpResponse:
    try:
        accept_responses(study, request.POST.get("listed", ""), current_user(request))
        messages.success(request, "The responses are accepted.")
    except InputError as error:
        messages.error(request, f"Nothing was changed. {error}")
    return redirect("launch", study.slug)


def _change(request: HttpRequest, study: Study, action: str) -> HttpResponse:
    if action not in CHANGES:
        raise BadRequest
    change, outcome = CHANGES[action]
    try:
        change(study, current_user(request))
        messages.success(request, outcome)
    except InputError as error:
        messages.error(request, f"Nothing was changed. {error}")
    return redirect("launch", study.slug)


urlpatterns = [
    path("launch/", launch_page, name="launch"),
    path("launch/open/", opening_page, name="launch-open"),
]
