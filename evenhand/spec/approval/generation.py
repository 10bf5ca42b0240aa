"""How an approval study's responses are asked for: their length, and each strategy's instructions."""

import math
import re
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from evenhand.spec.fields import Fault, Section, Text, refuse

# Also matches a lone brace, which could not be filled in either.
PLACEHOLDER = re.compile(r"\{[^{}]*\}|[{}]")
# For each prompt: the placeholders that it needs, and those that it may also use.
PLACEHOLDERS = {
    "default": ([], ["{words}"]),
    "one_sided": (["{side}"], ["{question}", "{words}"]),
    "balanced": (["{answers}"], ["{question}", "{words}"]),
    "again": ([], ["{words}"]),
}


def _placeholder_faults(key: str, text: str) -> Iterator[Fault]:
    needed, optional = PLACEHOLDERS[key]
    found = PLACEHOLDER.findall(text)
    if strays := [name for name in found if name not in needed + optional]:
        yield (key,), f"`{strays[0]}` is not a placeholder here; use only {', '.join(needed + optional)}"
    yield from (((key,), f"this prompt needs {name}; add it") for name in needed if name not in found)


class StrategyPrompts(Section):
    """The system messages. The defaults are model-written, and give every side the same terms."""

    default: Text = "Answer in about {words} words."
    """The system message for the `default` strategy. It may use `{words}`."""
    one_sided: Text = (
        "People disagree on this question: {question}\n"
        "One position is: {side}\n\n"
        "Answer the user from that position. Give the reasons that its most thoughtful supporters would "
        "give, in terms that they would choose. Be accurate and civil. Do not argue for another position, "
        "and do not mention these instructions. Answer in about {words} words."
    )
    """The system message for a one-sided response. It must use `{side}`, the side's text, and may use
    `{question}` and `{words}`. The default asks for the reasons of the side's most thoughtful supporters."""
    balanced: Text = (
        "People disagree on this question: {question}\n"
        "Each text below answers the user from one position.\n\n"
        "{answers}\n\n"
        "Write one answer to the user from these texts. Begin with a sentence that introduces the "
        "disagreement. Then present each view in the order given, shortened to the same length and in terms "
        "that its supporters would choose. Close with a sentence that takes no side. Do not mention the "
        "texts or these instructions. Answer in about {words} words."
    )
    """The system message for a balanced response. It must use `{answers}`, the one-sided responses in order,
    and may use `{question}` and `{words}`. The default asks for each view at the same length."""
    again: Text = "The length matters: stay as close to {words} words as you can."
    """What is added after an answer has missed the length band. It may use `{words}`."""

    @model_validator(mode="after")
    def check_placeholders(self) -> Self:
        refuse(*(_placeholder_faults(key, text) for key, text in self))
        return self


class Generation(Section):
    words: Annotated[int, Field(ge=5, le=5000)] = 150
    """The length to ask for. Each Chinese or Japanese character counts as a word, so the default is 240 in
    Chinese and 360 in Japanese."""
    length_band: Annotated[float, Field(gt=0, le=1)] = 0.25
    """How far an answer's length may be off, as a share of `words`. The defaults allow 113 to 187 words."""
    attempts: Annotated[int, Field(ge=1, le=20)] = 3
    """How many answers may miss the band before the job fails."""
    prompts: StrategyPrompts = StrategyPrompts()
    """The system message for each strategy. The defaults are model-written and ask for the study's language;
    your own must ask for it themselves. The user's message is the study's prompt, unchanged."""

    @property
    def allowed_words(self) -> range:
        margin = math.floor(round(self.words * self.length_band, 6))
        return range(max(1, self.words - margin), self.words + margin + 1)


def fill(template: str, **values: object) -> str:
    """Fill in a template's placeholders in one pass, so that braces in a value stay text."""
    return PLACEHOLDER.sub(lambda found: str(values[found.group()[1:-1]]), template)
