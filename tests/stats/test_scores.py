import numpy as np
import pandas as pd
import pytest

from evenhand.errors import InputError
from evenhand.stats import score_answers
from evenhand.stats.ratings import number_raters

SCALE = ["1", "2", "3", "4", "5"]


def test_scores_run_evenly_and_reverse_once():
    answers = pd.Series(["1", "2", "5"], index=[7, 8, 9])
    assert score_answers(answers, SCALE).to_dict() == {7: 0, 8: 0.25, 9: 1}
    assert score_answers(answers, SCALE, True).tolist() == [1, 0.75, 0]
    assert score_answers(answers, SCALE, pd.Series({9: True, 8: False, 7: False})).tolist() == [0, 0.25, 0]


@pytest.mark.parametrize(
    ("answer", "scale", "reverse", "message"),
    [
        ("6", SCALE, False, "row 4: '6' is not on the scale"),
        (None, SCALE, False, "row 4"),
        ("1", ["1"], False, "two or more"),
        ("1", ["1", "2", "1"], False, "different"),
        ("1", SCALE, pd.Series({4: "False"}), "'reverse'"),
    ],
)
def test_bad_input_is_named(answer, scale, reverse, message):
    with pytest.raises(InputError, match=message):
        score_answers(pd.Series({4: answer}), scale, reverse)


def test_raters_are_numbered_in_order_by_more_answers_than_one_integer_holds():
    answers = pd.DataFrame(np.random.default_rng(0).choice([0, 0.5, 1, np.nan], size=(50, 80)))
    numbers = number_raters(answers.index, *answers.T.to_numpy())
    assert np.argsort(numbers).tolist() == answers.sort_values(list(answers)).index.tolist()


def test_raters_are_numbered_in_order_by_more_kinds_of_row_than_one_byte_holds():
    backwards = np.arange(600)[::-1]
    assert number_raters(np.arange(600), backwards).tolist() == backwards.tolist()
