"""A study's units with every label of one version of its codebook, as the frames that estimators take."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from annotation.campaigns.progress import count_looks
from annotation.campaigns.sampling import drawing_order, inclusion_probabilities
from annotation.campaigns.seen_labels import Seen, seen_by_judges
from annotation.labelling.quality import assess_annotators
from annotation.models import Campaign, FinalLabel, Label
from evenhand.batching import batches
from evenhand.errors import InputError
from evenhand.ledger.jobs import BATCH
from evenhand.spec.codebook import Codebook
from evenhand.studies.models import Source, Study
from evenhand.studies.storage.transactions import snapshot
from evenhand.tables import tidy_cells, unify_spellings
from generation.models import CodebookVersion, Unit
from generation.units.judging import counted_labels
from generation.units.storing import codebook_of, group_columns, unit_settings

CAMPAIGN = {"campaign": "int64", "blind": "bool"}
ANSWER = {"unit": "str", "question": "str", "answer": "object"}
CHANCE = {"inclusion_probability": "float64"}
JUDGED = {"judge": "str", **ANSWER}
FRAME = {**CAMPAIGN, "unit": "str", "stratum": "str", "drawn": "bool", **CHANCE}
ANSWERS = {**CAMPAIGN, "annotator": "str", "source": "str", "excluded": "bool", **ANSWER, **CHANCE}
FINAL = CAMPAIGN | ANSWER


@dataclass(frozen=True)
class Labelled:
    """In every frame, `unit` is a unit's key. An `answer` is a text, or a tuple of names for a set.

    The empty tuple is an answer. Where there is no answer, there is no row.
    """

    codebook: Codebook
    version: int
    judges: list[str]
    group_by: list[str]
    units: pd.DataFrame  # unit, unit_id, cluster
    groups: pd.DataFrame  # Indexed by unit, with a column for each of `group_by`. A blank cell is missing.
    judged: pd.DataFrame
    frame: pd.DataFrame  # Every unit that each campaign could draw, with its chance of being drawn.
    answers: pd.DataFrame  # The annotators' own answers, from finished samples.
    final: pd.DataFrame  # The adjudicated ones.
    looks: dict[int, int]  # How often each campaign's result could be looked at, by its number.
    # For each judge that came after people began to label, what it could be tuned to.
    late: dict[str, Seen] = field(default_factory=dict)
    superseded: list[int] = field(default_factory=list)  # The campaigns of other versions.

    def only(self, keys: Collection[str]) -> Self:
        """Return the same for some of the units."""
        keys = set(keys)
        frames = {name: getattr(self, name) for name in ("units", "judged", "frame", "answers", "final")}
        kept = {name: rows[rows["unit"].isin(keys)].reset_index(drop=True) for name, rows in frames.items()}
        return replace(self, groups=self.groups[self.groups.index.isin(keys)], **kept)

    def texts(self, keys: Collection[str]) -> dict[str, dict[str, str]]:
        """Read what is shown of these units."""
        ids = self.units.loc[self.units["unit"].isin(set(keys)), "unit_id"].tolist()
        return {
            unit.key: self.codebook.shown(unit.columns)
            for batch in batches(ids, BATCH)
            for unit in Unit.objects.filter(pk__in=batch).order_by("position")
        }


def read_labelled(study: Study, version: CodebookVersion | None = None) -> Labelled:
    """Read one version's labels, by default the current one's. No other version's are among them."""
    with snapshot():
        if not (version := version or codebook_of(study)):
            raise InputError(f"`{study.slug}` does not say yet which columns to show. Choose them first.")
        group_by, judges = group_columns(study), [judge.name for judge in unit_settings(study).labellers]
        others = study.campaigns.filter(codebook__isnull=False).exclude(codebook=version)
        campaigns = list(version.campaigns.select_related("frame").order_by("number"))
        late = seen_by_judges(study, version)
        # Rates go by the first, which every campaign should check.
        judges.sort(key=lambda judge: bool(late.get(judge, Seen()).campaigns))
        units, groups = _read_units(study, group_by)
        keys = dict(zip(units["unit_id"], units["unit"], strict=True))
        labels = counted_labels(study, version).order_by("unit__position")
        given = sorted(labels.values_list("judge", "unit", "answers"), key=lambda row: judges.index(row[0]))
        judged = (
            (judge, keys[unit], question.key, _hashable(answers[question.key]))
            for judge, unit, answers in given
            for question in version.codebook.closed
            if answers and question.key in answers
        )
        return Labelled(
            *(version.codebook, version.number, judges, group_by, units, groups),
            judged=_typed(judged, JUDGED),
            frame=_typed((row for each in campaigns for row in _frame(each, keys)), FRAME),
            answers=_typed((row for each in campaigns for row in _answers(each, keys)), ANSWERS),
            final=_typed((row for each in campaigns for row in _final(each, keys)), FINAL),
            looks={each.number: count_looks(each) for each in campaigns},
            late=late,
            superseded=sorted(others.values_list("number", flat=True)),
        )


def _read_units(study: Study, group_by: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows, cells = [], []
    stored = study.units.order_by("position").values_list("key", "pk", "cluster", "columns")
    for key, pk, cluster, columns in stored.iterator():
        rows.append((key, pk, cluster or f"unit {key}"))
        cells.append([columns.get(header, "") for header in group_by])
    units = _typed(rows, {"unit": "str", "unit_id": "int64", "cluster": "str"})
    groups = pd.DataFrame(cells, index=pd.Index(units["unit"]), columns=group_by, dtype="str")
    for header in group_by:
        groups[header] = unify_spellings(tidy_cells(groups[header]))
    return units, groups.mask(groups == "")


def _named(campaign: Campaign) -> tuple[int, bool]:
    return campaign.number, campaign.mode == Campaign.Mode.BLIND


def _frame(campaign: Campaign, keys: Mapping[int, str]) -> Iterable[tuple[Any, ...]]:
    chances = dict(campaign.samples.filter(is_catch=False).values_list("unit", "inclusion_probability"))
    strata = dict(drawing_order(campaign.frame.strata, campaign.seed))
    of_stratum = inclusion_probabilities(campaign.frame.strata, len(chances))
    of_stratum |= {strata[pk]: chance for pk, chance in chances.items() if chance is not None}
    for pk, key in keys.items():
        if pk in strata:
            yield *_named(campaign), key, " / ".join(strata[pk]), pk in chances, of_stratum[strata[pk]]


def _answers(campaign: Campaign, keys: Mapping[int, str]) -> Iterable[tuple[Any, ...]]:
    assessed = assess_annotators(campaign)
    people = {each.pk: each for each in campaign.annotators.exclude(source=Source.PREVIEW)}
    labels = Label.objects.filter(
        review__annotator__in=people,
        review__completed_at__isnull=False,
        review__sample__is_catch=False,
        answer__isnull=False,
    )
    fields = ["review__annotator", "review__sample__unit", "dimension", "answer"]
    rows = labels.values_list(*fields, "review__sample__inclusion_probability")
    for pk, unit, question, answer, chance in sorted(rows, key=lambda row: (row[0], keys[row[1]], row[2])):
        who = (people[pk].name, people[pk].source, assessed[pk].excluded)
        yield *_named(campaign), *who, keys[unit], question, _hashable(answer), chance


def _final(campaign: Campaign, keys: Mapping[int, str]) -> Iterable[tuple[Any, ...]]:
    rows = FinalLabel.objects.filter(sample__campaign=campaign).values_list(
        "sample__unit", "question", "answer"
    )
    for unit, question, answer in sorted(rows, key=lambda row: (keys[row[0]], row[1])):
        yield *_named(campaign), keys[unit], question, _hashable(answer)


def _hashable(answer: Any) -> Any:
    return tuple(answer) if isinstance(answer, list) else answer


def _typed(rows: Iterable[tuple[Any, ...]], types: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(types), dtype="object").astype(types)
