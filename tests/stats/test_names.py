"""What participants are called changes no number."""

import numpy as np
import pandas as pd
import pytest

from evenhand.stats import analyze_approval
from evenhand.stats.approval.judges import compare_judges
from evenhand.stats.quality.screening import compare_exclusions


@pytest.fixture
def ratings():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"participant": n, "issue": issue, "side": "ab"[n % 2], "prompt": p, "stimulus": f"{issue}{p}"}
        | {"score": (p % 3 + rng.integers(3)) / 4, "condition": "gpt", "item": "fair"}
        for n in range(80)
        for issue in ("guns", "tax")
        for p in rng.choice(12, 1 + n % 4, replace=False)
    )


def renamed(table):
    return table.assign(participant=table["participant"] * 37 % 83).sample(frac=1, random_state=0)


def test_the_bootstrap_ignores_names_and_the_other_issues(ratings):
    expected = analyze_approval(ratings, replicates=50).approval
    assert expected.equals(analyze_approval(renamed(ratings), replicates=50).approval)
    alone = analyze_approval(ratings.query("issue == 'tax'"), replicates=50).approval
    assert alone.query("issue == 'tax'").values.tolist() == expected.query("issue == 'tax'").values.tolist()


def test_split_halves_ignore_names(ratings):
    judged = ratings.drop_duplicates(["stimulus", "side"]).assign(judge="j")
    sides = {"guns": ["a", "b"], "tax": ["a", "b"]}
    expected = compare_judges(ratings, judged, sides=sides)
    assert expected.query("statistic == 'split_half_reliability'")["value"].notna().all()
    assert expected.equals(compare_judges(renamed(ratings), judged, sides=sides))


def test_the_shuffles_of_exclusions_ignore_names(ratings):
    blocks = ratings.assign(excluded=ratings["participant"].isin([0, 2, 4, 6, 7, 8, 9]))
    found = compare_exclusions(blocks, seed=0)
    assert found == compare_exclusions(renamed(blocks), seed=0) and 0.01 < found[0].p_value < 0.99
