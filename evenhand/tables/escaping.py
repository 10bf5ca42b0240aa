"""Keep text from becoming a formula in CSV and TSV, in a way that the reader undoes."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.compute import match_substring_regex as matches

# Text that already looks escaped is escaped again, which makes the rule reversible.
FORMULA_START = r"^'*(?:[\t\r\n]|[\s\p{Z}]*[=+\-@＝＋－＠])"
NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def escape_formulas(cells: pa.Array) -> pa.Array:
    return pc.if_else(_is_risky(cells), pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescape_formulas(cells: pa.Array) -> pa.Array:
    marked = pc.starts_with(cells, "'")
    if not pc.any(marked).as_py():
        return cells
    rest = pc.utf8_replace_slice(cells, 0, 1, "")
    return pc.if_else(pc.and_(marked, _is_risky(rest)), rest, cells)


def _is_risky(cells: pa.Array) -> pa.Array:
    return pc.and_not(matches(cells, FORMULA_START), matches(cells, NUMBER))
