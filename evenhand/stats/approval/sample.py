"""Check the columns that describe participants, and count their mixes of sides and their demographics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.stats.ratings import as_labels

NO_ANSWER = "(no answer)"
RARE_ANSWER = "(rare answer "  # How the name begins that hides an answer which few people gave.
RARE = "(rarer answers)"
SMALLEST_GROUP = 5  # Fewer people than this could be singled out.
WITHHELD = ("", "prefer not to say", "data_expired", "consent_revoked")
STANCE_COLUMNS = ["participant", "issue", "side"]
MOST_ANSWERS = 20
MOST_NUMBERS = 12
MOST_BANDS = 8


def side_mix(stances: pd.DataFrame) -> pd.DataFrame:
    """How many participants hold each mix of sides. It needs labels that mean the same on every issue.

    Args:
        stances: participant, issue, side, read as in `stance_correlations`.

    Returns:
        mix (in words), issues, sides (how many different ones), participants, share, and for each side
        issues_<side>. Mixes of more issues come first.

    >>> stances = pd.DataFrame(
    ...     {"participant": list("aabbcc"), "issue": ["guns", "tax"] * 3, "side": list("LLLRRL")}
    ... )
    >>> side_mix(stances)[["mix", "participants"]].values.tolist()
    [['2 L', 1], ['1 L, 1 R', 2]]
    """
    held = read_stances(stances)
    if held.empty:
        return pd.DataFrame(columns=["mix", "issues", "sides", "participants", "share"])
    sides = list(held["side"].cat.categories)
    counts = held.groupby(["participant", "side"], observed=True).size().unstack(fill_value=0)[sides]
    mixes, participants = np.unique(counts.to_numpy(), axis=0, return_counts=True)
    table = pd.DataFrame(
        {
            "mix": [
                ", ".join(f"{n} {side}" for n, side in zip(mix, sides, strict=True) if n) for mix in mixes
            ],
            "issues": mixes.sum(axis=1),
            "sides": (mixes > 0).sum(axis=1),
            "participants": participants,
            "share": participants / participants.sum(),
            **{f"issues_{side}": column for side, column in zip(sides, mixes.T, strict=True)},
        }
    )
    return table[::-1].sort_values("issues", ascending=False, kind="stable", ignore_index=True)


def describe_demographics(participants: pd.DataFrame) -> pd.DataFrame:
    """Count the answers to each demographic question.

    More than 12 different numbers are put in bands. Of more than 20 different texts, the 20 commonest
    that several people gave are kept. Blank, "Prefer not to say", "DATA_EXPIRED" and "CONSENT_REVOKED"
    count as "(no answer)".

    Args:
        participants: participant, and a column for each question.

    Returns:
        question, answer, participants, share (of all participants).

    >>> people = pd.DataFrame({"participant": [1, 2, 3, 4], "Student": ["No", "No", "Yes", None]})
    >>> describe_demographics(people)
      question       answer  participants  share
    0  Student           No             2   0.50
    1  Student          Yes             1   0.25
    2  Student  (no answer)             1   0.25
    """
    answers = read_answers(participants, list(participants.columns.drop("participant", errors="ignore")))
    rows = []
    for question, column in answers.items():
        given = column[column != ""]
        counts = [*(_count_answers(given) if len(given) else []), (NO_ANSWER, len(column) - len(given))]
        rows += [(question, answer, total, total / len(column)) for answer, total in counts if total]
    return pd.DataFrame(rows, columns=["question", "answer", "participants", "share"])


def _count_answers(given: pd.Series) -> list[tuple[str, int]]:
    numbers = read_numbers(given)
    if numbers.notna().all():
        if numbers.nunique() > MOST_NUMBERS:
            return _count_bands(numbers)
        return [(f"{number:.15g}", total) for number, total in numbers.value_counts().sort_index().items()]
    counts = given.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    kept = counts if len(counts) <= MOST_ANSWERS else counts[counts > 1].head(MOST_ANSWERS)
    return [
        *zip(kept.index, kept, strict=True),
        (f"({len(counts) - len(kept):,} rarer answers)", counts.sum() - kept.sum()),
    ]


def _count_bands(numbers: pd.Series) -> list[tuple[str, int]]:
    # The outer percentiles are ignored, or one mistyped age would put everyone else in one band.
    spread = numbers.quantile(0.99) - numbers.quantile(0.01) or numbers.max() - numbers.min()
    power = 10.0 ** np.floor(np.log10(spread / MOST_BANDS))
    width = next(step * power for step in (1, 2, 5, 10, 20) if step * power * MOST_BANDS >= spread)
    counts = np.floor((numbers / width).round(9)).value_counts().sort_index()
    return [(f"{n * width + 0:.12g} to under {(n + 1) * width:.12g}", total) for n, total in counts.items()]


def require_columns(table: pd.DataFrame, name: str, columns: Sequence[str]) -> None:
    found = list(table.columns)
    raise_problems(
        [
            f"The {name} have no column {c!r}. Add it; found {', '.join(map(repr, found)) or 'none'}."
            for c in columns
            if c not in found
        ]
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


def read_stances(stances: pd.DataFrame) -> pd.DataFrame:
    """One categorical row for each participant and issue on which they took exactly one side."""
    require_columns(stances, "stances", STANCE_COLUMNS)
    held = pd.DataFrame(
        {column: as_labels(stances[column]) for column in STANCE_COLUMNS}, index=stances.index
    )
    held = held[held["side"] != ""].drop_duplicates()
    raise_problems(
        [
            f"Column {column!r}, row {rows[0]}: blank. Fill in or drop the row."
            for column in ("participant", "issue")
            if len(rows := held.index[held[column] == ""])
        ]
    )
    held = held.drop_duplicates(["participant", "issue"], keep=False)
    return pd.DataFrame({column: held[column].cat.remove_unused_categories().array for column in held})
