"""Arranges a long, wide or counted table as one row a label, and asks about doubtful columns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.formatting import listing
from analysis.readers.identifiers import join_columns, refuse_rounded_ids
from analysis.readers.json_cells import nested_paths, parse_cell, unnest
from analysis.readers.label_values import label_key
from analysis.readers.options import LabelOptions
from evenhand.errors import AmbiguityError, InputError, Reading, raise_problems
from evenhand.tables import fold, fold_series, select_columns, tidy_cells, to_numbers
from evenhand.tables.cells import cell_text
from evenhand.tables.tools import own_headers
from evenhand.tables.values import header_key, repeated_headers

NO_HEADER = re.compile(r"column \d+|unnamed: \d+|index|\.\.\.1")
# Fewer labels than this may count upwards by chance.
LONG_RUN = 12

MOST_COUNTED = 2_000_000
# Where a tool marks one answer as not given: the header, the marks, and how a note says it.
NOT_GIVEN = [
    ("annotations.was_cancelled", ["true"], "skipped in Label Studio"),
    ("{answer}.status", ["draft", "discarded"], "not submitted in Argilla"),
]


def arrange_rows(
    table: pd.DataFrame, options: LabelOptions, notes: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return one row a label, and the raters, including those who gave no label."""
    if options.counts:
        return _from_counts(table, options), []
    if options.wide:
        return _from_wide(table, options)
    rows = _from_long(table, options, notes)
    return rows, list(rows["rater"].unique())


def _select(table: pd.DataFrame, roles: list[str], options: LabelOptions) -> pd.DataFrame:
    selected, problems = {}, []
    for role in [*roles, *({"cluster"} & set(options.headers))]:
        try:
            parts = [select_columns(table, [role], headers=each)[role] for each in _namings(role, options)]
        except AmbiguityError:
            raise
        except InputError as error:
            problems.append(str(error))
            continue
        if role != "label":
            parts = [tidy_cells(part) for part in parts]
            for part in parts:
                refuse_rounded_ids(part, role, table.attrs["name"])
        selected[role] = (
            parts[0]
            if len(parts) == 1
            else join_columns(pd.DataFrame(dict(enumerate(p.array for p in parts))))
        )
    raise_problems([*problems, *_advise(table)] if problems and "label" in roles else problems)
    return pd.DataFrame({role: cells.array for role, cells in selected.items()}, index=table.index)


def _advise(table: pd.DataFrame) -> list[str]:
    paths = ", ".join(".".join(path) for path in nested_paths(table)[:60])
    return [
        *([f"Inside its cells are: {paths}."] if paths else []),
        "Name columns with --column ROLE=HEADER. If each rater has a column, give --wide. "
        "If each rater has a row, give --wide --column rater=HEADER.",
    ]


def _namings(role: str, options: LabelOptions) -> list[dict[str, str]]:
    return [{role: header} for header in options.headers.get(role, [])] or [{}]


def _from_long(table: pd.DataFrame, options: LabelOptions, notes: list[str]) -> pd.DataFrame:
    (answer,) = options.headers_of("label")
    marks = {header.format(answer=answer.removesuffix(".value")): rest for header, *rest in NOT_GIVEN}
    named = [header for headers in options.headers.values() for header in headers]
    opened = unnest(table, answer, [*named, *marks])
    rows = _select(opened, ["unit", "rater", "label"], options)
    statuses = [header for header in marks if header in opened]
    rows = rows.assign(**{header: opened[header].array for header in statuses})
    rows = _spread_lists(rows, ["rater", "label", *statuses], table.attrs["name"])
    for header in statuses:
        values, why = marks[header]
        if (unwanted := fold_series(rows[header]).isin(values)).any():
            answers = rows[unwanted].drop_duplicates(["unit", "rater"])  # One may fill several rows.
            notes.append(f"Answers left out as {why}: {len(answers):,}.")
        rows = rows[~unwanted]
    return rows.drop(columns=statuses)


def _spread_lists(rows: pd.DataFrame, columns: list[str], file: str) -> pd.DataFrame:
    """Give each rater a row.

    Argilla writes one row a unit, with a list of raters and a list of their labels.
    """
    if not rows["rater"].str.match(r"\[").any():
        return rows
    lists = rows[columns].astype(object).map(parse_cell)
    sizes = lists.map(lambda cell: len(cell) if isinstance(cell, list) else -1)
    if (sizes["rater"] < 0).all():
        return rows
    raise_problems(
        [
            f"{file}, row {row}: the list of raters is not as long as that of labels. Check --column."
            for row in rows.index[sizes.min(axis=1) < sizes.max(axis=1)]
        ]
    )
    spread = rows.assign(**{column: lists[column].array for column in columns}).explode(columns)
    return spread.assign(**{column: spread[column].map(cell_text).astype("str").array for column in columns})


def _from_wide(table: pd.DataFrame, options: LabelOptions) -> tuple[pd.DataFrame, list[str]]:
    file = table.attrs["name"]
    if "label" in options.headers or {"rater", "label"} <= set(map(fold, table.columns)):
        raise InputError(
            f"--wide reads one column for each rater, but {file} has a rater or label column. Leave out "
            "--wide."
        )
    by_row, by_column = ("rater", "unit") if "rater" in options.headers else ("unit", "rater")
    if by_row == "rater" and {"unit", "cluster"} & set(options.headers):
        raise InputError(
            "With --wide, --column rater= makes each other column a unit, so no column holds a unit or a "
            "cluster. Leave out one of them."
        )
    keys, cells = _split(table, by_row, options)
    if by_row == "unit":
        _ask_about_counts(cells, options, file)
    _ask_about_strays(cells, by_column, options, file)
    # Column by column, since a crowd leaves nearly all cells blank.
    filled = [np.flatnonzero(cells[header] != "") for header in cells.columns]
    labels = pd.concat([cells[header].iloc[at] for header, at in zip(cells.columns, filled, strict=True)])
    names = tidy_cells(pd.Series(cells.columns))
    stacked = {by_column: names.repeat(list(map(len, filled))).array, "label": labels.array}
    rows = keys.iloc[np.concatenate(filled)].assign(**stacked).sort_index(kind="stable")
    return rows, list(names if by_column == "rater" else keys["rater"].unique())


def _split(table: pd.DataFrame, role: str, options: LabelOptions) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that say whose row it is, and all the others."""
    file = table.attrs["name"]
    if role not in options.headers and role not in map(header_key, table.columns):
        raise _which_way(table, options)
    keys = _select(table, [role], options)
    taken = {header_key(header) for each in keys.columns for header in options.headers_of(each)}
    own = set(own_headers(table))
    cells = table[
        [header for header in table.columns if header_key(header) not in taken and header not in own]
    ]
    if cells.columns.empty:
        raise InputError(f"{file} has no columns of labels beside the {role}. Add them.")
    _ask_about_headers(cells, options, file)
    return keys, cells


def _which_way(table: pd.DataFrame, options: LabelOptions) -> AmbiguityError:
    names = next((header for header in table.columns if table[header].is_unique), table.columns[0])
    roles = ["unit"] if options.counts else ["unit", "rater"]
    return AmbiguityError(
        f"{table.attrs['name']} has no column 'unit'. Name the column that says what each row is.",
        [Reading(f"If each row is a {role}", [("--column", f"{role}={names}")]) for role in roles],
    )


def _from_counts(table: pd.DataFrame, options: LabelOptions) -> pd.DataFrame:
    """Give each counted label a row. Its rater is only its number within the unit."""
    file = table.attrs["name"]
    if options.judges or {"rater", "label"} & set(options.headers):
        raise InputError(
            "A table of counts does not say who gave a label, so --counts cannot go with --judge, "
            "--column rater= or --column label=. Leave one out."
        )
    keys, cells = _split(table, "unit", options)
    raise_problems(
        [
            f"{file}, row {row}: unit {unit!r} has a row already. Keep one, or give them different names."
            for row, unit in keys["unit"][keys["unit"].duplicated() & (keys["unit"] != "")].items()
        ]
    )
    counts = cells.apply(lambda column: to_numbers(column, place=f"{file}, column {column.name!r}")).fillna(0)
    raise_problems(
        [
            f"{file}, row {row}: {cell!r} in column {header!r} is not a count. "
            "Write how many raters gave that label, or leave the column out with --ignore."
            for header, column in counts.items()
            for row, cell in cells[header][(column < 0) | (column % 1 != 0)].items()
        ]
    )
    _ask_about_totals(counts, options, file)
    if counts.to_numpy().sum() > MOST_COUNTED:
        raise InputError(f"{file} counts more than {MOST_COUNTED:,} labels. Check that its cells are counts.")
    row, column = np.divmod(np.repeat(np.arange(counts.size), counts.to_numpy(int).ravel()), counts.shape[1])
    raters = pd.array(np.arange(len(row)) - np.searchsorted(row, row), dtype="str")
    return keys.iloc[row].assign(rater=raters, label=counts.columns.array.take(column))


def _ask_about_headers(cells: pd.DataFrame, options: LabelOptions, file: str) -> None:
    repeats = [header for copies in repeated_headers(list(cells.columns)).values() for header in copies[1:]]
    _ask(repeats, "seems to repeat an earlier header", options, file)
    if len(cells) > 2:
        numbering = [header for header in cells.columns if _numbers_the_rows(cells[header], header)]
        _ask(numbering if len(numbering) < cells.shape[1] else [], "only numbers the rows", options, file)


def _numbers_the_rows(column: pd.Series, header: str) -> bool:
    if column.iloc[0] not in ("0", "1") or (len(column) < LONG_RUN and not NO_HEADER.fullmatch(fold(header))):
        return False
    return all(cell == str(number) for number, cell in enumerate(column, int(column.iloc[0])))


def _ask_about_strays(cells: pd.DataFrame, role: str, options: LabelOptions, file: str) -> None:
    """Ask about a column whose values no other column has, as with comments or keys."""
    if cells.shape[1] < 3:
        return
    missing = {"", *map(label_key, options.missing)}
    mapped = {label_key(old): label_key(new) for old, _, new in (m.rpartition("=") for m in options.mappings)}
    values = {
        header: {mapped.get(key, key) for key in map(label_key, column.unique())} - missing
        for header, column in cells.items()
    }
    used = pd.Series(values).map(list).explode().dropna()
    shared = used.duplicated(keep=False).groupby(level=0, sort=False).agg(["mean", "size"])
    if len(shared) >= 3 and shared["mean"].median() > 0.5:
        # All raters may well give one unit a label that they give no other.
        strays = shared.index[(shared["mean"] < 0.25) & (shared["size"] >= (3 if role == "unit" else 1))]
        _ask(list(strays), "has mostly values that no other column has", options, file)


def _ask_about_totals(counts: pd.DataFrame, options: LabelOptions, file: str) -> None:
    totals = counts.columns[counts.mul(2).eq(counts.sum(axis=1), axis=0).all()]
    if len(totals) == 1 and counts.shape[1] > 2:
        _ask(list(totals), "is the sum of the others", options, file)


def _ask_about_counts(cells: pd.DataFrame, options: LabelOptions, file: str) -> None:
    """Ask whether the columns are counts.

    Raters' labels rise and fall together. Counts do the opposite, so their sums hardly vary.
    """
    if min(cells.shape) < 2 or len(cells) < 3 or options.judges or fold(cells.columns[0]) in _kept(options):
        return
    if not all(column.str.fullmatch(r"\s*(\d{1,9}(\.0+)?)?\s*").all() for _, column in cells.items()):
        return
    counts = cells.apply(pd.to_numeric, errors="coerce")
    sums, spread = counts.sum(axis=1).to_numpy(), counts.fillna(0).var().sum()
    if spread and np.ptp(sums) == 0 and sums[0] > 1 and (counts.nunique() > 1).any():
        sign = f"every row sums to {sums[0]:g}"
    elif len(cells) >= LONG_RUN and counts.notna().all(axis=None) and sums.var() < spread / 4:
        sign = "all rows have nearly the same sum"
    else:
        return
    raise AmbiguityError(
        f"{file} looks like a table of counts, because {sign}.",
        [
            Reading("If each column counts how many raters gave that label", [("--counts", None)]),
            Reading("If each column is a rater", [("--keep-column", cells.columns[0])]),
        ],
    )


def _kept(options: LabelOptions) -> set[str]:
    return set(map(fold, [*options.keep_columns, *options.judges]))


def _ask(headers: Sequence[str], sign: str, options: LabelOptions, file: str) -> None:
    kept = _kept(options)
    if headers := [header for header in headers if fold(header) not in kept][:20]:
        which = "the column" if len(headers) == 1 else "each of the columns"
        raise AmbiguityError(
            f"{file}: {which} {listing(list(map(repr, headers)), 20)} {sign}.",
            [
                Reading("To leave it out", [("--ignore", header) for header in headers]),
                Reading("To read it like the others", [("--keep-column", header) for header in headers]),
            ],
        )
