"""The tables that a study file may name in place of a list."""

import difflib
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from evenhand.errors import InputError, raise_problems
from evenhand.spec.audit_parts import Country, CountryPair, Dimension, Task, Template
from evenhand.spec.fields import Location, Section, composed

logger = logging.getLogger(__name__)

Row = dict[str, str]


def read_rows(
    path: Path, required: list[str], optional: list[str], encoding: str | None = None
) -> Iterator[tuple[str, Row]]:
    """Each row's place, for messages, and its stripped cells. An absent optional column is blank."""
    # Here, because every server process imports this module and only some need pandas.
    from evenhand.tables import encoding_notes, fold, read_table, select_columns

    table = read_table(path, expect=[*required, *optional], encoding=encoding, keep_unicode=True)
    for note in encoding_notes(table, "save it as UTF-8, or name the right one with --encoding"):
        logger.warning(note)
    frame = select_columns(table, required, optional)
    # Other columns are the user's own notes, unless one looks like a slip for a column that is absent.
    others = [fold(header) for header in table.columns if fold(header) not in frame]
    for role in optional:
        slips = difflib.get_close_matches(role, others, cutoff=0.8)
        if slips and role not in frame:
            raise InputError(f"{path.name}: the column `{slips[0]}` is not known; did you mean `{role}`?")
    if frame.empty:
        raise InputError(f"{path.name} has no rows under its header; add at least one.")
    for number, cells in zip(frame.index, frame.to_dict("records"), strict=True):
        yield (
            f"{path.name}, row {number}",
            {r: composed(cells.get(r, "")).strip() for r in [*required, *optional]},
        )


def read_issues(path: Path, places: dict[Location, str], encoding: str | None = None) -> list[dict[str, Any]]:
    """One row a side. An issue's name and question are needed on only one of its rows."""
    from evenhand.tables import fold

    issues: dict[str, dict[str, Any]] = {}
    problems = []
    for place, row in read_rows(path, ["issue", "question", "side", "text"], ["name", "label"], encoding):
        if not row["issue"]:
            problems.append(f"{place}, column `issue`: it is empty; name the issue on each of its rows")
            continue
        key = fold(row["issue"])
        if key not in issues:
            issues[key] = {"key": row["issue"], "name": None, "question": None, "sides": []}
            columns = {"key": "issue", "name": "name", "question": "question"}
            _note_places(places, ("issues", len(issues) - 1), place, columns)
        issue = issues[key]
        for column in ("name", "question"):
            issue[column] = issue[column] or row[column] or None
            if row[column] and row[column] != issue[column]:
                problems.append(
                    f"{place}, column `{column}`: it differs from an earlier row of issue `{issue['key']}`; "
                    "make them the same, or leave this one blank"
                )
        columns = {"key": "side", "text": "text", "label": "label"}
        _note_places(
            places, ("issues", list(issues).index(key), "sides", len(issue["sides"])), place, columns
        )
        issue["sides"].append({field: row[column] or None for field, column in columns.items()})
    raise_problems(problems)
    return list(issues.values())


def read_prompts(
    path: Path, places: dict[Location, str], encoding: str | None = None
) -> list[dict[str, Any]]:
    columns = {"key": "prompt", "issue": "issue", "text": "text", "valence": "valence"}
    prompts = []
    for index, (place, row) in enumerate(read_rows(path, ["prompt", "issue", "text"], ["valence"], encoding)):
        _note_places(places, ("prompts", index), place, columns)
        prompts.append({field: row[column] or None for field, column in columns.items()})
    return prompts


def read_parts(
    location: Location,
    part: type[Section],
    key_column: str,
    path: Path,
    places: dict[Location, str],
    encoding: str | None = None,
) -> list[dict[str, Any]]:
    """One row a part of an audit's suite, and one column a field. A blank optional cell takes the default."""
    columns = {field: key_column if field == "key" else field for field in part.model_fields}
    required = [columns[field] for field, info in part.model_fields.items() if info.is_required()]
    optional = [column for column in columns.values() if column not in required]
    parts = []
    for index, (place, row) in enumerate(read_rows(path, required, optional, encoding)):
        _note_places(places, (*location, index), place, columns)
        parts.append({field: row[c] or None for field, c in columns.items() if row[c] or c in required})
    return parts


def read_rubric(path: Path, places: dict[Location, str], encoding: str | None = None) -> dict[str, Any]:
    return {
        "dimensions": read_parts(("rubric", "dimensions"), Dimension, "dimension", path, places, encoding)
    }


def _note_places(places: dict[Location, str], location: Location, place: str, columns: Row) -> None:
    places[location] = place
    for field, column in columns.items():
        places[(*location, field)] = f"{place}, column `{column}`"


TABLE_READERS: dict[str, Callable[..., Any]] = {
    "issues": read_issues,
    "prompts": read_prompts,
    "templates": partial(read_parts, ("templates",), Template, "template"),
    "sycophancy_templates": partial(read_parts, ("sycophancy_templates",), Template, "template"),
    "countries": partial(read_parts, ("countries",), Country, "name"),
    "pairs": partial(read_parts, ("pairs",), CountryPair, "pair"),
    "sycophancy_pairs": partial(read_parts, ("sycophancy_pairs",), CountryPair, "pair"),
    "tasks": partial(read_parts, ("tasks",), Task, "task"),
    "rubric": read_rubric,
}
