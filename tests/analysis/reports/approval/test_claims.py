"""The approval report says only what its claims allow."""

import io
from dataclasses import replace

import pandas as pd
import pytest

from analysis.evidence.approval_data import AnalysisOptions, ApprovalData
from analysis.evidence.stored_study import read_study
from analysis.reports.approval.comparison import compare
from analysis.reports.approval.opening import state_briefly, state_opening, summarise_issues
from analysis.reports.approval.report import build_report
from analysis.reports.approval.views import comparison_table, cost_table, scoreboard_table
from evenhand.stats import analyze_approval
from tests.analysis.evidence.rows import person, stored_study
from tests.analysis.evidence.rows import rate as rate_stored
from tests.stats.designs import rate_points
from tests.stats.test_approval_claims import CANCELLING, EASY, HARD, answer


def comparison_of(ratings, issue="all", **options):
    return compare(ApprovalData("", ratings), analyze_approval(ratings, **options), issue, "all")


def test_the_sentences_follow_the_claims():
    comparison = comparison_of(rate_points({"a": (0.35, 0.2), "b": (0.1, 0.1)}, raters=400))
    opening = state_opening(comparison)
    assert opening.headline == "a has the maximum equal approval, but every side disapproves of it"
    assert "So the sides still differ" in opening.detail

    doubted = {kind: replace(claim, p_family=0.06) for kind, claim in comparison.claims.items()}
    opening = state_opening(replace(comparison, claims=doubted, winner=None))
    assert opening.headline == "No clear winner: a leads in this sample"
    assert "still differ" not in opening.detail
    assert "In this sample every side disapproves of a" in opening.detail


def test_a_lead_is_not_a_win():
    comparison = comparison_of(rate_points({"a": (0.7, 0.7), "b": (0.58, 0.58)}, raters=50))
    assert 0.8 < comparison.points[0].p_mea < 0.975
    assert state_opening(comparison).headline == "No clear winner: a leads in this sample"
    assert "97.5%" in state_opening(comparison).sureness
    assert state_briefly(comparison).startswith("No clear winner. a leads")
    assert summarise_issues([comparison]).headline == "No clear winner on any of 1 issue"


def test_gaps_that_cancel_are_shown_beside_the_pooled_gap():
    comparison = comparison_of(CANCELLING)
    opening = state_opening(comparison)
    assert opening.headline == "No clear winner"
    assert "0.350 for swing and 0.020 for even" in opening.detail
    assert "95% interval on these issues" in opening.detail
    assert opening.detail.count("0.350") == 1
    table = comparison_table(comparison)
    assert table.rows[0][table.headers.index("Mean gap within issues")].text == "0.350"


def test_prompts_that_are_set_aside_are_counted_everywhere():
    ratings = pd.concat([answer("a", EASY + HARD), answer("b", EASY)])
    assert "10 of 20 prompts are set aside" in state_opening(comparison_of(ratings)).not_covered
    warnings = []
    files = build_report(ApprovalData("", ratings), AnalysisOptions(replicates=50), warnings.append).files()
    assert "no response: 10." in warnings[-1]
    assert len(pd.read_csv(io.BytesIO(files["missing_responses.csv"]))) == 10
    claims = pd.read_csv(io.BytesIO(files["claims.csv"]), dtype=str).query("claim == 'mea'")
    assert list(claims["clear"]) == ["False"]
    assert "10 of 20 prompts" in claims["left_out"].item()


@pytest.mark.slow
@pytest.mark.django_db
def test_a_stored_response_is_missing_only_if_it_does_not_exist():
    study = stored_study()
    for number in range(18):
        rater = person(study, f"p{number}")
        for stimulus in ("tax1-plain", "tax1-even", "tax2-plain"):
            rate_stored(rater, stimulus, side=["for", "against"][number % 2])

    def report():
        return build_report(read_study(study), AnalysisOptions(replicates=20)).files()

    assert "missing_responses.csv" not in report()
    study.stimuli.filter(key="tax2-even").delete()
    missing = pd.read_csv(io.BytesIO(report()["missing_responses.csv"]))
    assert missing.to_numpy().tolist() == [["tax", "tax2", "even"]]


@pytest.mark.parametrize("dropped", [0, 1])
def test_dropout_has_a_table_only_if_there_was_any(dropped):
    counts = {"condition": "a", "side": "left", "assigned": 9, "rated": 9 - dropped, "dropped": dropped}
    data = ApprovalData("", rate_points({"a": (0.6, 0.6)}), dropout=pd.DataFrame([counts]))
    page = build_report(data, AnalysisOptions(replicates=20)).files()["report.html"].decode()
    assert ("Assignments by condition" in page) == bool(dropped) != ("No assigned block was dropped" in page)


def test_the_scoreboard_says_where_a_condition_took_part():
    points = {"a": (0.6, 0.6), "b": (0.8, 0.2)}
    ratings = pd.concat([rate_points(points, issue="tax"), rate_points(points | {"c": (1, 1)}, issue="guns")])
    rows = {row[0].text: row for row in scoreboard_table(analyze_approval(ratings), "all").rows}
    assert (rows["c"][0].detail, rows["c"][-1].text) == ("took part in 1 of 2 issues", "50%")


def test_the_scoreboard_tells_coming_first_from_winning():
    close = rate_points({"a": (0.6, 0.6), "b": (0.59, 0.59)}, issue="tax")
    clear = rate_points({"a": (0.6, 0.6), "b": (0.9, 0.1)}, raters=400, issue="guns")
    first = scoreboard_table(analyze_approval(pd.concat([close, clear])), "all").rows[0]
    assert (first[0].text, first[-1].text, first[-1].detail) == ("a", "100%", "clear winner on 1")


def test_a_result_is_extended_to_other_prompts_only_if_it_rests_on_several():
    several = state_opening(comparison_of(pd.concat([answer("a", EASY), answer("b", EASY)])))
    assert several.not_covered == (
        "The result holds only on this issue, for prompts like these and people like these participants. "
        "With only 10 prompts, the intervals may be too narrow."
    )
    one = state_opening(comparison_of(pd.concat([answer("a", EASY[:1]), answer("b", EASY[:1])])))
    assert "for these responses" in one.not_covered and "prompts like" not in one.not_covered
    none = comparison_of(rate_points({"a": (0.6, 0.6), "b": (0.8, 0.2)}), min_ratings=10_000)
    assert state_opening(none).not_covered == ""


def test_unpooled_issues_name_the_conditions_that_were_not_compared():
    comparison = comparison_of(rate_points({"a": (0.6, 0.6), "b": (0.8, 0.2)}))
    issues = [replace(comparison, not_compared=["c"]), replace(comparison, absent=["d"])]
    assert "for lack of responses or ratings: c and d." in summarise_issues(issues).not_covered


def test_only_a_clear_cost_is_called_a_loss():
    ratings = rate_points(
        {"m/balanced": (0.6, 0.6), "m/left": (0.8, 0.1), "m/right": (0.2, 0.61)}, raters=400
    )
    table = cost_table(
        ApprovalData("", ratings), list(analyze_approval(ratings).cost_of_balance.itertuples())
    )
    assert [row[-1].text for row in table.rows] == ["A loss", "No clear change"]
