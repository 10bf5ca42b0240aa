"""Add rows to a table in bulk. A row that is there already must agree with the one given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from django.db import DataError, IntegrityError, connection
from django.db.models import QuerySet

from evenhand.errors import SHOWN_PROBLEMS, Either, InputError, Message, raise_problems
from evenhand.spec.fields import shorten
from evenhand.studies.storage.inserting import load_rows

# A field's name -> its value in each row. Foreign keys are ids.
Fields = Mapping[str, Iterable[Any]]


@dataclass(frozen=True)
class Merged:
    added: int
    unchanged: int

    def __str__(self) -> str:
        return f"{self.added:,} added, {self.unchanged:,} already there"


def merge_rows(
    stored: QuerySet[Any],
    key: Fields,
    same: Fields,
    other: Fields,
    place: Callable[[int], str],
    *,
    sort: bool = False,
) -> Merged:
    """Add the rows that are not stored yet, and refuse any that contradicts a stored one.

    `key` identifies a row, `same` must agree, and `other` is only stored. `place` names the nth row.

    With `sort`, rows are added in the order of their keys, and the order in which they came is lost.
    """
    fields = {name: _plain(values) for name, values in {**key, **same, **other}.items()}
    size = len(key)
    keys = pd.DataFrame({name: fields[name] for name in key})
    first = next(iter(key))
    held = set(stored.order_by().values_list(first, flat=True).distinct())
    shared = held.intersection(fields[first]) if held else held
    rows = stored.values_list(*key, *same).iterator() if shared else ()
    known = {row[:size]: row[size:] for row in rows if row[0] in shared}
    # Only these rows can meet another. In a first import there are none.
    doubtful = (keys.duplicated(keep=False) | keys[first].isin(shared)).tolist()
    compared = zip(*(fields[name] for name in [*key, *same]), strict=True)
    new, conflicts = np.ones(len(keys), dtype=bool), []
    for at, row in compress(enumerate(compared), doubtful):
        if (old := known.get(row[:size])) is None:
            known[row[:size]] = row[size:]
            continue
        new[at] = False
        if old != row[size:]:
            conflicts.append((at, old, row[size:]))
    raise_problems(
        [
            _conflict(place(at), same, old, values) if shown < SHOWN_PROBLEMS else ""
            for shown, (at, old, values) in enumerate(conflicts)
        ]
    )
    if added := int(new.sum()):
        # A list of these numbers would take five times the memory.
        order = (keys[new].sort_values(list(key)) if sort else keys[new]).index.to_numpy().data
        columns = [map(values.__getitem__, order) for values in fields.values()]
        try:
            lost = added - load_rows(stored.model, list(fields), zip(*columns, strict=True))
        except IntegrityError:
            if connection.vendor == "sqlite":
                raise  # No fault of the file's: a row that these refer to has been deleted.
            raise _refusal(place(0), "some of the rows lack a value or repeat another's position") from None
        except DataError:
            raise _refusal(place(0), "a text is too long for its column, or holds a NUL character") from None
        if lost:
            raise _refusal(place(0), f"{lost:,} of the rows lack a value or repeat another's position")
    return Merged(added, len(keys) - added)


def _refusal(place: str, fault: str) -> InputError:
    return InputError(f"{place} and after: {fault}. Correct them, or export again.")


def ids_by(stored: QuerySet[Any], *key: str) -> dict[Any, int]:
    rows = stored.values_list("pk", *key).iterator()
    return {(row[1:] if len(key) > 1 else row[1]): row[0] for row in rows}


def _plain(values: Any) -> list[Any]:
    """Make a list of plain values.

    The database's driver takes no numpy numbers. Rows with the same value share one object.
    """
    if isinstance(values, pd.Series):
        codes, distinct = values.factorize(use_na_sentinel=False)
        return distinct.to_numpy(dtype=object)[codes].tolist()
    return values if isinstance(values, list) else list(values)


def _conflict(place: str, fields: Iterable[str], old: tuple[Any, ...], new: tuple[Any, ...]) -> str:
    name, was, now = next(each for each in zip(fields, old, new, strict=True) if each[1] != each[2])
    values = f" (`{shorten(was)}`, not `{shorten(now)}`)" if isinstance(was, str) and now is not None else ""
    return Message(
        f"{place}: a different {name} is already stored{values}. "
        "A stored answer is never replaced: remove this row, or import into ",
        Either("a new --study.", page="a new study."),
    )
