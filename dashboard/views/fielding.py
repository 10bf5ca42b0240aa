"""Launch a survey, and watch its fieldwork."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from analysis.evidence.sample import ANALYSABLE
from analysis.formatting import share
from dashboard.access import current_user, study_page
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study, User
from surveys.fielding import launch
from surveys.fielding.launch import ENDINGS, launch_check
from surveys.fielding.monitoring import (
    SideCoverage,
    count_statuses,
    measure_coverage,
    measure_traffic,
    short_sides,
    trace_timeline,
)
from surveys.fielding.pair_coverage import measure_pair_coverage
from surveys.fielding.revision import discard_pilot_answers
from surveys.held_responses import accept_responses, held_responses, list_code, summarize
from surveys.models import Stance
from surveys.quotas import quota_progress
from surveys.recruiting.recruiters import admits_anonymous, recruiter_links
from surveys.taking.enrolment import start_preview

CHANGES: dict[str, tuple[Callable[[Study, User], object], str]] = {
    "pilot": (launch.start_pilot, "The pilot is on. Send your testers a link from below."),
    "open": (launch.open_survey, "The survey is open. Send people a link from below."),
    "pause": (launch.pause_survey, "The survey is paused. Pause it at your recruiter too."),
    "close": (launch.close_survey, "The survey is closed. Stop it at your recruiter too."),
    "discard-pilot": (discard_pilot_answers, "The pilot's answers are deleted."),
}
REFRESH_SECONDS = 10
# A first arrival should not be drawn as wide as the chart.
FEWEST_COLUMNS = 12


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
        "links": recruiter_links(study),
        "admits_anonymous": admits_anonymous(study.approval),
        "codes": [(ENDINGS[ending], code) for ending, code in study.approval.completion_codes],
    }
    return render(request, "dashboard/fielding/launch.html", context)


@study_page(needs=Feature.SURVEY, owners_only=True)
def opening_page(request: HttpRequest, study: Study) -> HttpResponse:
    """Ask the owner to confirm the first opening, which cannot be undone."""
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


@study_page(needs=Feature.SURVEY)
def monitor_page(request: HttpRequest, study: Study) -> HttpResponse:
    people = {source: statuses.total() for source, statuses in count_statuses(study).items()}
    source = request.GET.get("source") or _likeliest_source(study, people)
    if source not in ANALYSABLE:
        raise Http404
    # Those who had started may still finish after a pause or the close.
    context = {"study": study, "source": source, "sources": ANALYSABLE, "live": REFRESH_SECONDS}
    if source in people:
        context |= _fieldwork(study, source, people[source])
    return render(request, "dashboard/fielding/monitor.html", context)


def _likeliest_source(study: Study, people: dict[str, int]) -> str:
    if study.state == Study.State.PILOT:
        return Source.PILOT.value
    if study.is_demo and Source.SIMULATED in people:
        return Source.SIMULATED.value
    if study.state == Study.State.OPEN:
        return Source.REAL.value
    return next((source for source in ANALYSABLE if source in people), Source.REAL.value)


def _describe_coverage(coverage: list[SideCoverage]) -> dict[str, Any]:
    thickest = max((row.per_response for row in coverage), default=0)
    return {"coverage": coverage, "short": short_sides(coverage), "thickest": thickest}


def _fieldwork(study: Study, source: str, everyone: int) -> dict[str, Any]:
    traffic, coverage = measure_traffic(study, source), measure_coverage(study, source)
    pairs = measure_pair_coverage(study, source)
    context: dict[str, Any] = {
        "has_people": True,
        "imported": max(0, everyone - traffic.arrivals),
        "traffic": traffic,
        "completed_share": share(traffic.statuses["completed"] / traffic.arrivals)
        if traffic.arrivals
        else "",
        "most_quiet": max(place.gone_quiet for place in traffic.places),
        "quotas": quota_progress(study, source),
        **_describe_coverage(coverage if study.approval.blocks else []),
        "votes": _describe_coverage(pairs),
    }
    if timeline := trace_timeline(study, source):
        columns = max(FEWEST_COLUMNS, len(timeline.periods))
        axis_end = timeline.periods[0].start + columns * timeline.width.length
        context |= {"timeline": timeline, "columns": columns, "axis_end": axis_end}
    return context


urlpatterns = [
    path("launch/", launch_page, name="launch"),
    path("launch/open/", opening_page, name="launch-open"),
    path("monitor/", monitor_page, name="monitor"),
]
