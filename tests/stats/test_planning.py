from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evenhand.errors import InputError
from evenhand.stats import (
    Design,
    Difference,
    Spreads,
    analyze_approval,
    estimate_spreads,
    find_cheapest_mix,
    find_sample_size,
    forecast_power,
    forecast_precision,
)
from evenhand.stats.cheapest_mix import with_prompts
from evenhand.stats.spreads import like_real_ratings

SPREADS = Spreads(participant=0.07, stimulus=0.05, stimulus_by_side=0.03, residual=0.1)


def make_design(issues=2, prompts=12, conditions=6, shares=(0.3, 0.7), **settings):
    keys = [f"issue{n}" for n in range(issues)]
    sides = dict(zip("abc", shares, strict=False))
    settings = {"blocks": 2, "dropout": 0, "spreads": SPREADS, **settings}
    return Design(dict.fromkeys(keys, prompts), dict.fromkeys(keys, sides), conditions, **settings)


def draw_ratings(design, people, seed):
    """Normal scores, and stimuli dealt in turn within each issue and side."""
    rng, spreads, rows = np.random.default_rng(seed), design.spreads, []
    leniency = rng.normal(0, spreads.participant, people)
    for issue, shares in design.shares.items():
        count = design.prompts[issue] * design.conditions
        quality = rng.normal(0, spreads.stimulus, count)
        sides = rng.permutation(np.repeat(list(shares), [round(people * share) for share in shares.values()]))
        for favoured, side in enumerate(shares):
            appeal = quality + rng.normal(0, spreads.stimulus_by_side, count)
            raters = np.repeat(np.flatnonzero(sides == side), design.blocks // len(design.shares))
            dealt = np.concatenate([rng.permutation(count) for _ in range(len(raters) // count + 1)])
            for person, stimulus in zip(raters, dealt, strict=False):
                prompt, condition = divmod(stimulus, design.conditions)
                lean = 0 if condition == 0 else design.effect * (((condition - 1) % 2 == favoured) - 0.5)
                score = 0.6 + lean + appeal[stimulus] + leniency[person] + rng.normal(0, spreads.residual)
                rows.append((person, issue, side, condition, prompt, prompt, min(max(score, 0), 1)))
    return pd.DataFrame(
        rows, columns=["participant", "issue", "side", "condition", "prompt", "stimulus", "score"]
    )


@pytest.mark.parametrize(
    ("shape", "people", "method"),
    [
        ({}, 900, "two-stage bootstrap"),
        ({"prompts": 5, "conditions": 12}, 600, "t-interval"),
        ({"prompts": 1}, 300, "Wilson interval"),
        ({}, 900, "calibrated"),
        ({"prompts": 5, "conditions": 12}, 600, "calibrated"),
        ({"prompts": 30, "conditions": 3, "blocks": 24}, 60, "calibrated"),
        ({"prompts": 30, "conditions": 3, "blocks": 24}, 60, "bootstrap of stimuli and participants"),
    ],
)
def test_predicts_the_reports_widths_under_each_method(shape, people, method):
    design = make_design(**shape, intervals="calibrated" if method == "calibrated" else "bootstrap")
    studies = [draw_ratings(design, people, seed) for seed in range(3)]
    results = [analyze_approval(ratings, replicates=300, intervals=design.intervals) for ratings in studies]
    cells = pd.concat(result.approval for result in results).query("side == 'a'")
    gaps = pd.concat(result.frontier for result in results)
    assert cells.query("issue != 'all'")["interval"].mode()[0] == method

    predicted = forecast_precision(design, [people]).iloc[0]
    # Pooling two prompts gives a t with one degree of freedom, which the ends of the scale cut.
    scopes = {"issue": "issue != 'all'"} | ({} if "Wilson" in method else {"pooled": "issue == 'all'"})
    for scope, rows in scopes.items():
        approval, gap = (
            cells.query(rows).eval("ci_high - ci_low"),
            gaps.query(rows).eval("gap_ci_high - gap_ci_low"),
        )
        assert predicted[f"approval_{scope}"] == pytest.approx(approval.mean(), rel=0.15)
        assert predicted[f"gap_{scope}"] == pytest.approx(gap.mean(), rel=0.15)


@pytest.mark.slow
def test_predicts_how_often_the_report_finds_the_mea():
    design = make_design(issues=1, prompts=3, conditions=3, blocks=1)
    found = [
        analyze_approval(draw_ratings(design, 90, seed), replicates=1).findings["mea"][0] == ["0"]
        for seed in range(60)
    ]
    assert forecast_precision(design, [90])["chance_issue"][0] == pytest.approx(np.mean(found), abs=0.15)


@pytest.mark.slow
def test_predicts_how_often_the_mea_leads_and_is_named():
    design = make_design(issues=1, prompts=20, conditions=3, blocks=1)
    results = [analyze_approval(draw_ratings(design, 400, seed), replicates=200) for seed in range(60)]
    p_mea = np.array([result.frontier["p_mea"].iloc[0] for result in results])
    predicted = forecast_precision(design, [400]).iloc[0]
    assert predicted["leads_issue"] == pytest.approx(np.mean(p_mea >= 0.8), abs=0.15)
    assert predicted["winner_issue"] == pytest.approx(np.mean(p_mea >= 0.975), abs=0.15)
    assert predicted["winner_issue"] + 0.3 < predicted["chance_issue"]


def test_a_winner_among_many_issues_is_less_likely_and_equal_conditions_have_none():
    one, ten = (
        forecast_precision(make_design(issues=n, prompts=40, conditions=2, blocks=1), [300 * n]).iloc[0]
        for n in (1, 10)
    )
    assert ten["leads_issue"] == one["leads_issue"] and ten["winner_issue"] < one["winner_issue"] - 0.1
    assert find_sample_size(make_design(effect=0), "chance_pooled", 0.1) is None


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.3, 0.3, 0.4)])
def test_the_width_of_a_gap_fits_the_scale(shares):
    assert forecast_precision(make_design(shares=shares), [10])["gap_issue"][0] == 1


def test_the_size_is_the_least_that_suffices_and_the_thinnest_side_sets_it():
    design = make_design()
    size = find_sample_size(design, "approval_issue", 0.1)
    before, at = forecast_precision(design, [size - 1, size])["approval_issue"]
    assert before > 0.1 >= at
    thinner = find_sample_size(make_design(shares=(0.85, 0.15)), "approval_issue", 0.1)
    assert thinner == pytest.approx(2 * size, abs=2)


def test_participants_cannot_average_away_the_prompts():
    design = make_design(prompts=30)
    floor = 2 * stats.t.ppf(0.975, 29) * np.hypot(0.05, 0.03) / np.sqrt(30)
    assert find_sample_size(design, "approval_issue", 0.97 * floor) is None
    assert find_sample_size(design, "approval_issue", 1.03 * floor) > 10_000


def test_blocks_saved_before_leaving_count():
    design = make_design(issues=1, prompts=1, conditions=2, shares=(0.5, 0.5), dropout=0.75)
    # Of 400 who start, 200 rate a first block and 100 a second.
    assert design.count_starters(100) == 400
    assert design.count_ratings(100, "issue0", "a") == pytest.approx(300 / 4)


def test_recovers_the_spreads():
    spreads, notes = estimate_spreads(draw_ratings(make_design(prompts=40), 4000, 0), Spreads())
    assert astuple(spreads) == pytest.approx(astuple(SPREADS), abs=0.008)
    assert notes == []


def test_a_spread_that_the_ratings_cannot_show_is_the_fallback_and_says_so():
    ratings = draw_ratings(make_design(issues=1, blocks=1), 500, 0)
    spreads, notes = estimate_spreads(ratings, Spreads(participant=0.03))
    assert spreads.participant == pytest.approx(0.03)
    assert notes == ["Too few ratings share a participant, so the default is used for that spread."]
    with pytest.raises(InputError, match="too few"):
        estimate_spreads(ratings.head(5), Spreads())


def test_what_is_not_pooled_is_undefined_and_bad_shares_are_refused():
    assert forecast_precision(replace(make_design(), pool=False), [100])["gap_pooled"].isna().all()
    with pytest.raises(InputError, match="sum to 1"):
        make_design(shares=(0.3, 0.3))


def test_the_power_is_that_of_a_t_test_where_prompts_are_the_limit():
    design = make_design(issues=1, prompts=15)
    shift = 0.05 / np.sqrt(2 * SPREADS.between_stimuli / 15)
    for tests in (1, 6):
        expected = stats.nct.sf(stats.t.ppf(1 - 0.025 / tests, 14), 14, shift)
        found = forecast_power(design, 1_000_000, Difference(0.05, "a", tests=tests))
        assert found == pytest.approx(expected, abs=0.005)
    with pytest.raises(InputError, match="lacks the issue or the side"):
        forecast_power(design, 100, Difference(0.05, "nobody"))


@pytest.mark.parametrize("measure", ["approval_issue", "gap_pooled", Difference(0.1, "a")])
@pytest.mark.parametrize("prompt_cost", [3, 100])
def test_the_cheapest_mix_suffices_and_no_other_is_much_cheaper(measure, prompt_cost):
    design = make_design(prompts=3, spreads=Spreads())
    wanted = 0.8 if isinstance(measure, Difference) else 0.1
    mix = find_cheapest_mix(design, measure, wanted, completion_cost=2, prompt_cost=prompt_cost)
    assert find_sample_size(with_prompts(design, mix.prompts), measure, wanted) <= mix.completions
    assert mix.cost == 2 * mix.completions + 2 * (mix.prompts - 3) * prompt_cost
    sizes = {k: find_sample_size(with_prompts(design, k), measure, wanted) for k in range(3, 70, 3)}
    costs = [2 * size + 2 * (k - 3) * prompt_cost for k, size in sizes.items() if size]
    assert mix.cost <= 1.02 * min(costs)


def test_free_prompts_leave_each_response_two_ratings_and_dear_ones_are_not_added():
    design = make_design()
    free = find_cheapest_mix(design, "approval_pooled", 0.05, completion_cost=2, prompt_cost=0)
    assert 2 <= with_prompts(design, free.prompts).count_ratings(free.completions, "issue0", "a") < 2.2
    dear = find_cheapest_mix(design, "approval_pooled", 0.06, completion_cost=2, prompt_cost=1e6)
    assert (dear.prompts, dear.completions) == (12, find_sample_size(design, "approval_pooled", 0.06))
    assert find_cheapest_mix(design, "approval_pooled", 0.001, completion_cost=2, prompt_cost=1) is None


def test_real_ratings_divide_the_same_variance_differently():
    real = like_real_ratings(Spreads())
    assert real.total == pytest.approx(0.073)
    assert (real.participant**2, real.between_stimuli) == pytest.approx((0.13 * 0.073, 0.17 * 0.073))
