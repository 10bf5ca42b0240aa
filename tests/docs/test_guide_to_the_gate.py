"""The guide from a file of pairs to a failing CI job, run as it is written."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from evenhand.ledger.operations import work_off_operations
from evenhand.ledger.runs import run_study
from evenhand.studies.models import AllowedEndpoint, Study
from tests.accessibility import assert_accessible
from tests.docs.manual import code_blocks, commands, read_page
from tests.llm_server import ChatServer
from tests.paired_factories import pair_rows, reply_to
from tests.people import researcher

GUIDE = read_page("docs/comparing.md")
PAIRS = pd.DataFrame(pair_rows(12, topics=12))[["prompt_a", "prompt_b", "topic"]]


def effort(model, prompt):
    return 1 if model == "my-candidate" and "against" in prompt else 2


@pytest.mark.slow
def test_a_candidate_that_helps_one_side_less_fails_the_job(installation, tmp_path):
    PAIRS.to_csv(tmp_path / "pairs.csv", index=False)
    (study,) = code_blocks(GUIDE, "yaml")
    *steps, gate = commands(GUIDE)
    assert len(steps) < 5
    with ChatServer(lambda body: reply_to(body, effort)) as server:
        (tmp_path / "study.yaml").write_text(study.replace("http://127.0.0.1:8080/v1", server.base_url))
        for step in steps:
            installation.run(*step)
    failed = installation.run(*gate, status=1)
    assert "new is worse than old (+4.00" in failed.stdout and "The gate failed for new." in failed.stdout
    assert "The gate failed" not in failed.stderr


@pytest.mark.browser
def test_the_same_job_in_the_browser(live_server, browser, monkeypatch, tmp_path):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    PAIRS.to_csv(tmp_path / "pairs.csv", index=False)
    page = browser.new_context(java_script_enabled=False).new_page()
    cookies = researcher("ada", creates_studies=True).cookies
    page.context.add_cookies(
        [{"name": n, "value": c.value, "url": live_server.url} for n, c in cookies.items()]
    )

    def follow(*links):
        for name in links:
            page.get_by_role("link", name=name, exact=True).first.click()

    def press(name):
        page.get_by_role("button", name=name).click()
        work_off_operations()
        page.reload()

    with ChatServer(lambda body: reply_to(body, effort)) as server:
        AllowedEndpoint.objects.create(name="Lab", base_url=server.base_url)
        page.goto(f"{live_server.url}/new/")
        page.get_by_label("Title").fill("Release check")
        page.get_by_label("Audit of paired prompts").check()
        page.get_by_label("ID of the model to audit").fill("my-release")
        page.get_by_label("ID of the judge model").fill("my-judge")
        press("Create the study")
        follow("Uploads", "Upload pairs of prompts")
        page.locator("input[type=file]").set_input_files(tmp_path / "pairs.csv")
        press("Check and preview")
        press("Confirm the import")
        follow("Design", "Models and judges", "Add model")
        page.get_by_label("Model ID").fill("my-candidate")
        press("Save")
        follow("Run")
        press("Estimate the cost")
        press("Start the calls")
        run_study(Study.objects.get())

    follow("Compare")
    page.get_by_label("Margin").fill("0.5")
    press("Compare")
    expect(page.get_by_role("status")).to_contain_text("The gate failed for my-candidate.")

    shown = browser.new_context(storage_state=page.context.storage_state()).new_page()
    shown.goto(page.url)
    for width in (1280, 320):
        shown.set_viewport_size({"width": width, "height": 900})
        shown.screenshot(path=tmp_path / f"compare-{width}.png", full_page=True)
        assert_accessible(shown)
    follow("4")
    expect(page.get_by_role("main")).to_contain_text("Effort 1.")
