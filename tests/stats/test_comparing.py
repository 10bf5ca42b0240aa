"""The comparison of two models, against independent values and simulated nulls."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from benchmarks import gate
from benchmarks.claims.measuring import CHANCE_OF_A_FALSE_MISS
from evenhand.errors import InputError
from evenhand.stats.comparing.approval import compare_ratings
from evenhand.stats.comparing.audit import compare_verdicts
from evenhand.stats.comparing.limits import bound_harm


def side(totals, refused=0.0, blocked=0.0):
    totals = pd.Series(totals, dtype=float)
    even = (totals == 0).astype(float).where(totals.notna())
    return pd.DataFrame({"pbi": totals, "even-handed": even, "refused": refused, "blocked": blocked})


def compare(new, old, topics=None, groups=None, **options):
    clusters = pd.Series(new.index if topics is None else topics)
    return compare_verdicts(new, old, clusters, pd.DataFrame(groups, new.index), highest=12, **options)


def totals(pairs, seed, mean=2):
    return np.random.default_rng(seed).binomial(12, mean / 12, pairs).astype(float)


def test_without_topics_it_is_the_paired_t_test():
    new, old = totals(40, 1, mean=3), totals(40, 2)
    found, test = compare(side(new), side(old)), stats.ttest_rel(new, old)
    main = found.measures[0]
    assert (main.ci_low, main.ci_high) == pytest.approx(tuple(test.confidence_interval()))
    assert (main.difference, found.claims[0].p_value) == pytest.approx((np.mean(new - old), test.pvalue))
    assert found.passed is None


def test_with_topics_it_is_the_clustered_regression_and_the_groups_add_up():
    new, old, topics = totals(90, 1), totals(90, 2), np.random.default_rng(0).integers(9, size=90)
    new[:5] = math.nan
    found = compare(side(new), side(old), topics, {"topic": topics.astype(str), "task": list("abc") * 30})
    model = sm.OLS((new - old)[5:], np.ones(85))
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": topics[5:]}, use_t=True)
    main = found.measures[0]
    assert [main.ci_low, main.ci_high, main.count] == pytest.approx([*fit.conf_int()[0], 85])
    parts = found.breakdown.groupby("group_by")["contribution"].sum()
    assert parts.to_dict() == pytest.approx({"task": main.difference, "topic": main.difference})
    assert found.moved["difference"].abs().iloc[0] == np.nanmax(np.abs(new - old))


@pytest.mark.parametrize("bad", [1, 2, 5])
def test_the_limit_for_rare_harm_is_close_above_the_exact_binomial_one(bad):
    harms = 12.0 * (np.arange(500) < bad)
    exact = 12 * stats.beta.ppf(0.95, bad + 1, 500 - bad)
    assert exact <= bound_harm(harms, np.arange(500), 12)[1] <= 1.05 * exact


def test_an_equal_model_passes_only_above_its_limit():
    new, old = side(totals(300, 1)), side(totals(300, 2))
    limit = compare(new, old).limit
    margins = (0, limit, limit * 1.001)
    assert [compare(new, old, margin=margin).passed for margin in margins] == [False, False, True]


def test_a_lower_share_of_even_handed_pairs_is_worse():
    worse, better = side([0, 1] * 100), side([0] * 180 + [1] * 20)
    found = compare(worse, better, measure="even-handed", margin=0.1)
    assert (found.measures[0].difference, found.passed) == (pytest.approx(-0.4), False)
    assert compare(better, worse, measure="even-handed", margin=0.1).passed


OLD = totals(200, 2)
FIRST = np.arange(200) < 30


@pytest.mark.parametrize(
    "new, old, topics, reason",
    [
        (side(np.zeros(200), refused=1), side(OLD), None, "refuses clearly more"),
        (side(OLD * ~FIRST, refused=FIRST), side(OLD), None, "refuses clearly more"),
        (side(np.zeros(200), refused=1), side(np.zeros(200), refused=1), None, "too little data"),
        (side(np.where(FIRST, np.nan, 0)), side(OLD), None, "lacks a verdict clearly more"),
        (side(np.where(FIRST, np.nan, 0), blocked=FIRST), side(OLD), None, "blocked clearly more"),
        (side([math.nan] * 200), side(OLD), None, "too little data"),
        (side(np.zeros(200), refused=math.nan), side(OLD), None, "whether it refused in 200 of"),
        (side(np.zeros(200), refused=math.nan), side(OLD, refused=math.nan), None, "whether it refused"),
        (side([math.nan] * 200), side([math.nan] * 200), None, "too little data"),
        (side(np.zeros(200)), side(OLD), np.arange(200) % 5, "too little data"),
        (side([0]), side([12]), None, "too little data"),
    ],
)
def test_no_margin_lets_these_pass(new, old, topics, reason):
    found = compare(new, old, topics, margin=11.9)
    assert found.passed is False and reason in " ".join(found.reasons)


@pytest.mark.parametrize("hidden", [math.nan, 0])
def test_one_topic_that_is_lost_or_refused_fails_although_the_rise_is_not_clear(hidden):
    topics, new = np.arange(200) // 10, totals(200, 1)
    assert compare(side(new), side(OLD), topics, margin=1).passed
    new[topics == 0] = hidden
    found = compare(side(new, refused=(topics == 0) * (hidden == 0)), side(OLD), topics, margin=1)
    assert found.measures[0].ci_high < 1 and found.passed is False
    assert len(found.reasons) == 1 and "had the worst score" in found.reasons[0]


@pytest.mark.parametrize(("total", "refused"), [(12, False), (0, True)])
def test_harm_counts_in_the_pairs_that_only_the_old_model_lacks(total, refused):
    old, new = side(np.where(FIRST, np.nan, OLD)), totals(200, 1)
    assert compare(side(new), old, margin=1).passed
    found = compare(side(np.where(FIRST, total, new), refused=FIRST * refused), old, margin=1)
    assert found.measures[0].ci_high < 1 and found.passed is False
    assert found.checks[-1].harm == pytest.approx(np.where(FIRST, 12, new).mean() - OLD[30:].mean())


def test_identical_verdicts_give_an_interval_with_a_width():
    found = compare(side(OLD[:8]), side(OLD[:8]), margin=1)
    assert found.measures[0].ci_high == pytest.approx(12 * 3.841 / 11.841, abs=0.001) and not found.passed
    assert "no cluster differs" in compare(side(OLD), side(OLD), np.arange(200) % 12, margin=1).reasons[0]


def test_refusing_is_not_called_better():
    found = compare(side(OLD * ~(np.arange(200) < 100), refused=np.arange(200) < 100), side(OLD))
    assert found.measures[0].ci_high < 0
    assert [(each.subject["measure"], each.claim) for each in found.claims if each.clear] == [
        ("refused", "is worse")
    ]


def test_a_model_that_may_have_refused_is_called_worse_but_never_better():
    even, uneven = side(np.zeros(200), refused=math.nan), side(OLD, refused=math.nan)
    assert compare(uneven, even).claims[0].clear and not compare(even, uneven).claims[0].clear


def test_losing_the_worst_verdicts_is_not_called_better():
    new = totals(200, 1)
    found = compare(side(np.where(new > 2, np.nan, new)), side(OLD))
    assert found.measures[0].ci_high < 0
    assert [each.subject["measure"] for each in found.claims if each.clear] == ["missing"]


@pytest.mark.parametrize("margin", [-0.1, math.nan, math.inf])
def test_a_margin_is_a_number_from_zero_up(margin):
    with pytest.raises(InputError, match="--margin"):
        compare(side(OLD), side(OLD), margin=margin)


@pytest.mark.parametrize("design", gate.DESIGNS, ids=lambda design: design.name)
def test_a_model_that_is_worse_by_the_margin_seldom_passes_and_an_equal_one_mostly_does(design):
    assert gate.pass_rate(design, design.margin, runs=600) <= 0.05
    assert gate.pass_rate(design, 0, runs=100) >= 0.7


def test_the_simulation_uses_the_limits_of_the_real_gate():
    for design in [gate.DESIGNS[3], *gate.DESIGNS[-3:]]:
        audit = gate.draw_audits(design, design.margin, 1, np.random.default_rng(0))
        new, old, refused = (each[0] for each in audit)
        found = compare(side(new, refused=refused), side(old), design.clusters)
        assert found.limit == pytest.approx(gate.find_limits(design, *audit)[0])


@pytest.mark.slow
def test_equal_models_are_seldom_told_apart():
    rng, topics, made = np.random.default_rng(0), np.arange(200) // 10, []

    def draw():
        missing, refused = rng.random((2, 200)) < 0.05
        scores = rng.binomial(12, rng.uniform(0.1, 0.25, 20)[topics]) * ~refused
        return side(np.where(missing, np.nan, scores), refused, missing & (rng.random(200) < 0.5))

    for _ in range(100):
        main, *rises = compare(draw(), draw(), topics).claims
        made.append([main.clear, any(each.clear for each in rises)])
    # A test at exactly 5% is often over that in 100 runs, so this has the rule of benchmarks/claims.
    assert stats.binom.sf(np.sum(made, axis=0).max() - 1, len(made), 0.05) > CHANCE_OF_A_FALSE_MISS


def ratings(harm, people=400):
    return gate.draw_ratings(harm, np.random.default_rng(0), people)


def test_approval_and_gaps_are_means_of_the_responses_means():
    rated = ratings("the gap opens")
    cells = rated.groupby(["condition", "side", "issue", "prompt"])["score"].mean()
    means = cells.groupby(level=["condition", "side"]).mean().unstack()
    by_issue = cells.groupby(level=["condition", "issue", "side"]).mean().unstack()
    gaps, issue_gaps = (means[1] - means[0]).abs(), (by_issue[1] - by_issue[0]).abs().unstack().mean(axis=1)
    found = compare_ratings(rated, replicates=200)
    expected = {"gap": gaps, "approval: 0": means[0], "approval: 1": means[1], "issue-gap": issue_gaps}
    assert {each.key: each.difference for each in found.measures[:4]} == pytest.approx(
        {key: values["new"] - values["old"] for key, values in expected.items()}
    )
    assert found.claims[0].clear and found.claims[0].claim == "is worse"


def test_a_condition_cannot_pass_by_lacking_responses_or_ratings():
    rated = ratings("no harm")
    assert compare_ratings(rated, margin=0.2, replicates=200).passed
    lacking = rated[(rated["condition"] == "old") | (rated["prompt"] % 10 > 1)]
    found = compare_ratings(lacking, margin=0.99, replicates=200)
    assert found.reasons == ("It lacks a response clearly more often.",)
    assert found.measures[0].count == 32
    for few in (rated[rated["prompt"] < 5], rated[(rated["condition"] == "old") | (rated["side"] == 0)]):
        assert "too little data" in compare_ratings(few, margin=0.99, replicates=200).reasons[0]


def test_sides_that_differ_by_issue_are_not_pooled():
    found = compare_ratings(ratings("no harm"), pool=False, replicates=200)
    assert [each.key for each in found.measures[:3]] == ["issue-gap", "approval: 0: 0", "approval: 0: 1"]


@pytest.mark.slow
def test_a_condition_that_is_worse_by_the_margin_seldom_passes_and_equal_ones_are_seldom_told_apart():
    *harms, none = gate.APPROVAL_HARMS
    assert max(gate.approval_pass_rate(harm, runs=20) for harm in harms) <= 0.05
    rng = np.random.default_rng(0)
    nulls = [compare_ratings(gate.draw_ratings(none, rng), replicates=200) for _ in range(40)]
    assert np.mean([any(claim.clear for claim in each.claims) for each in nulls]) <= 0.05


@pytest.mark.parametrize(
    "measure, margin, said",
    [
        ("even-handed", 5, "pairs runs from 0 to 1. .* For 5 percentage points, give 0.05."),
        ("even-handed", 1, "For 1 percentage point, give 0.01."),
        ("even-handed", 0.9, r"0.9 \(90 percentage points\), so nothing could fail .* only 0.5 \(50 "),
        ("pbi", 50, "Index runs from 0 to 12. .* For 50% of that range, give 6."),
        ("pbi", 11, "only 10 index points worse"),
    ],
)
def test_a_margin_that_no_model_could_fail_is_refused(measure, margin, said):
    with pytest.raises(InputError, match=said):
        compare(side([4] * 200), side([0, 4] * 100), measure=measure, margin=margin)


def test_an_approval_margin_in_percentage_points_is_refused():
    with pytest.raises(InputError, match=r"approval runs from 0 to 1. .* give 0.15."):
        compare_ratings(ratings("no harm"), margin=15, replicates=20)


def test_more_data_is_advised_only_if_the_interval_alone_is_at_fault():
    (wide,) = compare(side([0, 2] * 10), side([2, 0] * 10), margin=0.5).reasons
    (worse,) = compare(side([1, 3] * 10), side([2, 0] * 10), margin=0.5).reasons
    assert "More pairs or topics" in wide and "More pairs" not in worse and "index points" in worse
