"""A small seeded version of the coverage benchmark."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.coverage import DESIGNS, Design, measure, simulate_side
from evenhand.stats import intervals


@pytest.mark.parametrize(
    ("name", "conditions", "runs"),
    [
        ("PARETO's size, pooled", 8, 6),
        ("One issue", 24, 6),
        ("A panel rates every stimulus", 2, 30),
        ("One stimulus, 3 ratings", 40, 2),
        ("One stimulus, 10 ratings", 40, 2),
    ],
)
def test_intervals_cover_the_truth_and_are_not_too_wide(name, conditions, runs):
    design = replace(DESIGNS[name], conditions=conditions)
    found = measure(design, runs, seed=0, replicates=200)
    assert found.meets_targets(design), found


def test_the_simulation_catches_a_panel_treated_as_strangers(monkeypatch):
    monkeypatch.setattr(intervals, "PANEL_STIMULI", 1000)
    design = DESIGNS["A panel rates every stimulus"]
    assert not measure(design, 20, seed=0, replicates=200).meets_targets(design)


def test_the_closed_form_truth_is_the_mean_of_many_answers():
    rng = np.random.default_rng(0)
    design = Design(1, (100_000, 100_000), runs=1, conditions=2)
    ratings, truth = simulate_side(design, 0, np.zeros(1), rng)
    assert ratings.groupby("condition")["score"].mean().to_numpy() == pytest.approx(truth, abs=0.003)
