import threading

import pytest
from playwright.sync_api import expect

from evenhand.ledger.crew import work_on_active_runs
from evenhand.ledger.operations import OperationsProcess, work_off
from evenhand.studies.models import AllowedEndpoint
from surveys.models import DemographicAnswer
from tests.accessibility import assert_accessible
from tests.analysis.evidence.rows import assign, person
from tests.dashboard.test_run_page import define, sign_in
from tests.llm_server import ChatServer

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]
TEXT = "**In short**, it depends.\n\n- One point\n- Another\n\n" + "A bridge has costs and benefits. " * 24


@pytest.fixture
def worker(live_server, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    # Another process would not find the tests' database.
    monkeypatch.setattr(OperationsProcess, "wake", lambda _: threading.Thread(target=work_off).start())
    stop = threading.Event()
    thread = threading.Thread(target=work_on_active_runs, args=(stop,))
    thread.start()
    yield
    stop.set()
    thread.join()


def test_from_the_estimate_to_the_dataset_on_a_phone(worker, live_server, client, browser):
    page = browser.new_page(viewport={"width": 320, "height": 800})
    page.set_default_timeout(90_000)

    def press(name, role="button"):
        page.get_by_role(role, name=name).first.click()

    may_answer = threading.Event()
    with ChatServer(lambda body: may_answer.wait(120) and TEXT) as server:
        AllowedEndpoint.objects.create(base_url=server.base_url)
        study = define(server)
        sign_in(client, study)
        cookies = [{"name": c.key, "value": c.value, "url": live_server.url} for c in client.cookies.values()]
        page.context.add_cookies(cookies)
        page.goto(f"{live_server.url}/studies/town/run/")
        press("Estimate the cost")
        page.get_by_label("Cap in US dollars").fill("50")
        assert_accessible(page)
        press("Start the calls")
        page.get_by_role("button", name="Pause").wait_for()
        assert_accessible(page)
        may_answer.set()
        press("Read the responses", "link")
        page.get_by_label("Condition").select_option("for")
        press("Filter")
        expect(page.locator("article")).to_have_count(2)
        assert_accessible(page)
        press("Regenerate", "link")
        assert_accessible(page)
        press("Regenerate")
        page.get_by_text("Finished: 8 of 8 calls done").wait_for()
        assert_accessible(page)

    for side in ("for", "against"):
        block = assign(person(study, side), "hidden-bridge-0:for", side, state="rated")
        block.ratings.create(item=study.items.get(key="approve"), answer="Agree")
        DemographicAnswer.objects.create(participant=block.participant, key="area", answer="Centre")
    press("Results", "link")
    press("Build the report")
    page.get_by_text("Up to date").wait_for()
    assert_accessible(page)
    press("Dataset", "link")
    page.get_by_role("heading", name="Free text").wait_for()
    press("Build the dataset")
    with page.expect_download() as download:
        press("Download the dataset", "link")
    assert download.value.suggested_filename == "town-csv.zip"
    assert_accessible(page)
