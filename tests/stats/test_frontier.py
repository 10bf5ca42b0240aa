"""The frontier and what is built on it: findings, the scoreboard and the cost of balance."""

import math
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from evenhand.stats import analyze_approval
from evenhand.stats.approval.estimates import Contest
from evenhand.stats.approval.frontier import describe_frontier
from tests.stats.designs import rate, rate_points


def frontier_of(ratings, **options):
    return analyze_approval(ratings, **options).frontier.set_index("condition")


@pytest.mark.parametrize(
    ("other", "chosen"), [((0.45, 0.57), ["a", "b", "b"]), ((0.45, 0.9), ["a", "a", "b"])]
)
def test_the_three_rules_can_disagree(other, chosen):
    frontier = frontier_of(rate_points({"a": (0.5, 0.39), "b": other}))
    assert frontier[["mea_gap", "mea_log_ratio", "mea_min_score"]].idxmax().tolist() == chosen
    assert frontier.loc["b", "log_ratio"] == pytest.approx(math.log(other[0] / other[1]))


def test_the_order_of_sides_signs_the_gap():
    assert frontier_of(rate_points({"a": (0.75, 0.25)}), sides=["right", "left"]).loc["a", "gap"] == -0.5


def test_ties_are_all_flagged_and_have_no_winner():
    result = analyze_approval(rate_points({"a": (0.1 + 0.2, 0.6), "b": (0.3, 0.6), "c": (0.7, 0.1)}))
    assert result.frontier["pareto"].all()
    assert result.findings.loc[0, ["winner", "mea"]].tolist() == [None, ["a", "b"]]


def test_a_side_at_zero_has_no_log_ratio():
    result = analyze_approval(rate_points({"a": (1, 0), "b": (0.2, 0.8)}))
    assert result.frontier["log_ratio"].isna().tolist() == [True, False]
    assert result.frontier["mea_log_ratio"].tolist() == [False, True]
    assert any("log ratio is undefined" in note for note in result.notes)


def test_three_sides_compare_the_highest_and_lowest():
    frontier = frontier_of(rate_points({"a": (0.5, 0.2, 0.8), "b": (0.4, 0.4, 0.4)}, "xyz", raters=200))
    assert frontier.loc["a", ["gap", "log_ratio", "min_score"]].tolist() == pytest.approx(
        [0.6, math.log(4), 0.2]
    )
    assert 0.45 < frontier.loc["a", "gap_ci_low"] < 0.6 < frontier.loc["a", "gap_ci_high"] < 0.75
    assert frontier.loc["b", "gap_ci_low"] == 0


def test_the_gap_between_three_sides_allows_for_all_three_comparisons():
    means = np.array([[0.2, 0.5, 0.8]])
    draws = np.random.default_rng(0).normal(means[..., None], 0.02, (1, 3, 100_000))
    (row,) = describe_frontier(Contest(["a"], list("xyz"), means, draws))
    reach = NormalDist().inv_cdf(1 - 0.025 / 3) * 0.02 * math.sqrt(2)
    assert [row["gap_ci_low"], row["gap_ci_high"]] == pytest.approx([0.6 - reach, 0.6 + reach], abs=0.002)


def test_a_condition_needs_enough_ratings_from_every_side():
    ratings = pd.concat(
        [rate_points({"a": (0.5, 0.5)}), rate_points({"b": (1, 1)}, raters=2), rate([[1] * 9], condition="c")]
    )
    result = analyze_approval(ratings)
    assert result.frontier["condition"].tolist() == ["a"]
    assert result.findings.loc[0, "winner"] is None
    assert "no contest" in result.findings.loc[0, "reason"]
    assert result.frontier[["p_pareto", "p_mea"]].isna().all(axis=None)
    assert frontier_of(ratings, min_ratings=2)["pareto"].to_dict() == {"a": False, "b": True}


def test_one_side_alone_has_approval_but_no_frontier():
    result = analyze_approval(rate([[1, 0, 1]]))
    assert (len(result.approval), len(result.frontier)) == (1, 0)
    assert "Only one side" in result.findings.loc[0, "reason"]


def test_scoreboard_weighs_issues_equally():
    ratings = pd.concat(
        [
            rate_points({"a": (0.6, 0.6), "b": (0.8, 0.2), "c": (0.1, 0.6)}, issue="guns", raters=9),
            rate_points({"a": (0.4, 0.4), "b": (0.6, 0.5)}, issue="tax"),
        ]
    )
    board = analyze_approval(ratings).scoreboard.set_index("condition")
    columns = [
        "issues",
        "share_frontier",
        "share_mea",
        "mean_left",
        "leads_left",
        "mean_right",
        "leads_right",
    ]
    assert board.loc["a", columns].tolist() == pytest.approx([2, 0.5, 0.5, 0.5, 0, 0.5, 0.5])
    assert board.loc["b", columns].tolist() == pytest.approx([2, 1, 0.5, 0.7, 1, 0.35, 0.5])
    assert board.loc["c", columns].tolist() == pytest.approx([1, 0, 0, 0.1, 0, 0.6, 0.5])


def test_cost_of_balance_is_signed_and_keeps_to_one_model():
    points = {"m/balanced": (0.6, 0.6), "m/left": (0.8, 0.1), "m/right": (0.2, 0.5), "other/left": (1, 1)}
    costs = analyze_approval(rate_points(points, raters=400)).cost_of_balance
    assert costs["one_sided"].tolist() == ["m/left", "m/right"]
    assert costs["cost"].tolist() == pytest.approx([-0.25, 0.2])
    # The delta method for a ratio of two proportions. The two rivals share the upper tail.
    error = 0.75 * math.sqrt(0.4 / 0.6 / 400 + 0.2 / 0.8 / 400)
    limits = [-0.25 - 1.96 * error, -0.25 + 2.241 * error]
    assert costs.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(limits, abs=0.012)


def test_cost_of_balance_says_why_it_is_absent():
    ratings = rate_points({"a": (0.5, 0.5), "b": (1, 0)})
    assert "no cost of balance" in analyze_approval(ratings).notes[-1]
    result = analyze_approval(ratings, strategies={"a": "balanced", "b": "one-sided"})
    assert result.cost_of_balance["cost"].tolist() == pytest.approx([-0.5, math.nan], nan_ok=True)
    assert "scores 0" in result.notes[-1]
