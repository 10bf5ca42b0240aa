"""The tables that say how an audit's validation campaigns were drawn and dealt out."""

import json
from typing import Any

import pandas as pd

from analysis.evidence.audit import SIMULATED
from analysis.evidence.labels import ANNOTATOR, MADE_UP, SAMPLE
from analysis.evidence.table import Column, Scope, StoredTable, pick, through
from annotation.campaigns.progress import DELETE_TOP_UP, TOP_UP
from annotation.campaigns.sampling import relabel
from annotation.campaigns.seen_labels import came_after
from annotation.models import Campaign, Review, Sample
from generation.models import Verdict


def _as_json(values: Any) -> list[str]:
    return [json.dumps(value, ensure_ascii=False, sort_keys=True) for value in values]


def _frames(chunk: pd.DataFrame, scope: Scope) -> list[str]:
    verdicts = Verdict.objects.filter(study=scope.study, judge__in=list(chunk["judge"]))
    keys = dict(verdicts.values_list("pk", "key"))
    return _as_json(relabel(strata, keys) for strata in chunk["strata"])


def _top_ups(chunk: pd.DataFrame, scope: Scope) -> list[str]:
    events = scope.study.events.filter(action__in=[TOP_UP, DELETE_TOP_UP]).order_by("pk")
    return _as_json(
        [
            {
                **event.details,
                "action": event.action,
                "at": event.created_at.isoformat(timespec="milliseconds"),
            }
            for event in events
            if event.details["campaign"] == number
        ]
        for number in chunk["campaign"]
    )


def _came_after(chunk: pd.DataFrame, scope: Scope) -> list[int | None]:
    return list(map(came_after(scope.study).get, chunk["campaign"]))


def _shown_scores(chunk: pd.DataFrame, scope: Scope) -> list[str]:
    return _as_json(
        {key: {"score": part["score"], "lenient": part["lenient"]} for key, part in verdict.items()}
        for verdict in chunk["shown"]
    )


CAMPAIGNS = StoredTable(
    "campaigns",
    "One row for each validation campaign.",
    {
        "campaign": Column("integer", "number", ANNOTATOR["campaign"].meaning),
        "mode": Column("text", "mode", ANNOTATOR["mode"].meaning),
        "judge": Column("text", "judge", "The judge whose verdicts it checks"),
        "seed": Column("integer", "seed", "The seed of its draw"),
        "overlap": Column("integer", "overlap", "How many annotators get a shared sample"),
        "overlap_share": Column("number", "overlap_share", "The share of samples that are shared"),
        "catch": Column("integer", "catch", "Catch samples for each annotator"),
        "aliases": Column("json", "aliases", "Further names that were masked, each with its country"),
        "confirmed_names": Column("json", "confirmed_names", "Names that a researcher let stay unmasked"),
        "masking_checked_at": Column("time", "masking_checked_at", "Empty while samples wait for that check"),
        "created_at": Column("time", "created_at", "When it was drawn"),
        "strata": Column("object", "frame__strata"),
        "frame": Column("json", _frames, "The keys of the verdicts that it draws from, by stratum"),
        "top_ups": Column("json", _top_ups, "Each top-up, and each deletion of one, with its time"),
        "judge_came_after": Column(
            "integer",
            _came_after,
            "The last campaign that people had begun when its judge or the verdicts came; empty if none",
        ),
        "simulated": SIMULATED,
    },
    lambda scope: Campaign.objects.filter(study=scope.study).order_by("number"),
)
SAMPLES = StoredTable(
    "samples",
    "One row for each sample of a campaign, labelled or not.",
    {
        **pick(ANNOTATOR, "campaign"),
        **pick(SAMPLE, "sample", "is_catch", "stratum", "inclusion_probability"),
        "shown": Column("object", "shown__verdict"),
        "verdict": Column("text", "verdict__key", "The verdict under review; joins to verdicts"),
        "wrong_dimensions": Column("json", "wrong_dimensions", "Those that a catch sample falsifies"),
        "shown_scores": Column(
            "json", _shown_scores, "The scores as annotators saw them. A direction is `first` or `second`"
        ),
        "simulated": SIMULATED,
    },
    lambda scope: Sample.objects.filter(campaign__study=scope.study).order_by("pk"),
)
REVIEWS = StoredTable(
    "reviews",
    "One row for each sample that an annotator was given, begun or not.",
    {
        **through("annotator", pick(ANNOTATOR, "campaign", "annotator", "source")),
        **through("sample", pick(SAMPLE, "sample")),
        "position": Column("integer", "position", "Its place in the annotator's list, from 1"),
        "needs_check": Column("boolean", "needs_check", "True if it is held until masking is checked"),
        "seconds": Column("number", "seconds", "Time on the sample; empty if it was labelled in a workbook"),
        "revealed_at": Column("time", "revealed_at", "Blind mode: when the annotator saw the verdict"),
        "completed_at": Column("time", "completed_at", "When every dimension was finished"),
        "simulated": MADE_UP,
    },
    lambda scope: Review.objects.filter(
        annotator__campaign__study=scope.study, annotator__source__in=scope.sources
    ).order_by("pk"),
)
