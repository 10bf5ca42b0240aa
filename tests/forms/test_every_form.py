"""Every form, through a double submit, a reload, Back and a stale second tab, in a real browser."""

import secrets

import pytest
from django.template import engines
from django.template.loaders.filesystem import Loader

from surveys.taking.pages import PAGES
from tests.forms import annotation_cases, buttons, dashboard_cases, survey_cases, walking  # noqa: F401
from tests.forms.cases import CASES
from tests.people import researcher


@pytest.fixture
def walk(live_server, shared_browser, settings, monkeypatch):
    read, cache = Loader.get_contents, engines["django"].engine.template_loaders[0]
    monkeypatch.setattr(
        Loader, "get_contents", lambda self, origin: buttons.marked(origin.template_name, read(self, origin))
    )
    cache.reset()

    def walk(name):
        case, me = CASES[name], researcher("ada", is_admin=True, creates_studies=True)
        # Without JavaScript a form has no help: no draft, no autosave and no disabled button.
        context = shared_browser.new_context(java_script_enabled=False)
        context.set_default_timeout(20_000)
        if case.signed_in:
            session = settings.SESSION_COOKIE_NAME
            context.add_cookies(
                [{"name": session, "value": me.cookies[session].value, "url": live_server.url}]
            )
        return walking.walk(context, live_server.url, case.prepare(me))

    yield walk
    for context in shared_browser.contexts:
        context.close()
    cache.reset()


def test_no_form_is_left_out():
    assert {case.button for case in CASES.values()} == buttons.all_buttons()
    assert {f"survey-{page}" for page in PAGES} <= CASES.keys()


def test_a_new_form_is_noticed():
    page = '<form method="get"><button>Find</button></form><form method="post"><input type="submit"></form>'
    assert buttons.MARK.findall(buttons.marked("new.html", page)) == ["new:1"]


@pytest.mark.browser
@pytest.mark.parametrize("name", CASES)
def test_what_is_stored_is_what_one_sending_stores(walk, name):
    assert walk(name) == {}


@pytest.mark.browser
def test_the_walk_notices_a_form_that_is_carried_out_twice(walk, monkeypatch):
    monkeypatch.setattr("dashboard.access._key", lambda request: secrets.token_hex())
    assert "studies_invitation" in walk("invite")["double submit"]
