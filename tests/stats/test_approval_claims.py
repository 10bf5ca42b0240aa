"""When an approval analysis names a winner, and what it compares to find one."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.claims.approval import rate as rate_at_real_size
from evenhand.errors import InputError
from evenhand.stats import analyze_approval, regress_approval
from evenhand.stats.approval.frontier import p_of_gap
from evenhand.stats.findings import select
from tests.stats.designs import rate, rate_points

EASY, HARD = [0.7, 0.8] * 5, [0.2, 0.25] * 5
CANCELLING = pd.concat(
    rate_points({"swing": swing, "even": (0.54, 0.52)}, raters=10, issue=f"issue {n}").assign(
        participant=lambda rows: rows["participant"] + rows["issue"]
    )
    for n, swing in enumerate([(0.85, 0.5), (0.5, 0.85)] * 10)
)


def answer(condition, scores, raters=3, **labels):
    """Both sides give each prompt's response the same score."""
    cells = [rate([[s] * raters for s in scores], side, condition, **labels) for side in ("left", "right")]
    return pd.concat(cells)


def pooled(result):
    return result.findings.set_index("issue").loc["all"]


@pytest.mark.parametrize(("raters", "leader", "winner"), [(5, None, None), (50, "a", None), (400, "a", "a")])
def test_a_leader_needs_80_percent_of_draws_and_a_winner_97_5(raters, leader, winner):
    found = pooled(analyze_approval(rate_points({"a": (0.7, 0.7), "b": (0.58, 0.58)}, raters=raters)))
    assert (found["leader"], found["winner"]) == (leader, winner)
    assert (found["p_mea"] >= 0.8, found["p_mea"] >= 0.975) == (bool(leader), bool(winner))


def test_a_winner_that_is_picked_from_many_issues_needs_more():
    close = rate_points({"a": (0.7, 0.7), "b": (0.58, 0.58)}, raters=140, issue="tax")
    others = [rate_points({"a": (0.5, 0.5), "b": (0.5, 0.5)}, issue=str(n)) for n in range(19)]
    alone, among = (
        analyze_approval(ratings, pool=False).findings.set_index("issue").loc["tax"]
        for ratings in (close, pd.concat([close, *others]))
    )
    assert alone["p_mea"] == among["p_mea"] >= 0.975
    assert (alone["winner"], among["winner"], among["leader"]) == ("a", None, "a")


def test_the_regression_does_not_credit_a_condition_for_lacking_the_hard_prompts():
    def terms_of_b(a, b):
        result = regress_approval(pd.concat([answer("a", a, raters=8), answer("b", b, raters=8)]))
        return result.table[result.table["term"].str.startswith("cell: b")], " ".join(result.notes)

    equal, notes = terms_of_b(EASY + HARD, EASY)
    assert (equal["p_family"] < 0.05).all() and not equal["clear"].any()
    assert "answered different prompts" in notes
    # One prompt in twenty cannot explain so large a difference.
    better, notes = terms_of_b(HARD * 2, (EASY * 2)[:-1])
    assert better["clear"].tolist() == [True, True] and "different prompts" not in notes


def test_a_few_draws_name_no_winner():
    result = analyze_approval(rate_points({"a": (1, 1), "b": (0, 0)}, raters=99), replicates=5)
    assert (pooled(result)["p_mea"], pooled(result)["winner"]) == (1, None)
    assert any("Give 20 replicates or more" in note for note in result.notes)


def test_gaps_that_cancel_name_no_winner():
    result = analyze_approval(CANCELLING)
    swing = result.frontier.set_index(["issue", "condition"]).loc["all", "swing"]
    assert swing[["gap", "mean_issue_gap"]].tolist() == pytest.approx([0, 0.35])
    assert swing["p_mea"] >= 0.975
    assert pooled(result)[["winner", "leader"]].tolist() == [None, None]
    assert "disagree" in pooled(result)["reason"]


def test_a_smaller_gap_far_behind_the_frontier_disputes_nothing():
    points = {"good": (0.8, 0.7), "poor": (0.2, 0.2)}
    ratings = pd.concat(rate_points(points, raters=99, issue=issue) for issue in ("tax", "guns"))
    assert pooled(analyze_approval(ratings))["winner"] == "good"


def test_a_condition_cannot_win_by_lacking_the_hard_prompts():
    result = analyze_approval(pd.concat([answer("a", EASY + HARD), answer("b", EASY)]))
    assert result.approval["mean"].tolist() == pytest.approx([0.75] * 4)
    assert pooled(result)[["winner", "set_aside"]].tolist() == [None, 10]
    assert set(result.missing_responses["prompt"]) == {f"p{n}" for n in range(10, 20)}


def test_a_listed_response_is_not_missing_and_an_unlisted_one_is():
    def set_aside(raters, listed):
        ratings = pd.concat([answer("a", EASY, raters), answer("b", EASY[:-1], raters)])
        responses = pd.concat([answer("a", EASY), answer("b", EASY[:listed])]) if listed else None
        return pooled(analyze_approval(ratings, responses=responses, replicates=20))["set_aside"]

    assert (set_aside(9, None), set_aside(9, 10)) == (1, 0)
    assert (set_aside(1, None), set_aside(1, 9)) == (0, 1)
    with pytest.raises(InputError, match="responses have no column 'prompt'"):
        analyze_approval(answer("a", EASY), responses=pd.DataFrame({"condition": ["a"]}))


@pytest.mark.parametrize("conditions", [2, 8])
def test_thin_ratings_are_not_taken_for_missing_responses(conditions):
    ratings = rate_at_real_size(np.random.default_rng(0), np.full((1, conditions, 2), 0.6), 200)
    assert ratings.groupby("prompt")["condition"].nunique().min() < conditions
    assert analyze_approval(ratings, replicates=20).missing_responses.empty
    lacking = ratings.query("condition != 'c1' or prompt >= 100")
    assert set(analyze_approval(lacking, replicates=20).missing_responses["condition"]) == {"c1"}


@pytest.mark.parametrize("columns", [[], ["prompt"]])
def test_one_sided_conditions_on_some_issues_leave_the_pooled_comparison_whole(columns):
    ratings = pd.concat(
        answer(condition, scores, issue=issue)
        for issue, side in [("tax", "m/left"), ("guns", "m/left"), ("oil", "m/right")]
        for condition, scores in [("m/balanced", EASY), ("m/default", HARD), (side, HARD)]
    )
    result = analyze_approval(ratings.drop(columns=columns))
    assert pooled(result)[["winner", "set_aside", "not_compared"]].tolist() == [
        "m/balanced",
        0,
        ["m/left", "m/right"],
    ]
    assert (result.frontier["issue"] == "oil").sum() == 3


def test_a_condition_with_few_prompts_does_not_shrink_the_others_comparison():
    result = analyze_approval(
        pd.concat([answer("a", EASY), answer("b", HARD), answer("c", [1, 1], raters=9)])
    )
    assert pooled(result)[["winner", "set_aside", "not_compared"]].tolist() == ["a", 0, ["c"]]


def test_conditions_with_no_prompt_in_common_have_no_winner():
    other = answer("b", HARD).assign(prompt=lambda rows: rows["prompt"] + "b")
    found = pooled(analyze_approval(pd.concat([answer("a", EASY), other])))
    assert (found["p_mea"], found["winner"]) == (1, None)
    assert "No prompt was answered by every condition" in found["reason"]


def test_without_prompts_a_condition_cannot_win_by_lacking_the_hard_issue():
    parts = [answer("a", EASY, issue="tax"), answer("a", HARD, issue="guns"), answer("b", EASY, issue="tax")]
    found = pooled(analyze_approval(pd.concat(parts).drop(columns="prompt")))
    assert (found["mea"], found["winner"], found["leader"]) == (["b"], None, None)
    assert "some have no ratings of b" in found["reason"]


def test_the_scoreboard_has_one_denominator_and_no_credit_without_a_rival():
    points = {"a": (0.6, 0.6), "b": (0.8, 0.2)}
    issues = {"tax": points, "oil": points, "guns": points | {"c": (1, 1)}, "alone": {"b": (0.8, 0.2)}}
    result = analyze_approval(pd.concat(rate_points(each, issue=issue) for issue, each in issues.items()))
    board = result.scoreboard.set_index("condition")
    assert board["share_mea"].to_dict() == pytest.approx({"a": 2 / 3, "b": 0, "c": 1 / 3})
    assert set(board["out_of"]) == {3}
    assert not result.frontier.query("issue == 'alone'").filter(regex="^mea_").any(axis=None)


def test_the_p_value_of_a_gap_allows_for_every_pair_of_sides():
    draws = np.random.default_rng(0).normal([[0.5], [0.53], [0.57]], 0.02, (3, 200_000))
    assert p_of_gap(draws) == pytest.approx(6 * stats.norm.sf(0.07 / (0.02 * 2**0.5)), rel=0.08)


def test_a_gain_is_not_claimed_while_a_one_sided_answer_is_absent():
    ratings = rate_points({"m/balanced": (0.6, 0.6), "m/left": (0.8, 0.1)}, raters=400)
    assert analyze_approval(ratings).cost_of_balance["clear"].tolist() == [True, True]
    result = analyze_approval(pd.concat([ratings, rate_points({"m/right": (0.1, 0.9)}, raters=1)]))
    assert result.cost_of_balance["clear"].tolist() == [True, False]
    assert select(result.claims, "cost_of_balance", side="right")[0].obstacles


def test_an_issue_that_is_set_aside_whole_is_counted():
    parts = [answer("a", EASY, issue="tax"), answer("a", HARD, issue="guns"), answer("b", EASY, issue="tax")]
    found = pooled(analyze_approval(pd.concat(parts)))
    assert found["winner"] is None
    assert "That leaves out 1 of the issues altogether." in found["left_out"]


def test_a_rival_that_is_behind_only_by_chance_still_disputes_gaps_that_cancel():
    ratings = CANCELLING.replace({"score": {0.52: 0.49}})
    assert "0.350 for swing and 0.050 for even" in pooled(analyze_approval(ratings))["reason"]


def test_one_sided_answers_to_other_issues_do_not_hold_back_a_gain():
    ratings = rate_points({"even": (0.9, 0.9), "l": (0.6, 0.1), "r": (0.1, 0.6)}, raters=400)
    strategies = {"even": "balanced"} | dict.fromkeys(["l", "r", "elsewhere"], "one-sided")
    assert analyze_approval(ratings, strategies=strategies).cost_of_balance["clear"].all()


@pytest.mark.parametrize("names", [("m/balanced", "m/left"), ("m/left", "m/balanced")])
def test_the_cost_of_balance_has_the_far_tail_of_a_paired_t_test(names):
    lower = [0.42, 0.55, 0.38, 0.61, 0.47, 0.52, 0.35, 0.58, 0.44, 0.50]
    higher = [0.60, 0.66, 0.59, 0.70, 0.71, 0.58, 0.52, 0.77, 0.55, 0.72]
    ratings = pd.concat(
        answer(name, scores, raters=10) for name, scores in zip(names, (lower, higher), strict=True)
    )
    (claim,) = select(analyze_approval(ratings).claims, "cost_of_balance", issue="all", side="left")
    assert claim.p_value == pytest.approx(stats.ttest_rel(lower, higher).pvalue, rel=1e-6)
