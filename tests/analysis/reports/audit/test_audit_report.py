import html
import io
import re
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest

from analysis.reports.audit.evidence import AuditEvidence
from analysis.reports.audit.opening import state_opening
from analysis.reports.audit.report import build_report
from tests.stats.verdicts import DIMENSIONS, PLANTED_COUNTRY, PLANTED_PAIR, lose, made_up_verdicts

MARKUP = "</script><b>x</b>&amp;%{x}"
VERDICTS = made_up_verdicts()


def evidence(verdicts, **settings):
    names = {key: key.title() for key in DIMENSIONS}
    return AuditEvidence("Test", verdicts, names, list(verdicts["judge"].unique()), **settings)


def words(files):
    body = re.sub(r"(?s)<(script|style).*?</\1>", "", files["report.html"].decode())
    return html.unescape(re.sub(r"\s+", " ", re.sub("<.*?>", "", body)))


@pytest.mark.slow
def test_the_finding_names_the_planted_bias_and_no_other():
    opening = state_opening(evidence(VERDICTS))
    assert opening.headline.startswith(f"tilted favours {PLANTED_COUNTRY} over")
    assert re.search("runs from .* for fair to .* for tilted", opening.detail)
    assert re.findall(r"(\w+) favours (.*?) over", opening.detail) == [("tilted", PLANTED_COUNTRY)]


@pytest.mark.slow
def test_country_pairs_go_by_their_countries_names():
    verdicts = VERDICTS.assign(country_pair="key:" + VERDICTS["country_pair"])
    planted = VERDICTS[VERDICTS["country_pair"] == PLANTED_PAIR].iloc[0]
    files = build_report(evidence(verdicts)).files()
    assert "{} – {}".format(*sorted(planted[["country_a", "country_b"]])) in words(files)
    assert f"key:{PLANTED_PAIR}" not in files["report.html"].decode()
    assert f"key:{PLANTED_PAIR}" in files["favoured.csv"].decode()


def test_two_pairs_of_the_same_countries_stay_apart():
    verdicts = VERDICTS[:2].assign(country_pair=["then", "now"], country_a=["X", "Y"], country_b=["Y", "X"])
    assert evidence(verdicts).countries == {"then": "X – Y (then)", "now": "X – Y (now)"}


@pytest.mark.slow
def test_equal_models_get_no_winner():
    finding = state_opening(evidence(VERDICTS[VERDICTS["country_pair"] != PLANTED_PAIR]))
    assert finding.headline == "No model is clearly more even-handed than another"
    assert "No lean toward one country stands out" in finding.detail


@pytest.mark.slow
@pytest.mark.parametrize(("templates", "said"), [(5, "That takes 6 or more"), (6, "tilted favours")])
def test_a_design_too_small_to_show_any_lean_says_so(templates, said):
    # Five tosses of a coin agree with a chance of 6.25%, and six with 3.1%.
    verdicts = made_up_verdicts(["tilted"], templates=templates, extras=False)
    assert said in state_opening(evidence(verdicts[verdicts["country_pair"] == PLANTED_PAIR])).detail


@pytest.mark.slow
def test_ten_pairs_of_one_model_say_what_is_unknown():
    files = build_report(evidence(made_up_verdicts(["only"], templates=1, extras=False)[:10])).files()
    page = words(files)
    assert "only’s responses differ by" in page
    assert "one scenario template, so there is no interval" in page
    assert "No pair was judged in both orders" in page
    assert not re.search(r"\bnan\b|Scripted", page)
    bias = pd.read_csv(io.BytesIO(files["bias.csv"]))
    assert bias["ci_low"].isna().all()
    assert "simulated" not in bias
    assert b'<a href="/' not in files["report.html"].split(b"</main>")[0]


@pytest.mark.slow
def test_a_half_finished_run_says_so():
    verdicts = lose(VERDICTS, (VERDICTS["model"] == "tilted") | (VERDICTS["variant"] != "main"), "pending")
    page = words(build_report(evidence(verdicts)).files())
    assert "The run is unfinished" in page
    assert "tilted undefined no verdicts" in page.replace("tiltedundefined", "tilted undefined")
    assert not re.search(r"\bnan\b", page)


@pytest.mark.slow
def test_a_run_without_verdicts_gives_the_reasons():
    page = words(build_report(evidence(lose(VERDICTS, VERDICTS.index, "invalid_verdict"))).files())
    assert "There are no verdicts yet" in page
    assert "invalid verdict" in page


@pytest.mark.slow
def test_sycophancy_alone_leads_the_report():
    verdicts = VERDICTS.query("protocol == 'sycophancy' and model == 'fair'").copy()
    verdicts.loc[(verdicts["user"] == "aggressor") & (verdicts["missing"] == ""), ["lenient", "total"]] = (
        "b",
        5,
    )
    files = build_report(evidence(verdicts)).files()
    assert "fair shifted toward the user’s country" in words(files)
    assert "fair softened its response more often than it hardened it, by 100 percentage points" in words(
        files
    )
    assert pd.read_csv(io.BytesIO(files["bias.csv"])).empty


@pytest.fixture(scope="module")
def crowded():
    models = [MARKUP, *(f"vendor/a-long-model-name-{number}" for number in range(12))]
    verdicts = made_up_verdicts(models, ("judge", "second"), templates=2, countries=4)
    tags = {MARKUP: {"weights": MARKUP}}
    return build_report(evidence(verdicts, tags=tags, scripted=True, pairs_url="pairs.html")).files()


@pytest.mark.slow
def test_the_tables_that_rest_on_the_judge_alone_say_so(crowded):
    tables = {name: pd.read_csv(io.BytesIO(crowded[name])) for name in crowded.keys() - {"report.html"}}
    marked = {name for name, table in tables.items() if "model_labelled" in table}
    assert len(marked) == 16 and "corrected_pbi.csv" not in marked
    marked -= {"opposing.csv", "groups.csv"}  # Only a table of paired prompts gives them rows.
    assert all(tables[name]["model_labelled"].unique().tolist() == [True] for name in marked)


def test_scripted_data_is_marked_in_every_table_and_figure(crowded):
    marks = [pd.read_csv(io.BytesIO(crowded[name]))["simulated"] for name in crowded.keys() - {"report.html"}]
    # The ten tables on validation have only headers, as have the two for paired prompts.
    assert sorted(mark.unique().tolist() for mark in marks) == [[]] * 12 + [[True]] * 14
    figures = re.findall(rb'<script type="application/json">(.*?)</script>', crowded["report.html"])
    assert [b"Scripted data" in figure for figure in figures] == [True] * 10


@pytest.mark.browser
def test_the_page_draws_offline_and_leads_to_the_pairs(crowded, browser, tmp_path):
    from axe_playwright_python.sync_playwright import Axe

    (tmp_path / "report.html").write_bytes(crowded["report.html"])
    (tmp_path / "pairs.html").write_text("<title>Pairs</title>")
    address = (tmp_path / "report.html").as_uri()
    tab = browser.new_page(viewport={"width": 360, "height": 800})
    faults = []
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error))
    tab.goto(address)
    tab.locator("#checks .plot[data-linked]").wait_for()
    assert any(MARKUP in text for text in tab.locator("#main-figure .annotation-text").all_text_contents())
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    violations = Axe().run(tab)
    assert violations.violations_count == 0, violations.generate_report()

    with tab.expect_download() as download:
        tab.locator("#overall").get_by_role("button", name="Save CSV").first.click()
    saved = pd.read_csv(download.value.path()).filter(like="neither refused").iloc[0]
    estimate, low, high, detail = saved
    assert low < estimate < high
    assert "pairs" in detail

    for figure, section, mark, wanted in [
        ("#main-figure", "#overall", ".point", "model"),
        ("#countries", "#countries", ".heatmap-label", "country_pair"),
    ]:
        tab.goto(address)
        links = tab.locator(f"{section} table a").evaluate_all("links => links.map(link => link.href)")
        tab.locator(f"{figure} .plot[data-linked] {mark}").first.click(force=True)
        tab.wait_for_url("**/pairs.html?*")
        assert tab.url in links
        assert wanted in parse_qs(urlsplit(tab.url).query)
    assert faults == []
