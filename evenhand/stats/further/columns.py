"""Checks and readings of the columns that the further estimates take."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.stats.ratings import as_labels

NO_ANSWER = "(no answer)"
RARE_ANSWER = "(rare answer "  # How the name begins that hides an answer which few people gave.
WITHHELD = ("", "prefer not to say", "data_expired", "consent_revoked")


def require_columns(table: pd.DataFrame, name: str, columns: Sequence[str]) -> None:
    found = list(table.columns)
    raise_problems(
        [f"The {name} have no column {c!r}. Add it; found {found}." for c in columns if c not in found]
        + [f"Column {c!r} occurs twice. Keep one." for c in dict.fromkeys(columns) if found.count(c) > 1]
    )


def read_answers(participants: pd.DataFrame, questions: Sequence[str]) -> pd.DataFrame:
    """The answers as text, "" where none was given, with one row for each participant as the index."""
    require_columns(participants, "participants", ["participant", *questions])
    answers = pd.DataFrame({"participant": np.asarray(as_labels(participants["participant"]))})
    for question in questions:
        labels = as_labels(participants[question])
        texts = labels.categories.str.strip()
        answers[question] = np.asarray(texts.where(~texts.str.casefold().isin(WITHHELD), ""))[labels.codes]
    answers = answers[answers["participant"] != ""].drop_duplicates()
    doubled = answers.loc[answers["participant"].duplicated(), "participant"]
    if len(doubled):
        raise InputError(
            f"Column 'participant': {doubled.iloc[0]!r} has rows with different answers. Keep one row each."
        )
    return answers.set_index("participant", drop=False)[list(questions)]


def read_numbers(answers: pd.Series) -> pd.Series:
    """Text as numbers, NaN where it is none. Commas are decimal marks if they cannot mark thousands."""
    codes, values = pd.factorize(answers)
    texts = pd.Series(values, dtype=str)
    decimal = texts.str.fullmatch(r"[+-]?\d+,\d+") & ~texts.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}")
    if decimal.any() and not texts.str.contains(".", regex=False).any():
        texts = texts.str.replace(",", ".")
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)
    return pd.Series(np.where(np.isfinite(numbers), numbers, np.nan)[codes], index=answers.index)


def quote(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"“{name}”" for name in names[:most]) + rest
