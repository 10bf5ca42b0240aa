"""Hides answers that fewer than five people share, in datasets and in reports, since both get published."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from django.db.models import QuerySet

from analysis.datasets.revealing_pages import RevealingPages
from analysis.evidence.personal_details import remove_details
from analysis.evidence.sample import people_of
from analysis.evidence.traits import imported_weights
from analysis.formatting import count
from evenhand.kinds import Feature
from evenhand.spec.questions import PLACES, answer_name, published_as_given
from evenhand.stats.approval.sample import (
    NO_ANSWER,
    RARE,
    RARE_ANSWER,
    SMALLEST_GROUP,
    WITHHELD,
    read_numbers,
)
from evenhand.studies.models import Study
from surveys.models import Answer, DemographicAnswer, ScreeningAnswer
from surveys.questions.questionnaire import DEMOGRAPHICS, own_questions
from surveys.recruiting.waves import waves_before

# A question's range is cut into about this many bands. None leaves its numbers exact.
BAND_COUNTS = (None, 16, 8, 4, 2)
# Of the numbers given, the share that narrower bands may cost in suppressed answers.
SPARE_SHARE = 0.1

# Each person's answer to one question, or None. People have the same place in every column.
Answers = list[str | None]


@dataclass(frozen=True)
class Published:
    answers: Answers
    band_width: float | None
    suppressed: int


def anonymise(
    columns: Mapping[str, Answers], numeric: Collection[str], known: Sequence[Hashable] = ()
) -> dict[str, Published]:
    """Band and suppress each question's answers.

    Takes the narrowest bands that cost few more answers than the cheapest do.

    A group that is too small is filled up with the last people of another, so give them in a random order.
    `known` is what other datasets publish of each person. It counts as part of their combination.
    """
    tries = (_publish(columns, numeric, bands, known) for bands in (BAND_COUNTS if numeric else [None]))
    costs = [sum(each.suppressed for each in published.values()) for published in tries]
    numbers = sum(len(columns[name]) - columns[name].count(None) for name in numeric)
    chosen = next(at for at, cost in enumerate(costs) if cost <= min(costs) + SPARE_SHARE * numbers)
    return _publish(columns, numeric, BAND_COUNTS[chosen], known)


def _publish(
    columns: Mapping[str, Answers], numeric: Collection[str], bands: int | None, known: Sequence[Hashable]
) -> dict[str, Published]:
    banded = {
        name: _band(column, bands) if bands and name in numeric else (list(column), None)
        for name, column in columns.items()
    }
    _suppress({name: column for name, (column, _) in banded.items()}, known)
    return {
        name: Published(column, width, column.count(None) - columns[name].count(None))
        for name, (column, width) in banded.items()
    }


def as_number(answer: str | None) -> float | None:
    try:
        number = float(answer or "")
    except ValueError:
        return None
    return number if abs(number) < 1e15 else None


def _band(column: Answers, bands: int) -> tuple[Answers, float | None]:
    numbers = {answer: number for answer in set(column) if (number := as_number(answer)) is not None}
    given = sorted(numbers[answer] for answer in column if answer in numbers)
    # The outer twentieths are ignored, or one mistyped age would put everyone else in one band.
    spread = given[-1 - len(given) // 20] - given[len(given) // 20] if given else 0
    if spread < 1e-9:
        return list(column), None
    power = 10.0 ** math.floor(math.log10(spread / bands))
    width = next(step * power for step in (1, 2, 5, 10, 20) if step * power * bands >= spread)
    starts = {answer: math.floor(round(number / width, 9)) for answer, number in numbers.items()}
    if len(set(starts.values())) == len(starts):
        return list(column), None
    names = {answer: f"{n * width:.12g} to under {(n + 1) * width:.12g}" for answer, n in starts.items()}
    return [names.get(answer, answer) for answer in column], width


def _suppress(columns: Mapping[str, Answers], known: Sequence[Hashable]) -> None:
    """Splits the people by one question after another. Those with the fewest answers cost least, so lead."""
    groups = [list(range(max(map(len, columns.values()), default=0)))]
    if known:
        groups = _split_by_known(columns, known)
    for name in sorted(columns, key=lambda name: (len(set(columns[name])), name)):
        groups = [part for group in groups for part in _split(group, columns[name])]


def _split_by_known(columns: Mapping[str, Answers], known: Sequence[Hashable]) -> list[list[int]]:
    """Group people by what is known of them. That cannot be taken back, so a small group tells no more."""
    alike = defaultdict(list)
    for person, combination in enumerate(known):
        alike[combination].append(person)
    groups, blank = sorted(alike.values(), key=len), list[int]()
    while groups and (len(groups[0]) < SMALLEST_GROUP or 0 < len(blank) < SMALLEST_GROUP):
        blank += groups.pop(0)
    for column in columns.values():
        for person in blank:
            column[person] = None
    return groups


def _split(group: list[int], column: Answers) -> list[list[int]]:
    """Split a group by its answers, and blank those that too few people share.

    No answer is a combination like any other, so it too must be shared.
    """
    by_answer = defaultdict(list)
    for person in group:
        by_answer[column[person]].append(person)
    kept, blank = [], by_answer.pop(None, [])
    for people in sorted(by_answer.values(), key=len):
        if len(people) < SMALLEST_GROUP:
            blank += people
        else:
            kept.append(people)
    lacking = SMALLEST_GROUP - len(blank)
    if blank and kept and lacking > 0:
        can_spare = len(kept[-1]) - lacking >= SMALLEST_GROUP
        blank += [kept[-1].pop() for _ in range(lacking)] if can_spare else kept.pop(0)
    for person in blank:
        column[person] = None
    return [*kept, sorted(blank)] if blank else kept


OWN = "answers"
STORED: dict[str, type[DemographicAnswer | ScreeningAnswer]] = {
    "demographics": DemographicAnswer,
    "screening_answers": ScreeningAnswer,
}


class SharedAnswers:
    """Holds one answer for each person and question, and no rating. Make it and use it in one snapshot."""

    def __init__(
        self,
        study: Study,
        sources: Sequence[str],
        made: dict[tuple[Study, str], "SharedAnswers"] | None = None,
    ) -> None:
        """`made` keeps the earlier waves that have been worked out, since each needs those before it."""
        people = people_of(study, *sources)
        questions = study.approval.questions if study.has(Feature.SURVEY) else []
        self._as_given = published_as_given(questions)
        self._protected = [each.key for each in questions if each.key not in self._as_given]
        self._pages = RevealingPages(questions, self._as_given, people)
        rows = {name: model.objects.filter(participant__in=people) for name, model in STORED.items()}
        own = Answer.objects.filter(participant__in=people, status=Answer.Status.ANSWERED)
        own = own.exclude(key__in=self._as_given)
        tokens: set[tuple[str, str]] = set()
        given: list[QuerySet[Any]] = [*rows.values(), own]
        for stored in given:
            answering = people.filter(pk__in=stored.values_list("participant", flat=True))
            tokens.update(answering.values_list("token", "pseudonym").iterator())
        # Tokens are random and secret, so nobody can work out whose answers were suppressed to hide another.
        self._places = {name: place for place, (_, name) in enumerate(sorted(tokens))}
        columns: dict[str, Answers] = defaultdict(lambda: [None] * len(self._places))
        for table, stored in rows.items():
            for name, key, answer in stored.values_list("participant__pseudonym", "key", "answer").iterator():
                columns[_question(table, key)][self._places[name]] = sys.intern(answer)
        fields = ("participant__pseudonym", "key", "part", "assignment__position", "answer", "text")
        for name, key, part, block, answer, text in own.values_list(*fields).iterator():
            columns[_own_question(key, part, block)][self._places[name]] = sys.intern(answer or text)
        # Waves join on the pseudonym, and an earlier one may be published already.
        made, self._earlier = {} if made is None else made, waves_before(study, sources)
        for wave, source in self._earlier:
            if (wave, source) not in made:
                made[wave, source] = SharedAnswers(wave, [source], made)
        earlier = [made[each] for each in self._earlier]
        known = [tuple(each.combination(name) for each in earlier) for name in self._places if earlier]
        self._published = anonymise(columns, _numeric(study, columns), known) if columns else {}
        weights = (
            [_question(DEMOGRAPHICS, key) for key in imported_weights(study, sources)] if columns else []
        )
        # Banded or partly suppressed weights would give wrong estimates, so they go whole or not at all.
        self._withheld: list[str] = []
        while damaged := [name for name in weights if self._published[name].answers != columns[name]]:
            self._withheld += damaged
            columns |= {name: [None] * len(self._places) for name in damaged}
            self._published = anonymise(columns, _numeric(study, columns), known)

    def combination(self, pseudonym: str) -> frozenset[tuple[str, str]]:
        """The protected answers that are published of a person."""
        if (place := self._places.get(pseudonym)) is None:
            return frozenset()
        return frozenset(
            (name, answer) for name, each in self._published.items() if (answer := each.answers[place])
        )

    def table(self, name: str, chunk: pd.DataFrame) -> pd.DataFrame:
        """Return the chunk with its answers as published. A suppressed one has no row."""
        if name == OWN:
            return self._own_answers(chunk)
        if name == "page_times":
            return self._pages.hide(chunk)
        if name not in STORED:
            return chunk
        answers = [
            self._published[_question(name, key)].answers[self._places[person]]
            for person, key in zip(chunk["participant"].tolist(), chunk["question"].tolist(), strict=True)
        ]
        published = pd.Series(answers, index=chunk.index, dtype=chunk["answer"].dtype)
        return chunk.assign(answer=published)[published.notna()]

    def _own_answers(self, chunk: pd.DataFrame) -> pd.DataFrame:
        """A protected question keeps no row for a blank either, or a suppressed answer would stand out."""
        as_given = chunk["question"].isin(self._as_given)
        given = chunk[~as_given & chunk["status"].eq(Answer.Status.ANSWERED.value)]
        blocks = given["position"].fillna(0)
        rows = zip(given["participant"], given["question"], given["part"], blocks, strict=True)
        answers = [self._published[_own_question(*which)].answers[self._places[who]] for who, *which in rows]
        published = pd.Series(answers, index=given.index, dtype=chunk["answer"].dtype)
        is_text = given["answer"].eq("")
        kept = given.assign(answer=published.mask(is_text, ""), text=given["text"].where(is_text, ""))
        return pd.concat([chunk[as_given], kept[published.notna()]]).sort_index()

    def notes(self) -> list[str]:
        """Say what was changed, without quoting an answer."""
        changes = []
        for question, each in sorted(self._published.items()):
            done = [f"put in bands of {each.band_width:.12g}"] if each.band_width else []
            done += [f"{count(each.suppressed, 'answer')} suppressed"] if each.suppressed else []
            changes += [f"{question}: {', and '.join(done)}."] if done else []
        changes += [
            f"{question}: left out, because these weights could single people out. Weighted results cannot "
            "be recomputed from this dataset."
            for question in self._withheld
        ]
        if not changes:
            return []
        aim = f"Answers were changed so that at least {SMALLEST_GROUP} people share each combination of them."
        joined = ["That includes their answers in the datasets of earlier waves."] if self._earlier else []
        return [aim, *joined, *changes]

    def question_notes(self) -> list[str]:
        """Say which of the study's own questions are protected, and how to change that."""
        notes = []
        if keys := ", ".join(self._protected):
            notes.append(
                f"These questions are protected like demographics: {keys}. To publish an opinion as given, "
                "set `identifying: false` on its question and on any that it depends on, and export again. "
                "That can be changed after the study has opened."
            )
        if keys := ", ".join(self._as_given):
            notes.append(f"These questions count as opinions, so rare answers to them are kept: {keys}.")
        return notes + self._pages.notes()


def _question(table: str, key: str) -> str:
    return f"In {table}, {key}"


def _own_question(key: str, part: str, block: int | None) -> str:
    return _question(OWN, answer_name(key, part) + (f", block {block}" if block else ""))


def _numeric(study: Study, columns: dict[str, Answers]) -> set[str]:
    """Return the questions whose answers are numbers, and so may be banded.

    An option such as 007 is a name. An imported column has no type, so most of its answers decide.
    """
    spec = study.approval
    options = {
        _question(place, name) if place == DEMOGRAPHICS else _own_question(name, "", block)
        for place in (*PLACES, DEMOGRAPHICS)
        for each in own_questions(spec, place)
        if each.control.answers_are_names
        for name in each.asked.names
        for block in range(spec.blocks + 1)
    }
    options |= {_question("screening_answers", each.key) for each in spec.screening}
    return {
        question
        for question, column in columns.items()
        if question not in options
        and 2 * sum(times for answer, times in Counter(column).items() if as_number(answer) is not None)
        > len(column) - column.count(None)
    }


def mask_rare_answers(participants: pd.DataFrame) -> pd.DataFrame:
    """Replace each answer that is rare or has personal details by a number, so it stays a level."""
    masked = participants.copy()
    for question in participants.columns.drop("participant"):
        answers = participants[question].fillna("").astype(str).str.strip()
        given = answers[~answers.str.casefold().isin(WITHHELD)]
        if read_numbers(given).notna().all():
            continue
        hidden = [
            answer
            for answer, total in sorted(given.value_counts().items())
            if total < SMALLEST_GROUP or remove_details(answer, Counter()) != answer
        ]
        names = {answer: f"{RARE_ANSWER}{number})" for number, answer in enumerate(hidden, 1)}
        masked[question] = [names.get(answer, answer) for answer in answers.tolist()]
    return masked


def _join_bands(counts: pd.DataFrame) -> pd.DataFrame:
    given = counts[counts["answer"] != NO_ANSWER]
    edges = given["answer"].str.extract(r"^(-?\d+(?:\.\d+)?) to under (-?\d+(?:\.\d+)?)$")
    if edges.isna().any(axis=None) or not edges[0].astype(float).is_monotonic_increasing:
        return counts
    runs: list[list[int]] = [[]]
    for row in given.index:
        runs[-1].append(row)
        if given["participants"][runs[-1]].sum() >= SMALLEST_GROUP:
            runs.append([])
    rest = runs.pop()
    if len(runs) < 2:
        return counts
    runs[-1] += rest
    names = counts["answer"].copy()
    for run in runs:
        low, high = edges[0][run[0]], edges[1][run[-1]]
        name = f"{low} to under {high}"
        # The outer edge of a small band could be one person's.
        if len(run) > 1 and run is runs[0]:
            name = f"under {high}"
        elif len(run) > 1 and run is runs[-1]:
            name = f"{low} or more"
        names[run] = name
    joined = counts.assign(answer=names).groupby(["question", "answer"], sort=False)
    return joined[["participants", "share"]].sum().reset_index()


def pool_rare_answers(counts: pd.DataFrame) -> pd.DataFrame:
    """In a table from `describe_demographics`, each question's rare answers become one row.

    A small band of numbers joins its neighbour instead.
    """
    if not counts.empty:
        questions = counts.groupby("question", sort=False)
        counts = pd.concat([_join_bands(rows) for _, rows in questions], ignore_index=True)
    is_rare = (counts["participants"] < SMALLEST_GROUP) & (counts["answer"] != NO_ANSWER)
    is_rare |= counts["answer"].str.fullmatch(r"\([\d,]+ rarer answers\)")
    last = counts["answer"].mask(is_rare, RARE)
    ordered = counts.assign(
        answer=last,
        place=counts.groupby("question", sort=False).ngroup() * 3
        + last.map({RARE: 1, NO_ANSWER: 2}).fillna(0),
    ).sort_values("place", kind="stable")
    return ordered.groupby(["question", "answer"], sort=False)[["participants", "share"]].sum().reset_index()
