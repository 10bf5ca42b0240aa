"""The answers to a study's own `questions`: their table, and their wording for the codebook."""

from collections.abc import Iterator
from dataclasses import replace

from analysis.evidence.exclusions import EXCLUSIONS, is_excluded
from analysis.evidence.held import SurveyTable, of_participants
from analysis.evidence.survey import BLOCK, PERSON, QUESTION
from analysis.evidence.table import Column, pick, through
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.questions import NONE_OF_THESE, OTHER, PLACES
from surveys.models import Answer
from surveys.questions.questionnaire import own_questions

ANSWERS = SurveyTable(
    "answers",
    "One row for each of the study's own questions on each page saved, or for each of its rows or boxes. "
    "Filter on `source` and `excluded` before you count.",
    {
        **PERSON,
        **QUESTION,
        "part": Column("text", "part", "The row of a grid or slider, or the box to tick; else empty"),
        "place": Column(
            "text", "place", "Where it was asked: `before` the stances, in a `block`, or `after` the blocks"
        ),
        **through("assignment", pick(BLOCK, "stimulus", "position")),
        "status": Column(
            "text",
            "status",
            "`answered`; `skipped` if left blank; `declined` if they preferred not to say; or `not_asked` "
            "because of an earlier answer",
        ),
        "answer": Column(
            "text",
            "answer",
            f"The option or number; for a box, `yes` or `no`. `{OTHER}` is an answer of their own, and "
            f"`{NONE_OF_THESE}` is none of these",
        ),
        "text": Column("text", "text", "What the participant wrote", personal=True),
        "order_shown": Column(
            "json", "order_shown", "The options or rows as shown, if they were shuffled", nullable=True
        ),
        "excluded": replace(EXCLUSIONS.columns["excluded"], value=is_excluded),
    },
    of_participants(Answer),
)


def question_wording(spec: ApprovalSpec) -> Iterator[tuple[str, ...]]:
    """Yield each question's key, text, type, place, rows, answers, and of whom it was asked."""
    for place in PLACES:
        for each in own_questions(spec, place):
            asked, on = each.asked, each.asked.show_if
            whom = f"if {on.question} is {' or '.join(on.answers)}" if on else "everyone"
            yield asked.key, asked.text, asked.type, place, "; ".join(asked.rows), each.codebook_answers, whom
