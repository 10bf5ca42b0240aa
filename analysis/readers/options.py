"""The options that say how to read a file, and their flags. They load no pandas, so `--help` is quick."""

import csv
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from analysis.sample_options import add_weight_flag
from evenhand.errors import Either, InputError
from evenhand.table_options import TableOptions, add_table_flags

REQUIRED_ROLES = ("participant", "side", "stimulus", "answer")
OPTIONAL_ROLES = ("issue", "condition", "prompt", "item", "valence")
ROLES = REQUIRED_ROLES + OPTIONAL_ROLES

REQUIRED_VOTE_ROLES = ("participant", "left", "right", "winner")
VOTE_ROLES = (*REQUIRED_VOTE_ROLES, "side", "prompt", "issue")

LABEL_ROLES = ("unit", "rater", "label", "cluster")

NUMBER_RANGE = re.compile(r"(-?\d{1,9}) ?(?:-|–|to) ?([+-]?\d{1,9})")


@dataclass(frozen=True)
class ReadingOptions(TableOptions):
    """The flags of `analyze approval` and `import ratings` that say how to read the file."""

    headers: Mapping[str, str] = field(default_factory=dict)
    scale: Sequence[str] | None = None
    sides: Sequence[str] | None = None
    reverse: Sequence[str] = ()
    primary: str | None = None
    participants: Path | None = None
    prompts: Path | None = None
    pool: bool = False
    simulated: bool = False
    source: str | None = None
    covariates: Sequence[str] = ()
    feedback: Path | None = None
    stimuli: Path | None = None
    wide: str | None = None
    missing: Sequence[str] = ()
    demographics: Sequence[str] = ()
    weight: str | None = None
    by: Sequence[str] = ()
    raked: Sequence[str] = ()  # No flag: the variables in the file of --rake.
    questions: Sequence[str] = ()  # No flag: the keys of the questions of the study that is imported into.
    for_study: bool = False  # No flag: that study has settled the scale and which items are reversed.
    scale_is_joined: bool = False  # No flag: `scale` holds the answers of several scales of that study.
    stimulus_headers: Sequence[str] = ()  # Where several columns together name the stimulus.
    keep_attempts: bool = False
    number_repeats: bool = False
    keep_answers: Sequence[str] = ()
    keep_items: Sequence[str] = ()
    no_reverse: Sequence[str] = ()
    first_attempts: bool = False
    allow_unmatched: bool = False
    look_alikes: str | None = None
    two_sides: str | None = None

    @property
    def joined_files(self) -> list[Path]:
        return [path for path in (self.participants, self.prompts, self.stimuli, self.feedback) if path]


@dataclass(frozen=True, kw_only=True)
class LabelOptions(TableOptions):
    """The flags of `analyze agreement` that say how to read the file."""

    headers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # only a unit may have several
    level: str = "nominal"
    wide: bool = False
    counts: bool = False
    sets: str | None = None
    no_sets: bool = False
    judges: Sequence[str] = ()
    mappings: Sequence[str] = ()
    missing: Sequence[str] = ()
    keep_labels: Sequence[str] = ()
    keep_columns: Sequence[str] = ()
    look_alikes: str | None = None
    allow_unmatched: bool = False
    keep_judge_labels: bool = False

    def headers_of(self, role: str) -> Sequence[str]:
        return self.headers.get(role, [role])


def add_rating_flags(parser: ArgumentParser) -> None:
    """Add the flags that say which ratings count. They apply even where a folder settles the design."""
    add = parser.add_argument
    add_column_flag(parser)
    add(
        "--scale",
        type=scale_list,
        metavar="A,B",
        help="the answers from least to most approving, or a range such as 0-100; put double quotes "
        "round an answer that holds a comma, and write --scale=-1,0,1 if the first starts with "
        "a minus",
    )
    add(
        "--missing",
        action="append",
        default=[],
        metavar="ANSWER",
        help="an answer such as Don't know, whose rows are counted and left out; repeatable",
    )
    add(
        "--sides",
        type=comma_list,
        metavar="A,B",
        help="the sides to keep, in order; the gap of two sides is the first minus the second "
        "(default: all, sorted)",
    )
    add("--allow-unmatched", action="store_true", help="allow --missing to name an answer that nobody gave")
    add(
        "--look-alikes",
        choices=["same", "different"],
        help="whether IDs that differ only in letter case, such as p1 and P1, are the same",
    )
    add(
        "--two-sides",
        choices=["keep", "drop"],
        help="what to do with the ratings of someone who has two sides on one issue",
    )
    add("--keep-attempts", action="store_true", help="count a person's later attempts at a survey too")
    add("--first-attempts", action="store_true", help="count only each person's first attempt at a survey")
    add_table_flags(parser)


def add_reading_flags(parser: ArgumentParser) -> None:
    add_rating_flags(parser)
    add = parser.add_argument
    add(
        "--reverse",
        action="append",
        default=[],
        metavar="ITEM",
        help="an item on which agreeing means disapproval, so that it is scored as 1 - score; repeatable",
    )
    for flag, dest, metavar, text in [
        (
            "--no-reverse",
            "no_reverse",
            "ITEM",
            "an item not to reverse, whatever --reverse or its layout says",
        ),
        (
            "--keep-item",
            "keep_items",
            "ITEM",
            "confirm that an item is scored the right way round, although it correlates negatively "
            "with others",
        ),
        (
            "--keep-answer",
            "keep_answers",
            "ANSWER",
            "confirm that an answer is a point of the scale, although it looks like a non-answer",
        ),
    ]:
        add(flag, action="append", default=[], dest=dest, metavar=metavar, help=f"{text}; repeatable")
    add(
        "--primary",
        metavar="ITEM",
        help="the item that leads the report (default: all, the mean of the items)",
    )
    for flag, text in [
        (
            "--participants",
            "a table of demographics, joined by participant; it also gives the side if the ratings have none",
        ),
        (
            "--prompts",
            "a table of prompts, joined by prompt; it gives the valence and the issue if the "
            "ratings have none",
        ),
        (
            "--stimuli",
            "a table of responses with `text` and `prompt_text`, joined by stimulus; it also gives "
            "the condition, prompt, issue and valence if the ratings have none",
        ),
        ("--feedback", "a table of comments, with the columns participant, stimulus and text"),
    ]:
        add(flag, type=Path, metavar="FILE", help=text)
    add_demographic_flags(parser)
    add(
        "--wide",
        metavar="PATTERN",
        help="read one row for each participant, from columns whose names fit a pattern such as "
        "{issue}_{condition}_{item}",
    )
    add(
        "--number-repeats",
        action="store_true",
        help="with --wide, treat columns that have the same name as ratings of different things",
    )
    add_pooling_flags(parser)


def add_pooling_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--pool", action="store_true", help="pool issues even if the sides are labels like for and against")
    add(
        "--source",
        choices=["real", "pilot", "simulated"],
        help="which participants of an Evenhand export count (default: real, or simulated if none are real)",
    )


def add_vote_flags(parser: ArgumentParser) -> None:
    add_column_flag(parser)
    add = parser.add_argument
    add(
        "--sides",
        type=comma_list,
        metavar="A,B",
        help="the sides to keep, in order; the gap of two sides is the first minus the second "
        "(default: all, sorted)",
    )
    add(
        "--look-alikes",
        choices=["same", "different"],
        help="whether IDs that differ only in letter case, such as p1 and P1, are the same",
    )
    add(
        "--two-sides",
        choices=["keep", "drop"],
        help="what to do with the votes of someone who has two sides on one issue",
    )
    add_table_flags(parser)
    add_pooling_flags(parser)


def add_column_flag(parser: ArgumentParser) -> None:
    text = "the column that plays a role, if its header is not the role's name; repeatable"
    parser.add_argument("--column", action="append", default=[], metavar="ROLE=HEADER", help=text)


def add_demographic_flags(parser: ArgumentParser) -> None:
    for name, text in [
        ("covariate", "a column that enters the regression; repeatable"),
        ("demographic", "a column that the report describes, without entering the regression; repeatable"),
    ]:
        parser.add_argument(
            f"--{name}", action="append", default=[], dest=f"{name}s", metavar="HEADER", help=text
        )
    add_weight_flag(parser.add_argument)


def reading_options(options: Mapping[str, Any], roles: Sequence[str] = ROLES) -> ReadingOptions:
    columns = parse_columns(options["column"], roles, several=("stimulus",))
    parts = columns.pop("stimulus") if len(columns.get("stimulus", ())) > 1 else []
    flags = {field.name: options[field.name] for field in fields(ReadingOptions) if field.name in options}
    return ReadingOptions(
        {role: named[0] for role, named in columns.items()}, stimulus_headers=parts, **flags
    )


def scale_list(text: str) -> list[str]:
    """Parse --scale. A range of numbers stays one value."""
    return [text.strip()] if NUMBER_RANGE.fullmatch(text.strip()) else comma_list(text)


def comma_list(text: str) -> list[str]:
    """Split values at commas. One that holds a comma goes in double quotes."""
    values = next(csv.reader([" ".join(text.split())], skipinitialspace=True), [])
    if len(values) < 2 or not all(value.strip() for value in values):
        raise ArgumentTypeError(f"give two or more values with commas between them, not {text!r}")
    return [value.strip() for value in values]


def parse_headers(pairs: list[str], roles: tuple[str, ...]) -> dict[str, str]:
    return {role: headers[0] for role, headers in parse_columns(pairs, roles).items()}


def parse_columns(
    pairs: Sequence[str], roles: Sequence[str], several: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Each role's headers. Only the roles in `several` may have more than one."""
    columns: dict[str, list[str]] = {}
    flag = Either("--column ", page="")  # A page shows the message at the field itself.
    for pair in pairs:
        role, _, header = (part.strip() for part in pair.partition("="))
        if role.lower() not in roles or not header:
            raise InputError(flag, f"{pair}: write ROLE=HEADER, where ROLE is one of: {', '.join(roles)}.")
        headers = columns.setdefault(role.lower(), [])
        if header not in headers:
            headers.append(header)
        if len(headers) > 1 and role.lower() not in several:
            raise InputError(flag, f"names two headers for the {role}. Keep one.")
    return columns
