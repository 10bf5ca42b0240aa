"""Write XLSX."""

import math
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import closing
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

from evenhand.errors import InputError

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_CELL_LENGTH = 32_767
MAX_DIGITS = 15
# XLSX spells what XML cannot hold as _xHHHH_, and likewise an underscore that could begin such a code.
NEEDS_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
USE_CSV = "Use CSV or Parquet."


def check_sheet_size(rows: int, columns: int) -> None:
    """The header is one of the rows."""
    if rows > SHEET_ROWS or columns > SHEET_COLUMNS:
        raise InputError(f"XLSX holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns at most. {USE_CSV}")


class _Archive(ZipFile):
    def write(self, rows: Any, name: Any) -> None:  # type: ignore[override]
        """Takes the sheet as an open file, where ZipFile takes a path."""
        entry = ZipInfo(name)
        entry.compress_type, entry.file_size = self.compression, rows.seek(0, os.SEEK_END)
        rows.seek(0)
        with self.open(entry, "w") as member:
            shutil.copyfileobj(rows, member)


def write_workbook(chunks: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("data")
    # Left to itself, openpyxl keeps the rows in a named temporary file, which outlives a failure or a kill.
    with TemporaryFile() as rows:
        sheet._writer = WorksheetWriter(sheet, rows)
        sheet._writer.cleanup = lambda: None  # This file has no name to remove.
        sheet._writer.write_top()
        with closing(sheet):
            _fill(sheet, chunks)
        with _Archive(file, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).save()


def _fill(sheet: Any, chunks: Iterable[pd.DataFrame]) -> None:
    number = 0
    for chunk in chunks:
        header = [str(column) for column in chunk.columns]
        rows = chunk.astype(object).where(chunk.notna(), None).to_numpy().tolist()
        for row in rows if number else [header, *rows]:
            check_sheet_size(number := number + 1, len(row))
            sheet.append([_cell(sheet, cell, number, title) for cell, title in zip(row, header, strict=True)])


def _cell(sheet: Any, value: Any, row: int, column: str) -> Any:
    if value is None or isinstance(value, bool) or (isinstance(value, int) and abs(value) < 10**MAX_DIGITS):
        return value
    text = NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    if len(text.encode("utf-16-le")) // 2 > SHEET_CELL_LENGTH:
        raise InputError(
            f"Row {row}, column {column!r} is longer than the {SHEET_CELL_LENGTH:,} characters "
            f"that an XLSX cell holds. {USE_CSV}"
        )
    # Left to itself, openpyxl makes "=1+1" a formula and rounds floats to 16 digits.
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n" if isinstance(value, float) and math.isfinite(value) else "s"
    return cell
