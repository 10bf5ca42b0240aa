"""The errors that users are meant to read."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

SHOWN_PROBLEMS = 20


class InputError(ValueError):
    """Bad input. The message names the place and the remedy; a command exits with status 2."""


@dataclass(frozen=True)
class Reading:
    """One way to read a file. Its flags choose it when they are added to the command that was run."""

    meaning: str
    flags: Sequence[tuple[str, str | None]]

    def __str__(self) -> str:
        return f"{self.meaning}: {' '.join(flag_text(*flag) for flag in self.flags)}"


class AmbiguityError(InputError):
    """Input that can be read in ways that give different numbers, so that the user has to choose."""

    def __init__(self, cause: str, readings: Sequence[Reading]) -> None:
        super().__init__(cause, readings)
        self.cause, self.readings = cause, list(readings)

    def __str__(self) -> str:
        return "\n  ".join([self.cause, *map(str, self.readings)])


def flag_text(name: str, value: str | None = None) -> str:
    """A flag that can be pasted into a shell.

    >>> print(flag_text("--missing", "-99"), flag_text("--missing", "Don't know"), flag_text("--ignore", "$"))
    --missing=-99 --missing "Don't know" --ignore '$'
    """
    if value is None:
        return name
    # Windows takes only double quotes, and PowerShell splits a bare value at its commas.
    if re.search(r'["$`\\!]', value):
        quoted = shlex.quote(value)
    else:
        quoted = value if re.fullmatch(r"[\w.=/+-]+", value) else f'"{value}"'
    return f"{name}{'=' if value.startswith('-') else ' '}{quoted}"


class WorkError(RuntimeError):
    """Work that failed or is unfinished; a command exits with status 1."""


def raise_problems(problems: list[str]) -> None:
    """Report several faults at once, so that a file is mended in one pass."""
    if not problems:
        return
    lines = problems[:SHOWN_PROBLEMS]
    if len(problems) > SHOWN_PROBLEMS:
        lines.append(f"... and {len(problems) - SHOWN_PROBLEMS} more.")
    raise InputError("\n".join(lines))
