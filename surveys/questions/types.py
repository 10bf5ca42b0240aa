"""The types that a study file chooses from for its own questions. CONTRIBUTING.md says how to add one."""

import re
from collections.abc import Collection
from typing import NamedTuple

from evenhand.spec.approval.phrases import Wording
from evenhand.spec.questions import NONE_OF_THESE, OTHER, QuestionSpec
from evenhand.studies.tokens import shuffled
from surveys.models import Answer
from surveys.questions.base import (
    SIMULATED_TEXT,
    TEXT_LIMIT,
    WIDEST_ROW,
    Choice,
    FreeText,
    Posted,
    Question,
    Respondent,
    as_stored,
)

TICKED, UNTICKED = "yes", "no"
# Other keyboards' signs, and the marks of direction that right-to-left ones add. `int` reads any digits.
AS_TYPED = str.maketrans("\u2212\uff0d\uff0b", "--+", "\u200e\u200f\u061c")
WHOLE_NUMBER = re.compile(r"[-+]?\d{1,30}")


class Entry(NamedTuple):
    """What became of one part of a question: see `Answer`."""

    status: str
    answer: str = ""
    text: str = ""
    part: str = ""


class OwnQuestion(Question):
    """The control for one of the study's own questions. It knows nothing of pages or of the database."""

    # An option such as 007 is a name, so an export never puts such answers in bands as it does numbers.
    answers_are_names = False

    chosen: Collection[str] = ()  # What a later question may depend on.
    order_shown: list[str] | None = None

    def __init__(self, name: str, asked: QuestionSpec, words: Wording, seed: int) -> None:
        super().__init__(name, asked.text, words)
        self.asked, self.seed, self.required = asked, seed, asked.required
        self.prepare()

    def prepare(self) -> None:
        """Set what the type shows besides its label."""

    def in_order(self, texts: list[str]) -> list[str]:
        if self.asked.shuffle:
            self.order_shown = shuffled(texts, self.seed, f"question {self.asked.key}")
        return self.order_shown or texts

    @property
    def entries(self) -> list[Entry]:
        return [Entry(Answer.Status.ANSWERED, self.value) if self.value else Entry(Answer.Status.SKIPPED)]

    @property
    def text_fields(self) -> list[str]:
        """The names of the fields that take free text."""
        return []

    @property
    def codebook_answers(self) -> str:
        return self.asked.type


class Options(OwnQuestion):
    """A list to choose from, perhaps with a box for an answer of their own."""

    template = "surveys/questions/options.html"
    answers_are_names = True

    typed = ""

    @property
    def offered(self) -> list[tuple[str, str]]:
        """Each answer as it is stored and as it is shown. The added ones are never shuffled."""
        added = {OTHER: self.words.other_option, NONE_OF_THESE: self.words.none_of_these}
        own = self.asked.options
        return [
            *((option, option) for option in self.in_order(own)),
            *((answer, added[answer]) for answer in self.asked.choices[len(own) :]),
        ]

    def field_for(self, answer: str) -> tuple[str, str]:
        """Return the name and the value that a browser posts for this answer."""
        raise NotImplementedError

    @property
    def text_fields(self) -> list[str]:
        return [f"{self.name}-other"] * self.asked.other

    def read_other(self, posted: Posted) -> None:
        self.typed = as_stored(posted.get(f"{self.name}-other", "")) if self.asked.other else ""
        if len(self.typed) > TEXT_LIMIT:
            self.error = self.words.error_too_long.format(limit=TEXT_LIMIT)

    def post(self, answers: Collection[str]) -> Posted:
        typed = dict.fromkeys(self.text_fields, SIMULATED_TEXT) if OTHER in answers else {}
        return dict(map(self.field_for, answers)) | typed

    options: tuple[tuple[str, str], ...]

    @property
    def controls(self) -> list[tuple[str, str, str, bool, bool]]:
        """Each option's field, value and text, whether it is chosen, and whether a text box follows it."""
        return [
            (*self.field_for(answer), text, answer in self.chosen, self.asked.other and answer == OTHER)
            for answer, text in self.options
        ]

    @property
    def codebook_answers(self) -> str:
        return "; ".join(self.asked.choices)


class ChoiceQuestion(Options, Choice):
    control = "radio"

    def prepare(self) -> None:
        self.options = tuple(self.offered)
        # A radio button cannot be unticked, so there is always a way to take an answer back.
        if not self.required and self.words.prefer_not_to_say not in self.asked.options:
            self.options += ((self.words.prefer_not_to_say,) * 2,)

    def field_for(self, answer: str) -> tuple[str, str]:
        return self.name, answer

    @property
    def html(self) -> str:
        return self.render() if self.asked.other else self.render_options()

    def read(self, posted: Posted) -> None:
        self.read_other(posted)
        super().read({self.name: posted.get(self.name) or (OTHER if self.typed else "")})
        self.chosen = [self.value]
        if self.typed and self.value != OTHER:
            self.error = self.words.error_other.format(answer=self.words.other_option)

    @property
    def entries(self) -> list[Entry]:
        if self.value in self.asked.choices:
            return [Entry(Answer.Status.ANSWERED, self.value, self.typed)]
        return [Entry(Answer.Status.DECLINED if self.value else Answer.Status.SKIPPED)]

    def simulate(self, respondent: Respondent) -> Posted:
        return self.post([respondent.rng.choice(self.options)[0]])


class MultipleQuestion(Options):
    control = "checkbox"

    def prepare(self) -> None:
        self.options = tuple(self.offered)
        self.hint = self.words.choose_several

    def field_for(self, answer: str) -> tuple[str, str]:
        return f"{self.name}-{self.asked.choices.index(answer) + 1}", answer

    def read(self, posted: Posted) -> None:
        self.read_other(posted)
        self.chosen = [
            answer
            for answer in self.asked.choices
            if posted.get(self.field_for(answer)[0]) or (answer == OTHER and self.typed)
        ]
        if self.required and not self.chosen:
            self.error = self.words.error_choose_several
        elif self.asked.none_of_these and NONE_OF_THESE in self.chosen and len(self.chosen) > 1:
            self.error = self.words.error_none_of_these.format(answer=self.words.none_of_these)

    @property
    def entries(self) -> list[Entry]:
        if not self.chosen:  # No box says no, since they may not have read any.
            return [Entry(Answer.Status.SKIPPED, part=part) for part in self.asked.parts]
        return [
            Entry(
                Answer.Status.ANSWERED,
                TICKED if part in self.chosen else UNTICKED,
                self.typed if part == OTHER else "",
                part,
            )
            for part in self.asked.parts
        ]

    def simulate(self, respondent: Respondent) -> Posted:
        rng, choices = respondent.rng, self.asked.choices
        drawn = rng.sample(choices, rng.randint(1, len(choices) - 1))
        if self.asked.none_of_these:
            drawn = drawn[:1] if drawn[0] == NONE_OF_THESE else [a for a in drawn if a != NONE_OF_THESE]
        return self.post(drawn)


class GridRow(ChoiceQuestion):
    def prepare(self) -> None:
        super().prepare()
        self.in_a_row = len(self.options) <= WIDEST_ROW


class NumberQuestion(OwnQuestion):
    template = "surveys/questions/number.html"

    def read(self, posted: Posted) -> None:
        self.value = posted.get(self.name, "").translate(AS_TYPED).strip()
        minimum, maximum = self.asked.minimum, self.asked.maximum
        if WHOLE_NUMBER.fullmatch(self.value) and minimum <= int(self.value) <= maximum:
            self.value = str(int(self.value))
        elif self.value or self.required:
            self.error = self.words.error_number.format(minimum=minimum, maximum=maximum)

    def simulate(self, respondent: Respondent) -> Posted:
        return {self.name: str(respondent.rng.randint(self.asked.minimum, self.asked.maximum))}


class SliderQuestion(NumberQuestion):
    """A number box, to which a script adds the slider. Only the box is posted, and it starts empty."""

    template = "surveys/questions/slider.html"

    def prepare(self) -> None:
        self.hint = self.words.slider_hint.format(minimum=self.asked.minimum, maximum=self.asked.maximum)

    @property
    def codebook_answers(self) -> str:
        asked = self.asked
        ends = [(asked.minimum, asked.minimum_label), (asked.maximum, asked.maximum_label)]
        return " to ".join(f"{end} ({label})" if label else str(end) for end, label in ends)


class TextQuestion(OwnQuestion, FreeText):
    @property
    def text_fields(self) -> list[str]:
        return [self.name]

    @property
    def entries(self) -> list[Entry]:
        return [Entry(Answer.Status.ANSWERED if self.value else Answer.Status.SKIPPED, text=self.value)]


TYPES: dict[str, type[OwnQuestion]] = {
    "choice": ChoiceQuestion,
    "multiple": MultipleQuestion,
    "grid": GridRow,
    "slider": SliderQuestion,
    "number": NumberQuestion,
    "text": TextQuestion,
}


class Rows(OwnQuestion):
    """A question that is asked once for each of its rows."""

    template = "surveys/questions/rows.html"

    def prepare(self) -> None:
        self.rows = {
            row: TYPES[self.asked.type](
                f"{self.name}-{number}",
                self.asked.model_copy(update={"text": row, "shuffle": False}),
                self.words,
                self.seed,
            )
            for number, row in enumerate(self.asked.rows, 1)
        }
        self.answers_are_names = TYPES[self.asked.type].answers_are_names
        self.shown = [self.rows[row] for row in self.in_order(self.asked.rows)]

    @property
    def html(self) -> str:
        for row in self.shown:
            row.prefix = self.prefix
        return self.render()

    def read(self, posted: Posted) -> None:
        for row in self.shown:
            row.read(posted)
            self.error = self.error or row.error

    @property
    def entries(self) -> list[Entry]:
        return [entry._replace(part=part) for part, row in self.rows.items() for entry in row.entries]

    def simulate(self, respondent: Respondent) -> Posted:
        return {name: value for row in self.shown for name, value in row.simulate(respondent).items()}

    @property
    def codebook_answers(self) -> str:
        return self.shown[0].codebook_answers


def make_control(name: str, asked: QuestionSpec, words: Wording, seed: int) -> OwnQuestion:
    return (Rows if asked.rows else TYPES[asked.type])(name, asked, words, seed)
