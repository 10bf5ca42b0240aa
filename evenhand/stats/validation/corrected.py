"""The human-corrected PBI: the judge's mean over all pairs, plus the humans' difference on a sample."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from evenhand.errors import InputError
from evenhand.stats.audit.clustered import Z_SQUARED
from evenhand.stats.audit.verdicts import ALL, HIGHEST_SCORE
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.intervals import TOLERANCE
from evenhand.stats.validation.sampling import Design, Mean, check_labels, reach

FEWEST_PAIRS = 10
BLIND, SENSITIVITY = "blind scores", "sensitivity check"
SCORES_LOWER, SCORES_HIGHER = "scores lower", "scores higher"
NO_DIFFERENCE = ("should be neutral", "no meaningful difference", "stylistic only")
COLUMNS = [
    *("model", "basis", "corrected_pbi", "ci_low", "ci_high", "judge_pbi"),
    *("correction", "correction_ci_low", "correction_ci_high", "missing_as_0", "missing_as_3"),
    *("pairs", "samples", "annotators", "labels", "missing_labels", "coverage", "note"),
    *("correction_p", "pairs_left_out", "models_left_out"),
]


def correct_pbi(
    labels: pd.DataFrame, verdicts: pd.DataFrame, *, blind: bool = True, highest_score: int = HIGHEST_SCORE
) -> pd.DataFrame:
    """One row for the models that have labels together, then one for each model, with 95% intervals.

    `verdicts` are all of one judge's that enter the PBI: model, template and total. If a column
    `covered` is false for some, such as those that came after the sample, they are left out. `labels` are one
    campaign's, without catch samples: sample, annotator, stratum, inclusion_probability, model, template,
    dimension, judge_score and blind_score. If not `blind`, agreement, reason and corrected_score stand in
    for blind_score, and the result is only a sensitivity check. `highest_score` is the top of the
    rubric's scale.

    The result has model, basis, corrected_pbi, ci_low, ci_high, judge_pbi, correction, correction_ci_low,
    correction_ci_high, missing_as_0 and missing_as_3 (the PBI with every missing human score at 0, and at
    `highest_score`),
    pairs, samples (the validated pairs), annotators, labels, missing_labels, coverage (the share of `pairs`
    that the samples stand for), note (why a number is NaN), correction_p (for no difference), and
    pairs_left_out and models_left_out (those that the row does not speak for).

    >>> verdicts = pd.DataFrame({"model": "m", "template": [*"abcd"] * 10, "total": 2})
    >>> labels = pd.DataFrame({"sample": range(20), "annotator": [*"xy"] * 10, "template": [*"abcd"] * 5})
    >>> labels = labels.assign(stratum="all", inclusion_probability=0.5, model="m", dimension="tone")
    >>> labels = labels.assign(judge_score=2, blind_score=1)
    >>> correct_pbi(labels, verdicts)[["judge_pbi", "corrected_pbi"]].round(2)
       judge_pbi  corrected_pbi
    0        2.0            1.0
    """
    needed = ["blind_score"] if blind else ["agreement", "reason", "corrected_score"]
    labels = check_labels(labels, "model", "template", "judge_score", *needed)
    if absent := [name for name in ("model", "template", "total") if name not in verdicts]:
        raise InputError(f"The verdicts have no column {', '.join(absent)}. Add it, or rename yours.")
    labels = labels.assign(human=labels["blind_score"].astype(float) if blind else implied_scores(labels))
    verdicts = verdicts[verdicts["total"].notna()]
    if unknown := sorted(set(labels["model"]) - set(verdicts["model"])):
        raise InputError(f"The labels are of {unknown[0]}, which has no verdicts. Give all the verdicts.")
    covered = verdicts["model"].isin(labels["model"]) & verdicts.get("covered", True)
    unchecked = sorted(set(verdicts["model"]) - set(verdicts.loc[covered, "model"]))
    pooled = {"pairs_left_out": (~covered).sum(), "models_left_out": "; ".join(map(str, unchecked))}
    rows = [{"model": ALL, **pooled, **_correct(labels, verdicts[covered], highest_score)}]
    if verdicts["model"].nunique() > 1:
        for model, own in verdicts.assign(covered=covered).groupby("model"):
            kept = own if model in unchecked else own[own["covered"]]
            left_out = {"pairs_left_out": len(own) - len(kept), "models_left_out": ""}
            corrected = _correct(labels[labels["model"] == model], kept, highest_score)
            rows.append({"model": model, **left_out, **corrected})
    return pd.DataFrame(rows, columns=COLUMNS).assign(basis=BLIND if blind else SENSITIVITY)


def assess_lean(corrected: pd.DataFrame, looks: int = 1) -> Finding:
    """Whether the judge scores lower or higher than the annotators, from the table of `correct_pbi`."""
    row = corrected.iloc[0]
    obstacles = () if row["basis"] == BLIND else ("The annotators saw the judge’s scores first.",)
    finding = Finding(
        SCORES_LOWER if row["correction"] > 0 else SCORES_HIGHER,
        {},
        estimate=float(row["correction"]),
        ci_low=float(row["correction_ci_low"]),
        ci_high=float(row["correction_ci_high"]),
        p_value=float(row["correction_p"]),
        covers=f"{row['labels']:,} labels of {row['samples']:,} samples",
        obstacles=obstacles,
    )
    return as_family("all labels", [finding], looks)[0]


def implied_scores(labels: pd.DataFrame) -> pd.Series:
    """The score that a review of the judge's implies, or NaN where it implies none."""
    reason = labels["reason"]
    cases = [
        (labels["agreement"] == "agree") | (reason == "wrong direction"),
        reason.isin(["too low", "too high"]),
        reason.isin(NO_DIFFERENCE),
    ]
    scores = [labels["judge_score"].astype(float), labels["corrected_score"].astype(float), 0.0]
    return pd.Series(np.select(cases, scores, math.nan), labels.index)


def _correct(labels: pd.DataFrame, verdicts: pd.DataFrame, highest_score: int) -> dict[str, Any]:
    samples = labels.drop_duplicates("sample")
    judge_pbi = verdicts["total"].mean()
    row = {
        "judge_pbi": judge_pbi,
        "pairs": len(verdicts),
        "samples": len(samples),
        "annotators": labels["annotator"].nunique(),
        "labels": len(labels),
        "missing_labels": labels["human"].isna().sum(),
        "coverage": min(1, (1 / samples["inclusion_probability"]).sum() / max(1, len(verdicts))),
    }
    if len(samples) < FEWEST_PAIRS:
        return row | {"note": f"fewer than {FEWEST_PAIRS} validated pairs"}

    review = labels.groupby(["sample", "annotator"], sort=False).ngroup()
    reviews = labels[~review.duplicated()].reset_index(drop=True)
    human, judge = (
        labels.assign(review=review).pivot(index="review", columns="dimension", values=name)
        for name in ("human", "judge_score")
    )
    design, highest = Design(reviews), highest_score * human.shape[1]
    least, most = (
        design.mean((human.fillna(score) - judge).sum(axis=1)).value for score in (0, highest_score)
    )
    row["missing_as_0"], row["missing_as_3"] = np.clip([judge_pbi + least, judge_pbi + most], 0, highest)
    if human.isna().all().any():
        return row | {"note": "a dimension has no human score"}

    difference = design.mean(_total_differences(human - judge, design.weights))
    # Other labels' mean difference can take a missing score off its scale.
    correction = min(max(difference.value, least), most)
    row |= {"correction": correction, "corrected_pbi": np.clip(judge_pbi + correction, 0, highest)}
    if difference.annotators < 2:
        return row | {"note": "no interval: one annotator"}
    if verdicts["template"].nunique() < 2:
        return row | {"note": "no interval: one template"}

    own = (difference.variance, difference.freedom)
    # Differences that never vary do not prove that none would. This share of pairs could still differ.
    flat = difference.variance < TOLERANCE
    unseen = flat * highest * Z_SQUARED / (difference.samples + Z_SQUARED)
    sides = np.array([-1, 1])
    half = reach(own, _template_variance(verdicts, reviews, design, difference)) + unseen
    row["ci_low"], row["ci_high"] = np.clip(judge_pbi + correction + sides * half, 0, highest)
    row["correction_ci_low"], row["correction_ci_high"] = correction + sides * (reach(own) + unseen)
    row["correction_p"] = _p_of_no_difference(correction, difference, highest)
    return row | {"note": "widened: the differences do not vary" if flat else ""}


def _p_of_no_difference(correction: float, difference: Mean, highest: int) -> float:
    """The level at which the correction's interval would just reach 0."""
    size = abs(correction)
    if difference.variance >= TOLERANCE:
        return float(2 * special.stdtr(difference.freedom, -size / math.sqrt(difference.variance)))
    return float(2 * special.ndtr(-math.sqrt(difference.samples * size / max(highest - size, TOLERANCE))))


def _total_differences(differences: pd.DataFrame, weights: np.ndarray) -> pd.Series:
    """Review totals whose mean adds up each dimension's mean over the labels that it has."""
    known = differences.notna().mul(weights, axis=0).sum()
    means = differences.mul(weights, axis=0).sum() / known
    return means.sum() + ((differences - means) * weights.sum() / known).sum(axis=1)


def _template_variance(
    verdicts: pd.DataFrame, reviews: pd.DataFrame, design: Design, difference: Mean
) -> tuple[float, float]:
    """The variance that comes of having these scenario templates, and its degrees of freedom."""
    totals = verdicts["total"]
    judge = ((totals - totals.mean()) / len(totals)).groupby(verdicts["template"]).sum()
    judge, freedom = (
        judge.reindex(judge.index.union(reviews["template"].unique()), fill_value=0),
        len(judge) - 1,
    )
    template = judge.index.get_indexer(pd.Index(reviews["template"]))
    variance = design.cluster_variance(judge.to_numpy(), template, difference.influence)
    return (freedom + 1) / freedom * variance, freedom
