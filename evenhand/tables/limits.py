"""How much the reader accepts."""

from io import BufferedIOBase

import numpy as np

from evenhand.errors import InputError

MAX_BYTES = 1_000_000_000  # On disk, and again once unpacked.
MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_CELL_LENGTH = 1_000_000
MAX_NESTING = 50


def _check(count: int, limit: int, unit: str, name: str) -> None:
    if count > limit:
        raise InputError(f"{name} has more than {limit:,} {unit}. Split it into smaller files.")


def check_size(size: int, name: str) -> None:
    _check(size, MAX_BYTES, "bytes of data", name)


def check_cells(cells: int, name: str) -> None:
    _check(cells, MAX_CELLS, "cells", name)


def check_shape(rows: int, columns: int, name: str) -> None:
    _check(rows, MAX_ROWS, "rows", name)
    _check(columns, MAX_COLUMNS, "columns", name)
    check_cells(rows * columns, name)


def measure(file: BufferedIOBase, name: str) -> int:
    """The size in bytes. Counting separators on the way refuses a huge table before it takes any memory."""
    counts = np.zeros(5, dtype=np.int64)
    while len(block := np.frombuffer(file.read(1 << 20), np.uint8)):
        counts += [np.count_nonzero(block == mark) for mark in b"\n,;\t|"]
        check_size(file.tell(), name)
        check_cells(counts[0] + counts[1:].max(), name)
    return file.tell()


def long_cell_error(place: str) -> InputError:
    return InputError(
        f"{place}: a cell is longer than {MAX_CELL_LENGTH:,} characters. "
        "Shorten it, or look for a quotation mark that is never closed."
    )
