"""Read JSON Lines, which has one object a line, and JSON lists of objects."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from evenhand.errors import InputError
from evenhand.tables import layout, limits
from evenhand.tables.cells import cell_text

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')


def read_jsonl(text: str, name: str) -> layout.Grid:
    records = list(_records(text, name))
    header = list({key: None for _, record in records for key in record})
    limits.check(name, rows=len(records), columns=len(header))
    rows = ([record.get(key, "") for key in header] for _, record in records)
    numbers = lines if len(lines := dict(records)) == len(records) else range(1, len(records) + 1)
    return layout.collect(header, zip(numbers, rows, strict=True), name)


def _records(text: str, name: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each object, with the line on which it begins."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, start, end, stop, filled = 1, 0, 0, len(text), re.compile(r"[^\s,]")
    if re.match(r"\s*\[", text) and text.rstrip().endswith("]"):
        end, stop = text.index("[") + 1, text.rindex("]")
    while found := filled.search(text, end, stop):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            record, end = decoder.raw_decode(text, start)
            if not isinstance(record, dict):
                raise ValueError('this is not a JSON object. Write each row as {"column": "value"}.')
            _check_nesting(record, 1)
            cells = {key: cell_text(value) for key, value in record.items()}
            "".join([*cells, *cells.values()]).encode()  # Fails on half a character.
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}, line {line}: {_explain(error)}") from None
        yield line, cells


def _explain(error: Exception) -> str:
    match error:
        case json.JSONDecodeError():
            return f"this is not valid JSON ({error.msg}). Write one whole object on each line."
        case UnicodeEncodeError():
            return "a \\u escape is only half of a character, as when an emoji is cut off. Remove it."
        case RecursionError():
            return f"values are nested more than {limits.MAX_NESTING} deep. Flatten them."
    return str(error)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common()[0][0]!r} appears twice.")
    return record


def _check_nesting(container: dict | list, depth: int) -> None:
    if depth > limits.MAX_NESTING:
        raise RecursionError
    for value in container.values() if isinstance(container, dict) else container:
        if isinstance(value, dict | list):
            _check_nesting(value, depth + 1)
