"""Matches the names in a file of ratings to a study's design, and names the row that does not fit."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from analysis.evidence.approval_data import ApprovalData
from analysis.evidence.sample import side_field
from analysis.readers.columns import join_keys
from analysis.readers.participants import ParticipantsFile
from analysis.readers.scoring import join_scales, place_on_scale
from evenhand.errors import SHOWN_PROBLEMS, Flag, InputError, raise_problems, with_flag
from evenhand.spec.fields import shorten, suggest
from evenhand.studies.models import Study
from evenhand.tables import fold
from evenhand.tables.values import header_key
from generation.models import Side
from surveys.models import NOT_GIVEN

# Words that are slow to make, and so are made only if they are shown.
Words = Callable[[], str]


class Places:
    """Names the row that a message is about.

    A side or a demographic may come from the participants' file, and is then placed there.
    """

    def __init__(self, data: ApprovalData) -> None:
        assert data.origins
        self.origins, self.raters = data.origins, data.ratings["participant"]

    def rating(self, row: Hashable) -> str:
        return f"{self.origins.file}, row {row}"

    def side(self, rows: pd.DataFrame, at: int) -> str:
        """Name the row that gave the side of the nth of these ratings or stances."""
        people = self.origins.people
        if not (people and self.origins.side_is_joined):
            return self.rating(rows.index[at])
        keys = [key for key in ("participant", "issue") if key in rows and key in people.roles]
        return f"{people.name}, row {_rows_of(people, rows[keys].iloc[[at]])[0]}"

    def demographic(self, participant: str, header: str) -> str:
        people = self.origins.people
        if people and header_key(header) in map(header_key, people.table.columns):
            return place_of_answer(people, participant, header)
        return f"{self.rating(self.origins.rows[(self.raters == participant).argmax()])} ({header})"


def place_of_answer(people: ParticipantsFile, participant: str, header: str) -> str:
    rows = _rows_of(people, pd.DataFrame({"participant": [participant]}))
    cells = people.table.loc[rows, people.table.columns.map(header_key) == header_key(header)]
    return f"{people.name}, row {rows[(cells != '').any(axis='columns').argmax()]} ({header})"


def _rows_of(people: ParticipantsFile, person: pd.DataFrame) -> pd.Index:
    ours, theirs = join_keys(person, people.roles, list(person.columns))
    return theirs.index[theirs == ours.iloc[0]]


class Matcher:
    def __init__(self, study: Study, places: Places) -> None:
        self.study, self.places = study, places
        self.faults: list[tuple[Words, Words]] = []
        stimuli = study.stimuli.select_related("prompt__issue", "condition").defer("text")
        self.stimuli = _Names({stimulus.key: stimulus for stimulus in stimuli})
        self.issues = _Names(dict(study.issues.values_list("key", "pk")))
        self.items = _Names({item.key: item for item in study.items.all()})
        sides: dict[int, dict[str, int]] = {}
        # The name that reports use comes last, and so wins where a label is also another side's key.
        for field in ("text", "key", "label", side_field(study.approval)):
            for issue, name, pk in Side.objects.filter(issue__study=study).values_list("issue", field, "pk"):
                sides.setdefault(issue, {})[name] = pk
        self.sides = {issue: _Names(names) for issue, names in sides.items()}

    def ratings(self, data: ApprovalData) -> pd.DataFrame:
        """The ratings by their row in the file, with ids for their names and answers on the study's scale."""
        rows = data.ratings.set_axis(self.places.origins.rows)
        if "item" not in rows:
            rows = rows.assign(item=self._only_item())
        stimuli = self._find_each(self.stimuli, rows["stimulus"], "a response")
        items = self._find_each(self.items, rows["item"], "an item")
        self._raise()
        self._check_design(rows, stimuli)
        raise_problems(
            [
                f"--reverse: `{key}` is not reversed in `{self.study.slug}`. Leave it out of --reverse, or "
                "reverse the item in the study."
                for key in data.reversed_items
                if key in items and not items[key].reverse
            ]
        )
        spec = self.study.approval
        if spec.shared_scale:
            answers = look_up(rows["answer"], self._answers(data.scale, spec.shared_scale))
        else:
            answers = self._on_own_scales(
                rows, data.scale, {key: spec.scales[i.key] for key, i in items.items()}
            )
        rows = rows.filter(["participant", "stimulus", "issue", "side"]).assign(
            stimulus_id=look_up(rows["stimulus"], {key: found.pk for key, found in stimuli.items()}),
            issue_id=look_up(rows["stimulus"], {key: each.prompt.issue_id for key, each in stimuli.items()}),
            item_id=look_up(rows["item"], {key: found.pk for key, found in items.items()}),
            answer=answers,
        )
        return self._with_sides(rows)

    def stances(self, stances: pd.DataFrame) -> pd.DataFrame:
        issues = {
            key: self._find(self.issues, key, "an issue", partial(self.places.side, stances, at))
            for at, key in stances["issue"].reset_index(drop=True).drop_duplicates().items()
        }
        self._raise()
        return self._with_sides(stances.assign(issue_id=stances["issue"].map(issues)))

    def _with_sides(self, rows: pd.DataFrame) -> pd.DataFrame:
        pairs = rows.groupby(["issue_id", "side"], sort=False).ngroup().to_numpy()
        firsts = rows[~pd.Index(pairs).duplicated()]
        keys = {pk: key for key, pk in self.issues.exact.items()}
        sides = [
            self._find(
                self.sides[issue], side, f"a side on `{keys[issue]}`", partial(self.places.side, firsts, at)
            )
            for at, (issue, side) in enumerate(zip(firsts["issue_id"], firsts["side"], strict=True))
        ]
        self._raise()
        return rows.assign(side_id=np.array(sides, dtype=int)[pairs])

    def _only_item(self) -> str:
        if len(self.items.exact) > 1:
            raise InputError(
                f"{self.places.origins.file} has no item column, and `{self.study.slug}` has several items. "
                "Name it ",
                with_flag("--column", "item=HEADER"),
                ".",
            )
        return next(iter(self.items.exact))

    def _on_own_scales(
        self, rows: pd.DataFrame, theirs: Sequence[str], scales: dict[str, list[str]]
    ) -> pd.Series:
        """Read each answer on its item's scale. Of codes, an item takes as many as it has answers."""
        are_codes = list(theirs) != join_scales(self.study.approval.scales.values())
        known = {}
        for item, given in rows[["item", "answer"]].drop_duplicates().groupby("item")["answer"]:
            ours = scales[str(item)]
            written = list(self._answers(theirs[: len(ours)], ours)) if are_codes else ours
            for row, answer in given.items():
                if (at := place_on_scale(answer, written)) is not None:
                    known[item, answer] = ours[at]
                else:
                    words = f"{answer!r} is not on the scale of `{item}` ({', '.join(written)}); correct it"
                    self.faults.append((partial(self.places.rating, row), words.__str__))
        self._raise()
        return pd.Series([known[pair] for pair in zip(rows["item"], rows["answer"], strict=True)], rows.index)

    def _answers(self, scale: Sequence[str], ours: list[str]) -> dict[str, str]:
        """Map the file's answers to the study's point for point, so that codes can stand for words."""
        points = {fold(answer): point for point, answer in enumerate(ours)}
        theirs = list(scale or ours)
        if len(theirs) != len(ours) or any(points.get(fold(a), at) != at for at, a in enumerate(theirs)):
            raise InputError(
                f"{self.places.origins.file} is on the scale {', '.join(theirs)}, but "
                f"`{self.study.slug}` has {', '.join(ours)}. "
                "Give ",
                Flag("--scale"),
                " the file's answer for each of the study's, in that order.",
            )
        return dict(zip(theirs, ours, strict=True))

    def _check_design(self, rows: pd.DataFrame, stimuli: dict[str, Any]) -> None:
        roles = [role for role in ("issue", "prompt", "condition") if role in rows]
        for row, key, *given in rows.drop_duplicates("stimulus")[["stimulus", *roles]].itertuples(name=None):
            prompt = stimuli[key].prompt
            stored = {
                "issue": prompt.issue.key,
                "prompt": prompt.key.removeprefix(f"{prompt.issue.key}: "),
                "condition": stimuli[key].condition.name,
            }
            for role, value in zip(roles, given, strict=True):
                # Without a condition column, each stimulus is read as its own condition.
                agrees = fold(value) in (fold(stored[role]), fold(key), fold(prompt.key))
                if not agrees and not stored[role].startswith(NOT_GIVEN):
                    words = (
                        f"this response's {role} is `{stored[role]}` in the study, not `{value}`; correct it"
                    )
                    self.faults.append((partial(self.places.rating, row), words.__str__))
        self._raise()

    def _find_each(self, names: "_Names", cells: pd.Series, what: str) -> dict[str, Any]:
        return {
            key: self._find(names, key, what, partial(self.places.rating, row))
            for row, key in cells.drop_duplicates().items()
        }

    def _find(self, names: "_Names", value: str, what: str, place: Words) -> Any:
        found = names.get(value)
        if found is None:
            fault = f"`{shorten(value)}` is not {what} in `{self.study.slug}`"
            known = [name for name in names.exact if name]
            remedy = "import its responses first"
            self.faults.append((place, lambda: f"{fault}; {suggest(value, known) if known else remedy}"))
        return found

    def _raise(self) -> None:
        raise_problems(
            [
                f"{place()}: {words()}" if shown < SHOWN_PROBLEMS else ""
                for shown, (place, words) in enumerate(self.faults)
            ]
        )


def look_up(cells: pd.Series, known: Mapping[str, Any]) -> pd.Series:
    """Like `map`, but once for each distinct text."""
    codes, distinct = cells.factorize()
    return pd.Series(distinct.map(known).take(codes), index=cells.index)


class _Names:
    """Finds a name as it is spelled, or else in any case."""

    def __init__(self, exact: Mapping[str, Any]) -> None:
        self.exact = exact
        self.folded = {fold(name): value for name, value in exact.items()}

    def get(self, name: str) -> Any:
        return self.exact[name] if name in self.exact else self.folded.get(fold(name))
