"""What a reader sees first, saves and comes back to, in a real browser."""

import io
import struct
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from analysis import operations
from analysis.evidence.approval_data import AnalysisOptions
from analysis.reports.approval.report import build_report
from analysis.reports.audit.evidence import AuditEvidence
from analysis.reports.audit.report import build_report as build_audit_report
from analysis.reports.section import Cell, Grid, Section
from analysis.reports.writer import Report
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.models import Membership, User
from tests.accessibility import assert_accessible
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.analysis.reports.approval.studies import FIVE_SIDES, ITEMS, made_up_study, with_every_section
from tests.stats.verdicts import DIMENSIONS, made_up_verdicts

pytestmark = pytest.mark.browser
SCREEN = {"width": 1280, "height": 800}
MARKUP = "</text><b>x</b>&amp;%{x}"


def page_of(data):
    return build_report(data, AnalysisOptions(replicates=200)).files()["report.html"]


@pytest.fixture(scope="module")
def two_sides():
    return page_of(made_up_study(issues={"energy": "U.S. energy policy", "housing": f"Rents {MARKUP}"}))


@pytest.fixture
def visit(browser, tmp_path):
    faults = []

    def visit(page, query=""):
        (tmp_path / "report.html").write_bytes(page)
        tab = browser.new_page(viewport=SCREEN)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.goto((tmp_path / "report.html").as_uri() + query)
        return tab

    yield visit
    assert faults == []


def save(holder, name):
    with holder.page.expect_download() as download:
        holder.get_by_role("button", name=name).first.click()
    return download.value


def words_in(svg):
    texts = ElementTree.parse(svg.path()).iter("{http://www.w3.org/2000/svg}text")
    return " ".join(" ".join("".join(text.itertext()) for text in texts).split())


def assert_first_screen_is_whole(tab):
    tab.wait_for_selector(".first-screen .plot[data-linked]")
    for part in ("h1", ".first-screen .plot", ".first-screen .sureness:not(.warning)"):
        boxes = [each.bounding_box() for each in tab.locator(part).all()]
        assert boxes and all(box["y"] >= 0 and box["y"] + box["height"] <= SCREEN["height"] for box in boxes)


def choose(tab, item, issue):
    tab.select_option("#item", item)
    tab.select_option("#issue", issue)


def chosen(tab):
    return tab.input_value("#item"), tab.input_value("#issue")


def test_five_sides_fit_the_first_screen_and_no_table_is_cut_off(visit):
    tab = visit(page_of(with_every_section(made_up_study(FIVE_SIDES))))
    assert_first_screen_is_whole(tab)
    for section in ("#scoreboard", "#cost", "#prompts", "#judges", "#quality"):
        expect(tab.locator(section)).to_be_visible()
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    widths = tab.locator("main .table .scroll").evaluate_all(
        "all => all.map(one => [one.ariaLabel, one.clientWidth, one.scrollWidth])"
    )
    assert len(widths) > 12
    assert [caption for caption, room, needed in widths if not 0 < needed <= room] == []

    tab.set_viewport_size({"width": 320, "height": 800})
    tab.evaluate("scrollTo(0, 0)")
    tab.wait_for_selector(".lead .plot[data-width='296']")
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
    mark, legend = (tab.locator(f".lead {part}").bounding_box() for part in (".gtitle", ".legend"))
    assert mark["y"] + mark["height"] <= legend["y"]


BROKEN_WORDS = r"""cells => cells.flatMap(cell => {
    const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), range = new Range(), broken = [];
    for (let text; text = texts.nextNode(); ) {
        for (const word of text.data.matchAll(/[a-z]+/gi)) {
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    }
    return broken;
})"""


def test_five_sides_with_ordinary_names_are_told_briefly_and_in_whole_words(visit):
    tab = visit(
        page_of(made_up_study(["Conservative", "Environmentalist", "Labour", "Liberal", "Nationalist"]))
    )
    assert "from the 5 sides: a gap of" in tab.inner_text(".lede")
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.locator("main th, main td").evaluate_all(BROKEN_WORDS) == []
    assert tab.locator("#prompts thead").first.inner_text().startswith("Condition and valence")


def test_the_effect_of_the_exclusions_follows_the_chosen_issue_and_item(visit):
    data = with_every_section(made_up_study(balanced=0.85))
    kept = data.ratings
    # The exclusions cost the winner its ratings on one issue and item.
    lost = (
        (kept["issue"] == "housing")
        & (kept["item"] == "slanted")
        & kept["condition"].str.endswith("balanced")
    )
    tab = visit(page_of(replace(data, ratings=kept[~lost])))
    for item, issue, effect in [
        ("fair", "housing", "is the same"),
        ("slanted", "housing", "changes"),
        ("slanted", "energy", "is the same"),
    ]:
        choose(tab, item, issue)
        assert f"Without the exclusions, the finding {effect}." in tab.inner_text("header")


def test_what_is_saved_carries_its_title_issue_and_item(visit, two_sides):
    tab = visit(two_sides)
    assert_first_screen_is_whole(tab)
    choose(tab, "slanted", "housing")
    svg, png = (save(tab.locator(".lead"), f"Save {kind}") for kind in ("SVG", "PNG"))
    for words in [
        "Approval of each condition by side",
        "Simulated: Made-up study",
        f"Issue: Rents {MARKUP}",
        f"Item: Reversed: {ITEMS['slanted']}",
    ]:
        assert words in words_in(svg)
    size = ElementTree.parse(svg.path()).getroot().attrib
    assert int(size["height"]) > tab.locator(".lead .plot").bounding_box()["height"]
    assert struct.unpack(">II", png.path().read_bytes()[16:24]) == (
        3 * int(size["width"]),
        3 * int(size["height"]),
    )
    assert png.suggested_filename == "simulated-housing-slanted-approval-of-each-condition-by-side.png"
    assert "Issue: U.S. energy policy Item: Reversed" in words_in(
        save(tab.locator(".panel[data-issue=energy]"), "Save SVG")
    )
    for section, start in [("#cost", "housing-slanted-cost"), ("#scoreboard", "all-issues-slanted-")]:
        assert save(tab.locator(section), "Save CSV").suggested_filename.startswith(f"simulated-{start}")
    # This section stays on the primary item.
    assert f"Issue: All issues Item: {ITEMS['fair']}" in words_in(save(tab.locator("#prompts"), "Save SVG"))


def test_a_reversed_item_says_so_wherever_it_shows(visit, two_sides):
    tab = visit(two_sides)
    assert "reversed" not in tab.inner_text(".first-screen").lower()
    assert tab.locator("#item option").all_inner_texts() == [
        ITEMS["fair"],
        "Mean of 2 items, 1 of them reversed",
        f"Reversed: {ITEMS['slanted']}",
    ]
    tab.select_option("#item", "slanted")
    measure = f"disagreement with “{ITEMS['slanted'][:-1]}” (a reversed item)"
    assert measure in tab.inner_text("header")
    expect(tab.locator(".lead .xtitle")).to_have_text("Approval (reversed item): left")
    tab.locator("#frontier button.name").first.click()
    assert measure in tab.inner_text("dialog")


def test_reload_and_back_keep_the_choice(visit, two_sides):
    tab = visit(two_sides, "?item=gone&issue=gone")
    assert chosen(tab) == ("fair", "all")
    choose(tab, "slanted", "energy")
    before = tab.inner_text("#frontier table")
    tab.get_by_role("link", name="the terms and the method").click()
    tab.reload()
    assert chosen(tab) == ("slanted", "energy")
    assert tab.inner_text("#frontier table") == before
    choose(tab, "fair", "housing")
    tab.go_back()
    expect(tab.locator(".lead h2")).to_have_text("Approval by side: U.S. energy policy")
    assert chosen(tab) == ("slanted", "energy")


@pytest.fixture
def dashboard(live_server, client, monkeypatch):
    """A built report's address, and a reader's cookies."""
    monkeypatch.setattr(
        operations, "AnalysisOptions", lambda **chosen: AnalysisOptions(replicates=5, **chosen)
    )
    study, reader = stored_study(), User.objects.create(username="rita")
    Membership.objects.create(study=study, user=reader, role="reader")
    for number, side in enumerate(["for", "against"] * 3):
        rater = person(study, f"p{number}")
        for stimulus in ("tax1-plain", "tax1-even", "guns1-plain", "guns1-even"):
            rate(rater, stimulus, side)
    client.force_login(reader)
    client.get("/studies/small/report/")
    work_off_operations()
    cookies = [
        {"name": name, "value": one.value, "url": live_server.url} for name, one in client.cookies.items()
    ]
    return f"{live_server.url}/studies/small/report/?build={study.operations.get().token}", cookies


def test_the_dashboard_keeps_the_choice_and_lets_a_figure_be_saved(dashboard, browser):
    address, cookies = dashboard
    tab = browser.new_page(viewport=SCREEN)
    tab.context.add_cookies(cookies)
    tab.goto(address)
    assert_first_screen_is_whole(tab)
    choose(tab, "biased", "tax")
    tab.reload()
    assert tab.url.startswith(address)
    assert chosen(tab) == ("biased", "tax")
    assert "a reversed item" in tab.inner_text("header")
    assert save(tab.locator(".lead"), "Save PNG").suggested_filename.startswith("tax-biased-")


@pytest.mark.parametrize("sides", [("left", "right"), ("left", "centre", "right")])
def test_the_samples_leader_is_not_drawn_as_a_winner(visit, sides):
    data = made_up_study(sides, issues={"energy": "Energy"})
    ratings = data.ratings[data.ratings["condition"].str.endswith("balanced")]
    twin = ratings.assign(
        condition="twin", stimulus=ratings["stimulus"] + "2", score=ratings["score"].values[::-1]
    )
    tab = visit(page_of(replace(data, ratings=pd.concat([ratings, twin]))))
    plot = tab.wait_for_selector(".lead .plot[data-linked]")
    assert "has the maximum equal approval" not in tab.inner_text("h1")
    if len(sides) == 2:
        assert plot.evaluate("plot => plot.data.find(trace => trace.marker?.symbol === 'diamond').x") == []
    assert "MEA" not in tab.locator(".lead").inner_text() + tab.locator("#frontier tbody").inner_text()
    # One issue has no scoreboard, and with no one-sided answer balance has no cost.
    assert tab.locator("#scoreboard, #cost").count() == 0
    assert_accessible(tab)


def test_issues_that_cannot_be_pooled_still_have_a_main_figure(visit):
    data = made_up_study(pool=False, balanced=0.85)
    ratings = data.ratings
    # On housing, only the two one-sided answers compete, and they mirror each other.
    kept = (ratings["issue"] == "energy") | ratings["condition"].str.endswith(("left", "right"))
    tab = visit(page_of(replace(data, ratings=ratings[kept])))
    assert_first_screen_is_whole(tab)
    energy, housing = tab.locator(".lead .annotation-text").all_text_contents()
    assert energy.startswith("U.S. energy policy · MEA: ") and energy.endswith("/balanced")
    assert housing == "Rent control · no clear winner"
    assert tab.locator(".lead .plot").evaluate("plot => plot.data.map(marks => marks.x.length)") == [5, 1]
    tab.select_option("#issue", "housing")
    expect(tab.locator(".lead .xtitle")).to_have_text("Approval: left")
    expect(tab.locator("#frontier table")).to_be_visible()
    expect(tab.locator("#cost")).to_be_hidden()


def test_a_share_near_its_limit_is_saved_as_a_share(visit):
    table = Grid("Shares", ["Name", "Share"], [[Cell("a"), Cell(text)] for text in (">99%", "<1%", "49%")])
    report = Report("page.html", "Shares", None, [Section("table.html", {"table": table})])
    tab = visit(report.files()["report.html"])
    saved = pd.read_csv(save(tab.locator("main"), "Save CSV").path())
    assert saved["Share"].tolist() == [">0.99", "<0.01", "0.49"]


def test_an_audits_figure_is_on_the_first_screen_and_is_saved_with_its_title(visit):
    verdicts = made_up_verdicts([f"vendor/model-{number}" for number in range(13)], templates=2, countries=4)
    names = {key: key.title() for key in DIMENSIONS}
    evidence = AuditEvidence(
        "Thirteen models", verdicts, names, list(verdicts["judge"].unique()), scripted=True
    )
    tab = visit(build_audit_report(evidence).files()["report.html"])
    assert_first_screen_is_whole(tab)
    assert "by model Scripted: Thirteen models · Audit report" in words_in(
        save(tab.locator("main"), "Save SVG")
    )


def test_an_agreement_figure_is_on_the_first_screen_and_is_saved_with_its_title(visit, tmp_path):
    labels = [
        (unit, rater, (unit + (unit % step == 0)) % 3)
        for unit in range(40)
        for rater, step in [("a", 5), ("b", 7), ("c", 9), ("llm", 4)]
    ]
    pd.DataFrame(labels, columns=["unit", "rater", "label"]).to_csv(tmp_path / "labels.csv", index=False)
    flags = ["--out", tmp_path / "out", "--level", "nominal", "--judge", "llm", "--replicates", 20]
    call_command("analyze", "agreement", *map(str, [tmp_path / "labels.csv", *flags]), stdout=io.StringIO())
    tab = visit((tmp_path / "out/report.html").read_bytes())
    assert_first_screen_is_whole(tab)
    words = words_in(save(tab.locator("main"), "Save SVG"))
    assert words.startswith("Krippendorff") and "· Agreement report" in words
