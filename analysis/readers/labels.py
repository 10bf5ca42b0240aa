"""Reading a file of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from analysis.formatting import listing
from analysis.readers import label_values
from analysis.readers.json_cells import parse_cell
from analysis.readers.label_layouts import arrange_rows
from analysis.readers.label_values import as_categories, as_numbers, label_key, recode_labels
from analysis.readers.options import LABEL_ROLES, LabelOptions
from evenhand.errors import InputError, raise_problems
from evenhand.tables import fold, fold_series, tidy_cells, unify_spellings
from evenhand.tables.cells import cell_text
from evenhand.tables.reader import open_table
from evenhand.tables.values import header_key, respell

EMPTY_SET = "[]"


@dataclass(frozen=True)
class LabelsFile:
    name: str
    labels: pd.DataFrame
    judges: list[str]
    notes: list[str]
    warnings: list[str]


def read_labels_file(path: Path, options: LabelOptions) -> LabelsFile:
    """Read a file of labels into one row a label, with its unit and its rater."""
    file = path.name
    if options.sets is not None and (not options.sets or options.no_sets or options.level != "nominal"):
        raise InputError("--sets needs a separator, and cannot go with --no-sets or a --level of numbers.")
    expect = [*LABEL_ROLES, *(header for headers in options.headers.values() for header in headers)]
    expect += [*options.judges, *options.ignore] if options.wide else []
    table, notes = open_table(path, options, expect=expect, ignore_may_miss=True)
    if table.empty:
        raise InputError(f"{file} has no rows to read under its header. Add the labels.")
    raise_problems(
        [
            f"{name} is given to both --judge and --ignore. Keep one."
            for name in options.judges
            if fold(name) in map(fold, options.ignore)
        ]
    )
    rows, raters = arrange_rows(table, options, notes)
    rows = rows.assign(rater=unify_spellings(rows["rater"]))
    spelled = {fold(rater): rater for rater in [*raters, *rows["rater"].unique()] if rater}
    known = {} if options.counts else spelled
    ignore = [name for name in options.ignore if name not in table.attrs["ignored"] or fold(name) in known]
    ignored = _find_raters("--ignore", ignore, known, file)
    judges = _find_raters("--judge", options.judges, known, file)
    if ignored:
        notes.append(f"Raters left out by --ignore: {listing(ignored, 20)}.")

    codes = _value_codes(table, options)
    options = replace(options, missing=_with_value_labels(options.missing, codes, rows["label"]))
    rows = _read_labels(rows[~rows["rater"].isin(ignored)], judges, codes, options, notes, file)
    labelled = set(rows["rater"].unique())
    silent = [rater for rater in known.values() if rater not in labelled and rater not in ignored]
    warnings = [f"No label was given by {listing(silent)}."] if silent else []
    for role in ("rater", "unit"):
        rows[role] = label_values.settle_names(rows[role], role, options, file)
    rows = _drop_repeats(rows, notes, file)
    # A judge with no labels stays, so that its results say why they are undefined.
    blank = [pd.DataFrame({"rater": [judge]}) for judge in judges if judge not in labelled]
    return LabelsFile(file, pd.concat([rows, *blank], ignore_index=True), judges, notes, warnings)


def _find_raters(flag: str, names: Sequence[str], known: dict[str, str], file: str) -> list[str]:
    kind = "column or rater" if flag == "--ignore" else "rater"
    choices = f" Choose from: {listing(sorted(known.values()), 40)}." if known else ""
    raise_problems(
        [f"{flag} {name}: {file} has no such {kind}.{choices}" for name in names if fold(name) not in known]
    )
    return list(dict.fromkeys(known[fold(name)] for name in names))


def _value_codes(table: pd.DataFrame, options: LabelOptions) -> dict[str, str]:
    """The code of each of SPSS's or Stata's value labels, where the columns of labels agree on it."""
    headers = table.columns if options.wide else options.headers_of("label")
    keys = set(map(header_key, headers))
    columns = [codes for header, codes in table.attrs.get("codes", {}).items() if header_key(header) in keys]
    pairs = {label: code for codes in columns for label, code in codes.items()}
    return {
        label: code for label, code in pairs.items() if all(each.get(label, code) == code for each in columns)
    }


def _with_value_labels(missing: Sequence[str], codes: dict[str, str], labels: pd.Series) -> list[str]:
    """Spell each value of --missing as its code or its value label, whichever a column holds."""
    found, named = set(map(label_key, labels.unique())) if codes else set(), []
    for given in missing:
        words = [each for pair in codes.items() if label_key(given) in map(label_key, pair) for each in pair]
        named += [each for each in [given, *words] if label_key(each) in found] or [given]
    return list({label_key(each): each for each in named}.values())


def _read_labels(
    rows: pd.DataFrame,
    judges: list[str],
    codes: dict[str, str],
    options: LabelOptions,
    notes: list[str],
    file: str,
) -> pd.DataFrame:
    """The rows that have a label, with it as a category, a set or a number."""
    if options.sets:
        rows = _split_sets(rows, options.sets)
    cells = tidy_cells(respell(rows["label"], _out_of_list) if not options.sets else rows["label"])
    cells = recode_labels(cells, options, notes, file)
    rows = rows.assign(label=cells)[fold_series(cells) != ""]
    if rows.empty:
        raise InputError(f"{file} has no labels left to compare. Check --column, --ignore and --missing.")
    _check_keys(rows, file)
    label_values.ask_about_codes(rows["label"], codes, options, file)
    if options.level != "nominal":
        rows = rows.assign(label=as_numbers(rows["label"], options.level, file))
        label_values.ask_about_missing(rows["label"], options, file)
        label_values.ask_about_judges(rows, judges, options, file)
        return rows
    rows = rows.assign(label=as_categories(rows["label"]))
    for ask in (
        label_values.ask_about_missing,
        label_values.ask_about_sets,
        label_values.ask_about_slips,
    ):
        ask(rows["label"], options, file)
    label_values.ask_about_judges(rows[rows["label"] != EMPTY_SET], judges, options, file)
    return _gather_sets(rows) if options.sets else rows


def _out_of_list(cell: str) -> str:
    """Take a single choice out of the list in which Label Studio keeps it."""
    value = parse_cell(cell)
    return "".join(map(cell_text, value)) if isinstance(value, list) and len(value) < 2 else cell


def _split_sets(rows: pd.DataFrame, separator: str) -> pd.DataFrame:
    """One row a member, so that members are read as other labels are. `cell` says which belong together."""

    def members(cell: str) -> list[str]:
        value = parse_cell(cell)
        return [*map(cell_text, value)] or [EMPTY_SET] if isinstance(value, list) else cell.split(separator)

    lists = pd.Series(list(map(members, rows["label"])), dtype=object)
    return rows.assign(cell=range(len(rows)), label=lists.array).explode("label").astype({"label": "str"})


def _gather_sets(rows: pd.DataFrame) -> pd.DataFrame:
    sets: dict[int, set[str]] = {}
    for cell, member in zip(rows["cell"], rows["label"], strict=True):
        sets.setdefault(cell, set()).add(member)
    labels = pd.Series([frozenset(members - {EMPTY_SET}) for members in sets.values()])
    return rows.drop_duplicates("cell").drop(columns="cell").assign(label=labels.array)


def _check_keys(rows: pd.DataFrame, file: str) -> None:
    raise_problems(
        [
            f"{file}, row {row}: a label has no {role}. Fill it in, or remove the row."
            for role in rows.columns.drop("label")
            for row in rows.index[rows[role] == ""].unique()
        ]
    )


def _show(label: object) -> str:
    return repr(sorted(label) if isinstance(label, frozenset) else label)


def _drop_repeats(rows: pd.DataFrame, notes: list[str], file: str) -> pd.DataFrame:
    repeated = rows.duplicated()
    if repeated.any():
        notes.append(f"Labels that were repeated, and count once: {repeated.sum():,}.")
    rows = rows[~repeated]
    distinct = rows.drop_duplicates(["unit", "rater", "label"]).rename_axis("row").reset_index()
    later = distinct.duplicated(["unit", "rater"])
    conflicts = distinct[later].merge(distinct[~later], on=["unit", "rater"], suffixes=("", "_first"))
    raise_problems(
        [
            f"{file}, rows {row.row_first} and {row.row}: {row.rater} labels unit {row.unit!r} both "
            f"{_show(row.label_first)} and {_show(row.label)}. Keep one. If they are different units, "
            "name each column that tells them apart with --column unit=HEADER."
            for row in conflicts.itertuples()
        ]
    )
    return rows
