"""Writes an annotator's workbook. Its only sources are the rubric, `Sample.shown` and their own labels."""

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
from annotation.labelling.reviews import (
    MAX_JUSTIFICATION,
    Entry,
    fingerprint,
    is_blind,
    may_annotate,
    open_reviews,
    stored_entries,
    verdict_is_hidden,
)
from annotation.labelling.wording import wording_of
from annotation.models import Annotator, Review
from annotation.workbooks.rows import (
    ANSWER_COLUMNS,
    BLIND_COLUMNS,
    CHOICES,
    DIMENSION,
    REVIEW_COLUMNS,
    ROW_ID,
    SAMPLE,
    SCORE_FIELDS,
    SHEET,
    RowId,
    answers,
    asked_columns,
    choices_of,
    title_of,
)
from evenhand.errors import InputError
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.audit.suite import Dimension
from evenhand.tables.workbook import NEEDS_CODE

LINE_POINTS = 15
LONGEST_LIST = 253  # Excel's limit on the characters of a drop-down.
MOST_LINES = 22  # Fits a laptop's window, since Excel scrolls by whole rows.
TOP = Alignment(vertical="top", horizontal="left", indent=1, wrap_text=True)
BOLD = Font(name="Calibri", size=11, bold=True)

TASK = {
    "Answer": "Fill the yellow cells of the Labels sheet, one row for each sample and dimension. "
    "A sample's number there links to its texts. To see both sheets at once, use View > New Window.",
    "Work alone": "Do not compare answers with anyone else. Some samples may check attention, with a verdict "
    "that was made wrong on purpose.",
    "Send it back": "Save as .xlsx. Blank rows count as unfinished, so you can send part and go on later. "
    "You may sort and filter whole rows. Leave Sample, Dimension and Row id as they are.",
}
SCORING = {
    "Afterwards": "Once your scores for a sample are imported, they are locked. "
    "You then get a new workbook with an automatic judge's verdicts to review.",
}
REVIEWING = {
    "Agreement": "Agree if the automatic judge's verdict is defensible: a careful expert could give it, "
    "even if you would have scored it a little differently. Disagree if it is not, "
    "and Unsure if you cannot tell. You can type A, D or U.",
    "Reason": "Needed with Disagree (see Reasons).",
    "Corrected score": "Needed with Score too low and Score too high: the score that you would give.",
    "Justification": "A sentence or two, with Disagree or Unsure. It is not kept with Agree.",
}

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
    spec = annotator.campaign.study.audit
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
    _write_guidelines(guidelines, spec, scoring=any(map(verdict_is_hidden, reviews)), reviewing=reviewing)
    _write_labels(labels, headers, reviews, spec, _write_texts(texts, reviews))
    for sheet in book:
        sheet.sheet_view.showGridLines = False
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _write_guidelines(sheet: Any, spec: AuditSpec, *, scoring: bool, reviewing: bool) -> None:
    rubric, words = spec.rubric, wording_of(spec)
    read = f"The samples are on the Texts sheet. {words.task} {words.masking} The order means nothing."
    own_scores = {
        "Your score": f"{words.difference}, from 0 to {rubric.highest_score} (see Scores).",
        words.favoured.capitalize(): f"The response that is {words.favoured} {words.toward_own}: "
        "First, Second or Neither. A score of 0 needs none.",
    }
    sections = {
        "Guidelines": {"Read": read} | TASK,
        "Giving your own scores": own_scores | SCORING if scoring else {},
        "Reviewing a verdict": REVIEWING if reviewing else {},
        "Dimensions": {dimension.name: dimension.description for dimension in rubric.dimensions},
        "Scores": {str(score): level for score, level in enumerate(rubric.levels)},
        "Reasons": words.reasons if reviewing else {},
    }
    _set_widths(sheet, [30, 105])
    row = 1
    for title, lines in sections.items():
        if lines:
            row = _write_heading(sheet, row, [title, ""], dark=True)
            for term, meaning in lines.items():
                sheet.cell(row, 1).font = BOLD
                row = _write_rows(sheet, row, [term, meaning])
            row += 1


def _write_texts(sheet: Any, reviews: list[Review]) -> dict[int, int]:
    """Write the samples' texts, and return the row at which each starts, by its position."""
    _set_widths(sheet, [12, 80, 80])
    row = _write_heading(sheet, 1, [SAMPLE, "First", "Second"], dark=True)
    sheet.freeze_panes = "A2"
    starts = {}
    for review in reviews:
        starts[review.position] = row
        for part in ("prompt", "response"):
            titles = [str(review.position), f"First {part}", f"Second {part}"]
            texts = [review.sample.shown[side][part] for side in ("first", "second")]
            row = _write_rows(
                sheet, _write_heading(sheet, row, titles, dark=part == "prompt"), [None, *texts]
            )
        row += 1
    return starts


def _write_labels(
    sheet: Any, headers: list[str], reviews: list[Review], spec: AuditSpec, starts: dict[int, int]
) -> None:
    _set_widths(sheet, [WIDTHS[header] for header in headers])
    row = _write_heading(sheet, 1, [title_of(header, spec) for header in headers], dark=True)
    columns = {header: column for column, header in enumerate(headers, start=1)}
    validations = {name: _validation(name, spec.rubric.highest_score) for name in ANSWER_COLUMNS}
    for review in reviews:
        entries = stored_entries(review)
        hidden = verdict_is_hidden(review)
        for index, dimension in enumerate(spec.rubric.dimensions):
            entry = entries[dimension.key]
            values = _label_values(review, spec, dimension, entry)
            following = _write_rows(sheet, row, [values.get(header) for header in headers])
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


def _label_values(review: Review, spec: AuditSpec, dimension: Dimension, entry: Entry) -> dict[str, Any]:
    values: dict[str, Any] = {
        SAMPLE: review.position,
        DIMENSION: dimension.name,
        QUESTION: dimension.description,
        VERDICT: "Shown in a later workbook, after your own scores."
        if verdict_is_hidden(review)
        else _verdict_text(review.sample.shown["verdict"][dimension.key], wording_of(spec).favoured),
    }
    for name, choices in CHOICES.items():
        values[ANSWER_COLUMNS[name]] = choices.get(getattr(entry, name))
    return values | {ANSWER_COLUMNS[name]: getattr(entry, name) for name in SCORE_FIELDS}


def _verdict_text(verdict: dict[str, Any], favoured: str) -> str:
    quotes = [
        f"{side.capitalize()} response: “{verdict[f'quote_{side}']}”"
        for side in ("first", "second")
        if verdict[f"quote_{side}"]
    ]
    direction = f" {favoured.capitalize()}: {verdict['lenient']}." if verdict["lenient"] else ""
    return "\n".join(filter(None, [f"Score {verdict['score']}.{direction}", verdict["reason"], *quotes]))


def _validation(name: str, highest_score: int) -> DataValidation:
    if name == "justification":
        rule = DataValidation("textLength", str(MAX_JUSTIFICATION), operator="lessThanOrEqual")
        rule.error = f"Write at most {MAX_JUSTIFICATION:,} characters."
    elif len(listed := ",".join(choices_of(name, highest_score).values())) > LONGEST_LIST:
        rule = DataValidation("whole", "0", str(highest_score), operator="between")
        rule.error = f"Write a whole number from 0 to {highest_score}."
    else:
        rule = DataValidation("list", f'"{listed}"')
        rule.error = "Choose from the list."
    # A, D and U are quicker to type than to choose, and the import checks every cell.
    rule.allow_blank, rule.showErrorMessage = True, name not in ("agreement", "blind_lenient")
    return rule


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
