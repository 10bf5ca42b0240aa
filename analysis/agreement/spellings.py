"""Reading the many spellings of a label as one."""

import re
from collections.abc import Sequence

import pandas as pd

from analysis.agreement.options import LabelOptions
from analysis.approval.scales import ask_about_unmatched
from analysis.formatting import listing
from evenhand.errors import InputError, flag_text
from evenhand.tables import fold, fold_series, to_numbers
from evenhand.tables.spellings import respell, unify_spellings

NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
# "1,2" may be two categories and "1,000" a thousand, so of decimal commas only ",0" and ",00" are dropped.
WHOLE_NUMBER = re.compile(r"([+-]?)0*([0-9]+)(?:\.0*|,00?)?")


def tidy_label(text: str) -> str:
    """Only whole numbers are respelled, since 1.1 and 1.10 are different codes in a codebook.

    >>> [tidy_label(text) for text in (" 1.0", "+01", "1.10", "10", "Too  low")]
    ['1', '1', '1.10', '10', 'Too low']
    """
    text = " ".join(text.split())
    if not (number := WHOLE_NUMBER.fullmatch(text.replace("−", "-"))):
        return text
    return f"-{number[2]}" if number[1] == "-" and number[2] != "0" else number[2]


def label_key(text: str) -> str:
    return fold(tidy_label(text))


def _number_key(text: str) -> str:
    key = label_key(text)
    return repr(float(key)) if "." in key and NUMBER.fullmatch(key) else key


def recode_labels(cells: pd.Series, options: LabelOptions, notes: list[str], file: str) -> pd.Series:
    """The cells after --map and --missing, with "" for no label."""
    key = label_key if options.level == "nominal" else _number_key
    written, keys = cells, respell(cells, key)
    for old, new in _parse_mappings(options.mappings).items():
        if not (found := keys == key(old)).any() and not options.allow_unmatched:
            ask_about_unmatched("--map", old, written, file, f"={new}")
        cells = cells.mask(found, new)
        notes.append(f"Labels {old!r} read as {new!r}: {found.sum():,}.")
    written, keys = cells, respell(cells, key)
    for label in options.missing:
        if not (found := keys == key(label)).any() and not options.allow_unmatched:
            ask_about_unmatched("--missing", label, written, file)
        cells = cells.mask(found, "")
        notes.append(f"Labels {label!r} taken as missing: {found.sum():,}.")
    return cells


def _parse_mappings(mappings: Sequence[str]) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for mapping in mappings:
        old, _, new = (part.strip() for part in mapping.rpartition("="))
        if not old or not new:
            raise InputError(f"--map {mapping}: write OLD=NEW. To leave a label out, use --missing.")
        if label_key(parsed.setdefault(label_key(old), new)) != label_key(new):
            raise InputError(f"--map gives {old!r} two meanings. Keep one.")
    return parsed


def as_categories(cells: pd.Series) -> pd.Series:
    return unify_spellings(respell(cells, tidy_label))


def look_alikes(cells: pd.Series) -> list[tuple[object, str, str]]:
    """The row, the name and its likely meaning, for such pairs as `Ann.` and `Ann`, or `7.0` and `7`."""
    first = cells.drop_duplicates()
    alike: dict[str, list[tuple[object, str]]] = {}
    for row, cell in zip(first.index, first.tolist(), strict=True):
        if key := label_key(cell.strip("*\"' ").rstrip(".,;:")):
            alike.setdefault(key, []).append((row, cell))
    groups = (sorted(names, key=lambda each: len(each[1])) for names in alike.values() if len(names) > 1)
    return [(row, name, meant) for (_, meant), *slips in groups for row, name in slips]


def as_numbers(cells: pd.Series, level: str, file: str) -> pd.Series:
    first = cells[~fold_series(cells).duplicated()]
    words = first[~first.str.contains(r"\d")]
    if len(words):
        named = listing([f"{word[:40]!r} (row {row})" for row, word in words.items()], 8)
        flags = " ".join(flag_text("--missing", word) for word in words.head(8) if len(word) <= 40)
        raise InputError(
            f"{file}: --level {level} needs numbers, but the labels include {named}. "
            "Give each a number with --map OLD=NEW, or use --level nominal. "
            "If its column is not a rater's, give --ignore HEADER."
            + (f" If it means no label: {flags}" if flags else "")
        )
    numbers = to_numbers(cells, place=file)
    if level == "ratio" and len(negative := numbers[numbers < 0]):
        raise InputError(
            f"{file}, row {negative.index[0]}: --level ratio allows no negative label, "
            f"such as {negative.iloc[0]:g}. Use --level interval, or if it means no label: "
            + flag_text("--missing", f"{negative.iloc[0]:g}")
        )
    return numbers
