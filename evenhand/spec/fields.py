"""The building blocks of the study file's schemas, and their validation errors in plain words."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from evenhand.errors import Either, Message


class Section(BaseModel):
    """A part of a study file, in which a mistyped key is an error and never a silent default."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, frozen=True)

    @field_validator("*")
    @classmethod
    def check_storable(cls, value: Any) -> Any:
        if _holds_nul(value):
            raise ValueError("remove the NUL character (U+0000), which cannot be stored")
        return value


def _holds_nul(value: Any) -> bool:
    if isinstance(value, str):
        return "\0" in value
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return isinstance(value, list | tuple) and any(map(_holds_nul, value))


def _not_reserved(key: str) -> str:
    if key.casefold() == "all":
        raise ValueError("`all` marks pooled rows in the results; choose another name")
    return key


def composed(text: str) -> str:
    """Join letters to their accents. macOS may save ü as two characters, which would be another name."""
    return unicodedata.normalize("NFC", text)


def _one_line(text: str) -> str:
    if "\n" in text:
        raise ValueError("write it on one line")
    return composed(text)


def is_blank(value: Any) -> bool:
    """For `exclude_if`: a key that a study does not use stays out of its stored and exported definition."""
    return not value


Text = Annotated[str, Field(min_length=1)]
Line = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_one_line)]
Key = Annotated[Line, AfterValidator(_not_reserved)]
Slug = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=60)]


# Keys and list positions from a section down to one of its values, such as ("issues", 0, "key").
Location = tuple[str | int, ...]
Fault = tuple[Location, str]
SHOWN_CHOICES = 12


class SectionError(ValueError):
    """Faults between a section's values, each with its location so that a message can name the line."""

    def __init__(self, faults: list[Fault]) -> None:
        super().__init__("; ".join(message for _, message in faults))
        self.faults = faults


def refuse(*checks: Iterable[Fault]) -> None:
    if faults := list(chain(*checks)):
        raise SectionError(faults)


def repeats(values: Iterable[str], what: str, section: str, *key: str) -> Iterator[Fault]:
    """Find repeated names. Imports ignore letter case and spacing, so names must differ by more."""
    seen = set()
    for index, value in enumerate(values):
        folded = " ".join(value.casefold().split())
        if folded in seen:
            yield (section, index, *key), f"the {what} `{value}` occurs twice; give each its own"
        seen.add(folded)


def unknown(value: str | None, known: Sequence[str], what: str, *location: str | int) -> Iterator[Fault]:
    if value is not None and value not in known:
        yield location, f"`{value}` is not {what}; {suggest(value, known)}"


def suggest(value: str, known: Sequence[str]) -> str:
    """The remedy for a name that is not among the known ones."""
    by_folded = {name.casefold(): name for name in known}
    if guesses := difflib.get_close_matches(value.casefold(), by_folded, n=1):
        return f"did you mean `{by_folded[guesses[0]]}`?"
    more = f" and {len(known) - SHOWN_CHOICES} more" if len(known) > SHOWN_CHOICES else ""
    return f"use one of: {', '.join(known[:SHOWN_CHOICES])}{more}"


def shorten(text: str, limit: int = 60) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[:limit]}..."


EMPTY = "it is empty; give it a value"
NOT_A_NUMBER = "`{value}` is not a whole number; write one in digits"
NOT_A_DECIMAL = "`{value}` is not a number; write one such as 0.5"
NOT_A_BOOLEAN = "write true or false, not `{value}`"
MESSAGES = {
    "string_too_short": EMPTY,
    "string_too_long": "shorten it to {max_length} characters or fewer",
    "string_type": "this must be text; put it in quotes if it holds a colon or begins with a bracket",
    "int_parsing": NOT_A_NUMBER,
    "int_type": NOT_A_NUMBER,
    "float_parsing": NOT_A_DECIMAL,
    "float_type": NOT_A_DECIMAL,
    "finite_number": NOT_A_DECIMAL,
    "bool_parsing": NOT_A_BOOLEAN,
    "bool_type": NOT_A_BOOLEAN,
    "literal_error": "`{value}` is not allowed; use {expected}",
    "enum": "`{value}` is not allowed; use {expected}",
    "greater_than": "{value} is too small; use more than {gt}",
    "greater_than_equal": "{value} is too small; use {ge} or more",
    "less_than_equal": "{value} is too large; use {le} or less",
    "too_short": "give {min_length} or more entries under `{key}`, not {actual_length}",
    "too_long": "give at most {max_length} entries under `{key}`",
    "list_type": "this must be a list; write [a, b], or begin a line with `- ` for each entry",
    "model_type": "this must have keys of its own, not just `{value}`; write them as `key: value`",
    "dict_type": "this must have keys of its own, not just `{value}`; write them as `key: value`",
    "value_error": "{error}",
}
PATTERNS = {
    "slug": "`{value}` cannot be part of a link; use lower-case letters, digits, - and _",
    "key": "`{value}` cannot name a column; use lower-case letters, digits and _, and begin with a letter",
    "language": "`{value}` is not a language code; write one such as en or pt-BR",
}


def explain(error: ValidationError, schema: type[BaseModel]) -> Iterator[Fault]:
    for details in error.errors():
        location, cause = details["loc"], details.get("ctx", {}).get("error")
        if isinstance(cause, SectionError):
            yield from (((*location, *inner), message) for inner, message in cause.faults)
        elif details["type"] == "extra_forbidden":
            known = list(_section_at(schema, location[:-1]).model_fields)
            yield location, f"this key is not known; {suggest(str(location[-1]), known)}"
        else:
            yield location, _message(details)


def _message(details: ErrorDetails) -> str:
    if details["input"] is None:
        return EMPTY
    key = str(details["loc"][-1]) if details["loc"] else ""
    if details["type"] == "missing":
        return Message(Either(f"`{key}` is missing; add it", page=EMPTY))
    is_pattern = details["type"] == "string_pattern_mismatch"
    template = PATTERNS.get(key) if is_pattern else MESSAGES.get(details["type"])
    if template is None:
        return details["msg"]
    return template.format(key=key, value=shorten(str(details["input"])), **details.get("ctx", {}))


def _section_at(schema: type[BaseModel], location: Location) -> type[BaseModel]:
    for part in location:
        if isinstance(part, str):
            annotation = schema.model_fields[part].annotation
            candidates = (*get_args(annotation), annotation)
            schema = next(c for c in candidates if isinstance(c, type) and issubclass(c, BaseModel))
    return schema
