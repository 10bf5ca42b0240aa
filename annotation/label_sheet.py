"""Read the Labels sheet of a workbook, and find the review that each row belongs to."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl.utils import get_column_letter

from annotation.labelling import Entry
from annotation.models import Review
from annotation.workbook_rows import (
    ANSWER_COLUMNS,
    CHOICES,
    DIMENSION,
    ROW_ID,
    SAMPLE,
    SHEET,
    RowId,
    answers,
    asked_columns,
    fold_cell,
    read_choice,
)
from evenhand.errors import Either, InputError
from evenhand.studies.models import Study
from evenhand.tables import fold, select_columns
from evenhand.tables.columns import header_key

KEYS = [SAMPLE, DIMENSION, ROW_ID]
HEADERS = [*KEYS, *ANSWER_COLUMNS.values()]
PROPERTIES, LONGEST_PROPERTIES = "docProps/core.xml", 2**16
SAVED_AT = re.compile(rb":modified[^>]*>(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)")


@dataclass(frozen=True)
class Row:
    number: int
    place: Callable[[str], str]  # Names this row's cell under a header.
    id: RowId
    review: Review
    dimension: str
    entry: Entry  # As typed.
    unreadable: bool

    @property
    def answers(self) -> Entry:
        return answers(self.entry, blind=self.id.blind)


def read_rows(study: Study, path: Path, table: pd.DataFrame) -> tuple[list[Row], list[tuple[int, str]]]:
    """One row for each label, and what is wrong with the file, by row number."""
    ids = {number: RowId.parse(text) for number, text in select_columns(table, KEYS)[ROW_ID].items()}
    reviews = _find_reviews(study, {id.review for id in ids.values() if id}, path.name)
    stages = {id.blind for id in ids.values() if id}
    asked = [header for blind in stages for header in asked_columns(blind=blind).values()]
    letters = {header_key(header): get_column_letter(at) for at, header in enumerate(table.columns, start=1)}
    where = f"{path.name}, sheet {SHEET}" if path.suffix.lower() == ".xlsx" else path.name

    def place(number: int, header: str) -> str:
        return f"{where}, cell {letters.get(header_key(header), '')}{number} ({header})"

    dimensions = study.audit.rubric.dimensions
    rows: dict[tuple[int, str], Row] = {}
    problems = []
    cells: Any
    number: Any
    for number, cells in select_columns(table, KEYS + asked, ANSWER_COLUMNS.values()).iterrows():
        entry, faults = _read_entry(cells)
        id = ids[number]
        if id is None or id.review not in reviews or id.dimension >= len(dimensions):
            # A row with neither id nor answers continues the evidence of the row above.
            # One with no answers and a well-formed id is of a sample that was deleted or handed over.
            if faults or entry != Entry() or (id is None and fold(cells[ROW_ID])):
                faults[ROW_ID] = (
                    "the id is missing or changed. Move the answers to a row that has an id, "
                    "or copy the id from the original workbook. If its sample was deleted, delete the row."
                )
        else:
            review, dimension = reviews[id.review], dimensions[id.dimension]
            row = Row(number, partial(place, number), id, review, dimension.key, entry, bool(faults))
            twin = rows.get((review.pk, dimension.key))
            named = fold_cell(cells[SAMPLE]), fold_cell(cells[DIMENSION])
            if named != (str(review.position), fold_cell(dimension.name)):
                faults[ROW_ID] = (
                    f"this is the id of sample {review.position}, {dimension.name}, which the row does not "
                    "name. If only some columns were sorted, undo that and sort whole rows."
                )
            elif twin is None or twin.entry == Entry():
                rows[review.pk, dimension.key] = row
            elif entry not in (twin.entry, Entry()):
                faults[ROW_ID] = f"row {twin.number} has the same id and other answers. Delete one of them."
        problems += [(number, f"{place(number, header)}: {fault}") for header, fault in faults.items()]
    return list(rows.values()), problems


def saved_at(path: Path) -> str:
    """When a spreadsheet program last saved it, in ISO form. Empty if it does not say, as in CSV."""
    try:
        with zipfile.ZipFile(path) as book, book.open(PROPERTIES) as properties:
            found = SAVED_AT.search(properties.read(LONGEST_PROPERTIES))
    except (zipfile.BadZipFile, KeyError):
        return ""
    return found[1].decode() if found else ""


def _find_reviews(study: Study, tokens: set[str], name: str) -> dict[str, Review]:
    stored = Review.objects.filter(token__in=tokens, annotator__campaign__study=study)
    reviews = {review.token: review for review in stored.select_related("annotator", "sample__campaign")}
    if not reviews:
        raise InputError(
            f"{name} has no row from a campaign of `{study.slug}`. ",
            Either("Check --study,", page="Check that this is its study,"),
            f" and that the column {ROW_ID!r} is as it was in the original workbook.",
        )
    return reviews


def _read_entry(cells: Any) -> tuple[Entry, dict[str, str]]:
    values: dict[str, Any] = {}
    faults = {}
    for name, header in ANSWER_COLUMNS.items():
        text = cells.get(header, "").strip()
        if not fold(text):
            continue
        value = read_choice(name, text) if name in CHOICES else text.replace("\x00", "")
        if value is None:
            faults[header] = (
                f"{text[:60]!r} is not a choice. Write one of: {', '.join(CHOICES[name].values())}."
            )
        else:
            values[name] = value
    return Entry(**values), faults
