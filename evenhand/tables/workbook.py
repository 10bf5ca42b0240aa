"""Read and write XLSX."""

import io
import math
import os
import re
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import range_boundaries
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

from evenhand.errors import Either, Flag, InputError, Message
from evenhand.folding import fold
from evenhand.tables import layout
from evenhand.tables.cells import cell_text

# openpyxl's streaming reader reports neither of these, so they are found in the sheet's XML.
UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
ESCAPED_CHARACTER = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError, SyntaxError)
UNDER_SHEET = Message("under ", Flag("--sheet"), ", if the form has that.")
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_CELL_LENGTH = 32_767
MAX_DIGITS = 15
# XLSX spells what XML cannot hold as _xHHHH_, and likewise an underscore that could begin such a code.
NEEDS_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
USE_CSV = "Use CSV or Parquet."


def read_workbook(data: bytes, name: str, expected: Collection[str], sheet: str | None) -> layout.Grid:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
            layout.check_size(name, size=sum(member.file_size for member in archive.infolist()))
            if "[Content_Types].xml" not in archive.namelist():
                raise InputError(f"{name} is a ZIP archive or OpenDocument. Unpack it, or save it as XLSX.")
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            chosen = book[_choose_sheet({tab.title: tab for tab in book.worksheets}, name, expected, sheet)]
            return _read_sheet(chosen, archive.read(chosen._worksheet_path), name, expected)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"{name} is damaged or is not an XLSX workbook. Save it again.") from error


def _choose_sheet(sheets: dict[str, Any], name: str, expected: Collection[str], wanted: str | None) -> str:
    if wanted is not None:
        if named := [title for title in sheets if fold(title) == fold(wanted)]:
            return named[0]
        raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, sheets))}.")
    matches = {}
    for title, sheet in sheets.items():
        top = list(islice(_rows(sheet, name), layout.TOP_ROWS))
        if sheet.sheet_state == "visible" and (position := layout.find_header(top, expected)) is not None:
            matches[title] = layout.count_expected(top[position], expected)
    if not matches:
        raise InputError(f"{name} {layout.EMPTY}")
    # A second sheet with nearly the same headers may hold more of the data, so it is not passed over.
    best = max(matches.values())
    likely = [title for title, count in matches.items() if count > best / 2 or best == 0]
    if len(likely) > 1:
        raise InputError(
            f"{name} has several sheets that could hold the table: {', '.join(map(repr, likely))}. "
            "Save the one you mean as a file of its own, or name it ",
            Either("with --sheet, if the command has that option.", page=UNDER_SHEET),
        )
    return likely[0]


def _read_sheet(sheet: Any, xml: bytes, name: str, expected: Collection[str]) -> layout.Grid:
    if formula := UNCALCULATED.search(xml):
        raise InputError(
            f"{name}, cell {formula[1].decode()}: the formula has no stored result. "
            "Open the file in a spreadsheet program and save it."
        )
    rows = list(_rows(sheet, name))
    if (position := layout.find_header(rows[: layout.TOP_ROWS], expected)) is None:
        raise InputError(f"{name} {layout.EMPTY}")
    _fill_merged_cells(rows, xml, position)
    header = rows[position] + [""] * (max(map(len, rows)) - len(rows[position]))
    return layout.collect(header, enumerate(rows[position + 1 :], start=position + 2), name)


def _fill_merged_cells(rows: list[list[str]], xml: bytes, header: int) -> None:
    """A cell merged down several rows of data holds the value of each."""
    for reference in MERGED.findall(xml):
        column, first, _, last = range_boundaries(reference.decode())
        if header + 1 < first <= len(rows) and column <= len(rows[first - 1]):
            for row in filter(None, rows[first:last]):
                row.extend([""] * (column - len(row)))
                row[column - 1] = rows[first - 1][column - 1]


def _rows(sheet: Any, name: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    width = 0
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        row = [_text(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        layout.check_size(name, rows=number, columns=(width := max(width, len(row))))
        yield row


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return ESCAPED_CHARACTER.sub(lambda code: chr(int(code[1], 16)), value) if "_x" in value else value
    if type(value) is int and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))  # An ID shown as 007.
    return cell_text(value)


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
