"""Pydantic's errors in plain words, each with its remedy."""

from collections.abc import Iterator
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evenhand.errors import Either, Message
from evenhand.spec.fields import Fault, Location, SectionError, shorten, suggest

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
