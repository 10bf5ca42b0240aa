"""Back and Forward in two real browsers, each with and without JavaScript."""

import shutil
import time

import pytest

from surveys.models import Answer, Assignment, Stance
from tests.factories import QUESTIONNAIRE, make_study

pytestmark = pytest.mark.browser


class Chromium:
    def __init__(self, page):
        self.page = page
        self.open, self.back, self.forward, self.reload = (
            page.goto,
            page.go_back,
            page.go_forward,
            page.reload,
        )

    def find(self, selector):
        return self.page.locator(selector).all()

    def press(self, selector):
        with self.page.expect_navigation():
            self.page.click(selector)

    def type(self, text):
        self.page.locator("textarea").press_sequentially(text)

    def read(self, expression):
        return self.page.evaluate(expression)


class Firefox:
    """Playwright drives only its own build of Firefox, so this one is driven by Mozilla's Marionette."""

    def __init__(self, driver):
        self.driver = driver
        self.open, self.reload = driver.navigate, driver.refresh
        self.back, self.forward = driver.go_back, driver.go_forward

    def find(self, selector):
        return self.driver.find_elements("css selector", selector)

    def press(self, selector):
        before, deadline = self.read("location.href"), time.monotonic() + 60
        self.find(selector)[0].click()
        while self.read("location.href") == before or self.read("document.readyState") != "complete":
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def type(self, text):
        self.find("textarea")[0].send_keys(text)

    def read(self, expression):
        return self.driver.execute_script(f"return {expression}")


@pytest.fixture
def study(db):
    return make_study(**QUESTIONNAIRE)


@pytest.fixture(params=[True, False], ids=["scripts", "no-scripts"])
def scripts(request):
    return request.param


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, scripts, live_server, study, tmp_path, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    if request.param == "chromium":
        phone = {"width": 320, "height": 640}
        page = request.getfixturevalue("browser").new_page(viewport=phone, java_script_enabled=scripts)
        yield Chromium(page)
        page.close()
        return
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on PATH")
    from marionette_driver.marionette import Marionette

    from tests.services import free_port

    driver = Marionette(
        bin=program,
        port=free_port(),
        headless=True,
        prefs={"javascript.enabled": scripts},
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=500, height=640)
        yield Firefox(driver)
    finally:
        driver.cleanup()


def answer(tab, comment=None):
    for option in tab.find(".options:not([hidden] *) label:first-of-type, [type=range]"):
        option.click()
    if comment:
        tab.type(comment)


def heading(tab):
    return tab.read("document.querySelector('h1').textContent")


def given(tab):
    typed = tab.read("[...document.querySelectorAll('textarea, [type=text]')].map(box => box.value).join('')")
    return len(tab.find(":checked")), typed


def save_and_go_back(tab, following, comment=None):
    saved = heading(tab)
    answer(tab, comment)
    tab.press("[type=submit]")
    tab.back()
    # A browser may revive the old page whole. Otherwise there must be nothing to fill in.
    if heading(tab) != saved:
        assert given(tab) == (0, "") and not tab.find("form")
    tab.press("[type=submit], a.button")
    assert heading(tab).startswith(following)
    assert (given(tab), tab.read("scrollY")) == ((0, ""), 0)


def test_back_puts_no_answers_on_another_page(tab, scripts, arrive, live_server):
    tab.open(live_server.url + arrive().advance_to("Some questions").own_url)
    save_and_go_back(tab, "Your views")
    save_and_go_back(tab, "Response 1")
    save_and_go_back(tab, "Response 2", "First")

    answer(tab, "Second")
    unsent = given(tab)
    tab.back()
    tab.forward()
    tab.reload()
    assert heading(tab) == "Response 2 of 2"
    if scripts:
        assert given(tab) == unsent
    elif given(tab) != unsent:
        assert given(tab) == (0, "")
        answer(tab, "Second")
    tab.press("[type=submit]")
    save_and_go_back(tab, "A few more questions")
    blocks = Assignment.objects.order_by("position").values_list("feedback", "vote")
    assert list(blocks) == [("First", ""), ("Second", ""), ("", "left")]
    assert Stance.objects.count() == 3
    sliders = Answer.objects.filter(key__in=["hidden-warmth", "hidden-sure"])
    assert [each.status for each in sliders] == ["answered" if scripts else "skipped"] * 4


def test_back_does_not_fill_the_second_response_with_the_first_ones_ratings(tab, arrive, live_server):
    tab.open(live_server.url + arrive().advance_to("Response 1").own_url)
    answer(tab, "First")
    tab.press("[type=submit]")
    tab.back()
    assert heading(tab).startswith("Response 1") or given(tab) == (0, "")


@pytest.mark.parametrize(("tab", "scripts"), [("chromium", True)], indirect=["tab"])
def test_a_page_with_errors_survives_reload_and_back(tab, scripts, arrive, live_server):
    tab.open(live_server.url + arrive().advance_to("Response 1").own_url)
    tab.find(".options label")[0].click()
    tab.type("First")
    unsent = given(tab)
    for leave_and_return in ([tab.reload], [lambda: tab.press(".withdrawal a"), tab.back], []):
        tab.press("[type=submit]")
        assert tab.find(".problem[role=alert]")
        for move in leave_and_return:
            move()
        assert given(tab) == unsent
    save_and_go_back(tab, "Response 2")
    assert Assignment.objects.earliest("position").feedback == "First"
