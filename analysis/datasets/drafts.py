"""Write and read the Parquet drafts of an export's tables, which are already screened."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.tables.delimited import ENCODED_TEXT
from evenhand.tables.writer import CHUNK_ROWS

DTYPES = {
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    ENCODED_TEXT.pyarrow_dtype: ENCODED_TEXT,
}


def write_draft(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    """Write chunks whose types are declared. Unlike `write_table`, it holds only one at a time."""
    tables = (pa.table({name: pa.array(cells) for name, cells in chunk.items()}) for chunk in chunks)
    first = next(tables)
    # Finding the least and greatest text would take a third of the time.
    ranged = [field.name for field in first.schema if not pa.types.is_large_string(field.type)]
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, write_statistics=ranged) as writer:
        for table in filter(len, chain([first], tables)):
            writer.write_table(table, CHUNK_ROWS)


def read_back(
    path: Path, columns: list[str] | None = None, *, encoded: bool = False
) -> Iterator[pd.DataFrame]:
    """Yield the table in chunks. The first has no rows.

    Text that stays `encoded`, as Parquet stores it, holds each distinct value once.
    """
    with pq.ParquetFile(path, read_dictionary=pq.read_schema(path).names if encoded else None) as file:
        empty = file.schema_arrow.empty_table()
        yield empty.select(columns or empty.column_names).to_pandas(types_mapper=DTYPES.get)
        # One row group at a time, because Arrow reads ahead through all that it is asked for.
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, columns, use_threads=False)
            yield rows.to_pandas(types_mapper=DTYPES.get, use_threads=False)
