"""A stored study's participants, screened by its rules. Derived on each call, so never out of date."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain

import numpy as np
import pandas as pd
from django.db.models import Q, QuerySet

from analysis.evidence.held import HELD, held_ratings, look_up
from analysis.evidence.judges import text_flags
from analysis.evidence.sample import RATED, blocks_of, people_of
from analysis.evidence.survey import BEHAVIOUR, PARTICIPANT
from analysis.evidence.table import Column, ComputedTable, Scope, given, per_value, read_chunks, read_whole
from evenhand.spec.conversation import transcript
from evenhand.stats.quality import screen_participants
from evenhand.studies.models import Study
from evenhand.studies.storage.transactions import snapshot
from generation.models import Item, Stimulus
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
            "A researcher's decision: true excludes, false keeps, and empty follows the rules",
            nullable=True,
        ),
        "places_freed": Column("boolean", None, "True if their places were offered again"),
    },
    lambda scope: (screened.decisions for screened in scope.once(screen_sources)),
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
    lambda scope: (screened.flags for screened in scope.once(screen_sources)),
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
    """Apply the quality rules to one source, whose participants they compare."""
    with snapshot():
        return _screen(Scope(study, [source]), source)


def screen_sources(scope: Scope) -> list[Screened]:
    """Apply the quality rules to each source apart. Call it in a snapshot."""
    return [_screen(scope, source) for source in scope.sources]


def _screen(scope: Scope, source: str) -> Screened:
    study, spec = scope.study, scope.study.approval
    people = _read_people(study, source)
    if people.empty:
        return Screened(_typed(people, EXCLUSIONS.dtypes), _typed(people, FLAGS.dtypes))
    # The rules group numbers much faster than text. These sort as the pseudonyms do, which orders the flags.
    pseudonyms = people["participant"].sort_values()
    numbers = pd.Series(range(len(people)), pseudonyms.index)
    # Imported people are not judged, as in `analyze approval`.
    judged = numbers.drop(people.index[people["imported"]])
    pages, reviewed = _numbered(_read_pages(study, source), numbers), text_flags(study)
    screening = screen_participants(
        _whole_people(_read_ratings(scope, judged)) if len(judged) else [],
        points={item: len(scale) for item, scale in spec.scales.items()},
        checks=_numbered(_read_checks(study, source), judged),
        blocks=(_numbered(b, judged) for b in chain(_read_blocks(study, source), _read_pairs(study, source))),
        entries=people[["repeated"]].assign(participant=numbers),
        pages=pages,
        rules=spec.quality.rules(feedback_required=spec.feedback == "required"),
    )

    def named(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(participant=pseudonyms.array.take(rows["participant"].to_numpy(int)))

    by_rules = named(screening.decisions).rename(columns={"excluded": "by_rules"})
    decisions = people.merge(by_rules, on="participant")
    decisions["excluded"] = decisions["overruled"].fillna(decisions["by_rules"])
    # As text, `isin` is slow on a long list.
    reviewed = reviewed[reviewed["participant"].astype(object).isin(pseudonyms.tolist())]
    flags = [
        _typed(
            found.rename(columns={"block": "position"}).assign(source=source, model_labelled=by_model),
            FLAGS.dtypes,
        )
        for found, by_model in [(named(screening.flags), False), (reviewed, True)]
    ]
    return Screened(
        _typed(decisions.assign(source=source), EXCLUSIONS.dtypes),
        pd.concat(flags, ignore_index=True),
        frozenset(named(pages)["participant"]),
    )


def is_excluded(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    return pd.Series(per_value(chunk["participant"], scope.once(_excluded).__contains__), chunk.index, bool)


def _excluded(scope: Scope) -> set[str]:
    return {name for each in scope.once(screen_sources) for name in each.excluded}


def _surveyed_blocks(study: Study, source: str) -> QuerySet[Assignment]:
    return Assignment.objects.filter(participant__in=people_of(study, source).exclude(IMPORTED))


def _numbered(rows: pd.DataFrame, numbers: pd.Series) -> pd.DataFrame:
    """Replace each participant's id by their number, and drop the rows of those who have none."""
    places = numbers.index.get_indexer(pd.Index(rows["participant"].to_numpy(int)))
    return rows[places >= 0].assign(participant=numbers.to_numpy()[places[places >= 0]])


def _typed(table: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    return table.reindex(columns=list(columns)).astype(columns)


def _read_people(study: Study, source: str) -> pd.DataFrame:
    """Read those who rated anything. The index is their id."""
    raters = Participant.objects.filter(pk__in=blocks_of(study, source).filter(RATED).values("participant"))
    columns = {
        "id": Column("integer", "pk"),
        "participant": Column("text", "pseudonym"),
        "imported": Column("boolean", IMPORTED),
        "repeated": Column("boolean", "repeated_entry"),
        "overruled": Column("boolean", "overruled", nullable=True),
        "places_freed": Column("boolean", "places_freed"),
    }
    return next(read_whole(raters.order_by("pk"), columns)).astype({"id": int}).set_index("id")


def _read_ratings(scope: Scope, numbers: pd.Series) -> Iterator[pd.DataFrame]:
    spec = scope.study.approval
    items = scope.once(HELD[Item])["key"]
    keys = pd.Categorical(items)
    reversed_items = items.isin([item.key for item in spec.items if item.reverse]).to_numpy(bool)
    for chunk in held_ratings(scope):
        blocks = look_up(scope, Rating, chunk, ["assignment__participant", "assignment__position"])
        item = items.index.get_indexer(pd.Index(chunk["item"]))
        answer, answers = chunk["answer"].factorize()
        points = [[_point(spec.scales.get(key, ()), each) for each in answers] for key in items]
        ratings = pd.DataFrame(
            {
                "participant": blocks["assignment__participant"],
                "block": blocks["assignment__position"],
                "position": chunk["position"],
                "item": keys.take(item),
                "reversed": reversed_items[item],
                "point": np.array(points, float, ndmin=2)[item, answer],
            }
        )
        yield _numbered(ratings, numbers)


def _point(scale: Sequence[str], answer: str) -> int | None:
    return scale.index(answer) if answer in scale else None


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


def _read_pages(study: Study, source: str) -> pd.DataFrame:
    columns = {
        "participant": Column("integer", "participant"),
        "page": Column("text", "page"),
        **BEHAVIOUR,
    }
    rows = PageTime.objects.filter(participant__in=people_of(study, source).filter(behaviour_recorded=True))
    pages = next(read_whole(rows.order_by("participant", "step"), columns))
    is_block = pages["page"].isin([Page.BLOCK, Page.COMPARISON]).astype(bool)
    pages["block"] = is_block.groupby(pages["participant"]).cumsum().astype("Int64").where(is_block)
    return pages.dropna(subset=list(BEHAVIOUR), how="all")


def _read_checks(study: Study, source: str) -> pd.DataFrame:
    columns = {
        "participant": Column("integer", "assignment__participant"),
        "passed": Column("boolean", "passed"),
    }
    rows = CheckAnswer.objects.filter(assignment__participant__in=people_of(study, source))
    return next(read_whole(rows, columns))


def _read_blocks(study: Study, source: str) -> Iterator[pd.DataFrame]:
    columns = {
        "participant": Column("integer", "participant"),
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
        "participant": Column("integer", "participant"),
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
