"""Order participants by what they answered, so that no draw or rounding depends on what they are called."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

DIGITS = 9  # A score that was written to a file and read back may differ in its last bits.


def number_raters(participant: ArrayLike, *answers: ArrayLike) -> np.ndarray:
    """For each row, its participant's number from 0, by the values that they have in `answers`.

    Names decide only between people whose rows are all alike, and who can therefore stand in for each other.

    >>> number_raters(["ann", "bob", "ann"], ["tax", "tax", "guns"], [1.0, 0.5, 0.25]).tolist()
    [0, 1, 0]
    """
    person, names = pd.factorize(pd.Series(participant), sort=True)
    table = pd.DataFrame({at: np.asarray(column) for at, column in enumerate(answers)}).round(DIGITS)
    kind = table.groupby(list(table), dropna=False).ngroup().to_numpy()
    kinds = kind[np.lexsort((kind, person))].tolist()
    ends = np.bincount(person).cumsum().tolist()
    records = [kinds[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return np.argsort(sorted(range(len(names)), key=records.__getitem__))[person]
