"""Reads the labels in an annotator's workbook, and stores all of them or none."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from django.db import transaction
from openpyxl.utils import get_column_letter

from annotation.labelling.reviews import (
    Entry,
    fingerprint,
    label_problems,
    questions_of,
    reveal,
    save_labels,
    stored_entries,
    verdict_is_hidden,
)
from annotation.models import Annotator, Label, Review
from annotation.workbooks.layouts import Layout, layout_of
from annotation.workbooks.rows import ROW_ID, SAMPLE, SHEET, RowId, answers, fold_cell
from evenhand.errors import Either, Flag, InputError, raise_problems
from evenhand.studies.models import Source, Study
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import fold, select_columns
from evenhand.tables.reader import open_table
from evenhand.tables.values import header_key

KEYS = [SAMPLE, ROW_ID]
PROPERTIES, LONGEST_PROPERTIES = "docProps/core.xml", 2**16
SAVED_AT = re.compile(rb":modified[^>]*>(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)")

ACTION = "import labels"


@dataclass(frozen=True)
class Row:
    number: int
    place: Callable[[str], str]  # Names this row's cell for a field, or under a header.
    id: RowId
    review: Review
    dimension: str
    fields: list[str]  # Those that it asks for.
    entry: Entry  # As typed.
    unreadable: bool

    @property
    def answers(self) -> Entry:
        return answers(self.entry, blind=self.id.blind)


def read_rows(study: Study, path: Path, table: pd.DataFrame) -> tuple[list[Row], list[tuple[int, str]]]:
    """Read one row for each label, and find what is wrong with the file, by row number."""
    ids = {number: RowId.parse(text) for number, text in select_columns(table, KEYS)[ROW_ID].items()}
    reviews = _find_reviews(study, {id.review for id in ids.values() if id}, path.name)
    layout, stages = layout_of(study), {id.blind for id in ids.values() if id}
    asked = [layout.headers[name] for blind in stages for name in layout.asked(blind=blind)]
    letters = {header_key(header): get_column_letter(at) for at, header in enumerate(table.columns, start=1)}
    where = f"{path.name}, sheet {SHEET}" if path.suffix.lower() == ".xlsx" else path.name

    def place(number: int, name: str) -> str:
        header = layout.headers.get(name, name)
        return f"{where}, cell {letters.get(header_key(header), '')}{number} ({header})"

    rows: dict[tuple[int, str], Row] = {}
    problems = []
    cells: Any
    number: Any
    columns = select_columns(table, [*KEYS, layout.item, *asked], list(layout.headers.values()))
    for number, cells in columns.iterrows():
        typed = {
            name: cells[header] for name, header in layout.headers.items() if fold(cells.get(header, ""))
        }
        id, faults = ids[number], dict[str, str]()
        if id is None or id.review not in reviews or id.dimension >= len(layout.items(reviews[id.review])):
            # A row with neither id nor answers continues the evidence of the row above.
            # One with no answers and a well-formed id is of a sample that was deleted or handed over.
            if typed or (id is None and fold(cells[ROW_ID])):
                faults[ROW_ID] = (
                    "the id is missing or changed. Move the answers to a row that has an id, "
                    "or copy the id from the original workbook. If its sample was deleted, as it is when "
                    "a participant withdraws, delete the row."
                )
        else:
            review = reviews[id.review]
            key, title = layout.items(review)[id.dimension]
            entry, faults = _read_entry(layout, review, key, typed)
            fields = layout.asked(blind=id.blind)
            row = Row(number, partial(place, number), id, review, key, fields, entry, bool(faults))
            twin = rows.get((review.pk, key))
            named = fold_cell(cells[SAMPLE]), fold_cell(cells[layout.item])
            if named != (str(review.position), fold_cell(title)):
                faults[ROW_ID] = (
                    f"this is the id of sample {review.position}, {title}, but the row names a different "
                    "one. If only some columns were sorted, undo that and sort whole rows."
                )
            elif twin is None or twin.entry == Entry():
                rows[review.pk, key] = row
            elif entry not in (twin.entry, Entry()):
                faults[ROW_ID] = f"row {twin.number} has the same id and other answers. Delete one of them."
        problems += [(number, f"{place(number, name)}: {fault}") for name, fault in faults.items()]
    return list(rows.values()), problems


def saved_at(path: Path) -> str:
    """Return when a spreadsheet program last saved the file, in ISO form, or "" if it does not say."""
    try:
        with zipfile.ZipFile(path) as book, book.open(PROPERTIES) as properties:
            found = SAVED_AT.search(properties.read(LONGEST_PROPERTIES))
    except (zipfile.BadZipFile, KeyError):
        return ""
    return found[1].decode() if found else ""


def _find_reviews(study: Study, tokens: set[str], name: str) -> dict[str, Review]:
    stored = Review.objects.filter(token__in=tokens, annotator__campaign__study=study)
    stored = stored.select_related("sample__campaign").prefetch_related("annotator__campaign__codebook")
    reviews = {review.token: review for review in stored}
    if not reviews:
        raise InputError(
            f"{name} has no row from a campaign of `{study.slug}`. ",
            Either("Check --study,", page="Check that this is its study,"),
            f" and that the column {ROW_ID!r} is as it was in the original workbook.",
        )
    return reviews


def _read_entry(
    layout: Layout, review: Review, key: str, typed: dict[str, str]
) -> tuple[Entry, dict[str, str]]:
    values, faults = {}, {}
    for name, text in typed.items():
        try:
            values[name] = layout.read(review, key, name, text.replace("\x00", "").strip())
        except ValueError as error:
            faults[name] = str(error)
    return Entry(**values), faults


@dataclass
class LabelCounts:
    annotators: list[str] = field(default_factory=list)
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    blank: int = 0
    revealed: int = 0
    finished: int = 0
    samples: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        lines = [
            f"Labels of {', '.join(self.annotators)}: {self.added} added, {self.changed} changed, "
            f"{self.unchanged} already stored, {self.blank} left blank.",
            f"Samples finished: {self.finished} of {self.samples}.",
        ]
        if self.revealed:
            lines.append(
                f"Samples whose blind scores are now locked: {self.revealed}. "
                "Send a new workbook, which holds their verdicts to review."
            )
        return lines + self.notes


@dataclass(frozen=True)
class Receipt:
    """What an import stored for one label."""

    answers: str  # The fingerprints of what the row was made with, and of what it came back with.
    saved: str  # When its file was saved, if known.


def import_labels(
    study: Study,
    path: Path,
    *,
    simulated: bool = False,
    dry_run: bool = False,
    table: TableOptions = NO_OPTIONS,
) -> LabelCounts:
    # Read before the transaction, which makes a live survey's saves wait.
    layout = layout_of(study)
    cells, (_, *notes) = open_table(path, table, expect=[*KEYS, layout.item, *layout.headers.values()])
    counts = _store(study, path, *read_rows(study, path, cells), simulated=simulated, dry_run=dry_run)
    return replace(counts, notes=[*notes, *counts.notes])


@transaction.atomic
def _store(
    study: Study,
    path: Path,
    rows: list[Row],
    problems: list[tuple[int, str]],
    *,
    simulated: bool,
    dry_run: bool,
) -> LabelCounts:
    annotators = list({row.review.annotator_id: row.review.annotator for row in rows}.values())
    counts = LabelCounts([annotator.name for annotator in annotators])
    for annotator in annotators:
        _check_annotator(annotator, path.name, simulated=simulated)

    by_review = defaultdict(list)
    for row in rows:
        by_review[row.review].append(row)
    # Or a label that is saved on screen meanwhile would be overwritten unnoticed.
    named = Review.objects.filter(pk__in=[review.pk for review in by_review]).order_by("pk")
    list(named.select_for_update().only("pk"))
    earlier, saved = _earlier_imports(study), saved_at(path)
    changes = []
    for review, own in by_review.items():
        stored = stored_entries(review)
        changes += [
            row
            for row in own
            if _is_change(row, stored[row.dimension], earlier[_key(row)], saved, counts, problems)
        ]
    raise_problems([message for _, message in sorted(problems, key=lambda problem: problem[0])])

    for review, own in by_review.items():
        _save(review, [row for row in changes if row.review is review])
        if verdict_is_hidden(review) and any(row.entry != Entry() for row in own):
            counts.revealed += reveal(review)
    for annotator in {row.review.annotator for row in changes}:
        if simulated and annotator.source != Source.SIMULATED:
            Annotator.objects.filter(pk=annotator.pk).update(source=Source.SIMULATED)
            counts.notes.append(f"{annotator.name} is now marked as simulated, so give nobody their link.")
    if changes:
        receipts = {_key(row): _receipt(row, row.answers) for row in changes}
        study.log(ACTION, annotators=counts.annotators, simulated=simulated, receipts=receipts, saved=saved)
    reviews = Review.objects.filter(annotator__in=annotators)
    counts.samples, counts.finished = reviews.count(), reviews.filter(completed_at__isnull=False).count()
    transaction.set_rollback(dry_run)
    return counts


def _check_annotator(annotator: Annotator, name: str, *, simulated: bool) -> None:
    whose = f"{name} is the workbook of {annotator.name}"
    if annotator.revoked_at:
        raise InputError(f"{whose}, whose invitation was revoked. Give the samples to another annotator.")
    if annotator.source == Source.SIMULATED:
        if not simulated:
            raise InputError(
                f"{whose}, who is simulated. ",
                Either("Add ", page="Tick "),
                Flag("--simulated"),
                ", or use a real annotator's file.",
            )
    elif simulated:
        labels = Label.objects.filter(review__annotator__campaign=annotator.campaign_id)
        if labels.exclude(review__annotator__source=Source.SIMULATED).exists():
            raise InputError(
                f"{whose}, whose campaign has real labels. Simulated labels need a campaign of their own. "
                "If a person filled this workbook, ",
                Either("leave out ", page="untick "),
                Flag("--simulated"),
                ".",
            )


def _is_change(
    row: Row,
    stored: Entry,
    earlier: list[Receipt],
    saved: str,
    counts: LabelCounts,
    problems: list[tuple[int, str]],
) -> bool:
    """Compare three versions of a label: as the workbook was made, as it came back, and as stored now."""

    def refuse(name: str, complaint: str) -> bool:
        problems.append((row.number, f"{row.place(name)}: {complaint}"))
        return False

    if row.unreadable:
        return False
    if row.id.blind and answers(row.entry, blind=False) != Entry():
        return refuse("agreement", "this row shows no verdict yet. Clear its four review cells.")
    if not row.id.blind and verdict_is_hidden(row.review):
        return refuse(ROW_ID, "the id was changed. Copy it from the original workbook.")
    own, locked = answers(row.entry, blind=True), answers(stored, blind=True)
    untouched = fingerprint(row.answers) == row.id.base
    current = answers(stored, blind=row.id.blind)
    stale = _is_stale(row, current, earlier, saved)
    may_differ = verdict_is_hidden(row.review) or (row.id.blind and untouched and stale)
    if own not in (Entry(), locked) and not may_differ:
        return refuse(
            "blind_score" if own.blind_score != locked.blind_score else "blind_lenient",
            f"blind scores are locked once the verdict can be seen. This one is {locked.blind_score}, "
            f"{locked.blind_lenient}. Put that back, or clear both cells.",
        )

    if row.answers == Entry():
        question = questions_of(row.review).get(row.dimension)
        counts.blank += not (question and question.is_note)  # A note is optional.
        return False
    counts.notes += [
        f"{row.place(name)}: left out, since it does not apply to this row's answer."
        for name in row.fields
        if getattr(row.entry, name) not in (None, "", getattr(row.answers, name))
    ]
    if row.answers == current:
        counts.unchanged += 1
        return False
    if stale:
        first = row.fields[0]
        if untouched:
            counts.notes.append(f"{row.place(first)}: a newer label is stored, and was kept.")
            return False
        if current != Entry():
            return refuse(
                first,
                "another label was saved after this workbook was made, on screen or from a later copy. "
                "Clear the row's answers to keep that one, or enter this one in a new workbook.",
            )
    entry = replace(row.answers, blind_score=stored.blind_score, blind_lenient=stored.blind_lenient)
    faults = label_problems(row.review, row.dimension, row.answers if row.id.blind else entry)
    for name, message in faults.items():
        refuse(name, message)
    counts.added += current == Entry()
    counts.changed += current != Entry()
    return not faults


def _is_stale(row: Row, current: Entry, earlier: list[Receipt], saved: str) -> bool:
    """A workbook may correct its own labels, but an older copy of it may not take a correction back."""
    if not earlier or earlier[-1].answers != _receipt(row, current):
        return fingerprint(current) != row.id.base
    return (
        fingerprint(row.answers) == row.id.base
        or any(receipt.answers == _receipt(row, row.answers) for receipt in earlier)
        or (bool(saved) and saved < earlier[-1].saved)
    )


def _save(review: Review, rows: list[Row]) -> None:
    if not rows:
        return
    if review.completed_at is None:
        # A glance at the screen is not the time that the sample took.
        Review.objects.filter(pk=review.pk).update(seconds=None)
    save_labels(review, {row.dimension: row.answers for row in rows})


def _earlier_imports(study: Study) -> defaultdict[str, list[Receipt]]:
    """Return what earlier imports stored for each label, oldest first."""
    receipts = defaultdict(list)
    for details in study.events.filter(action=ACTION).order_by("pk").values_list("details", flat=True):
        for key, stored in details["receipts"].items():
            receipts[key].append(Receipt(stored, details.get("saved", "")))
    return receipts


def _key(row: Row) -> str:
    return f"{row.review.pk}.{row.id.dimension}"


def _receipt(row: Row, entry: Entry) -> str:
    return f"{row.id.base}.{fingerprint(entry)}"
