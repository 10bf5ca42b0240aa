"""Typed values, from any format but CSV, as the text that a CSV file would hold."""

import datetime
import json
import math
from typing import Any

import pyarrow as pa

LARGEST_EXACT_INTEGER = 2**53


def cell_text(value: Any) -> str:
    """
    >>> [cell_text(value) for value in (None, 7.0, 0.25, True, datetime.datetime(2025, 3, 1))]
    ['', '7', '0.25', 'True', '2025-03-01']
    """
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer() and abs(value) <= LARGEST_EXACT_INTEGER:
            return str(int(value))
        case datetime.datetime() if value.tzinfo is None and value.time() == datetime.time():
            return value.date().isoformat()
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
        case bytes():
            return value.decode()
    return str(value)


def column_text(cells: pa.Array) -> pa.Array:
    if isinstance(cells, pa.DictionaryArray):
        return column_text(cells.dictionary).take(cells.indices).fill_null("")
    if pa.types.is_float32(cells.type):  # As a Python float, 0.1 would be 0.10000000149.
        cells = cells.cast(pa.string()).cast(pa.float64())
    return pa.array(map(cell_text, cells.to_pylist()), pa.large_string())
