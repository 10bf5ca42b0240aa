"""Open a user's table as every command does: only the rows and columns that count, with notes on the rest."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from evenhand.errors import AmbiguityError, Flag, InputError, Message, Reading
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import tools
from evenhand.tables.columns import header_key, repeated_headers, select_columns
from evenhand.tables.reader import encoding_notes, read_table
from evenhand.tables.values import fold_series

WHERE = Flag("--where")


def open_table(
    source: str | Path | bytes,
    options: TableOptions = NO_OPTIONS,
    *,
    expect: Iterable[str] = (),
    every_row: bool = False,
    ignore_may_miss: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """`every_row` keeps what the tool marks as no response. `attrs["ignored"]` has the names that matched."""
    opening = {option: getattr(options, option) for option in ("sheet", "encoding", "keep_unicode")}
    table = read_table(source, expect=expect, **opening)
    name = table.attrs["name"]
    notes = [f"Rows read from {name}: {len(table):,}.", *encoding_notes(table)]
    if options.where:
        chosen = _choose_rows(table, options.where)
        notes.append(Message(f"Rows of {name} left out by ", WHERE, f": {(~chosen).sum():,}."))
        table = table[chosen]
    if not every_row:
        table = keep_responses(table, tools.find_reasons(table), options, notes)
    repeats = repeated_headers(table.columns)
    groups = {header: [header] for header in table.columns} | repeats
    ignored = {}
    for wanted in options.ignore:
        alike = [header for key in groups if header_key(key) == header_key(wanted) for header in groups[key]]
        if headers := groups.get(wanted, alike):
            ignored[wanted] = headers
        elif not ignore_may_miss:
            raise InputError(Flag("--ignore"), f": {name} has no column {wanted!r}. Check its spelling.")
    table = table.drop(columns=[header for headers in ignored.values() for header in headers])
    left = {header: [copy for copy in copies if copy in table] for header, copies in repeats.items()}
    table = table.rename(columns={copies[0]: header for header, copies in left.items() if len(copies) == 1})
    table.attrs["ignored"] = list(ignored)
    return table, notes


def kept_reasons(options: TableOptions) -> list[str]:
    return ["", *[tools.UNFINISHED] * options.keep_unfinished, *[tools.REJECTED] * options.keep_rejected]


def keep_responses(
    table: pd.DataFrame, reasons: pd.Series, options: TableOptions, notes: list[str]
) -> pd.DataFrame:
    name, kept = table.attrs["name"], reasons.isin(kept_reasons(options))
    counts = reasons[~kept].value_counts().sort_index()
    said = [f"Rows of {name} left out as {reason}: {count:,}." for reason, count in counts.items()]
    if said and not kept.any():
        cause = " ".join([f"{name} has no response that counts.", *said, "Export again once it has some."])
        flags = [why for why in (tools.UNFINISHED, tools.REJECTED) if why in counts]
        readings = [Reading(f"To count the {why} rows", [(f"--keep-{why}", None)]) for why in flags]
        raise AmbiguityError(cause, readings) if readings else InputError(cause)
    notes += said
    return table[kept] if said else table


def _choose_rows(table: pd.DataFrame, conditions: Sequence[str]) -> pd.Series:
    """Several values for one header are alternatives. Every header has to match."""
    matches: dict[str, pd.Series] = {}
    for condition in conditions:
        splits = [(condition[: at.start()], condition[at.end() :]) for at in re.finditer("=", condition)]
        if not splits:
            raise InputError(WHERE, f" {condition}: write HEADER=VALUE.")
        keys = set(map(header_key, table.columns))
        header, value = next((split for split in splits if header_key(split[0]) in keys), splits[0])
        cells = select_columns(table, [header], headers={header: header})[header]
        found = _comparable(cells) == _comparable(pd.Series([value])).iloc[0]
        if not found.any():
            held = ", ".join(repr(cell[:60]) for cell in cells.unique()[:20])
            raise InputError(WHERE, f" {condition}: no row has that value. The column holds: {held}.")
        matches[header_key(header)] = found | matches.get(header_key(header), False)
    chosen = pd.DataFrame(matches).all(axis="columns")
    if not chosen.any():
        raise InputError(f"No row of {table.attrs['name']} meets every ", WHERE, ". Leave one out.")
    return chosen


def _comparable(cells: pd.Series) -> pd.Series:
    return fold_series(cells).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
