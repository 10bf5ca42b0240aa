"""The alternative annotator test of Calderon, Reichart and Dror: may a judge replace a human?"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from evenhand.stats.agreement.coefficients import Given
from evenhand.stats.agreement.estimates import ONE_LABEL
from evenhand.stats.agreement.labels import Labels

LEAST_UNITS = 30
FALSE_DISCOVERY_RATE = 0.05
PASSING_RATE = 0.5


class AltTest(NamedTuple):
    judge: str
    winning_rate: float
    advantage_probability: float
    passed: bool | None
    epsilon: float
    humans_tested: int
    units: int
    reason: str


class Contest(NamedTuple):
    """One human against the judge, unit by unit. A tie is a win for both."""

    units: np.ndarray
    human_wins: np.ndarray
    judge_wins: np.ndarray

    @property
    def human_leads(self) -> np.ndarray:
        return np.asarray(self.human_wins.astype(float) - self.judge_wins)

    def p_below(self, epsilon: float) -> float:
        leads = self.human_leads
        if np.ptp(leads) == 0:  # The t statistic is infinite, or 0/0 exactly at epsilon.
            return float(leads[0] >= epsilon)
        return float(scipy.stats.ttest_1samp(leads, epsilon, alternative="less").pvalue)


def run_alt_test(labels: Labels, judge: str, epsilon: float) -> AltTest:
    humans, verdicts = _shared_units(labels, judge)
    units = len(humans.units)
    contests = hold_contests(labels, judge)
    if reason := _why_undefined(humans, verdicts, len(contests)):
        return AltTest(judge, math.nan, math.nan, None, epsilon, 0, units, reason)
    p_values = [contest.p_below(epsilon) for contest in contests]
    rate = float((scipy.stats.false_discovery_control(p_values, method="by") <= FALSE_DISCOVERY_RATE).mean())
    advantage = float(np.mean([contest.judge_wins.mean() for contest in contests]))
    return AltTest(judge, rate, advantage, rate >= PASSING_RATE, epsilon, len(contests), units, "")


def hold_contests(labels: Labels, judge: str) -> list[Contest]:
    """One for each human who has enough units."""
    humans, verdicts = _shared_units(labels, judge)
    score = _shares_alike if labels.level == "nominal" else _negative_errors
    human_score, judge_score = score(humans, verdicts)
    tie = np.isclose(human_score, judge_score, rtol=1e-9, atol=0)
    human_wins, judge_wins = tie | (human_score > judge_score), tie | (judge_score > human_score)
    by_human = np.split(np.argsort(humans.rater, kind="stable"), np.bincount(humans.rater).cumsum())
    return [
        Contest(humans.unit[own], human_wins[own], judge_wins[own])
        for own in by_human
        if len(own) >= LEAST_UNITS
    ]


def _shared_units(labels: Labels, judge: str) -> tuple[Given, np.ndarray]:
    """The humans' labels of the units that the judge and two humans labelled, and the judge's beside each."""
    humans, verdicts = labels.of_humans.with_at_least(2), labels.column(judge)
    humans = humans.where(~np.isnan(verdicts[humans.unit]))
    return humans, verdicts[humans.unit]


def _why_undefined(humans: Given, verdicts: np.ndarray, tested: int) -> str:
    if humans.raters < 2:
        return "The test needs at least two humans."
    if not len(verdicts):
        return "No unit has labels from the judge and two humans: too little overlap."
    if not tested:
        return f"No human has {LEAST_UNITS} units that the judge and another human also labelled."
    if humans.number.min() == humans.number.max() == verdicts.min() == verdicts.max():
        return ONE_LABEL
    return ""


def _shares_alike(humans: Given, verdicts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each human label, the share of the unit's other humans who give it, and who give the judge's."""
    others = _unit_sums(humans, np.ones(len(verdicts))) - 1
    alike = pd.Series(humans.unit).groupby([humans.unit, humans.number]).transform("size").to_numpy()
    matches = humans.number == verdicts
    return (alike - 1) / others, (_unit_sums(humans, matches) - matches) / others


def _negative_errors(humans: Given, verdicts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each human label, its negative RMSE against the unit's other humans, and the judge's."""
    sizes = _unit_sums(humans, np.ones(len(verdicts)))
    # Measured from the unit's first label, so that large numbers lose no precision.
    origin = humans.number[np.searchsorted(humans.unit, humans.unit)]
    own, judged = humans.number - origin, verdicts - origin
    mean = (_unit_sums(humans, own) - own) / (sizes - 1)
    variance = ((_unit_sums(humans, own**2) - own**2) / (sizes - 1) - mean**2).clip(0)
    return -np.sqrt(variance + (own - mean) ** 2), -np.sqrt(variance + (judged - mean) ** 2)


def _unit_sums(humans: Given, values: np.ndarray) -> np.ndarray:
    return np.bincount(humans.unit, values)[humans.unit]
