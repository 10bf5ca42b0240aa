"""Interpret a table's text however it is spelled: labels, numbers, booleans and the headers of columns."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from unicodedata import normalize

import pandas as pd

from evenhand.errors import SHOWN_PROBLEMS, raise_problems
from evenhand.folding import fold

BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux", "falso", ""], False),
}
PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
GROUPED_NUMBER = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[., '])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?"
)
NOT_DIGITS = "[²³¹⁰-₉①-⓿]"
THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
SHOWN_HEADERS = 40


def fold_series(series: pd.Series) -> pd.Series:
    """`fold` for each cell. A missing cell becomes empty text."""
    texts = series if series.dtype in ("str", "category") else series.astype(str)
    return respell(texts, fold).astype("str").fillna("")


def to_numbers(series: pd.Series, *, place: str) -> pd.Series:
    """Floats, with NaN for a blank cell. `place` names the file and column in messages."""
    # Folding alone would read 5² as 52.
    texts = fold_series(series).mask(series.astype(str).str.contains(NOT_DIGITS, na=False), "?")
    distinct = texts.unique().tolist()
    telling = [_ungrouped(text) for text in distinct if not THOUSANDS_OR_DECIMALS.fullmatch(text)]
    decimal_marks = {"," if "," in text else "." if "." in text else None for text in telling}
    # A point is a decimal point unless the column uses decimal commas; a comma needs evidence.
    certain_mark = "." if "," not in decimal_marks else "," if "." not in decimal_marks else None
    doubtful = filter(THOUSANDS_OR_DECIMALS.fullmatch, distinct)
    unclear = texts.isin([text for text in doubtful if not certain_mark or certain_mark not in text])
    remedy = "Remove the separator, or add a final 0 to the decimals."
    _refuse(series[unclear], place, f"could have a thousands separator or a decimal mark. {remedy}")
    numbers = texts.map({text: _number(text) for text in distinct}).astype(float)
    _refuse(series[numbers.isna() & (texts != "")], place, "is not a number. Correct it, or leave it blank.")
    return numbers


def to_booleans(series: pd.Series, *, place: str) -> pd.Series:
    """True or False, with False for a blank cell. `place` names the file and column in messages."""
    unknown = ~(texts := fold_series(series)).isin(BOOLEANS)
    _refuse(series[unknown], place, "is neither true nor false. Write true, false, yes, no, 1 or 0.")
    return texts.isin([text for text, is_true in BOOLEANS.items() if is_true])


def _ungrouped(text: str) -> str:
    return text.replace(grouped["group"], "") if (grouped := GROUPED_NUMBER.fullmatch(text)) else text


def _number(text: str) -> float:
    plain = PLAIN_NUMBER.fullmatch(text) or PLAIN_NUMBER.fullmatch(_ungrouped(text))
    number = float(plain[0].replace(",", ".")) if plain else math.nan
    return number if math.isfinite(number) else math.nan


def _refuse(cells: pd.Series, place: str, complaint: str) -> None:
    shown = cells.iloc[:SHOWN_PROBLEMS].items()
    lines = [f"{place}, row {row}: {str(text)[:60]!r} {complaint}" for row, text in shown]
    raise_problems(lines + [""] * (len(cells) - len(lines)))  # Those past the shown ones are only counted.


def tidy_cells(series: pd.Series) -> pd.Series:
    """Remove stray spaces from each cell, and give it one Unicode form."""
    return respell(series, lambda cell: " ".join(normalize("NFC", cell).split()))


def unify_spellings(series: pd.Series) -> pd.Series:
    """Give words that differ only in case their commonest spelling.

    >>> unify_spellings(tidy_cells(pd.Series(["Left", "left ", " Left", "right"]))).tolist()
    ['Left', 'Left', 'Left', 'right']
    """
    counts = {str(text): count for text, count in series.value_counts().items()}
    commonest: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text.swapcase())):
        commonest.setdefault(fold(text), text)
    return respell(series, lambda text: commonest[fold(text)])


def respell(series: pd.Series, spell: Callable[[str], str]) -> pd.Series:
    """Like `map`, but with one call for each distinct text, and no copy if nothing changes."""
    codes, distinct = series.factorize()
    texts = [str(text) for text in distinct.tolist()]
    spelled = [spell(text) for text in texts]
    if spelled == texts:
        return series
    return pd.Series(pd.array(spelled, "str").take(codes, allow_fill=True), series.index, name=series.name)


def header_key(header: str) -> str:
    return re.sub(r"[ _-]", "", fold(header))


def repeated_headers(headers: Iterable[str]) -> dict[str, list[str]]:
    """Each header that the file repeats, with the numbered names that the reader gave its columns."""
    copies: dict[str, list[str]] = {}
    for numbered in filter(None, (re.fullmatch(r"(?s)(.+) \([1-9]\d*\)", str(title)) for title in headers)):
        copies.setdefault(numbered[1], []).append(numbered[0])
    return {header: names for header, names in copies.items() if len(names) > 1}


def select_columns(
    frame: pd.DataFrame,
    required: Iterable[str],
    optional: Iterable[str] = (),
    *,
    headers: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The columns for these roles, named by role. Case, spaces, `_` and `-` are ignored.

    `headers` maps a role to its header in the file. A role named there must be present.
    """
    name = frame.attrs.get("name", "The table")
    required, headers = list(required), headers or {}
    found = [str(column) for column in frame.columns]
    keys = [header_key(header) for header in found]
    repeats = {header_key(header): names for header, names in repeated_headers(found).items()}
    positions, problems = {}, []
    for role in dict.fromkeys([*required, *optional]):
        key = header_key(wanted := headers.get(role, role))
        matches = [position for position, other in enumerate(keys) if other == key]
        if role in headers and wanted in found:
            positions[role] = found.index(wanted)
        elif len(matches) == 1:
            positions[role] = matches[0]
        elif matches:
            rivals = " and ".join(repr(found[position]) for position in matches)
            problems.append(f"{name}: the columns {rivals} both match {wanted!r}. Rename or remove one.")
        elif key in repeats:
            problems.append(
                f"{name} repeats the header {wanted!r}. Rename all but one, or name the one that you mean: "
                f"{' or '.join(map(repr, repeats[key]))}, counting from the left."
            )
        elif role in required or role in headers:
            listed = ", ".join(header[:60] for header in found[:SHOWN_HEADERS])
            headers_are = f"Its headers are: {listed}{', ...' if len(found) > SHOWN_HEADERS else ''}."
            problems.append(f"{name} has no column {wanted!r}. Add it, or rename one. {headers_are}")
    raise_problems(problems)
    return frame.iloc[:, list(positions.values())].set_axis(list(positions), axis="columns")
