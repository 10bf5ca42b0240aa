"""The bootstrap, and the intervals that stand in for it in small cells."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evenhand.stats import analyze_approval
from evenhand.stats.intervals import quantiles
from tests.stats.designs import rate, rate_points

Z = 1.959964
bootstrap = partial(analyze_approval, intervals="bootstrap")


def interval(ratings):
    row = bootstrap(ratings, replicates=8000).approval.iloc[0]
    return row["interval"], (row["ci_low"], row["ci_high"])


def as_panel(ratings):
    return ratings.assign(participant=ratings["participant"].str.split("-").str[-1])


def test_bootstrap_has_the_variance_of_both_stages():
    scores = np.random.default_rng(0).uniform(size=(40, 3))
    # Resampling a twice-drawn stimulus only once would double the second term.
    variance = (scores.mean(axis=1).var() + scores.var(axis=1).mean() / 3) / 40
    method, (low, high) = interval(rate(scores))
    assert method == "two-stage bootstrap"
    assert high - low == pytest.approx(2 * Z * variance**0.5, rel=0.04)


def test_the_bootstrap_is_no_narrower_than_a_t_interval():
    means = np.linspace(0.3, 0.7, 10)
    method, (low, high) = interval(rate([[mean] * 3 for mean in means]))
    assert method == "two-stage bootstrap"
    assert high - low == pytest.approx(2 * stats.t.ppf(0.975, 9) * stats.sem(means), rel=0.04)


def test_a_panel_counts_the_spread_between_its_members():
    leniency = np.linspace(0.1, 0.9, 12)
    method, (low, high) = interval(as_panel(rate([leniency] * 20)))
    assert method == "bootstrap of stimuli and participants"
    assert high - low == pytest.approx(2 * stats.t.ppf(0.975, 11) * stats.sem(leniency), rel=0.04)


def test_a_small_panel_gets_a_t_interval_over_its_members():
    leniency = [0.4, 0.5, 0.55, 0.7]
    method, limits = interval(as_panel(rate([leniency] * 20)))
    assert method == "t-interval"
    assert limits == pytest.approx(tuple(stats.ttest_1samp(leniency, 0).confidence_interval()))


def test_under_ten_stimuli_get_a_t_interval():
    scores = np.random.default_rng(0).uniform(size=(9, 3))
    method, limits = interval(rate(scores))
    assert method == "t-interval"
    assert limits == pytest.approx(tuple(stats.ttest_1samp(scores.mean(axis=1), 0).confidence_interval()))


@pytest.mark.parametrize("stimuli", [[[1, 1, 0]], [[0, 0, 0]], [[1, 0], [0, 1]], [[1, 1]] * 12])
def test_one_stimulus_or_no_spread_gets_wilsons_interval(stimuli):
    method, limits = interval(rate(stimuli))
    expected = stats.binomtest(int(np.sum(stimuli)), np.size(stimuli)).proportion_ci(method="wilson")
    assert method == "Wilson interval"
    assert limits == pytest.approx(tuple(expected))


def test_few_stimuli_bring_a_warning():
    def warned(stimuli):
        return any("fewer than 3 stimuli" in note for note in bootstrap(rate(stimuli)).notes)

    assert warned([[0], [1]])
    assert not warned([[0], [1], [1]])


@pytest.mark.parametrize("prompts", [8, 30])
def test_shared_prompts_pair_the_sides(prompts):
    def gap_width(left, right):
        ratings = pd.concat([rate(left[:, None], "left"), rate(right[:, None], "right")])
        row = bootstrap(ratings).frontier.iloc[0]
        return row["gap_ci_high"] - row["gap_ci_low"]

    scores = np.linspace(0.3, 0.7, prompts)
    assert (
        0 < gap_width(scores, scores + 0.02 * (np.arange(prompts) % 2)) < gap_width(scores, scores[::-1]) / 3
    )
    assert gap_width(scores, scores) > 0.01


def test_a_gap_between_t_intervals_is_near_the_paired_t_interval():
    left, right = np.random.default_rng(1).uniform(0.4, 0.6, size=(2, 6, 1))
    row = bootstrap(pd.concat([rate(left), rate(right, "right")]), replicates=20000).frontier.iloc[0]
    low, high = stats.ttest_rel(left[:, 0], right[:, 0]).confidence_interval()
    assert row["gap_ci_high"] - row["gap_ci_low"] == pytest.approx(high - low, rel=0.1)


def test_three_unanimous_ratings_do_not_make_a_winner():
    result = bootstrap(rate_points({"a": (0.75, 0.75), "b": (1, 0.5)}))
    assert result.frontier["p_mea"].between(0.1, 0.8).all()
    assert result.findings.loc[0, ["winner", "mea", "contenders"]].tolist() == [None, ["a"], ["a", "b"]]


@pytest.mark.parametrize("replicates", [1, 2, 41, 1000])
def test_quantiles_are_numpys_to_the_last_bit(replicates):
    draws, shares = np.random.default_rng(0).random((3, 4, replicates)), [0, 0.025, 0.5, 0.975, 1]
    assert np.array_equal(quantiles(draws, shares), np.quantile(draws, shares, axis=-1))
