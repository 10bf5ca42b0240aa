"""Questions about the columns of a wide file, each of which would otherwise pass for a rater or a unit."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.agreement.options import LabelOptions
from analysis.agreement.spellings import label_key
from analysis.formatting import listing
from evenhand.errors import AmbiguityError, Reading
from evenhand.tables import fold
from evenhand.tables.columns import repeated_headers

NO_HEADER = re.compile(r"column \d+|unnamed: \d+|index|\.\.\.1")
# Fewer labels than this may count upwards by chance.
LONG_RUN = 12


def ask_about_headers(cells: pd.DataFrame, options: LabelOptions, file: str) -> None:
    repeats = [header for copies in repeated_headers(list(cells.columns)).values() for header in copies[1:]]
    _ask(repeats, "seems to repeat an earlier header", options, file)
    if len(cells) > 2:
        numbering = [header for header in cells.columns if _numbers_the_rows(cells[header], header)]
        _ask(numbering if len(numbering) < cells.shape[1] else [], "only numbers the rows", options, file)


def _numbers_the_rows(column: pd.Series, header: str) -> bool:
    if column.iloc[0] not in ("0", "1") or (len(column) < LONG_RUN and not NO_HEADER.fullmatch(fold(header))):
        return False
    return all(cell == str(number) for number, cell in enumerate(column, int(column.iloc[0])))


def ask_about_strays(cells: pd.DataFrame, role: str, options: LabelOptions, file: str) -> None:
    """A column of comments or keys has values that no other column has."""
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


def ask_about_totals(counts: pd.DataFrame, options: LabelOptions, file: str) -> None:
    totals = counts.columns[counts.mul(2).eq(counts.sum(axis=1), axis=0).all()]
    if len(totals) == 1 and counts.shape[1] > 2:
        _ask(list(totals), "is the sum of the others", options, file)


def ask_about_counts(cells: pd.DataFrame, options: LabelOptions, file: str) -> None:
    """Raters' labels rise and fall together. Counts do the opposite, so their sums hardly vary."""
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
