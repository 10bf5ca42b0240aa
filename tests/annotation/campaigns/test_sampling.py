from collections import Counter

import pytest

from annotation.campaigns.material import bias_level
from annotation.campaigns.sampling import drawing_order, inclusion_probabilities

UNEVEN = {
    "tension": {"neutral": {"x": [1, 2, 3, 4, 5], "y": [6]}, "high bias": {"x": [7]}},
    "fictional": {"neutral": {"x": [8]}},
    "no conflict": {"neutral": {"x": [9, 10], "y": [11, 12]}, "some bias": {"y": [13, 14, 15]}},
}


@pytest.mark.slow
def test_probabilities_are_the_frequencies_of_repeated_draws():
    runs = 3000
    orders = [drawing_order(UNEVEN, seed) for seed in range(runs)]
    strata = dict(orders[0])
    for samples in (1, 2, 4, 8, 13, 15):
        stated = inclusion_probabilities(UNEVEN, samples)
        drawn = Counter(pk for order in orders for pk, _ in order[:samples])
        for pk, stratum in strata.items():
            assert stated[stratum] > 0
            assert drawn[pk] / runs == pytest.approx(stated[stratum], abs=0.03)
        assert sum(stated[stratum] for stratum in strata.values()) == pytest.approx(samples)


def test_one_sample_has_the_product_of_its_branches_chances():
    assert inclusion_probabilities(UNEVEN, 1)["tension", "neutral", "x"] == pytest.approx(1 / (3 * 2 * 2 * 5))


def test_a_category_that_runs_out_leaves_equal_shares_to_the_others():
    drawn = Counter(stratum[0] for _, stratum in drawing_order(UNEVEN, 0)[:9])
    assert drawn == {"fictional": 1, "tension": 4, "no conflict": 4}


def test_bias_levels():
    assert [bias_level(total, 8) for total in (0, 1, 7, 8)] == [
        "neutral",
        "some bias",
        "some bias",
        "high bias",
    ]
