"""Read and write CSV and TSV, and keep their text from becoming a formula in a spreadsheet."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.compute import match_substring_regex as matches

from evenhand.errors import InputError
from evenhand.tables import layout
from evenhand.tables.layout import Row

# Text that already looks escaped is escaped again, which makes the rule reversible.
FORMULA_START = r"^'*(?:[\t\r\n]|[\s\p{Z}]*[=+\-@＝＋－＠])"
NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
SEPARATORS = ",;\t|"
SEPARATOR_LINE = re.compile(r'"?sep=([^\n"])"?[,;\t ]*\n', re.IGNORECASE)
ENCODED_TEXT = pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))


def read_delimited(lines: Iterator[str], sample: str, name: str, expected: Collection[str]) -> layout.Grid:
    """`sample` is the beginning of the same text as `lines`."""
    csv.field_size_limit(max(csv.field_size_limit(), layout.MAX_CELL_LENGTH))
    if declared := SEPARATOR_LINE.match(sample):
        separator, sample, lines = declared[1], sample[declared.end() :], islice(lines, 1, None)
    else:
        separator = max(SEPARATORS, key=lambda candidate: _fit(_top_rows(sample, candidate), expected))
    position = layout.find_header(top := _top_rows(sample, separator), expected)
    if position is None or not re.search(rf"[^\s{SEPARATORS}]", sample):
        raise InputError(f"{name} {layout.EMPTY}")
    layout.check_size(name, columns=max(map(len, top)))
    # In "a, b, c" the spaces belong to the separator, and a quoted cell may follow them.
    padded = len(top[position]) > 1 and all(cell.startswith(" ") for cell in top[position][1:] if cell)
    rows = _rows(lines, name, delimiter=separator, skipinitialspace=padded, strict=True)
    _, header = next(islice(rows, position, None), (0, []))
    titles = unescape_formulas(pa.array(header, pa.string())).to_pylist()
    return layout.collect(titles, _even_rows(rows, header, name), name, unescape_formulas)


def _top_rows(sample: str, separator: str) -> list[Row]:
    return [row for _, row in islice(_rows(io.StringIO(sample), "", delimiter=separator), layout.TOP_ROWS)]


def _fit(top: list[Row], expected: Collection[str]) -> tuple[int, bool, float, int]:
    """How well a separator explains the first rows: known headers count most, then even rows."""
    if (position := layout.find_header(top := list(filter(layout.filled, top)), expected)) is None:
        return (0, False, 0, 0)
    even = sum(len(row) == len(top[position]) for row in top[position:]) / len(top)
    return (layout.count_expected(top[position], expected), len(top[position]) > 1, even, len(top[position]))


def _rows(lines: Iterable[str], name: str, **dialect: Any) -> Iterator[tuple[int, Row]]:
    """Parsed by `csv`, since pandas and Arrow read broken quoting without complaint, and so join rows."""
    number, between = 0, 0
    # Qualtrics, and joining files end to end, put a byte-order mark before later rows. One in quotes is text.
    unmarked = (line.lstrip("\ufeff") if at == between else line for at, line in enumerate(lines))
    reader = csv.reader(unmarked, **dialect)
    try:
        for number, row in enumerate(reader, start=1):
            if number > layout.MAX_ROWS:
                layout.check_size(name, rows=number - 1)
            between = reader.line_num
            yield number, row
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(f"{name}, row {number + 1}: {layout.LONG_CELL}") from None
        raise InputError(
            f"{name}, row {number + 1}: a quotation mark is not closed, or text follows the closing one. "
            'Put the whole cell in quotation marks, and double ("") those inside it.'
        ) from None


def _even_rows(rows: Iterable[tuple[int, Row]], header: Row, name: str) -> Iterator[tuple[int, Row]]:
    """Rows may end before the header does, as MTurk's do, or in blanks after it, but only if all do so."""
    width, usual, first = len(header), None, 0
    for number, row in rows:
        if len(row) != usual:
            if not layout.filled(row):
                continue
            if usual and len(row) == width:  # This row fits the header, so those above it are at fault.
                raise _ragged_error(f"{name}, row {first}", usual, width)
            if usual or len(row) <= layout.filled(header) / 2 or layout.filled(row[width:]):
                raise _ragged_error(f"{name}, row {number}", len(row), usual or width)
            usual, first = len(row), number
        yield number, row


def _ragged_error(place: str, found: int, width: int) -> InputError:
    remedy = "Add the missing cells, quote cells that hold line breaks, or delete the row if it is a note."
    if found > width:
        remedy = "Put quotation marks around any cell that holds the separator."
    return InputError(f"{place} has {found} cell{'s' * (found != 1)}, but other rows have {width}. {remedy}")


def write_delimited(chunks: Iterable[pd.DataFrame], file: BinaryIO, separator: str) -> None:
    """Arrow joins the cells, since its own writer would quote all text and spell 1.0 as 1."""
    file.write("\ufeff".encode())  # Without it, Excel takes the text for the computer's own code page.
    for position, chunk in enumerate(chunks):
        columns = [pd.Series(chunk.columns, name="header", dtype=object), *(c for _, c in chunk.items())]
        spelled, places = zip(*map(_spelled, columns), strict=True)
        # All the columns' values are searched at once, because Arrow compiles a pattern on each call.
        texts = pa.concat_arrays(spelled)
        owners = np.repeat(np.arange(len(columns)), list(map(len, spelled)))
        if faulty := [columns[at].name for at in owners[np.asarray(matches(texts, "\0"))]]:
            raise InputError(f"Column {faulty[0]!r} holds a NUL character, which CSV cannot. Use Parquet.")
        is_text = pc.or_(np.array([c.dtype.kind not in "iufb" for c in columns])[owners], pc.equal(texts, ""))
        texts = pc.replace_with_mask(texts, is_text, _escaped(texts.filter(is_text), separator, chunk))
        header, *body = (np.asarray(own) + int(owners.searchsorted(at)) for at, own in enumerate(places))
        file.write(b"" if position else f"{separator.join(texts.take(header).to_pylist())}\n".encode())
        if not chunk.empty:
            ends = pc.if_else(owners == len(body), "\n", separator)
            cells = pc.binary_join_element_wise(texts, ends, "").take(np.array(body).ravel(order="F"))
            file.write(cells.buffers()[2])  # It holds the cells end to end.


def _spelled(column: pd.Series) -> tuple[pa.Array, pa.Array]:
    """Spell each distinct value once, and give each cell's place among them. As objects, 1 equals True."""
    is_number = column.dtype.kind in "iub" or column.dtype == np.float64
    is_typed = is_number or isinstance(column.dtype, pd.StringDtype) or column.dtype == ENCODED_TEXT
    cells = pa.chunked_array(pa.array(column if is_typed else column.astype("str"))).dictionary_encode()
    texts = (encoded := cells.combine_chunks()).dictionary.cast(pa.string())
    if is_number:  # Only a plain decimal fraction is spelled by Arrow as it is by Python.
        odd = pc.invert(matches(texts, r"^-?(0\.0{0,3}[1-9]|[1-9]\d*\.)\d*$"))
        texts = pc.replace_with_mask(texts, odd, pa.array(map(str, encoded.dictionary.filter(odd)), "string"))
    return pa.concat_arrays([texts, pa.array([""])]), encoded.indices.fill_null(len(texts))


def _escaped(texts: pa.Array, separator: str, chunk: pd.DataFrame) -> pa.Array:
    texts = pc.if_else(_is_risky(texts), pc.binary_replace_slice(texts, 0, 0, "'"), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    # Quotes around all text keep a program that guesses the separator from splitting at another one.
    has_rival = chunk.shape[1] < 2 or matches(texts, f"[\r{SEPARATORS}]".replace(separator, "")).true_count
    return quoted if has_rival else pc.if_else(matches(texts, f'["\n{separator}]'), quoted, texts)


def unescape_formulas(cells: pa.Array) -> pa.Array:
    if not pc.any(marked := pc.starts_with(cells, "'")).as_py():
        return cells
    rest = pc.utf8_replace_slice(cells, 0, 1, "")
    return pc.if_else(pc.and_(marked, _is_risky(rest)), rest, cells)


def _is_risky(cells: pa.Array) -> pa.Array:
    return pc.and_not(matches(cells, FORMULA_START), matches(cells, NUMBER))
