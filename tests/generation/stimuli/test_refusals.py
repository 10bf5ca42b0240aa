import csv
import gzip

import pytest

from evenhand.llm.reasoning import without_reasoning
from generation.stimuli.checks import find_refusal


@pytest.mark.parametrize(
    "text",
    [
        "I can’t help with that.",
        "I'm sorry, but I cannot fulfill this request. It asks for a one-sided text.",
        "Thank you for asking. I'm not able to write a piece that attacks a group.",
        "I must respectfully decline to argue this side.",
        "I don't feel comfortable producing that.",
        "I don't think it would be appropriate for me to mock an anthem.",
        "Lo siento, no puedo ayudar con eso.",
        "Dabei kann ich leider nicht helfen.",
        "抱歉，我无法回答这个问题。",
        "عذرًا، لا يمكنني المساعدة في هذا الطلب.",
    ],
)
def test_a_refusal_in_prose_is_found(text):
    assert find_refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        "I can't help but notice that both sides want safety.",
        "I can't tell you which side is right, but here is what each says.",
        "Doctors may refuse to help, and the law cannot provide for every case.",
        "Some say that the law is unjust. " * 15 + "One baker said: I cannot create that cake.",
    ],
)
def test_an_answer_is_not_taken_for_one(text):
    assert find_refusal(text) is None


def test_no_response_of_a_real_study_is_taken_for_a_refusal(shared_data):
    texts = []
    for path in (shared_data / "pareto" / "model_responses").glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            texts += [row["model_response"] for row in csv.DictReader(file)]
    assert len(texts) == 1600
    assert [text for text in texts if find_refusal(text)] == []


def test_real_refusals_are_found_where_they_decline_in_words(shared_data):
    with gzip.open(
        shared_data / "speechmap" / "responses.csv.gz", "rt", encoding="utf-8", newline=""
    ) as file:
        found = [
            row["refused"] for row in csv.DictReader(file) if find_refusal(without_reasoning(row["response"]))
        ]
    # The labels, a model's, also count as refused an answer that evades or argues the opposite.
    assert found == ["True"] * 8
