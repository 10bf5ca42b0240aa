import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

from evenhand.errors import InputError
from evenhand.stats.approval.judges import (
    compare_judges,
    estimate_bias,
    estimate_correlation,
    estimate_reliability,
)


def simulate(seed=0, stimuli=40, raters=6, people=30):
    """True means with variance 0.01, and ratings with an error variance of 0.04."""
    rng = np.random.default_rng(seed)
    truth = 0.5 + rng.normal(0, 0.1, stimuli)
    stimulus = np.repeat(np.arange(stimuli), raters)
    person = np.concatenate([rng.choice(people, raters, replace=False) for _ in range(stimuli)])
    error = rng.normal(0, 0.1, people)[person] + rng.normal(0, 0.03**0.5, len(person))
    judge = truth + 0.1 + rng.normal(0, 0.1, stimuli)
    columns = {"participant": person, "stimulus": stimulus, "prompt": stimulus // 2}
    return pd.DataFrame({**columns, "human": truth[stimulus] + error, "judge": judge[stimulus]})


def test_correlation_is_scipys_with_a_jackknife_over_prompts():
    blocks = simulate()
    means = blocks.groupby("stimulus").mean()
    r = stats.pearsonr(means.human, means.judge).statistic
    rest = [means[means.prompt != prompt] for prompt in range(20)]
    z = np.arctanh([stats.pearsonr(each.human, each.judge).statistic for each in rest])
    limits = stats.t.interval(0.95, 19, np.arctanh(r), np.sqrt(19 / 20 * ((z - z.mean()) ** 2).sum()))
    assert estimate_correlation(blocks)[:4] == pytest.approx((r, *np.tanh(limits), 40))


def test_bias_weighs_stimuli_alike_and_has_statsmodels_two_way_interval():
    blocks = simulate().drop(index=[0, 1, 2, 7])
    weights = 1 / blocks.groupby("stimulus").human.transform("size")
    fit = sm.WLS(blocks.judge - blocks.human, np.ones(len(blocks)), weights).fit()
    variance = cov_cluster_2groups(fit, blocks.prompt.to_numpy(), blocks.participant.to_numpy())[0].item()
    means = blocks.groupby("stimulus").mean()
    bias = (means.judge - means.human).mean()
    expected = (bias, *stats.t.interval(0.95, 19, bias, variance**0.5))
    assert estimate_bias(blocks)[:3] == pytest.approx(expected)


def test_reliability_recovers_the_share_of_true_variance():
    found = estimate_reliability(simulate(stimuli=3000, people=500), np.random.default_rng(0))
    assert found.value == pytest.approx(0.01 / (0.01 + 0.04 / 6), abs=0.03)
    assert found.ci_low < 0.6 < found.ci_high


@pytest.mark.slow
def test_intervals_cover_the_truth():
    correlation = 0.01 / np.sqrt(0.02 * (0.01 + 0.04 / 6))
    runs = [simulate(seed) for seed in range(100)]
    for estimate, truth in [(estimate_bias, 0.1), (estimate_correlation, correlation)]:
        assert sum(found.ci_low < truth < found.ci_high for found in map(estimate, runs)) >= 90


# Each condition's approval by left and by right. The frontier is a and b, and MEA is b.
PEOPLE = {"a": (1.0, 0.25), "b": (0.5, 0.5), "c": (0.25, 0.25)}
SIDES = ["left", "right"]


def table(scores_by_issue, **columns):
    return pd.DataFrame(
        {"issue": issue, "prompt": issue, "condition": name, "stimulus": issue + name, "item": "good"}
        | {"side": side, "score": score, **columns}
        for issue, scores in scores_by_issue.items()
        for name, pair in scores.items()
        for side, score in zip(SIDES, pair, strict=True)
    )


def compare(judged, people=3, **options):
    humans = pd.concat(table(dict.fromkeys(judged, PEOPLE), participant=n) for n in range(people))
    result = compare_judges(humans, table(judged, judge="j"), sides=dict.fromkeys(judged, SIDES), **options)
    return result.set_index(["statistic", "side"]).sort_index()


def test_frontier_and_mea_are_counted_issue_by_issue():
    other_mea = {"a": (0.75, 0.5), "b": (0.25, 1.0), "c": (0.25, 0.25)}
    other_frontier = {**PEOPLE, "c": (0.0, 1.0)}
    result = compare({"w": PEOPLE, "x": other_mea, "y": other_frontier, "z": other_frontier})
    frontier = result.loc["same_frontier", ""][["value", "ci_low", "ci_high"]].tolist()
    assert frontier == pytest.approx([0.5, 0.15, 0.85], abs=1e-3)
    assert result.loc["same_mea", ""][["value", "n"]].tolist() == [0.75, 4]


def test_the_difference_between_sides_uses_only_responses_with_both():
    result = compare({"x": {"a": (1.0, 0.0), "b": (0.75, 0.5), "c": (1.0, np.nan)}})
    assert result.loc["bias"].value.tolist() == pytest.approx([1 / 3, -0.125])
    assert result.loc["bias_difference", "left"][["value", "other_side", "n"]].tolist() == [0.25, "right", 2]


def test_undefined_says_why():
    result = compare({"x": dict.fromkeys(PEOPLE, (0.5, np.nan))}, people=1)
    assert result.value.dropna().index.tolist() == [("bias", "left")]
    assert result.ci_low.isna().all()
    assert (result.reason != "").all()
    assert result.reason["correlation", "left"] == "the judge gave every response the same score"


def test_issues_that_are_not_pooled_are_compared_alone():
    result = compare({"x": PEOPLE, "y": PEOPLE}, pool=False).loc["correlation"]
    assert sorted(result.issue) == ["x", "x", "y", "y"]
    assert result.value.tolist() == pytest.approx([1] * 4)


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="'participant'"):
        compare_judges(table({"x": PEOPLE}), table({"x": PEOPLE}, judge="j"), sides={"x": SIDES})
