"""Read the submissions in Prolific's demographic export."""

import math
from pathlib import Path

from evenhand.errors import InputError, raise_problems
from evenhand.spec.fields import shorten, suggest
from evenhand.studies.user_tables import open_table
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import fold, fold_series, select_columns, to_numbers
from surveys.payment_advice import Submission

PERSON, STATUS, SUBMISSION = "Participant id", "Status", "Submission id"
CODE, TIME = "Completion code", "Time taken"
REQUIRED, OPTIONAL = [PERSON, STATUS, CODE], [SUBMISSION, TIME]
STATUSES = [
    *("awaiting review", "approved", "partially approved", "screened out", "rejected"),
    *("returned", "timed out", "active", "reserved", "unknown"),
]
REVOKED = "consent_revoked"
NO_VALUE = ["", REVOKED, "data_expired", "not applicable", "n/a", "na", "nocode"]


def read_submissions(path: Path, options: TableOptions = NO_OPTIONS) -> tuple[list[Submission], list[str]]:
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
