"""The flags of every command that reads a table. Apart from the reading, so that `--help` loads no pandas."""

from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    encoding: str | None = None
    where: Sequence[str] = ()
    ignore: Sequence[str] = ()
    sheet: str | None = None
    keep_unfinished: bool = False
    keep_rejected: bool = False
    keep_unicode: bool = False  # No flag: the file is one of several, so `encoding` only replaces a guess.


NO_OPTIONS = TableOptions()


def add_encoding_flag(parser: ArgumentParser) -> None:
    text = "the encoding of a text file that is not Unicode, such as cp1254; needed only if it is unclear"
    parser.add_argument("--encoding", metavar="NAME", help=text)


def add_table_flags(parser: ArgumentParser, *, statuses: bool = True) -> None:
    add_encoding_flag(parser)
    add = parser.add_argument
    for flag, metavar, text in [
        (
            "--where",
            "HEADER=VALUE",
            "read only the rows with this value, in any letter case; values for one header are "
            "alternatives, and every header must match",
        ),
        ("--ignore", "HEADER", "a column to leave out"),
    ]:
        add(flag, action="append", default=[], metavar=metavar, help=f"{text}; repeatable")
    add("--sheet", metavar="NAME", help="the workbook's sheet that holds the table")
    if statuses:
        add("--keep-unfinished", action="store_true", help="count unfinished, returned and timed-out work")
        add("--keep-rejected", action="store_true", help="count work that was rejected on Prolific or MTurk")


def table_options(parsed: Mapping[str, Any]) -> TableOptions:
    names = [field.name for field in fields(TableOptions)]
    return TableOptions(**{name: parsed[name] for name in names if name in parsed})
