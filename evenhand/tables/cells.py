"""Typed values, and the files that consist of them (JSON, Parquet, SPSS and Stata), as text."""

import datetime
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyreadstat

from evenhand.errors import InputError
from evenhand.tables import layout

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')
JSON_FAULTS = {
    json.JSONDecodeError: "this is not valid JSON ({error.msg}). Write one whole object on each line.",
    UnicodeEncodeError: "a \\u escape is only half of a character, as when an emoji is cut off. Remove it.",
    RecursionError: f"values are nested more than {layout.MAX_NESTING} deep. Flatten them.",
}


def cell_text(value: Any) -> str:
    """
    >>> [cell_text(value) for value in (None, 7.0, 0.25, True, datetime.datetime(2025, 3, 1))]
    ['', '7', '0.25', 'True', '2025-03-01']
    """
    match value:
        case str():
            return value
        case None | float() if value is None or math.isnan(value):
            return ""
        case float() if value.is_integer() and abs(value) <= 2**53:  # Larger ones are not exact.
            return str(int(value))
        case datetime.datetime() if value.tzinfo is None and value.time() == datetime.time():
            return value.date().isoformat()
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
        case bytes():
            return value.decode()
    return str(value)


def _column_text(cells: pa.Array) -> pa.Array:
    if isinstance(cells, pa.DictionaryArray):
        return _column_text(cells.dictionary).take(cells.indices).fill_null("")
    if pa.types.is_float32(cells.type):  # As a Python float, 0.1 would be 0.10000000149.
        cells = cells.cast(pa.string()).cast(pa.float64())
    return pa.array(map(cell_text, cells.to_pylist()), pa.large_string())


def read_parquet(data: bytes, name: str) -> layout.Grid:
    try:
        about = pq.read_metadata(pa.BufferReader(data))
        groups = [about.row_group(at) for at in range(about.num_row_groups)]
        leaves = [group.column(at) for group in groups for at in range(about.num_columns)]
        size, cells = sum(group.total_byte_size for group in groups), sum(leaf.num_values for leaf in leaves)
        layout.check_size(name, rows=about.num_rows, columns=about.num_columns, size=size, cells=cells)
        # Repeated text is stored once. Keep it so until its full size is known.
        file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=[leaf.path for leaf in about.schema])
        parts = [file.read_row_group(at) for at in range(len(groups))]
        table = pa.concat_tables([file.schema_arrow.empty_table(), *parts])
        layout.check_size(name, size=sum(_full_size(part) for each in table.columns for part in each.chunks))
        columns = [pa.chunked_array(map(_column_text, cells.chunks)) for cells in table.columns]
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{name} is damaged, or holds binary data. Export it again ({error}).") from error
    return layout.Grid(table.column_names, columns, range(1, len(table) + 1), {})


def _full_size(array: pa.Array) -> int:
    if isinstance(array, pa.DictionaryArray) and not pa.types.is_primitive(array.dictionary.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_full_size, array.flatten()))
    return _full_size(array.values) if pa.types.is_nested(array.type) else array.nbytes


def read_labelled(data: bytes, name: str) -> layout.Grid:
    """User-missing values are blank. A column holds its labels if each of its values has a different one."""
    read = pyreadstat.read_sav if data.startswith(b"$FL") else pyreadstat.read_dta
    try:
        if data.startswith(b"<stata_dta>") and not data.endswith(b"</stata_dta>"):  # Its labels come last.
            raise pyreadstat.ReadstatError("it is cut short")
        _, about = read(io.BytesIO(data), metadataonly=True)
        layout.check_size(name, rows=about.number_rows or 0, columns=len(about.column_names))
        values, about = read(io.BytesIO(data), output_format="dict", row_limit=layout.MAX_ROWS + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError, OverflowError) as error:
        raise InputError(f"{name} cannot be read as SPSS or Stata ({error}). Save it again.") from error
    columns, codes = [], {}
    for title, kind in about.readstat_variable_types.items():
        stored = pa.array(values.pop(title), pa.float32() if kind == "float" else None, from_pandas=True)
        cells, given = _column_text(stored).dictionary_encode(), about.variable_value_labels.get(title, {})
        labels = {"": "", **{cell_text(code): label.strip() for code, label in given.items()}}
        spelled = [labels.get(code) for code in cells.dictionary.to_pylist()]
        if given and None not in spelled and len(set(labels.values())) == len(labels):
            cells = pa.DictionaryArray.from_arrays(cells.indices, pa.array(spelled, pa.large_string()))
            codes[title] = {label: code for code, label in labels.items() if code}
        columns.append(pa.chunked_array([cells]))
    return layout.Grid(about.column_names, columns, range(1, (about.number_rows or 0) + 1), {"codes": codes})


def read_jsonl(text: str, name: str) -> layout.Grid:
    records = list(_records(text, name))
    header = list({key: None for _, record in records for key in record})
    layout.check_size(name, rows=len(records), columns=len(header))
    rows = ([record.get(key, "") for key in header] for _, record in records)
    numbers = lines if len(lines := dict(records)) == len(records) else range(1, len(records) + 1)
    return layout.collect(header, zip(numbers, rows, strict=True), name)


def _records(text: str, name: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each object, with the line on which it begins."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, start, end, stop, filled = 1, 0, 0, len(text), re.compile(r"[^\s,]")
    if re.match(r"\s*\[", text) and text.rstrip().endswith("]"):
        end, stop = text.index("[") + 1, text.rindex("]")
    while found := filled.search(text, end, stop):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            record, end = decoder.raw_decode(text, start)
            if not isinstance(record, dict):
                raise ValueError('this is not a JSON object. Write each row as {"column": "value"}.')
            if _depth(record) > layout.MAX_NESTING:
                raise RecursionError
            cells = {key: cell_text(value) for key, value in record.items()}
            "".join([*cells, *cells.values()]).encode()  # Fails on half a character.
        except (ValueError, RecursionError) as error:
            fault = JSON_FAULTS.get(type(error), "{error}").format(error=error)
            raise InputError(f"{name}, line {line}: {fault}") from None
        yield line, cells


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common()[0][0]!r} appears twice.")
    return record


def _depth(container: dict | list) -> int:
    values = container.values() if isinstance(container, dict) else container
    return 1 + max((_depth(value) for value in values if isinstance(value, dict | list)), default=0)
