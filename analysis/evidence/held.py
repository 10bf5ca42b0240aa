"""The rows that a survey's tables share, which a scope reads once and holds.

A join in the database would fetch a participant's pseudonym again for each of their ratings and pages.
Here a table fetches only the ids, and takes the rest from the held rows. So read it in a snapshot.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from django.db.models import Model, QuerySet

from analysis.evidence.sample import people_of
from analysis.evidence.table import Chunks, Column, Columns, Kind, Scope, StoredTable, read_chunks, read_whole
from generation.models import Issue, Item, Side, Stimulus
from surveys.models import Assignment, Participant, Rating, Stance

Rows = Callable[[Scope], QuerySet[Any]]
ID: Kind = "integer"


def of_participants(model: Any, path: str = "participant__") -> Rows:
    """Choose the model's rows, participant by participant. `path` leads from it to the participant."""

    def rows(scope: Scope) -> QuerySet[Any]:
        # With a subquery, SQLite sorts each participant's rows apart and not all of them at once.
        people = {f"{path}pk__in": people_of(scope.study, *scope.sources)}
        return model.objects.filter(**people).order_by(f"{path}pk", "pk")

    return rows


class Held:
    """Some fields of one model's rows. Give it to `Scope.once`, which returns them indexed by id."""

    def __init__(self, rows: Rows, **fields: Kind) -> None:
        self.rows, self.fields = rows, fields

    def __call__(self, scope: Scope) -> pd.DataFrame:
        columns = _columns({"pk": ID, **self.fields})
        return next(read_whole(self.rows(scope).order_by(), columns)).set_index("pk")


HELD: dict[type[Model], Held] = {
    Participant: Held(of_participants(Participant, ""), pseudonym="text", source="text"),
    Stance: Held(of_participants(Stance), issue=ID, side=ID),
    Assignment: Held(
        of_participants(Assignment),
        participant=ID,
        stance=ID,
        stimulus=ID,
        position="integer",
        seconds="number",
    ),
    Stimulus: Held(
        lambda scope: scope.study.stimuli.all(),
        key="text",
        simulated="boolean",
        prompt__key="text",
        prompt__valence="text",
        condition__name="text",
        condition__strategy="text",
    ),
    Issue: Held(lambda scope: scope.study.issues.all(), key="text"),
    Side: Held(lambda scope: Side.objects.filter(issue__study=scope.study), key="text", label="text"),
    Item: Held(lambda scope: scope.study.items.all(), key="text"),
}
ALL_RATINGS = of_participants(Rating, "assignment__participant__")
RATING_FIELDS: dict[str, Kind] = {"assignment": ID, "item": ID, "answer": "text", "position": "integer"}


def held_ratings(scope: Scope) -> Chunks:
    """Yield `ALL_RATINGS` with their `RATING_FIELDS`. The quality rules and their table share them."""
    for chunk in scope.once(_read_ratings):
        yield pd.DataFrame(
            {
                name: c.cat.categories.array.take(c.cat.codes.to_numpy(), allow_fill=True)
                for name, c in chunk.items()
            },
            copy=False,
        )


def _read_ratings(scope: Scope) -> list[pd.DataFrame]:
    """As categories, a rating takes five bytes."""
    return [chunk.astype("category") for chunk in read_chunks(ALL_RATINGS(scope), _columns(RATING_FIELDS))]


def _columns(fields: dict[str, Kind]) -> Columns:
    return {lookup: Column(kind, lookup) for lookup, kind in fields.items()}


def look_up(scope: Scope, model: Any, rows: pd.DataFrame, lookups: Collection[str]) -> dict[str, Any]:
    """Return the cells of each lookup. It is a column of `rows`, or leads from one of ids to held rows."""
    found, beyond = {}, defaultdict(list)
    for lookup in lookups:
        if lookup in rows:
            found[lookup] = rows[lookup].array
        else:
            relation, rest = lookup.split("__", 1)
            beyond[relation].append(rest)
    for relation, rests in beyond.items():
        parent = model._meta.get_field(relation).related_model
        places, ids = rows[relation].factorize()
        parents = scope.once(HELD[parent]).loc[ids]
        for rest, cells in look_up(scope, parent, parents, rests).items():
            found[f"{relation}__{rest}"] = cells.take(places, allow_fill=True)
    return found


def _leads_to_held(model: Any, lookup: str) -> bool:
    relation, _, rest = lookup.partition("__")
    if not rest or (parent := model._meta.get_field(relation).related_model) not in HELD:
        return False
    fields = HELD[parent].fields
    return rest in fields or (rest.partition("__")[0] in fields and _leads_to_held(parent, rest))


@dataclass(frozen=True)
class SurveyTable(StoredTable):
    """A table of participants' rows, which takes what it can from the held rows."""

    def _read_rows(self, scope: Scope, columns: Columns) -> Iterable[pd.DataFrame]:
        rows = self.rows(scope)
        shared = [each.lookup for each in columns.values() if _leads_to_held(rows.model, each.lookup)]
        # What is read is named by its lookup. An expression has none, so it gets a name that no field has.
        lookups = {name: each.lookup or f"={name}" for name, each in columns.items()}
        own = {lookups[name]: each for name, each in columns.items() if each.lookup not in shared}
        own |= _columns({lookup.partition("__")[0]: ID for lookup in shared})
        is_held = self.rows is ALL_RATINGS and own.keys() <= RATING_FIELDS.keys()
        for chunk in held_ratings(scope) if is_held else read_chunks(rows, own):
            cells = look_up(scope, rows.model, chunk, lookups.values())
            yield pd.DataFrame({name: cells[lookup] for name, lookup in lookups.items()}, copy=False)
