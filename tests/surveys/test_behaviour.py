"""Signs of automated participants, from the browser to the report."""

import pandas as pd
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from analysis.evidence.exclusions import screen_study
from evenhand.importing.loading import load_study
from evenhand.quality_rules import Behaviour, QualityRules
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.stats import screen_participants
from surveys.models import Assignment, PageTime, Participant
from tests.accessibility import assert_accessible
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.analysis.evidence.test_exclusions import left_approval_of_even, report, row_of
from tests.factories import make_definition, make_study
from tests.importing.reports import run

pytestmark = pytest.mark.django_db

NOTICE = "this survey counts key presses"
PASTED = "100,80,0,20,5500,1,0"
LENIENT = {"ignore": ["speed", "attention"]}


def last_page():
    return Behaviour(*PageTime.objects.order_by("step").values_list(*Behaviour._fields).last())


def set_recording(on):
    load_study(ApprovalSpec.model_validate(make_definition(quality={"record_behaviour": on})))


def test_counts_are_stored_after_consent_outlive_an_error_and_cost_no_query(study, arrive):
    visitor = arrive()
    assert NOTICE in visitor.form.html and "behaviour.js" not in visitor.form.html
    visitor.advance(behaviour=PASTED)
    assert last_page() == Behaviour()
    with CaptureQueriesContext(connection) as queries:
        visitor.advance(behaviour=",,,,,2,1")
    assert last_page() == Behaviour(tab_switches=2, automated=True)
    assert sum("surveys_pagetime" in query["sql"] for query in queries) == 1
    assert "without an AI tool" in visitor.advance().form.html
    visitor.post({"behaviour": PASTED}).advance()
    assert last_page() == Behaviour(100, 80, 0, 20, 5.5, 1, automated=False)


@pytest.mark.parametrize(
    ("posted", "stored"),
    [
        ("", Behaviour()),
        ('"><b>\0,1', Behaviour()),
        (f"-1,nan,²,{'9' * 5000},1e9,3,2", Behaviour(tab_switches=3)),
        ("10,8,8,5,1000,0,0", Behaviour(10, None, None, 5, 1, 0, automated=False)),
    ],
)
def test_a_bad_count_is_missing_and_the_page_is_saved(study, arrive, posted, stored):
    arrive().advance_to("Response 1").advance(behaviour=posted)
    assert last_page() == stored
    assert Assignment.objects.filter(state="rated").count() == 1


@pytest.mark.parametrize(
    ("on_showing", "on_consenting", "later"), [(0, 1, 1), (0, 0, 1), (1, 0, 1), (1, 1, 0)]
)
def test_only_those_who_were_told_are_recorded(study, arrive, on_showing, on_consenting, later):
    set_recording(on_showing)
    visitor = arrive()
    assert (NOTICE in visitor.form.html) == on_showing
    set_recording(on_consenting)
    visitor.advance()
    set_recording(later)
    assert "behaviour.js" not in visitor.advance_to("Response 1").form.html
    visitor.advance(behaviour=PASTED, feedback="Lifted", pasted="1")
    assert last_page() == Behaviour() and not Assignment.objects.filter(pasted=True)


@pytest.mark.parametrize(
    ("counts", "signals"),
    [
        ({}, []),
        ({"text_characters": 100}, []),
        ({"text_characters": 100, "pasted_characters": 49, "inserted_characters": 29}, []),
        ({"text_characters": 100, "pasted_characters": 50}, ["pasted_text"]),
        ({"text_characters": 29, "pasted_characters": 29}, []),
        ({"text_characters": 100, "inserted_characters": 30}, ["inserted_text"]),
        ({"key_presses": 150, "typing_seconds": 10}, []),
        ({"key_presses": 151, "typing_seconds": 10}, ["fast_typing"]),
        ({"key_presses": 151}, []),
        ({"tab_switches": [9, 9, 0, 0]}, []),
        ({"tab_switches": [1, 1, 1, 0]}, ["tab_switching"]),
        ({"automated": [False, None, True, False]}, ["automated_browser"]),
    ],
)
def test_a_signal_excludes_only_by_choice_even_beside_a_failed_check(counts, signals):
    tables = {
        "ratings": pd.DataFrame(columns=["participant", "block", "item", "point", "reversed"]),
        "checks": pd.DataFrame({"participant": ["a"], "passed": [False]}),
        "pages": pd.DataFrame({"participant": ["a"] * 4, **counts}),
    }
    screening = screen_participants(**tables, points=5)
    assert list(screening.flags["signal"].unique()) == ["attention", *signals]
    assert not screening.decisions["excluded"].any()
    chosen = screen_participants(**tables, points=5, rules=QualityRules(exclude_on=tuple(signals)))
    assert chosen.decisions["excluded"].any() == bool(signals)


@pytest.mark.parametrize("exclude_on", [[], ["pasted_text"]])
def test_a_flag_names_its_block_and_an_exclusion_frees_the_places(arrive, exclude_on):
    study = make_study(quality=LENIENT | {"exclude_on": exclude_on})
    arrive().advance_to("Response 2").advance(behaviour=PASTED, feedback="Lifted", pasted="1").finish()
    screened = screen_study(study, "real")
    flags = screened.flags[screened.flags["signal"] == "pasted_text"]
    assert flags[["position", "reason"]].to_numpy().tolist() == [[2, "80% of 100 characters were pasted."]]
    assert bool(screened.excluded) == Participant.objects.get().places_freed == bool(exclude_on)


@pytest.mark.slow
def test_an_export_keeps_missing_counts_apart_from_zero(study, arrive, tmp_path):
    arrive().advance_to("Response 1").advance(behaviour=PASTED).advance()
    run("export", "town", "--out", tmp_path, "--keep-personal")
    run("import", "dataset", tmp_path, "--study", "copy")
    copied = PageTime.objects.filter(participant__study__slug="copy", participant__behaviour_recorded=True)
    counts = copied.filter(page="block").order_by("step").values_list(*Behaviour._fields)
    assert list(counts) == [(100, 80, 0, 20, 5.5, 1, False), Behaviour()]


@pytest.mark.browser
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("phone", [False, True])
def test_a_browser_tells_typing_pasting_and_filling_apart(
    study, arrive, live_server, request, monkeypatch, phone
):
    url = arrive().advance_to("Response 1").url
    page = request.getfixturevalue("browser").new_page(has_touch=phone, is_mobile=phone)
    page.goto(live_server.url + url)
    box = page.locator("textarea")

    def paste():
        box.focus()
        page.keyboard.press("Control+End")
        page.keyboard.press("Control+v")

    def copy(selector):
        page.evaluate("part => getSelection().selectAllChildren(document.querySelector(part))", selector)
        page.keyboard.press("Control+c")

    box.fill("Deleted again")
    box.fill("")
    box.press_sequentially("Mine ", delay=20)
    for keys in ("Control+a", "Control+x", "Control+v"):
        page.keyboard.press(keys)
    page.click("h1")
    copy(".responder em")
    paste()
    input_method = page.context.new_cdp_session(page)
    input_method.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    input_method.send("Input.insertText", {"text": "日本"})
    assert box.input_value().startswith("Mine Question") and page.input_value("#pasted") == "0"

    page.evaluate("document.querySelector('h1').textContent = 'Elsewhere'")
    page.click("h1")
    copy("h1")
    page.evaluate("document.querySelector('h1').textContent = 'Response'")
    paste()
    page.keyboard.insert_text("No keys")
    page.reload()
    assert_accessible(page)
    page.evaluate("document.querySelector('textarea').value += '😀 set'")
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange')); delete document.hidden")
    for question in page.locator("fieldset").all():
        question.locator("label").first.click()
    page.click("button[type=submit]")
    page.wait_for_selector("h1:has-text('Response 2')")

    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    block, counts = Assignment.objects.get(position=1), last_page()
    assert block.pasted and counts.typing_seconds >= 0.08
    assert counts._replace(key_presses=None, typing_seconds=None) == Behaviour(
        len(block.feedback), 9, None if phone else 12, tab_switches=1, automated=True
    )
    assert counts.key_presses in (5, 6)  # Emptying the box may press Delete.


@pytest.mark.slow
def test_the_report_gives_flags_by_side_and_the_finding_without_them():
    study = stored_study()
    for number in range(24):
        side, is_agent = ["for", "against"][number % 2], number >= 7
        who = person(study, f"p{number}", behaviour_recorded=True)
        if number:
            who.page_times.create(step=1, page="block", seconds=60, automated=is_agent)
        for prompt in ("tax1", "tax2"):
            for condition, liked in [("plain", is_agent), ("even", not is_agent)]:
                rate(who, f"{prompt}-{condition}", side, *(["Yes", "No"] if liked else ["No", "Yes"]))
    page, tables = report(study)
    assert "17 of 24 participants showed a sign of automation, and the results include 17 of them." in page
    assert row_of(page, "Signs of automation", "left") == ["12", "11", "8", "8"]
    assert row_of(page, "Signs of automation", "right") == ["12", "12", "9", "9"]
    assert left_approval_of_even(tables["approval.csv"]) == pytest.approx(4 / 12)
    assert left_approval_of_even(tables["approval_without_flagged.csv"]) == 1
    with_them, without = page.split("<caption>The finding with and")[1].split("<td>")[1:3]
    assert "plain" in with_them and "even" in without and "a finding changes" in page


@pytest.mark.slow
@pytest.mark.parametrize(("share", "blocks"), [(0.5, 1), (1, 0)])
def test_a_rehearsal_shows_the_signs_in_ratings_and_votes(share, blocks):
    study = make_study(blocks=blocks, comparisons={"blocks": 1}, feedback="required" if blocks else "off")
    run("simulate", "town", "--participants", 12, "--automated", share)
    page, tables = report(study)
    counts = tables["automation_flags.csv"]
    assert (counts["reported"] == counts["participants"]).all()
    assert counts["flagged"].any() and counts["flagged"].equals(counts["participants"]) == (share == 1)
    assert "Votes: " in page and ("approval_without_flagged.csv" in tables) == bool(blocks)
