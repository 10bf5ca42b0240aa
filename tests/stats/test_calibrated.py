"""Calibrated intervals, weights and contrasts, against textbook intervals and the formula written out."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evenhand.errors import InputError
from evenhand.stats import analyze_approval
from evenhand.stats.approval import calibrated
from evenhand.stats.approval.cells import INTERVALS, estimate_cells
from evenhand.stats.ratings import arrange_ratings
from tests.stats.designs import rate

SIDES = ["left", "right"]
LIMITS = ["ci_low", "ci_high"]
GAP = {("a", "left"): 1, ("a", "right"): -1}
DIFFERENCE = {("a", "left"): 1, ("b", "left"): -1}


def study(prompts=20):
    """Two issues that share their weighted participants, each of whom has a leniency."""
    rng = np.random.default_rng(0)
    leniency, weight = rng.normal(0, 0.1, 400), rng.uniform(0.3, 3, 400)
    quality = rng.normal(0.5, 0.1, (2, prompts))
    rows = [
        (person, SIDES[person % 2], issue, name, prompt, quality[issue, prompt] + leniency[person])
        for person in range(400)
        for issue, prompt in enumerate(rng.integers(prompts, size=2))
        for name in "ab"
        if rng.random() < 0.8
    ]
    table = pd.DataFrame(rows, columns=["participant", "side", "issue", "condition", "prompt", "score"])
    score = (table["score"] + rng.normal(0, 0.1, len(table))).clip(0, 1)
    return table.assign(stimulus=table["prompt"], weight=weight[table["participant"]], score=score)


def cells_of(ratings, replicates=1, **options):
    data, rng = arrange_ratings(ratings), np.random.default_rng(0)
    return estimate_cells(data.blocks, data.scores, SIDES, replicates=replicates, rng=rng, **options)[0]


def written_out(ratings, terms):
    """The estimate and half-width of a pooled contrast, in plain pandas."""
    rows = ratings.assign(cell=ratings.groupby(["issue", "condition", "side"]).ngroup())
    stimulus = rows.groupby(["cell", "stimulus"])["score"]
    n, stimuli = stimulus.transform("size"), rows.groupby("cell")["stimulus"].transform("nunique")
    a = rows["weight"] / n
    a /= a.groupby(rows["cell"]).transform("sum")
    r = rows["score"] - (a * rows["score"]).groupby(rows["cell"]).transform("sum")
    pooled = (a * stimuli).groupby([rows["condition"], rows["side"]]).transform("sum")
    c = (
        a
        * stimuli
        / pooled
        * [terms.get(key, 0) for key in zip(rows["condition"], rows["side"], strict=True)]
    )

    def clustered(errors, *by):
        return ((c * errors).groupby([rows[name] for name in by]).sum() ** 2).sum()

    variance = clustered(r * np.sqrt(stimuli / (stimuli - 1)), "issue", "prompt")
    variance += clustered(r, "participant") - clustered(r, "participant", "issue", "prompt")
    within = ((rows["score"] - stimulus.transform("mean")) * np.sqrt(n / (n - 1))).where(n > 1, r)
    t = stats.t.ppf(0.975, (rows.groupby("issue")["prompt"].nunique() - 1).sum())
    floor = stats.norm.ppf(0.975) * clustered(within, "participant") ** 0.5
    return (c * rows["score"]).sum(), max(t * variance**0.5, floor)


@pytest.mark.parametrize("terms", [{("a", "left"): 1}, GAP, DIFFERENCE])
def test_weighted_contrasts_follow_the_formula(terms):
    estimate, reach = written_out(study(), terms)
    found = cells_of(study()).contrast(terms)
    assert (found.ci_low, found.ci_high) == pytest.approx((estimate - reach, estimate + reach))
    assert cells_of(study(), intervals="bootstrap").contrast(terms).estimate == pytest.approx(estimate)


def test_with_unanimous_raters_a_gap_is_the_paired_t_test():
    left, right = np.random.default_rng(1).uniform(0.3, 0.7, size=(2, 40, 1)).repeat(8, axis=2)
    found = cells_of(pd.concat([rate(left), rate(right, "right")])).contrast(GAP)
    expected = stats.ttest_rel(left[:, 0], right[:, 0])
    assert (found.ci_low, found.ci_high) == pytest.approx(tuple(expected.confidence_interval()))
    assert found.p_value == pytest.approx(expected.pvalue)


def test_stimuli_that_agree_by_chance_keep_the_noise_of_their_ratings():
    row = analyze_approval(rate([[0.25, 0.75] * 4] * 40)).approval.iloc[0]
    error = np.std([0.25, 0.75] * 4, ddof=1) / np.sqrt(320)
    assert row[LIMITS].tolist() == pytest.approx(stats.norm.interval(0.95, 0.5, error))


def test_sides_in_perfect_step_have_an_uncertain_gap():
    scores = np.linspace(0.3, 0.7, 40)[:, None].repeat(8, axis=1)
    assert cells_of(pd.concat([rate(scores), rate(scores, "right")])).contrast(GAP).ci_high > 0.03


@pytest.mark.parametrize("stimuli", [[[1, 1, 0]], [[1, 0], [0, 1]], [[1, 1]] * 40])
def test_one_prompt_or_no_spread_keeps_wilsons_interval(stimuli):
    row = analyze_approval(rate(stimuli)).approval.iloc[0]
    expected = stats.binomtest(int(np.sum(stimuli)), np.size(stimuli)).proportion_ci(method="wilson")
    assert row["interval"] == "Wilson interval"
    assert row[LIMITS].tolist() == pytest.approx(list(expected))


def test_issues_of_one_prompt_each_are_pooled_with_the_spread_between_them():
    means = np.linspace(0.3, 0.7, 40)
    ratings = rate(means[:, None].repeat(8, axis=1))
    cells = cells_of(ratings.assign(issue=ratings["prompt"]))
    assert cells.limits[0] == pytest.approx(tuple(stats.ttest_1samp(means, 0).confidence_interval()))


def test_limits_and_draws_stay_on_the_scale():
    cells = cells_of(rate([[1] * 8] * 39 + [[0] * 8]), replicates=200)
    assert cells.limits[0, 1] == cells.draws.max() == cells.contrast({("a", "left"): 1}).ci_high == 1


@pytest.mark.parametrize("most_dense", [200, 0])
def test_the_draws_agree_with_the_intervals(monkeypatch, most_dense):
    monkeypatch.setattr(calibrated, "MOST_DENSE_CELLS", most_dense)
    cells = cells_of(study(), replicates=6000)
    assert np.quantile(cells.draws, [0.025, 0.975], axis=1) == pytest.approx(cells.limits.T, abs=0.004)
    drawn = cells.draws[cells.positions["a", "left"]] - cells.draws[cells.positions["b", "left"]]
    assert drawn.std() == pytest.approx(cells.contrast(DIFFERENCE).error, rel=0.25)


@pytest.mark.parametrize("intervals", INTERVALS)
def test_equal_weights_change_nothing_and_unequal_ones_widen_the_interval(intervals):
    ratings = rate(np.random.default_rng(0).uniform(size=(40, 8)))
    uneven = ratings.assign(weight=np.where(ratings.index % 8, 1, 20))
    plain, equal, ignored, weighted = (
        analyze_approval(table, intervals=intervals, weights=weights).approval[LIMITS].iloc[0].to_numpy()
        for table, weights in [
            (ratings, True),
            (ratings.assign(weight=7), True),
            (uneven, False),
            (uneven, True),
        ]
    )
    assert equal == pytest.approx(plain) and ignored == pytest.approx(plain)
    assert np.ptp(weighted) > 1.4 * np.ptp(plain)


def test_wilsons_interval_counts_the_effective_participants():
    ratings = rate([[1, 1, 0, 0, 0, 0]]).assign(weight=[4, 4, 1, 1, 1, 1])  # 12² / 36 = 4 people
    row = analyze_approval(ratings.assign(score=[1, 0, 1, 1, 0, 0])).approval.iloc[0]
    assert row[LIMITS].tolist() == pytest.approx(list(stats.binomtest(2, 4).proportion_ci(method="wilson")))


@pytest.mark.parametrize("weights", [[1, None], [1, -1], [1, "heavy"], [1, np.inf], [0, 0]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="Column 'weight'"):
        analyze_approval(rate([[0, 1]]).assign(weight=weights))


def test_a_participant_has_one_weight_and_0_leaves_them_out():
    with pytest.raises(InputError, match="participant 'ann' has more than one"):
        analyze_approval(rate([[0], [1]]).assign(participant="ann", weight=[1, 2]))
    result = analyze_approval(rate([[0, 1]]).assign(weight=[0, 2]))
    assert result.approval["mean"].tolist() == [1]
    assert "Rows with a weight of 0 are left out: 1." in result.notes


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="Use: calibrated, bootstrap"):
        analyze_approval(rate([[0, 1]]), intervals="jackknife")


def test_few_prompts_bring_a_warning():
    result = analyze_approval(study(), replicates=20, weights=False)
    left_out = result.findings.set_index("issue")["left_out"].map(" ".join)
    assert "With only 20 prompts, the intervals may be too narrow." in left_out["0"]
    assert "With only" not in left_out["all"]
    assert any("8 of 12 means rest on fewer than 30 prompts" in note for note in result.notes)
