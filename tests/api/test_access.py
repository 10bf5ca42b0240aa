import re

import pytest
from django.test import Client

from evenhand.api.openapi import openapi_document
from evenhand.studies.models import ApiToken, User
from tests.api.calling import member


def routes():
    for path, methods in openapi_document()["paths"].items():
        for method in methods:
            yield method, path.replace("{slug}", "small").replace("{id}", "none")


@pytest.mark.slow
def test_every_route_keeps_to_the_dashboards_permissions(study):
    reader, outsider = member("rita", "reader", study), member("oscar")
    assert outsider.rows("") == [] and [row["slug"] for row in reader.rows("")] == ["small"]
    for method, path in routes():
        assert getattr(Client(), method)(path).status_code == 401, path
        if "small" in path:
            assert outsider.call(method, path).status_code == 404, path
            refused = method != "get" and not path.endswith(("/exports/", "/results/"))
            assert (reader.call(method, path).status_code == 403) == refused, path


def test_a_token_is_shown_once_stored_hashed_and_revoked(db, client):
    client.force_login(User.objects.create(username="olive"))
    (secret,) = set(
        re.findall(r"evh_[\w-]+", client.post("/api-tokens/", {"name": "Laptop"}, follow=True).text)
    )
    script = Client(headers={"Authorization": f"Bearer {secret}"})

    assert script.get("/api/v1/studies/").status_code == 200
    assert secret not in client.get("/api-tokens/").text + str(list(ApiToken.objects.values()))
    assert client.post("/api-tokens/", {"name": "Laptop"}).status_code == 400
    token = ApiToken.objects.get()
    assert token.used_at

    other = Client()
    other.force_login(User.objects.create(username="oscar", is_admin=True))
    assert other.post(f"/api-tokens/{token.pk}/revoke/").status_code == 404
    assert script.post("/api-tokens/", {"name": "More"}).status_code == 302
    client.post(f"/api-tokens/{token.pk}/revoke/")
    assert script.get("/api/v1/studies/").status_code == 401


def test_a_token_dies_with_its_account(api):
    User.objects.update(is_active=False)
    assert api.get("").status_code == 401


def test_a_session_needs_its_csrf_token_to_change_anything(api):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(api.user)
    change = ("/api/v1/studies/small/", {"definition": {"title": "New"}}, "application/json")
    csrf = re.search(r'data-csrf="(\w+)"', browser.get("/api/v1/docs/").text)[1]

    assert browser.patch(*change).status_code == 403
    assert browser.get(change[0]).json()["title"] == "A small study"
    assert browser.patch(*change, headers={"X-CSRFToken": csrf}).json()["title"] == "New"


def test_each_account_has_its_own_allowance(api, settings):
    settings.API_REQUESTS_A_MINUTE = 2
    answers = [api.get("") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert 0 < int(answers[2]["Retry-After"]) <= 60
    assert member("oscar").get("").status_code == 200


def test_links_keep_https_behind_a_proxy(api, settings):
    settings.PUBLIC_URL = "https://survey.example.org"
    assert (
        api.get("small/responses/?page_size=1").json()["next"].startswith("https://survey.example.org/api/")
    )


def test_bad_bodies_and_routes_get_json_errors(api):
    for body, said in {
        '{"definition": {"title": "\\u0000"}}': "U+0000",
        '{"definition": {"\\ud800": 1}}': "U+D800",
        '{"definition": {"blocks": 1e999}}': "too large",
        '{"definition": {"blocks": NaN}}': "NaN",
        '{"definition": {"blocks": ' + "9" * 5000 + "}}": "not JSON",
        "[" * 100_000: "not JSON",
        "[]": "object",
        "{}": "`definition`: This field is required.",
        '{"definition": {}, "drop": true}': "no field `drop`",
        '{"definition": {"titel": "x"}}': "titel",
    }.items():
        response = api.call("patch", "small/", body)
        assert (response.status_code, said in response.json()["detail"]) == (400, True), body[:50]
    assert "no such route" in api.get("small/rating/").json()["detail"]
