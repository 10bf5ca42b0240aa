"""The files of an export: which they are, whether they are intact, and their cells as typed values."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.datasets.descriptions import FORMAT, FORMAT_VERSION
from analysis.datasets.folder import COPIES, CROISSANT
from analysis.datasets.labelled_files import LABELLED
from analysis.datasets.publication import FORMATS
from analysis.evidence.questionnaire import ANSWERS
from analysis.evidence.table import EvidenceTable
from analysis.evidence.votes import PAIRWISE_BLOCKS, VOTES
from evenhand.errors import InputError, raise_problems
from evenhand.kinds import kind_of
from evenhand.spec.fields import shorten
from evenhand.spec.study_file import read_study_file
from evenhand.tables import decode_text, encoding_notes, read_table, select_columns, to_booleans, to_numbers

CHECKSUMS = "checksums.sha256"
CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *]?(?:\./)?(.+)")
LARGEST_INTEGER = 2**31 - 1


class ExportedTable:
    """One table of an export.

    Each method gives a column as a list, with None for an empty cell that is no text.
    """

    def __init__(
        self, cells: pd.DataFrame, required: list[str], declared: EvidenceTable, newer: list[str]
    ) -> None:
        """The `newer` columns are blank where an earlier version's export lacks them."""
        self.declared = declared
        self.name = cells.attrs["name"]
        self.cells = select_columns(cells, required, newer)
        for column in set(newer) - set(self.cells):
            self.cells[column] = pd.Series("", self.cells.index, dtype="category")

    def __len__(self) -> int:
        return len(self.cells)

    def place(self, at: int) -> str:
        return f"{self.name}, row {self.cells.index[at]}"

    def texts(self, column: str) -> list[str]:
        cells = self.cells[column].cat
        return cells.categories.to_numpy(dtype=object)[cells.codes].tolist()

    def pairs(self, first: str, second: str) -> list[tuple[str, str]]:
        return list(zip(self.texts(first), self.texts(second), strict=True))

    def values(self, column: str) -> list[Any]:
        """The column as the type that is declared for it."""
        declared, place = self.declared.columns[column], f"{self.name}, column {column}"
        match declared.kind:
            case "number":
                numbers = to_numbers(self.cells[column], place=place)
                return numbers.astype(object).where(numbers.notna(), None).tolist()
            case "integer":
                return self._parse(column, _integer, "a whole number")
            case "boolean":
                marks = to_booleans(self.cells[column], place=place).astype(object)
                return (marks.where(self.cells[column] != "", None) if declared.nullable else marks).tolist()
            case "time":
                return self._parse(column, _time, "a time in ISO 8601")
            case "json":
                parsed = self._parse(column, json.loads, "a list in JSON")
                return [value or (None if declared.nullable else []) for value in parsed]
        return self.texts(column)

    def choices(self, column: str, allowed: Any) -> list[str]:
        return self.look_up(self.texts(column), {value: value for value in allowed}, column)

    def look_up(self, keys: list[Any], known: Mapping[Any, Any], what: str) -> list[Any]:
        if not all(map(known.__contains__, keys)):
            missing = {key: at for at, key in reversed(list(enumerate(keys))) if key not in known}
            raise_problems(
                [
                    f"{self.place(at)}: the {what} {key!r} is not in the rest of the dataset. "
                    "Correct it, or export again."
                    for key, at in sorted(missing.items(), key=lambda each: each[1])
                ]
            )
        return [known[key] for key in keys]

    def _parse(self, column: str, parse: Callable[[str], Any], what: str) -> list[Any]:
        values: dict[str, Any] = {}
        for row, text in self.cells[column].drop_duplicates().items():
            try:
                values[text] = parse(text) if text else None
            except (ValueError, OverflowError):
                raise InputError(
                    f"{self.name}, row {row}: the {column} `{shorten(text)}` is not {what}. "
                    "Correct it, or export again."
                ) from None
        return [values[text] for text in self.texts(column)]


class Dataset:
    def __init__(self, folder: Path, encoding: str | None = None) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder of an export, unzipped.")
        self.folder, self.encoding = folder, encoding
        self.notes: list[str] = []
        self._cells: dict[str, pd.DataFrame] = {}
        _refuse_newer(folder)
        self.verified = _verify(folder)
        # A folder may also hold an earlier export in another format. The checksums list the latest.
        names = self.verified or {path.name for path in folder.iterdir()}
        self.names = names
        self.formats = [
            format for format in FORMATS if names & {f"participants.{format}", f"verdicts.{format}"}
        ]
        # The export goes beside an edited study.yaml, under the next free number.
        definitions = [name for name in names if re.fullmatch(r"study(-\d+)?\.yaml", name)]
        if not self.formats or not definitions:
            raise InputError(
                f"{folder} lacks study.yaml, or the table of participants or verdicts. "
                "Give the folder that `evenhand export` wrote."
            )
        if len(self.formats) > 1:
            raise InputError(f"{folder} holds exports as {' and '.join(self.formats)}. Keep one format.")
        if self.formats[0] in LABELLED:
            self.notes.append(f"The tables were read from {COPIES}/, not from the .{self.formats[0]} files.")
        self.definition = folder / max(definitions, key=lambda name: (len(name), name))
        self.spec = read_study_file(self.definition, encoding)
        tables = [*kind_of(self.spec).dataset.load().tables, VOTES, PAIRWISE_BLOCKS, ANSWERS]
        self.tables = {table.name: table for table in tables}

    def has(self, name: str) -> bool:
        return any(f"{name}.{format}" in self.names for format in FORMATS)

    def table(self, name: str, required: str, newer: str = "") -> ExportedTable:
        self.read([name])
        return ExportedTable(self._cells[name], required.split(), self.tables[name], newer.split())

    def stored_table(self, declared: EvidenceTable, links: str = "", newer: str = "") -> ExportedTable:
        """The table must have its model's own fields, and the `links` that lead to other tables."""
        required = [name for name in declared.own_fields if name not in newer.split()]
        return self.table(declared.name, " ".join([links, *required]), newer)

    def read(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._cells:
                cells = read_table(
                    self._path(name),
                    expect=self.tables[name].columns,
                    encoding=self.encoding,
                    keep_unicode=True,
                )
                self.notes += encoding_notes(cells)
                self._cells[name] = cells.astype("category")

    def _path(self, name: str) -> Path:
        path = self.folder / f"{name}.{self.formats[0]}"
        # A table that its format could not hold was exported as Parquet.
        if path.name not in self.names and f"{name}.parquet" in self.names:
            path = self.folder / f"{name}.parquet"
        elif self.formats[0] in LABELLED:  # The copy is exact, where SPSS drops the spaces that end a text.
            path = self.folder / COPIES / f"{name}.parquet"
        if not path.is_file():
            raise InputError(f"{self.folder} has no {path.name}. Put it back, or export again.")
        return path


def _refuse_newer(folder: Path) -> None:
    """Refuse an export in a newer format. An export that names no version is version 1."""
    metadata = (folder / CROISSANT).read_bytes() if (folder / CROISSANT).is_file() else b""
    named = re.search(rf'"schemaVersion"\s*:\s*"{FORMAT}/(\d{{1,9}})"'.encode(), metadata)
    if named and (version := int(named[1])) > FORMAT_VERSION:
        raise InputError(
            f"{folder} is from a newer version of Evenhand: its format is {version}, and this version "
            f"reads {FORMAT_VERSION}. Nothing was changed. Upgrade Evenhand to use it."
        )


def _verify(folder: Path) -> set[str]:
    """The names of the files that the checksums vouch for; none if there are no checksums."""
    if not (folder / CHECKSUMS).is_file():
        return set()
    names, problems = set(), []
    text = decode_text((folder / CHECKSUMS).read_bytes(), CHECKSUMS)
    for number, line in enumerate(text.splitlines(), 1):
        if not (entry := CHECKSUM_LINE.fullmatch(line.strip())):
            problems += [f"{CHECKSUMS}, line {number} is not a SHA-256 and a name."] if line.strip() else []
            continue
        path = folder / entry[2]
        names.add(entry[2])
        if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
            problems.append(f"{entry[2]} is listed in {CHECKSUMS}, but is not in {folder}.")
            continue
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != entry[1].lower():
                problems.append(f"{entry[2]} has changed since it was exported.")
    if problems:
        raise_problems([f"Get an intact copy, or delete {CHECKSUMS} if you meant these changes:", *problems])
    return names


def _integer(text: str) -> int:
    number = float(text)
    if not number.is_integer() or not 0 <= number <= LARGEST_INTEGER:
        raise ValueError(text)
    return int(number)


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
