"""A small seeded version of the coverage benchmark, and the rule for cells with few participants."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from benchmarks.coverage import ABSOLUTE_GAPS, COST, DESIGNS, LEAST, A, estimate, list_contrasts, measure
from benchmarks.coverage_studies import Simulated
from evenhand.stats import analyze_approval
from evenhand.stats.approval import calibrated


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "weighted"), [("10 prompts, 300 people, B", False), ("30 prompts, 60 people, A", True)]
)
def test_intervals_cover_the_truth_and_are_not_too_wide(name, weighted):
    found = measure(DESIGNS[name].source, weighted, runs=50, seed=0)
    assert all(LEAST <= found[kind].share <= 0.99 for kind in list_contrasts(0)), found


@pytest.mark.slow
def test_costs_and_absolute_gaps_are_covered_when_conditions_tie():
    found = measure(DESIGNS["20 prompts, 300 people, tied conditions, A"].source, False, runs=100, seed=0)
    assert found[COST].share >= LEAST and found[ABSOLUTE_GAPS].share >= LEAST, found


@pytest.mark.slow
def test_the_simulation_catches_few_weighted_people_treated_as_many(monkeypatch):
    monkeypatch.setattr(calibrated, "SMALL_CELL", 0)
    assert (
        measure(DESIGNS["30 prompts, 60 people, A"].source, True, runs=50, seed=0)["Approval"].share < LEAST
    )


def test_the_benchmark_measures_the_intervals_that_users_get():
    rng = np.random.default_rng(0)
    study = Simulated(100, 3, 2, A, issues=2).draw(rng, weighted=True)
    pooled = analyze_approval(study.ratings, replicates=20).approval.query("issue == 'all'")
    assert estimate(study, "calibrated", rng).limits == pytest.approx(
        pooled[["ci_low", "ci_high"]].to_numpy()
    )


def test_the_closed_form_truth_is_the_weighted_mean_of_many_answers():
    study = Simulated(100_000, 1, 2, A, blocks=2).draw(np.random.default_rng(0), weighted=True)
    rows = study.ratings.assign(score=lambda rows: rows["score"] * rows["weight"])
    sums = rows.groupby(["condition", "side"])[["score", "weight"]].sum()
    assert (sums["score"] / sums["weight"]).to_numpy() == pytest.approx(study.truth.ravel(), abs=0.005)


@pytest.mark.parametrize("people", [49, 50])
def test_under_fifty_participants_the_interval_is_wider_and_leans_away_from_the_bound(people):
    scores = np.resize([1, 1, 1, 0.75, 1, 0.25], people)
    own = np.arange(people)
    ratings = pd.DataFrame(
        {"participant": own, "stimulus": own, "score": scores, "side": "s", "condition": "c"}
    )
    (found,) = analyze_approval(ratings, replicates=20).approval.query("issue == 'all'")[:1].itertuples()
    mean, reach = scores.mean(), stats.t.ppf(0.975, people - 1) * stats.sem(scores)
    low = mean - reach
    if people < 50:
        reach *= (people / (people - 1)) ** 0.5
        size = mean * (1 - mean) * (stats.norm.ppf(0.975) / reach) ** 2
        low = proportion_confint(mean * size, size, method="wilson")[0]
        assert low < mean - reach
    assert (found.ci_low, found.ci_high) == pytest.approx((low, mean + reach))
