"""Find the table in a grid of text: its header row, its columns and its filled rows."""

import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.batching import batches
from evenhand.errors import InputError
from evenhand.tables import limits, qualtrics
from evenhand.tables.columns import header_key

Row = Sequence[str]
Columns = list[pa.ChunkedArray]
TOP_ROWS = 100  # How far down the header is looked for.
BATCH_ROWS = 500
TOTAL = re.compile(r"(grand )?totals?:?|(sum|average|mean):?", re.IGNORECASE)
FIGURE = re.compile(r"[-+\d., %]+")


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def count_expected(row: Row, expected: Collection[str]) -> int:
    return len({key for cell in row if len(cell) < 200 and (key := header_key(cell)) in expected})


def find_header(top: Sequence[Row], expected: Collection[str]) -> int | None:
    """The header's position among the first rows, or None if all are blank."""
    counts = [filled(row) for row in top]
    if not any(counts):
        return None
    if (names := qualtrics.find_names_row(top)) is not None:
        return names
    matches = [count_expected(row, expected) if expected else 0 for row in top]
    widest = max(counts)
    if max(matches) >= min(2, widest):
        # The first good match, since a better one further down would hide the rows between them.
        return next(at for at, count in enumerate(matches) if count >= 2 or count == max(matches))
    # A title fills one cell, and a note such as "Exported:, 1 May" few beside the table's own rows.
    position = next(at for at, count in enumerate(counts) if count > widest / 2)
    if not matches[position] and not any(counts[position + 1 :]):
        # What has no rows beneath it is more likely a ragged row than a header beneath titles.
        return next(at for at, count in enumerate(counts) if count)
    return position


def empty_error(name: str) -> InputError:
    return InputError(f"{name} is empty. It needs a header row, then the data.")


def collect_columns(rows: Iterable[tuple[int, Row]], width: int, name: str) -> tuple[Columns, Sequence[int]]:
    """Numbered rows as columns, with short rows filled out. Python's strings would take far more memory."""
    parts, numbers, size = [], array("q"), 0
    for batch in batches(rows, BATCH_ROWS):
        numbered, cells = zip(*batch, strict=True)
        numbers.extend(numbered)
        width = max(width, *map(len, cells))
        limits.check_shape(len(numbers), width, name)
        arrays = [pa.array(column, pa.large_string()) for column in zip_longest(*cells, fillvalue="")]
        parts.append([*arrays, pa.array([""] * len(batch), pa.large_string())])
        limits.check_size(size := size + sum(column.buffers()[2].size for column in arrays), name)
    chunks = ([part[min(at, len(part) - 1)] for part in parts] for at in range(width))
    return [pa.chunked_array(column, pa.large_string()) for column in chunks], numbers


def build_frame(header: Row, columns: Columns, rows: Sequence[int], name: str) -> pd.DataFrame:
    """The table without its blank rows and unnamed blank columns, indexed by the file's row numbers."""
    numbers = np.asarray(rows, dtype=np.int64)
    header = [re.sub(r"\r\n?", "\n", title).strip() for title in header]
    named: dict[str, pa.ChunkedArray] = {}
    used, is_header = np.zeros(len(numbers), dtype=bool), np.ones(len(numbers), dtype=bool)
    for given, title, cells in zip(header, _distinct_titles(header), columns, strict=True):
        has_text = pc.not_equal(pc.utf8_trim_whitespace(cells), "").to_numpy()
        if not given and not has_text.any():
            continue
        if (too_long := pc.greater(pc.utf8_length(cells), limits.MAX_CELL_LENGTH).to_numpy()).any():
            raise limits.long_cell_error(f"{name}, row {numbers[too_long][0]}, column {title!r}")
        if pc.any(pc.match_substring(cells, "\r")).as_py():
            cells = pc.replace_substring_regex(cells, "\r\n?", "\n")
        if is_header.any():
            is_header &= pc.equal(pc.utf8_trim(cells, " \ufeff"), given).to_numpy()
        named[title], used = cells, used | has_text
    if not named:
        raise empty_error(name)
    if len(named) > 1 and (again := numbers[is_header & used]).size:
        raise InputError(f"{name}, row {again[0]}: the header row appears again. Delete this row.")
    frame = pa.table(named).to_pandas().set_axis(numbers)
    frame = frame if used.all() else frame[used]
    _refuse_total_row(frame, name)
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
    gaps = [at for at, cell in enumerate(rest, start=1) if not cell]
    if any((frame.iloc[:-1, at] != "").all() for at in gaps):
        raise InputError(f"{name}, row {frame.index[-1]}: {label!r} is a summary, not data. Delete this row.")
