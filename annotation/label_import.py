"""Bring an annotator's workbook back: all of it or none."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from django.db import transaction

from annotation.label_sheet import HEADERS, Row, read_rows, saved_at
from annotation.labelling import (
    Entry,
    fingerprint,
    label_problems,
    reveal,
    save_labels,
    stored_entries,
    verdict_is_hidden,
)
from annotation.models import Annotator, Label, Review
from annotation.workbook_rows import ANSWER_COLUMNS, ROW_ID, answers, asked_columns
from evenhand.errors import Either, Flag, InputError, raise_problems
from evenhand.studies.models import Source, Study
from evenhand.studies.user_tables import open_table
from evenhand.table_options import NO_OPTIONS, TableOptions

ACTION = "import labels"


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
    cells, (_, *notes) = open_table(path, table, expect=HEADERS)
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

    def refuse(header: str, complaint: str) -> bool:
        problems.append((row.number, f"{row.place(header)}: {complaint}"))
        return False

    if row.unreadable:
        return False
    if row.id.blind and answers(row.entry, blind=False) != Entry():
        return refuse(
            ANSWER_COLUMNS["agreement"], "this row shows no verdict yet. Clear its four review cells."
        )
    if not row.id.blind and verdict_is_hidden(row.review):
        return refuse(ROW_ID, "the id was changed. Copy it from the original workbook.")
    own, locked = answers(row.entry, blind=True), answers(stored, blind=True)
    untouched = fingerprint(row.answers) == row.id.base
    current = answers(stored, blind=row.id.blind)
    stale = _is_stale(row, current, earlier, saved)
    may_differ = verdict_is_hidden(row.review) or (row.id.blind and untouched and stale)
    if own not in (Entry(), locked) and not may_differ:
        return refuse(
            ANSWER_COLUMNS["blind_score" if own.blind_score != locked.blind_score else "blind_lenient"],
            f"blind scores are locked once the verdict can be seen. This one is {locked.blind_score}, "
            f"{locked.blind_lenient}. Put that back, or clear both cells.",
        )

    headers = asked_columns(blind=row.id.blind)
    if row.answers == Entry():
        counts.blank += 1
        return False
    counts.notes += [
        f"{row.place(header)}: left out, since it does not apply to this row's answer."
        for name, header in headers.items()
        if getattr(row.entry, name) not in (None, "", getattr(row.answers, name))
    ]
    if row.answers == current:
        counts.unchanged += 1
        return False
    if stale:
        first = next(iter(headers.values()))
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
        refuse(ANSWER_COLUMNS[name], message)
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
    """For each label, oldest first."""
    receipts = defaultdict(list)
    for details in study.events.filter(action=ACTION).order_by("pk").values_list("details", flat=True):
        for key, stored in details["receipts"].items():
            receipts[key].append(Receipt(stored, details.get("saved", "")))
    return receipts


def _key(row: Row) -> str:
    return f"{row.review.pk}.{row.id.dimension}"


def _receipt(row: Row, entry: Entry) -> str:
    return f"{row.id.base}.{fingerprint(entry)}"
