"""Turn checked labels into numbers, find what the humans say together, and pair the raters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evenhand.errors import InputError, raise_problems
from evenhand.stats.agreement.coefficients import Given

LEVELS = ("nominal", "ordinal", "interval", "ratio")
HUMANS = "humans"
MOST_SETS = 2_000  # The distance between every two is kept.
MOST_PAIRS = 500
# The search takes time with the square of the raters.
MOST_SEARCHED = 5_000
BLOCK = 100


@dataclass(frozen=True)
class Labels:
    """`given` numbers the humans first, then the judges. A nominal label's number is its place in `names`."""

    given: Given
    level: str
    names: list[Any]
    humans: list[str]
    judges: list[str]
    clusters: np.ndarray | None

    @property
    def units(self) -> int:
        return len(self.given.units)

    @cached_property
    def sets(self) -> list[frozenset]:
        return self.names if _are_sets(self.names) else []

    @cached_property
    def of_humans(self) -> Given:
        own = self.given.where(self.given.rater < len(self.humans))
        return Given(own.unit, own.rater, own.number, len(self.humans))

    def of(self, rater: str) -> Given:
        return self.given.where(self._cells[rater])

    def column(self, rater: str) -> np.ndarray:
        """The rater's label of every unit, with NaN for none."""
        own, column = self.of(rater), np.full(self.units, np.nan)
        column[own.unit] = own.number
        return column

    @cached_property
    def _cells(self) -> dict[str, np.ndarray]:
        ends = np.bincount(self.given.rater, minlength=self.given.raters).cumsum()
        cells = np.split(np.argsort(self.given.rater, kind="stable"), ends)
        return dict(zip([*self.humans, *self.judges], cells[:-1], strict=True))

    def name(self, number: float) -> Any:
        if self.sets:
            return " + ".join(_members(self.sets[int(number)])) or "(none)"
        if self.level == "nominal":
            return self.names[int(number)]
        return int(number) if number.is_integer() else float(number)


def arrange_labels(labels: pd.DataFrame, level: str, judges: Sequence[str]) -> Labels:
    if level not in LEVELS:
        raise InputError(f"The level {level!r} is unknown. Choose one of: {', '.join(LEVELS)}.")
    raise_problems(
        [f"The labels need a column {c!r}." for c in ("unit", "rater", "label") if c not in labels]
    )
    rows = labels[labels["label"].notna()].reset_index(drop=True)
    keys = [key for key in ("unit", "rater", "cluster") if key in rows]
    raise_problems([f"A label has no {key}. Give it one." for key in keys if rows[key].isna().any()])
    judges = list(dict.fromkeys(map(str, judges)))
    _check_raters({str(rater) for rater in labels["rater"].dropna().unique()}, judges)

    numbers, names = _number_labels(rows["label"], level)
    rows = rows.assign(rater=rows["rater"].astype(str), number=numbers, place=_places(rows["unit"]))
    rows = rows.drop_duplicates([*keys, "number"])
    clusters = _clusters(rows) if "cluster" in rows else None
    raise_problems(
        [
            f"{row.rater} gave unit {row.unit} a second label, {row.label!r}. Keep one."
            for row in rows[rows.duplicated(["place", "rater"])].itertuples()
        ]
    )
    humans = sorted(set(rows["rater"].unique()) - set(judges))
    raters = pd.Index([*humans, *judges]).get_indexer(pd.Index(rows["rater"]))
    given = Given(rows["place"].to_numpy(), raters, rows["number"].to_numpy(), len(humans) + len(judges))
    return Labels(given.where(np.lexsort((given.rater, given.unit))), level, names, humans, judges, clusters)


def _check_raters(raters: set[str], judges: list[str]) -> None:
    if HUMANS in raters:
        raise InputError(f"A rater is named {HUMANS!r}, which the results use for all humans. Rename it.")
    known = ", ".join(sorted(raters)[:40])
    raise_problems(
        [f"The judge {j!r} is not among the raters: {known}." for j in judges if raters and j not in raters]
    )


def _places(keys: pd.Series) -> np.ndarray:
    """Sorted, so that the order of rows changes no interval."""
    return np.asarray(pd.factorize(keys.astype(object), sort=True)[0])


def _number_labels(labels: pd.Series, level: str) -> tuple[np.ndarray, list[Any]]:
    if level == "nominal" and _are_sets(labels.head(1).tolist()):
        return _number_sets(labels)
    if level == "nominal":
        places, names = pd.factorize(labels.astype(object), sort=True)
        return places.astype(float), list(names)
    numbers = pd.to_numeric(labels.astype(object), errors="coerce").astype(float).to_numpy()
    words = labels[~np.isfinite(numbers)].unique()
    raise_problems(
        [f"The label {w!r} is not a number, as the {level} level needs. Map it to one." for w in words]
    )
    if level == "ratio" and (numbers < 0).any():
        raise InputError(f"The ratio level has no negative labels, such as {numbers.min():g}. Use interval.")
    return numbers, []


def _are_sets(labels: list[Any]) -> bool:
    return bool(labels) and isinstance(labels[0], frozenset)


def _members(label: frozenset) -> list[str]:
    return sorted(map(str, label))


def _number_sets(labels: pd.Series) -> tuple[np.ndarray, list[Any]]:
    distinct = set(labels)
    raise_problems(
        [f"The label {each!r} is not a set, as others are." for each in distinct if not _are_sets([each])]
    )
    if len(distinct) > MOST_SETS:
        raise InputError(
            f"The labels make {len(distinct):,} different sets, and at most {MOST_SETS:,} can be compared. "
            "Merge rare labels, or leave them out."
        )
    places = {each: place for place, each in enumerate(sorted(distinct, key=_members))}
    return np.array([places[each] for each in labels], dtype=float), list(places)


def _clusters(rows: pd.DataFrame) -> np.ndarray:
    units = rows.drop_duplicates(["place", "cluster"]).sort_values("place")
    twice = units.loc[units.duplicated("place"), "unit"].unique()
    raise_problems([f"Unit {unit} is in more than one cluster. Keep one." for unit in twice])
    return _places(units["cluster"])


def human_consensus(labels: Labels) -> np.ndarray:
    """For each unit, the humans' commonest label if nominal (NaN for a tie), and otherwise their mean."""
    given = pd.DataFrame({"unit": labels.of_humans.unit, "label": labels.of_humans.number})
    if labels.level == "nominal":
        votes = given.value_counts().reset_index()
        leading = votes[votes["count"] == votes.groupby("unit")["count"].transform("max")]
        consensus = leading.drop_duplicates("unit", keep=False).set_index("unit")["label"]
    else:
        # Equal means must tie in rank, whatever the order in which they were summed.
        consensus = given.groupby("unit")["label"].mean().map(lambda mean: float(f"{mean:.13g}"))
    return np.asarray(consensus.reindex(range(labels.units)), dtype=float)


def nearest_labels(means: np.ndarray, labels: Labels) -> np.ndarray:
    """The label in use that is closest to each mean, or NaN for a mean halfway between two."""
    used = np.unique(labels.given.number)
    if not len(used):
        return means
    above = np.searchsorted(used, means).clip(0, len(used) - 1)
    low, high = used[(above - 1).clip(0)], used[above]
    halfway = (low != high) & np.isclose(means - low, high - means, rtol=1e-9, atol=0)
    return np.where(halfway | np.isnan(means), np.nan, np.where(means - low < high - means, low, high))


def choose_pairs(labels: Labels) -> tuple[list[tuple[str, str]], list[str]]:
    """The pairs, with a judge first in each, and a note if some are left out."""
    raters = [*labels.judges, *labels.humans]
    if (total := len(raters) * (len(raters) - 1) // 2) <= MOST_PAIRS:
        return list(combinations(raters, 2)), []
    places = (labels.given.rater + len(labels.judges)) % len(raters)
    given = sparse.csr_array((np.ones(len(places), dtype=np.int32), (places, labels.given.unit)))
    busiest = np.sort(np.argsort(-given.sum(axis=1), kind="stable")[:MOST_SEARCHED])
    pairs = [(raters[one], raters[other]) for one, other in busiest[_sharing_most(given[busiest])]]
    among = f", among the {MOST_SEARCHED:,} raters with most labels," if len(raters) > MOST_SEARCHED else ""
    return pairs, [
        f"Of the {total:,} pairs of raters, only the {len(pairs):,} that share most units{among} "
        "are compared two by two. The results for all humans use every rater."
    ]


def _sharing_most(given: sparse.csr_array) -> np.ndarray:
    """Pairs of rows, in order. A few rows are counted at a time, so that all pairs are never held at once."""
    by_unit, best = given.T.tocsr(), np.empty((0, 3), dtype=int)
    for start in range(0, given.shape[0], BLOCK):
        shared = sparse.triu(given[start : start + BLOCK] @ by_unit, start + 1)
        found = np.column_stack([shared.row + start, shared.col, -shared.data])
        if len(best) == MOST_PAIRS:
            found = found[found[:, 2] < best[-1, 2]]
        best = np.vstack([best, found])
        best = best[np.lexsort((best[:, 1], best[:, 0], best[:, 2]))[:MOST_PAIRS]]
    return best[np.lexsort((best[:, 1], best[:, 0])), :2]
