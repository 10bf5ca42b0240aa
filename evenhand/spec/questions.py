"""The questions in a study file. `surveys.questions` asks them and stores their answers."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evenhand.spec.fields import Fault, Key, Line, Section, Text, is_blank, refuse, repeats, unknown

MOST_POINTS = 11
PLACES = ("before", "block", "after")
# How these two answers are stored, and named in `show_if`, whatever the study's language.
OTHER, NONE_OF_THESE = "(other)", "(none)"
OTHER_TEXT = "(other, as typed)"
LONGEST_NAME = 200
SLIDER_MAXIMUM = 100
# The keys that only some types of question have.
TYPES_WITH = {
    "options": ("choice", "multiple", "grid"),
    "other": ("choice", "multiple"),
    "none_of_these": ("multiple",),
    "rows": ("grid", "slider"),
    "shuffle": ("choice", "multiple", "grid", "slider"),
    "minimum_label": ("slider",),
    "maximum_label": ("slider",),
}


class Screener(Section):
    """A question asked after consent. Without `accept`, every answer passes."""

    key: Key
    """The question's name in quotas and exports."""
    text: Text
    """The question that participants read."""
    options: Annotated[list[Line], Field(min_length=2)]
    """The answers to choose from."""
    accept: list[Line] = []
    """The options that let a participant go on. Without it, every answer passes."""

    def passes(self, answer: str) -> bool:
        return answer in (self.accept or self.options)

    @model_validator(mode="after")
    def check_answers(self) -> Self:
        refuse(
            repeats(self.options, "option", "options"),
            *(unknown(answer, self.options, "one of the options", "accept") for answer in self.accept),
        )
        return self


class Item(Section):
    key: Key
    """The item's name in reports and exports."""
    text: Text
    """The statement that participants rate for each response."""
    reverse: bool = False
    """With `true`, agreeing counts as disapproval. Changing it once there are ratings needs `load
    --rescore`."""
    scale: list[Line] = Field(default=[], max_length=MOST_POINTS, exclude_if=is_blank)
    """The item's own 2 to 11 answers, from least to most agreement. Without it, the item uses the study's
    scale."""

    @model_validator(mode="after")
    def check_scale(self) -> Self:
        if len(self.scale) == 1:
            refuse([(("scale",), "give two or more answers, or none for the study's scale")])
        refuse(repeats(self.scale, "answer", "scale"))
        return self


class AttentionCheck(Section):
    key: Key
    """The check's name in exports."""
    text: Text
    """The statement that participants read among the items."""
    accept: Annotated[list[Line], Field(min_length=1)]
    """The answers that pass. So as not to stand out, the check uses the items' commonest scale that has these
    answers."""


class ShowIf(Section):
    """Asks a question only of those who gave one of these answers to an earlier one."""

    question: Key
    """The key of an earlier choice, multiple choice or screening question. Only a question in a block can
    depend on another in a block."""
    answers: Annotated[list[Line], Field(min_length=1)]
    """The answers that lead to this question. Write `(other)` and `(none)` for the added options."""


class QuestionSpec(Section):
    """An entry of `questions` or `demographics`. Each type has a class in `surveys.questions`."""

    key: Key
    """The question's name in reports and exports."""
    text: Text
    """The question that participants read."""
    type: Literal["choice", "multiple", "grid", "slider", "number", "text"] = "choice"
    """A `choice` takes one option, `multiple` takes any number, and a `grid` takes one in each row. A
    `slider` or `number` takes a whole number, and an untouched slider is missing. `text` takes a written
    answer."""
    place: Literal["before", "block", "after"] = Field(default="after", exclude_if=lambda at: at == "after")
    """Whether it is asked `before` the stances, in each rating `block`, or `after` the blocks. The questions
    of one place share a page. Not for `demographics`."""
    required: bool = Field(default=False, exclude_if=is_blank)
    """With `true`, it cannot be left blank. Otherwise a choice also offers "Prefer not to say". Not for
    `demographics`."""
    options: list[Line] = []
    """The answers of a `choice`, `multiple` or `grid` question."""
    other: bool = Field(default=False, exclude_if=is_blank)
    """Adds "Other, namely" with a text box to a `choice` or `multiple` question."""
    none_of_these: bool = Field(default=False, exclude_if=is_blank)
    """Adds a box that excludes the others to a `multiple` question."""
    rows: list[Line] = Field(default=[], exclude_if=is_blank)
    """The rows of a `grid`. A `slider` question gets one slider for each row."""
    shuffle: bool = Field(default=False, exclude_if=is_blank)
    """Gives each participant the rows, or else the options, in an order of their own. Not for
    `demographics`."""
    minimum: int = 0
    """The lowest answer to a `slider` or `number` question."""
    maximum: int = 120
    """The highest answer to a `slider` or `number` question. For a slider the default is 100."""
    minimum_label: Line | None = Field(default=None, exclude_if=is_blank)
    """The words at the low end of a slider."""
    maximum_label: Line | None = Field(default=None, exclude_if=is_blank)
    """The words at the high end of a slider."""
    show_if: ShowIf | None = Field(default=None, exclude_if=is_blank)
    """Asks the question only of those who gave certain answers earlier. Not for `demographics`."""
    identifying: bool | None = Field(default=None, exclude_if=lambda said: said is None)
    """With `true`, an export protects the answers as it does demographics. With `false`, it publishes them as
    given. The default is `true` for `choice`, `multiple` and `number` outside the blocks. It can be changed
    after opening. Not for `demographics`."""

    @property
    def may_identify(self) -> bool:
        """Unless the study says, the types in which an age, a region or a gender is asked are taken to."""
        if self.identifying is None:
            return self.place != "block" and self.type in ("choice", "multiple", "number")
        return self.identifying

    @property
    def choices(self) -> list[str]:
        """What can be chosen, as it is stored."""
        return [*self.options, *[OTHER] * self.other, *[NONE_OF_THESE] * self.none_of_these]

    @property
    def parts(self) -> list[str]:
        """What has an answer of its own: each box to tick, each row, or else the whole, which is blank."""
        return self.choices if self.type == "multiple" else self.rows or [""]

    @property
    def names(self) -> list[str]:
        """Its columns in a table with a row for each participant."""
        return [answer_name(self.key, part) for part in [*self.parts, *[OTHER_TEXT] * self.other]]

    @model_validator(mode="before")
    @classmethod
    def end_slider(cls, given: Any) -> Any:
        is_slider = isinstance(given, dict) and given.get("type") == "slider"
        return {"maximum": SLIDER_MAXIMUM} | given if is_slider else given

    @model_validator(mode="after")
    def check_options(self) -> Self:
        if self.type in TYPES_WITH["options"] and len(self.options) < 2:
            raise ValueError("give two or more `options`, or set `type` to slider, number or text")
        if self.minimum > self.maximum:
            refuse(
                [(("minimum",), f"it is above the maximum, which is {self.maximum}; lower it, or raise that")]
            )
        refuse(
            self._misplaced_keys(),
            repeats(self.options, "option", "options"),
            repeats(self.rows, "row", "rows"),
        )
        return self

    def _misplaced_keys(self) -> Iterator[Fault]:
        for key, types in TYPES_WITH.items():
            if getattr(self, key) and self.type not in types:
                yield (key,), f"only a question of type {' or '.join(types)} has `{key}`; remove it"
        if self.type == "grid" and not self.rows:
            yield ("rows",), "a grid needs `rows`; give one for each thing to be judged"
        if self.type == "slider" and self.shuffle and not self.rows:
            yield ("shuffle",), "this slider has no `rows` to shuffle; add some, or remove it"
        for index, option in enumerate(self.options):
            if option in (*self.choices[len(self.options) :], OTHER_TEXT):
                yield (
                    ("options", index),
                    f"`{option}` is reserved for an answer that Evenhand adds; reword it",
                )


def answer_name(key: str, part: str) -> str:
    return f"{key}: {part}" if part else key


def published_as_given(questions: Sequence[QuestionSpec]) -> list[str]:
    """List the keys of the questions that an export does not protect as it does demographics.

    Who was asked a question reveals their earlier answer, so it is protected if that one is.
    """
    keys: list[str] = []
    for each in sorted(questions, key=lambda each: PLACES.index(each.place)):
        if not each.may_identify and (each.show_if is None or each.show_if.question in keys):
            keys.append(each.key)
    return keys


def question_faults(
    questions: Sequence[QuestionSpec], demographics: Sequence[QuestionSpec], screening: Sequence[Screener]
) -> Iterator[Fault]:
    yield from repeats((question.key for question in questions), "question", "questions", "key")
    taken = {each.key.casefold() for each in demographics} | {each.key.casefold() for each in screening}
    for index, question in enumerate(questions):
        if question.key.casefold() in taken:
            message = f"`{question.key}` names a demographic or screening question too; give each its own"
            yield ("questions", index, "key"), message
        yield from _condition_faults(questions, index, screening)
    for index, question in enumerate(demographics):
        for key in ("place", "required", "shuffle", "show_if", "identifying"):
            if getattr(question, key) != QuestionSpec.model_fields[key].default:
                remedy = "remove it, or move the question to `questions`"
                yield ("demographics", index, key), f"a demographic question has no `{key}`; {remedy}"
        if max(map(len, question.names)) > LONGEST_NAME:
            message = f"with an option or row, it has over {LONGEST_NAME} characters; shorten either"
            yield ("demographics", index, "key"), message


def _condition_faults(
    questions: Sequence[QuestionSpec], index: int, screening: Sequence[Screener]
) -> Iterator[Fault]:
    question, at = questions[index], ("questions", index, "show_if")
    if not (condition := question.show_if):
        return
    # A question in a block has several answers, so only a question in the same block can depend on it.
    earlier = [each for each in questions[:index] if each.place == question.place]
    earlier += [each for each in questions if each.place == "before" != question.place]
    answers = {each.key: each.accept or each.options for each in screening}
    answers |= {each.key: each.choices for each in earlier if each.type in ("choice", "multiple")}
    what = "an earlier question of type choice or multiple, or a screening question"
    if condition.question in answers:
        for answer in condition.answers:
            yield from unknown(answer, answers[condition.question], "an answer to it", *at, "answers")
    elif answers:
        yield from unknown(condition.question, list(answers), what, *at, "question")
    else:
        yield (*at, "question"), f"`{condition.question}` is not {what}; add one before this"
