"""The one reader and the one writer of tables.

>>> table = read_table(b"Ratings\\nID;Score\\n007;0,5\\n", name="ratings.csv")
>>> table = select_columns(table, ["id", "score"])
>>> table.loc[3, "id"], to_numbers(table["score"], place="ratings.csv").tolist()
('007', [0.5])
"""

from evenhand.folding import fold
from evenhand.tables.reader import decode_text, encoding_notes, read_table
from evenhand.tables.values import (
    fold_series,
    select_columns,
    tidy_cells,
    to_booleans,
    to_numbers,
    unify_spellings,
)
from evenhand.tables.writer import table_bytes, write_table

__all__ = [
    "decode_text",
    "encoding_notes",
    "fold",
    "fold_series",
    "read_table",
    "select_columns",
    "table_bytes",
    "tidy_cells",
    "to_booleans",
    "to_numbers",
    "unify_spellings",
    "write_table",
]
