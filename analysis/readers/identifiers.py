"""Identifiers in a user's table: those that cannot tell two things apart, and those of several columns."""

import pandas as pd

from evenhand.errors import AmbiguityError, InputError, Reading, with_flag
from evenhand.tables import fold_series, unify_spellings

# A spreadsheet shows a long number in scientific notation, and saves what it shows.
SCIENTIFIC = r"\d(?:[.,]\d+)?[eE]\+\d{2,3}"
# It also keeps only fifteen digits of a number that it shows in full.
LONG_NUMBER, PADDED = r"[1-9]\d{16,}", r"\d{15}0+"
# What a link holds when the recruiter has not filled in its parameter.
TEMPLATE = r".*(?:\{\{.*\}\}|\$\{.*\}|%7B.*%7D).*|\[?%\w+%\]?|\{\w+\}|PROLIFIC_PID|\w+_NOT_AVAILABLE"
NO_VALUE = r"|na|#?n/a|<na>|nan|null|none|undefined|anonymous|[-.]|-99"
MOMENT = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4},? \d\d?:\d\d.*"


def is_template(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(TEMPLATE, case=False)


def is_unusable(cells: pd.Series) -> pd.Series:
    """Whether different people may have been given this ID."""
    return cells.str.fullmatch(f"{TEMPLATE}|{NO_VALUE}|{MOMENT}", case=False)


def refuse_rounded_ids(cells: pd.Series, role: str, file: str) -> None:
    distinct = cells.drop_duplicates()
    rounded = distinct[distinct.str.fullmatch(SCIENTIFIC)]
    long = distinct[distinct.str.fullmatch(LONG_NUMBER)]
    if rounded.empty and len(long) > 2 and long.str.fullmatch(PADDED).all():
        rounded = long
    if len(rounded):
        raise InputError(
            f"{file}, row {rounded.index[0]}: the {role} is {rounded.iloc[0]!r}. A spreadsheet has rounded "
            "these IDs, so that different ones look the same. Use the file as its tool saved it, or name "
            "another column ",
            with_flag("--column", f"{role}=HEADER"),
            ".",
        )


def join_columns(parts: pd.DataFrame) -> pd.Series:
    """Join columns into names such as q1/gpt, which are blank where a part is.

    A slash in a part is escaped if two names would otherwise clash.
    """
    names = _joined(parts)
    if names.nunique() < len(parts.drop_duplicates()):
        names = _joined(parts.apply(lambda cells: cells.str.replace(r"([\\/])", r"\\\1", regex=True)))
    return names.where((parts != "").all(axis="columns"), "")


def _joined(parts: pd.DataFrame) -> pd.Series:
    first, *others = (cells.astype("str") for _, cells in parts.items())
    for cells in others:
        first = first + "/" + cells
    return first


def settle_case(ids: pd.Series, role: str, look_alikes: str | None, file: str) -> pd.Series:
    """Read IDs that differ only in case as one or as several, as --look-alikes says, and ask without it."""
    if look_alikes:
        return unify_spellings(ids) if look_alikes == "same" else ids
    names = ids.drop_duplicates()
    folded = fold_series(names)
    if (later := folded.duplicated()).any():
        other = names[folded == folded[later].iloc[0]].iloc[0]
        ask_about_case(f"{file}, row {later.idxmax()}", role, names[later].iloc[0], repr(other))
    return ids


def ask_about_case(place: str, role: str, name: str, other: str) -> None:
    raise AmbiguityError(
        f"{place}: the {role} {name!r} differs only in case from {other}.",
        [
            Reading(f"If such IDs name the same {role}", [("--look-alikes", "same")]),
            Reading("If case tells them apart", [("--look-alikes", "different")]),
        ],
    )
