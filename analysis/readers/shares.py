"""Reads the shares that participants are raked to, from a file or from the text in a form."""

import csv
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from analysis.sample_options import Share
from evenhand.errors import raise_problems
from evenhand.stats.raking import SHARE_COLUMNS, read_targets
from evenhand.tables import fold, select_columns, to_numbers
from evenhand.tables.reader import read_table
from evenhand.tables.values import tidy_cells, unify_spellings


def read_shares(path: Path, encoding: str | None = None) -> list[Share]:
    return _read(read_table(path, expect=SHARE_COLUMNS, encoding=encoding, keep_unicode=True))


def read_typed_shares(text: str) -> list[Share]:
    """Read lines that were typed, or pasted from a spreadsheet. They need no header."""
    separator = next((mark for mark in "\t;" if mark in text.strip().partition("\n")[0]), ",")
    lines = csv.reader(text.splitlines(), delimiter=separator, skipinitialspace=True)
    rows = {number: cells for number, cells in enumerate(lines, 1) if "".join(cells).strip()}
    raise_problems(
        [
            f"Line {number}: write the variable, the value and the share, with commas between them. "
            "Put double quotes round one that holds a comma."
            for number, cells in rows.items()
            if len(cells) != len(SHARE_COLUMNS)
        ]
    )
    has_header = bool(rows) and {fold(cell) for cell in rows[min(rows)]} == set(SHARE_COLUMNS)
    header = rows.pop(min(rows)) if has_header else SHARE_COLUMNS
    table = pd.DataFrame(list(rows.values()), list(rows), header, dtype=str)
    table.attrs["name"] = "The shares"
    return _read(table)


def check_shares(shares: Sequence[Share]) -> None:
    read_targets(pd.DataFrame(shares, columns=SHARE_COLUMNS))


def _read(table: pd.DataFrame) -> list[Share]:
    name = table.attrs["name"]
    cells = select_columns(table, SHARE_COLUMNS).apply(tidy_cells)
    raise_problems(
        [
            f"{name}, row {row}: the {column} is blank. Fill it in, or remove the row."
            for column in SHARE_COLUMNS
            for row in cells.index[cells[column] == ""]
        ]
    )
    # No share is in the thousands, so its comma is always a decimal mark.
    written = cells["share"].str.removesuffix("%").str.replace(",", ".")
    numbers = to_numbers(written, place=f"{name}, column share")
    shares = list(map(Share, unify_spellings(cells["variable"]), cells["value"], numbers.tolist()))
    check_shares(shares)
    return shares
