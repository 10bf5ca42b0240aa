"""The flags that `analyze approval` and `import ratings` share."""

import csv
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from analysis.approval.reading_options import ROLES, ReadingOptions
from evenhand.errors import InputError


def add_reading_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--column", action="append", default=[], metavar="ROLE=HEADER", help="a role's column; repeatable")
    add("--scale", type=comma_list, metavar="A,B", help="the answers from least to most approving")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="ANSWER",
        help="an answer that means no answer, such as Don't know; repeatable",
    )
    add("--sides", type=comma_list, metavar="A,B", help="which sides, in order (default: all, sorted)")
    add("--reverse", action="append", default=[], metavar="ITEM", help="an item to reverse; repeatable")
    add("--primary", metavar="ITEM", help="the item that leads the report (default: all)")
    for flag, text in [
        ("--participants", "joined by participant; gives demographics, and maybe the side"),
        ("--prompts", "joined by prompt; may give the valence and the issue"),
        ("--stimuli", "joined by stimulus; gives the responses' text, and maybe their condition"),
        ("--feedback", "free text: participant, stimulus, text"),
    ]:
        add(flag, type=Path, metavar="FILE", help=text)
    add(
        "--covariate",
        action="append",
        default=[],
        dest="covariates",
        metavar="HEADER",
        help="a column of the ratings or the participants that enters the regression; repeatable",
    )
    add_demographic_flag(parser)
    add("--sheet", metavar="NAME", help="the workbook's sheet that holds the ratings")
    add("--wide", metavar="PATTERN", help="one row a participant, in columns like {issue}_{condition}_{item}")
    add("--keep-unfinished", action="store_true", help="count a Qualtrics export's unfinished responses")
    add("--pool", action="store_true", help="pool issues even if the sides are labels like for and against")
    add("--simulated", action="store_true", help="mark the report and the tables as simulated")
    add(
        "--source",
        choices=["real", "pilot", "simulated"],
        help="whose rows of an Evenhand export (default: real; simulated if none are real)",
    )


def add_demographic_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--demographic",
        action="append",
        default=[],
        dest="demographics",
        metavar="HEADER",
        help="a column that the report describes, without entering the regression; repeatable",
    )


def reading_options(options: Mapping[str, Any]) -> ReadingOptions:
    names = {field.name for field in fields(ReadingOptions)} - {"headers", "questions"}
    flags = {name: options[name] for name in names}
    return ReadingOptions(parse_headers(options["column"], ROLES), **flags)


def comma_list(text: str) -> list[str]:
    """Values between commas; one that holds a comma goes in double quotes."""
    values = next(csv.reader([" ".join(text.split())], skipinitialspace=True), [])
    if len(values) < 2 or not all(value.strip() for value in values):
        raise ArgumentTypeError(f"give two or more values with commas between them, not {text!r}")
    return [value.strip() for value in values]


def parse_headers(pairs: list[str], roles: tuple[str, ...]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for pair in pairs:
        role, _, header = (part.strip() for part in pair.partition("="))
        if role.lower() not in roles or not header:
            raise InputError(f"--column {pair}: write ROLE=HEADER, where ROLE is one of: {', '.join(roles)}.")
        if headers.setdefault(role.lower(), header) != header:
            raise InputError(f"--column names two headers for the {role}. Keep one.")
    return headers
