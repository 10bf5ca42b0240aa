"""Find columns by role, however their headers are spelled."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from evenhand.errors import raise_problems
from evenhand.tables.values import fold

SHOWN_HEADERS = 40


def header_key(header: str) -> str:
    return re.sub(r"[ _-]", "", fold(header))


def repeated_headers(headers: Iterable[str]) -> dict[str, list[str]]:
    """Each header that the file repeats, with the numbered names that the reader gave its columns."""
    copies: dict[str, list[str]] = {}
    for numbered in filter(None, (re.fullmatch(r"(?s)(.+) \([1-9]\d*\)", str(title)) for title in headers)):
        copies.setdefault(numbered[1], []).append(numbered[0])
    return {header: names for header, names in copies.items() if len(names) > 1}


def select_columns(
    frame: pd.DataFrame,
    required: Iterable[str],
    optional: Iterable[str] = (),
    *,
    headers: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The columns for these roles, named by role. Case, spaces, `_` and `-` are ignored.

    `headers` maps a role to its header in the file. A role named there must be present.
    """
    name = frame.attrs.get("name", "The table")
    required, headers = list(required), headers or {}
    found = [str(column) for column in frame.columns]
    keys = [header_key(header) for header in found]
    repeats = {header_key(header): names for header, names in repeated_headers(found).items()}
    positions, problems = {}, []
    for role in dict.fromkeys([*required, *optional]):
        key = header_key(wanted := headers.get(role, role))
        matches = [position for position, other in enumerate(keys) if other == key]
        if role in headers and wanted in found:
            positions[role] = found.index(wanted)
        elif len(matches) == 1:
            positions[role] = matches[0]
        elif matches:
            rivals = " and ".join(repr(found[position]) for position in matches)
            problems.append(f"{name}: the columns {rivals} both match {wanted!r}. Rename or remove one.")
        elif key in repeats:
            problems.append(
                f"{name} repeats the header {wanted!r}. Rename all but one, or name the one that you mean: "
                f"{' or '.join(map(repr, repeats[key]))}, counting from the left."
            )
        elif role in required or role in headers:
            listed = ", ".join(header[:60] for header in found[:SHOWN_HEADERS])
            more = ", ..." if len(found) > SHOWN_HEADERS else ""
            problems.append(
                f"{name} has no column {wanted!r}. Add it, or rename one. Its headers are: {listed}{more}."
            )
    raise_problems(problems)
    return frame.iloc[:, list(positions.values())].set_axis(list(positions), axis="columns")
