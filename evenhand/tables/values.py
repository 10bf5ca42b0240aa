"""Match text loosely, and turn columns of text into numbers and booleans."""

import math
import re
import unicodedata

import pandas as pd

from evenhand.errors import SHOWN_PROBLEMS, raise_problems

# What word processors and web pages put in place of, or beside, the characters that were typed.
TYPOGRAPHY = str.maketrans("‘’“”‐–—−", "''\"\"----", "\u200b\u200e\u200f\u2060\ufeff\u00ad")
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


def fold(text: str) -> str:
    """The form in which two spellings of a side, answer or key are compared.

    >>> fold("  Strongly   AGREE ")
    'strongly agree'
    """
    if text.isascii():
        return " ".join(text.lower().split())
    return " ".join(unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY).casefold().split())


def fold_series(series: pd.Series) -> pd.Series:
    """`fold` for each cell. A missing cell becomes empty text."""
    codes, distinct = (series if series.dtype in ("str", "category") else series.astype(str)).factorize()
    # A missing cell has the code -1, and so takes the last.
    folded = pd.array([*(fold(str(text)) for text in distinct.tolist()), ""], dtype="str")
    return pd.Series(folded.take(codes), index=series.index, name=series.name)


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
    booleans = fold_series(series).map(BOOLEANS)
    _refuse(series[booleans.isna()], place, "is neither true nor false. Write true, false, yes, no, 1 or 0.")
    return booleans.astype(bool)


def _ungrouped(text: str) -> str:
    grouped = GROUPED_NUMBER.fullmatch(text)
    return text.replace(grouped["group"], "") if grouped else text


def _number(text: str) -> float:
    plain = PLAIN_NUMBER.fullmatch(text) or PLAIN_NUMBER.fullmatch(_ungrouped(text))
    number = float(plain[0].replace(",", ".")) if plain else math.nan
    return number if math.isfinite(number) else math.nan


def _refuse(cells: pd.Series, place: str, complaint: str) -> None:
    shown = cells.iloc[:SHOWN_PROBLEMS].items()
    lines = [f"{place}, row {row}: {str(text)[:60]!r} {complaint}" for row, text in shown]
    raise_problems(lines + [""] * (len(cells) - len(lines)))  # Those past the shown ones are only counted.
