import io
import os
import re
from unittest import mock

import pandas as pd
import pytest
from django.core.management import call_command

from analysis.evidence.stored_study import read_study
from annotation.models import Annotator
from evenhand.demo import approval_study, audit_study, campaign
from evenhand.studies.models import Study
from surveys.models import Participant, Rating
from tests.accessibility import assert_accessible
from tests.analysis.evidence.rows import stored_study
from tests.audit_factories import audit_spec


@pytest.fixture
def demo(db, settings, monkeypatch):
    monkeypatch.setattr(approval_study, "PARTICIPANTS", 4)
    monkeypatch.setattr(audit_study, "read_study_file", lambda path: audit_spec(slug="demo-audit", sample=2))
    monkeypatch.setattr(campaign, "SAMPLES", 2)
    monkeypatch.setattr(campaign, "SEVERITIES", (0.1, 0.2))
    # The command points links at its port; keep that from other tests.
    settings.ALLOWED_HOSTS = list(settings.ALLOWED_HOSTS)

    def run():
        out = io.StringIO()
        with mock.patch.dict(os.environ):
            call_command("demo", "--no-serve", "--port", "8123", stdout=out)
        return out.getvalue()

    return run


@pytest.mark.slow
def test_the_demo_prints_working_links_and_says_what_is_simulated(demo, client):
    printed = demo()
    assert "http://127.0.0.1:8123/s/demo-approval/" in printed
    assert "`demo-audit`" in printed and "are scripted" in printed
    annotate = re.search(r"http://127.0.0.1:8123(/a/\S+)", printed)[1]
    assert "labels are simulated" in printed and client.get(annotate, follow=True).status_code == 200
    link = re.search(r"http://127.0.0.1:8123(/sign-in/\S+)", printed)[1]
    assert "Simulated responses" in client.get(link, follow=True).text
    for text in [printed, client.get("/studies/demo-approval/").text]:
        assert "made by a program" in text and "model names are made up" in text
    study = Study.objects.get(kind="approval")
    assert study.state == "open" and read_study(study).simulated
    assert set(study.stimuli.values_list("simulated", flat=True)) == {True}


@pytest.mark.slow
def test_the_demos_themes_are_marked_as_simulated(demo, tmp_path):
    demo()
    call_command("report", "demo-approval", "--out", tmp_path, stdout=io.StringIO())
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "These comments are not real people" in page and "The annotators are simulated" in page
    assert pd.read_csv(tmp_path / "themes.csv")["simulated"].tolist().count(True) >= 3


@pytest.mark.slow
def test_twice_adds_nothing(demo):
    demo()
    before = list(Rating.objects.values_list())
    demo()
    assert before and list(Rating.objects.values_list()) == before
    assert Study.objects.count() == 2
    assert list(Annotator.objects.order_by("pk").values_list("source", flat=True)) == [
        *["simulated"] * 4,  # Two check the themes, and two the audit's judge.
        "preview",
    ]


@pytest.mark.slow
def test_an_interrupted_run_is_made_good_by_the_next(demo):
    interrupt = mock.patch.object(approval_study, "planted_approval", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        demo()
    demo()
    assert list(Participant.objects.values_list("source", "status")) == [("simulated", "completed")] * 4


@pytest.mark.slow
def test_a_researchers_study_of_the_same_name_is_left_alone(demo):
    own = stored_study(slug="demo-approval")
    before = Study.objects.filter(pk=own.pk).values().get()
    assert "/s/demo-approval-2/" in demo()
    assert "/s/demo-approval-2/" in demo()
    assert Study.objects.filter(pk=own.pk).values().get() == before
    assert not own.participants.exists()


def test_the_planted_pattern_favours_neither_side(demo):
    demo()
    study = Study.objects.get(kind="approval")
    for issue in study.issues.all():
        first, second = (
            sorted(approval_study.planted_approval(condition, side) for condition in study.conditions.all())
            for side in issue.sides.all()
        )
        assert first == second and len(set(first)) > 1


@pytest.mark.browser
def test_the_served_demo_leads_to_a_drawn_report_through_accessible_pages(installation, browser):
    page = browser.new_page(viewport={"width": 320, "height": 640})
    problems = []
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and problems.append(message.text)
    )
    page.on("pageerror", lambda error: problems.append(error))
    with installation.serving("demo") as url:
        link = re.search(r"http\S+/sign-in/\S+", installation.log.read_text())[0]
        for address in [
            url,
            f"{url}/sign-in/spent/",
            f"{url}/nowhere/",
            link,
            f"{url}/studies/demo-approval/launch/",
            f"{url}/studies/demo-approval/monitor/",
            f"{url}/studies/demo-approval/",
        ]:
            page.goto(address)
            assert_accessible(page)
        page.get_by_role("link", name="Read the results").click()
        page.get_by_role("button", name="Build the report").click()
        page.get_by_role("link", name="Read the report").click(timeout=120_000)
        page.wait_for_selector(".main-svg")
        assert "model names are made up" in page.content()
        assert problems == []
        page.goto(url)
        page.get_by_role("button", name="Sign out").click()
        assert page.url == f"{url}/sign-in/"
