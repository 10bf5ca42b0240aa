"""Write a table in the format that its file name asks for."""

import io
import json
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.errors import InputError
from evenhand.tables.delimited import write_delimited
from evenhand.whole_file import whole_file

CHUNK_ROWS = 20_000


def write_table(frame: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a frame, or frames with the same columns, without the index. On failure `path` is untouched."""
    path = Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path, draft=path.with_name(f".{secrets.token_hex(8)}.part")) as file:
            _write(_chunks(frame), file, path.suffix.removeprefix(".").lower())
    except OSError as error:
        remedy = "Close it in other programs, or write elsewhere."
        raise InputError(f"{path} cannot be written ({error.strerror}). {remedy}") from error
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def table_bytes(frame: pd.DataFrame | Iterable[pd.DataFrame], format: str = "csv") -> bytes:
    """What `write_table` would write."""
    _write(_chunks(frame), file := io.BytesIO(), format.lower())
    return file.getvalue()


def _write(chunks: Iterable[pd.DataFrame], file: BinaryIO, format: str) -> None:
    if format in ("csv", "tsv"):
        return write_delimited(chunks, file, "," if format == "csv" else "\t")
    from evenhand.tables.workbook import write_workbook  # openpyxl is slow to load.

    writers = {"xlsx": write_workbook, "jsonl": _write_jsonl, "parquet": _write_parquet}
    if format not in writers:
        raise InputError(f"A table cannot be {format!r}. Use one of: csv, tsv, {', '.join(writers)}.")
    writers[format](chunks, file)


def _chunks(source: pd.DataFrame | Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Yield at least one chunk, none of them large, all with the same columns."""
    columns = None
    for frame in [source] if isinstance(source, pd.DataFrame) else source:
        columns = list(frame.columns) if columns is None else columns
        if list(frame.columns) != columns or not frame.columns.is_unique:
            raise ValueError(f"Every chunk needs the same distinct columns: {columns}, {list(frame.columns)}")
        for start in range(0, max(len(frame), 1), CHUNK_ROWS):
            yield frame.iloc[start : start + CHUNK_ROWS]
    if columns is None:
        yield pd.DataFrame()


def _write_jsonl(chunks: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    encoder = json.JSONEncoder(ensure_ascii=False, default=str)
    for chunk in chunks:
        cells = chunk.astype(object).where(chunk.notna(), None)
        for word in ("inf", "-inf"):  # JSON has no infinity.
            cells = cells.mask(chunk.isin([float(word)]), word)
        file.write("".join(f"{encoder.encode(record)}\n" for record in cells.to_dict("records")).encode())


def _write_parquet(chunks: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    # A column may be empty in the first chunk, so the chunks wait until all types are known.
    tables, declared = [], dict[str, pa.DataType]()
    for chunk in chunks:
        arrays = {str(title): _array(cells) for title, cells in chunk.items()}
        declared |= {title: cells.type for title, cells in arrays.items() if cells.type != pa.null()}
        blank = {title: pa.nulls(len(chunk)) for title, cells in arrays.items() if not cells.drop_null()}
        tables.append(pa.table(arrays | blank))
    fields = pa.unify_schemas([table.schema for table in tables], promote_options="permissive")
    filled = {field.name: field.type for field in fields if field.type != pa.null()}
    schema = pa.schema(dict.fromkeys(fields.names, pa.null()) | declared | filled)
    with pq.ParquetWriter(file, schema) as writer:
        for table in filter(len, tables):
            writer.write_table(table.cast(schema))


def _array(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Values of several types.
        return pa.array(column.map(str, na_action="ignore"), from_pandas=True)
