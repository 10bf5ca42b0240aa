import pytest
from playwright.sync_api import expect

from evenhand.studies.models import AllowedEndpoint, Study, User
from tests.accessibility import assert_accessible

pytestmark = pytest.mark.browser


def test_a_starter_is_made_ones_own_on_a_phone_without_a_terminal(live_server, client, browser, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    AllowedEndpoint.objects.create(name="Lab", base_url="http://127.0.0.1:9/v1")
    client.force_login(User.objects.create(username="ada", creates_studies=True))
    page = browser.new_page(viewport={"width": 320, "height": 700})
    cookies = [{"name": name, "value": c.value, "url": live_server.url} for name, c in client.cookies.items()]
    page.context.add_cookies(cookies)

    page.goto(f"{live_server.url}/new/")
    page.get_by_label("Title").fill("Rents")
    assert_accessible(page)
    page.get_by_role("button", name="Create the study").click()
    assert_accessible(page)

    page.get_by_role("link", name="Issues and prompts").click()
    page.get_by_role("link", name="voting", exact=True).click()
    page.get_by_role("group", name="Side 3").get_by_label("Position").fill("It depends.")
    page.get_by_role("group", name="Prompt 3").get_by_label("Remove").check()
    page.get_by_label("Question").fill("")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Question: It is empty")
    assert_accessible(page)
    page.get_by_label("Question").fill("Must we\nvote?")
    page.get_by_role("button", name="Save").click()

    page.get_by_role("link", name="Back to the design").click()
    page.get_by_role("link", name="Models and conditions").click()
    page.get_by_role("link", name="Add model").click()
    page.get_by_label("Model ID").fill("lab/oak")
    page.get_by_label("Balanced").check()
    page.get_by_role("button", name="Save").click()
    assert_accessible(page)

    spec = Study.objects.get().spec
    assert (spec.issues[0].question, len(spec.prompts)) == ("Must we\nvote?", 2)
    assert [c.side or c.strategy for c in spec.conditions] == [
        "default",
        "for",
        "against",
        "side_3",
        "balanced",
    ]
