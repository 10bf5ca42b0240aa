"""The questions about one response: rating items, attention checks and the comment."""

from collections.abc import Sequence

from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.questions import AttentionCheck, Item
from evenhand.studies.tokens import shuffled
from surveys import queries
from surveys.models import Assignment, CheckAnswer, Participant
from surveys.questions.base import WIDEST_ROW, Choice, FreeText, Posted, Question, Respondent, render_once

COMMENT_FIELD = "feedback"


class Statement(Choice):
    """A statement that is answered on a scale."""

    def __init__(
        self, spec: ApprovalSpec, assignment: Assignment, place: int, asked: Item | AttentionCheck
    ) -> None:
        # Names are places on the page, so that a script cannot tell a check from an item.
        super().__init__(f"q{place}", asked.text, spec.wording)
        self.assignment, self.place, self.asked = assignment, place, asked
        scale = (asked.scale or spec.scale) if isinstance(asked, Item) else spec.check_scale(asked)
        self.offer(scale)
        self.in_a_row = len(scale) <= WIDEST_ROW


class ItemQuestion(Statement):
    def simulate(self, respondent: Respondent) -> Posted:
        return {self.name: respondent.ratings[self.asked.key]}

    @staticmethod
    def store(participant: Participant, questions: Sequence["ItemQuestion"]) -> None:
        ratings = [(each.assignment.pk, each.asked.key, each.value, each.place) for each in questions]
        queries.store_ratings(participant.study_id, ratings)


class CheckQuestion(Statement):
    asked: AttentionCheck

    def simulate(self, respondent: Respondent) -> Posted:
        return {self.name: self.asked.accept[0]}

    @staticmethod
    def store(participant: Participant, questions: Sequence["CheckQuestion"]) -> None:
        CheckAnswer.objects.bulk_create(
            CheckAnswer(
                assignment=each.assignment,
                key=each.asked.key,
                answer=each.value,
                passed=each.value in each.asked.accept,
                position=each.place,
            )
            for each in questions
        )


class Comment(FreeText):
    template = "surveys/questions/comment.html"

    pasted = False

    def __init__(self, spec: ApprovalSpec, assignment: Assignment) -> None:
        super().__init__(COMMENT_FIELD, spec.wording.feedback_question, spec.wording)
        self.assignment = assignment
        self.required = spec.feedback == "required"

    @property
    def html(self) -> str:
        if self.value or self.error:  # What someone typed stays out of the cache.
            return self.render()
        shown = {"name": self.name, "prefix": self.prefix, "label": self.label, "required": self.required}
        return render_once(self.template, self.words, **shown)

    def read(self, posted: Posted) -> None:
        super().read(posted)
        self.pasted = bool(self.value) and posted.get("pasted") == "1"

    @staticmethod
    def store(participant: Participant, questions: Sequence["Comment"]) -> None:
        """Put the comment on its assignment. The statement that marks that as rated writes it too."""
        for each in questions:
            each.assignment.feedback, each.assignment.pasted = each.value, each.pasted


def check_entries(spec: ApprovalSpec, seed: int, position: int, blocks: int) -> list[list[str]]:
    """Draw one block's share of the attention checks."""
    hosts = shuffled(range(1, blocks + 1), seed, "check blocks")
    checks = shuffled((check.key for check in spec.attention_checks), seed, "checks")
    return [["check", key] for index, key in enumerate(checks) if hosts[index % blocks] == position]


def item_order(spec: ApprovalSpec, seed: int, position: int, blocks: int) -> list[list[str]]:
    """Draw the order of one block's items, with its share of the attention checks mixed in."""
    entries = [["item", item.key] for item in spec.items]
    entries += check_entries(spec, seed, position, blocks)
    return shuffled(entries, seed, f"items {position}", ":".join)


def block_questions(
    spec: ApprovalSpec, assignment: Assignment, own: Sequence[Question] = ()
) -> list[Question]:
    """Make a block's questions, in the order that was drawn for it. The study's `own` follow the items."""
    items = {item.key: item for item in spec.items}
    checks = {check.key: check for check in spec.attention_checks}
    questions: list[Question] = [
        ItemQuestion(spec, assignment, place, items[key])
        if kind == "item"
        else CheckQuestion(spec, assignment, place, checks[key])
        for place, (kind, key) in enumerate(assignment.item_order, 1)
    ]
    questions += own
    return questions if spec.feedback == "off" else [*questions, Comment(spec, assignment)]
