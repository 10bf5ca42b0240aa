"""Write a table in the format that its file name asks for."""

import csv
import io
import json
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.errors import InputError
from evenhand.tables.escaping import escape_formulas
from evenhand.tables.workbook_writer import write_workbook

CHUNK_ROWS = 20_000


def write_table(frame: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a frame, or frames with the same columns, without the index. On failure `path` is untouched."""
    draft = (path := Path(path)).with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                _write(_chunks(frame), file, path.suffix.removeprefix(".").lower())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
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
        return _write_delimited(chunks, file, "," if format == "csv" else "\t")
    writers = {"xlsx": write_workbook, "jsonl": _write_jsonl, "parquet": _write_parquet}
    if format not in writers:
        raise InputError(f"A table cannot be {format!r}. Use one of: csv, tsv, {', '.join(writers)}.")
    writers[format](chunks, file)


def _chunks(source: pd.DataFrame | Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """At least one chunk, none of them large, all with the same columns."""
    columns = None
    for frame in [source] if isinstance(source, pd.DataFrame) else source:
        columns = list(frame.columns) if columns is None else columns
        if list(frame.columns) != columns or not frame.columns.is_unique:
            raise ValueError(f"Every chunk needs the same distinct columns: {columns}, {list(frame.columns)}")
        for start in range(0, max(len(frame), 1), CHUNK_ROWS):
            yield frame.iloc[start : start + CHUNK_ROWS]
    if columns is None:
        yield pd.DataFrame()


def _write_delimited(chunks: Iterable[pd.DataFrame], file: BinaryIO, separator: str) -> None:
    file.write("\ufeff".encode())  # Without it, Excel takes the text for the computer's own code page.
    # Quotes keep a program that guesses the separator from splitting text at another one.
    rivals = "[\r,;\t|]".replace(separator, "")
    for position, chunk in enumerate(chunks):
        texts = {title: _escaped(cells) for title, cells in chunk.items() if cells.dtype.kind not in "iufb"}
        header = _escaped(pd.Series(chunk.columns, name="header"))
        distinct = (cells.cat.categories.astype(str) for cells in [header, *texts.values()])
        plain = len(header) > 1 and not any(text.str.contains(rivals).any() for text in distinct)
        quoting, titles = csv.QUOTE_MINIMAL if plain else csv.QUOTE_NONNUMERIC, position == 0 and list(header)
        safe = pd.DataFrame(dict(chunk.items()) | texts)
        safe.to_csv(file, sep=separator, header=titles, index=False, lineterminator="\n", quoting=quoting)


def _escaped(column: pd.Series) -> pd.Series:
    """As categories, so that each distinct text is examined once."""
    texts = column.astype("str").fillna("").astype("category")
    if texts.cat.categories.str.contains("\0").any():
        raise InputError(f"Column {column.name!r} holds a NUL character, which CSV cannot. Use Parquet.")
    return texts.cat.rename_categories(escape_formulas(pa.array(texts.cat.categories)).to_pylist())


def _write_jsonl(chunks: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    encoder = json.JSONEncoder(ensure_ascii=False, default=str)
    for chunk in chunks:
        cells = chunk.astype(object).where(chunk.notna(), None)
        for word in ("inf", "-inf"):  # JSON has no infinity.
            cells = cells.mask(chunk.isin([float(word)]), word)
        file.write("".join(f"{encoder.encode(record)}\n" for record in cells.to_dict("records")).encode())


def _write_parquet(chunks: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    # A column may be empty in the first chunk, so the chunks wait on disk until all types are known.
    packing = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)  # Threads would keep memory.
    unpacking = pa.ipc.IpcReadOptions(use_threads=False)
    schemas, declared = [], dict[str, pa.DataType]()
    with tempfile.TemporaryFile() as waiting:
        for chunk in chunks:
            arrays = {str(title): _array(cells) for title, cells in chunk.items()}
            declared |= {title: cells.type for title, cells in arrays.items() if cells.type != pa.null()}
            blank = {title: pa.nulls(len(chunk)) for title, cells in arrays.items() if not cells.drop_null()}
            schemas.append((table := pa.table(arrays | blank)).schema)
            with pa.ipc.new_stream(waiting, table.schema, options=packing) as stream:
                stream.write_table(table)
        fields = pa.unify_schemas(schemas, promote_options="permissive")
        filled = {field.name: field.type for field in fields if field.type != pa.null()}
        schema = pa.schema(dict.fromkeys(fields.names, pa.null()) | declared | filled)
        waiting.seek(0)
        with pq.ParquetWriter(file, schema) as writer:
            for _ in schemas:
                if table := pa.ipc.open_stream(waiting, options=unpacking).read_all():
                    writer.write_table(table.cast(schema))


def _array(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Values of several types.
        return pa.array(column.map(str, na_action="ignore"), from_pandas=True)
