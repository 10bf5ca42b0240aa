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


def check(name: str, *, rows: int = 0, columns: int = 0, cells: int = 0, size: int = 0) -> None:
    limits = {"bytes of data": MAX_BYTES, "rows": MAX_ROWS, "columns": MAX_COLUMNS, "cells": MAX_CELLS}
    for unit, count in zip(limits, [size, rows, columns, max(cells, rows * columns)], strict=True):
        if count > limits[unit]:
            raise InputError(f"{name} has more than {limits[unit]:,} {unit}. Split it into smaller files.")


def measure(file: BufferedIOBase, name: str) -> int:
    """The size in bytes. Counting separators on the way refuses a huge table before it takes any memory."""
    counts = np.zeros(5, dtype=np.int64)
    while len(block := np.frombuffer(file.read(1 << 20), np.uint8)):
        counts += [np.count_nonzero(block == mark) for mark in b"\n,;\t|"]
        check(name, size=file.tell(), cells=counts[0] + counts[1:].max())
    return file.tell()


def long_cell_error(place: str) -> InputError:
    remedy = "Shorten it, or look for a quotation mark that is never closed."
    return InputError(f"{place}: a cell is longer than {MAX_CELL_LENGTH:,} characters. {remedy}")
