"""The findings' own rule, and a small seeded version of the benchmark of claims."""

import math

import pytest
from statsmodels.stats.multitest import multipletests

from benchmarks.claims.measuring import Trial, all_trials, measure
from evenhand.stats.findings import Finding, as_family, select, tabulate_findings

QUICK = {f"{area}: {t.design}": t for area, trials in all_trials().items() for t in trials if t.quick_runs}


def finding(p_value, model="ash", **more):
    return Finding("favours", {"model": model}, 0.2, 0.1, 0.3, p_value, "9 pairs", **more)


def test_a_family_has_holms_correction_and_leaves_out_what_was_not_tested():
    p_values = [0.012, 0.3, 0.001, 0.02, 0.04]
    *tested, untested = as_family("models", map(finding, [*p_values, math.nan]))
    rejected, corrected, *_ = multipletests(p_values, method="holm")
    assert [each.p_family for each in tested] == pytest.approx(corrected)
    assert [each.clear for each in tested] == list(rejected)
    assert not untested.clear and untested.family.size == 5


def test_nothing_is_clear_without_its_family_after_many_looks_or_with_an_obstacle():
    assert as_family("one", [finding(0.02)])[0].clear
    assert not finding(0.0).clear
    assert not as_family("one", [finding(0.02)], looks=3)[0].clear
    assert not as_family("one", [finding(0.0, obstacles=("Too few pairs.",))])[0].clear


def test_any_number_of_looks_spends_the_error_rate_only_once():
    # A report may be quoted after each look, so the chances of a false finding add up.
    corrected = [as_family("one", [finding(1e-6)], looks=look)[0].p_family for look in range(1, 51)]
    assert 0.95 < sum(1e-6 / p for p in corrected) <= 1


def test_findings_are_selected_by_subject_and_tabulated():
    family = as_family("models", [finding(0.001), finding(0.5, "elm")])
    assert select(family, "favours", model="elm") == family[1:] and not select(family, "mea")
    table = tabulate_findings(family)[["subject", "clear", "family_size"]]
    assert table.values.tolist() == [["model: ash", True, 2], ["model: elm", False, 2]]


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK)
def test_a_claim_is_seldom_false_and_a_real_effect_is_found(name):
    assert [each for each in measure(QUICK[name], QUICK[name].quick_runs) if not each.meets_targets] == []


@pytest.mark.parametrize(("false", "found", "passes"), [(0.05, 0.8, True), (0.2, 0.8, False), (0, 0, False)])
def test_the_benchmark_fails_a_rash_report_and_a_silent_one(false, found, passes):
    trial = Trial("", "", lambda rng, planted: {"claim": rng.random() < (found if planted else false)}, 200)
    assert measure(trial, 200)[0].meets_targets == passes
