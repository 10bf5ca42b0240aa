from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from surveys import allocation
from surveys.fielding.monitoring import measure_coverage, measure_traffic, short_sides, trace_timeline
from tests.analysis.evidence.rows import assign, person, rate, stored_study

pytestmark = pytest.mark.django_db
START = datetime(2030, 1, 31, 22, 57, 30, tzinfo=UTC)


def timed(study, name, *seconds, **fields):
    participant = person(study, name, consented_at=START, **fields)
    for step, taken in enumerate(seconds):
        participant.page_times.create(step=step, page="block", seconds=taken)
    return participant


def test_everyone_is_counted_once_and_where_they_stopped():
    study = stored_study(reservation_minutes=20)
    quiet = {"page_started_at": timezone.now() - timedelta(minutes=21)}
    recent = {"page_started_at": timezone.now() - timedelta(minutes=19)}
    person(study, "bounced", status="arrived", **quiet)
    person(study, "declined", status="declined", page="end", **quiet)
    timed(study, "screened", 5, status="screened_out", page="end")
    timed(study, "done", 60, 60, page="end", **quiet)
    assign(timed(study, "first", status="started", page="block", **recent), "tax1-plain")
    for name, when in [("second", quiet), ("also", quiet), ("reading", recent)]:
        rate(participant := timed(study, name, 1, status="started", page="block", **when))
        assign(participant, "tax2-plain")
    timed(study, "tester", 1, source="pilot")
    person(study, "imported", arrived_at=None)
    timed(stored_study(slug="other"), "elsewhere", 1)

    traffic = measure_traffic(study, "real")

    assert (traffic.arrivals, traffic.consents, traffic.in_progress, traffic.gone_quiet) == (8, 6, 2, 3)
    assert traffic.statuses == {"arrived": 1, "started": 4, "declined": 1, "screened_out": 1, "completed": 1}
    assert [(place.name, place.gone_quiet, place.in_progress) for place in traffic.places] == [
        ("Consent", 1, 0),
        ("Instructions", 0, 0),
        ("Stances", 0, 0),
        ("Block 1", 0, 1),
        ("Block 2", 2, 1),
        ("Debrief", 0, 0),
    ]
    assert traffic.median_minutes == 2


def test_the_median_is_of_the_latest_and_is_missing_without_a_completion(monkeypatch):
    study = stored_study()
    assert measure_traffic(study, "real").median_minutes is None
    for name, seconds in {"a": (30, 30), "b": (100, 20), "c": (300,), "d": (3000, 3000)}.items():
        timed(study, name, *seconds)
    assert measure_traffic(study, "real").median_minutes == 3.5
    monkeypatch.setattr("surveys.fielding.monitoring.TIMED_COMPLETIONS", 3)
    latest = measure_traffic(study, "real")
    assert (latest.median_minutes, latest.timed) == (5, 3)


@pytest.mark.parametrize(
    ("minutes", "width", "first", "periods"),
    [
        (3, "minute", "01-31 22:57", 4),
        (63, "10 minutes", "01-31 22:50", 8),
        (600, "hour", "01-31 22:00", 11),
        (3 * 1440, "6 hours", "01-31 18:00", 13),
        (20 * 1440, "day", "01-31 00:00", 21),
        (700 * 1440, "week", "01-28 00:00", 101),
    ],
)
def test_the_timeline_fits_its_span_and_keeps_empty_periods(minutes, width, first, periods):
    study = stored_study()
    assert trace_timeline(study, "real") is None
    person(study, "slow", arrived_at=START, finished_at=START + timedelta(minutes=minutes))
    person(study, "declined", status="declined", arrived_at=START, finished_at=START)
    person(study, "tester", "pilot", arrived_at=START, finished_at=START)

    timeline = trace_timeline(study, "real")

    assert (timeline.width.name, f"{timeline.periods[0].start:%m-%d %H:%M}") == (width, first)
    counts = [(period.arrivals, period.completions) for period in timeline.periods]
    assert counts == [(2, 0), *[(0, 0)] * (periods - 2), (0, 1)]


def test_coverage_counts_rated_blocks_that_hold_a_place():
    study = stored_study()
    ann, bob = person(study, "ann"), person(study, "bob")
    for stimulus in ("tax1-plain", "tax1-even", "tax2-plain", "tax2-even"):
        rate(ann, stimulus)
    rate(bob, "tax1-plain")
    rate(bob, "guns1-plain")
    cat = person(study, "cat")
    rate(cat, "tax1-plain", "against")
    rate(cat, "guns1-plain", "against")
    rate(cat, "guns2-plain", "against")
    assign(person(study, "reading"), "tax2-even", "against", expires_at=timezone.now())
    assign(person(study, "left"), "tax2-even", "against", state="expired")
    rate(person(study, "excluded", places_freed=True), "tax2-even", "against")
    tester = person(study, "tester", "pilot")
    rate(tester, "tax2-even", "against")
    assign(tester, "tax1-plain", "against", expires_at=timezone.now())
    allocation.recount_cells(study)

    coverage = measure_coverage(study, "real")

    assert [(r.side.issue.key, r.side.key, r.rated, r.per_response, r.fewest, r.most) for r in coverage] == [
        ("tax", "against", 1, 0.25, 0, 1),
        ("guns", "for", 1, 0.25, 0, 1),
        ("guns", "against", 2, 0.5, 0, 1),
        ("tax", "for", 5, 1.25, 1, 2),
    ]
    assert short_sides(coverage) == {coverage[0].side.pk}
