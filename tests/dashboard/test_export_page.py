import io
import re
import zipfile

import pytest

from evenhand.ledger.operations import work_off_operations
from evenhand.studies.models import Membership, User
from surveys.models import DemographicAnswer
from tests.analysis.evidence.rows import person, rate, stored_study

pytestmark = pytest.mark.django_db
PAGE = "/studies/small/export/"


@pytest.fixture
def study(client):
    study = stored_study()
    ann = person(study, "ann")
    rate(ann, feedback="Write to ann@example.org")
    DemographicAnswer.objects.create(participant=ann, key="job", answer="<b>Mayor</b>")
    reader = User.objects.create(username="rita")
    Membership.objects.create(study=study, user=reader, role="reader")
    client.force_login(reader)
    return study


def build(client, choices):
    assert "Building the dataset" in client.post(PAGE, choices, follow=True).text
    work_off_operations()
    return re.search(r'href="([^"]+)">Download the dataset', client.get(PAGE).text)[1]


@pytest.mark.slow
def test_a_member_downloads_a_screened_zip(study, client):
    response = client.get(build(client, {"format": "csv", "licence": "CC0-1.0", "creators": "Lab A; Lab B"}))
    assert response["Content-Disposition"] == 'attachment; filename="small-csv.zip"'
    archive = zipfile.ZipFile(io.BytesIO(response.getvalue()))
    listed = {line[66:] for line in archive.read("checksums.sha256").decode().splitlines()}
    assert set(archive.namelist()) == listed | {"checksums.sha256"}
    assert b"license: cc0-1.0" in archive.read("README.md") and b"Lab B" in archive.read("croissant.json")
    assert b"Write to [e-mail address removed]" in archive.read("free_text.csv")
    rate(person(study, "bob"))
    page = client.get(PAGE).text
    assert (
        "this older dataset" in page and "has arrived since this check" in page and "Up to date" not in page
    )


def test_the_page_reports_the_privacy_check_and_bad_choices(study, client):
    assert "Looking for personal details" in client.get(PAGE).text
    work_off_operations()
    page = client.get(PAGE).text
    assert (
        "free_text: 1 e-mail address." in page and "job: 1 answer suppressed" in page and "Mayor" not in page
    )
    for choices, problem in [
        ({"format": "pdf"}, "valid choice"),
        ({"format": "csv", "source": "pilot"}, "valid choice"),
        ({"format": "csv", "url": "x"}, "web address"),
    ]:
        response = client.post(PAGE, choices)
        assert response.status_code == 400 and problem in response.text


def test_only_members_get_the_page_or_the_data(study, client):
    client.force_login(User.objects.create(username="stranger"))
    assert [client.get(PAGE).status_code, client.post(PAGE, {"format": "csv"}).status_code] == [404, 404]
    client.logout()
    assert client.post(PAGE, {"format": "csv"}).status_code == 302


@pytest.mark.slow
def test_a_dataset_that_keeps_personal_details_is_for_owners(study, client):
    choices = {"format": "csv", "keep_personal": "on"}
    assert client.post(PAGE, choices).status_code == 403
    Membership.objects.update(role="owner")
    url = build(client, choices)
    assert b"ann@example.org" in zipfile.ZipFile(io.BytesIO(client.get(url).getvalue())).read("free_text.csv")
    Membership.objects.update(role="reader")
    assert client.get(url).status_code == 403 and url not in client.get(PAGE).text
