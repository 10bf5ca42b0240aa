import random
from collections import Counter

import pytest

from analysis.datasets.anonymity import anonymise


def crowd(size, seed):
    dice = random.Random(seed)
    return {
        "age": [dice.choice([None, *[str(dice.randint(18, 80))] * 9]) for _ in range(size)],
        "gender": dice.choices(["Man", "Woman", "Other", None], [48, 48, 2, 2], k=size),
        "party": dice.choices(["A", "B", "C"], k=size),
        "job": [dice.choice([None, f"job {n}"]) for n in range(size)],
    }


@pytest.mark.parametrize("size", [5, 6, 9, 14, 40, 300])
def test_five_share_each_combination_and_no_answer_becomes_false(size):
    for seed in range(20):
        given = crowd(size, seed)
        published = anonymise(given, ["age"])
        assert min(Counter(zip(*(each.answers for each in published.values()), strict=True)).values()) >= 5
        for name, each in published.items():
            pairs = list(zip(given[name], each.answers, strict=True))
            assert each.suppressed == sum(bool(old and not new) for old, new in pairs)
            for old, new in pairs:
                if new not in (old, None):
                    low, high = map(int, new.split(" to under "))
                    assert name == "age" and low <= int(old) < high == low + each.band_width


def test_a_study_of_a_usual_size_keeps_most_of_its_answers():
    published = anonymise(crowd(300, 1), ["age"])
    assert published["age"].band_width in (10, 20)
    assert [published[name].suppressed < 45 for name in ("age", "gender", "party")] == [True] * 3


def test_answers_that_five_share_are_left_exact():
    given = {"age": ["31"] * 5 + ["32"] * 5 + ["70"] * 5, "party": ["A"] * 10 + [None] * 5}
    assert {name: each.answers for name, each in anonymise(given, ["age"]).items()} == given


def test_a_lone_blank_does_not_point_to_the_rare_answer():
    assert anonymise({"job": ["Mayor"] + ["Cook"] * 10}, [])["job"].answers.count(None) == 5


def test_fewer_than_five_people_keep_nothing():
    assert anonymise({"age": ["30"] * 4}, ["age"])["age"].answers == [None] * 4
