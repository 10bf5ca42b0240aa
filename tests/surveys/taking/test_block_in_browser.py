import json
from urllib.parse import urlsplit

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


def store_as_before_the_upgrade(page, given, **differences):
    """Leave the draft that release 0.1.0 would have stored for these answers."""
    shown = {"path": urlsplit(page.url).path, "step": "3", "chat": page.locator(".chat").text_content()}
    path, step, chat = (shown | differences).values()
    unprefixed = [(name.removeprefix("step3-"), value) for name, value in given.items()]
    draft = {
        "page": json.dumps([path, step, [" ".join(chat.split())]]),
        "answers": [(name, value) for name, value in unprefixed if name != "shown"],
    }
    page.evaluate("sessionStorage.clear()")
    page.evaluate("draft => sessionStorage.setItem('evenhand-draft', draft)", json.dumps(draft))


def test_unsent_answers_outlast_the_upgrade_but_only_on_their_own_page(page, study):
    study.participants.update(behaviour_recorded=False)  # Release 0.1.0 asked nobody for that.
    page.reload()
    answer(page)
    given = answers(page)
    store_as_before_the_upgrade(page, given)
    for _ in range(2):
        page.reload()
        assert answers(page) == given
    for difference in ({"path": "/s/town/another/"}, {"step": "2"}, {"chat": "Another response"}):
        store_as_before_the_upgrade(page, given, **difference)
        page.reload()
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
