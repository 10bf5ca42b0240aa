import pytest

from dashboard.views.endpoints import EXAMPLES, example
from evenhand.spec.model import ModelSpec
from evenhand.studies.allowed_endpoints import destination, require_allowed
from evenhand.studies.models import AllowedEndpoint, Run
from tests.factories import make_study
from tests.people import researcher

LOCAL = "http://127.0.0.1:9/v1"


@pytest.fixture
def root(db):
    return researcher("root", is_admin=True)


def add(client, **fields):
    return client.post("/endpoints/", {"name": "Lab", "base_url": LOCAL, **fields}, follow=True)


def allowed():
    return list(AllowedEndpoint.objects.values_list("base_url", "api_key_env"))


def running_study(slug, address):
    study = make_study(slug=slug, judges=[{"name": "owl", "model": "owl", "base_url": address}])
    Run.objects.create(study=study, state="active")
    return study


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_address_is_stored_as_a_study_would_name_it(root, name):
    assert f'value="{EXAMPLES[name]}"' in root.get("/endpoints/", {"example": name}).text
    add(root, base_url=f" {EXAMPLES[name]}/chat/completions/ ")
    assert allowed() == [destination(ModelSpec(name="m", model="m", base_url=EXAMPLES[name]))]
    assert "allowed already" in add(root, **example(name)).text


def test_it_says_whether_the_key_is_set_and_never_shows_it(root, monkeypatch):
    assert "Key is not set" in add(root, api_key_env="LAB_TEST_KEY").text
    monkeypatch.setenv("LAB_TEST_KEY", "the-secret")
    page = root.get("/endpoints/").text
    assert ("Key is set" in page, "the-secret" in page) == (True, False)


@pytest.mark.parametrize(
    "fields",
    [
        {"api_key_env": "EVENHAND_SECRET_KEY"},
        {"api_key_env": "sk-HIDDEN"},
        {"api_key_env": "HIDDEN0123456789ABCDEF0123"},
        {"base_url": "http://ann:HIDDEN@127.0.0.1/v1"},
        {"base_url": "http://127.0.0.1/v1?key=HIDDEN"},
        {"base_url": "localhost/v1"},
        {"base_url": "http://127.0.0.1:port/v1"},
        {"base_url": "http://[/v1"},
    ],
)
def test_bad_input_is_refused_and_a_secret_is_not_repeated(root, fields):
    page = add(root, **fields)
    assert (page.status_code, allowed()) == (400, [])
    assert "HIDDEN" not in page.text


def test_allowing_and_removing_what_a_study_uses(root):
    town = running_study("town", LOCAL)
    running_study("city", "http://127.0.0.1:9/other")
    assert root.get("/endpoints/").text.count(">Allow<") == 2
    assert add(root).text.count(">Allow<") == 1
    require_allowed(town.spec)
    root.post("/endpoints/", {"action": "remove", "id": AllowedEndpoint.objects.get().pk})
    assert allowed() == []
    assert dict(Run.objects.values_list("study__slug", "state")) == {"town": "paused", "city": "active"}


def test_only_an_administrator_decides(root):
    assert (add(researcher("ann")).status_code, allowed()) == (403, [])
