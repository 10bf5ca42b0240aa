"""The tables of an audit's validation campaigns: the labels, the annotators and the samples drawn."""

import json
from dataclasses import dataclass, replace

import pandas as pd
from django.db.models import Case, Count, Q, QuerySet, When

from analysis.evidence.audit import JUDGED, SIMULATED, VERDICT
from analysis.evidence.sample import ANALYSABLE
from analysis.evidence.table import Column, Scope, StoredTable, pick, read_whole, through
from annotation.campaigns.masking import first_shown
from annotation.campaigns.progress import count_looks
from annotation.campaigns.seen_labels import seen_pairs
from annotation.labelling.quality import Assessment, assess_annotators
from annotation.models import Annotator, Label, Sample
from evenhand.studies.models import Source, Study
from generation.models import Verdict


def _labels(scope: Scope) -> QuerySet[Label]:
    annotators = Annotator.objects.filter(campaign__study=scope.study, source__in=scope.sources)
    # Labels are stored in the order answered, and every table takes its dimensions' order from here.
    rubric = scope.study.audit.rubric.dimensions
    place = Case(*(When(dimension=dimension.key, then=at) for at, dimension in enumerate(rubric)))
    return Label.objects.filter(review__annotator__in=annotators).order_by(
        "review__annotator__campaign__number", "review__annotator_id", "review__position", place
    )


def _assess(scope: Scope) -> dict[int, Assessment]:
    """Return each annotator's assessment, by their id."""
    campaigns = scope.study.campaigns.all()
    return {pk: each for campaign in campaigns for pk, each in assess_annotators(campaign).items()}


def _is_excluded(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    return chunk["annotator_id"].isin([pk for pk, each in scope.once(_assess).items() if each.excluded])


def _with_shown(labels: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    """Add what the annotator was shown. They saw `first` and `second`, which become `a` and `b` again."""
    samples = Sample.objects.filter(pk__in=labels["sample"].unique().tolist())
    verdicts = dict(samples.values_list("pk", "shown__verdict"))
    shown = [verdicts[sample][key] for sample, key in zip(labels["sample"], labels["dimension"], strict=True)]
    firsts = list(map(first_shown, labels["shown_first"], labels["verdict_key"]))

    def as_versions(directions: list[str]) -> list[str]:
        return [
            {"first": first, "second": "b" if first == "a" else "a"}.get(direction, direction)
            for direction, first in zip(directions, firsts, strict=True)
        ]

    return labels.assign(
        judge_score=[each["score"] for each in shown],
        judge_lenient=as_versions([each["lenient"] for each in shown]),
        blind_lenient=as_versions(labels["blind_lenient"].tolist()),
    )


def _with_assessment(annotators: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    assessed = [scope.once(_assess)[pk] for pk in annotators["annotator_id"]]
    return annotators.assign(
        flags=[json.dumps(dict(each.flags)) for each in assessed],
        excluded_by_rules=[each.by_rules for each in assessed],
    )


ANNOTATOR = {
    "annotator_id": Column("integer", "pk"),
    "campaign": Column("integer", "campaign__number", "The validation campaign's number"),
    "mode": Column(
        "text", "campaign__mode", "`review`, or `blind` if annotators scored before they saw the verdict"
    ),
    "annotator": Column("text", "name", "A pseudonym"),
    "source": Column("text", "source", "`real` or `simulated`"),
}
EXCLUDED = Column("boolean", _is_excluded, "True if the quality rules or a researcher exclude the annotator")
MADE_UP = replace(
    SIMULATED, value=lambda chunk, scope: (chunk["source"] == Source.SIMULATED) | scope.study.is_demo
)
SAMPLE = {
    "sample": Column("integer", "pk", "The same for everyone who was given this verdict in this campaign"),
    "is_catch": Column(
        "boolean", "is_catch", "True if the verdict was made wrong on purpose, to check attention"
    ),
    "stratum": Column("text", "stratum", "Where the sample was drawn from"),
    "inclusion_probability": Column(
        "number", "inclusion_probability", "Its chance of being drawn; empty for a catch sample"
    ),
    **through("verdict", pick(VERDICT, "pair", "model", "judge", "template", "task", "pair_category")),
    "shown_first": Column("text", "verdict__shown_first"),
    "verdict_key": Column("text", "verdict__key"),
}
LABELS = StoredTable(
    "labels",
    "One row for each annotator, sample and dimension with something saved. Count those of one `source` "
    "that are `completed`, and neither `is_catch` nor `excluded`. They are about the `main` verdict.",
    {
        **through("review__annotator", ANNOTATOR),
        "excluded": EXCLUDED,
        **through("review__sample", SAMPLE),
        "dimension": replace(JUDGED["dimension"], value="dimension"),
        "judge_score": Column(
            "integer", None, "The model-labelled score under review; falsified in a catch sample"
        ),
        "judge_lenient": Column(
            "text", None, "The model-labelled direction under review: `a`, `b` or `neither`"
        ),
        "blind_score": Column("integer", "blind_score", "Blind mode: the annotator's own score"),
        "blind_lenient": Column("text", "blind_lenient", "Blind mode: the annotator's own direction"),
        "agreement": Column("text", "agreement", "`agree`, `disagree` or `unsure`"),
        "reason": Column("text", "reason", "Why they disagree"),
        "corrected_score": Column(
            "integer", "corrected_score", "Their score, where the reason is `too low` or `too high`"
        ),
        "justification": Column("text", "justification", "Their words", personal=True),
        "seconds": Column(
            "number", "review__seconds", "Time on the whole sample; empty if it was labelled in a workbook"
        ),
        "completed": Column(
            "boolean",
            Q(review__completed_at__isnull=False),
            "True if every dimension of the sample is finished",
        ),
        "simulated": MADE_UP,
    },
    _labels,
    read_whole,
    expand=_with_shown,
)
ANNOTATORS = StoredTable(
    "annotators",
    "One row for each annotator, whether or not they began.",
    {
        **ANNOTATOR,
        "revoked": Column("boolean", Q(revoked_at__isnull=False), "True if their invitation was revoked"),
        "samples": Column("integer", Count("reviews"), "How many they were given, catch samples included"),
        "finished": Column("integer", Count("reviews__completed_at"), "How many they have finished"),
        "flags": Column("json", None, "Each quality signal that they raised, with its reason"),
        "excluded_by_rules": Column("boolean", None, "What the quality rules decide"),
        "overruled": Column(
            "boolean",
            "overruled",
            "A researcher's decision: true excludes, false keeps, and empty follows the rules",
            nullable=True,
        ),
        "excluded": EXCLUDED,
        "simulated": MADE_UP,
    },
    lambda scope: Annotator.objects.filter(campaign__study=scope.study, source__in=scope.sources).order_by(
        "campaign__number", "pk"
    ),
    expand=_with_assessment,
)


def read_labels(study: Study) -> pd.DataFrame:
    """Read every source's labels, with the plain types that the estimators take. Absent text is blank."""
    labels = next(LABELS.read(Scope(study, ANALYSABLE))).drop(columns="simulated")
    texts = dict.fromkeys(labels.select_dtypes("string"), "str")
    scores = dict.fromkeys(labels.select_dtypes("Int64"), "float64")
    return labels.astype(texts | scores | {"campaign": "int64", "sample": "int64"})


def read_drawn(study: Study) -> pd.DataFrame:
    """Read one row for each sample drawn, labelled or not, catch samples aside."""
    columns = ["campaign", "stratum", "inclusion_probability"]
    samples = Sample.objects.filter(campaign__study=study, is_catch=False).order_by("pk")
    return pd.DataFrame(list(samples.values_list("campaign__number", *columns[1:])), columns=columns)


@dataclass(frozen=True)
class History:
    """How often a campaign's result could be looked at, and what it drew from. Its labels do not say."""

    looks: int = 1
    frame: frozenset[tuple[str, str]] | None = None  # the pairs and models that it drew from; None for all
    seen: frozenset[tuple[str, str]] = frozenset()  # those that people had labelled before its judge came


def read_histories(study: Study) -> dict[int, History]:
    """Read how often each campaign was looked at and what it drew from, by the campaign's number."""
    campaigns = list(study.campaigns.select_related("frame"))
    verdicts = Verdict.objects.filter(pair__study=study, judge__in={each.judge for each in campaigns})
    keys = {pk: (pair, model) for pk, pair, model in verdicts.values_list("pk", "pair__key", "model")}
    histories = {}
    for campaign in campaigns:
        levels = [level for category in campaign.frame.strata.values() for level in category.values()]
        frame = (keys[pk] for level in levels for model in level.values() for pk in model if pk in keys)
        histories[campaign.number] = History(count_looks(campaign), frozenset(frame), seen_pairs(campaign))
    return histories
