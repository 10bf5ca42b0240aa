"""Finds the roles in a table with one row a rating."""

from collections.abc import Mapping

import pandas as pd

from analysis.readers.columns import WORD_ROLES, find_roles, has_columns
from analysis.readers.counted_rows import identify_people
from analysis.readers.identifiers import join_columns
from analysis.readers.json_cells import unnest
from analysis.readers.options import ReadingOptions
from analysis.readers.scoring import as_on_scale
from evenhand.errors import InputError, with_flag
from evenhand.tables import tools
from evenhand.tables.values import unify_spellings


def find_long_roles(
    table: pd.DataFrame, headers: Mapping[str, str], options: ReadingOptions, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The roles of a table with one row a rating, and its rows that count."""
    people = None
    if tools.tool_of(table).name:
        table, people = identify_people(table, options, notes)
    if answer := options.headers.get("answer"):
        table = _open_json_cells(table, answer, options)
    rows = find_roles(table, headers)
    if "answer" in rows:
        header = headers.get("answer", "answer")
        rows["answer"] = as_on_scale(rows["answer"], table, header, options.scale, options.missing)
    if people is not None:
        rows["participant"] = people.loc[rows.index].array
    if not rows.index.is_unique:  # A cell held a list of answers.
        places = pd.Index([f"{row}, answer {n + 1}" for row, n in rows.groupby(level=0).cumcount().items()])
        rows, table = rows.set_axis(places), table.set_axis(places)
    if "stimulus" not in {*rows, *headers} and {"prompt", "condition"} <= set(rows):
        rows["stimulus"] = _name_stimuli(rows, table.attrs["name"])
        notes.append("There is no stimulus column, so each prompt and condition make one stimulus.")
    return rows, table


def _open_json_cells(table: pd.DataFrame, answer: str, options: ReadingOptions) -> pd.DataFrame:
    if not has_columns(table, [answer]):
        # jsPsych puts the key presses of other trials in the same column, and they hold no such path.
        for header in tools.find_headers(table, "responses?"):
            table = table.assign(**{header: table[header].where(table[header].str.match(r"[\[{]"), "")})
    return unnest(table, answer, [header for role, header in options.headers.items() if role != "answer"])


def _name_stimuli(rows: pd.DataFrame, file: str) -> pd.Series:
    parts = rows.filter(["issue", "prompt", "condition"])
    parts = parts.assign(**{role: unify_spellings(parts[role]) for role in WORD_ROLES if role in parts})
    names = join_columns(parts.loc[:, (parts != "").any() | (parts.columns != "issue")])
    repeats = rows.filter(["participant", "item"]).assign(stimulus=names).duplicated() & (names != "")
    if "participant" in rows and repeats.any():
        raise InputError(
            f"{file}, row {repeats.idxmax()}: this participant rates the same prompt and condition again. "
            "If it is another response, name the column that tells them apart ",
            with_flag("--column", "stimulus=HEADER"),
            ". If it is a repeat of the same response, name both the prompt's and the condition's columns "
            "as the stimulus in the same way.",
        )
    return names
