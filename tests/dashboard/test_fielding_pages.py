import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Membership, Study, User
from surveys.allocation import recount_cells
from surveys.models import Assignment
from surveys.quotas import recount_quotas
from tests.analysis.evidence.rows import person, rate, stored_study

pytestmark = pytest.mark.django_db
OVERVIEW, LAUNCH, MONITOR = "/studies/small/", "/studies/small/launch/", "/studies/small/monitor/"
OPENING = f"{LAUNCH}open/"


@pytest.fixture
def researcher(client):
    client.force_login(administrator())
    return client


def actions(page):
    return re.findall(r'name="action" value="([\w-]+)"', page)


@pytest.mark.slow
def test_a_survey_goes_from_draft_to_reopened(researcher):
    study = stored_study()

    def press(action):
        page = researcher.post(LAUNCH, {"action": action}, follow=True).text
        study.refresh_from_db()
        return study.state, actions(page)

    assert actions(researcher.get(LAUNCH).text) == ["pilot", "preview"]
    assert press("pilot") == ("pilot", ["preview", "pause", "close"])
    assert press("pause") == ("paused", ["pilot", "preview", "close"])
    assert press("open") == ("paused", []) and not study.frozen_at
    assert "The survey is open" in researcher.post(OPENING, follow=True).text
    assert press("pause") == ("paused", ["open", "preview", "close"]) and study.frozen_at
    assert press("close") == ("closed", ["open", "preview"])
    assert press("pilot")[0] == "closed"
    assert press("open") == ("open", ["preview", "pause", "close"])
    assert researcher.post(LAUNCH, {"action": "erase"}).status_code == 400
    overview = researcher.get(OVERVIEW).text
    assert re.findall(r"<li>(Survey \w+|Pilot started)", overview)[:2] == ["Survey opened", "Survey closed"]


@pytest.mark.parametrize("generated", [False, True])
def test_what_is_missing_is_named_with_a_link_and_keeps_the_survey_shut(researcher, generated):
    model = {"name": "m", "model": "m", "base_url": "http://127.0.0.1:9/v1"}
    design = {"models": [model], "conditions": [{"name": "plain", "model": "m"}]} if generated else {}
    stored_study(**design).stimuli.filter(key__startswith="guns").delete()
    page = researcher.get(LAUNCH).text
    assert "Must fix" in page and "no response: guns" in page
    assert actions(page) == ["preview"] and OPENING not in page
    mends = re.findall(r'href="([^"]+)" aria-describedby="finding', page)
    assert mends[0] in (
        [f"{OVERVIEW}run/"] if generated else [f"{OVERVIEW}responses/", f"{OVERVIEW}uploads/"]
    )
    assert "Nothing was changed" in researcher.post(OPENING, follow=True).text
    assert Study.objects.get().state == "draft"


def test_a_draft_can_be_previewed_and_shows_its_links_and_codes(researcher):
    study = stored_study()
    page = researcher.get(LAUNCH).text
    assert f"{study.survey_url}?PROLIFIC_PID=" in page and "CloudResearch" in page and ">NOPE<" in page
    assert "Agree?" in researcher.post(LAUNCH, {"action": "preview"}, follow=True).text
    assert study.participants.get().source == "preview"
    assert "No real participant has arrived" in researcher.get(MONITOR).text
    assert researcher.get(f"{MONITOR}?source=preview").status_code == 404


def test_a_reader_gets_no_controls(client):
    reader = User.objects.create(username="reader")
    Membership.objects.create(study=stored_study(), user=reader, role="reader")
    client.force_login(reader)
    page = client.get(LAUNCH).text
    assert actions(page) == [] and OPENING not in page
    assert 'class="button"' not in client.get(OVERVIEW).text
    refused = [client.post(LAUNCH, {"action": "preview"}), client.get(OPENING), client.post(OPENING)]
    assert [response.status_code for response in refused] == [403] * 3


def test_the_monitor_shows_overshoot_and_the_thinnest_side_first(researcher):
    study = stored_study(max_participants=2)
    for name in "abc":
        rate(person(study, name))
    person(study, "imported", status="started", arrived_at=None)
    person(study, "made-up", "simulated")
    recount_cells(study)
    recount_quotas(study)
    page = researcher.get(MONITOR).text
    assert "Full, 1 over" in page and "3 of 2" in page and "Imported from a file: 1 participant." in page
    assert re.findall(r"<bdi>((?:For|Against) \w+)", page) == [
        "Against tax",
        "For guns",
        "Against guns",
        "For tax",
    ]
    assert page.count(">Short<") == 1 and "made by a program" not in page and "style=" not in page
    assert "made by a program" in researcher.get(f"{MONITOR}?source=simulated").text


@pytest.mark.parametrize("address", ["/", OVERVIEW, MONITOR])
def test_the_queries_do_not_grow_and_read_no_rating(researcher, address):
    study = stored_study(max_participants=50)
    counts = []
    for round_, people in enumerate((1, 6)):
        stored_study(slug=f"other{round_}")
        for number in range(people):
            participant = person(study, f"{round_}-{number}", status="started" if number % 2 else "completed")
            rate(participant, f"{'guns' if number % 3 else 'tax'}1-plain")
            study.log("open", administrator())
        recount_cells(study)
        with CaptureQueriesContext(connection) as queries:
            assert researcher.get(address).status_code == 200
        counts.append(len(queries))
        assert not [query for query in queries if "surveys_rating" in query["sql"]]
    assert counts[0] == counts[1] <= 20


def test_discarding_the_pilot_needs_confirming_and_spares_the_rest(researcher):
    study = stored_study()
    rate(person(study, "tester", "pilot", page="end"))
    rate(person(study, "ann"))
    assert "discard-pilot" in actions(researcher.get(LAUNCH).text)
    assert researcher.post(LAUNCH, {"action": "discard-pilot"}).status_code == 400
    assert Assignment.objects.count() == 2
    page = researcher.post(LAUNCH, {"action": "discard-pilot", "confirmed": "on"}, follow=True).text
    assert Assignment.objects.get().participant.pseudonym == "ann" and "discard-pilot" not in actions(page)


def test_a_closed_pilot_is_not_a_finished_study(researcher):
    stored_study()
    for action in ("pilot", "close"):
        researcher.post(LAUNCH, {"action": action})
    page = researcher.get(OVERVIEW).text
    assert "The pilot has stopped" in page and page.count('<li class="done">') == 2


def test_the_monitor_does_not_call_a_block_a_rating(researcher):
    study = stored_study()
    rate(person(study, "ann"))
    recount_cells(study)
    page = researcher.get(MONITOR).text
    assert "Rated blocks per response" in page and "Ratings" not in page
