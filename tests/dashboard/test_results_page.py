import io
import re

import pytest
from django.utils import timezone

from analysis import operations
from analysis.evidence.approval_data import AnalysisOptions
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.models import Membership, Study, User
from evenhand.studies.storage.files import store_file
from surveys.models import DemographicAnswer
from surveys.withdrawal import withdraw
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.audit_factories import make_audit, run_scripted

pytestmark = pytest.mark.django_db
RESULTS, REPORT = "/studies/small/results/", "/studies/small/report/"


@pytest.fixture
def study(client, monkeypatch):
    monkeypatch.setattr(
        operations, "AnalysisOptions", lambda **chosen: AnalysisOptions(replicates=5, **chosen)
    )
    study, reader = stored_study(), User.objects.create(username="rita")
    Membership.objects.create(study=study, user=reader, role="reader")
    client.force_login(reader)
    return study


def test_without_ratings_the_report_leads_to_what_to_do(study, client):
    assert "Nothing to analyse yet" in client.get(REPORT, follow=True).text
    assert "Nothing was built" in client.post(RESULTS, follow=True).text
    assert not study.operations.exists()


@pytest.mark.slow
def test_a_live_survey_outdates_the_report_without_rebuilding_it(study, client):
    rate(person(study, "ann"))
    assert "Building the report" in client.get(REPORT).text
    work_off_operations()
    response = client.get(REPORT)
    assert "Back to the study" in response.text and "Newer data" not in response.text
    assert "script-src 'sha256-" in response["Content-Security-Policy"]
    assert "up to date already" in client.post(RESULTS, {"source": "real"}, follow=True).text
    rate(person(study, "bob"))
    assert all("Newer data exists" in client.get(url).text for url in (REPORT, RESULTS))
    assert study.operations.count() == 1


@pytest.mark.slow
def test_the_source_and_covariates_are_chosen(study, client):
    rate(person(study, "sim", "simulated"))
    rate(pilot := person(study, "bob", "pilot"))
    assert '"pilot" selected' in client.get(RESULTS).text
    rate(person(study, "ann"))
    assert '"real" selected' in client.get(RESULTS).text
    DemographicAnswer.objects.create(participant=pilot, key="area", answer="Centre")
    assert '"pilot" selected' in client.get(RESULTS, {"source": "pilot"}).text
    client.post(RESULTS, {"source": "real", "covariates": "area"})
    work_off_operations()
    assert "No real participant who counts has answered area" in client.get(RESULTS).text
    assert "has answered area" in client.get(REPORT).text
    client.post(RESULTS, {"source": "pilot", "covariates": "area"})
    work_off_operations()
    page = client.get(RESULTS).text
    assert "1 pilot participant rated" in page and "Covariates: area." in page and "Up to date" in page
    assert "from pilot participants" in client.get(re.search(r'href="([^"]+build=[^"]+)"', page)[1]).text
    table = client.get(re.search(r'href="([^"]+)">approval.csv', page)[1])
    assert b"side" in table.getvalue().splitlines()[0]


@pytest.mark.slow
def test_the_intervals_are_chosen_and_a_stored_report_keeps_its_own(study, client):
    rate(person(study, "ann"))
    client.post(RESULTS, {"source": "real", "intervals": "bootstrap"})
    work_off_operations()
    page = client.get(REPORT).text
    assert "The bootstrap made 5 draws" in page and "calibrated" not in page
    # As it was stored before there was a choice.
    study.operations.update(params={"source": "real", "covariates": [], "screened": True})
    assert "Intervals: bootstrap." in client.get(RESULTS).text
    assert "with bootstrap intervals" in client.get(REPORT).text
    client.post(RESULTS, {"source": "real"})
    work_off_operations()
    page = client.get(REPORT).text
    assert (
        "with calibrated intervals" in page and "multivariate t" in page and "The bootstrap made" not in page
    )


@pytest.mark.slow
def test_an_audits_report_links_to_its_pairs(client):
    client.force_login(User.objects.create(username="ada", is_admin=True))
    study = make_audit(sample=4)
    assert "Run the audit" in client.get("/studies/audit/results/").text
    run_scripted(study)
    assert "See the results" in client.get("/studies/audit/run/").text
    client.post("/studies/audit/results/", {"source": ""})
    work_off_operations()
    assert "Up to date" in client.get("/studies/audit/results/").text
    assert "/studies/audit/pairs/" in client.get("/studies/audit/report/").text


def test_other_files_are_for_owners_and_uploads_for_nobody(study, client):
    upload, other = (store_file(study, "ids.csv", io.BytesIO(b"id")) for _ in range(2))
    other.operation = study.operations.create(key="one", kind="upload")
    other.save()
    urls = [upload.get_absolute_url(), other.get_absolute_url()]
    assert [client.get(url).status_code for url in urls] == [404, 403]
    Membership.objects.update(role="owner")
    assert [client.get(url).status_code for url in urls] == [404, 200]


@pytest.mark.slow
def test_the_overview_calls_the_results_ready_only_while_a_report_is_stored(study, client):
    def shown():
        stage = client.get("/studies/small/").context["stages"][-1]
        return stage.detail, stage.done

    rate(ann := person(study, "ann"))
    rate(person(study, "bob"))
    rate(person(study, "cat", "pilot"))
    Study.objects.update(state="closed", frozen_at=timezone.now())
    for source, expected in [("pilot", ("Not built", False)), ("real", ("Ready", True))]:
        client.post(RESULTS, {"source": source})
        work_off_operations()
        assert shown() == expected
    withdraw(ann)
    assert shown() == ("Erased after a withdrawal", False)
    assert "erased because a participant withdrew. Build it again" in client.get("/studies/small/").text
