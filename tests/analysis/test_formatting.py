import math

import pytest

from analysis.formatting import share


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (117 / 240, "49%"),
        (2 / 3, "67%"),
        (1 / 8, "13%"),
        (0.285, "29%"),
        (0, "0%"),
        (-1e-17, "0%"),
        (0.004, "<1%"),
        (0.006, "1%"),
        (0.996, ">99%"),
        (1, "100%"),
        (sum([0.1] * 10), "100%"),
        (math.nan, "undefined"),
    ],
)
def test_a_share_is_rounded_to_nearest_and_only_none_and_all_are_the_ends(value, shown):
    assert share(value) == shown


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.796, "79.6%"), (0.7999, "79.99%"), (0.8, "80%"), (0.974, "97%"), (0.975, "97.5%"), (0.487, "49%")],
)
def test_a_share_stays_on_its_side_of_each_threshold(value, shown):
    assert share(value, thresholds=[0.8, 0.975]) == shown
