"""A stored report's tables as JSON rows with their types, which is how the REST API serves them."""

import io
import json
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from analysis.evidence.table import json_rows
from analysis.operations import TYPED_TABLES
from evenhand.studies.models import Operation, StoredFile
from evenhand.studies.storage.files import read_chunks
from evenhand.tables.delimited import unescape_formulas

# The columns of a 0.1.0 report that hold a researcher's words, so that an issue called 2024 stays text.
TEXT_IN_0_1_0 = {
    *("issue", "item", "condition", "side", "prompt", "stimulus", "valence", "strategy", "term", "group"),
    *("model", "judge", "annotator", "dimension", "task", "template", "country", "country_pair", "tag"),
    *("pair_category", "crime_category", "balanced", "one_sided", "raters", "label", "level", "question"),
    *("other", "favoured", "shift_toward", "reference"),
    *("first", "second", "first_side", "second_side", "other_side", "answer"),
    *(f"{name}_{version}" for name in ("model", "judge", "country", "item", "side") for version in "ab"),
}


def write_tables(tables: Mapping[str, pd.DataFrame]) -> bytes:
    return json.dumps({name: json_rows(table) for name, table in tables.items()}, allow_nan=False).encode()


def read_tables(report: Operation) -> dict[str, list[dict[str, Any]]]:
    if typed := report.files.filter(name=TYPED_TABLES).first():
        return json.loads(b"".join(read_chunks(typed)))
    files = report.files.filter(name__endswith=".csv").order_by("pk")
    return {file.name.removesuffix(".csv"): json_rows(_read_csv(file)) for file in files}


def _read_csv(file: StoredFile) -> pd.DataFrame:
    """A report that 0.1.0 stored has only its CSV files, which do not say their types."""
    try:
        table = pd.read_csv(
            io.BytesIO(b"".join(read_chunks(file))),
            dtype=dict.fromkeys(TEXT_IN_0_1_0, "string"),
            dtype_backend="numpy_nullable",
            keep_default_na=False,
            na_values=[""],
        )
    except pd.errors.EmptyDataError:
        return pd.DataFrame()
    for name, cells in table.select_dtypes("string").items():
        table[name] = unescape_formulas(pa.array(cells.fillna(""))).to_pylist()
    return table.set_axis(unescape_formulas(pa.array(table.columns)).to_pylist(), axis="columns")
