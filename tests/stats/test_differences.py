import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks.claims.approval import rate
from evenhand.errors import InputError
from evenhand.stats import analyze_approval, analyze_comparisons, regress_approval
from evenhand.stats.approval import differences
from evenhand.stats.comparing.approval import compare_ratings
from evenhand.stats.findings import select


def simulate(approval, prompts=20, people=400, seed=0):
    ratings = rate(np.random.default_rng(seed), np.array(approval, float), prompts, people)
    return ratings.drop_duplicates(["participant", "issue", "condition", "stimulus"])


def pooled(ratings, **options):
    table = analyze_approval(ratings, replicates=20, **options).differences
    return table[table["issue"] == "all"].set_index(["condition", "other", "side"]).sort_index()


def by_hand(ratings, signs):
    """The contrast of one issue's cells, its half-width and its p-value, from sums over clusters."""
    rows = ratings.assign(
        sign=[signs.get(cell, 0) for cell in zip(ratings["condition"], ratings["side"], strict=True)]
    )
    cell, stimulus = [rows["condition"], rows["side"]], [rows["condition"], rows["side"], rows["prompt"]]
    raters, prompts = rows["score"].groupby(stimulus).transform("size"), rows["prompt"].nunique()
    share = 1 / raters / prompts
    residual = rows["score"] - (share * rows["score"]).groupby(cell).transform("sum")
    within = (rows["score"] - rows["score"].groupby(stimulus).transform("mean")) * np.sqrt(
        raters / (raters - 1)
    )

    def spread(errors, *by):
        return ((rows["sign"] * share * errors).groupby([rows[name] for name in by]).sum() ** 2).sum()

    variance = spread(residual, "prompt") * prompts / (prompts - 1) + spread(residual, "participant")
    error = np.sqrt(variance - spread(residual, "participant", "prompt"))
    floor, estimate = np.sqrt(spread(within, "participant")), (rows["sign"] * share * rows["score"]).sum()
    reach = max(stats.t.ppf(0.975, prompts - 1) * error, stats.norm.ppf(0.975) * floor)
    p_value = 2 * max(stats.t.sf(abs(estimate) / error, prompts - 1), stats.norm.sf(abs(estimate) / floor))
    return pytest.approx([estimate, estimate - reach, estimate + reach, p_value])


def test_differences_are_the_clustered_contrasts_and_compare_gives_the_same():
    ratings = simulate([[[0.7, 0.4], [0.62, 0.5]]])
    table = pooled(ratings).loc["c0", "c1"][differences.NUMBERS]
    left = {("c0", "left"): 1, ("c1", "left"): -1}
    assert list(table.loc["left"]) == by_hand(ratings, left)
    assert list(table.loc["gap"]) == by_hand(ratings, left | {("c0", "right"): -1, ("c1", "right"): 1})
    gap, first, *_ = compare_ratings(ratings.replace({"c0": "new", "c1": "old"}), replicates=20).measures
    for measure, side in [(gap, "absolute gap"), (first, "left")]:
        assert [getattr(measure, name) for name in table] == pytest.approx(list(table.loc[side]))


@pytest.mark.slow
def test_planned_comparisons_keep_their_order_and_are_a_family_of_their_own():
    ratings = simulate([[[0.7, 0.4], [0.6, 0.5], [0.6, 0.5]]] * 2)
    result = analyze_approval(ratings, replicates=20, planned=[("c2", "c0"), ("c0", "c2"), ("c1", "lost")])
    table = result.differences
    planned = table[table["planned"]]
    assert planned["side"].tolist() == ["left", "right", "absolute gap"] * 2 and set(planned["issue"]) == {
        "all"
    }
    assert planned["condition"].tolist() == ["c2"] * 3 + ["c1"] * 3
    assert planned["note"].tolist() == [""] * 3 + [differences.UNTESTED] * 3
    families = table.dropna(subset="p_value").groupby("family")
    assert sorted(families.size()) == [3, 9, 24]
    for _, rows in families:
        assert rows["p_holm"].tolist() == pytest.approx(multipletests(rows["p_value"], method="holm")[1])
    assert [claim.clear for claim in select(result.claims, "difference")] == planned["clear"].tolist()
    with pytest.raises(InputError, match="two different conditions"):
        analyze_approval(ratings, planned=("c0", "c1"))


@pytest.mark.parametrize("intervals", ["calibrated", "bootstrap"])
def test_opposite_leans_differ_in_the_signed_gap_and_not_in_the_absolute_one(intervals):
    table = pooled(simulate([[[0.7, 0.4], [0.4, 0.7]]]), intervals=intervals).loc["c0", "c1"]
    assert table.loc["gap", "clear"] and table.loc["gap", "difference"] == pytest.approx(0.6, abs=0.1)
    assert table.loc["absolute gap", "ci_low"] < 0 < table.loc["absolute gap", "ci_high"]
    assert table.loc["absolute gap", "p_value"] > 0.05


def test_a_pooled_gap_that_cancels_over_issues_is_not_called_smaller():
    ratings = simulate([[[0.85, 0.3], [0.7, 0.45]], [[0.3, 0.85], [0.7, 0.45]]], people=900)
    row = pooled(ratings).loc["c0", "c1", "absolute gap"]
    assert row["difference"] < 0 and row["p_holm"] < 0.05
    assert not row["clear"] and row["note"] == differences.CANCELS


def test_three_sides_have_only_an_absolute_gap_and_one_side_has_none():
    ratings = simulate([[[0.8, 0.3], [0.55, 0.55]]])
    three = ratings.assign(side=ratings["side"].mask(ratings["participant"] % 3 == 0, "middle"))
    table, gaps = pooled(three).loc["c0", "c1"], analyze_approval(three, replicates=20).frontier["gap"]
    assert set(table.index) == {"left", "middle", "right", "absolute gap"}
    assert table.loc["absolute gap", "difference"] == pytest.approx(gaps[0] - gaps[1])
    assert table.loc["absolute gap", "clear"]
    assert pooled(ratings[ratings["side"] == "left"]).index.tolist() == [("c0", "c1", "left")]


@pytest.mark.parametrize("answered", [15, 4])
def test_a_condition_that_lacks_the_hard_prompts_is_compared_on_the_others(answered):
    ratings = simulate([[[0.8, 0.8]] * 3], people=900)
    hard = ratings["prompt"] >= answered
    ratings = ratings.assign(score=ratings["score"] * ~hard)[~hard | (ratings["condition"] != "c2")]
    row = pooled(ratings).loc["c0", "c2", "left"]
    shared = ratings[(ratings["prompt"] < answered) & (ratings["side"] == "left")]
    means = shared.groupby(["condition", "prompt"])["score"].mean().groupby("condition").mean()
    assert row["difference"] == pytest.approx(means["c0"] - means["c2"])
    assert row["set_aside"] == 20 - answered and not row["clear"]


def test_conditions_that_share_no_prompt_are_not_compared():
    ratings = simulate([[[0.8, 0.8], [0.3, 0.3]]])
    apart = ratings[(ratings["prompt"] < 10) == (ratings["condition"] == "c0")]
    assert pooled(apart).empty
    table = pooled(apart, planned=[("c0", "c1")])
    assert len(table) == 3 and table["difference"].isna().all() and not table["clear"].any()


def test_among_many_conditions_only_the_planned_pairs_are_compared():
    ratings = simulate(np.full((1, 50, 2), 0.5), prompts=3, people=600)
    result = analyze_approval(ratings, replicates=20, planned=[("c9", "c2")])
    assert set(result.differences["condition"]) == {"c9"} and differences.TOO_MANY in result.notes


def test_planned_comparisons_of_votes_are_differences_in_strength():
    winners = ["left"] * 60 + ["right"] * 15 + ["tie"] * 25
    votes = pd.DataFrame({"participant": range(100), "left": "a", "right": "b", "winner": winners})
    table = analyze_comparisons(votes, planned=[("b", "a"), ("a", "lost")]).differences
    assert table["difference"][0] == pytest.approx(np.log(15 / 60)) and table["clear"].tolist() == [
        True,
        False,
    ]


def test_the_regression_takes_a_reference_and_a_covariate_of_blocks():
    ratings = simulate([[[0.7, 0.4], [0.6, 0.5]]] * 2)
    ratings = ratings.assign(
        stimulus=(ratings["prompt"] * 7).astype(str) + ratings["condition"] + ratings["issue"].astype(str)
    )
    answers = ratings[["participant", "stimulus"]].assign(liking=np.arange(len(ratings)) % 5)
    ratings["score"] = ratings["score"] / 2 + answers["liking"] / 10
    options = {"reference": "c1", "covariates": ["liking"], "block_answers": answers.iloc[::-1]}
    table = regress_approval(ratings, **options).table.set_index("term")
    cells = pd.get_dummies(ratings["condition"] + ratings["side"]).drop(columns="c1left")
    design = cells.assign(one=1, issue=ratings["issue"], liking=answers["liking"]).astype(float)
    expected = np.linalg.lstsq(design, ratings["score"])[0][[0, -1]]
    assert table.loc[["cell: c0 × left", "liking"], "estimate"].tolist() == pytest.approx(expected)
    assert table.loc["cell: c0 × left", "reference"] == "c1 × left"
    # A stimulus that only someone of weight 0 rated must not shift the others' answers.
    extra = ratings.iloc[:1].assign(participant=-1, condition="c0", issue=0, stimulus="!", weight=0)
    padded = regress_approval(
        pd.concat([ratings.assign(weight=1), extra], ignore_index=True), **options
    ).table
    assert padded["estimate"].tolist() == pytest.approx(table["estimate"].tolist())
    with pytest.raises(InputError, match=r"'c7' is not a condition.*c0"):
        regress_approval(ratings, reference="c7")
