"""Parquet."""

import tempfile
from collections.abc import Iterable
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evenhand.errors import InputError
from evenhand.tables import layout, limits
from evenhand.tables.cells import column_text


def read_parquet(data: bytes, name: str) -> layout.Grid:
    try:
        about = pq.read_metadata(pa.BufferReader(data))
        limits.check_shape(about.num_rows, about.num_columns, name)
        groups = [about.row_group(at) for at in range(about.num_row_groups)]
        limits.check_size(sum(group.total_byte_size for group in groups), name)
        leaves = range(about.num_columns)
        limits.check_cells(sum(group.column(at).num_values for group in groups for at in leaves), name)
        # Repeated text is stored once. Keep it so until its full size is known.
        file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=[leaf.path for leaf in about.schema])
        parts = [file.read_row_group(at) for at in range(len(groups))]
        table = pa.concat_tables([file.schema_arrow.empty_table(), *parts])
        limits.check_size(sum(_full_size(chunk) for cells in table.columns for chunk in cells.chunks), name)
        columns = [pa.chunked_array(map(column_text, cells.chunks)) for cells in table.columns]
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{name} is damaged, or holds binary data. Export it again ({error}).") from error
    return layout.Grid(table.column_names, columns, range(1, len(table) + 1), {})


def _full_size(array: pa.Array) -> int:
    if isinstance(array, pa.DictionaryArray) and not pa.types.is_primitive(array.dictionary.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_full_size, array.flatten()))
    return _full_size(array.values) if pa.types.is_nested(array.type) else array.nbytes


def write_parquet(chunks: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    # A column may be empty in the first chunk, so the chunks wait on disk until all types are known.
    packing = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)  # Threads would keep memory.
    unpacking = pa.ipc.IpcReadOptions(use_threads=False)
    schemas, declared = [], {}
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
