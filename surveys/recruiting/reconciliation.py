"""Reads Prolific's export and compares it with the survey's records, both ways."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.spec.fields import shorten, suggest
from evenhand.studies.models import Study
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import fold, fold_series, select_columns, table_bytes, to_numbers
from evenhand.tables.reader import open_table
from surveys.models import Participant
from surveys.recruiting.advice import AWAITING, PAID, Advice, Ruling, Submission, advise, policy_for
from surveys.recruiting.payments import Record, count_anonymous_completions, id_list, payment_records
from surveys.recruiting.recruiters import PROLIFIC
from surveys.withdrawal import WITHDRAW

PERSON, STATUS, SUBMISSION = "Participant id", "Status", "Submission id"
CODE, TIME = "Completion code", "Time taken"
REQUIRED, OPTIONAL = [PERSON, STATUS, CODE], [SUBMISSION, TIME]
STATUSES = [
    *("awaiting review", "approved", "partially approved", "screened out", "rejected"),
    *("returned", "timed out", "active", "reserved", "unknown"),
]
REVOKED = "consent_revoked"
NO_VALUE = ["", REVOKED, "data_expired", "not applicable", "n/a", "na", "nocode"]

ABSENT = "absent"
COLUMNS = ["participant_id", "submission_id", "on_prolific", "here", "advice", "reason"]
REVOKED_NOTE = "They revoked consent on Prolific: check whether their data here must be erased."


@dataclass(frozen=True)
class Reconciliation:
    """The advice for each submission. It holds plain values, so that an operation can keep it."""

    rows: list[dict[str, str]]
    notes: list[str]

    @property
    def counts(self) -> dict[str, int]:
        given = Counter(row["advice"] for row in self.rows)
        return {advice.value: given[advice.value] for advice in Advice}

    @property
    def approved(self) -> list[str]:
        return [row["participant_id"] for row in self.rows if row["advice"] == Advice.APPROVE]

    def files(self) -> dict[str, bytes]:
        return {
            "approve.txt": id_list(self.approved).encode(),
            "advice.csv": table_bytes(pd.DataFrame(self.rows, columns=COLUMNS)),
        }


def reconcile(
    study: Study, export: Path, *, minutes: float | None = None, table: TableOptions = NO_OPTIONS
) -> Reconciliation:
    """Advise on every submission, and change nothing. `minutes` is the length advertised on Prolific."""
    submissions, notes = _read_submissions(export, table)
    records: dict[str, Record] = {}
    # One person is two records if a link changed the case of their ID. The completed one counts.
    for known in sorted(payment_records(study, PROLIFIC.key), key=lambda record: record.is_complete):
        records[fold(known.person)] = known
    complete = {person for person, record in records.items() if record.is_complete}
    submitted = [s for s in submissions if s.person in complete and s.status in (AWAITING, "rejected", *PAID)]
    policy = policy_for([s.seconds for s in submitted if s.seconds is not None], minutes)

    by_person = defaultdict(list)
    for submission in submissions:
        by_person[submission.person].append(submission)
    rows = []
    for submission in submissions:
        others = [other for other in by_person[submission.person] if other is not submission]
        record = records.get(submission.person)
        advice, reason = advise(submission, others, record, study.approval.completion_codes, policy)
        if submission.revoked and record and record.consented:
            advice = Advice.BY_HAND if advice == Advice.NOTHING else advice
            reason = f"{reason} {REVOKED_NOTE}"
        rows.append(_row(submission, record, (advice, reason)))
    rows += [_missing_there(records[person]) for person in complete - set(by_person)]
    order = [advice.value for advice in Advice]
    rows.sort(key=lambda row: (order.index(row["advice"]), row["participant_id"], row["submission_id"]))

    if not set(records) & set(by_person):
        notes.append("Nobody in this export is known here. Check that it is this study's.")
    if withdrawn := study.events.filter(action=WITHDRAW).count():
        notes.append(f"Withdrew, so their IDs are no longer known here: {withdrawn:,}.")
    if anonymous := count_anonymous_completions(study):
        notes.append(f"Completed without a recruiter's ID, so they cannot be matched: {anonymous:,}.")
    return Reconciliation(
        rows, [f"Submissions in {export.name}: {len(submissions):,}.", *notes, *policy.notes]
    )


def _missing_there(record: Record) -> dict[str, str]:
    reason = (
        "Completed the pilot, but is not in this export. If the pilot was a Prolific study of its own, "
        "reconcile that export too."
        if record.pilot
        else "Completed here, but is not in this export. It may be older, or of another Prolific study."
    )
    return _row(Submission(record.person, ABSENT, record.submission), record, (Advice.BY_HAND, reason))


def _row(submission: Submission, record: Record | None, ruling: Ruling) -> dict[str, str]:
    here = record.status.replace("_", " ") if record else ABSENT
    if here in (Participant.Status.ARRIVED, Participant.Status.STARTED):
        here = "unfinished"
    cells = [submission.person, submission.id, submission.status, here, ruling[0].value, ruling[1]]
    return dict(zip(COLUMNS, cells, strict=True))


def _read_submissions(path: Path, options: TableOptions = NO_OPTIONS) -> tuple[list[Submission], list[str]]:
    """Return each submission once, and notes on the reading."""
    table, (_, *notes) = open_table(path, options, expect=[*REQUIRED, *OPTIONAL], every_row=True)
    rows = select_columns(table, REQUIRED, OPTIONAL).reindex(columns=[*REQUIRED, *OPTIONAL], fill_value="")
    if rows.empty:
        raise InputError(f"{path.name} has no rows under its header. Download it again from Prolific.")
    rows = rows.apply(lambda cells: cells.str.strip().mask(fold_series(cells).isin(NO_VALUE), ""))
    seconds = to_numbers(rows[TIME], place=f"{path.name}, column `{TIME}`")
    revoked = table.apply(fold_series).eq(REVOKED).any(axis="columns")

    found: dict[tuple[str, str], tuple[int, Submission]] = {}
    problems, repeats = [], 0
    for number, row in zip(rows.index, rows.to_dict("records"), strict=True):
        place = f"{path.name}, row {number}"
        status = fold(row[STATUS].replace("-", " ").replace("_", " "))
        time = None if math.isnan(seconds[number]) or seconds[number] <= 0 else float(seconds[number])
        given = Submission(
            fold(row[PERSON]), status, fold(row[SUBMISSION]), row[CODE], time, bool(revoked[number])
        )
        first, known = found.setdefault((given.person, given.id or status), (number, given))
        if not given.person:
            problems.append(f"{place}, column `{PERSON}`: it has no ID. Restore it, or delete the row.")
        elif status not in STATUSES:
            fault = f"`{shorten(row[STATUS])}` is not one of Prolific's" if status else "it is empty"
            problems.append(f"{place}, column `{STATUS}`: {fault}; {suggest(status, STATUSES)}")
        elif known != given:
            problems.append(
                f"{place}: row {first} has the same submission with another status or code. Keep the newer."
            )
        repeats += first != number
    raise_problems(problems)
    notes += [f"Repeated rows, counted once: {repeats:,}."] if repeats else []
    return [submission for _, submission in found.values()], notes
