"""What every question does, and the two controls that several types share.

They are plain objects, because Django's form widgets cost four times the CPU.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar

from django.template.loader import render_to_string

from evenhand.spec.approval.phrases import Wording
from surveys.models import Participant

TEXT_LIMIT = 10_000
WIDEST_ROW = 7
SIMULATED_TEXT = "[Simulated participant: no person wrote this.]"

# What a browser sends, by the names of the page's fields.
Posted = Mapping[str, str]


@dataclass
class Respondent:
    """A simulated participant. `ratings` holds their answer to each item of the present block, by its key."""

    rng: random.Random
    ratings: Mapping[str, str] = field(default_factory=dict)


class Question:
    """One question on one participant's page, with their answer once it has been read."""

    template: ClassVar[str]
    is_free_text = False

    required = True
    value = ""
    error = ""
    prefix = ""  # The browser knows a field by its page's prefix and its name together.

    def __init__(self, name: str, label: str, words: Wording) -> None:
        self.name, self.label, self.words = name, label, words

    @property
    def html(self) -> str:
        return self.render()

    def render(self) -> str:
        return render_to_string(self.template, {"question": self, "words": self.words})

    def read(self, posted: Posted) -> None:
        """Keep the answer in `value`, and set `error` if it cannot be stored."""
        raise NotImplementedError

    def simulate(self, respondent: Respondent) -> Posted:
        """Return what a simulated participant posts."""
        raise NotImplementedError

    @staticmethod
    def store(participant: Participant, questions: Sequence[Any]) -> None:
        """Write the answers to all of a page's questions that share this method, in one statement."""


def store_answers(participant: Participant, questions: Iterable[Question]) -> None:
    batches = defaultdict(list)
    for question in questions:
        batches[question.store].append(question)
    for store, batch in batches.items():
        store(participant, batch)


def simulate_answers(questions: Sequence[Question], respondent: Respondent) -> None:
    """Read a simulated participant's answers into the questions of one page."""
    posted = {name: value for each in questions for name, value in each.simulate(respondent).items()}
    for question in questions:
        question.read(posted)
        if question.error:
            raise RuntimeError(f"A simulated answer to {question.label!r} was refused: {question.error}")


class Choice(Question):
    """Radio buttons. Each option is the value that is posted and the text that is shown."""

    template = "surveys/questions/choice.html"

    options: tuple[tuple[str, str], ...]
    in_a_row = False

    def offer(self, answers: Iterable[str]) -> None:
        """Set options that are posted as they are shown."""
        self.options = tuple((answer, answer) for answer in answers)

    @property
    def html(self) -> str:
        return self.render_options()

    def render_options(self) -> str:
        return render_once(
            Choice.template,
            name=self.name,
            prefix=self.prefix,
            label=self.label,
            options=self.options,
            in_a_row=self.in_a_row,
            chosen=self.value if self.value in dict(self.options) else None,
            error=self.error,
        )

    def read(self, posted: Posted) -> None:
        self.value = posted.get(self.name, "")
        if self.value not in dict(self.options) and (self.value or self.required):
            self.error = self.words.error_choose

    def simulate(self, respondent: Respondent) -> Posted:
        return {self.name: respondent.rng.choice(self.options)[0]}


@lru_cache(maxsize=4096)
def render_once(template: str, words: Wording | None = None, **question: Any) -> str:
    """Render a question through a cache: everyone gets the same few, and they were half of a page's cost."""
    return render_to_string(template, {"question": question, "words": words})


class FreeText(Question):
    """A box to write in."""

    template = "surveys/questions/text.html"
    is_free_text = True

    def read(self, posted: Posted) -> None:
        self.value = as_stored(posted.get(self.name, ""))
        if self.required and not self.value:
            self.error = self.words.error_write
        elif len(self.value) > TEXT_LIMIT:
            self.error = self.words.error_too_long.format(limit=TEXT_LIMIT)

    def simulate(self, respondent: Respondent) -> Posted:
        return {self.name: SIMULATED_TEXT}


def as_stored(typed: str) -> str:
    # Browsers send CRLF for each line break, and PostgreSQL cannot store NUL.
    text = typed.replace("\r\n", "\n").replace("\0", "\N{REPLACEMENT CHARACTER}")
    return text if text.strip() else ""
