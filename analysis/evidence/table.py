"""How a table of evidence is declared, and how it is read: in chunks, with fixed types.

The export, its codebook and metadata, the REST API and `import dataset` all follow these declarations.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from django.db.models import Expression, ExpressionWrapper, F, Field, Q, QuerySet, TextField
from django.db.models.functions import Cast
from numpy.typing import NDArray

from analysis.evidence.sample import side_field
from evenhand.studies.models import Study

CHUNK_ROWS = 20_000
LONG_ROWS = 500

# An `object` stays as the database gives it. It is never published.
Kind = Literal["text", "integer", "number", "boolean", "time", "json", "object"]
Chunks = Iterator[pd.DataFrame]
# Declared rather than inferred, so that an empty table or an all-blank chunk has the same types as any other.
DTYPES = {"integer": "Int64", "number": "float64", "boolean": "bool", "object": "object"}
IN_ARROW = {"Int64": pa.int64(), "string": pa.large_string()}
# Sorted, because PostgreSQL does not keep the order of keys.
JSON = json.JSONEncoder(ensure_ascii=False, sort_keys=True)


@dataclass(frozen=True)
class Scope:
    """A scope says whose rows are read: a study's, and among its people only those of `sources`."""

    study: Study
    sources: Sequence[str] = ()
    _results: dict[Any, Any] = field(default_factory=dict)

    def once(self, compute: Callable[["Scope"], Any]) -> Any:
        """Do costly work, such as applying the quality rules, once for all tables and chunks."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]


@dataclass(frozen=True)
class Column:
    kind: Kind
    # A field lookup or an expression; or a function of the chunk and the scope, which sees the stored
    # columns and the computed ones before it; or None if the table's own function gives the values.
    value: str | Expression | Q | Callable[[pd.DataFrame, Scope], Any] | None
    meaning: str = ""  # A column without one is read only to compute others, and is not published.
    nullable: bool = False  # For a boolean or JSON. Any other kind may always be missing.
    personal: bool = False  # It holds, or may quote, what a person typed, so it is screened.

    @property
    def dtype(self) -> str:
        return "boolean" if self.kind == "boolean" and self.nullable else DTYPES.get(self.kind, "string")

    @property
    def lookup(self) -> str:
        """The field lookup, or "" if the values come another way."""
        return self.value if isinstance(self.value, str) else ""


Columns = Mapping[str, Column]


def pick(columns: Columns, *names: str) -> dict[str, Column]:
    return {name: columns[name] for name in names}


def through(relation: str, columns: Columns) -> dict[str, Column]:
    """Return the same columns for a model that reaches theirs through `relation`."""
    return {name: replace(each, value=f"{relation}__{each.lookup}") for name, each in columns.items()}


def given(columns: Columns) -> dict[str, Column]:
    """Return the same columns for a table whose own function gives their values."""
    return {name: replace(each, value=None) for name, each in columns.items()}


def read_chunks(rows: QuerySet[Any], columns: Columns) -> Chunks:
    """Read one query in chunks. There is always a first chunk, so an empty table keeps its headers."""
    stored = rows.values_list(*map(_selected, columns.values())).iterator()
    width = len(columns)
    cells = list(chain.from_iterable(islice(stored, CHUNK_ROWS)))
    while True:
        typed = {name: _typed(cells[at::width], each) for at, (name, each) in enumerate(columns.items())}
        yield pd.DataFrame(typed, copy=False)
        if not (cells := list(chain.from_iterable(islice(stored, CHUNK_ROWS)))):
            return


def read_whole(rows: QuerySet[Any], columns: Columns) -> Chunks:
    yield pd.concat(read_chunks(rows, columns), ignore_index=True)


def read_long_rows(rows: QuerySet[Any], columns: Columns) -> Chunks:
    """Read rows that hold whole responses in small chunks, by id. The database sorts only the ids."""
    ids = iter(rows.order_by("pk").values_list("pk", flat=True))
    batch = list(islice(ids, LONG_ROWS))
    while True:
        yield from read_chunks(rows.model.objects.filter(pk__in=batch).order_by("pk"), columns)
        if not (batch := list(islice(ids, LONG_ROWS))):
            return


def _selected(column: Column) -> Any:
    """Ask for JSON and booleans as they are stored, or Django would convert them cell by cell."""
    value: Any = column.value
    if column.kind == "json":
        return Cast(value, TextField())
    if column.kind == "boolean":
        return ExpressionWrapper(F(value) if column.lookup else value, Field())
    return value


def _typed(values: list[Any], column: Column) -> Any:
    if column.kind in ("time", "json"):
        spelled = {value: _spelled(value, column) for value in set(values)}
        values = list(map(spelled.get, values))
    dtype = pd.api.types.pandas_dtype(column.dtype)
    if column.kind == "boolean":  # SQLite may give 0 and 1.
        return pd.BooleanDtype().__from_arrow__(pa.array(values).cast(pa.bool_())).astype(dtype)
    if column.dtype in IN_ARROW:  # pandas alone inspects each value in Python.
        return dtype.__from_arrow__(pa.array(values, IN_ARROW[column.dtype]))
    return pd.Series(values, dtype=dtype)


def _spelled(stored: Any, column: Column) -> str | None:
    if column.kind == "time":
        return stored and stored.isoformat(timespec="milliseconds")
    value = json.loads(stored or "null")
    return None if value is None and column.nullable else JSON.encode(value)


def per_value(cells: pd.Series, function: Callable[[Any], Any]) -> NDArray[Any]:
    """Map a column that repeats its values. On text, this is much faster than pandas' `map` and `isin`."""
    codes, distinct = cells.array.factorize(use_na_sentinel=False)
    return np.array([function(value) for value in distinct.to_numpy(object, na_value=None)])[codes]


def json_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows as JSON can hold them: a cell that is missing, blank or infinite is None."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    nulls = ("", math.inf, -math.inf)
    return [{str(name): None if cell in nulls else cell for name, cell in row.items()} for row in rows]


@dataclass(frozen=True)
class EvidenceTable:
    name: str
    about: str
    declared: Columns  # In the order of the export.

    @property
    def columns(self) -> dict[str, Column]:
        """The columns that are published."""
        return {name: each for name, each in self.declared.items() if each.meaning}

    @property
    def dtypes(self) -> dict[str, str]:
        return {name: each.dtype for name, each in self.columns.items()}

    @property
    def own_fields(self) -> dict[str, str]:
        """The columns that are the model's own fields, each with its field. An import stores them."""
        return {name: c.lookup for name, c in self.columns.items() if c.lookup and "__" not in c.lookup}

    def read(self, scope: Scope) -> Chunks:
        """Yield the table in at least one chunk. Nothing is read until the first is asked for."""
        dtypes = {name: pd.api.types.pandas_dtype(dtype) for name, dtype in self.dtypes.items()}
        for chunk in self._read_stored(scope):
            for name, each in self.declared.items():
                if callable(each.value):
                    chunk[name] = each.value(chunk, scope)
            found = chunk.dtypes.to_dict()
            for name in [name for name, dtype in dtypes.items() if found[name] != dtype]:
                chunk[name] = chunk[name].astype(dtypes[name])
            yield chunk[list(dtypes)]

    def _read_stored(self, scope: Scope) -> Iterable[pd.DataFrame]:
        raise NotImplementedError


@dataclass(frozen=True)
class ComputedTable(EvidenceTable):
    """A table whose rows are no one model's."""

    compute: Callable[[Scope], Iterable[pd.DataFrame]]

    def _read_stored(self, scope: Scope) -> Iterable[pd.DataFrame]:
        return (chunk.copy() for chunk in self.compute(scope))


@dataclass(frozen=True)
class StoredTable(EvidenceTable):
    """A table of one model's rows. In a lookup, `{side}` stands for the field that names a study's sides."""

    rows: Callable[[Scope], QuerySet[Any]]
    reader: Callable[[QuerySet[Any], Columns], Chunks] = read_chunks
    # Adds the columns that have no `value`, and may make several rows of one.
    expand: Callable[[pd.DataFrame, Scope], pd.DataFrame] | None = None

    def stored_columns(self, study: Study) -> dict[str, Column]:
        """Return the columns that the database gives, with this study's lookups."""
        stored = {
            name: c for name, c in self.declared.items() if c.value is not None and not callable(c.value)
        }
        for name, each in stored.items():
            if "{side}" in each.lookup:
                stored[name] = replace(each, value=each.lookup.format(side=side_field(study.approval)))
        return stored

    def narrowed(self, rows: QuerySet[Any]) -> "StoredTable":
        """Return the table of only these rows, such as a page of the API."""
        return StoredTable(self.name, self.about, self.declared, lambda _: rows, self.reader, self.expand)

    def _read_stored(self, scope: Scope) -> Chunks:
        for chunk in self._read_rows(scope, self.stored_columns(scope.study)):
            yield self.expand(chunk, scope) if self.expand else chunk

    def _read_rows(self, scope: Scope, columns: Columns) -> Iterable[pd.DataFrame]:
        return self.reader(self.rows(scope), columns)
