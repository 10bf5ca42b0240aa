"""CSV and TSV."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from evenhand.errors import InputError
from evenhand.tables import layout, limits
from evenhand.tables.escaping import escape_formulas, unescape_formulas
from evenhand.tables.layout import Row

SEPARATORS = ",;\t|"
SEPARATOR_LINE = re.compile(r'"?sep=([^\n"])"?[,;\t ]*\n', re.IGNORECASE)
# Qualtrics, and joining files end to end, put a byte-order mark before later rows. One in quotes is text.
QUOTED_CELL_OR_MARK = re.compile(r'((?<![^,;\t|\n\ufeff])"(?:[^"]++|"")*+")|(?<=\n)\ufeff+')
LINE = re.compile(r".*\n|.+")
SAMPLE_LENGTH = 1_000_000


def read_delimited(text: str, name: str, expected: Collection[str]) -> pd.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_LENGTH))
    if "\n\ufeff" in text:
        text = QUOTED_CELL_OR_MARK.sub(r"\1", text)
    if declared := SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(SEPARATORS, key=lambda candidate: _fit(text, candidate, expected))
    top = _top_rows(text, separator)
    position = layout.find_header(top, expected)
    if position is None or not re.search(rf"[^\s{SEPARATORS}]", text):
        raise layout.empty_error(name)
    limits.check_shape(1, max(map(len, top)), name)
    # In "a, b, c" the spaces belong to the separator, and a quoted cell may follow them.
    padded = len(top[position]) > 1 and all(cell.startswith(" ") for cell in top[position][1:] if cell)
    rows = islice(_numbered_rows(text, separator, padded, name), position, None)
    _, header = next(rows, (0, []))
    columns, numbers = layout.collect_columns(_even_rows(rows, header, name), len(header), name)
    header = unescape_formulas(pa.array(header, pa.string())).to_pylist()
    return layout.build_frame(header, [unescape_formulas(cells) for cells in columns], numbers, name)


def _top_rows(text: str, separator: str) -> list[Row]:
    lines = map(re.Match.group, LINE.finditer(text, 0, SAMPLE_LENGTH))
    return list(islice(csv.reader(lines, delimiter=separator), layout.TOP_ROWS))


def _fit(text: str, separator: str, expected: Collection[str]) -> tuple[int, bool, float, int]:
    """How well a separator explains the first rows: known headers count most, then even rows."""
    top = [row for row in _top_rows(text, separator) if layout.filled(row)]
    if (position := layout.find_header(top, expected)) is None:
        return (0, False, 0, 0)
    header = top[position]
    even = sum(len(row) == len(header) for row in top[position:]) / len(top)
    return (layout.count_expected(header, expected), len(header) > 1, even, len(header))


def _numbered_rows(text: str, separator: str, padded: bool, name: str) -> Iterator[tuple[int, Row]]:
    # Not pandas or Arrow: both read broken quoting without complaint, and so join rows.
    lines, number = map(re.Match.group, LINE.finditer(text)), 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    try:
        for number, row in enumerate(reader, start=1):
            if number > limits.MAX_ROWS:
                limits.check_shape(number - 1, 1, name)
            yield number, row
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.long_cell_error(f"{name}, row {number + 1}") from None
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
        yield number, row if usual == width else row[:width]


def _ragged_error(place: str, found: int, width: int) -> InputError:
    remedy = "Add the missing cells, quote cells that hold line breaks, or delete the row if it is a note."
    if found > width:
        remedy = "Put quotation marks around any cell that holds the separator."
    return InputError(f"{place} has {found} cell{'s' * (found != 1)}, but other rows have {width}. {remedy}")


def write_delimited(chunks: Iterable[pd.DataFrame], file: BinaryIO, separator: str) -> None:
    file.write("\ufeff".encode())  # Without it, Excel takes the text for the computer's own code page.
    for position, chunk in enumerate(chunks):
        texts = {title: _escaped(cells) for title, cells in chunk.items() if cells.dtype.kind not in "iufb"}
        header = _escaped(pd.Series(chunk.columns, name="header"))
        # Quotes keep a program that guesses the separator from splitting text at another one.
        rivals = rf"[\r{SEPARATORS.replace(separator, '')}]"
        unclear = len(header) == 1 or any(
            cells.str.contains(rivals).any() for cells in [header, *texts.values()]
        )
        pd.DataFrame({title: texts.get(title, cells) for title, cells in chunk.items()}).to_csv(
            file,
            sep=separator,
            header=position == 0 and header.tolist(),
            index=False,
            lineterminator="\n",
            quoting=csv.QUOTE_NONNUMERIC if unclear else csv.QUOTE_MINIMAL,
        )


def _escaped(column: pd.Series) -> pd.Series:
    texts = column.astype("string[pyarrow]").fillna("")
    if texts.str.contains("\0").any():
        raise InputError(f"Column {column.name!r} holds a NUL character, which CSV cannot. Use Parquet.")
    return escape_formulas(pa.array(texts)).to_pandas().set_axis(column.index)
