"""A stored study's participants, screened by its rules. Derived on each call, so never out of date."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from django.db.models import QuerySet

from analysis.approval.judges import text_flags
from analysis.approval.sample import RATED, blocks_of
from analysis.approval.tidy import with_reversed
from analysis.frames import Columns, read_chunks
from evenhand.stats.quality import screen_participants
from evenhand.studies.models import Study
from generation.models import Stimulus
from surveys.exclusion import words_to_read
from surveys.imported import IMPORTED
from surveys.models import Assignment, CheckAnswer, Participant, Rating

DECISION_COLUMNS = {
    "participant": "string",
    "source": "string",
    "excluded": "bool",
    "by_rules": "bool",
    "reason": "string",
    "blind_to_ratings": "bool",
    "overruled": "boolean",
    "places_freed": "bool",
}
FLAG_COLUMNS = {
    "participant": "string",
    "source": "string",
    "position": "Int64",
    "signal": "string",
    "reason": "string",
    "model_labelled": "bool",
}
RATINGS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Screened:
    decisions: pd.DataFrame  # a row for everyone who saved a block, in order of arrival
    flags: pd.DataFrame

    @cached_property
    def excluded(self) -> set[str]:
        return set(self.decisions.loc[self.decisions["excluded"], "participant"])


def screen_study(study: Study, source: str) -> Screened:
    """One source at a time, because some signals compare participants. Call in a snapshot."""
    people = _read_people(study, source)
    if people.empty:
        return Screened(_typed(people, DECISION_COLUMNS), _typed(people, FLAG_COLUMNS))
    ratings, checks = _read_ratings(study, source), _read_checks(study, source)
    blocks, reviewed = _read_blocks(study, source), text_flags(study)

    spec = study.approval
    screening = screen_participants(
        ratings,
        points=len(spec.scale),
        checks=checks,
        blocks=blocks,
        entries=people[["participant", "repeated"]],
        rules=spec.quality.rules(feedback_required=spec.feedback == "required"),
    )
    decisions = people.merge(screening.decisions.rename(columns={"excluded": "by_rules"}), on="participant")
    decisions["excluded"] = decisions["overruled"].fillna(decisions["by_rules"])
    reviewed = reviewed[reviewed["participant"].isin(people["participant"])]
    flags = [
        _typed(
            found.rename(columns={"block": "position"}).assign(source=source, model_labelled=by_model),
            FLAG_COLUMNS,
        )
        for found, by_model in [(screening.flags, False), (reviewed, True)]
    ]
    return Screened(
        _typed(decisions.assign(source=source), DECISION_COLUMNS), pd.concat(flags, ignore_index=True)
    )


def _surveyed_blocks(study: Study, source: str) -> QuerySet[Assignment]:
    """The rules judge how people took this survey. Imported people stay, as in `analyze approval`."""
    return blocks_of(study, source).filter(participant__in=study.participants.exclude(IMPORTED))


def _typed(table: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    return table.reindex(columns=list(columns)).astype(columns)


def _read_people(study: Study, source: str) -> pd.DataFrame:
    raters = Participant.objects.filter(pk__in=blocks_of(study, source).filter(RATED).values("participant"))
    rows = raters.order_by("pk").values_list("pseudonym", "repeated_entry", "overruled", "places_freed")
    people = pd.DataFrame(list(rows), columns=["participant", "repeated", "overruled", "places_freed"])
    return people.astype({"overruled": "boolean"})


def _read_ratings(study: Study, source: str) -> Iterator[pd.DataFrame]:
    columns: Columns = {
        "participant": ("assignment__participant__pseudonym", "text"),
        "block": ("assignment__position", "integer"),
        "position": ("position", "integer"),
        "item": ("item__key", "text"),
        "answer": ("answer", "text"),
    }
    surveyed = study.participants.filter(source=source).exclude(IMPORTED)
    rows = Rating.objects.filter(assignment__participant__in=surveyed)
    rows = rows.order_by("assignment__participant", "assignment", "pk")
    scale = pd.Index(study.approval.scale)
    for ratings in _whole_people(read_chunks(rows, columns)):
        points = pd.Series(scale.get_indexer(pd.Index(ratings["answer"])))
        ratings = with_reversed(ratings, study.approval).reset_index(drop=True)
        yield ratings.assign(point=points.where(points >= 0)).astype({"participant": str})


def _whole_people(chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Regroup rows that are in order of participant, so that nobody's are in two chunks."""
    held = next(chunks)
    for chunk in chunks:
        held = pd.concat([held, chunk], ignore_index=True)
        if len(held) >= RATINGS_AT_ONCE:
            last = held["participant"] == held["participant"].iloc[-1]
            yield held[~last]
            held = held[last]
    yield held


def _read_checks(study: Study, source: str) -> pd.DataFrame:
    columns: Columns = {
        "participant": ("assignment__participant__pseudonym", "text"),
        "passed": ("passed", "boolean"),
    }
    rows = CheckAnswer.objects.filter(assignment__in=_surveyed_blocks(study, source)).order_by("pk")
    return pd.concat(read_chunks(rows, columns), ignore_index=True)


def _read_blocks(study: Study, source: str) -> Iterator[pd.DataFrame]:
    columns: Columns = {
        "participant": ("participant__pseudonym", "text"),
        "block": ("position", "integer"),
        "stimulus": ("stimulus", "integer"),
        "seconds": ("seconds", "number"),
        "feedback": ("feedback", "text"),
        "pasted": ("pasted", "boolean"),
    }
    rated = _surveyed_blocks(study, source).filter(RATED)
    # Each text is read once, however many people rated it.
    stimuli = Stimulus.objects.filter(pk__in=rated.values("stimulus")).values_list(
        "pk", "prompt__text", "text"
    )
    texts = {pk: f"{prompt}\n\n{response}" for pk, prompt, response in stimuli}
    words = {pk: words_to_read(study.approval, text) for pk, text in texts.items()}
    for blocks in read_chunks(rated.order_by("pk"), columns):
        shown = blocks.pop("stimulus")
        # As objects, which share a text where a column of strings would copy it into each row.
        read = pd.Series([texts[pk] for pk in shown.tolist()], dtype=object)
        yield blocks.assign(stimulus_text=read, words=shown.map(words))
