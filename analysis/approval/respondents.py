"""Who gave each row of a file of ratings, and which of a person's attempts counts."""

from collections.abc import Iterable

import pandas as pd

from analysis.approval.columns import find_column
from analysis.approval.rating_rules import leave_out, settle_case
from analysis.approval.reading_options import ReadingOptions
from analysis.identifiers import SCIENTIFIC, is_unusable, refuse_rounded_ids
from evenhand.errors import AmbiguityError, Flag, Message, Reading
from evenhand.tables import tools

# A recruiter's ID comes before the row's own, since it joins other files and shows who answered twice.
PERSON_HEADERS = ("participant", "PROLIFIC_PID")
ATTEMPT_HEADERS = ("ResponseId", "_recordId")


def identify_people(
    table: pd.DataFrame, options: ReadingOptions, notes: list[str], *, row_is_person: bool = False
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The rows that count, and their participants, or None if no column gives them."""
    tool, file = tools.tool_of(table), table.attrs["name"]
    if "participant" in options.headers:
        given = find_column(table, options.headers["participant"])
        if given is None:
            return table, None
    else:
        given = _first_filled(table, [*PERSON_HEADERS, *tool.ids])
    own = _first_filled(table, [*tool.attempt_ids, *(ATTEMPT_HEADERS if options.wide else ())])
    if given is None:
        given = own
    if given is None:
        if options.participants or not (row_is_person or (options.wide and tool.clock)):
            return table, None
        notes.append(f"{file} has no column of IDs, so each row is one participant.")
        return table, _name_rows(table)
    refuse_rounded_ids(given, "participant", file)
    if own is None and not row_is_person:
        return table, given
    has_attempt_ids = own is not None and bool(tool.attempt_ids)
    if own is None or (is_unusable(own) | own.str.fullmatch(SCIENTIFIC)).any():
        own = _name_rows(table)
    if (unusable := is_unusable(given)).any():
        notes.append(
            f"Rows that are each taken as a participant of their own, for having no usable ID, "
            f"such as {given[unusable].iloc[0]!r} in row {unusable.idxmax()}: {unusable.sum():,}."
        )
    people = settle_case(given.mask(unusable, own), "participant", options.look_alikes, file)
    if tool.clock and not options.keep_attempts:
        later = own != people.map(_first_attempts(table, people, own))
        if not options.first_attempts:
            _ask_about_attempts(people, later, file, is_export=has_attempt_ids)
        why = Message("as a person's later attempt (", Flag("--keep-attempts"), " keeps them)")
        table = leave_out(table, later, why, notes)
    return table, people[table.index]


def _ask_about_attempts(people: pd.Series, later: pd.Series, file: str, *, is_export: bool) -> None:
    """Only a tool's own ID for each sitting shows that rows are attempts. Even then, few people retake."""
    again, everyone = people[later].nunique(), people.nunique()
    if again > (max(1, everyone / 2) if is_export else 0):
        raise AmbiguityError(
            f"{file}: {again:,} of {everyone:,} participants have further rows, such as row "
            f"{later.idxmax()}, which look like later attempts at a survey.",
            [
                Reading("If every row counts", [("--keep-attempts", None)]),
                Reading("If only each person's first attempt counts", [("--first-attempts", None)]),
            ],
        )


def _first_filled(table: pd.DataFrame, headers: Iterable[str]) -> pd.Series | None:
    columns = (find_column(table, header) for header in headers)
    return next((cells for cells in columns if cells is not None and (cells != "").any()), None)


def _name_rows(table: pd.DataFrame) -> pd.Series:
    """With a digest of the row, so that an import does not take row 2 of two files for one person."""
    digests = pd.util.hash_pandas_object(table, index=False)
    return pd.Series([f"row-{row:07}-{digest:x}" for row, digest in digests.items()], table.index, "str")


def _first_attempts(table: pd.DataFrame, people: pd.Series, attempts: pd.Series) -> pd.Series:
    """Each person's first finished attempt: by the tool's clock, or else by the file's order."""
    order = pd.DataFrame({"unfinished": tools.find_reasons(table) != "", "time": 0})
    repeated = people.duplicated(keep=False)
    for header in tools.find_headers(table, tools.tool_of(table).clock)[:1]:
        # Google Forms ends a time with its zone, which is the same in every row.
        written = table.loc[repeated, header].str.replace(r" (?![AP]M)[A-Z]{2,5}[-+\d:]*$", "", regex=True)
        times = pd.to_datetime(written, errors="coerce", format="mixed", utc=True)
        if times.notna().all():
            order["time"] = times
    ranked = order.sort_values(["unfinished", "time"]).index
    return attempts[ranked].groupby(people[ranked]).first()
