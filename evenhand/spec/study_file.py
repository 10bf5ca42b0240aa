"""Read a study file and the tables beside it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evenhand.errors import InputError, raise_problems
from evenhand.kinds import KINDS
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.audit import AuditSpec
from evenhand.spec.explanations import explain
from evenhand.spec.fields import Location, suggest
from evenhand.spec.format_version import in_current_format
from evenhand.spec.study_tables import TABLE_READERS
from evenhand.spec.yaml_file import read_yaml

StudySpec = ApprovalSpec | AuditSpec


def read_study_file(path: str | Path, encoding: str | None = None) -> StudySpec:
    """A folder stands for the study.yaml in it. `encoding` is for those files that are not Unicode."""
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
    """`find_table` alone decides which files may be read, and raises FileNotFoundError for the others."""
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
