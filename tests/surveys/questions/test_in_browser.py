import pytest
from playwright.sync_api import expect

from surveys.models import Answer
from tests.accessibility import assert_accessible
from tests.factories import make_study
from tests.surveys.questions.examples import QUESTIONS

pytestmark = pytest.mark.browser


def test_sliders_follow_ups_and_the_draft(live_server, db, arrive, browser, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    make_study(questions=QUESTIONS)
    page = browser.new_page(viewport={"width": 320, "height": 640})
    page.goto(live_server.url + arrive().advance_to("Some questions").url)
    why, slider, box = page.get_by_label("Why that one?"), page.get_by_role("slider"), page.locator(".short")

    expect(why).to_be_hidden()
    page.locator("#a1 .other input").fill("Fir")
    assert page.locator("#a1 .other input").bounding_box()["height"] >= 44
    why.fill("Habit")
    slider.first.click()
    expect(box.first).to_have_value("50")
    slider.first.press("ArrowRight")
    box.last.fill("٧٥")
    expect(slider.last).to_have_value("75")
    page.get_by_role("button", name="Clear").last.click()
    for option in ("Radio", "None of these", "Papers"):
        page.get_by_label(option).check()

    page.reload()
    expect(why).to_have_value("Habit")
    expect(slider.first).to_have_value("51")
    assert_accessible(page)
    with page.expect_navigation():
        page.get_by_role("button", name="Continue").click()
    page.close()
    assert list(Answer.objects.order_by("pk").values_list("part", "answer", "text")) == [
        ("", "(other)", "Fir"),
        ("", "", "Habit"),
        *[("Ash", "51", ""), ("Birch", "", "")],
        *[("Radio", "no", ""), ("Papers", "yes", ""), ("(other)", "no", ""), ("(none)", "no", "")],
    ]
