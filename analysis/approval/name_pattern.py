"""Patterns such as {issue}_{condition}_{item}, which read a rating's design from its column's name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from evenhand.errors import Flag, InputError, Message

TOKEN = re.compile(r"\{([^{}:]*)(?::([^{}]*))?\}|(\*)|([^{}*]+)")
# Matching tries every way to split a name, so open parts are few and names are bounded.
MOST_WILDCARDS = 2
LONGEST_NAME = 20_000


@dataclass(frozen=True)
class Part:
    role: str | None  # None for fixed text and for *
    choices: tuple[str, ...]  # empty if any text will do


def parse_pattern(pattern: str, roles: Sequence[str], flag: Flag | Message) -> list[Part]:
    text = " ".join(pattern.split())
    tokens = list(TOKEN.finditer(text))
    if sum(len(token[0]) for token in tokens) != len(text) or text.count("*") > MOST_WILDCARDS:
        raise InputError(flag, f" {pattern}: close every brace, and use * at most {MOST_WILDCARDS} times.")
    parts = []
    for token in tokens:
        if token[1] is None:
            parts.append(Part(None, (token[4],) if token[4] else ()))
            continue
        role = token[1].strip().lower()
        if role not in roles or any(part.role == role for part in parts):
            raise InputError(flag, f" {pattern}: between braces goes one of {', '.join(roles)}, each once.")
        choices = {choice.strip().lower(): choice.strip() for choice in (token[2] or "").split("|")}
        parts.append(Part(role, tuple(filter(None, choices.values()))))
    return parts


def readings(parts: Sequence[Part], name: str) -> list[dict[str, str]]:
    """No way, the one way, or two of the ways in which the pattern fits a name."""
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME:
        raise InputError(
            f"The header {name[:60]!r}... has over {LONGEST_NAME:,} characters. Shorten it in the file."
        )
    distinct: list[dict[str, str]] = []
    for reading in islice(_splits(parts, name, {}), 1000):
        if reading not in distinct:
            distinct.append(reading)
        if len(distinct) == 2:
            break
    return distinct


def _splits(parts: Sequence[Part], text: str, dead_ends: dict[int, set[int]]) -> Iterator[dict[str, str]]:
    if not parts:
        yield from [] if text else [{}]
        return
    dead = dead_ends.setdefault(len(parts), set())
    if len(text) in dead:
        return
    part, fitted = parts[0], False
    ends = [len(choice) for choice in part.choices if text[: len(choice)].lower() == choice.lower()]
    least = max(1 if part.role else 0, 0 if parts[1:] else len(text))
    for end in ends if part.choices else range(least, len(text) + 1):
        for rest in _splits(parts[1:], text[end:], dead_ends):
            fitted = True
            yield {part.role: text[:end].strip(), **rest} if part.role else rest
    if not fitted:
        # Where an open part finds no way in a text, it finds none in any ending of that text.
        dead.update([len(text)] if part.choices else range(len(text) + 1))
