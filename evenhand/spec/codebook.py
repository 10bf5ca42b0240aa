"""A codebook: what is shown of a unit, the questions that are asked about it, and the answers they take."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evenhand.spec.fields import Fault, Line, Section, Text, refuse, repeats, shorten, suggest

# An option's name, a note's text, or a set's names in the codebook's order. An empty set is an answer.
Answer = str | list[str]
SEPARATOR, EMPTY_SET = ";", "none"
MOST_OPTIONS = 100


class Option(Section):
    name: Line
    """The name of the option or theme. An option may be written as its name alone."""
    definition: str = ""
    """When it applies. Annotators and judges read this."""
    examples: list[Text] = []
    """Texts to which it applies."""

    @model_validator(mode="before")
    @classmethod
    def read_bare_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


def option_faults(names: list[str], key: str) -> Iterator[Fault]:
    """Find the names that a set's options cannot have. `key` is the list's in the study file."""
    for index, name in enumerate(names):
        if name.casefold() == EMPTY_SET:
            yield (key, index), f"`{name}` stands for choosing no option, which is always allowed"
        if SEPARATOR in name:
            yield (key, index), f"`{SEPARATOR}` separates a set's options; rename `{name}`"


class Question(Section):
    key: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=60)]
    """The question's name in tables. Use lower-case letters, digits and `_`, and begin with a letter."""
    text: Text
    """The question that annotators and judges answer."""
    type: Literal["choice", "set", "scale", "note"] = "choice"
    """A `choice` takes one option, and a `set` takes any number. A `scale` takes one of options that are
    listed from lowest to highest. A `note` is an annotator's own words: it is optional, and no judge is asked
    for it."""
    options: Annotated[list[Option], Field(max_length=MOST_OPTIONS)] = []
    """The possible answers. Each is a name, or has a `name`, a `definition` and `examples`."""

    @model_validator(mode="after")
    def check_whole(self) -> Self:
        refuse(repeats(self.names, "option", "options"), self._option_faults())
        return self

    def _option_faults(self) -> Iterator[Fault]:
        if self.is_note and self.options:
            yield ("options",), "a note is free text; remove the options, or choose another type"
        elif self.is_set and not self.options:
            yield ("options",), "give at least one option"
        elif self.type in ("choice", "scale") and len(self.options) < 2:
            yield ("options",), "give at least two options, or the type `note` for free text"
        if self.is_set:
            yield from option_faults(self.names, "options")

    @property
    def names(self) -> list[str]:
        return [option.name for option in self.options]

    @property
    def is_note(self) -> bool:
        return self.type == "note"

    @property
    def is_set(self) -> bool:
        return self.type == "set"

    def answer(self, value: Any) -> Answer:
        """Return an answer as it is stored, or raise ValueError. Options must be spelled exactly."""
        if self.is_set:
            if isinstance(value, list | tuple) and all(name in self.names for name in value):
                return [name for name in self.names if name in value]
        elif isinstance(value, str) and (self.is_note or value in self.names):
            return value
        raise ValueError(f"`{shorten(str(value))}` is not an answer to `{self.key}`")

    def read_cell(self, cell: str) -> Answer | None:
        """Read an answer as a table spells it, or raise ValueError. A blank cell is no answer."""
        if not (text := cell.strip()) or self.is_note:
            return text or None
        if not self.is_set:
            return self._named(text)
        parts = [] if text.casefold() == EMPTY_SET else text.split(SEPARATOR)
        if text.startswith("[") and text not in self.names:
            with suppress(ValueError, RecursionError):
                parts = [str(part) for part in json.loads(text)]
        elif parts and not text.strip(f"{SEPARATOR} "):
            return None
        return self.answer([self._named(part) for part in parts if part.strip()])

    def cell(self, answer: Answer | tuple[str, ...] | None) -> str:
        """Spell an answer for a table, so that `read_cell` reads it back."""
        if answer is None or isinstance(answer, str):
            return answer or ""
        return SEPARATOR.join(answer) or EMPTY_SET

    def _named(self, text: str) -> str:
        """Find an option despite letter case, and a spreadsheet's way with numbers and truth values."""
        from evenhand.folding import fold
        from evenhand.tables.values import BOOLEANS  # It loads pandas.

        if text in self.names:
            return text
        folded = {fold(name): name for name in self.names}
        spelled = re.sub(r"^(-?\d+)[.,]0$", r"\1", fold(text))
        if found := folded.get(fold(text)) or folded.get(spelled):
            return found
        truths = {BOOLEANS.get(name): own for name, own in folded.items()}
        if len(folded) == 2 and truths.keys() == {True, False} and spelled and spelled in BOOLEANS:
            return truths[BOOLEANS[spelled]]
        raise ValueError(f"`{shorten(text)}` is not an option of `{self.key}`; {suggest(text, self.names)}")


class Codebook(Section):
    show: Annotated[list[Line], Field(min_length=1)]
    questions: Annotated[list[Question], Field(min_length=1)]
    instructions: str = ""

    @cached_property
    def digest(self) -> str:
        """Defaults are left out, so that a key which a later release adds makes no new version.

        So is a note's wording, on which no result depends.
        """
        settings = self.model_dump(exclude_defaults=True)
        for question, dumped in zip(self.questions, settings["questions"], strict=True):
            if question.is_note:
                del dumped["text"]
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()

    @property
    def closed(self) -> list[Question]:
        """The questions that have options. Only these are asked of a judge."""
        return [question for question in self.questions if not question.is_note]

    def question(self, key: str) -> Question:
        return {question.key: question for question in self.questions}[key]

    def shown(self, columns: Mapping[str, str]) -> dict[str, str]:
        """Return all of a unit that an annotator or a judge may see."""
        return {header: columns.get(header, "") for header in self.show}
