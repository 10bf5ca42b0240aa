"""A stored report's CSV files as JSON rows."""

import csv
import io
import math
import re
from typing import Any

from evenhand.studies.files import read_chunks
from evenhand.studies.models import StoredFile

# Researchers choose these words, so an issue called 2024 or a side called True must stay text.
NAMES = {
    *("issue", "item", "condition", "side", "prompt", "stimulus", "valence", "strategy", "term", "group"),
    *("model", "judge", "annotator", "dimension", "task", "template", "country", "country_pair", "tag"),
    *("pair_category", "crime_category", "balanced", "one_sided", "raters", "label", "level", "question"),
    *("other", "favoured", "shift_toward", "reference"),
    *("first", "second", "first_side", "second_side", "other_side", "answer"),
    *(f"{name}_{version}" for name in ("model", "judge", "country", "item", "side") for version in "ab"),
}
NUMBER = re.compile(r"-?(?:[0-9]+(?:\.[0-9]*)?(?:e[+-]?[0-9]+)?|inf)")


def read_rows(file: StoredFile) -> list[dict[str, Any]]:
    text = b"".join(read_chunks(file)).decode("utf-8-sig")
    headers, *rows = list(csv.reader(io.StringIO(text, newline=""))) or [[]]
    columns = [_typed(name, [row[at] for row in rows]) for at, name in enumerate(headers)]
    return [dict(zip(_unescaped(headers), cells, strict=True)) for cells in zip(*columns, strict=True)]


def _typed(name: str, cells: list[str]) -> list[Any]:
    given = set(cells) - {""}
    if name not in NAMES and given <= {"True", "False"}:
        return [cell == "True" if cell else None for cell in cells]
    if name not in NAMES and all(map(NUMBER.fullmatch, given)):
        return [_number(cell) if cell else None for cell in cells]
    return [cell or None for cell in _unescaped(cells)]


def _number(cell: str) -> float | None:
    """JSON has no infinity."""
    if cell.removeprefix("-").isdigit():
        return int(cell)
    return float(cell) if math.isfinite(float(cell)) else None


def _unescaped(cells: list[str]) -> list[str]:
    if not any(cell.startswith("'") for cell in cells):
        return cells
    import pyarrow as pa

    from evenhand.tables.escaping import unescape_formulas

    return unescape_formulas(pa.array(cells)).to_pylist()
