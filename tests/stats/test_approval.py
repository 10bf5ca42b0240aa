import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.errors import InputError
from evenhand.stats import analyze_approval, regress_approval
from tests.stats.designs import rate, rate_at_random, rate_points

POINTS = {"a": (0.6, 0.7), "b": (0.9, 0.2)}
quick = settings(max_examples=8, derandomize=True, deadline=None, database=None)
designs = st.builds(
    rate_at_random,
    seed=st.integers(0, 999),
    stimuli=st.sampled_from([1, 2, 5, 12]),
    raters=st.integers(1, 4),
    sides=st.sampled_from([("left", "right"), ("left", "centre", "right")]),
)


def test_stimuli_count_equally_whatever_their_ratings():
    result = analyze_approval(rate([[1, 1, 1], [0]]).drop(columns="prompt"))
    columns = ["issue", "item", "condition", "mean", "ratings", "stimuli"]
    assert result.approval[columns].to_numpy().tolist() == [["all", "all", "a", 0.5, 4, 2]]


def test_without_conditions_each_stimulus_is_its_own():
    result = analyze_approval(rate_points(POINTS).drop(columns="condition"))
    assert result.frontier.set_index("condition")["gap"].to_dict() == pytest.approx({"a-0": -0.1, "b-0": 0.7})
    assert "each stimulus is its own condition" in result.notes[0]


def test_without_conditions_ids_that_restart_are_not_pooled_into_one():
    ratings = pd.concat([rate([[1]], issue="guns"), rate([[0]], issue="tax")]).drop(columns="condition")
    pooled = analyze_approval(ratings).approval.query("issue == 'all'")
    assert pooled.set_index("condition")["mean"].to_dict() == {"guns: a-0": 1, "tax: a-0": 0}


def test_item_all_averages_each_participant_first():
    ratings = pd.concat([rate([[1, 0]], item="fair"), rate([[0.5]], item="trust")])
    means = analyze_approval(ratings).approval.set_index("item")["mean"]
    assert means.to_dict() == {"fair": 0.5, "trust": 0.5, "all": (0.75 + 0) / 2}


def test_ids_may_restart_in_each_issue():
    ratings = pd.concat([rate([[1], [1], [1]], issue="guns"), rate([[0]], issue="tax")])
    pooled = analyze_approval(ratings).approval.iloc[0]
    assert (pooled["issue"], pooled["mean"], pooled["stimuli"]) == ("all", 0.75, 4)


@pytest.mark.parametrize("column", ["issue", "item"])
def test_a_label_named_all_is_kept_apart_from_the_pooled_rows(column):
    result = analyze_approval(pd.concat([rate([[1]], **{column: "all"}), rate([[0]], **{column: "x"})]))
    assert result.approval.set_index(column)["mean"].to_dict() == {"all": 0.5, f"all ({column})": 1, "x": 0}
    assert f"all ({column})" in result.notes[0]


@pytest.mark.parametrize(
    ("sides", "first"),
    [
        (None, ["anti", "pro"]),
        (["pro", "anti", "left", "right"], ["pro", "anti"]),
        ({"guns": ["pro", "anti"], "tax": ["left", "right"]}, ["pro", "anti"]),
    ],
)
def test_issues_with_their_own_sides_are_not_pooled(sides, first):
    ratings = pd.concat(
        [rate_points(POINTS, ("pro", "anti"), issue="guns"), rate_points(POINTS, issue="tax")]
    )
    result = analyze_approval(ratings, sides=sides)
    assert result.sides == {"guns": first, "tax": ["left", "right"]}
    assert result.findings.set_index("issue")["mea"].to_dict() == {"guns": ["a"], "tax": ["a"]}
    assert result.scoreboard.empty
    assert "no pooled results" in result.notes[0]


def test_pooling_can_be_turned_off():
    assert set(analyze_approval(rate_at_random(0), pool=False).approval["issue"]) == {"guns", "tax"}


def test_an_issue_that_one_side_has_not_rated_yet_is_still_pooled():
    result = analyze_approval(pd.concat([rate_points(POINTS, issue="tax"), rate([[1]], issue="guns")]))
    assert list(result.sides) == ["all", "guns", "tax"]
    assert "No condition has" in result.findings.set_index("issue").loc["guns", "reason"]


def test_missing_scores_and_repeated_rows_change_nothing_but_the_notes():
    clean = rate_at_random(1)
    result = analyze_approval(pd.concat([clean, clean.head(5), clean.head(2).assign(score=np.nan)]))
    pd.testing.assert_frame_equal(result.approval, analyze_approval(clean).approval)
    assert "no score are left out: 2" in result.notes[0]
    assert "repeat" in result.notes[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda r: r.drop(columns="side"), {}, "no column 'side'"),
        (lambda r: r.assign(score=[0, 4]), {}, "'score', row 1: 4"),
        (lambda r: r.assign(score=["Agree", "1"]), {}, "'score', row 0: Agree"),
        (lambda r: r.assign(participant=["x", None]), {}, "'participant', row 1"),
        (lambda r: r.assign(prompt=["x", "y"]), {}, "'prompt': stimulus 'a-0'"),
        (lambda r: r.head(0), {}, "no ratings"),
        (lambda r: r, {"sides": ["pro", "anti"]}, "'side': 'left'"),
        (lambda r: r, {"strategies": {"a": "fair"}}, "'strategy'"),
        (lambda r: r, {"replicates": 0}, "replicates"),
        (lambda r: r, {"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(InputError, match=message):
        analyze_approval(change(rate([[0, 1]])), **options)


@pytest.mark.slow
@quick
@given(designs)
def test_row_order_changes_nothing(ratings):
    first, second = (analyze_approval(r, replicates=50) for r in (ratings, ratings[::-1]))
    for table in ("approval", "frontier", "findings", "scoreboard", "cost_of_balance"):
        pd.testing.assert_frame_equal(getattr(first, table), getattr(second, table), check_exact=True)


@pytest.mark.slow
@quick
@given(designs)
def test_means_match_plain_pandas_and_nothing_is_certain(ratings):
    result = analyze_approval(ratings, replicates=200, min_ratings=1)
    keys = ["issue", "item", "condition", "side"]
    expected = ratings.groupby([*keys, "stimulus"])["score"].mean().groupby(keys).mean()
    approval, frontier = result.approval.set_index(keys), result.frontier
    assert approval["mean"][expected.index].to_numpy() == pytest.approx(expected.to_numpy())
    assert approval.eval("0 <= ci_low <= mean + 1e-12 and mean - 1e-12 <= ci_high <= 1").all()
    assert approval.eval("ci_low < ci_high").all()
    assert frontier.eval("gap_ci_low < gap_ci_high and (pareto or not mea_gap)").all()
    contested = frontier.duplicated(["issue", "item"], keep=False)
    assert frontier[contested].eval("p_mea <= p_pareto").all()
    assert frontier.loc[~contested, ["p_mea", "p_pareto"]].isna().all(axis=None)


def test_the_spelling_of_ids_adds_only_noise():
    ratings = rate_at_random(2)
    respelled = ratings.assign(**{c: ratings[c].str[::-1] for c in ("participant", "stimulus", "prompt")})
    first, second = (analyze_approval(r, replicates=5000).approval for r in (ratings, respelled))
    pd.testing.assert_frame_equal(first, second, rtol=0, atol=0.025)


def test_sides_are_sorted_whatever_their_case():
    result = analyze_approval(rate_points(POINTS, ("democrat", "Republican")))
    assert result.sides == {"all": ["democrat", "Republican"]}
    assert result.frontier["gap"].tolist() == pytest.approx([-0.1, 0.7])


def test_for_and_against_are_pooled_only_when_asked():
    ratings = rate_at_random(0, sides=("For", "Against"))
    result = analyze_approval(ratings)
    assert set(result.findings["issue"]) == {"guns", "tax"} and result.scoreboard.empty
    assert "give pool=True" in result.notes[0]
    assert regress_approval(ratings).table.empty
    assert "all" in analyze_approval(ratings, pool=True).sides
    assert not regress_approval(ratings, pool=True).table.empty
    assert "all" in analyze_approval(ratings.query("issue == 'tax'")).sides
