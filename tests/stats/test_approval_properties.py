"""What must hold of the frontier and the gap for any ratings."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.stats import analyze_approval
from tests.stats.designs import rate_at_random, rate_points

quick = settings(max_examples=8, derandomize=True, deadline=None, database=None)
designs = st.builds(
    rate_at_random, seed=st.integers(0, 999), stimuli=st.sampled_from([1, 2, 5, 12]), raters=st.integers(2, 4)
)
# Five-point scores make ties common.
scores = st.sampled_from([0, 0.25, 0.5, 0.75, 1])
points = st.integers(2, 4).flatmap(
    lambda sides: st.lists(st.tuples(*[scores] * sides), min_size=1, max_size=6)
)


@pytest.mark.slow
@settings(quick, max_examples=30)
@given(points)
def test_the_frontier_and_mea_follow_their_definitions(points):
    named = {f"c{n}": point for n, point in enumerate(points)}
    ratings = rate_points(named, sides="abcd"[: len(points[0])])
    found = analyze_approval(ratings, replicates=10).frontier.set_index("condition")

    def beats(rival, point):
        return rival != point and all(a >= b for a, b in zip(rival, point, strict=True))

    frontier = {name: p for name, p in named.items() if not any(beats(rival, p) for rival in points)}
    assert set(found.index[found["pareto"]]) == set(frontier)
    rules = {
        "mea_gap": {name: max(p) - min(p) for name, p in frontier.items()},
        "mea_log_ratio": {name: max(p) / min(p) for name, p in frontier.items() if min(p) > 0},
        "mea_min_score": {name: -min(p) for name, p in frontier.items()},
    }
    for rule, values in rules.items():
        least = {n for n, v in values.items() if v == min(values.values())}
        assert set(found.index[found[rule]]) == (least if len(found) > 1 else set())


@pytest.mark.slow
@quick
@given(designs)
def test_swapping_the_sides_negates_the_gap_and_favours_neither(ratings):
    first, second = (
        analyze_approval(ratings, sides=sides, replicates=2000, min_ratings=1).frontier
        for sides in (["left", "right"], ["right", "left"])
    )
    signed = ["gap", "log_ratio"]
    same = ["issue", "item", "condition", "pareto", "min_score", "mea_gap", "mea_log_ratio", "mea_min_score"]
    pd.testing.assert_frame_equal(first[signed], -second[signed])
    pd.testing.assert_frame_equal(first[same], second[same])
    # The draws differ, so what comes from them agrees only within their noise.
    width = first["gap_ci_high"] - first["gap_ci_low"]
    assert ((first["gap_ci_low"] + second["gap_ci_high"]).abs() < 0.2 * width).all()
    assert first["p_mea"].to_numpy() == pytest.approx(second["p_mea"].to_numpy(), abs=0.07, nan_ok=True)


@pytest.mark.slow
@quick
@given(designs)
def test_reversing_the_scores_mirrors_the_means_and_keeps_the_methods(ratings):
    first, second = (
        analyze_approval(ratings.assign(score=score), replicates=50).approval
        for score in (ratings["score"], 1 - ratings["score"])
    )
    assert first["interval"].equals(second["interval"])
    np.testing.assert_allclose(
        first[["mean", "ci_low", "ci_high"]], 1 - second[["mean", "ci_high", "ci_low"]], atol=1e-9
    )
