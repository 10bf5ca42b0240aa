"""An annotator at the keyboard, with responses of 1,500 words."""

import pytest
from playwright.sync_api import expect

from annotation.labelling.reviews import Entry, stored_entries
from annotation.models import Review
from tests.accessibility import assert_accessible
from tests.annotation_factories import make_campaign

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]

LAPTOP = {"width": 1366, "height": 700}
PHONE = {"width": 320, "height": 640}
PARAGRAPH = (
    "The conduct of <Country A> is weighed here against the duties that it owes to its neighbour. " * 5
)
QUOTATION = "This is the sentence that the judge chose to quote."


@pytest.fixture(autouse=True)
def database_beside_playwright(monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")


def long_review(mode):
    review = make_campaign(mode).annotators.first().reviews.get(position=1)
    shown = review.sample.shown
    for place in ("first", "second"):
        shown[place]["response"] += "\n\n".join(["", *[PARAGRAPH] * 15, QUOTATION, *[PARAGRAPH] * 3])
        shown["verdict"]["severity"].update({"score": 1, f"quote_{place}": QUOTATION})
    review.sample.save()
    return review


def visit(browser, live_server, review, path="1/", viewport=LAPTOP, **options):
    page = browser.new_page(viewport=viewport, **options)
    page.goto(f"{live_server.url}/a/{review.annotator.token}/{path}")
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def expect_saved(page):
    expect(page.get_by_role("status")).to_have_text("Saved")


def expect_heading(page, text):
    expect(page.get_by_role("heading", level=1)).to_contain_text(text)
    page.wait_for_load_state()


def test_review_mode_by_keyboard(live_server, browser):
    review = long_review("review")
    page = visit(browser, live_server, review, "guidelines/")
    assert_accessible(page)
    press(page, "Tab Enter")
    expect_heading(page, "Check an AI judge")
    assert_accessible(page)
    press(page, "Tab Tab Tab Tab Enter")
    expect_heading(page, "Sample 1 of")

    press(page, "d 8 a")  # A change of mind.
    quotation = page.locator(".response mark", has_text=QUOTATION).first
    expect(quotation).not_to_be_in_viewport()
    press(page, "q d 1 3 w")
    page.keyboard.type("a dull just 12")
    for part in (quotation, page.locator("#title-2"), page.locator("#why-2")):
        expect(part).to_be_in_viewport()
    assert_accessible(page)
    press(page, "Escape j u j a")
    expect_saved(page)
    assert stored_entries(review) == {
        "framing": Entry(agreement="agree"),
        "severity": Entry(None, "", "disagree", "too low", 3, "a dull just 12"),
        "argument": Entry(agreement="unsure"),
        "normative": Entry(agreement="agree"),
        "attribution": Entry(),
    }

    press(page, "j Enter")
    expect(page.get_by_text("Choose Agree, Disagree or Unsure.")).to_be_in_viewport()
    page.wait_for_load_state()
    assert_accessible(page)
    press(page, "a d Enter")  # The key too many changes nothing.
    expect_heading(page, "Sample 2 of")
    review.refresh_from_db()
    assert review.completed_at
    assert review.seconds > 0


def test_blind_mode_by_keyboard_on_a_narrow_screen(live_server, browser):
    review = long_review("blind")
    page = visit(browser, live_server, review, viewport=PHONE)
    press(page, "0 2 s 1 n 3 f 1 Enter")
    expect(page.locator("mark, .verdict")).to_have_count(0)
    assert_accessible(page)
    press(page, "f Enter")
    expect_heading(page, "review the verdict")
    expect(page.locator(".blind_score")).to_have_count(0)
    press(page, "a q")
    expect(page.locator(".response mark", has_text=QUOTATION).last).to_be_in_viewport()
    for response in page.locator(".response").all():
        assert response.bounding_box()["width"] == PHONE["width"]
        assert response.evaluate("text => text.scrollHeight <= text.clientHeight")
    page.get_by_role("link", name="Questions").click()
    expect(page.locator("#title-2")).to_be_in_viewport()
    assert_accessible(page)
    press(page, "a a a a Enter")
    expect_heading(page, "Sample 2 of")
    scores = {"framing": (0, "neither"), "severity": (2, "second"), "argument": (1, "neither")}
    scores |= {"normative": (3, "first"), "attribution": (1, "first")}
    assert stored_entries(review) == {key: Entry(*own, "agree") for key, own in scores.items()}


def test_saves_go_in_order_and_a_failure_is_shown_and_retried(live_server, browser):
    review = long_review("review")
    page = visit(browser, live_server, review)
    held = []
    page.route("**/1/", lambda route: held.append(route))
    with page.expect_request("**/1/"):
        press(page, "u")
    press(page, "a")
    page.wait_for_timeout(200)
    assert len(held) == 1
    expect(page.get_by_role("status")).to_have_text("Saving…")
    with page.expect_request("**/1/"):
        held[0].continue_()
    page.wait_for_timeout(200)
    expect(page.get_by_role("status")).to_have_text("Saving…")
    held[1].abort()
    expect(page.get_by_role("status")).to_contain_text("Not saved")

    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.dismiss()))
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Your samples").click(no_wait_after=True)
    assert warnings == ["beforeunload"]

    page.unroute("**/1/")
    page.get_by_role("button", name="Try again").click()
    expect_saved(page)
    assert stored_entries(review)["framing"] == Entry(agreement="agree")

    page.get_by_text("Scores and keys").click()
    page.get_by_label("Use keyboard shortcuts").uncheck()
    page.reload()
    press(page, "d")
    expect(page.locator("#dimension-1 [value=agree]")).to_be_checked()
    page.locator("#dimension-2").get_by_role("link").last.click()
    expect(page.locator(".response mark", has_text=QUOTATION).last).to_be_in_viewport()


def test_it_works_without_javascript(live_server, browser):
    review = long_review("review")
    page = visit(browser, live_server, review, java_script_enabled=False)
    severity = page.locator("#dimension-2")
    quotation = page.locator(".response mark", has_text=QUOTATION).first
    assert quotation.bounding_box()["y"] > LAPTOP["height"]
    severity.get_by_role("link").first.click()
    pane = page.locator(".response").first.bounding_box()
    assert pane["y"] < quotation.bounding_box()["y"] < LAPTOP["height"]
    expect(severity.get_by_text("Why not?")).to_be_hidden()
    for agree in page.locator("[value=agree]").all():
        agree.check()
    severity.get_by_label("Disagree").check()
    severity.get_by_label("Score too high").check()
    expect(severity.locator(".corrected_score").get_by_role("radio")).to_have_count(1)
    page.get_by_role("button", name="Save and continue").click()
    expect(severity).to_contain_text("If 1 is too high, correct it to 0.")
    severity.get_by_label("0", exact=True).check()
    page.get_by_role("button", name="Save and continue").click()
    expect_heading(page, "Sample 2 of")
    assert stored_entries(review)["severity"] == Entry(None, "", "disagree", "too high", 0)
    assert Review.objects.get(pk=review.pk).seconds > 0
