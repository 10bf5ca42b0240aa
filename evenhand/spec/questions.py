"""The questions in a study file. `surveys.questions` asks them and stores their answers."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenhand.spec.fields import Key, Line, Section, Text, is_blank, refuse, repeats, unknown

MOST_POINTS = 11


class Screener(Section):
    """A question asked after consent. Without `accept`, every answer passes."""

    key: Key
    text: Text
    options: Annotated[list[Line], Field(min_length=2)]
    accept: list[Line] = []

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
    text: Text
    reverse: bool = False
    scale: list[Line] = Field(default=[], max_length=MOST_POINTS, exclude_if=is_blank)

    @model_validator(mode="after")
    def check_scale(self) -> Self:
        if len(self.scale) == 1:
            refuse([(("scale",), "give two or more answers, or none for the study's scale")])
        refuse(repeats(self.scale, "answer", "scale"))
        return self


class AttentionCheck(Section):
    key: Key
    text: Text
    accept: Annotated[list[Line], Field(min_length=1)]


class QuestionSpec(Section):
    """An optional question, asked after the ratings. Each type has a class in `surveys.questions`."""

    key: Key
    text: Text
    type: Literal["choice", "number", "text"] = "choice"
    options: list[Line] = []
    minimum: int = 0
    maximum: int = 120

    @model_validator(mode="after")
    def check_options(self) -> Self:
        if self.type == "choice" and len(self.options) < 2:
            raise ValueError("give two or more `options`, or set `type` to number or text")
        if self.type != "choice" and self.options:
            raise ValueError("only a question of type choice has `options`; remove them")
        if self.minimum > self.maximum:
            raise ValueError("`minimum` is above `maximum`; swap them")
        refuse(repeats(self.options, "option", "options"))
        return self
