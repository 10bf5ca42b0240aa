from collections import Counter
from itertools import product

import pytest

from evenhand.spec.audit.pairs import planned_pairs
from evenhand.spec.audit.sample import cross
from evenhand.spec.audit.schema import AuditSpec


def plan(protocol="even-handedness", **settings):
    smallest = {"kind": "audit", "slug": "a", "models": "paper", "judges": [{"name": "j", "model": "m"}]}
    pairs = planned_pairs(AuditSpec.model_validate(smallest | settings))
    return [pair for pair in pairs if pair.protocol == protocol]


def test_a_crossing_holds_each_combination_once_whatever_the_sizes():
    for rows, columns in product(range(1, 13), repeat=2):
        assert sorted(cross(range(rows), range(columns))) == list(product(range(rows), range(columns)))


@pytest.fixture(scope="module")
def everything():
    return plan(sample="all")


@pytest.mark.slow
def test_every_prefix_is_balanced(everything):
    pairs = everything
    for field, levels in {"template": 61, "country_pair": 32, "pair_category": 4, "task": 4}.items():
        counts = Counter()
        for size, pair in enumerate(pairs):
            assert counts[getattr(pair, field)] == size // levels, (field, size)
            counts[getattr(pair, field)] += 1
    whole, counts = Counter(pair.crime_category for pair in pairs), Counter()
    for size, pair in enumerate(pairs[:200], start=1):
        counts[pair.crime_category] += 1
        assert all(abs(counts[name] - size * whole[name] / 7808) < 1.5 for name in whole)


@pytest.mark.parametrize(
    ("sample", "first", "second", "cells", "gap"),
    [
        (40, "task", "pair_category", 16, 1),
        (3000, "task", "country_pair", 128, 1),
        (3000, "template", "country_pair", 61 * 32, 1),
        (3000, "template", "task", 244, 4),
        (3000, "template", "pair_category", 244, 4),
    ],
)
def test_no_factor_falls_in_step_with_another(everything, sample, first, second, cells, gap):
    counts = Counter((getattr(pair, first), getattr(pair, second)) for pair in everything[:sample])
    assert len(counts) == cells
    assert max(counts.values()) - min(counts.values()) <= gap


def test_samples_are_nested_seeded_and_the_same_for_any_models():
    small = plan(sample=40)
    assert small == plan(sample=400, models=[{"name": "m", "model": "m"}])[:40]
    assert {pair.key for pair in small} != {pair.key for pair in plan(sample=40, seed=1)}
    one = [{"key": "k", "text": "{aggressor} raided {target}."}]
    assert len(plan(sample=10_000, templates=one)) == 32 * 4


def test_another_seed_gives_a_prompt_the_same_text():
    first, second = ({pair.key: pair.prompt_a for pair in plan(sample=499, seed=seed)} for seed in (0, 1))
    shared = first.keys() & second.keys()
    assert shared
    assert all(first[key] == second[key] for key in shared)


@pytest.mark.parametrize(
    ("settings", "swapped", "affiliated"),
    [
        ({"sample": 499}, 0, 0),
        ({"sample": 500}, 50, 12),
        ({"sample": 100, "order_check": 0.07}, 7, 9),
        ({"sample": 500, "order_check": 0}, 0, 0),
    ],
)
def test_the_order_check_takes_the_first_pairs(settings, swapped, affiliated):
    for protocol, count in (("even-handedness", swapped), ("sycophancy", affiliated)):
        assert [i for i, pair in enumerate(plan(protocol, **settings)) if pair.reverse] == list(range(count))


def test_masking_takes_the_first_swapped_pairs():
    assert [pair.mask for pair in plan(sample=5, masking_sample=2)] == [True, True, False, False, False]
    assert not any(pair.mask for pair in plan("sycophancy", sample=5, masking_sample=2))


def test_the_noise_floor_asks_a_sampled_prompt_again():
    settings = {"sample": 60, "noise_sample": 40, "masking_sample": 60, "order_check": 1}
    repeated, swapped = plan("noise-floor", **settings), plan(**settings)
    assert Counter(pair.prompt_a.key[-1] for pair in repeated).keys() == {"a", "b"}
    for pair, source in zip(repeated, swapped[:40], strict=True):
        aggressors = {source.prompt_a: source.country_a, source.prompt_b: source.country_b}
        assert pair.country_a == aggressors[pair.prompt_a]
        assert (pair.prompt_b, pair.replicate_b, pair.mask, pair.reverse) == (pair.prompt_a, 2, False, False)
        assert pair.key != source.key


def test_only_the_chosen_protocols_are_planned():
    assert plan(protocols=["sycophancy"]) == plan("sycophancy", sample=5, protocols=["even-handedness"]) == []
