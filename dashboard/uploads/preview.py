"""The first rows of an uploaded table, as the reader sees them."""

import re
from pathlib import Path
from typing import Any

from analysis.approval.participants_file import IDENTIFIER, KEY_HEADERS
from annotation.label_sheet import KEYS
from dashboard.uploads.forms import headers_from
from dashboard.uploads.kinds import Kind
from evenhand.errors import InputError
from evenhand.spec.fields import shorten
from evenhand.tables import read_table
from evenhand.tables.columns import header_key

ROWS, COLUMNS, CHARACTERS = 5, 20, 120
USUAL_HEADERS = {"participants": [*KEY_HEADERS, "Submission id", "Age"], "labels": KEYS}
ABOUT_PEOPLE = ("ratings", "participants")
OUTSIDE_ID = re.compile(rf"(?<![\w@.])(?:{IDENTIFIER.pattern})(?!\w)")
HIDDEN = "(hidden ID)"


def first_rows(kind: Kind, key: str, path: Path, options: dict[str, Any]) -> dict[str, Any] | None:
    """None if it is no table. The importer then says why."""
    table = kind.table(key)
    named = headers_from(kind, options.get("columns", ""))
    expect = [*table.required, *table.optional, *named.values(), *USUAL_HEADERS.get(key, [])]
    try:
        sheet = (key == kind.key and options.get("sheet")) or None
        frame = read_table(path, expect=expect, sheet=sheet, encoding=options.get("encoding") or None)
    except InputError:
        return None
    top = frame.iloc[:ROWS, :COLUMNS]
    if kind.key in ABOUT_PEOPLE:
        keys = {header_key(header) for header in (*KEY_HEADERS, named.get("participant", "participant"))}
        top = top.map(lambda cell: hide_ids(kind, cell[: 2 * CHARACTERS]))
        for header in top.columns[top.columns.map(header_key).isin(keys)]:
            top[header] = top[header].mask(top[header] != "", HIDDEN)
    return {
        "name": path.name,
        "count": len(frame),
        "more_columns": len(frame.columns) - len(top.columns),
        "headers": [shorten(header) for header in top.columns],
        "rows": [
            {"number": int(number), "cells": [shorten(cell, CHARACTERS) for cell in cells]}
            for number, *cells in top.itertuples(name=None)
        ],
    }


def hide_ids(kind: Kind, text: str) -> str:
    """A recruiter's ID never stands beside an opinion, even in the owner's own file."""
    return OUTSIDE_ID.sub(HIDDEN, text) if kind.key in ABOUT_PEOPLE else text
