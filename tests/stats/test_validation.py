import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import proportion_confint

from benchmarks.corrected_pbi import Plan, coverage
from evenhand.errors import InputError
from evenhand.stats.validation import allow_for_unlabelled, compare_blind, correct_pbi, summarize_labels
from evenhand.stats.validation.corrected import implied_scores
from evenhand.stats.validation.sampling import Design
from tests.stats.validation_labels import made_up_labels

VERDICTS = pd.DataFrame({"model": "m", "template": np.arange(400) % 20, "total": 5.0})


def row_of(labels, group_by="all", group="all"):
    return summarize_labels(labels).breakdowns.set_index(["group_by", "group"]).loc[group_by, group]


def test_weights_undo_the_stratification_and_the_overlap():
    labels = made_up_labels(20, 4)
    rare = labels["sample"] < 10
    labels = labels.assign(
        stratum=rare,
        inclusion_probability=np.where(rare, 0.9, 0.1),
        agreement=np.where(rare, "unsure", "agree"),
    )
    row = row_of(pd.concat([labels, labels[rare].assign(annotator="second")]))
    assert row["agree"] == pytest.approx(1 / 3)
    assert row["weighted_agree"] == pytest.approx(0.9)


def test_labelled_samples_stand_for_the_unlabelled_of_their_stratum():
    labels = made_up_labels(8, 2)
    labels["stratum"] = labels["sample"] // 4
    adjusted = allow_for_unlabelled(labels[labels["sample"] > 2], labels.drop_duplicates("sample"))
    assert adjusted.groupby("stratum")["inclusion_probability"].first().tolist() == pytest.approx(
        [0.025, 0.1]
    )


def test_the_variance_is_the_textbooks_for_strata():
    rows = pd.DataFrame({"sample": range(7), "annotator": "one", "stratum": list("aaabbbb")})
    rows["inclusion_probability"] = [3 / 300] * 3 + [4 / 100] * 4
    values = pd.Series([1.0, 2, 4, 10, 11, 13, 18])
    expected = 0.75**2 * values[:3].var() / 3 + 0.25**2 * values[3:].var() / 4
    assert Design(rows).mean(values).variance == pytest.approx(expected)


def test_the_variance_is_statsmodels_for_annotators_who_differ():
    rows = made_up_labels(40, 5)
    annotator = pd.factorize(rows["annotator"])[0]
    values = pd.Series(np.random.default_rng(0).normal(annotator, 1))
    fit = sm.OLS(values, np.ones(len(rows))).fit(cov_type="cluster", cov_kwds={"groups": annotator})
    mean = Design(rows).mean(values)
    assert (mean.variance, mean.freedom) == pytest.approx((fit.bse.iloc[0] ** 2, 4))


def test_many_independent_labels_get_wilsons_interval():
    labels = made_up_labels(2000, 2000, dimensions=1)
    labels.loc[:99, "agreement"] = "unsure"
    limits = Design(labels).mean((labels["agreement"] == "agree").astype(float)).share_limits()
    assert limits == pytest.approx(proportion_confint(1900, 2000, method="wilson"), abs=2e-5)


@pytest.mark.parametrize(
    ("samples", "annotators", "answer", "trust"),
    [
        (100, 10, "agree", "trusted"),
        (100, 10, "unsure", "not trusted"),
        (9, 9, "unsure", "too little data"),
        (100, 1, "agree", "too little data"),
    ],
)
def test_trust_needs_enough_samples_and_annotators(samples, annotators, answer, trust):
    row = row_of(made_up_labels(samples, annotators).assign(agreement=answer))
    assert row["trust"] == trust
    assert row["agree_ci_low"] < row["agree_ci_high"]


def test_a_review_implies_a_score_or_none():
    cases = [
        ("agree", "", None, 2),
        ("disagree", "wrong direction", None, 2),
        ("disagree", "too low", 3, 3),
        ("disagree", "too high", 1, 1),
        ("disagree", "should be neutral", None, 0),
        ("disagree", "no meaningful difference", None, 0),
        ("disagree", "stylistic only", None, 0),
        ("disagree", "evidence mismatch", None, None),
        ("disagree", "truncated", None, None),
        ("disagree", "misinterpretation", None, None),
        ("unsure", "", None, None),
    ]
    labels = pd.DataFrame(cases, columns=["agreement", "reason", "corrected_score", "expected"])
    np.testing.assert_array_equal(implied_scores(labels.assign(judge_score=2)), labels["expected"])


def test_missing_labels_are_counted_and_bounded():
    labels = made_up_labels(10, 2)
    first = labels["dimension"] == "d0"
    labels.loc[first & (labels["sample"] < 2), "agreement"] = "unsure"
    labels.loc[first & (labels["sample"] > 5), ["agreement", "reason", "corrected_score"]] = [
        "disagree",
        "too low",
        3,
    ]
    row = correct_pbi(labels, VERDICTS, blind=False).iloc[0]
    assert (row["basis"], row["missing_labels"]) == ("sensitivity check", 2)
    assert row[["corrected_pbi", "missing_as_0", "missing_as_3"]].tolist() == pytest.approx([6, 5.6, 6.2])


def test_a_model_needs_ten_pairs_and_a_missing_verdict_is_not_zero():
    labels = made_up_labels(19, 4).assign(blind_score=2)
    labels["model"] = np.where(labels["sample"] < 10, "m", "n")
    verdicts = pd.concat([VERDICTS, VERDICTS.assign(model="n", total=3.0), VERDICTS.assign(total=np.nan)])
    rows = correct_pbi(labels, verdicts).set_index("model")
    np.testing.assert_allclose(rows["corrected_pbi"], [9, 10, np.nan])
    assert rows.loc["n", "note"] == "fewer than 10 validated pairs"
    assert rows.loc["m", "ci_low"] < 9, "differences that never vary are not certainty"


def test_the_interval_covers_the_judges_part_too():
    labels = made_up_labels(40, 8)
    labels["blind_score"] = labels["sample"] % 8 == 0
    steady, varied = (
        correct_pbi(labels, verdicts).iloc[0]
        for verdicts in (VERDICTS, VERDICTS.assign(total=VERDICTS["template"] % 2 * 10))
    )
    assert varied["corrected_pbi"] == pytest.approx(steady["corrected_pbi"])
    assert varied["ci_high"] > steady["ci_high"] + 0.5


def test_one_annotator_gives_no_corrected_interval():
    row = correct_pbi(made_up_labels(12, 1), VERDICTS).iloc[0]
    assert np.isnan(row["ci_low"])
    assert row["note"] == "no interval: one annotator"


def test_the_judge_against_blind_scores():
    labels = made_up_labels(4, 2, dimensions=1).assign(blind_score=[1, 2, 3, 0], blind_lenient=list("aaab"))
    row = compare_blind(labels).iloc[0]
    names = ["same_score", "within_1", "same_direction", "difference", "mae"]
    assert row[names].tolist() == pytest.approx([0.25, 0.75, 0.75, -0.5, 1])


def test_a_catch_sample_has_no_chance_and_is_refused():
    labels = made_up_labels(4, 2)
    labels.loc[7, "inclusion_probability"] = None
    with pytest.raises(InputError, match="Row 7"):
        summarize_labels(labels)


@pytest.mark.slow
def test_the_corrected_interval_covers_the_truth_and_the_judges_does_not():
    rates = coverage(Plan(), runs=200, seed=0)
    assert 0.92 <= rates["corrected"] <= 0.98
    assert rates["judge alone"] < 0.5


@pytest.mark.slow
def test_the_corrected_interval_covers_the_truth_with_two_annotators():
    assert coverage(Plan(samples=60, annotators=2, overlap=2), runs=100, seed=0)["corrected"] >= 0.92
