"""The questions of a pairwise block: the vote, and any attention checks."""

from collections.abc import Sequence

from evenhand.spec.approval.schema import ApprovalSpec
from surveys.models import Assignment, Participant
from surveys.questions.base import Choice, Question
from surveys.questions.block import CheckQuestion

VOTE_FIELD = "vote"


class VoteQuestion(Choice):
    in_a_row = True

    def __init__(self, spec: ApprovalSpec, assignment: Assignment) -> None:
        words = spec.wording
        super().__init__(VOTE_FIELD, spec.comparisons.text or words.vote_question, words)
        self.assignment = assignment
        self.options = (
            (Assignment.Vote.LEFT.value, words.vote_first),
            (Assignment.Vote.RIGHT.value, words.vote_second),
            (Assignment.Vote.BOTH.value, words.vote_both),
            (Assignment.Vote.NEITHER.value, words.vote_neither),
        )

    @staticmethod
    def store(participant: Participant, questions: Sequence["VoteQuestion"]) -> None:
        """Put the vote on its assignment. The statement that marks that as answered writes it too."""
        for each in questions:
            each.assignment.vote = each.value


def vote_questions(spec: ApprovalSpec, assignment: Assignment) -> list[Question]:
    checks = {check.key: check for check in spec.attention_checks}
    return [
        VoteQuestion(spec, assignment),
        *(
            CheckQuestion(spec, assignment, place, checks[key])
            for place, (_, key) in enumerate(assignment.item_order, 2)
        ),
    ]
