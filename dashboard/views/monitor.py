from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from analysis.approval.sample import ANALYSABLE
from analysis.formatting import share
from dashboard.access import study_page
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study
from surveys.coverage import measure_coverage, short_sides
from surveys.quotas import quota_progress
from surveys.timeline import trace_timeline
from surveys.traffic import count_statuses, measure_traffic

REFRESH_SECONDS = 10
# A first arrival should not be drawn as wide as the chart.
FEWEST_COLUMNS = 12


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


def _fieldwork(study: Study, source: str, everyone: int) -> dict[str, Any]:
    traffic, coverage = measure_traffic(study, source), measure_coverage(study, source)
    context: dict[str, Any] = {
        "has_people": True,
        "imported": max(0, everyone - traffic.arrivals),
        "traffic": traffic,
        "completed_share": share(traffic.statuses["completed"] / traffic.arrivals)
        if traffic.arrivals
        else "",
        "most_quiet": max(place.gone_quiet for place in traffic.places),
        "quotas": quota_progress(study, source),
        "coverage": coverage,
        "short": short_sides(coverage),
        "thickest": max((row.per_response for row in coverage), default=0),
    }
    if timeline := trace_timeline(study, source):
        columns = max(FEWEST_COLUMNS, len(timeline.periods))
        axis_end = timeline.periods[0].start + columns * timeline.width.length
        context |= {"timeline": timeline, "columns": columns, "axis_end": axis_end}
    return context


urlpatterns = [
    path("monitor/", monitor_page, name="monitor"),
]
