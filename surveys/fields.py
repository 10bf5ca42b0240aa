"""The questions on a page. Plain objects, because Django's form widgets cost four times the CPU."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar

from django.template.loader import render_to_string

from evenhand.spec.wording import Wording

TEXT_LIMIT = 10_000


@dataclass(kw_only=True)
class Field:
    kind: ClassVar[str]

    name: str
    label: str
    required: bool = True
    value: str = ""
    error: str = ""
    prefix: str = ""  # Its page's. The browser knows the field by the prefix and the name together.

    def read(self, posted: str, words: Wording) -> None:
        """Keep what was posted, and set `error` if it cannot be saved."""
        raise NotImplementedError


@dataclass(kw_only=True)
class Choice(Field):
    kind = "choice"

    options: list[tuple[str, str]] = field(default_factory=list)
    in_a_row: bool = False

    def read(self, posted: str, words: Wording) -> None:
        self.value = posted
        if posted not in dict(self.options) and (posted or self.required):
            self.error = words.error_choose

    @property
    def buttons(self) -> str:
        chosen = self.value if self.value in dict(self.options) else None
        return _render_buttons(self.prefix + self.name, tuple(self.options), chosen)


@lru_cache(maxsize=1024)
def _render_buttons(name: str, options: tuple[tuple[str, str], ...], chosen: str | None) -> str:
    """Everyone gets the same few rows of buttons, and they were half of a page's rendering."""
    return render_to_string("surveys/options.html", {"name": name, "options": options, "chosen": chosen})


def as_stored(typed: str) -> str:
    # Browsers send CRLF for each line break, and PostgreSQL cannot store NUL.
    text = typed.replace("\r\n", "\n").replace("\0", "\N{REPLACEMENT CHARACTER}")
    return text if text.strip() else ""


@dataclass(kw_only=True)
class FreeText(Field):
    kind = "text"

    def read(self, posted: str, words: Wording) -> None:
        self.value = as_stored(posted)
        if self.required and not self.value:
            self.error = words.error_write
        elif len(self.value) > TEXT_LIMIT:
            self.error = words.error_too_long.format(limit=TEXT_LIMIT)


@dataclass(kw_only=True)
class WholeNumber(Field):
    kind = "number"

    minimum: int
    maximum: int

    def read(self, posted: str, words: Wording) -> None:
        self.value = posted.strip()
        if not self.value and not self.required:
            return
        try:
            number = int(self.value)
        except ValueError:
            number = None
        if number is None or not self.minimum <= number <= self.maximum:
            self.error = words.error_number.format(minimum=self.minimum, maximum=self.maximum)
        else:
            self.value = str(number)
