"""Values inside cells that hold JSON, named by a path such as `annotations.completed_by`."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from evenhand.errors import InputError
from evenhand.tables.cells import cell_text
from evenhand.tables.values import header_key

Path = tuple[str, ...]
LONGEST_PATH = 6


def unnest(table: pd.DataFrame, answer: str, others: Iterable[str] = ()) -> pd.DataFrame:
    """Give a column to each header that is a path, or the end of one. A list on the way gives several rows.

    The answer is followed further in, for as long as there is only one way to go.

    >>> unnest(pd.DataFrame({"response": ['{"Q0": 4}']}), "response")["response"].tolist()
    ['4']
    """
    columns = {header_key(column): column for column in table.columns}
    absent = [header for header in [answer, *others] if header_key(header) not in columns]
    own = answer if answer in table else columns.get(header_key(answer))
    known = nested_paths(table if absent else table[[own]])
    paths = {header: _only(header, found, table) for header in absent if (found := _matches(header, known))}
    if own and _inside((own,), known):
        answer, paths[own] = own, (own,)
    while answer in paths and (inner := _inside(paths[answer], known)):
        paths[answer] = _only(answer, inner, table)
    for column in dict.fromkeys(path[0] for path in paths.values()):
        wanted = {header: path[1:] for header, path in paths.items() if path[0] == column}
        # Label Studio writes one choice as plain text, and several as {"choices": [...]}.
        mixed = len(_inside((column,), known)) == 1
        picked = [
            [dict.fromkeys(wanted, value)] if mixed and isinstance(value, str) else _pick(value, wanted)
            for value in map(parse_cell, table[column])
        ]
        table = table.iloc[[at for at, rows in enumerate(picked) for _ in rows]].copy()
        for header in wanted:
            table[header] = [row[header] for rows in picked for row in rows]
    return table


def parse_cell(cell: str) -> Any:
    """The list or object in a cell, or else its text."""
    try:
        return json.loads(cell) if cell.startswith(("[", "{")) else cell
    except (ValueError, RecursionError):
        return cell


def nested_paths(table: pd.DataFrame) -> list[Path]:
    paths: dict[Path, None] = {}
    for column in table.columns:
        for cell in table[column][table[column].str.match(r"\[?\s*\{")].unique():
            paths.update(dict.fromkeys(_walk(parse_cell(cell), (column,))))
    return list(paths)


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, dict):
            # Label Studio lists the answers to all questions together, and each names its question.
            question = each.get("from_name")
            yield each | {question: each.get("value")} if isinstance(question, str) else each


def _walk(value: Any, path: Path) -> Iterator[Path]:
    for each in _objects(value) if len(path) < LONGEST_PATH else ():
        for key, inner in each.items():
            yield (*path, key)
            yield from _walk(inner, (*path, key))


def _inside(path: Path, known: list[Path]) -> list[Path]:
    return [each for each in known if each[:-1] == path]


def _matches(header: str, known: list[Path]) -> list[Path]:
    """In each column, the shortest paths that end in this header."""
    found = [path for path in known if header_key(".".join(["", *path])).endswith(f".{header_key(header)}")]
    # Label Studio's answers are also under their question's name, which tells questions apart.
    found = [path for path in found if path[-3:-1] != ("result", "value")] or found
    return [path for path in found if not any(p[0] == path[0] and len(p) < len(path) for p in found)]


def _only(header: str, paths: list[Path], table: pd.DataFrame) -> Path:
    if len(paths) > 1:
        raise InputError(
            f"{table.attrs.get('name', 'The table')}: {header!r} could mean several values. "
            f"Name one of these instead: {', '.join('.'.join(path) for path in paths[:40])}."
        )
    return paths[0]


def _pick(value: Any, wanted: dict[str, Path]) -> list[dict[str, str]]:
    """Rows of the values at these paths. Paths through the same list stay in step."""
    here = {header: cell_text(value) for header, path in wanted.items() if not path}
    if not (keys := dict.fromkeys(path[0] for path in wanted.values() if path)):
        return [here]
    found = []
    for each in list(_objects(value)) or [{}]:
        rows = [here]
        for key in keys:
            inner = {header: path[1:] for header, path in wanted.items() if path[:1] == (key,)}
            rows = [row | more for more in _pick(each.get(key), inner) for row in rows]
        found += rows
    return found
