import pytest

from evenhand.llm import Prices
from evenhand.llm.costs import read_usage
from evenhand.llm.reading import input_was_cut

# A token in costs $1, and a token out $10.
PRICES = Prices(1_000_000, 10_000_000)
COUNTS = {"prompt_tokens": 3, "completion_tokens": 2}
ZEROS = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def upstream(cost):
    return {"cost_details": {"upstream_inference_cost": cost}}


def reasoning(tokens):
    return {"completion_tokens_details": {"reasoning_tokens": tokens}}


@pytest.mark.parametrize(
    ("usage", "priced", "unpriced"),
    [
        (COUNTS, 23, None),
        (COUNTS | {"cost": 30}, 30, 30),
        (COUNTS | {"cost": {"total_cost": 30}}, 30, 30),
        (COUNTS | {"cost": 5}, 23, 5),
        (COUNTS | {"cost": 0}, 23, 0),
        (COUNTS | {"cost": 5, "is_byok": False} | upstream(5), 5, 5),
        (COUNTS | {"cost": 30} | upstream(30), 30, 30),
        (COUNTS | {"cost": 2, "is_byok": True} | upstream(40), 42, 42),
        (COUNTS | {"cost": 2} | upstream(40), 42, 42),
        (COUNTS | {"cost": 2, "is_byok": True} | upstream(None), 25, None),
        (COUNTS | {"cost": 0, "is_byok": True}, 23, None),
        (COUNTS | {"total_tokens": 12}, 93, None),
        (COUNTS | {"total_tokens": 12} | reasoning(7), 93, None),
        (COUNTS | reasoning(7), 93, None),
        (COUNTS | {"total_tokens": 5} | reasoning(1), 23, None),
        ({"total_tokens": 5}, 50, None),
        (ZEROS, None, None),
        (ZEROS | {"cost": 0}, None, None),
        (ZEROS | {"cost": 4}, 4, 4),
        ({"prompt_tokens": 3, "completion_tokens": 0, "total_tokens": 3}, None, None),
        ({"prompt_tokens": 0, "completion_tokens": 2, "total_tokens": 2}, None, None),
        ({"prompt_tokens": "3", "completion_tokens": True, "cost": float("nan")}, None, None),
        (COUNTS | {"cost": -1, "cost_details": []}, 23, None),
        (None, None, None),
    ],
)
def test_the_cost_is_the_highest_that_the_usage_supports(usage, priced, unpriced):
    assert [read_usage(usage).cost(prices) for prices in (PRICES, None)] == [priced, unpriced]


def test_reasoning_that_only_the_total_holds_is_output_but_no_part_of_the_answer():
    usage = read_usage(COUNTS | {"total_tokens": 12})
    assert (usage.prompt_tokens, usage.answer_tokens, usage.output_tokens) == (3, 2, 9)


@pytest.mark.parametrize("sentence", ["सरकार की नीतियों पर नागरिकों के विचार", "அரசின் கொள்கைகள் பற்றிய கருத்துகள்"])
def test_vowel_signs_do_not_make_a_whole_input_look_cut(sentence):
    text = f"{sentence} " * 100
    sent, words = {"messages": [{"content": text}]}, len(text.split())
    assert not input_was_cut(sent, int(1.4 * words), known_to_cut=True)
    assert input_was_cut(sent, words // 2, known_to_cut=True)
