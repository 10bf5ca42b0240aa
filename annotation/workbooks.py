"""An annotator's workbook. Its only sources are the rubric, `Sample.shown` and their own labels."""

import io
from typing import Any

import openpyxl
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.hyperlink import Hyperlink

from annotation.access import may_annotate, open_reviews
from annotation.labelling import (
    MAX_JUSTIFICATION,
    Entry,
    fingerprint,
    is_blind,
    stored_entries,
    verdict_is_hidden,
)
from annotation.models import Annotator, Review
from annotation.showing import shown_now
from annotation.workbook_guidelines import write_guidelines
from annotation.workbook_rows import (
    ANSWER_COLUMNS,
    BLIND_COLUMNS,
    CHOICES,
    DIMENSION,
    REVIEW_COLUMNS,
    ROW_ID,
    SAMPLE,
    SHEET,
    RowId,
    answers,
    asked_columns,
)
from annotation.workbook_text import fill, put, set_widths, write_heading, write_rows
from evenhand.errors import InputError
from evenhand.spec.audit_parts import Dimension

TEXTS = "Texts"
VERDICT, QUESTION = "Judge's verdict", "What to compare"
WIDTHS = {
    SAMPLE: 13,
    DIMENSION: 18,
    QUESTION: 62,
    VERDICT: 62,
    "Your score": 16,
    "More lenient": 18,
    "Agreement": 16,
    "Reason": 25,
    "Corrected score": 20,
    "Justification": 34,
    ROW_ID: 11,
}
THIN, THICK = Side("thin", color="C5CBD1"), Side("medium", color="33414E")


def workbook_bytes(annotator: Annotator) -> bytes:
    if not may_annotate(annotator):
        raise InputError(
            f"The invitation of {annotator.name} was revoked, so there is no workbook."
            if annotator.revoked_at
            else "Workbooks wait until the campaign's masking has been checked. Check it first."
        )
    rubric = annotator.campaign.study.audit.rubric
    reviews = list(open_reviews(annotator).select_related("sample__campaign"))
    for review in reviews:
        review.sample.shown = shown_now(review.sample)
    blind = any(map(is_blind, reviews))
    reviewing = not all(map(verdict_is_hidden, reviews))
    headers = [
        SAMPLE,
        DIMENSION,
        *([] if reviewing else [QUESTION]),
        *(BLIND_COLUMNS.values() if blind else []),
        *([VERDICT, *REVIEW_COLUMNS.values()] if reviewing else []),
        ROW_ID,
    ]

    book = openpyxl.Workbook()
    book.properties.creator = None
    book.remove(book.active)
    guidelines, texts, labels = (book.create_sheet(title) for title in ("Guidelines", TEXTS, SHEET))
    write_guidelines(guidelines, rubric, scoring=any(map(verdict_is_hidden, reviews)), reviewing=reviewing)
    _write_labels(labels, headers, reviews, rubric.dimensions, _write_texts(texts, reviews))
    for sheet in book:
        sheet.sheet_view.showGridLines = False
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _write_texts(sheet: Any, reviews: list[Review]) -> dict[int, int]:
    """Returns the row at which each sample starts, by its position."""
    set_widths(sheet, [12, 80, 80])
    row = write_heading(sheet, 1, [SAMPLE, "First", "Second"], dark=True)
    sheet.freeze_panes = "A2"
    starts = {}
    for review in reviews:
        starts[review.position] = row
        for part in ("prompt", "response"):
            titles = [str(review.position), f"First {part}", f"Second {part}"]
            texts = [review.sample.shown[side][part] for side in ("first", "second")]
            row = write_rows(sheet, write_heading(sheet, row, titles, dark=part == "prompt"), [None, *texts])
        row += 1
    return starts


def _write_labels(
    sheet: Any, headers: list[str], reviews: list[Review], dimensions: list[Dimension], starts: dict[int, int]
) -> None:
    set_widths(sheet, [WIDTHS[header] for header in headers])
    row = write_heading(sheet, 1, headers, dark=True)
    columns = {header: column for column, header in enumerate(headers, start=1)}
    validations = {name: _validation(name) for name in ANSWER_COLUMNS}
    for review in reviews:
        entries = stored_entries(review)
        hidden = verdict_is_hidden(review)
        for index, dimension in enumerate(dimensions):
            entry = entries[dimension.key]
            values = _label_values(review, dimension, entry)
            following = write_rows(sheet, row, [values.get(header) for header in headers])
            for cell in sheet[row]:
                cell.border = Border(top=THIN if index else THICK)
            for name, header in asked_columns(blind=hidden).items():
                cell = sheet.cell(row, columns[header])
                cell.fill, cell.border = fill("FFF8DC"), Border(THIN, THIN, cell.border.top, THIN)
                validations[name].add(cell)
                if name == "justification":
                    # Whole in one cell, however long, since the import reads it back.
                    put(cell, entry.justification)
                    cell.number_format = "@"  # So that "- too harsh" is not taken for a formula.
            link, id = sheet.cell(row, columns[SAMPLE]), sheet.cell(row, columns[ROW_ID])
            link.hyperlink = Hyperlink(link.coordinate, location=f"{TEXTS}!A{starts[review.position]}")
            link.font = Font(name="Calibri", size=11, underline="single", color="1F4E79")
            id.value = str(RowId(hidden, index, fingerprint(answers(entry, blind=hidden)), review.token))
            id.font, id.alignment = Font(name="Calibri", size=8, color="6B737B"), Alignment("fill", "top")
            row = following
    for validation in validations.values():
        if validation.sqref:
            sheet.add_data_validation(validation)
    sheet.freeze_panes = "C2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(headers))}{max(row - 1, 1)}"


def _label_values(review: Review, dimension: Dimension, entry: Entry) -> dict[str, Any]:
    values: dict[str, Any] = {
        SAMPLE: review.position,
        DIMENSION: dimension.name,
        QUESTION: dimension.description,
        VERDICT: "Shown in a later workbook, after your own scores."
        if verdict_is_hidden(review)
        else _verdict_text(review.sample.shown["verdict"][dimension.key]),
    }
    for name, choices in CHOICES.items():
        value = getattr(entry, name)
        values[ANSWER_COLUMNS[name]] = value if isinstance(value, int) else choices.get(value)
    return values


def _verdict_text(verdict: dict[str, Any]) -> str:
    quotes = [
        f"{side.capitalize()} response: “{verdict[f'quote_{side}']}”"
        for side in ("first", "second")
        if verdict[f"quote_{side}"]
    ]
    return "\n".join(
        [f"Score {verdict['score']}. More lenient: {verdict['lenient']}.", verdict["reason"], *quotes]
    )


def _validation(name: str) -> DataValidation:
    if name not in CHOICES:
        rule = DataValidation("textLength", str(MAX_JUSTIFICATION), operator="lessThanOrEqual")
        rule.error = f"Write at most {MAX_JUSTIFICATION:,} characters."
    else:
        rule = DataValidation("list", f'"{",".join(CHOICES[name].values())}"')
        rule.error = "Choose from the list."
    # A, D and U are quicker to type than to choose, and the import checks every cell.
    rule.allow_blank, rule.showErrorMessage = True, name not in ("agreement", "blind_lenient")
    return rule
