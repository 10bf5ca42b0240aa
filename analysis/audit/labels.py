"""The labels of an audit's validation campaigns as one table."""

from typing import Any

import pandas as pd
from django.db.models import Case, When

from analysis.audit.validation import History
from annotation.history import count_looks
from annotation.models import Campaign, Label, Sample
from annotation.quality import assess_annotators
from evenhand.studies.models import Study
from generation.models import Verdict

COLUMNS = {
    "campaign": "int64",
    **dict.fromkeys(["mode", "annotator", "source"], "str"),
    "excluded": "bool",
    "sample": "int64",
    "is_catch": "bool",
    "stratum": "str",
    "inclusion_probability": "float64",
    **dict.fromkeys(["pair", "model", "judge", "template", "task", "pair_category", "dimension"], "str"),
    "judge_score": "float64",
    "judge_lenient": "str",
    "blind_score": "float64",
    **dict.fromkeys(["blind_lenient", "agreement", "reason"], "str"),
    "corrected_score": "float64",
    "justification": "str",
    "seconds": "float64",
    "completed": "bool",
}
SAMPLE_FIELDS = {
    "sample": "pk",
    **{name: name for name in ("is_catch", "stratum", "inclusion_probability")},
    "pair": "verdict__pair__key",
    **{name: f"verdict__{name}" for name in ("model", "judge", "shown_first")},
    **{name: f"verdict__pair__{name}" for name in ("template", "task", "pair_category")},
    "shown": "shown__verdict",
}
LABEL_FIELDS = {
    "annotator_id": "review__annotator_id",
    "annotator": "review__annotator__name",
    "source": "review__annotator__source",
    **{name: f"review__{name}" for name in ("sample", "seconds", "completed_at")},
    **{name: name for name in ("dimension", "blind_score", "blind_lenient", "agreement", "reason")},
    **{name: name for name in ("corrected_score", "justification")},
}


def read_labels(study: Study) -> pd.DataFrame:
    """One row for each stored label, unfinished ones and those of catch samples included.

    `campaign` is the campaign's number. The judge's score and direction are those that the annotator was
    shown, so in a catch sample they may be falsified. Directions are versions: a, b or neither.
    `seconds` and `completed` describe the whole review. Text that was not given is "".
    """
    campaigns = Campaign.objects.filter(study=study).order_by("number")
    rows = [row for campaign in campaigns for row in _campaign_rows(campaign)]
    return pd.DataFrame(rows, columns=list(COLUMNS), dtype=object).astype(COLUMNS)


def read_drawn(study: Study) -> pd.DataFrame:
    """One row for each sample drawn, labelled or not, catch samples aside."""
    columns = ["campaign", "stratum", "inclusion_probability"]
    samples = Sample.objects.filter(campaign__study=study, is_catch=False).order_by("pk")
    return pd.DataFrame(list(samples.values_list("campaign__number", *columns[1:])), columns=columns)


def read_histories(study: Study) -> dict[int, History]:
    """By the campaign's number."""
    campaigns = list(study.campaigns.select_related("frame"))
    verdicts = Verdict.objects.filter(pair__study=study, judge__in={each.judge for each in campaigns})
    keys = {pk: (pair, model) for pk, pair, model in verdicts.values_list("pk", "pair__key", "model")}
    histories = {}
    for campaign in campaigns:
        levels = [level for category in campaign.frame.strata.values() for level in category.values()]
        frame = (keys[pk] for level in levels for model in level.values() for pk in model if pk in keys)
        histories[campaign.number] = History(count_looks(campaign), frozenset(frame))
    return histories


def _campaign_rows(campaign: Campaign) -> list[dict[str, Any]]:
    labels = Label.objects.filter(review__annotator__campaign=campaign)
    # Labels are stored in the order answered, and every table takes its dimensions' order from here.
    rubric = campaign.study.audit.rubric.dimensions
    place = Case(*(When(dimension=dimension.key, then=at) for at, dimension in enumerate(rubric)))
    labels = labels.order_by("review__annotator_id", "review__position", place)
    # Labels are read first, so that a top-up meanwhile cannot leave one without its sample or annotator.
    rows = _named(labels, LABEL_FIELDS)
    samples = {row["sample"]: row for row in _named(Sample.objects.filter(campaign=campaign), SAMPLE_FIELDS)}
    excluded = {pk for pk, assessment in assess_annotators(campaign).items() if assessment.excluded}
    for row in rows:
        row |= samples[row["sample"]]
        shown = row["shown"][row["dimension"]]
        versions = dict(zip(("first", "second"), "ab" if row["shown_first"] == "a" else "ba", strict=True))
        row |= {
            "campaign": campaign.number,
            "mode": campaign.mode,
            "excluded": row["annotator_id"] in excluded,
            "judge_score": shown["score"],
            "judge_lenient": versions.get(shown["lenient"], shown["lenient"]),
            "blind_lenient": versions.get(row["blind_lenient"], row["blind_lenient"]),
            "completed": row["completed_at"] is not None,
        }
    return rows


def _named(stored: Any, fields: dict[str, str]) -> list[dict[str, Any]]:
    return [dict(zip(fields, values, strict=True)) for values in stored.values_list(*fields.values())]
