"""Finding the column for each role, in a ratings file or in a file joined to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from analysis.readers.options import ROLES
from evenhand.errors import Flag, InputError, raise_problems
from evenhand.table_options import TableOptions
from evenhand.tables import fold, select_columns
from evenhand.tables.reader import open_table
from evenhand.tables.values import SHOWN_HEADERS, respell, tidy_cells, unify_spellings

# Roles whose values are words. The others are identifiers, in which case may matter.
WORD_ROLES = ("side", "issue", "condition", "item", "valence")


def open_joined(
    path: Path, options: TableOptions, *, expect: Sequence[str], every_row: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """Open a file beside the ratings. It may come from another tool, so --encoding only replaces a guess."""
    own = TableOptions(encoding=options.encoding, keep_unicode=True)
    table, notes = open_table(path, own, expect=expect, every_row=every_row)
    return table, notes[1:]  # The count of rows read is the ratings' alone.


def find_column(table: pd.DataFrame, header: str) -> pd.Series | None:
    """The column's cells without stray spaces, or None if the table lacks it."""
    found = select_columns(table, [], [header])
    if header not in found:
        return None
    return tidy_cells(found[header])


def has_columns(table: pd.DataFrame, headers: Sequence[str]) -> bool:
    return len(select_columns(table, [], headers).columns) == len(headers)


def find_roles(table: pd.DataFrame, headers: Mapping[str, str]) -> pd.DataFrame:
    found = {role: find_column(table, headers.get(role, role)) for role in ROLES}
    return pd.DataFrame(
        {role: cells for role, cells in found.items() if cells is not None}, index=table.index, copy=False
    )


def find_key(table: pd.DataFrame, key: str, candidates: Sequence[str]) -> str:
    """The first of these headers that a joined file has."""
    for header in candidates:
        if has_columns(table, [header]):
            return header
    raise InputError(
        f"{table.attrs['name']} has no column to join on. Name the {key}'s column {candidates[0]!r}. "
        f"Its headers are: {list_headers(table)}."
    )


def list_headers(table: pd.DataFrame) -> str:
    more = ", ..." if len(table.columns) > SHOWN_HEADERS else ""
    return ", ".join(table.columns[:SHOWN_HEADERS]) + more


def join_roles(
    rows: pd.DataFrame, other: pd.DataFrame, file: str, key: str, roles: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Add the roles that the ratings lack from another file's rows, with notes on the join."""
    if key not in rows:
        raise InputError(
            f"{file} is joined by {key}, but the ratings have none. Give ",
            Flag("--column"),
            f" {key}=HEADER.",
        )
    other = other[other[key] != ""]
    added = [role for role in roles if role in other and role not in rows]
    # A side belongs to an issue, so a participants' file may have a row for each issue.
    keys = [key, "issue"] if key == "participant" and "issue" in other and "issue" in rows else [key]
    ours, theirs = join_keys(rows, other, keys)
    codes, distinct = ours.factorize()  # Each key is looked up once, however many ratings have it.
    for role in added:
        values = unify_spellings(other[role])
        raise_problems(
            [
                f"{file}, row {row}: {key} {other.at[row, key]!r} has a second {role}, {value!r}. Keep one."
                for row, value in values[values != values.groupby(theirs).transform("first")].items()
            ]
        )
        found = values.groupby(theirs).first().reindex(distinct).fillna("")
        rows = rows.assign(**{role: found.array.take(codes)})
    absent = rows.loc[(pd.Index(theirs.unique()).get_indexer(distinct) < 0)[codes], key]
    if len(absent) == len(rows):
        raise InputError(
            f"{file} has no {key} in common with the ratings. For example, it lacks {absent.iloc[0]!r}. "
            "Check that both files use the same identifiers."
        )
    notes = [f"Rows whose {key} is not in {file}: {len(absent):,}."] if len(absent) else []
    return rows, notes


def join_keys(rows: pd.DataFrame, other: pd.DataFrame, keys: list[str]) -> tuple[pd.Series, pd.Series]:
    """Make one text a row to match on. Case is ignored unless it tells the joined file's IDs apart."""
    ours, theirs = pd.Series("", index=rows.index), pd.Series("", index=other.index)
    for key in keys:
        folded = respell(other[key], fold)
        exact = key not in WORD_ROLES and folded.nunique() < other[key].nunique()
        ours = ours + "\n" + (rows[key] if exact else respell(rows[key], fold))
        theirs = theirs + "\n" + (other[key] if exact else folded)
    return ours, theirs


def spell_as_rated(other: pd.DataFrame, rows: pd.DataFrame, key: str) -> pd.Series:
    """Another file's identifiers as the ratings spell them, and missing where the ratings lack them."""
    rated = set(rows[key].unique())
    alike = Counter(map(fold, rated))
    by_fold = {fold(name): name for name in rated if alike[fold(name)] == 1}
    return other[key].map(
        {name: name if name in rated else by_fold.get(fold(name)) for name in other[key].unique()}
    )
