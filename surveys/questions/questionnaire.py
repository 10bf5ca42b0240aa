"""Asks the study's `questions` and `demographics`: who gets which, and how their answers are stored."""

import json
from collections.abc import Sequence

from django.template.loader import render_to_string

from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.questions import OTHER_TEXT, answer_name
from surveys.models import Answer, Assignment, DemographicAnswer, Participant
from surveys.questions.base import Posted, Question, Respondent
from surveys.questions.types import TICKED, TYPES, Entry, Options, OwnQuestion, make_control

DEMOGRAPHICS = "demographics"


class Asked(Question):
    """One of the study's `questions`, around the control of its type.

    If it depends on another on the same page, it is sent hidden. A script shows it at once. Without one,
    the page comes back with it, and is saved only when it has been seen.
    """

    assignment: Assignment | None = None
    parent: "Asked | None" = None

    def __init__(self, control: OwnQuestion) -> None:
        super().__init__(control.name, control.label, control.words)
        self.control, self.asked = control, control.asked
        self.is_asked = self.asked.show_if is None
        self.is_new = False
        self.is_free_text = control.is_free_text

    @property
    def html(self) -> str:
        self.control.prefix = self.prefix
        if not self.parent:
            return self.control.html if self.is_asked else ""
        assert isinstance(self.parent.control, Options)
        assert self.asked.show_if
        fields = map(self.parent.control.field_for, self.asked.show_if.answers)
        shown_by = json.dumps([[self.prefix + name, value] for name, value in fields])
        return render_to_string("surveys/questions/follow_up.html", {"question": self, "shown_by": shown_by})

    def read(self, posted: Posted) -> None:
        if self.parent and self.asked.show_if:
            self.is_asked = any(answer in self.parent.control.chosen for answer in self.asked.show_if.answers)
            self.is_new = self.is_asked and f"{self.name}-seen" not in posted
        if self.is_new:
            self.error = self.words.follow_up
        elif self.is_asked:
            self.control.read(posted)
            self.value, self.error = self.control.value, self.control.error

    def simulate(self, respondent: Respondent) -> Posted:
        return {f"{self.name}-seen": "1", **self.control.simulate(respondent)}

    @property
    def entries(self) -> list[Entry]:
        if self.is_asked:
            return self.control.entries
        return [Entry(Answer.Status.NOT_ASKED, part=part) for part in self.asked.parts]

    @property
    def codebook_answers(self) -> str:
        return self.control.codebook_answers

    @staticmethod
    def store(participant: Participant, questions: Sequence["Asked"]) -> None:
        Answer.objects.bulk_create(
            Answer(
                participant=participant,
                assignment=each.assignment,
                key=each.asked.key,
                place=each.asked.place,
                order_shown=each.control.order_shown if each.is_asked else None,
                **entry._asdict(),
            )
            for each in questions
            for entry in each.entries
        )


class Demographic(Asked):
    """Only what was answered is stored, beside the demographics that an import brings."""

    @property
    def answers(self) -> dict[str, str]:
        answers = {}
        for entry in self.entries:
            is_declined = entry.status == Answer.Status.DECLINED
            given = self.words.prefer_not_to_say if is_declined else entry.answer or entry.text
            answers[answer_name(self.asked.key, entry.part)] = given
            if entry.answer and entry.text:
                answers[answer_name(self.asked.key, OTHER_TEXT)] = entry.text
        return {name: answer for name, answer in answers.items() if answer}

    @staticmethod
    def store(participant: Participant, questions: Sequence["Demographic"]) -> None:  # type: ignore[override]
        answers = {name: answer for question in questions for name, answer in question.answers.items()}
        # An import, even one that is under way, may have answered for them. Their own answer counts.
        DemographicAnswer._base_manager.filter(participant=participant, key__in=answers).delete()
        DemographicAnswer.objects.bulk_create(
            DemographicAnswer(participant=participant, key=key, answer=answer)
            for key, answer in answers.items()
        )


def own_questions(spec: ApprovalSpec, place: str, seed: int = 0) -> list[Asked]:
    """Make every question of one place, or of `DEMOGRAPHICS`, without asking the database."""
    if place == DEMOGRAPHICS:
        return [
            Demographic(make_control(f"q{number}", asked, spec.wording, seed))
            for number, asked in enumerate(spec.demographics, 1)
        ]
    return [
        Asked(make_control(f"a{number}", asked, spec.wording, seed))
        for number, asked in enumerate(spec.questions, 1)
        if asked.place == place
    ]


def questions_for(participant: Participant, place: str, assignment: Assignment | None = None) -> list[Asked]:
    """Make the questions of one place, and decide by their earlier answers which of them they get."""
    questions = own_questions(participant.study.approval, place, participant.seed)
    here = {question.asked.key: question for question in questions}
    conditions = [(each, each.asked.show_if) for each in questions if each.asked.show_if]
    given = _chosen_earlier(participant) if any(on.question not in here for _, on in conditions) else set()
    for question, on in conditions:
        if (parent := here.get(on.question)) is None:
            question.is_asked = any((on.question, answer) in given for answer in on.answers)
        elif parent.is_asked or parent.parent:
            question.parent = parent
    for question in questions:
        question.assignment = assignment
    return questions


def _chosen_earlier(participant: Participant) -> set[tuple[str, str]]:
    answers = participant.answers.filter(assignment=None).values_list("key", "part", "answer")
    return {
        *participant.screening_answers.values_list("key", "answer"),
        *((key, part or answer) for key, part, answer in answers if answer == TICKED or not part),
    }


def free_text_keys(spec: ApprovalSpec) -> list[str]:
    """List the demographics that hold typed text, which is no category."""
    return [
        *(asked.key for asked in spec.demographics if TYPES[asked.type].is_free_text),
        *(answer_name(asked.key, OTHER_TEXT) for asked in spec.demographics if asked.other),
    ]
