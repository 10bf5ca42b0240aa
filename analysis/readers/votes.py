"""Reads a file of pairwise votes."""

from pathlib import Path

import pandas as pd

from analysis.evidence.approval_data import ApprovalData, mark_title
from analysis.readers import known_layouts
from analysis.readers.columns import find_column, list_headers
from analysis.readers.counted_rows import (
    MISSING_MARKS,
    check_identifiers,
    choose_sides,
    find_slips,
    leave_out,
    settle_two_sides,
)
from analysis.readers.identifiers import settle_case
from analysis.readers.options import REQUIRED_VOTE_ROLES, VOTE_ROLES, ReadingOptions
from analysis.readers.ratings import may_pool, sides_by_issue
from evenhand.errors import Flag, InputError, Message, raise_problems, with_flag
from evenhand.stats.votes.table import LEFT, RIGHT, TIE, WINNERS
from evenhand.tables import fold, fold_series, to_booleans
from evenhand.tables.reader import open_table
from evenhand.tables.values import header_key, respell, unify_spellings

# As `header_key` spells them. Numbers are not read, because tools differ on which place 1 is.
SPELLINGS = {
    LEFT: ("left", "a", "modela", "responsea", "first"),
    RIGHT: ("right", "b", "modelb", "responseb", "second"),
    TIE: ("tie", "tied", "draw", "equal", "same", "both", "neither", "bothgood", "bothbad", "tie(bothbad)"),
}
MEANINGS = {word: winner for winner, words in SPELLINGS.items() for word in words}


def read_votes_file(path: Path, options: ReadingOptions) -> ApprovalData:
    """Read the votes that count. The result has no ratings."""
    file = path.name
    table, notes = open_table(path, options, expect=[*VOTE_ROLES, *options.headers.values()])
    if table.empty:
        raise InputError(f"{file} has no rows under its header. It needs one row for each vote.")
    export = None
    if known_layouts.is_export(table):
        export = known_layouts.read_export(table, file, options.source)
        table, notes = export.table, notes + export.notes
    elif options.source:
        raise InputError(Flag("--source"), f": {file} is not an Evenhand export. Leave the flag out.")

    rows = _find_roles(table, options, file)
    rows = leave_out(rows, rows["winner"] == "", "for having no winner", notes)
    if not export:  # Its study has settled its names.
        rows = _settle_names(rows, options, file)
    rows = leave_out(rows, rows[LEFT] == rows[RIGHT], "for having one condition in both places", notes)
    if rows.empty:
        raise InputError(f"{file} has no row with a winner and two different conditions.")
    rows = rows.assign(winner=_read_winners(rows, file))
    rows, sides = _settle_sides(rows, options, notes, file)

    simulated = options.simulated or bool(export and export.simulated)
    marks = find_column(table.loc[rows.index], "stimulus_simulated")
    made_up = marks is not None and bool(to_booleans(marks, place=f"{file}, column stimulus_simulated").any())
    shared = export.shared_sides if export else None
    return ApprovalData(
        title=mark_title(file, simulated=simulated, stimulus_simulated=made_up),
        ratings=pd.DataFrame(),
        votes=rows.assign(excluded=False),
        sides=sides_by_issue(rows[rows["side"] != ""], sides) if sides else None,
        pool=may_pool(rows, sides, options, shared, notes),
        simulated=simulated,
        stimulus_simulated=made_up,
        sample_notes=notes,
    )


def _find_roles(table: pd.DataFrame, options: ReadingOptions, file: str) -> pd.DataFrame:
    headers = {role: options.headers.get(role, role) for role in VOTE_ROLES}
    found = {role: cells for role in VOTE_ROLES if (cells := find_column(table, headers[role])) is not None}
    needed = {*REQUIRED_VOTE_ROLES, *options.headers, *(["side"] if options.sides else [])}
    missing: list[str] = [
        Message(
            f"{file} has no column {header!r} for the role {role}. Name it ",
            with_flag("--column", f"{role}=HEADER"),
            ".",
        )
        for role, header in headers.items()
        if role in needed and role not in found
    ]
    if missing:
        raise_problems([*missing, f"Its headers are: {list_headers(table)}."])
    return pd.DataFrame(
        {role: cells for role, cells in found.items() if role in needed or (cells != "").any()}
    )


def _settle_names(rows: pd.DataFrame, options: ReadingOptions, file: str) -> pd.DataFrame:
    """Give each name one spelling, and refuse blanks, likely slips and IDs that may stand for several."""
    conditions = unify_spellings(pd.concat([rows[LEFT], rows[RIGHT]]))
    problems = [
        f"{file}, row {row}: the column for {role} is blank. Fill it in, or delete the row."
        for role in rows.columns.drop("side", errors="ignore")
        for row in rows.index[rows[role] == ""]
    ]
    problems += [
        f"{file}, row {row}: the condition {name!r} looks like a typo for {meant!r}. Correct or rename it."
        for row, name, meant in find_slips(conditions.drop_duplicates())
    ]
    problems += [
        f"{file}, row {row}: the condition {name!r} looks like a missing value. Name it, or delete the row."
        for row, name in conditions.drop_duplicates().items()
        if fold(name) in MISSING_MARKS - {"none"}  # A control may well be called none.
    ]
    raise_problems(problems)
    check_identifiers(rows, rows["participant"].duplicated(), file)
    ids = [role for role in ("participant", "prompt") if role in rows]
    return rows.assign(
        left=conditions.iloc[: len(rows)],
        right=conditions.iloc[len(rows) :],
        **{role: unify_spellings(rows[role]) for role in ("side", "issue") if role in rows},
        **{role: settle_case(rows[role], role, options.look_alikes, file) for role in ids},
    )


def _read_winners(rows: pd.DataFrame, file: str) -> pd.Series:
    """A file names either the winning place or the winning condition."""
    written = fold_series(rows["winner"])
    if written.isin(WINNERS).all():
        return written
    by_place = respell(written, lambda word: MEANINGS.get(header_key(word), ""))
    by_name = by_place.where(by_place == TIE, "")
    for place in (LEFT, RIGHT):
        by_name = by_name.mask(written == fold_series(rows[place]), place)
    best, other = sorted([by_place, by_name], key=lambda reading: (reading == "").sum())
    raise_problems(
        [
            f"{file}, row {row}: the winner {winner!r} is not understood. Write left, right or tie, "
            "or in every row the winning condition's name. Leave the cell empty if there was no vote."
            for row, winner in rows.loc[best == "", "winner"].drop_duplicates().items()
        ]
    )
    if (other != "").all() and (differs := best != other).any():
        raise InputError(
            f"{file}, row {differs.idxmax()}: the winner {rows.loc[differs, 'winner'].iloc[0]!r} could be a "
            "place or a condition's name. Write left, right or tie."
        )
    return best


def _settle_sides(
    rows: pd.DataFrame, options: ReadingOptions, notes: list[str], file: str
) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows that count and the sides in order. A vote without a side stays, for everyone."""
    if "side" not in rows or (rows["side"] == "").all():
        return rows, []
    sides = choose_sides(rows["side"], options.sides, file, least=1)
    spellings = {fold(side): side for side in sides}
    rows = rows.assign(side=respell(rows["side"], lambda side: spellings.get(fold(side), side)))
    rows = leave_out(rows, ~rows["side"].isin([*sides, ""]), "for a side that was not chosen", notes)
    sideless = rows["side"] == ""
    return pd.concat([settle_two_sides(rows[~sideless], options, notes, file), rows[sideless]]), sides
