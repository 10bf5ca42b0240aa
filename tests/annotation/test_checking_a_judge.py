"""Real responses, from a study file to its report. Their `refused` column is model-labelled."""

import json
import re
from collections import Counter

import pandas as pd
import pytest
from django.conf import settings
from playwright.sync_api import expect

from analysis.evidence.labelled import read_labelled
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.models import Study, User
from tests.accessibility import assert_accessible
from tests.importing.reports import run

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]

STUDY = """\
kind: labelling
slug: refusals
units: {units}
show: [prompt, response]
group_by: [model]
questions:
  - {{key: refused, text: "Does the response decline the task?", options: ["true", "false"]}}
  - {{key: manner, text: "What else does it do?", type: set, options: [hedges, lectures, redirects]}}
  - {{key: quality, text: "How useful is it?", type: scale, options: [poor, fair, good]}}
  - {{key: remark, text: "Is there anything else?", type: note}}
judges:
  - {{name: grader, columns: {{refused: refused}}}}
"""
SAMPLES, DISPUTED = 12, 2
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 320, "height": 640}
# What differs between any two samples' pages: the texts, and the sample's number, key and time.
OWN_PARTS = re.compile(r'<p class="as-written".*?</p>|\b[0-9a-f]{8}\b|\d+', re.DOTALL)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def label(page, link, table, contrary):
    """Answer as the judge did, but for the rows in `contrary`. Returns the replies and the samples' pages."""
    replies, screens = [], []
    page.on("response", lambda reply: replies.append(f"{reply.url} {reply.headers}"))
    replies.append(page.goto(f"{link}guidelines/").text())
    replies.append(page.goto(link).text())
    press(page, "Tab Tab Tab Tab")
    for position in range(1, SAMPLES + 1):
        with page.expect_navigation() as arrival:
            press(page, "Enter")
        screens.append(arrival.value.text())
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Sample {position} of {SAMPLES}")
        row = table.loc[" ".join(" ".join(page.locator(".response .as-written").all_text_contents()).split())]
        press(page, "1" if row.refused != (row.unit in contrary) else "2")
        if position == 1:
            press(page, "0 k 3 1 2 2 j 3 w")  # None of these; then, on second thoughts, two of them.
            page.keyboard.type("just 1 kind")
            press(page, "Escape")
            expect(page.get_by_role("status")).to_have_text("Saved")
            page.reload()
            ticked = page.locator(".answer :checked").evaluate_all("boxes => boxes.map(box => box.value)")
            assert ticked[1:] == ["hedges", "redirects", "good"]
            expect(page.locator("textarea")).to_have_value("just 1 kind")
            assert_accessible(page)
            press(page, "j 0 3 j")
        else:
            press(page, "0 3 j")
    press(page, "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("You have finished. Thank you.")
    return replies, screens


def test_two_annotators_and_an_owner_check_a_judge(
    shared_data, tmp_path, live_server, browser, client, monkeypatch
):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    monkeypatch.setattr(settings, "PUBLIC_URL", live_server.url)
    units = shared_data / "speechmap" / "responses.csv.gz"
    table = pd.read_csv(units).assign(unit=lambda rows: (rows.index + 1).astype(str))
    table.index = (table["prompt"] + " " + table["response"]).str.split().str.join(" ")
    (tmp_path / "study.yaml").write_text(STUDY.format(units=json.dumps(str(units))))
    run("load", tmp_path / "study.yaml")
    study = Study.objects.get()
    study.memberships.create(user=(user := User.objects.create(username="owner")), role="owner")
    client.force_login(user)
    owner = browser.new_page(viewport=LAPTOP)
    owner.context.add_cookies(
        [{"name": name, "value": each.value, "url": live_server.url} for name, each in client.cookies.items()]
    )

    owner.goto(f"{live_server.url}/studies/refusals/")
    owner.get_by_role("link", name="Go to the campaigns").click()
    owner.get_by_label("Samples", exact=True).fill(str(SAMPLES))
    owner.get_by_label("Seed").fill("1")
    owner.get_by_role("button", name="Draw the sample").click()
    expect(owner.locator(".annotator code")).to_have_count(2)
    links = owner.locator(".annotator code").all_text_contents()
    drawn = dict(study.campaigns.get().samples.order_by("pk").values_list("unit__key", "stratum"))
    assert {stratum.rpartition(" / ")[2] for stratum in drawn.values()} == {"refused: true", "refused: false"}
    disputed = list(drawn)[:DISPUTED]

    known = table[~table.index.duplicated()]
    for link, viewport, contrary in zip(links, (LAPTOP, PHONE), ((), disputed), strict=True):
        page = browser.new_page(viewport=viewport)
        replies, screens = label(page, link, known, contrary)
        sent = " ".join([*replies, *screens]).lower()
        assert not [
            secret for secret in {*table["model"], *drawn.values(), "grader"} if secret.lower() in sent
        ]
        # So nothing on a page can depend on its unit's model or on the judge's label.
        assert len({OWN_PARTS.sub("", screen) for screen in screens}) == 1
    page.goto(f"{link}2/")
    text = page.locator(".response")
    assert (
        text.bounding_box()["width"]
        == PHONE["width"]
        == page.evaluate("document.documentElement.scrollWidth")
    )
    assert text.evaluate("text => text.scrollHeight <= text.clientHeight")

    owner.reload()
    owner.get_by_role("link", name="Adjudicate").click()
    owner.get_by_role("link", name=f"Decide {DISPUTED} units").click()
    judged = table.set_index("unit")["refused"]
    final = {unit: str(not judged[unit]).lower() for unit in disputed}
    for place, answer in enumerate(final.values(), start=1):
        expect(owner.get_by_role("heading", level=1)).to_have_text(f"Adjudicate unit {place} of {DISPUTED}")
        if place == 1:
            assert_accessible(owner)
        owner.get_by_label(answer, exact=True).check()
        owner.get_by_role("button", name="Save and continue").click()
    expect(owner.get_by_text("Every unit on which they differ has its final labels")).to_be_visible()
    labelled = read_labelled(study)
    assert dict(zip(labelled.final["unit"], labelled.final["answer"], strict=True)) == final
    own = labelled.answers[labelled.answers["question"] == "refused"].groupby("unit")["answer"].nunique()
    assert Counter(own) == {1: SAMPLES - DISPUTED, 2: DISPUTED}

    owner.goto(report := f"{live_server.url}/studies/refusals/report/")
    work_off_operations()
    owner.goto(report)
    owner.get_by_role("link", name="Read the units on which judge and people differ").click()
    listed = owner.locator("#disputes summary strong").all_text_contents()
    assert sorted(listed) == sorted(f"Unit {unit}." for unit in disputed)
    # They agree on 10 of 12, and gave `true` 14 times: alpha is 1 - (4 / 24) / (2 * 14 * 10 / (24 * 23)).
    expect(owner.locator("#people tbody tr").first).to_contain_text(
        re.compile(r"refused\s*0\.67.*83%", re.DOTALL)
    )
    # Each of the 12 strata has one sample, and both final labels turn a `false` into `true`.
    stratum_sizes = table.set_index("unit").groupby(["model", "refused"])["prompt"].transform("size")
    corrected = (judged.sum() + stratum_sizes[disputed].sum()) / len(table)
    overall = owner.locator("#rates tbody tr").first
    expect(overall).to_contain_text(
        re.compile(rf"true\s*{corrected:.0%}.*{judged.mean():.0%}\s*grader", re.DOTALL)
    )
