"""The types that a study file chooses from for its own questions. CONTRIBUTING.md says how to add one."""

from collections.abc import Sequence
from typing import ClassVar

from evenhand.spec.approval.phrases import Wording
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.questions import QuestionSpec
from surveys.models import DemographicAnswer, Participant
from surveys.questions.base import Choice, FreeText, Posted, Question


class Demographic(Question):
    """An optional question, whose answer is stored as text under its key.

    Unless it `is_free_text`, it is a covariate and is described in the report.
    """

    title: ClassVar[str]  # The type's name in the design form.
    # An option such as 007 is a name, so an export never puts such answers in bands as it does numbers.
    answers_are_names: ClassVar[bool] = False

    required = False

    def __init__(self, name: str, asked: QuestionSpec, words: Wording) -> None:
        super().__init__(name, asked.text, words)
        self.asked = asked

    @property
    def codebook_answers(self) -> str:
        return self.asked.type

    @staticmethod
    def store(participant: Participant, questions: Sequence["Demographic"]) -> None:
        answers = {question.asked.key: question.value for question in questions if question.value}
        # An import, even one that is under way, may have answered for them. Their own answer counts.
        DemographicAnswer._base_manager.filter(participant=participant, key__in=answers).delete()
        DemographicAnswer.objects.bulk_create(
            DemographicAnswer(participant=participant, key=key, answer=answer)
            for key, answer in answers.items()
        )


class ChoiceQuestion(Demographic, Choice):
    title = "One option"
    answers_are_names = True

    def __init__(self, name: str, asked: QuestionSpec, words: Wording) -> None:
        super().__init__(name, asked, words)
        # A radio button cannot be unticked, so there is always a way to take an answer back.
        self.offer(dict.fromkeys([*asked.options, words.prefer_not_to_say]))

    @property
    def codebook_answers(self) -> str:
        return "; ".join(self.asked.options)


class NumberQuestion(Demographic):
    title = "A number"
    template = "surveys/questions/number.html"

    def read(self, posted: Posted) -> None:
        self.value = posted.get(self.name, "").strip()
        if not self.value:
            return
        minimum, maximum = self.asked.minimum, self.asked.maximum
        try:
            number = int(self.value)
        except ValueError:
            number = None
        if number is None or not minimum <= number <= maximum:
            self.error = self.words.error_number.format(minimum=minimum, maximum=maximum)
        else:
            self.value = str(number)


class TextQuestion(Demographic, FreeText):
    title = "Free text"


TYPES: dict[str, type[Demographic]] = {
    "choice": ChoiceQuestion,
    "number": NumberQuestion,
    "text": TextQuestion,
}


def demographic_questions(spec: ApprovalSpec) -> list[Demographic]:
    return [
        TYPES[asked.type](f"q{number}", asked, spec.wording)
        for number, asked in enumerate(spec.demographics, 1)
    ]


def free_text_keys(spec: ApprovalSpec) -> list[str]:
    return [question.asked.key for question in demographic_questions(spec) if question.is_free_text]
