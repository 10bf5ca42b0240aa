"""Reads a column of survey weights, and asks about one that no flag names."""

from collections.abc import Collection

import pandas as pd

from analysis.readers.counted_rows import MISSING_MARKS
from analysis.sample_options import WEIGHT, WEIGHT_MARK, names_weights
from evenhand.errors import AmbiguityError, Reading, raise_problems
from evenhand.stats.approval.sample import read_numbers
from evenhand.tables import fold_series, to_numbers
from evenhand.tables.values import header_key, tidy_cells


def plain_weights(cells: pd.Series, place: str) -> pd.Series:
    """The weights as text with decimal points, and "" where there is none."""
    weights = to_numbers(cells.mask(fold_series(cells).isin(MISSING_MARKS), ""), place=place)
    raise_problems(
        [
            f"{place}, row {row}: the weight {weight:g} is negative. Correct it, or leave it blank."
            for row, weight in weights[weights < 0].items()
        ]
    )
    return weights.map("{:.15g}".format).mask(weights.isna(), "").astype(str)


def ask_about_weights(table: pd.DataFrame, file: str, named: Collection[str], *, joined: bool) -> None:
    """Stop at a column that looks like weights, unless it is `named`. --ignore misses a `joined` file."""
    settled = set(map(header_key, named))
    for header in table.columns:
        if not names_weights(header) or header_key(header) in settled:
            continue
        if read_numbers(tidy_cells(table[header])).notna().any():
            unused = ("It only describes people", "--demographic") if joined else ("Leave it out", "--ignore")
            raise AmbiguityError(
                f"{file} has a column {header!r}. If it holds survey weights, they change the results.",
                [
                    Reading("It holds survey weights", [(WEIGHT, header)]),
                    Reading(unused[0], [(unused[1], header)]),
                ],
            )


def mark_weights(answers: pd.DataFrame, weight: str | None) -> pd.DataFrame:
    """Name the column of weights so that a study's report will know it for one."""
    found = [name for name in answers.columns if weight and header_key(name) == header_key(weight)]
    return answers.rename(
        columns={name: name + WEIGHT_MARK for name in found if not name.endswith(WEIGHT_MARK)}
    )
