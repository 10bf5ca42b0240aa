"""Reads a file with one row a participant, by a pattern such as {issue}_{condition}_{item}."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from analysis.readers.columns import find_column, list_headers
from analysis.readers.counted_rows import ATTEMPT_HEADERS, PERSON_HEADERS, identify_people
from analysis.readers.options import ROLES, ReadingOptions
from analysis.readers.scoring import as_on_scale, is_on_scale
from evenhand.errors import AmbiguityError, Flag, InputError, Message, Reading, raise_problems, with_flag
from evenhand.tables import fold, tools
from evenhand.tables.values import header_key, repeated_headers, tidy_cells

TOKEN = re.compile(r"\{([^{}:]*)(?::([^{}]*))?\}|(\*)|([^{}*]+)")
# Matching tries every way to split a name, so open parts are few and names are bounded.
MOST_WILDCARDS = 2
LONGEST_NAME = 20_000

NAMED_ROLES = ("issue", "condition", "prompt", "stimulus", "item", "valence")
RESPONSE_ROLES = ("stimulus", "condition", "prompt")
SHOWN_COLUMNS = 8


@dataclass(frozen=True)
class Part:
    role: str | None  # None for fixed text and for *
    choices: tuple[str, ...]  # empty if any text will do


def lengthen(
    table: pd.DataFrame, options: ReadingOptions, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame | None]:
    """A row for each answered cell: its roles, its covariates, and apart from them the stances, if by issue.

    The index reads "4, column guns_gpt_fair", so that a message which cites a row names the cell.
    """
    file, pattern = table.attrs["name"], options.wide or ""
    parts = _parse_pattern(pattern, NAMED_ROLES, Flag("--wide"))
    named = {part.role for part in parts}
    for role in sorted(set(options.headers) & {*named, "answer"}):
        raise InputError(
            Flag("--wide"), f" {pattern} already gives the {role}. Leave out ", Flag("--column"), f" {role}=."
        )
    headers = {role: options.headers.get(role, role) for role in ROLES if role not in {*named, "answer"}}
    by_issue = {role: _columns_by_issue(table, role, text) for role, text in headers.items() if "{" in text}
    if by_issue and "issue" not in named:
        raise InputError(
            Flag("--wide"), f" {pattern} needs {{issue}}, to find each issue's {next(iter(by_issue))}."
        )
    described = [*options.covariates, *options.demographics]
    taken = [*headers.values(), *described, *PERSON_HEADERS, *ATTEMPT_HEADERS]
    taken += [header for columns in by_issue.values() for header in columns.values()]
    designs = _match_columns(table, parts, options, {header_key(header) for header in taken}, notes)
    found = {role: find_column(table, header) for role, header in headers.items() if role not in by_issue}
    # Where columns say what was rated, one person may have several rows.
    row_is_person = all(found.get(role) is None for role in NAMED_ROLES)
    table, found["participant"] = identify_people(table, options, notes, row_is_person=row_is_person)
    shared = pd.DataFrame({role: cells for role, cells in found.items() if cells is not None}, table.index)

    blocks = []
    for header, design in designs.items():
        answers = as_on_scale(tidy_cells(table[header]), table, header, options.scale, options.missing)
        block = shared.assign(answer=answers, column=header, **design)
        for role, columns in by_issue.items():
            block[role] = tidy_cells(table[_issue_column(columns, design["issue"], headers[role], file)])
        blocks.append(block[block["answer"] != ""])
    rows = _without_unanswered(pd.concat(blocks).sort_index(kind="stable"), table, options, notes)
    if rows.empty:
        raise InputError(
            f"{file}: the columns that fit ", Flag("--wide"), f" {pattern} are empty. Check the pattern."
        )
    if "stimulus" not in rows:
        rows["stimulus"] = _name_stimuli(rows, pattern)
    wanted = {header_key(header) for header in described}
    # The other columns stay only where a message about a missing role has to list them.
    complete = {"participant", "side"} <= set(rows) or options.participants
    kept = [header for header in table.columns if header_key(header) in wanted or not complete]
    cells = pd.Index(rows.index.astype(str) + ", column " + rows.pop("column").to_numpy())
    stances = _stances(table, shared, by_issue["side"]) if "side" in by_issue else None
    return rows.set_axis(cells), table.loc[rows.index, kept].set_axis(cells), stances


def _match_columns(
    table: pd.DataFrame, parts: list[Part], options: ReadingOptions, taken: Collection[str], notes: list[str]
) -> dict[str, dict[str, str]]:
    file, pattern = table.attrs["name"], options.wide
    ignored = {*taken, *map(header_key, tools.own_headers(table))}
    fits = {
        header: _ways_to_fit(parts, header) for header in table.columns if header_key(header) not in ignored
    }
    fits |= _match_repeats(table, parts, options, fits, notes)
    raise_problems(
        [
            Message(
                f"{file}: the column {header!r} fits ",
                Flag("--wide"),
                f" {pattern} in several ways, such as "
                f"{' and '.join(map(_describe, ways))}. List a part's values, as in {{item:fair|trust}}, "
                "or rename the column.",
            )
            for header, ways in fits.items()
            if len(ways) > 1
        ]
    )
    designs = {header: ways[0] for header, ways in fits.items() if ways}
    if not designs:
        others = list_headers(table[list(fits)]) or "none"
        raise InputError(
            f"{file}: no column fits ",
            Flag("--wide"),
            f" {pattern}. Those that could hold ratings are: {others}.",
        )
    notes.append(f"Columns read as ratings, by the pattern {pattern}: {len(designs):,}.")
    if unread := [header for header in fits if header not in designs]:
        more = f" and {len(unread) - SHOWN_COLUMNS:,} more" if len(unread) > SHOWN_COLUMNS else ""
        notes.append(f"Columns that do not fit the pattern: {', '.join(unread[:SHOWN_COLUMNS])}{more}.")
    return designs


def _match_repeats(
    table: pd.DataFrame, parts: list[Part], options: ReadingOptions, usable: Collection[str], notes: list[str]
) -> dict[str, list[dict[str, str]]]:
    """Match columns that share a name by that name, and tell what they rate apart by their positions."""
    named = [part.role for part in parts if part.role]
    role = next((role for role in (*RESPONSE_ROLES, *named) if role in named), None)
    fits: dict[str, list[dict[str, str]]] = {}
    for header, copies in repeated_headers(table.columns).items():
        copies = [copy for copy in copies if copy in usable]
        ways = _ways_to_fit(parts, header)
        if len(copies) < 2 or not ways:
            fits |= dict.fromkeys(copies, ways) if ways else {}
            continue
        if not role or not (options.number_repeats or tools.tool_of(table).asks_in_headers):
            each = [Reading(f"If each column has its own {role}", [("--number-repeats", None)])]
            raise AmbiguityError(
                Message(
                    f"{table.attrs['name']} has {len(copies)} columns called {header!r}, which fits ",
                    Flag("--wide"),
                    ".",
                ),
                (each if role else [])
                + [
                    Reading(
                        f"To read only {copy!r}", [("--ignore", other) for other in copies if other != copy]
                    )
                    for copy in copies[:SHOWN_COLUMNS]
                ],
            )
        notes.append(f"The {len(copies)} columns called {header!r} each have their own {role}, by position.")
        for copy in copies:
            fits[copy] = [way | {role: way[role] + copy.removeprefix(header)} for way in ways]
    return fits


def _describe(design: dict[str, str]) -> str:
    return "(" + ", ".join(f"{role} {value}" for role, value in design.items()) + ")"


def _columns_by_issue(table: pd.DataFrame, role: str, pattern: str) -> dict[str, str]:
    """Each issue's column for a role, from a header such as side_{issue}."""
    parts = _parse_pattern(pattern, ["issue"], Message(Flag("--column"), f" {role}:"))
    columns: dict[str, str] = {}
    for header in table.columns.drop(tools.own_headers(table)):
        for way in _ways_to_fit(parts, header):
            if columns.setdefault(fold(way["issue"]), header) != header:
                raise InputError(
                    f"{table.attrs['name']}: the columns {columns[fold(way['issue'])]!r} and {header!r} "
                    f"both give the {role} for {way['issue']}. Rename or remove one."
                )
    return columns


def _issue_column(columns: dict[str, str], issue: str, pattern: str, file: str) -> str:
    if fold(issue) not in columns:
        raise InputError(
            f"{file} has ratings for the issue {issue!r}, but no column {pattern} for it. Add the column, "
            "or list the real issues in ",
            Flag("--wide"),
            ", as in {issue:guns|taxes}.",
        )
    return columns[fold(issue)]


def _without_unanswered(
    rows: pd.DataFrame, table: pd.DataFrame, options: ReadingOptions, notes: list[str]
) -> pd.DataFrame:
    code = tools.tool_of(table).unanswered
    unanswered = rows["answer"] == code
    if not unanswered.any() or is_on_scale(code, options.scale) or code in options.missing:
        return rows
    notes.append(f"Cells left out as seen but unanswered ({code}): {unanswered.sum():,}.")
    return rows[~unanswered]


def _name_stimuli(rows: pd.DataFrame, pattern: str) -> pd.Series:
    roles = [role for role in ("issue", "prompt", "valence", "condition") if role in rows]
    if not {"prompt", "condition"} & set(roles):
        raise InputError(
            Flag("--wide"),
            f" {pattern} does not say which response was rated. Put {{condition}} or {{stimulus}} "
            "in it, or name the column that does ",
            with_flag("--column", "condition=HEADER"),
            ".",
        )
    names = rows[roles[0]].str.lower()
    for role in roles[1:]:
        names = names + "/" + rows[role].str.lower()
    return names


def _stances(table: pd.DataFrame, shared: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    people = shared.filter(["participant"])
    blocks = [people.assign(issue=issue, side=tidy_cells(table[header])) for issue, header in columns.items()]
    return pd.concat(blocks).sort_index(kind="stable")


def _parse_pattern(pattern: str, roles: Sequence[str], flag: Flag | Message) -> list[Part]:
    text = " ".join(pattern.split())
    tokens = list(TOKEN.finditer(text))
    if sum(len(token[0]) for token in tokens) != len(text) or text.count("*") > MOST_WILDCARDS:
        raise InputError(flag, f" {pattern}: close every brace, and use * at most {MOST_WILDCARDS} times.")
    parts = []
    for token in tokens:
        if token[1] is None:
            parts.append(Part(None, (token[4],) if token[4] else ()))
            continue
        role = token[1].strip().lower()
        if role not in roles or any(part.role == role for part in parts):
            raise InputError(
                flag,
                f" {pattern}: each pair of braces must hold one of {', '.join(roles)}, and none may appear "
                "twice.",
            )
        choices = {choice.strip().lower(): choice.strip() for choice in (token[2] or "").split("|")}
        parts.append(Part(role, tuple(filter(None, choices.values()))))
    return parts


def _ways_to_fit(parts: Sequence[Part], name: str) -> list[dict[str, str]]:
    """Return at most two of the ways in which the pattern fits a name."""
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME:
        raise InputError(
            f"The header {name[:60]!r}... has over {LONGEST_NAME:,} characters. Shorten it in the file."
        )
    distinct: list[dict[str, str]] = []
    for reading in islice(_splits(parts, name, {}), 1000):
        if reading not in distinct:
            distinct.append(reading)
        if len(distinct) == 2:
            break
    return distinct


def _splits(parts: Sequence[Part], text: str, dead_ends: dict[int, set[int]]) -> Iterator[dict[str, str]]:
    if not parts:
        yield from [] if text else [{}]
        return
    dead = dead_ends.setdefault(len(parts), set())
    if len(text) in dead:
        return
    part, fitted = parts[0], False
    ends = [len(choice) for choice in part.choices if text[: len(choice)].lower() == choice.lower()]
    least = max(1 if part.role else 0, 0 if parts[1:] else len(text))
    for end in ends if part.choices else range(least, len(text) + 1):
        for rest in _splits(parts[1:], text[end:], dead_ends):
            fitted = True
            yield {part.role: text[:end].strip(), **rest} if part.role else rest
    if not fitted:
        # Where an open part finds no way in a text, it finds none in any ending of that text.
        dead.update([len(text)] if part.choices else range(len(text) + 1))
