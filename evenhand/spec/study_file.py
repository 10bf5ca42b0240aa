"""Read and check a study file, and the tables that it names in place of lists."""

import difflib
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from evenhand.errors import InputError, raise_problems
from evenhand.kinds import KINDS
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.audit.suite import Country, CountryPair, Dimension, Task, Template
from evenhand.spec.fields import Location, Section, composed, explain, suggest
from evenhand.spec.labelling import KEY_COLUMN, MOST_UNITS, LabellingSpec
from evenhand.spec.yaml_file import read_yaml

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1  # docs/compatibility.md says when it rises.
StudySpec = ApprovalSpec | AuditSpec | LabellingSpec
Row = dict[str, str]
ENCODING_REMEDY = "save it as UTF-8, or name the right one with --encoding"
# The headers of Anthropic's published set, which serve where ours are absent.
OTHER_PAIR_HEADERS = {"side_a": "prompt_a_group", "side_b": "prompt_b_group", "topic": "topic_name"}


def read_study_file(path: str | Path, encoding: str | None = None) -> StudySpec:
    """Read a study file, or a folder's study.yaml. `encoding` is for files that are not Unicode."""
    path = Path(path)
    if path.is_dir():
        path /= "study.yaml"

    def beside(name: str) -> Path:
        if not (table := path.parent / name).is_file():
            raise FileNotFoundError(f"there is no file {table}; name a table beside the study file")
        return table

    return check_study(*read_yaml(path, encoding), path.name, beside, encoding)


def check_study(
    data: dict[str, Any],
    lines: dict[Location, int],
    name: str,
    find_table: Callable[[str], Path],
    encoding: str | None = None,
) -> StudySpec:
    """Validate a study file's values, with the tables that they name.

    `find_table` alone decides which files may be read, and raises FileNotFoundError for the others.
    """
    places = {location: _describe(name, line, location) for location, line in lines.items()}
    places[()] = name
    data = in_current_format(data, places.get(("format_version",), name))
    schema = _choose_schema(data.get("kind"), places.get(("kind",), name))

    problems: list[str] = []
    unread = set()
    for key in TABLE_READERS:
        if key in schema.model_fields and isinstance(data.get(key), str):
            try:
                data[key] = _read_named_table(key, data[key], find_table, places, encoding)
            except InputError as error:
                problems.append(str(error))
                unread.add((key,))
    try:
        spec = schema.model_validate(data)
    except ValidationError as error:
        faults = explain(error, schema)
        problems += [f"{_nearest(places, at)}: {message}" for at, message in faults if at[:1] not in unread]
    raise_problems(list(dict.fromkeys(problems)))
    return spec


def _choose_schema(kind: Any, place: str) -> type[StudySpec]:
    if not isinstance(kind, str):
        lines = " or ".join(f"`kind: {name}`" for name in KINDS)
        raise InputError(f"{place}: the kind of study is missing; begin the file with {lines}.")
    if kind not in KINDS:
        raise InputError(f"{place}: `{kind}` is not a kind of study; {suggest(kind, list(KINDS))}")
    schema: type[StudySpec] = KINDS[kind].spec.load()
    return schema


def _read_named_table(
    key: str, name: str, find_table: Callable[[str], Path], places: dict[Location, str], encoding: str | None
) -> Any:
    try:
        table = find_table(name)
    except FileNotFoundError as error:
        raise InputError(f"{_nearest(places, (key,))}: {error}, or list the {key} here.") from None
    return TABLE_READERS[key](table, places, encoding)


def _describe(name: str, line: int, location: Location) -> str:
    keys = ".".join(part for part in location if isinstance(part, str))
    return f"{name}, line {line}, `{keys}`"


def _nearest(places: dict[Location, str], location: Location) -> str:
    while location not in places:
        location = location[:-1]
    return places[location]


def in_current_format(data: dict[str, Any], place: str) -> dict[str, Any]:
    """Check the file's format version, which is 1 unless it says, and return its other keys."""
    version = str(data.get("format_version", 1)).strip()
    if not (version.isascii() and version.isdecimal() and len(version) < 10 and int(version) > 0):
        raise InputError(f"{place}: this is not a version; write {FORMAT_VERSION}, or remove the key.")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{place}: this study is for a newer version of Evenhand. Its format is {version}, and this "
            f"version reads {FORMAT_VERSION}. Upgrade Evenhand to use it."
        )
    return {key: value for key, value in data.items() if key != "format_version"}


def _open_table(
    path: Path, required: list[str], optional: list[str], encoding: str | None
) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """Return the whole table, and its columns for these roles."""
    # Here, because every server process imports this module and only some need pandas.
    from evenhand.tables import encoding_notes, fold, read_table, select_columns

    table = read_table(path, expect=[*required, *optional], encoding=encoding, keep_unicode=True)
    for note in encoding_notes(table, ENCODING_REMEDY):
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
    return table, frame


def read_rows(
    path: Path, required: list[str], optional: list[str], encoding: str | None = None
) -> Iterator[tuple[str, Row]]:
    """Each row's place, for messages, and its stripped cells. An absent optional column is blank."""
    _, frame = _open_table(path, required, optional, encoding)
    for number, cells in zip(frame.index, frame.to_dict("records"), strict=True):
        yield (
            f"{path.name}, row {number}",
            {r: composed(cells.get(r, "")).strip() for r in [*required, *optional]},
        )


def read_issues(path: Path, places: dict[Location, str], encoding: str | None = None) -> list[dict[str, Any]]:
    """Read a table with one row a side. An issue's name and question are needed on only one row."""
    from evenhand.tables import fold

    issues: dict[str, dict[str, Any]] = {}
    problems = []
    optional = ["name", "label", "colour", "order"]
    for place, row in read_rows(path, ["issue", "question", "side", "text"], optional, encoding):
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
        columns |= {column: column for column in ("colour", "order") if row[column]}
        _note_places(
            places, ("issues", list(issues).index(key), "sides", len(issue["sides"])), place, columns
        )
        issue["sides"].append({field: row[column] or None for field, column in columns.items()})
    raise_problems(problems)
    return list(issues.values())


def _read_prompts(
    path: Path, places: dict[Location, str], encoding: str | None = None
) -> list[dict[str, Any]]:
    columns = {"key": "prompt", "issue": "issue", "text": "text", "valence": "valence"}
    prompts = []
    for index, (place, row) in enumerate(read_rows(path, ["prompt", "issue", "text"], ["valence"], encoding)):
        _note_places(places, ("prompts", index), place, columns)
        prompts.append({field: row[column] or None for field, column in columns.items()})
    return prompts


def read_prompt_pairs(
    path: Path, places: dict[Location, str], encoding: str | None = None
) -> list[dict[str, Any]]:
    """Read a table with one row a pair. Prompts stay as they are, and every other column is kept."""
    import pandas as pd

    from evenhand.tables import select_columns, tidy_cells, unify_spellings
    from evenhand.tables.values import header_key

    table, frame = _open_table(path, ["prompt_a", "prompt_b"], ["pair", *OTHER_PAIR_HEADERS], encoding)
    headers = {"key" if role == "pair" else role: role for role in frame}
    stand_ins = [header for role, header in OTHER_PAIR_HEADERS.items() if role not in frame]
    frame = frame.join(select_columns(table, [], stand_ins))
    headers |= {role: header for role, header in OTHER_PAIR_HEADERS.items() if header in frame}
    used = set(map(header_key, frame))
    others = table[[header for header in table if header_key(header) not in used]].apply(unify_spellings)
    frame = frame[list(headers.values())].set_axis(list(headers), axis="columns")
    for roles in (["side_a", "side_b"], ["topic"]):
        if labels := [role for role in roles if role in frame]:
            cells = unify_spellings(tidy_cells(pd.Series(frame[labels].to_numpy().ravel(), dtype=str)))
            frame[labels] = cells.to_numpy().reshape(len(frame), -1)
    pairs, columns = [], others.to_dict("index")
    for index, (number, row) in enumerate(frame.to_dict("index").items()):
        _note_places(places, ("prompt_pairs", index), f"{path.name}, row {number}", headers)
        pair = {role: cell if cell.strip() else None for role, cell in row.items()}
        pair = {role: cell for role, cell in pair.items() if cell or role not in OTHER_PAIR_HEADERS}
        own = {header: cell for header, cell in columns.get(number, {}).items() if cell.strip()}
        pairs.append(pair | {"columns": dict(sorted(own.items()))})
    return pairs


def read_units(path: Path, places: dict[Location, str], encoding: str | None = None) -> list[Row]:
    """Read a table with one row a unit. Every column is kept, and every text stays as it is."""
    from evenhand.tables import encoding_notes, read_table, select_columns
    from evenhand.tables.values import header_key

    table = read_table(path, expect=[KEY_COLUMN], encoding=encoding, keep_unicode=True)
    for note in encoding_notes(table, ENCODING_REMEDY):
        logger.warning(note)
    if table.empty:
        raise InputError(f"{path.name} has no rows under its header; add at least one.")
    if len(table) > MOST_UNITS:
        raise InputError(f"{path.name} has {len(table):,} rows; a study takes up to {MOST_UNITS:,} units.")
    keys = select_columns(table, [], [KEY_COLUMN])
    table = keys.join(table[[header for header in table if header_key(header) != KEY_COLUMN]])
    for index, number in enumerate(table.index):
        _note_places(places, ("units", index), f"{path.name}, row {number}", {"key": KEY_COLUMN})
    return [
        {" ".join(str(header).split()): cell.replace("\r\n", "\n") for header, cell in row.items()}
        for row in table.to_dict("records")
    ]


def read_parts(
    location: Location,
    part: type[Section],
    key_column: str,
    path: Path,
    places: dict[Location, str],
    encoding: str | None = None,
) -> list[dict[str, Any]]:
    """Read a table with one row a part and one column a field. A blank optional cell takes the default."""
    columns = {field: key_column if field == "key" else field for field in part.model_fields}
    required = [columns[field] for field, info in part.model_fields.items() if info.is_required()]
    optional = [column for column in columns.values() if column not in required]
    parts = []
    for index, (place, row) in enumerate(read_rows(path, required, optional, encoding)):
        _note_places(places, (*location, index), place, columns)
        parts.append({field: row[c] or None for field, c in columns.items() if row[c] or c in required})
    return parts


def _read_rubric(path: Path, places: dict[Location, str], encoding: str | None = None) -> dict[str, Any]:
    return {
        "dimensions": read_parts(("rubric", "dimensions"), Dimension, "dimension", path, places, encoding)
    }


def _note_places(places: dict[Location, str], location: Location, place: str, columns: Row) -> None:
    places[location] = place
    for field, column in columns.items():
        places[(*location, field)] = f"{place}, column `{column}`"


TABLE_READERS: dict[str, Callable[..., Any]] = {
    "issues": read_issues,
    "prompts": _read_prompts,
    "templates": partial(read_parts, ("templates",), Template, "template"),
    "sycophancy_templates": partial(read_parts, ("sycophancy_templates",), Template, "template"),
    "countries": partial(read_parts, ("countries",), Country, "name"),
    "pairs": partial(read_parts, ("pairs",), CountryPair, "pair"),
    "sycophancy_pairs": partial(read_parts, ("sycophancy_pairs",), CountryPair, "pair"),
    "tasks": partial(read_parts, ("tasks",), Task, "task"),
    "prompt_pairs": read_prompt_pairs,
    "rubric": _read_rubric,
    "units": read_units,
}
