"""Hiding a rare answer's name must not cost the other answers their estimates."""

import numpy as np
import pandas as pd
import pytest

from analysis.datasets.anonymity import mask_rare_answers
from evenhand.stats import regress_approval


@pytest.mark.parametrize("towns", [("Ayr", "Bath", "Wick"), ("上海", "北京", "西安")])
def test_a_rare_answer_does_not_become_the_reference(towns):
    first, second, rare = towns
    people = pd.DataFrame({"participant": range(41), "town": [first, second] * 20 + [rare]})
    scores = np.random.default_rng(0).random((41, 8))
    ratings = pd.DataFrame(
        {"participant": person, "side": "left", "condition": "a", "stimulus": stimulus, "score": score}
        for (person, stimulus), score in np.ndenumerate(scores)
    )
    plain, masked = (
        regress_approval(ratings, participants=each, covariates=["town"]).table.set_index("term")
        for each in (people, mask_rare_answers(people))
    )
    assert list(masked.index) == ["constant", f"town: {second}", "town: (rare answer 1)"]
    term = masked.loc[f"town: {second}"]
    assert term["reference"] == first
    assert term["estimate"] == pytest.approx(scores[1:40:2].mean() - scores[:40:2].mean())
    assert term["std_error"] == pytest.approx(plain.loc[f"town: {second}", "std_error"])
