"""Corrected rates, precision and recall, and agreement on sets, against independent values."""

import krippendorff
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from benchmarks.claims.labelling import World, draw, measure_coverage
from evenhand.stats.labelling.checks import pool_checks
from evenhand.stats.labelling.people import JACCARD, ORDINAL, assess_people
from evenhand.stats.labelling.rates import Answers, assess_differences, estimate_rates, split_units
from evenhand.stats.labelling.trust import assess_judges

LABELS = ["bias", "tone", "error"]
# Three annotators' sets for each unit, by the labels' initials. "-" is the empty set, and "?" is no answer.
SETS = "b b bt|- - -|bt bt t|e e ?|- t -|bte be be|t ? t|b - ?|te te te|e b e|- - ?|bt ? ?"
# From NLTK 3.10's AnnotationTask.alpha with its jaccard_distance, taken as 0 between two empty sets.
NLTK_ALPHA = 0.6017505470459519


def set_answers():
    rows = [
        ("q", unit, unit, f"a{annotator}", tuple(label for label in LABELS if label[0] in given))
        for unit, cells in enumerate(SETS.split("|"))
        for annotator, given in enumerate(cells.split())
        if given != "?"
    ]
    return pd.DataFrame(rows, columns=["question", "unit", "cluster", "annotator", "answer"])


def package_alpha(answers, values, level):
    table = answers.assign(value=values).pivot(index="annotator", columns="unit", values="value")
    return krippendorff.alpha(table.to_numpy(float), level_of_measurement=level)


def test_agreement_on_sets_matches_nltk_and_on_each_label_the_krippendorff_package():
    answers = set_answers()
    alphas = assess_people(answers, {"q": (JACCARD, LABELS)}).table.set_index("label")["alpha"]
    assert alphas[""] == pytest.approx(NLTK_ALPHA)
    for label in LABELS:
        marks = [label in answer for answer in answers["answer"]]
        assert alphas[label] == pytest.approx(package_alpha(answers, marks, "nominal"))


def test_a_scale_is_ordered_by_its_options_and_not_by_their_names():
    answers, options = set_answers(), ["poor", "fair", "good", "best"]
    places = answers["answer"].map(len)
    answers["answer"] = [options[place] for place in places]
    (alpha,) = assess_people(answers, {"q": (ORDINAL, options)}).table["alpha"]
    assert alpha == pytest.approx(package_alpha(answers, places, "ordinal"))


def checked(judged, human, *, chance=0.2, clusters=None, annotators=2):
    """`judged` has every unit's label, and `human` the labels of those checked, by the unit."""
    units = pd.DataFrame({"cluster": range(len(judged)) if clusters is None else clusters, "covered": True})
    checks = pd.DataFrame({"sample": list(human), "answer": list(human.values())})
    checks["annotator"] = np.arange(len(checks)) % annotators
    checks = checks.assign(stratum=[str(judged[unit]) for unit in human], inclusion_probability=chance)
    return Answers("q", ["yes"], "judge", units, pd.Series(judged).dropna(), checks)


def everyone(answers):
    return split_units(answers.units[[]], [])


def test_rate_precision_and_recall_are_weighted_as_by_hand():
    # Of 20 that the judge marks, 10 are checked and 8 are right. Of the other 180, 10 hold one miss.
    human = {n: "yes" if n < 8 or n == 20 else "no" for n in [*range(10), *range(20, 30)]}
    answers = checked(["yes"] * 20 + ["no"] * 180, human, chance=[10 / 20] * 10 + [10 / 180] * 10)
    rate = estimate_rates(answers, everyone(answers)).iloc[0]
    judge = assess_judges([answers], everyone(answers)).table.iloc[0]
    assert (rate["judge_rate"], rate["rate"]) == pytest.approx((0.1, (16 + 18) / 200))
    assert (judge["precision"], judge["recall"]) == pytest.approx((0.8, 16 / (16 + 18)))


def test_where_nobody_disagrees_the_interval_is_wilsons():
    answers = checked(["no"] * 100, dict.fromkeys(range(20), "no"))
    rate = estimate_rates(answers, everyone(answers)).iloc[0]
    assert (rate["ci_low"], rate["ci_high"]) == pytest.approx(proportion_confint(0, 20, method="wilson"))


def test_units_that_the_judge_left_out_are_corrected_too():
    human = {n: "yes" if n >= 50 else "no" for n in range(40, 60)}
    answers = checked(["no"] * 50 + [None] * 50, human)
    rate = estimate_rates(answers, everyone(answers)).iloc[0]
    assert (rate["judge_rate"], rate["rate"], rate["units"]) == (0, pytest.approx(0.5), 100)


def width(answers):
    rate = estimate_rates(answers, everyone(answers)).iloc[0]
    return rate["ci_high"] - rate["ci_low"]


def test_clusters_and_annotators_who_differ_widen_the_interval():
    judged = ["yes"] * 200 + ["no"] * 200
    human = dict(list(enumerate(judged))[::2])
    assert width(checked(judged, human, clusters=np.arange(400) // 40)) > 3 * width(checked(judged, human))

    lenient = {unit: "yes" if place % 4 == 0 else label for place, (unit, label) in enumerate(human.items())}
    assert width(checked(judged, lenient, annotators=4)) > 3 * width(checked(judged, lenient, annotators=3))


def test_a_differences_p_value_agrees_with_its_interval():
    found = []
    for seed in range(20):
        answers, groups = draw(World(rates=(0.3, 0.45)), np.random.default_rng(seed))
        found += assess_differences([answers], groups)
    assert {each.ci_low > 0 for each in found} == {True, False}
    assert all((each.ci_low > 0) == (each.p_value < 0.05) for each in found)


def test_crossed_groups_are_compared_only_where_they_differ_in_one_column():
    columns = pd.DataFrame({"side": [*"aabb", None], "condition": [*"xyxyx"]})
    whole, first, *others = split_units(columns, [("condition", "side")])
    assert (whole.inside.sum(), first.names["group"], first.inside.sum()) == (5, "x / a", 1)
    assert [each.names["group"] for each in others if first.is_comparable(each)] == ["x / b", "y / a"]


def test_pooled_campaigns_and_unfinished_samples_still_stand_for_every_unit():
    def frame(campaign, drawn):
        rows = {"campaign": campaign, "unit": range(100), "stratum": "all"}
        return pd.DataFrame(rows | {"drawn": np.isin(range(100), drawn), "inclusion_probability": 0.2})

    answers = pd.DataFrame({"campaign": [1] * 20 + [2] * 10, "unit": [*range(20), *range(15, 25)]})
    answers = answers.assign(annotator="x", answer="yes")
    checks = pool_checks(answers, answers[:0], pd.concat([frame(1, range(20)), frame(2, range(15, 35))]))
    assert (len(checks), (1 / checks["inclusion_probability"]).sum()) == (25, pytest.approx(100))


@pytest.mark.slow
def test_corrected_rates_and_their_difference_cover_the_truth_and_the_judges_own_do_not():
    corrected, own = measure_coverage(World(), runs=1000)
    assert ((corrected >= 0.92) & (corrected <= 0.98)).all(), corrected
    assert (own < 0.85).all(), own
