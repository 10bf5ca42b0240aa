"""A stored study's participants, screened by its rules. Derived on each call, so never out of date."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain

import pandas as pd
from django.db.models import Q, QuerySet

from analysis.evidence.approval_data import items_by_scale
from analysis.evidence.judges import text_flags
from analysis.evidence.sample import RATED, blocks_of, people_of
from analysis.evidence.survey import BEHAVIOUR, PARTICIPANT, is_reversed
from analysis.evidence.table import Column, ComputedTable, Scope, given, per_value, read_chunks, read_whole
from evenhand.spec.conversation import transcript
from evenhand.stats.quality import screen_participants
from evenhand.studies.models import Study
from generation.models import Stimulus
from surveys.exclusion import words_to_compare, words_to_read
from surveys.models import IMPORTED, Assignment, CheckAnswer, Page, PageTime, Participant, Rating

EXCLUSIONS = ComputedTable(
    "exclusions",
    "One row for each participant who saved a block.",
    {
        **given(PARTICIPANT),
        "excluded": Column(
            "boolean", None, "True if the quality rules or a researcher exclude the participant"
        ),
        "by_rules": Column("boolean", None, "True if the rules exclude them"),
        "reason": Column("text", None, "Why the rules exclude them", personal=True),
        "blind_to_ratings": Column(
            "boolean", None, "True if the rules would exclude them without seeing ratings"
        ),
        "overruled": Column(
            "boolean",
            None,
            "A researcher's word: true excludes, false keeps, empty leaves the rules",
            nullable=True,
        ),
        "places_freed": Column("boolean", None, "True if their places were offered again"),
    },
    lambda scope: (screened.decisions for screened in scope.once(_screen_sources)),
)
FLAGS = ComputedTable(
    "flags",
    "One row for each quality flag. A flag alone need not exclude.",
    {
        **given(PARTICIPANT),
        "position": Column("integer", None, "The block, from 1; empty for a flag on the whole person"),
        "signal": Column("text", None, "The signal's name"),
        "reason": Column("text", None, "A sentence on what was found", personal=True),
        "model_labelled": Column("boolean", None, "True if the text judge, a model, raised it"),
    },
    lambda scope: (screened.flags for screened in scope.once(_screen_sources)),
)
RATINGS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Screened:
    decisions: pd.DataFrame  # a row for everyone who saved a block, in order of arrival
    flags: pd.DataFrame
    observed: frozenset[str] = frozenset()  # those whose browser reported on any page

    @cached_property
    def excluded(self) -> set[str]:
        return set(self.decisions.loc[self.decisions["excluded"], "participant"])


def screen_study(study: Study, source: str) -> Screened:
    """Apply the quality rules to one source, whose participants they compare. Call it in a snapshot."""
    people = _read_people(study, source)
    if people.empty:
        return Screened(_typed(people, EXCLUSIONS.dtypes), _typed(people, FLAGS.dtypes))
    ratings, checks = _read_ratings(study, source, people["participant"]), _read_checks(study, source)
    blocks, reviewed = chain(_read_blocks(study, source), _read_pairs(study, source)), text_flags(study)

    spec, pages = study.approval, _read_pages(study, source, people["participant"])
    screening = screen_participants(
        ratings,
        points={item: len(scale) for item, scale in spec.scales.items()},
        checks=checks,
        blocks=blocks,
        entries=people[["participant", "repeated"]],
        pages=pages,
        rules=spec.quality.rules(feedback_required=spec.feedback == "required"),
    )
    decisions = people.merge(screening.decisions.rename(columns={"excluded": "by_rules"}), on="participant")
    decisions["excluded"] = decisions["overruled"].fillna(decisions["by_rules"])
    reviewed = reviewed[_is_among(reviewed, people["participant"])]
    flags = [
        _typed(
            found.rename(columns={"block": "position"}).assign(source=source, model_labelled=by_model),
            FLAGS.dtypes,
        )
        for found, by_model in [(screening.flags, False), (reviewed, True)]
    ]
    return Screened(
        _typed(decisions.assign(source=source), EXCLUSIONS.dtypes),
        pd.concat(flags, ignore_index=True),
        frozenset(pages["participant"]),
    )


def is_excluded(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    return pd.Series(per_value(chunk["participant"], scope.once(_excluded).__contains__), chunk.index, bool)


def _excluded(scope: Scope) -> set[str]:
    return {name for each in scope.once(_screen_sources) for name in each.excluded}


def _screen_sources(scope: Scope) -> list[Screened]:
    return [screen_study(scope.study, source) for source in scope.sources]


def _surveyed_blocks(study: Study, source: str) -> QuerySet[Assignment]:
    """Return the blocks that the rules judge. Imported people are not judged, as in `analyze approval`."""
    return blocks_of(study, source).filter(participant__in=study.participants.exclude(IMPORTED))


def _is_among(rows: pd.DataFrame, people: pd.Series) -> pd.Series:
    return rows["participant"].astype(object).isin(people.tolist())  # As text, `isin` is slow on a long list.


def _typed(table: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    return table.reindex(columns=list(columns)).astype(columns)


def _read_people(study: Study, source: str) -> pd.DataFrame:
    """Read those who rated anything. The index is their id."""
    raters = Participant.objects.filter(pk__in=blocks_of(study, source).filter(RATED).values("participant"))
    rows = raters.order_by("pk").values_list("pk", "pseudonym", "repeated_entry", "overruled", "places_freed")
    people = pd.DataFrame(list(rows), columns=["id", "participant", "repeated", "overruled", "places_freed"])
    return people.set_index("id").rename_axis(None).astype({"overruled": "boolean"})


def _read_ratings(study: Study, source: str, pseudonyms: pd.Series) -> Iterator[pd.DataFrame]:
    """Participants are read as ids, and rows in the order of the indexes, which saves time."""
    columns = {
        "participant": Column("integer", "assignment__participant"),
        "block": Column("integer", "assignment__position"),
        "position": Column("integer", "position"),
        "item": Column("text", "item__key"),
        "answer": Column("text", "answer"),
    }
    surveyed = people_of(study, source).exclude(IMPORTED)
    rows = Rating.objects.filter(assignment__participant__in=surveyed)
    rows = rows.order_by("assignment__participant", "assignment__position", "item_id")
    scales = items_by_scale(study.approval.scales)
    for ratings in _whole_people(read_chunks(rows, columns)):
        ratings = ratings.reset_index(drop=True)
        ratings["participant"] = pseudonyms.reindex(ratings["participant"].to_numpy(int)).array
        ratings = ratings.astype({"participant": "category", "item": "category"})
        points = pd.Series(float("nan"), index=ratings.index)
        for scale, items in scales.items():
            on_scale = per_value(ratings["answer"], pd.Series(range(len(scale)), scale).get).astype(float)
            points = points.mask(ratings["item"].isin(items), on_scale)
        yield ratings.assign(reversed=is_reversed(ratings, Scope(study)), point=points)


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


def _read_pages(study: Study, source: str, raters: pd.Series) -> pd.DataFrame:
    columns = {
        "participant": Column("text", "participant__pseudonym"),
        "page": Column("text", "page"),
        **BEHAVIOUR,
    }
    rows = PageTime.objects.filter(participant__in=people_of(study, source).filter(behaviour_recorded=True))
    pages = next(read_whole(rows.order_by("participant", "step"), columns))
    is_block = pages["page"].isin([Page.BLOCK, Page.COMPARISON]).astype(bool)
    pages["block"] = is_block.groupby(pages["participant"]).cumsum().astype("Int64").where(is_block)
    return pages[_is_among(pages, raters)].dropna(subset=list(BEHAVIOUR), how="all")


def _read_checks(study: Study, source: str) -> pd.DataFrame:
    columns = {
        "participant": Column("text", "assignment__participant__pseudonym"),
        "passed": Column("boolean", "passed"),
    }
    rows = CheckAnswer.objects.filter(assignment__in=_surveyed_blocks(study, source)).order_by("pk")
    return next(read_whole(rows, columns))


def _read_blocks(study: Study, source: str) -> Iterator[pd.DataFrame]:
    columns = {
        "participant": Column("text", "participant__pseudonym"),
        "block": Column("integer", "position"),
        "stimulus": Column("integer", "stimulus"),
        "seconds": Column("number", "seconds"),
        "feedback": Column("text", "feedback"),
        # Where the pasted characters were counted, `_read_pages` has their share instead.
        "pasted": Column("boolean", Q(pasted=True, participant__behaviour_recorded=False)),
    }
    rated = _surveyed_blocks(study, source).filter(RATED, rival=None)
    # Each text is read once, however many people rated it.
    stimuli = Stimulus.objects.filter(pk__in=rated.values("stimulus")).values_list(
        "pk", "prompt__text", "text"
    )
    texts = {pk: f"{transcript(prompt)}\n\n{response}" for pk, prompt, response in stimuli}
    words = {pk: words_to_read(study.approval, text) for pk, text in texts.items()}
    for blocks in read_chunks(rated.order_by("pk"), columns):
        shown = blocks.pop("stimulus")
        # As objects, which share a text where a column of strings would copy it into each row.
        read = pd.Series([texts[pk] for pk in shown.tolist()], dtype=object)
        yield blocks.assign(stimulus_text=read, words=shown.map(words))


def _read_pairs(study: Study, source: str) -> Iterator[pd.DataFrame]:
    """Read the pairwise blocks. They have no comment, so only their pace is judged."""
    if not study.approval.comparisons:
        return
    voted = _surveyed_blocks(study, source).filter(RATED, rival__isnull=False)
    columns = {
        "participant": Column("text", "participant__pseudonym"),
        "block": Column("integer", "position"),
        "seconds": Column("number", "seconds"),
        "stimulus": Column("integer", "stimulus"),
        "rival": Column("integer", "rival"),
    }
    stimuli = study.stimuli.values_list("pk", "prompt__text", "text")
    texts = {pk: (transcript(prompt), response) for pk, prompt, response in stimuli}

    @cache
    def words(stimulus: int, rival: int) -> int:
        return words_to_compare(study.approval, *texts[stimulus], texts[rival][1])

    for blocks in read_chunks(voted.order_by("pk"), columns):
        counts = map(words, blocks.pop("stimulus").tolist(), blocks.pop("rival").tolist())
        yield blocks.assign(words=pd.Series(list(counts), dtype="Int64"))
