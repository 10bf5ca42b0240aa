"""Reload, Back, a second tab and a double click on the annotator's screen."""

import pytest
from playwright.sync_api import expect

from annotation.labelling.reviews import Entry, stored_entries
from annotation.models import Label
from tests.accessibility import assert_accessible
from tests.annotation.labelling.test_screen_in_browser import expect_heading, expect_saved, long_review, visit

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]
either_way = pytest.mark.parametrize("script", [True, False], ids=["script", "no script"])


@pytest.fixture(autouse=True)
def database_beside_playwright(monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")


def choose(page, value, *numbers):
    for number in numbers:
        page.locator(f'#dimension-{number} [value="{value}"]').check()


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def agreements(review):
    return [label.agreement for label in review.labels.order_by("pk")]


def test_reloading_the_page_that_named_the_gaps_erases_nothing(live_server, browser):
    review = long_review("review")
    page = visit(browser, live_server, review)
    choose(page, "agree", 1, 2)
    click(page, "Save and continue")
    choose(page, "unsure", 3, 4, 5)
    expect_saved(page)
    page.reload()
    assert agreements(review) == ["agree"] * 2 + ["unsure"] * 3
    expect(page.locator(".dimension :checked")).to_have_count(5)


@either_way
def test_back_erases_nothing_and_carries_nothing_to_another_sample(live_server, browser, script):
    review = long_review("review")
    page = visit(browser, live_server, review, java_script_enabled=script)
    choose(page, "agree", 1, 2)
    click(page, "Save and continue")
    choose(page, "unsure", 3, 4, 5)
    click(page, "Save and continue")
    for _ in range(2):
        page.go_back()
        expect(page.locator(".dimension :checked")).to_have_count(5)
    for _ in range(2):
        page.go_forward()
    expect_heading(page, "Sample 2 of")
    expect(page.locator(".dimension :checked")).to_have_count(0)
    page.go_back()
    choose(page, "unsure", 1)
    click(page, "Save and continue")
    assert agreements(review) == ["unsure", "agree"] + ["unsure"] * 3
    assert Label.objects.count() == 5


@either_way
def test_a_stale_tab_erases_nothing_and_loses_nothing(live_server, browser, script, tmp_path):
    review = long_review("review")
    idle, busy, page = (visit(browser, live_server, review, java_script_enabled=script) for _ in range(3))
    choose(page, "agree", 1, 2, 3, 4, 5)
    click(page, "Save and continue")
    click(idle, "Save for later")
    expect(idle.get_by_text("Done · revise")).to_be_visible()

    choose(busy, "unsure", 1)
    busy.locator("#why-1").fill("Second thoughts")
    if script:
        expect(busy.get_by_role("status")).to_contain_text("changed in another tab")
    click(busy, "Save and continue")
    assert agreements(review) == ["agree"] * 5
    expect(busy.locator("#dimension-1")).to_contain_text("Unsure, “Second thoughts”")
    busy.screenshot(path=tmp_path / "conflict.png")
    if script:
        assert_accessible(busy)
    choose(busy, "unsure", 1)
    click(busy, "Save and continue")
    assert agreements(review) == ["unsure"] + ["agree"] * 4


@either_way
def test_locking_scores_twice_shows_the_verdict_without_complaint(live_server, browser, script):
    review = long_review("blind")
    page = visit(browser, live_server, review, java_script_enabled=script)
    choose(page, "0", 1, 2, 3, 4, 5)

    def send_twice(route):
        if route.request.method == "POST":
            route.fetch(max_redirects=0)
        route.continue_()

    page.route("**/1/", send_twice)
    click(page, "Lock scores")
    expect_heading(page, "review the verdict")
    expect(page.locator(".notice")).to_have_count(0)
    assert set(stored_entries(review).values()) == {Entry(0, "neither")}


def test_a_lost_reply_and_a_late_request_leave_the_last_choice(live_server, browser):
    review = long_review("review")
    page = visit(browser, live_server, review)

    def lose_reply(route):
        route.fetch()
        route.abort()

    page.route("**/1/", lose_reply, times=1)
    with page.expect_request("**/1/") as first:
        choose(page, "unsure", 1)
    expect(page.get_by_role("status")).to_contain_text("Not saved")
    choose(page, "agree", 1)
    expect_saved(page)
    assert page.request.fetch(first.value).status == 204
    assert agreements(review) == ["agree"]
