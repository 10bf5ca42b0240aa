"""Check a table of votes, and number its participants and prompts."""

import numpy as np
import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.stats.ratings import ALL, as_labels, distinguish_from_all

LEFT, RIGHT, TIE = WINNERS = ("left", "right", "tie")
REQUIRED = ("participant", "left", "right", "winner")
COLUMNS = (*REQUIRED, "side", "issue", "prompt")


def arrange_votes(votes: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The votes that count, sorted, with every column. Without prompts, each vote has one of its own."""
    found = list(votes.columns)
    raise_problems(
        [
            f"The votes have no column {c!r}. Add it; found {', '.join(map(repr, found)) or 'none'}."
            for c in REQUIRED
            if c not in found
        ]
        + [f"Column {c!r} occurs twice. Keep one." for c in COLUMNS if found.count(c) > 1]
    )
    given = {column: as_labels(votes[column]) for column in COLUMNS if column in found}
    table = pd.DataFrame({"side": "", "issue": ALL} | given, index=votes.index).astype(str)
    unanswered = table["winner"] == ""
    mirrored = (table["left"] == table["right"]) & (table["left"] != "") & ~unanswered
    for why, rows in [("no winner", unanswered), ("one condition in both places", mirrored)]:
        if rows.any():
            notes.append(f"Rows with {why} are left out: {rows.sum():,}.")
    table = table[~(unanswered | mirrored)]
    if table.empty:
        raise InputError("There are no votes: no row has a winner and two different conditions.")
    _check_cells(table)
    if 0 < (sideless := (table["side"] == "").sum()) < len(table):
        notes.append(f"Votes with no side count only for everyone: {sideless:,}.")

    table = table.sort_values(list(table.columns), ignore_index=True)
    table["participant"] = pd.factorize(table["participant"], sort=True)[0]
    has_prompts = "prompt" in table
    table["prompt"] = table.groupby(["issue", "prompt"]).ngroup() if has_prompts else np.arange(len(table))
    return table


def name_apart(labels: list[str], column: str, notes: list[str]) -> dict[str, str]:
    """Each label's name in the tables, where "all" marks pooled rows."""
    return {label: distinguish_from_all(label, [*labels, ""], column, notes) for label in labels}


def _check_cells(table: pd.DataFrame) -> None:
    blanks = {column: table.index[table[column] == ""] for column in table if column != "side"}
    problems = [
        f"Column {column!r}, row {rows[0]}: blank ({len(rows):,} such in all). Fill in or drop the row."
        for column, rows in blanks.items()
        if len(rows)
    ]
    if len(wrong := table.loc[~table["winner"].isin(WINNERS), "winner"]):
        problems.append(
            f"Column 'winner', row {wrong.index[0]}: {wrong.iloc[0]!r} is not left, right or tie "
            f"({len(wrong):,} such in all). Correct it."
        )
    raise_problems(problems)
