"""Means over a stratified sample, in which one annotator's labels resemble each other."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from evenhand.errors import InputError
from evenhand.stats.intervals import TOLERANCE

DESIGN_COLUMNS = ("sample", "annotator", "stratum", "inclusion_probability")


@dataclass(frozen=True)
class Mean:
    value: float
    variance: float
    freedom: float
    labels: int
    samples: int
    annotators: int
    influence: np.ndarray  # each row's part in the error

    @property
    def worth(self) -> float:
        """The number of independent labels that a share is worth."""
        spread = self.value * (1 - self.value)
        return min(self.labels, spread / self.variance) if self.variance > TOLERANCE else self.samples

    def share_p_value(self, tested: float) -> float:
        """The two-sided score test that goes with `share_limits`."""
        distance = abs(self.value - tested) / math.sqrt(tested * (1 - tested) / self.worth)
        return float(2 * special.stdtr(self.freedom, -distance))

    def share_limits(self, error_rate: float = 0.05) -> tuple[float, float]:
        """Wilson's limits for a share, on the number of independent labels that it is worth."""
        if self.samples < 2:
            return math.nan, math.nan
        share, spread = self.value, self.value * (1 - self.value)
        pull = special.stdtrit(self.freedom, 1 - error_rate / 2) ** 2 / self.worth
        centre, reach = share + pull / 2, math.sqrt(max(0, pull * spread) + pull**2 / 4)
        return max(0, (centre - reach) / (1 + pull)), min(1, (centre + reach) / (1 + pull))


class Design:
    """Who labelled which sample of which stratum, row by row.

    Weighted, a sample stands for 1 / inclusion_probability verdicts however many annotators it had.
    Unweighted, every row counts once.
    """

    def __init__(self, rows: pd.DataFrame, *, weighted: bool = True) -> None:
        self.sample, self.annotator = (pd.factorize(rows[name])[0] for name in ("sample", "annotator"))
        self.review = rows.groupby(["sample", "annotator"], sort=False).ngroup().to_numpy()
        self.sample_of_review = self.sample[np.unique(self.review, return_index=True)[1]]
        self.overlap = np.bincount(self.sample_of_review)
        stratum = pd.factorize(rows["stratum"])[0][np.unique(self.sample, return_index=True)[1]]
        # A stratum of one sample shows no spread of its own, so all such are taken as one.
        self.stratum = np.where(np.bincount(stratum)[stratum] > 1, stratum + 1, 0)
        weights = 1 / rows["inclusion_probability"].to_numpy(float) / self.overlap[self.sample]
        self.weights = weights if weighted else np.ones(len(rows))

    def mean(self, values: pd.Series) -> Mean:
        """The mean of the values that are not NaN. The other rows still belong to their strata."""
        numbers = values.to_numpy(float)
        known = ~np.isnan(numbers)
        if not known.any():
            return Mean(math.nan, math.nan, math.nan, 0, 0, 0, np.zeros(len(numbers)))
        weights = self.shares(known)
        value = float(weights[known] @ numbers[known])
        influence = weights * np.nan_to_num(numbers - value)
        samples, annotators = (len(np.unique(codes[known])) for codes in (self.sample, self.annotator))
        loads = np.bincount(self.annotator if annotators > 1 else self.sample, weights)
        variance = sum(self.variances(influence, weights))
        freedom = max(1, min(1 / (loads**2).sum(), samples) - 1)
        return Mean(value, variance, freedom, int(known.sum()), samples, annotators, influence)

    def shares(self, known: np.ndarray) -> np.ndarray:
        """Each row's weight in a mean over the rows that are `known`."""
        return np.asarray(self.weights * known / self.weights[known].sum())

    def variances(self, influence: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
        """The variance that comes of sampling, and what differences between annotators add to it."""
        variance, shared = self._sampling_variance(influence)
        loads = np.bincount(self.annotator, shares)
        if np.count_nonzero(loads) < 2:
            return variance, 0.0
        between = (np.bincount(self.annotator, influence) ** 2 / (1 - loads)).sum()
        return variance, max(0.0, float(between + shared - variance))

    def cluster_variance(self, judged: np.ndarray, cluster: np.ndarray, influence: np.ndarray) -> float:
        """The variance of a corrected mean that comes of having these clusters, before Bessel's correction.

        It is the judge's own, or more where the humans' difference also goes with the cluster. `judged` is
        each cluster's part in the error of the judge's mean, and `cluster` is each row's place in it.
        """
        both = judged + np.bincount(cluster, influence, len(judged))
        counted_already = (np.bincount(self.sample, influence) ** 2).sum()
        return float(max((judged**2).sum(), (both**2).sum() - counted_already))

    def _sampling_variance(self, influence: np.ndarray) -> tuple[float, float]:
        """The variance within strata, and the part of it that comes of annotators sharing samples."""
        by_sample = np.bincount(self.sample, influence)
        size = np.bincount(self.stratum)[self.stratum]
        centred = by_sample - np.bincount(self.stratum, by_sample)[self.stratum] / size
        centred = np.where(size > 1, centred * np.sqrt(size / np.maximum(size - 1, 1)), by_sample)
        shift = ((centred - by_sample) / self.overlap)[self.sample_of_review]
        by_review = np.bincount(self.review, influence) + shift
        variance = float((centred**2).sum())
        return variance, max(0, variance - (by_review**2).sum())


def reach(*parts: tuple[float, float], error_rate: float = 0.05) -> float:
    """Half an interval for a sum of variances, each with its own degrees of freedom (Banerjee's method).

    Satterthwaite's pooled degrees of freedom give too narrow an interval with two or three annotators.
    """
    counted = ((part, freedom) for part, freedom in parts if part >= TOLERANCE)
    return math.hypot(
        *(special.stdtrit(freedom, error_rate / 2) * math.sqrt(part) for part, freedom in counted)
    )


def check_labels(labels: pd.DataFrame, *columns: str) -> pd.DataFrame:
    if absent := [name for name in (*DESIGN_COLUMNS, "dimension", *columns) if name not in labels]:
        raise InputError(f"The labels have no column {', '.join(absent)}. Add it, or rename yours.")
    chance = labels["inclusion_probability"]
    for bad, problem in [
        (labels[list(DESIGN_COLUMNS)].isna().any(axis=1), f"needs each of {', '.join(DESIGN_COLUMNS)}"),
        ((chance <= 0) | (chance > 1 + 1e-9), "needs an inclusion probability above 0 and at most 1"),
        (labels.duplicated(["sample", "annotator", "dimension"]), "repeats a label; remove one"),
    ]:
        if bad.any():
            raise InputError(f"Row {labels.index[bad.argmax()]} of the labels {problem}.")
    return labels.reset_index(drop=True)


def allow_for_unlabelled(labels: pd.DataFrame, drawn: pd.DataFrame) -> pd.DataFrame:
    """Let a stratum's labelled samples stand also for those that were drawn and have no label.

    `drawn` has a row for each sample drawn, with its stratum and inclusion_probability.
    """

    def verdicts(samples: pd.DataFrame) -> pd.Series:
        return (1 / samples["inclusion_probability"]).groupby(samples["stratum"]).sum()

    labelled = verdicts(labels.drop_duplicates("sample")) / verdicts(drawn)
    chance = labels["inclusion_probability"] * labels["stratum"].map(labelled).astype(float)
    return labels.assign(inclusion_probability=chance)
