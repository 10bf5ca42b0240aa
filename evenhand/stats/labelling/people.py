"""How far annotators agree on each question and, where an answer is a set, on each of its labels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from evenhand.stats.agreement.coefficients import Patterns, raw_agreement
from evenhand.stats.agreement.estimates import ONE_LABEL
from evenhand.stats.agreement.labels import arrange_labels
from evenhand.stats.agreement.result import assess_humans
from evenhand.stats.findings import ERROR_RATE, Finding, as_family, look_penalty, select
from evenhand.stats.labelling.trust import Assessed

NOMINAL, ORDINAL, JACCARD = "nominal", "ordinal", "jaccard"
COLUMNS = ["question", "label", "distance", "alpha", "ci_low", "ci_high", "same_answer", "units", "note"]


def assess_people(
    answers: pd.DataFrame, questions: Mapping[str, tuple[str, Sequence[str]]], looks: int = 1, seed: int = 0
) -> Assessed:
    """Krippendorff's alpha for each question, with a blank `label`, and then for each label of a set.

    `answers` has question, unit, cluster, annotator and answer. `questions` gives each one's distance and its
    labels, lowest first. The findings are those on whole questions, with intervals that allow for all of
    them and for `looks`.
    """
    rows, findings, error_rate = [], [], ERROR_RATE / look_penalty(looks) / max(1, len(questions))
    for question, (distance, labels) in questions.items():
        own = answers[answers["question"] == question].rename(columns={"annotator": "rater"})
        own = own[own.duplicated("unit", keep=False)]
        for label, measured_by, values in _views(own["answer"], distance, labels):
            row, found = _measure(own.assign(label=values), measured_by, seed, None if label else error_rate)
            rows.append({"question": question, "label": label, "distance": measured_by, **row})
            findings += [replace(each, subject={"question": question}) for each in found]
    kinds = dict.fromkeys(each.claim for each in findings)
    claims = [each for kind in kinds for each in as_family("every question", select(findings, kind), looks)]
    return Assessed(pd.DataFrame(rows, columns=COLUMNS), claims)


def _views(answers: pd.Series, distance: str, labels: Sequence[str]) -> Iterator[tuple[str, str, list[Any]]]:
    if distance == JACCARD:
        yield "", distance, [frozenset(answer) for answer in answers]
        for label in labels:
            yield label, NOMINAL, [int(label in answer) for answer in answers]
    else:
        yield "", distance, [labels.index(answer) for answer in answers]


def _measure(
    labels: pd.DataFrame, distance: str, seed: int, deciding_rate: float | None
) -> tuple[dict[str, Any], list[Finding]]:
    row: dict[str, Any] = {"units": labels["unit"].nunique(), "alpha": math.nan}
    if row["units"] < 2:
        return row | {"note": "Fewer than two units have answers from two annotators."}, []
    level = ORDINAL if distance == ORDINAL else NOMINAL
    arranged = arrange_labels(labels[["unit", "cluster", "rater", "label"]], level, ())
    patterns = Patterns(arranged.of_humans, None)
    row["same_answer"] = raw_agreement(patterns, patterns.units[None].astype(float))[0]
    if not (findings := assess_humans(arranged, seed)):
        return row | {"note": ONE_LABEL}, []
    first = findings[0]
    note = f"There is no interval. {first.obstacles[0]}" if first.obstacles else ""
    row |= {"alpha": first.estimate, "ci_low": first.ci_low, "ci_high": first.ci_high, "note": note}
    return row, assess_humans(arranged, seed, deciding_rate) if deciding_rate else []
