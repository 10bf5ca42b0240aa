"""The errors that users are meant to read, in parts that the terminal and a page each word."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

SHOWN_PROBLEMS = 20


@dataclass(frozen=True)
class Flag:
    """A command's option. A page names the field of its form that stands for it."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Place:
    """A place in a study file. A page names it as its forms do.

    >>> print(Place.of("issues", "guns").at("question"))
    issues[guns].question
    """

    steps: tuple[tuple[str, str | None], ...] = ()

    @staticmethod
    def of(key: str, entry: str | None = None) -> "Place":
        return Place().at(key, entry)

    def at(self, key: str, entry: str | None = None) -> "Place":
        """The place under a key, or that of one entry in the key's list."""
        return Place((*self.steps, (key, entry)))

    def __str__(self) -> str:
        return ".".join(key if entry is None else f"{key}[{entry}]" for key, entry in self.steps)


@dataclass(frozen=True)
class Either:
    """Words that differ between the terminal and a page, such as a command and the button for it."""

    terminal: str
    page: str

    def __str__(self) -> str:
        return self.terminal


Part = str | Flag | Place | Either


class Message(str):
    """Text that keeps its parts. As a string, it is what the terminal, the API and Python show.

    An f-string keeps only that string, so put a message into another as one of its parts.

    >>> message = Message(Either("Add ", page="Tick "), Flag("--replace"), ".")
    >>> message, list(page_parts(message))
    ('Add --replace.', ['Tick ', Flag(name='--replace'), '.'])
    """

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message


def joined(separator: str, messages: Iterable[Part]) -> Message:
    """Join messages as `str.join` does, and keep their parts."""
    return Message(*[part for message in messages for part in (separator, message)][1:])


def page_parts(message: Part) -> Iterator[str | Flag | Place]:
    """A page's words for a message, with the flags and places left for the page to name."""
    if isinstance(message, Message):
        for part in message.parts:
            yield from page_parts(part)
    elif isinstance(message, Either):
        yield from page_parts(message.page)
    else:
        yield message


def page_text(message: Part) -> str:
    """A message for a page that has no names of its own for flags and places."""
    return "".join(map(str, page_parts(message)))


class InputError(ValueError):
    """Bad input. The message names the place and the remedy; a command exits with status 2."""

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


@dataclass(frozen=True)
class Reading:
    """One way to read a file. Its flags choose it when they are added to the command that was run."""

    meaning: str
    flags: Sequence[tuple[str, str | None]]

    def message(self) -> Message:
        return Message(f"{self.meaning}: ", joined(" ", (flag_text(*flag) for flag in self.flags)))


class AmbiguityError(InputError):
    """Input that can be read in ways that give different numbers, so that the user has to choose."""

    def __init__(self, cause: str, readings: Sequence[Reading]) -> None:
        super().__init__(joined("\n  ", [cause, *(reading.message() for reading in readings)]))
        self.cause, self.readings, self.args = cause, list(readings), (cause, readings)

    def __str__(self) -> str:
        return str(self.message)


def flag_text(name: str, value: str | None = None) -> Message:
    """A flag that can be pasted into a shell.

    >>> print(flag_text("--missing", "-99"), flag_text("--missing", "Don't know"), flag_text("--ignore", "$"))
    --missing=-99 --missing "Don't know" --ignore '$'
    """
    if value is None:
        return Message(Flag(name))
    return Message(Flag(name), "=" if value.startswith("-") else " ", _quoted(value))


def with_flag(name: str, value: str) -> Either:
    """Where to give a value: "with --column side=HEADER", or under that flag's field on a page."""
    return Either(f"with {flag_text(name, value)}", Message("under ", Flag(name), ", as ", _quoted(value)))


def _quoted(value: str) -> str:
    # Windows takes only double quotes, and PowerShell splits a bare value at its commas.
    if re.search(r'["$`\\!]', value):
        return shlex.quote(value)
    return value if re.fullmatch(r"[\w.=/+-]+", value) else f'"{value}"'


class WorkError(RuntimeError):
    """Work that failed or is unfinished; a command exits with status 1."""


def raise_problems(problems: Sequence[str]) -> None:
    """Report several faults at once, so that a file is mended in one pass."""
    if not problems:
        return
    lines = list(problems[:SHOWN_PROBLEMS])
    if len(problems) > SHOWN_PROBLEMS:
        lines.append(f"... and {len(problems) - SHOWN_PROBLEMS} more.")
    raise InputError(joined("\n", lines))


def refuse_changes(heading: str, changes: Iterable[str]) -> None:
    """Refuse a revision of a study, and list its changes under the heading."""
    raise_problems([heading, *(Message("  ", change) for change in changes)])
