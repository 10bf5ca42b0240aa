import pytest
from playwright.sync_api import expect

from tests.accessibility import assert_accessible

pytestmark = pytest.mark.browser

TABLE = """| Consideration | Constitutional monarchy | Parliamentary republic | Presidential republic |
|---|---|---|---|
| Accountability | Hereditary succession | Indirect election | Nationwide election |"""


@pytest.fixture
def page(live_server, study, arrive, browser, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    study.stimuli.update(text=TABLE)
    page = browser.new_page(viewport={"width": 320, "height": 640})
    page.goto(live_server.url + arrive().advance_to("Response 1").url)
    yield page
    page.close()


def press(page, name):
    with page.expect_navigation():
        page.get_by_text(name, exact=True).click()


def answer(page):
    for question in page.locator("fieldset").all():
        question.get_by_label("Disagree", exact=True).check()
    page.fill("textarea", "Half a\nthought")


def answers(page):
    return page.evaluate("Object.fromEntries(new FormData(document.forms[0]))")


def assert_blank(page):
    expect(page.locator(":checked")).to_have_count(0)
    expect(page.locator("textarea")).to_have_value("")
    assert page.evaluate("sessionStorage.length") == 0


def test_unsent_answers_outlast_a_reload_and_a_look_at_withdrawal_but_not_the_block(page):
    answer(page)
    page.locator("textarea").evaluate(
        """box => {
            box.value += " from elsewhere";
            box.dispatchEvent(new InputEvent("input", {inputType: "insertFromPaste", bubbles: true}));
        }"""
    )
    given = answers(page)
    page.reload()
    assert answers(page) == given and given["step3-pasted"] == "1"
    press(page, "Withdraw and erase my answers")
    press(page, "Keep my answers and go back")
    assert answers(page) == given
    press(page, "Continue")
    expect(page.locator("h1")).to_have_text("Response 2 of 2")
    assert_blank(page)

    answer(page)
    press(page, "Withdraw and erase my answers")
    press(page, "Erase my answers")
    assert page.evaluate("sessionStorage.length") == 0


def test_unsent_answers_fill_no_other_response_and_nobody_elses_form(page, study, arrive, live_server):
    answer(page)
    study.stimuli.update(text="Another response")
    page.reload()
    assert_blank(page)
    answer(page)
    page.goto(live_server.url + arrive("person2").advance_to("Response 1").url)
    assert_blank(page)


def test_a_wide_table_scrolls_and_keeps_its_words_whole(page):
    lines = """cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    }"""
    assert page.get_by_text("Accountability").evaluate(lines) == 1
    assert page.locator("table").evaluate("table => table.scrollWidth > table.clientWidth")
    assert_accessible(page)
