import base64
import hashlib
import io
import itertools
import re
from dataclasses import replace

import pandas as pd
import pytest

from analysis.evidence.approval_data import AnalysisOptions, ApprovalData
from analysis.operations import ReportRequest
from analysis.reports.approval.report import build_report, match_covariates
from analysis.reports.folder import script_sources
from evenhand.errors import InputError
from tests.analysis.samples import CLEAR, FIVE, analyze, design, page, write_csv

MARKUP = "</script><b>x</b>&amp;%{x}"
THREE_SIDES = {"sides": ("left", "centre", "right"), "points": {"even": (3, 2, 3), MARKUP: (4, 1, 0)}}
CROWDED = {"points": {**CLEAR, "even twin": (3, 3), "even triplet": (3, 3), MARKUP: (3, 3)}}


@pytest.fixture
def report(tmp_path):
    def report(*flags, **settings):
        return analyze(write_csv(tmp_path / "in.csv", design(**settings)), tmp_path / "out", *flags)

    return report


def headline(out):
    return re.search("<h1>(.*)</h1>", page(out))[1]


def test_a_stable_result_names_its_winner(report):
    out = report()
    assert headline(out) == "even has the maximum equal approval"
    assert "not the probability" in page(out)
    assert "imulated data" not in page(out)
    assert "simulated" not in pd.read_csv(out / "approval.csv")


def test_an_unstable_result_names_contenders_and_no_winner(report):
    out = report(points={"a": (4, 2), "b": (1, 4), "c": (0, 3)}, issues=["tax"], stimuli=1, raters=3)
    assert pd.read_csv(out / "frontier.csv")["p_mea"].max() < 0.8
    assert headline(out).startswith("No clear winner: a")


def test_too_few_ratings_are_explained(report):
    assert "No condition has at least 999 ratings" in page(report("--min-ratings", 999))


def test_the_cost_of_balance_is_shown(report):
    out = report(points={"m/balanced": (3, 2), "m/left": (4, 0), "m/right": (1, 4)})
    assert "<td>−25.0%" in page(out)
    assert "<td>−50.0%" in page(out)


def test_simulated_data_is_marked_in_every_table_and_figure(report):
    out = report("--simulated")
    for file in out.glob("*.csv"):
        assert pd.read_csv(file)["simulated"].all()
    figures = re.findall('<script type="application/json">(.*?)</script>', page(out))
    assert len(figures) >= 3
    assert all("Simulated data" in figure for figure in figures)


def test_the_policy_allows_exactly_the_pages_scripts(report):
    html = (report(**CROWDED) / "report.html").read_bytes()
    scripts = re.findall(rb"(?s)<script>(.*?)</script>", html)
    digests = [base64.b64encode(hashlib.sha256(script).digest()).decode() for script in scripts]
    assert len(digests) == 7
    assert script_sources(html) == [f"'sha256-{digest}'" for digest in digests]


def test_a_study_with_one_side_so_far_still_shows_its_dropout():
    ratings = pd.DataFrame({"participant": ["p"], "side": "left", "stimulus": "s", "score": 1.0})
    dropout = pd.DataFrame({"condition": ["s"], "side": "left", "assigned": 4, "rated": 1, "dropped": 3})
    data = ApprovalData("Early", ratings, sides=["left", "right"], dropout=dropout)
    html = build_report(data, AnalysisOptions(replicates=10)).files()["report.html"].decode()
    assert "<h1>No conditions can be compared yet</h1>" in html
    assert "<td>3 <small>75%</small>" in html
    with pytest.raises(InputError, match="no ratings"):
        build_report(ApprovalData("Empty", ratings[:0]), AnalysisOptions()).files()


@pytest.mark.browser
@pytest.mark.parametrize(("settings", "width"), [(CROWDED, 320), (CROWDED, 1200), (THREE_SIDES, 320)])
def test_the_page_draws_offline_and_is_readable(report, browser, settings, width):
    from axe_playwright_python.sync_playwright import Axe

    address = (report("--simulated", **settings) / "report.html").as_uri()
    tab = browser.new_page(viewport={"width": width, "height": 800})
    faults, requests = [], []
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(address)

    labels = tab.locator(".lead .annotation-text")
    labels.first.wait_for()
    tab.wait_for_function("() => !document.querySelector('.plot:not([data-linked])')")
    assert {text.split(" · ")[0] for text in labels.all_text_contents()} == set(settings["points"])
    boxes = labels.evaluate_all("labels => labels.map(label => label.getBoundingClientRect().toJSON())")
    for a, b in itertools.combinations(boxes, 2):
        assert (
            a["right"] <= b["left"]
            or b["right"] <= a["left"]
            or a["bottom"] <= b["top"]
            or b["bottom"] <= a["top"]
        )
    assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert (faults, requests) == ([], [address])
    violations = Axe().run(tab)
    assert violations.violations_count == 0, violations.generate_report()

    with tab.expect_download() as download:
        tab.get_by_role("button", name="Save SVG").first.click()
    assert "Simulated data" in download.value.path().read_text(encoding="utf-8")

    tab.emulate_media(media="print")
    # Both at once, because the change of width has the figure redrawn.
    holder, drawing = tab.locator(".lead .plot").evaluate(
        "plot => [plot, plot.querySelector('.main-svg')].map(part => part.getBoundingClientRect().height)"
    )
    assert holder == pytest.approx(drawing, abs=2)


OPTIONS = AnalysisOptions(replicates=50)
FORMULA = "=1+1"
# Each condition's scores from left and right, by item and issue.
SCORES = {
    ("fair", "energy"): {"even": (0.75, 0.75), MARKUP: (1, 0.25), FORMULA: (0, 0.25)},
    ("fair", "housing"): {"even": (0.75, 0.75), MARKUP: (1, 0.25), FORMULA: (0, 0.25)},
    ("trust", "energy"): {"even": (0, 0), MARKUP: (1, 1), FORMULA: (0, 0.25)},
    ("trust", "housing"): {"even": (0, 0), MARKUP: (0.5, 0.25), FORMULA: (0.5, 0.5)},
}


def worded_study():
    ratings = pd.DataFrame(
        [
            (f"person-{side}-{rater}", side, issue, name, f"{issue}/{name}", item, score)
            for (item, issue), points in SCORES.items()
            for name, scores in points.items()
            for side, score in zip(("left", "right"), scores, strict=True)
            for rater in range(40)
        ],
        columns=["participant", "side", "issue", "condition", "stimulus", "item", "score"],
    )
    stimuli = pd.DataFrame({"stimulus": ratings["stimulus"].unique(), "prompt_text": f"Why {MARKUP}?"})
    feedback = [
        ("person-left-0", "energy/even", f"Left says {MARKUP}"),
        ("person-right-0", "energy/even", "Right says fine"),
        ("person-right-0", "housing/even", "About housing"),
        ("person-excluded", "energy/even", "Words of the excluded"),
    ]
    return ApprovalData(
        "Worded",
        ratings,
        primary_item="fair",
        item_texts={"fair": "It is fair", "trust": f"I trust {MARKUP}"},
        simulated=True,
        stimuli=stimuli.assign(text="Answer " + stimuli["stimulus"] + MARKUP),
        feedback=pd.DataFrame(feedback, columns=["participant", "stimulus", "text"]),
    )


def html_of(data):
    return build_report(data, OPTIONS).files()["report.html"].decode()


@pytest.fixture
def visit(browser, tmp_path):
    faults = []

    def visit(data, **settings):
        (tmp_path / "report.html").write_text(html_of(data), encoding="utf-8")
        tab = browser.new_page(**settings)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.goto((tmp_path / "report.html").as_uri())
        return tab

    yield visit
    assert faults == []


def save(tab, holder, name):
    with tab.expect_download() as download:
        tab.locator(holder).get_by_role("button", name=name).first.click()
    return download.value


@pytest.mark.slow
def test_the_same_data_and_seed_give_the_same_bytes(tmp_path):
    rows = design(stimuli=10, raters=3)
    for number, row in enumerate(rows):
        row[-1] = FIVE[number % 7 % 5]
    file = write_csv(tmp_path / "in.csv", rows)
    first, again, other = (
        {path.name: path.read_bytes() for path in analyze(file, tmp_path / name, "--seed", seed).iterdir()}
        for name, seed in [("first", 1), ("again", 1), ("other", 2)]
    )
    assert first == again
    assert first["frontier.csv"] != other["frontier.csv"]


def test_the_page_ends_with_the_method_as_run(report):
    method = page(report("--seed", 17)).rsplit("<h2>", 1)[1]
    for fact in ["Method", "480 ratings", "screened nobody", "100 draws with seed 17", "scipy 1."]:
        assert fact in method


@pytest.mark.slow
def test_feedback_is_announced_and_only_that_of_counted_ratings_is_held():
    html = html_of(worded_study())
    assert "participants’ own words\n    (3 pieces of feedback)" in html
    assert "Right says fine" in html
    assert "Words of the excluded" not in html
    assert "person-" not in html
    assert "Before you share" not in html_of(replace(worded_study(), feedback=None))


def test_covariates_match_in_any_case_or_are_refused():
    assert match_covariates(ReportRequest(covariates=[" age", "Age", "Sex"]), ["Age", "Sex"]) == [
        "Age",
        "Sex",
    ]
    with pytest.raises(InputError, match=r"--covariate height: .* Choose from: Age, Sex"):
        match_covariates(ReportRequest(covariates=["height"]), ["Age", "Sex"])


@pytest.mark.browser
def test_everything_follows_the_item_and_the_issue(visit):
    tab = visit(worded_study())
    assert tab.inner_text("h1") == "even has the maximum equal approval"
    tab.get_by_label("Item", exact=True).press("End")
    assert tab.inner_text("h1") == f"No clear winner: {MARKUP} and {FORMULA} are in contention"
    assert f"I trust {MARKUP}" in tab.inner_text("header")
    assert tab.inner_text("[data-issue=housing] .brief").startswith(f"No clear winner. {FORMULA} leads")
    tab.get_by_label("Issue", exact=True).press("End")
    assert tab.inner_text("h1") == f"No clear winner: {FORMULA} leads in this sample"
    assert tab.inner_text("#frontier h2") == "Approval by side: housing"
    assert tab.locator("#frontier td").first.inner_text().startswith("0.50")
    plot = tab.wait_for_selector("#frontier .plot[data-linked]")
    on_frontier, winners = plot.evaluate("plot => plot.data.slice(-2).map(trace => [trace.x, trace.y])")
    assert (0.5, 0.5) in zip(*on_frontier, strict=True) and winners == [[], []]

    saved = save(tab, "#frontier", "Save CSV")
    assert saved.suggested_filename.startswith("simulated-housing")
    table = pd.read_csv(saved.path())
    assert table["Condition"].tolist() == [f"'{FORMULA}", MARKUP, "even"]
    assert table["right"].tolist() == [0.5, 0.25, 0]
    assert table["right: n"].tolist() == [40] * 3
    written = pd.read_csv(io.BytesIO(build_report(worded_study(), OPTIONS).files()["frontier.csv"]))
    shares = written.query("issue == 'housing' and item == 'trust'").set_index("condition")["p_mea"]
    assert table["Draws as MEA"].tolist() == pytest.approx(shares[table["Condition"]].tolist())
    assert set(zip(table["item"], table["simulated"], strict=True)) == {("trust", True)}
    assert save(tab, "#frontier", "Save PNG").path().read_bytes().startswith(b"\x89PNG")
    assert "Approval: left" in save(tab, ".panel", "Save SVG").path().read_text(encoding="utf-8")


@pytest.mark.browser
def test_a_point_and_its_row_lead_to_responses_and_feedback(visit):
    from axe_playwright_python.sync_playwright import Axe

    tab = visit(worded_study())
    dialog = tab.get_by_role("dialog")
    row = tab.locator("#frontier").get_by_role("button", name="even", exact=True)
    row.press("Enter")
    assert dialog.locator("h3").all_inner_texts() == [f"Why {MARKUP}?"] * 2
    assert dialog.locator(".text").first.inner_text() == f"Answer energy/even{MARKUP}"
    left, right = dialog.locator("article").first.locator(".sides > div").all()
    assert left.locator("li").all_inner_texts() == [f"Left says {MARKUP}"]
    assert right.locator("li").all_inner_texts() == ["Right says fine"]
    assert "Approval 0.75, from 40 ratings" in right.inner_text()
    violations = Axe().run(tab)
    assert violations.violations_count == 0, violations.generate_report()
    tab.keyboard.press("Escape")
    assert row.evaluate("row => row === document.activeElement")

    tab.locator("[data-issue=housing] .plot[data-linked] .point").last.click(force=True)
    dialog.wait_for()
    assert dialog.locator("li").all_inner_texts() == ["About housing"]
    assert tab.locator("b").count() == 0


@pytest.mark.browser
def test_a_long_table_opens_and_saves_whole_and_missing_texts_are_named(visit):
    rows = [(f"{side}{n}", side, f"s{s}", s / 70) for s in range(70) for side in "abc" for n in range(3)]
    tab = visit(
        ApprovalData("Long", pd.DataFrame(rows, columns=["participant", "side", "stimulus", "score"]))
    )
    assert "the first 20 of 70 conditions" in tab.inner_text("#frontier")
    table = pd.read_csv(save(tab, "#frontier", "Save CSV").path())
    assert len(table) == 70
    assert "simulated" not in table
    tab.locator("#frontier").get_by_role("button", name="Show all rows").click()
    tab.locator("#frontier").get_by_role("button", name="s0", exact=True).click()
    assert "1 response. The source has no texts of these responses." in tab.inner_text("dialog")


@pytest.mark.browser
def test_without_scripts_the_primary_item_still_shows(visit):
    tab = visit(worded_study(), java_script_enabled=False)
    assert tab.inner_text("h1") == "even has the maximum equal approval"
    assert tab.locator("#frontier td").first.inner_text().startswith("0.75")
    assert tab.get_by_role("combobox").count() == tab.get_by_role("button").count() == 0
