import io

import pytest
from django.test import Client

from evenhand.server.error_pages import last_seen
from evenhand.server.whole_requests import WholeRequests
from tests.factories import make_study
from tests.surveys.taking.test_saving import failing_on

pytestmark = pytest.mark.django_db
FRENCH = {"accept-language": "sw, zh-TW;q=0.9, fr-CH;q=0.8, de;q=0.5"}


@pytest.fixture
def client():
    make_study(language="de", wording={"not_found_heading": "Nanu <b>"})
    last_seen.clear()
    return Client(raise_request_exception=False, enforce_csrf_checks=True, headers=FRENCH)


def shows(response, status, language, heading):
    assert response.status_code == status
    assert f'<html lang="{language}"' in response.text and f"<h1>{heading}</h1>" in response.text


def test_a_wrong_address_is_in_the_studys_words_or_else_the_browsers(client):
    shows(client.get("/s/town/p/"), 404, "de", "Nanu &lt;b&gt;")
    for address in ("/s/tow/", "/s/", "/s/to%00wn/x"):
        shows(client.get(address), 404, "fr-ch", "Page introuvable")
    shows(client.get("/s/tow/", headers={"accept-language": "en, de;q=0.9"}), 404, "en", "Page not found")
    shows(client.get("/s/tow/", headers={"accept-language": "de;q=0"}), 404, "en", "Page not found")
    shows(client.get("/s/tow/", headers={"accept-language": '"><'}), 404, "en", "Page not found")
    assert 'dir="rtl"' in client.get("/s/tow/", headers={"accept-language": "ar"}).text
    shows(client.get("/nowhere/"), 404, "en", "Page not found")


def test_a_refused_request_is_in_the_studys_language(client, settings):
    shows(client.post("/s/town/"), 403, "de", "Diese Anfrage wurde nicht angenommen")
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 100
    page = client.post(client.get("/s/town/").url, {"step": "0" * 200})
    shows(page, 400, "de", "Diese Anfrage wurde nicht angenommen")


def test_a_fault_is_in_the_studys_language_with_the_database_down(client, monkeypatch):
    with failing_on("SELECT"):
        shows(client.get("/s/town/"), 503, "fr-ch", "Veuillez réessayer")  # It has not been shown yet.
    client.get("/s/town/?PROLIFIC_PID=a")
    monkeypatch.setattr("surveys.taking.views._find_study", lambda slug: 1 / 0)
    with failing_on("SELECT"):
        shows(client.get("/s/town/"), 500, "de", "Etwas ist schiefgelaufen")
        shows(client.get("/s/town/p/"), 404, "de", "Nanu &lt;b&gt;")


@pytest.mark.parametrize(("length", "status", "text"), [(10**9, "413", "zu lang"), (5, "400", "Gehen Sie")])
def test_the_web_server_refuses_in_the_studys_language(client, length, status, text):
    client.get("/s/town/")
    environ = {"PATH_INFO": "/s/town/p/x/", "wsgi.input": io.BytesIO(), "CONTENT_LENGTH": str(length)}
    started = []
    [page] = WholeRequests(None)(environ, lambda *start: started.extend(start))
    assert started[0].startswith(status) and started[1] == [("Content-Type", "text/html; charset=utf-8")]
    assert text in page.decode()
