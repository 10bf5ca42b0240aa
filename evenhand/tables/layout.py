"""Find the table in a grid of text: its header row, columns and filled rows, within the size limits."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.errors import InputError
from evenhand.tables import tools
from evenhand.tables.values import header_key

MAX_BYTES = 1_000_000_000  # On disk, and again once unpacked.
MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_CELL_LENGTH = 1_000_000
MAX_NESTING = 50
LONG_CELL = f"a cell is longer than {MAX_CELL_LENGTH:,} characters. Shorten it, or close its quotation mark."

Row = Sequence[str]
ENCODED = pa.dictionary(pa.int32(), pa.large_string())
TOP_ROWS = 100  # How far down the header is looked for.
BATCH_CELLS = 100_000
SHARED_ABOVE = 8_000_000  # Characters in a column.
TOTAL = re.compile(r"(grand )?totals?:?|(sum|average|mean):?", re.IGNORECASE)
FIGURE = re.compile(r"[-+\d., %]+")
EMPTY = "is empty. It needs a header row, then the data."


class Grid(NamedTuple):
    header: Row
    columns: list[pa.ChunkedArray]
    numbers: Sequence[int]
    attrs: dict


def check_size(name: str, *, rows: int = 0, columns: int = 0, cells: int = 0, size: int = 0) -> None:
    limits = {"bytes of data": MAX_BYTES, "rows": MAX_ROWS, "columns": MAX_COLUMNS, "cells": MAX_CELLS}
    for unit, count in zip(limits, [size, rows, columns, max(cells, rows * columns)], strict=True):
        if count > limits[unit]:
            raise InputError(f"{name} has more than {limits[unit]:,} {unit}. Split it into smaller files.")


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def count_expected(row: Row, expected: Collection[str]) -> int:
    return len({key for cell in row if len(cell) < 200 and (key := header_key(cell)) in expected})


def find_header(top: Sequence[Row], expected: Collection[str]) -> int | None:
    """The header's position among the first rows, or None if all are blank."""
    counts = [filled(row) for row in top]
    if not any(counts):
        return None
    if (names := tools.find_names_row(top)) is not None:
        return names
    matches = [count_expected(row, expected) if expected else 0 for row in top]
    if max(matches) >= min(2, widest := max(counts)):
        # The first good match, since a better one further down would hide the rows between them.
        return next(at for at, count in enumerate(matches) if count >= 2 or count == max(matches))
    # A title fills one cell, and a note such as "Exported:, 1 May" few beside the table's own rows.
    position = next(at for at, count in enumerate(counts) if count > widest / 2)
    if not matches[position] and not any(counts[position + 1 :]):
        # What has no rows beneath it is more likely a ragged row than a header beneath titles.
        return next(at for at, count in enumerate(counts) if count)
    return position


def collect(header: Row, rows: Iterator[tuple[int, Row]], name: str, spell: Callable = lambda c: c) -> Grid:
    """Numbered rows as columns, with short rows filled out. A batch stores each repeated text once."""
    width, numbers, size = len(header), array("q"), 0
    columns: list[list[pa.Array]] = [[] for _ in header]
    while True:
        cells: list[str] = []  # One flat list a batch, since a list a row keeps the garbage collector busy.
        for number, row in islice(rows, 200 + BATCH_CELLS // (width + 1)):
            numbers.append(number)
            cells += row if len(row) == width else [*row, *[""] * width][:width]
        if not cells:
            return Grid(header, [pa.chunked_array(chunks, ENCODED) for chunks in columns], numbers, {})
        texts = spell(pa.array(cells, pa.large_string()))
        for at, chunks in enumerate(columns):
            chunks.append(texts[at::width].dictionary_encode())
            size += chunks[-1].dictionary.nbytes
        check_size(name, rows=len(numbers), columns=width, size=size)


def build_frame(grid: Grid, name: str) -> pd.DataFrame:
    """The table without its blank rows and unnamed blank columns, indexed by the file's row numbers."""
    numbers = np.asarray(grid.numbers, dtype=np.int64)
    header = [re.sub(r"\r\n?", "\n", title).strip() for title in grid.header]
    named, size = {}, 0
    used, is_header = np.zeros(len(numbers), dtype=bool), np.ones(len(numbers), dtype=bool)
    for given, title in zip(header, _distinct_titles(header), strict=True):
        cells = grid.columns.pop(0).dictionary_encode().combine_chunks()
        texts, codes = pc.replace_substring_regex(cells.dictionary, "\r\n?", "\n"), cells.indices.to_numpy()
        lengths, trimmed = pc.utf8_length(texts).to_numpy()[codes], pc.utf8_trim_whitespace(texts)
        check_size(name, size=(size := size + lengths.sum()))
        if (too_long := numbers[lengths > MAX_CELL_LENGTH]).size:
            raise InputError(f"{name}, row {too_long[0]}, column {title!r}: {LONG_CELL}")
        if (has_text := np.asarray(pc.not_equal(trimmed, ""))[codes]).any() or given:
            used, is_header = used | has_text, is_header & np.asarray(pc.equal(trimmed, given))[codes]
            # Arrow spells out every cell. Python's strings are shared, which a large column needs.
            storage = "python" if lengths.sum() > SHARED_ABOVE + 100 * len(texts) else "pyarrow"
            named[title] = texts.to_pandas().astype(pd.StringDtype(storage, np.nan)).array.take(codes)
            if storage == "python":
                pa.default_memory_pool().release_unused()  # What the grid's column took.
    if not named:
        raise InputError(f"{name} {EMPTY}")
    if len(named) > 1 and (again := numbers[is_header & used]).size:
        raise InputError(f"{name}, row {again[0]}: the header row appears again. Delete this row.")
    frame = pd.DataFrame(named, index=numbers, copy=False)
    _refuse_total_row(frame := frame if used.all() else frame[used], name)
    frame.attrs = grid.attrs
    return frame


def _distinct_titles(header: Row) -> list[str]:
    """A blank header is named by its position, and every copy of a repeated one is numbered."""
    titles = [title or f"column {position}" for position, title in enumerate(header, start=1)]
    counts, copies = Counter(titles), Counter[str]()
    for at, title in enumerate(titles):
        while counts[title] > 1 and titles[at] in counts:
            copies[title] += 1
            titles[at] = f"{title} ({copies[title]})"
    return titles


def _refuse_total_row(frame: pd.DataFrame, name: str) -> None:
    """A last row of "Total", numbers, and gaps where no other row has any, is a spreadsheet's summary."""
    if len(frame) < 3:
        return
    label, *rest = (cell.strip() for cell in frame.iloc[-1])
    if not TOTAL.fullmatch(label) or not all(FIGURE.fullmatch(cell) for cell in rest if cell):
        return
    if any((frame.iloc[:-1, at] != "").all() for at, cell in enumerate(rest, start=1) if not cell):
        raise InputError(f"{name}, row {frame.index[-1]}: {label!r} is a summary, not data. Delete this row.")
