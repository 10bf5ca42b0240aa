"""Writes an annotator's workbook. Its only sources are the questions, `Sample.shown` and their labels."""

import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import openpyxl
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.hyperlink import Hyperlink

from annotation.campaigns.masking import shown_now
from annotation.campaigns.seen_labels import record_workbook
from annotation.labelling.reviews import (
    fingerprint,
    may_annotate,
    open_reviews,
    stored_entries,
    verdict_is_hidden,
)
from annotation.models import Annotator, Review
from annotation.workbooks.layouts import Layout, layout_of
from annotation.workbooks.rows import ROW_ID, SAMPLE, SHEET, Guidelines, RowId, answers
from evenhand.errors import InputError
from evenhand.tables.workbook import NEEDS_CODE

LINE_POINTS = 15
MOST_LINES = 22  # Fits a laptop's window, since Excel scrolls by whole rows.
TOP = Alignment(vertical="top", horizontal="left", indent=1, wrap_text=True)
BOLD = Font(name="Calibri", size=11, bold=True)

TEXTS = "Texts"
TYPED_FIELDS = ("justification", "answer")
THIN, THICK = Side("thin", color="C5CBD1"), Side("medium", color="33414E")


def workbook_bytes(annotator: Annotator) -> bytes:
    if not may_annotate(annotator):
        raise InputError(
            f"The invitation of {annotator.name} was revoked, so there is no workbook."
            if annotator.revoked_at
            else "Workbooks wait until the campaign's masking has been checked. Check it first."
        )
    layout = layout_of(annotator.campaign.study)
    reviews = list(open_reviews(annotator).select_related("sample__campaign"))
    for review in reviews:
        review.sample.shown = shown_now(review.sample)

    book = openpyxl.Workbook()
    book.properties.creator = None
    book.remove(book.active)
    guidelines, texts, labels = (book.create_sheet(title) for title in ("Guidelines", TEXTS, SHEET))
    _write_guidelines(guidelines, layout.guidelines(annotator.campaign, reviews))
    _write_labels(labels, layout, reviews, _write_texts(texts, layout, reviews))
    for sheet in book:
        sheet.sheet_view.showGridLines = False
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
    file = io.BytesIO()
    book.save(file)
    record_workbook(annotator)
    return file.getvalue()


def _write_guidelines(sheet: Any, sections: Guidelines) -> None:
    _set_widths(sheet, [30, 105])
    row = 1
    for title, lines in sections:
        if lines:
            row = _write_heading(sheet, row, [title, ""], dark=True)
            for term, meaning in lines.items():
                sheet.cell(row, 1).font = BOLD
                row = _write_rows(sheet, row, [term, meaning])
            row += 1


def _write_texts(sheet: Any, layout: Layout, reviews: list[Review]) -> dict[int, int]:
    """Write the samples' texts, and return the row at which each starts, by its position."""
    _set_widths(sheet, [12, *layout.text_columns.values()])
    row = _write_heading(sheet, 1, [SAMPLE, *layout.text_columns], dark=True)
    sheet.freeze_panes = "A2"
    starts = {}
    for review in reviews:
        starts[review.position] = row
        for index, (titles, texts) in enumerate(layout.texts(review)):
            row = _write_heading(sheet, row, [str(review.position), *titles], dark=not index)
            row = _write_rows(sheet, row, [None, *texts])
        row += 1
    return starts


def _write_labels(sheet: Any, layout: Layout, reviews: list[Review], starts: dict[int, int]) -> None:
    widths = {SAMPLE: 13, layout.item: 18, **layout.columns(reviews), ROW_ID: 11}
    _set_widths(sheet, list(widths.values()))
    row = _write_heading(sheet, 1, list(widths), dark=True)
    columns = {header: column for column, header in enumerate(widths, start=1)}
    validations: dict[tuple[str, str], DataValidation] = {}
    for review in reviews:
        entries, hidden = stored_entries(review), verdict_is_hidden(review)
        for index, (key, name) in enumerate(layout.items(review)):
            values = {SAMPLE: review.position, layout.item: name, **layout.cells(review, key, entries[key])}
            asked = {layout.headers[field]: field for field in layout.asked(blind=hidden)}
            following = _write_rows(
                sheet, row, [None if each in asked else values.get(each) for each in widths]
            )
            for cell in sheet[row]:
                cell.border = Border(top=THIN if index else THICK)
            for header, field in asked.items():
                cell = sheet.cell(row, columns[header])
                put(cell, values[header])  # Whole in one cell, however long, since the import reads it back.
                cell.fill, cell.border = fill("FFF8DC"), Border(THIN, THIN, cell.border.top, THIN)
                if field in TYPED_FIELDS:
                    cell.number_format = "@"  # So that "- too harsh" is no formula, and "1-2" no date.
                rule = layout.validation(review, key, field)
                validations.setdefault((field, rule.formula1), rule).add(cell)
            link, id = sheet.cell(row, columns[SAMPLE]), sheet.cell(row, columns[ROW_ID])
            link.hyperlink = Hyperlink(link.coordinate, location=f"{TEXTS}!A{starts[review.position]}")
            link.font = Font(name="Calibri", size=11, underline="single", color="1F4E79")
            base = fingerprint(answers(entries[key], blind=hidden))
            id.value = str(RowId(hidden, index, base, review.token))
            id.font, id.alignment = Font(name="Calibri", size=8, color="6B737B"), Alignment("fill", "top")
            row = following
    for validation in validations.values():
        sheet.add_data_validation(validation)
    sheet.freeze_panes = "C2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(widths))}{max(row - 1, 1)}"


def fill(colour: str) -> PatternFill:
    return PatternFill("solid", fgColor=colour)


def _set_widths(sheet: Any, widths: Sequence[int]) -> None:
    for column, width in enumerate(widths, start=1):
        sheet.column_dimensions[get_column_letter(column)].width = width


def put(cell: Any, value: str | int | None) -> None:
    cell.alignment = TOP
    if isinstance(value, str) and value:
        cell.value = NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
        cell.data_type = "s"
        cell.quotePrefix = value[0] in "=+-@"  # Still text after someone edits the cell.
    elif isinstance(value, int):
        cell.value = value


def _write_rows(sheet: Any, row: int, values: Sequence[str | int | None]) -> int:
    """Write the values side by side, over as many rows as they need. Returns the next free row."""
    widths = [sheet.column_dimensions[get_column_letter(at + 1)].width - 3 for at in range(len(values))]
    columns = [
        split_text(value, width) if isinstance(value, str) else [(value, 1)]
        for value, width in zip(values, widths, strict=True)
    ]
    pieces: Any
    for pieces in zip_longest(*columns, fillvalue=(None, 1)):
        for column, (piece, _) in enumerate(pieces, start=1):
            put(sheet.cell(row, column), piece)
        sheet.row_dimensions[row].height = LINE_POINTS * max(lines for _, lines in pieces) + 6
        row += 1
    return row


def _write_heading(sheet: Any, row: int, titles: Sequence[str], *, dark: bool = False) -> int:
    following = _write_rows(sheet, row, titles)
    for column in range(1, len(titles) + 1):
        cell = sheet.cell(row, column)
        cell.font = Font(name="Calibri", size=11, bold=True, color="FFFFFF") if dark else BOLD
        cell.fill = fill("33414E" if dark else "E8EBEE")
    return following


def split_text(text: str, width: float) -> list[tuple[str, int]]:
    """Split a text into pieces that each fit a row, with the lines that each takes.

    Excel shows at most 409 points of a row. The pieces end at paragraphs if they can.
    """
    lines = list(_lines(text.replace("\r\n", "\n"), width))
    pieces = []
    while len(lines) > MOST_LINES:
        ends = [at + 1 for at in range(MOST_LINES // 2, MOST_LINES) if lines[at].endswith("\n")]
        count = ends[-1] if ends else MOST_LINES
        pieces.append(("".join(lines[:count]), count))
        del lines[:count]
    return [*pieces, ("".join(lines), max(len(lines), 1))]


def _lines(text: str, width: float) -> Iterator[str]:
    """Count the lines as a spreadsheet wraps them, erring toward too many."""
    line, used = "", 0.0
    for word in re.findall(r"\n|[^ \n]+ ?| ", text):
        if word == "\n":
            yield line + word
            line, used = "", 0.0
            continue
        if line and used + sum(map(_width, word)) > width:
            yield line
            line, used = "", 0.0
        for character in word:
            if used >= width:
                yield line
                line, used = "", 0.0
            line, used = line + character, used + _width(character)
    if line:
        yield line


def _width(character: str) -> float:
    """Measure a text in widths of a digit, the unit of a column's width."""
    if unicodedata.east_asian_width(character) in "WF":
        return 2.2
    if character in "mwMW@%—":
        return 1.8
    if character in " .,;:'ijlI":
        return 0.55
    return 1.3 if character.isupper() else 1.0
