import numpy as np
import pandas as pd
import pytest

from evenhand.errors import InputError
from evenhand.stats import rake

KINDS = [9, 5, 5, 1]
PEOPLE = pd.DataFrame(
    {
        "participant": range(20),
        "sex": np.repeat(["f", "f", "m", "m"], KINDS),
        "age": np.repeat([25, 70, 29.0, 65], KINDS),
    }
)
SEX = [("sex", "F", 0.5), ("sex", "M", 0.5)]
AGE = [("age", "65+", 60), ("age", "18-29", 40)]


def shares(*rows):
    return pd.DataFrame(rows, columns=["variable", "value", "share"])


def test_raked_and_trimmed_weights_are_those_of_r():
    """From `rake`, and then `trimWeights(upper = 3, strict = TRUE)`, in R's survey package."""
    in_r = np.repeat([0.3114647207, 1.4393635027, 1.0393635027, 4.8031824866], KINDS)
    result = rake(PEOPLE, shares(*SEX, *AGE))
    assert result.weights.tolist() == pytest.approx(in_r)
    assert result.effective_size == pytest.approx(in_r.sum() ** 2 / (in_r**2).sum())
    assert result.shares["weighted"].tolist() == pytest.approx([0.5, 0.5, 0.6, 0.4]) and not result.notes

    cut = rake(PEOPLE, shares(*SEX, *AGE), trim=3)
    assert cut.weights.tolist() == pytest.approx(
        np.repeat([0.4063690621, 1.5342678441, 1.1342678441, 3], KINDS)
    )
    assert cut.trimmed == 1 and "by up to 6.6 percentage points" in cut.notes[0]


def test_someone_without_an_answer_is_kept_and_counted():
    people = PEOPLE.assign(sex=["Prefer not to say", None, *PEOPLE["sex"][2:]])
    result = rake(people, shares(*SEX))
    assert result.weights.tolist() == pytest.approx([1, 1, *[9 / 12] * 12, *[9 / 6] * 6])
    assert "no answer (2 for sex)" in result.notes[0]


@pytest.mark.parametrize("typed", ["d'études sup", "D’e\u0301tudes\u00a0sup", "d‘études\u202f sup"])
def test_values_that_look_alike_match(typed):
    people = pd.DataFrame({"participant": list("ab"), "degree": ["d’études sup", "bac"]})
    result = rake(people, shares(("degree", typed, 0.25), ("degree", "bac", 0.75)))
    assert result.weights.tolist() == pytest.approx([0.5, 1.5])


def test_raking_starts_from_given_weights_and_other_takes_the_rest():
    people = pd.DataFrame({"participant": list("abc"), "job": ["cook", "vet", "none"], "given": [1, 3, 7]})
    result = rake(people, shares(("job", "none", 0.2), ("job", "(other)", 0.8)), start="given")
    assert result.weights.tolist() == pytest.approx([0.6, 1.8, 0.6])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("sex", "f", 0.5), ("sex", "m", 0.4)], "add up to 0.9"),
        ([("sex", "f", 1), ("sex", "m", 0)], "above 0 for “m”"),
        ([("sex", "f", 1), ("sex", "m", "half")], "above 0 for “m”"),
        ([("sex", "f", 0.5), ("sex", "F", 0.5)], "twice"),
        ([("sex", "f", 1)], "lack “m”, which 6 of"),
        ([("sex", "f", 40), ("sex", "m", 40), ("sex", "x", 20)], "“x”, which no participant"),
        ([("age", "under 66", 0.5), ("age", "65 or more", 0.5)], "overlap"),
        ([("age", "18 à 29 ans", 0.5), ("age", "30+", 0.5)], "“18 à 29 ans”, but .* like 18-29, 65"),
        ([("age", "18 à 29 ans", 0.5), ("age", "(other)", 0.5)], "like 18-29"),
        ([("age", "30+", 1)], "cover every number .* like 18-29"),
        ([("region", "north", 1)], "no column 'region'"),
        ([*SEX, ("twin", "f", 0.9), ("twin", "m", 0.1)], "did not converge"),
        ([], "no rows"),
    ],
)
def test_shares_that_cannot_be_met_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        rake(PEOPLE.assign(twin=PEOPLE["sex"]), shares(*rows))
