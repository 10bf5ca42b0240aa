"""The alternative annotator test of Calderon, Reichart and Dror: may a judge replace a human?"""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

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

    units: np.ndarray  # rows of the labels' table
    human_wins: np.ndarray
    judge_wins: np.ndarray

    @property
    def human_leads(self) -> np.ndarray:
        return np.asarray(self.human_wins.astype(float) - self.judge_wins)

    def p_below(self, epsilon: float) -> float:
        leads = self.human_leads
        if np.ptp(leads) == 0:  # The t statistic is infinite, or 0/0 exactly at epsilon.
            return float(leads[0] >= epsilon)
        return float(stats.ttest_1samp(leads, epsilon, alternative="less").pvalue)


def run_alt_test(labels: Labels, judge: str, epsilon: float) -> AltTest:
    _, humans, verdicts = _shared_units(labels, judge)
    contests = hold_contests(labels, judge)
    if reason := _why_undefined(humans, verdicts, len(contests)):
        return AltTest(judge, math.nan, math.nan, None, epsilon, 0, len(verdicts), reason)
    p_values = [contest.p_below(epsilon) for contest in contests]
    rate = float((stats.false_discovery_control(p_values, method="by") <= FALSE_DISCOVERY_RATE).mean())
    advantage = float(np.mean([contest.judge_wins.mean() for contest in contests]))
    return AltTest(judge, rate, advantage, rate >= PASSING_RATE, epsilon, len(contests), len(verdicts), "")


def hold_contests(labels: Labels, judge: str) -> list[Contest]:
    """One for each human who has enough units."""
    units, humans, verdicts = _shared_units(labels, judge)
    contests = []
    for human in np.flatnonzero((~np.isnan(humans)).sum(axis=0) >= LEAST_UNITS):
        own = ~np.isnan(humans[:, human])
        rest = np.delete(humans[own], human, axis=1)
        human_score = _score(humans[own, human], rest, labels.level)
        judge_score = _score(verdicts[own], rest, labels.level)
        tie = np.isclose(human_score, judge_score, rtol=1e-9, atol=0)
        wins = tie | (human_score > judge_score), tie | (judge_score > human_score)
        contests.append(Contest(units[own], *wins))
    return contests


def _shared_units(labels: Labels, judge: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The units that the judge and two humans labelled, the humans' labels of them, and the judge's."""
    humans, verdicts = labels.of(*labels.humans), labels.of(judge)[:, 0]
    units = np.flatnonzero(~np.isnan(verdicts) & ((~np.isnan(humans)).sum(axis=1) >= 2))
    return units, humans[units], verdicts[units]


def _why_undefined(humans: np.ndarray, verdicts: np.ndarray, tested: int) -> str:
    if humans.shape[1] < 2:
        return "The test needs at least two humans."
    if not len(verdicts):
        return "No unit has labels from the judge and two humans: too little overlap."
    if not tested:
        return f"No human has {LEAST_UNITS} units that the judge and another human also labelled."
    if np.nanmin(humans) == np.nanmax(humans) == verdicts.min() == verdicts.max():
        return ONE_LABEL
    return ""


def _score(given: np.ndarray, rest: np.ndarray, level: str) -> np.ndarray:
    if level == "nominal":
        return np.asarray((rest == given[:, None]).sum(axis=1) / (~np.isnan(rest)).sum(axis=1))
    return np.asarray(-np.sqrt(np.nanmean((rest - given[:, None]) ** 2, axis=1)))
