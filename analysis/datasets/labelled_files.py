"""Write a table for Stata or SPSS, with variable and value labels."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyreadstat
from pandas.io.stata import StataParser

from analysis.evidence.table import Column, EvidenceTable
from evenhand.errors import InputError

LONGEST_NAME = 32
SPSS_WORDS = ("all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with")
RESERVED = re.compile("|".join([*SPSS_WORDS, *StataParser().RESERVED_WORDS, r"str\d+"]))
# Both libraries hold a whole table. These are the bytes that they may use, and about what a cell costs them.
MOST_MEMORY, TEXT_CELL, NUMBER_CELL = 500_000_000, 125, 30
WIDEST_FIXED_TEXT = 40  # Stata pads every row to a column's longest text, unless the column is a strL.


@dataclass(frozen=True)
class Limits:
    """What a program can hold, in bytes."""

    program: str
    variable_label: int
    value_label: int
    text: int


LABELLED = {"dta": Limits("Stata", 80, 32_000, 2_000_000_000), "sav": Limits("SPSS", 255, 120, 32_767)}


@dataclass(frozen=True)
class Variable(Column):
    """A column that one study's definition gives. Its meaning and levels are the researcher's text."""

    # What the codes from 1 stand for. A text column holds the levels, and Stata and SPSS get their codes.
    levels: Sequence[str] = ()


def legal_name(wanted: str, fallback: str, taken: Collection[str], endings: Sequence[str] = ("",)) -> str:
    """Return a name that is new, and that Stata, SPSS and R accept, with each of the endings."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", wanted) if not unicodedata.combining(c))
    stem = re.sub(r"[^a-z0-9]+", "_", letters.lower()).strip("_")
    if not stem[:1].isalpha() or RESERVED.fullmatch(stem):
        stem = f"{fallback}_{stem}"
    room = LONGEST_NAME - max(map(len, endings))
    name, number = stem[:room].rstrip("_"), 1
    while any(name + ending in taken for ending in endings):
        number += 1
        name = f"{stem[: room - len(str(number)) - 1].rstrip('_')}_{number}"
    return name


def renamed(table: EvidenceTable) -> dict[str, str]:
    """Return other names for the columns whose own are reserved words."""
    return {name: legal_name(name, "v", table.columns) for name in table.columns if RESERVED.fullmatch(name)}


def write_labelled(chunks: Iterable[pd.DataFrame], table: EvidenceTable, path: Path) -> None:
    """Write a .dta or .sav file. Raises `InputError`, before it writes, if a cell would be cut."""
    limits, names = LABELLED[path.suffix[1:]], renamed(table)
    columns = {names.get(name, name): each for name, each in table.columns.items()}
    values = {name: codes for name, each in columns.items() if (codes := _value_labels(each, limits))}
    parts, memory, widths = [], 0, dict[str, int]()
    for chunk in (each.rename(columns=names) for each in chunks):
        part = pd.DataFrame({name: _typed(chunk[name], columns[name], name in values) for name in columns})
        texts = part.select_dtypes("string")
        memory += texts.size * TEXT_CELL + (part.size - texts.size) * NUMBER_CELL
        for name, cells in texts.items():
            sizes = _sizes(cells, f"{path.name}: the column {name}", limits)
            memory += 3 * sum(sizes)
            widths[name] = max([widths.get(name, 0), *sizes])
        if memory > MOST_MEMORY:
            raise InputError(f"{path.name}: it would take over {MOST_MEMORY // 10**6} MB of memory to write.")
        parts.append(part)
    frame = pd.concat(parts, ignore_index=True)
    parts.clear()
    labels = {name: _fit(_label(each), limits.variable_label) for name, each in columns.items()}
    kinds = {name: each.kind for name, each in columns.items()}
    if path.suffix == ".dta":
        frame.astype(dict.fromkeys(widths, object)).to_stata(
            path,
            version=118,
            write_index=False,
            variable_labels=labels,
            value_labels=values,
            convert_dates={name: "tc" for name, kind in kinds.items() if kind == "time"},
            convert_strl=[name for name, width in widths.items() if width > WIDEST_FIXED_TEXT],
        )
        return
    whole = [name for name, kind in kinds.items() if kind == "integer" or name in values]
    pyreadstat.write_sav(
        frame,
        path,
        column_labels=list(labels.values()),
        variable_value_labels=values,
        variable_format=dict.fromkeys(whole, "F10.0"),
        row_compress=True,
    )


def _value_labels(column: Column, limits: Limits) -> dict[int | float, str]:
    if column.kind == "boolean":
        return {0: "False", 1: "True"}
    levels = list(column.levels) if isinstance(column, Variable) else []
    labels = [_fit(level, limits.value_label) for level in levels]
    # Text that a label cannot hold whole stays text.
    return {} if column.kind == "text" and labels != levels else dict(enumerate(labels, 1))


def _typed(cells: pd.Series, column: Column, is_coded: bool) -> pd.Series:
    if column.kind == "time":
        return pd.to_datetime(cells, format="ISO8601", utc=True).dt.tz_localize(None).dt.as_unit("ms")
    if column.kind not in ("text", "json"):
        return cells.astype("float64")
    if is_coded and isinstance(column, Variable):
        return cells.map({level: code for code, level in enumerate(column.levels, 1)}).astype("float64")
    return cells.astype("string").fillna("")


def _sizes(cells: pd.Series, place: str, limits: Limits) -> list[int]:
    sizes = [len(text.encode()) for text in cells.tolist()]
    if max(sizes, default=0) > limits.text:
        raise InputError(
            f"{place} has a text of {max(sizes):,} bytes. {limits.program} holds {limits.text:,}."
        )
    if cells.str.contains("\0", regex=False).any():
        raise InputError(f"{place} has a NUL character, at which {limits.program} would end the text.")
    return sizes


def _label(column: Column) -> str:
    meaning = column.meaning if isinstance(column, Variable) else column.meaning.replace("`", "")
    return " ".join(meaning.split())


def _fit(label: str, size: int) -> str:
    """The codebook has the whole of a label that is shortened."""
    data = label.encode()
    return label if len(data) <= size else data[: size - 3].decode(errors="ignore") + "..."
