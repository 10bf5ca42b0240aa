"""Asks which way to read a file. The answer fills in the upload's options, as flags would a command's."""

from typing import Any

from dashboard.uploads.forms import is_list, lines_from
from dashboard.uploads.kinds import Kind
from dashboard.uploads.preview import hide_ids
from dashboard.uploads.wording import LABELS, field_name, in_field_words
from evenhand.errors import AmbiguityError, Reading
from evenhand.studies.tokens import new_token


def question_for(kind: Kind, options: dict[str, Any], error: AmbiguityError) -> dict[str, Any] | None:
    """None if the form has the fields for none of the readings."""
    readings = [
        {
            # A page that shows an earlier question can then not answer this one.
            "token": new_token(),
            "meaning": hide_ids(kind, reading.meaning),
            "settings": [hide_ids(kind, _describe(*flag)) for flag in reading.flags],
            "options": _with_flags(options, reading),
        }
        for reading in error.readings
        if all(field_name(flag) in kind.options for flag, _ in reading.flags)
    ]
    cause = hide_ids(kind, in_field_words(error.cause))
    return {"cause": cause, "readings": readings} if readings else None


def _describe(flag: str, value: str | None) -> str:
    label = LABELS[field_name(flag)]
    return label if value is None else f"{label}: {value}"


def _with_flags(options: dict[str, Any], reading: Reading) -> dict[str, Any]:
    options = dict(options)
    for flag, value in reading.flags:
        name = field_name(flag)
        if value is None:
            options[name] = True
        elif is_list(name):
            options[name] = "\n".join([*lines_from(options.get(name, "")), " ".join(value.split())])
        else:
            options[name] = value
    return options
