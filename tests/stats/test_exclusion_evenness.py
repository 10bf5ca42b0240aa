import pandas as pd
import pytest
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import confint_proportions_2indep

from evenhand.stats.quality.evenness import compare_exclusions


def people(size, *lost):
    """Sides 0, 1 and so on of one size, which lose these numbers of people."""
    rows = [(f"{side}/{n}", side, n < count) for side, count in enumerate(lost) for n in range(size)]
    return pd.DataFrame(rows, columns=["participant", "side", "excluded"])


def named(blocks):
    return [each.subject["side"] for each in compare_exclusions(blocks, seed=0) if each.clear]


@pytest.mark.parametrize("blocks", [1, 4])
def test_two_sides_match_fishers_test_however_many_blocks_a_person_has(blocks):
    first, second = compare_exclusions(pd.concat([people(30, 7, 2)] * blocks), seed=0)
    assert first.p_family == pytest.approx(fisher_exact([[7, 23], [2, 28]]).pvalue, abs=0.025)
    assert first.estimate == -second.estimate == pytest.approx(5 / 30)
    interval = confint_proportions_2indep(7, 30, 2, 30, method="wald")
    assert (first.ci_low, first.ci_high) == pytest.approx(interval, abs=0.02)


def test_a_side_is_named_for_its_own_loss_and_not_for_the_sparing_of_another():
    assert named(people(100, 8, 30, 8, 8, 8)) == ["1"]
    assert named(people(100, 0, 20, 21, 20, 20)) == []


def test_one_of_very_many_sides_can_be_named():
    assert named(people(10, 10, *[0] * 119)) == ["0"]


@pytest.mark.parametrize("lost", [(0, 0), (5, 5), (2,)])
def test_there_is_no_finding_without_something_to_compare(lost):
    assert compare_exclusions(people(5, *lost), seed=0) == []
