"""The files of prompts, stimuli and free text that go with a file of ratings."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from analysis.readers.columns import (
    find_key,
    find_roles,
    has_columns,
    join_roles,
    list_headers,
    open_joined,
    spell_as_rated,
)
from analysis.readers.options import ReadingOptions
from analysis.readers.participants import find_barred
from evenhand.errors import InputError, raise_problems
from evenhand.table_options import NO_OPTIONS
from evenhand.tables import select_columns, tools
from evenhand.tables.reader import keep_responses
from evenhand.tables.values import tidy_cells

KEY_HEADERS = {
    "prompt": ("prompt", "id"),
    "stimulus": ("stimulus", "qid", "id"),
    "participant": ("participant", "respondent_id", "Participant id"),
}
FEEDBACK_HEADERS = ("free_text", "text", "feedback")
RESPONSE_HEADERS = ("text", "response")


def join_designs(
    rows: pd.DataFrame, headers: Mapping[str, str], options: ReadingOptions, notes: list[str]
) -> pd.DataFrame:
    """Add what the ratings lack from the files of stimuli and of prompts."""
    for path, key, roles in [
        (options.stimuli, "stimulus", ["condition", "prompt", "issue", "valence"]),
        (options.prompts, "prompt", ["valence", "issue"]),
    ]:
        if path:
            keys = _key_headers(key, headers)
            expect = [*keys, *(headers.get(role, role) for role in roles)]
            table, file_notes = open_joined(path, options, expect=expect)
            other = find_roles(table, {**headers, key: find_key(table, key, keys)})
            rows, join_notes = join_roles(rows, other, path.name, key, roles)
            notes += file_notes + join_notes
    return rows


def read_stimuli(
    path: Path, rows: pd.DataFrame, headers: Mapping[str, str], options: ReadingOptions
) -> pd.DataFrame | None:
    """The text of each rated stimulus and of its prompt, or None if the file has only their design."""
    expect = [*_key_headers("stimulus", headers), *RESPONSE_HEADERS, "prompt_text"]
    table, _ = open_joined(path, options, expect=expect)
    header = next((header for header in RESPONSE_HEADERS if has_columns(table, [header])), None)
    if header is None:
        return None
    texts = select_columns(table, [header], ["prompt_text"]).rename(columns={header: "text"})
    texts = texts.reindex(columns=["prompt_text", "text"], fill_value="")
    texts.insert(0, "stimulus", _rated(table, rows, "stimulus", headers))
    texts = texts.dropna().drop_duplicates()
    raise_problems(
        [
            f"{path.name}, row {row}: stimulus {stimulus!r} has a second text. Keep one."
            for row, stimulus in texts.loc[texts.duplicated("stimulus"), "stimulus"].items()
        ]
    )
    return texts.reset_index(drop=True)


def open_feedback(
    path: Path, headers: Mapping[str, str], options: ReadingOptions, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that count, and the people who revoked consent, as `find_barred` lists them."""
    keys = _key_headers("participant", headers)
    expect = [*keys, *_key_headers("stimulus", headers), *FEEDBACK_HEADERS]
    table, file_notes = open_joined(path, options, expect=expect, every_row=True)
    notes += file_notes
    key = find_key(table, "participant", keys)
    persons, reasons = tidy_cells(select_columns(table, [key])[key]), tools.find_reasons(table)
    barred = find_barred(persons, reasons, options, recruits=tools.tool_of(table).recruits)
    revoked = barred[barred["reason"] == tools.REVOKED]
    if len(revoked) and not (reasons == "").any():  # No row counts, but the file says who revoked consent.
        return table.iloc[:0], revoked
    return keep_responses(table, reasons, NO_OPTIONS, notes), revoked


def read_feedback(
    table: pd.DataFrame, rows: pd.DataFrame, headers: Mapping[str, str], notes: list[str]
) -> pd.DataFrame:
    """What the raters wrote about the stimuli whose ratings count: participant, stimulus, text."""
    pair, file = ["participant", "stimulus"], table.attrs["name"]
    header = next((header for header in FEEDBACK_HEADERS if has_columns(table, [header])), None)
    if header is None:
        raise InputError(
            f"{file} has no column of free text. Name it 'text'. Its headers are: {list_headers(table)}."
        )
    texts = select_columns(table, [header])[header].str.strip()
    written = pd.DataFrame({key: _rated(table, rows, key, headers) for key in pair}).assign(text=texts)
    written = written[texts != ""]
    matched = (
        written.dropna().astype(str).reset_index(names="row").merge(rows[pair].drop_duplicates(), on=pair)
    )
    if len(written) and matched.empty:
        raise InputError(
            f"No row of {file} has the participant and stimulus of a rating that counts. Check that both "
            "files use the same identifiers."
        )
    if written.empty:
        notes.append(f"{file} holds no text.")
    kept = matched.drop_duplicates(pair, keep="last")
    for count, why in [
        (len(written) - len(matched), "for having no rating that counts"),
        (len(matched) - len(kept), "as repeats of the same participant and stimulus (the last counts)"),
    ]:
        if count:
            notes.append(f"Texts in {file} left out {why}: {count:,}.")
    return kept.set_index("row")


def _key_headers(key: str, headers: Mapping[str, str]) -> list[str]:
    return [headers.get(key, key), *KEY_HEADERS[key]]


def _rated(table: pd.DataFrame, rows: pd.DataFrame, key: str, headers: Mapping[str, str]) -> pd.Series:
    header = find_key(table, key, _key_headers(key, headers))
    return spell_as_rated(tidy_cells(select_columns(table, [header])[header]).to_frame(key), rows, key)
