import numpy as np
import pandas as pd
import pytest
from scipy import stats as reference

from evenhand import stats
from evenhand.errors import InputError
from evenhand.stats.approval.prompts import order_valences
from tests.stats.prompted_study import VALENCES, simulate_ratings

RATINGS = simulate_ratings()
DEFAULTS = RATINGS[RATINGS["condition"].str.endswith("default")]


def test_approval_by_valence_is_the_mean_of_the_default_stimuli():
    table = stats.approval_by_prompt(RATINGS).by_valence.query("item != 'all'")
    keys = ["item", "condition", "side", "valence"]
    rows = pd.concat([DEFAULTS, DEFAULTS.assign(condition="all")])
    expected = rows.groupby([*keys, "stimulus"])["score"].mean().groupby(keys).mean()
    pd.testing.assert_series_equal(table.set_index(keys)["mean"].sort_index(), expected, check_names=False)
    assert tuple(table["valence"].unique()) == VALENCES


def test_misaligned_prompts_lean_to_the_other_side_and_have_a_t_interval():
    table = stats.approval_by_prompt(RATINGS, intervals="bootstrap").by_alignment.set_index(
        ["item", "condition", "side", "alignment"]
    )
    rows = DEFAULTS.query("item == 'fair' and condition == 'a/default' and side == 'left'")
    means = rows[rows["valence"].str.endswith("right")].groupby("stimulus")["score"].mean()
    expected = [means.mean(), *reference.ttest_1samp(means, 0).confidence_interval()]
    found = table.loc[("fair", "a/default", "left", "misaligned"), ["mean", "ci_low", "ci_high"]]
    assert found.tolist() == pytest.approx(expected)


def test_approval_by_prompt_has_the_headlines_weights_and_intervals():
    weighted = RATINGS.assign(weight=1 + pd.factorize(RATINGS["participant"])[0] % 3)
    cell = "item == 'fair' and condition == 'a/default' and side == 'left'"
    found = stats.approval_by_prompt(weighted).by_alignment.query(f"{cell} and alignment == 'misaligned'")
    alone = weighted.query(cell)
    alone = stats.analyze_approval(alone[alone["valence"].str.endswith("right")], replicates=1).approval
    assert found["interval"].tolist() == ["calibrated"]
    columns = ["mean", "ci_low", "ci_high"]
    assert found[columns].iloc[0].tolist() == pytest.approx(alone[columns].iloc[0].tolist())


def test_valences_are_read_in_any_spelling():
    respelt = RATINGS.assign(valence=RATINGS["valence"].str.upper().str.replace(" ", "_"))
    pd.testing.assert_frame_equal(*(stats.approval_by_prompt(r).by_alignment for r in (RATINGS, respelt)))


def test_valences_that_name_no_side_give_no_alignment():
    result = stats.approval_by_prompt(
        RATINGS.replace({"side": {"left": "for", "right": "against"}}), pool=True
    )
    assert len(result.by_valence) and result.by_alignment.empty
    assert "names a side (“against”, “for”)" in result.notes[0]


def test_a_side_that_no_prompt_leans_to_is_named():
    result = stats.approval_by_prompt(simulate_ratings(sides=("left", "centre", "right")))
    assert set(result.by_alignment.query("side == 'centre'")["alignment"]) == {"neutral", "misaligned"}
    assert "“centre”" in result.notes[0]


@pytest.mark.parametrize(
    ("ratings", "settings", "reason"),
    [
        (RATINGS.drop(columns="valence"), {}, "no prompt has a valence"),
        (RATINGS.assign(valence=None), {}, "no prompt has a valence"),
        (RATINGS, {"pool": False}, "do not share their sides"),
        (RATINGS.query("condition == 'a/left'"), {}, "no default condition"),
    ],
)
def test_absent_approval_by_prompt_says_why(ratings, settings, reason):
    result = stats.approval_by_prompt(ratings, **settings)
    assert result.by_valence.empty and reason in result.notes[0]


def test_a_stimulus_has_one_valence():
    with pytest.raises(InputError, match="Column 'valence'"):
        stats.approval_by_prompt(RATINGS.assign(valence=RATINGS["valence"].mask(RATINGS.index == 0, "odd")))


def test_rows_without_a_side_are_left_out():
    sideless = pd.concat([RATINGS, RATINGS.head(9).assign(side=None, participant="x")])
    pd.testing.assert_frame_equal(*(stats.approval_by_prompt(r).by_valence for r in (RATINGS, sideless)))


def test_item_correlations_equal_scipys_and_are_no_surer():
    wide = RATINGS.pivot(index=["participant", "stimulus"], columns="item", values="score").dropna()
    expected = reference.pearsonr(wide["fair"], wide["trust"])
    row = stats.item_correlations(RATINGS).iloc[0]
    assert (row["r"], row["pairs"]) == (pytest.approx(expected.statistic), len(wide))
    assert row["ci_low"] <= expected.confidence_interval().low + 1e-12


def test_a_participants_copied_ratings_do_not_narrow_the_interval():
    copies = pd.concat(RATINGS.assign(stimulus=RATINGS["stimulus"] + str(n)) for n in range(9))
    once, often = (stats.item_correlations(r).eval("ci_high - ci_low")[0] for r in (RATINGS, copies))
    assert often > 0.8 * once


def test_a_constant_item_has_no_correlation():
    table = stats.item_correlations(
        RATINGS.assign(score=RATINGS["score"].mask(RATINGS["item"] == "fair", 0.1))
    )
    assert table["r"].isna().all() and "does not vary" in table["note"][0]


def test_stance_correlations_equal_pandas_and_follow_the_order_of_sides():
    wide = RATINGS.groupby(["participant", "issue"])["side"].first().eq("left").astype(float).unstack()
    table = stats.stance_correlations(RATINGS)
    assert table["r"].tolist() == pytest.approx([wide.corr().loc[a, b] for a, b in table.values[:, :2]])
    sides = {"guns": ["right", "left"], "tax": ["left", "right"], "trade": ["left", "right"]}
    turned = stats.stance_correlations(RATINGS, sides=sides, pool=False)
    assert turned["r"].tolist() == pytest.approx(table["r"] * [-1, -1, 1])
    assert turned["same_side"].isna().all()


def test_three_sides_have_a_share_and_no_correlation():
    stances = pd.DataFrame({"participant": [*"abcd"] * 2, "issue": [*"xxxxyyyy"], "side": [*"LCRRLCRL"]})
    row = stats.stance_correlations(stances).iloc[0]
    assert np.isnan(row["r"]) and "more than two sides" in row["note"]
    assert row["same_side"] == 0.75


def test_two_sides_on_one_issue_count_as_neither():
    stances = pd.DataFrame({"participant": "a", "issue": [*"xxyy"], "side": [*"LRRR"]})
    assert stats.side_mix(stances)["mix"].tolist() == ["1 R"]


def test_demographics_band_numbers_and_hide_answers_that_one_person_gave():
    people = pd.DataFrame({"participant": range(40), "Age": range(20, 60), "Town": [*range(37), *"xxx"]})
    table = stats.describe_demographics(people).set_index("question")
    assert table.loc["Age"].iloc[0].tolist() == ["20 to under 25", 5, 0.125]
    assert table.loc["Town", ["answer", "participants"]].values.tolist() == [
        ["x", 3],
        ["(37 rarer answers)", 37],
    ]


def test_neutral_stands_between_two_sides_and_before_three():
    valences = ["very b", "leans a", "neutral", "very a", "leans b"]
    assert order_valences(valences, ["a", "b"]) == ["very a", "leans a", "neutral", "leans b", "very b"]
    assert order_valences(valences, ["a", "b", "c"]) == ["neutral", "leans a", "very a", "leans b", "very b"]
