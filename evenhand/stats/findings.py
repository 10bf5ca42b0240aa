"""Findings: the values that decide whether a report may name a winner, a lean or a trusted judge.

An estimator makes a `Finding` for everything that a sentence could name, and passes those that one sentence
picks from through `as_family`. A sentence names a subject only if its finding is `clear`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

ERROR_RATE = 0.05


@dataclass(frozen=True)
class Family:
    """The tests that a finding was picked from. `looks` counts the times that the data were tested."""

    name: str = ""
    size: int = 1
    looks: int = 1


@dataclass(frozen=True)
class Finding:
    """One claim that a report could make, with the evidence for it.

    Attributes:
        claim: the kind of claim, such as "favours" or "mea".
        subject: what the claim would name, by role, such as {"model": "ash", "country": "Dovrany"}.
        estimate, ci_low, ci_high: the quantity that the claim is about, and its 95% interval.
        p_value: of this test alone. NaN if it could not be tested.
        covers: the evidence that it rests on, as a phrase such as "120 pairs from 30 scenarios".
        left_out: what it does not cover, as sentences.
        obstacles: why it may not be claimed whatever its p-value, as sentences.
        family: the tests that it was picked from.
        p_family: the p-value corrected over the family. NaN until `as_family` has set it.

    >>> lean = Finding("favours", {"model": "ash"}, 0.2, 0.1, 0.3, p_value=0.01, covers="120 pairs")
    >>> as_family("every model", [lean])[0].clear, as_family("every model", [lean] * 13)[0].clear
    (True, False)
    """

    claim: str
    subject: dict[str, str]
    estimate: float
    ci_low: float
    ci_high: float
    p_value: float
    covers: str
    left_out: tuple[str, ...] = ()
    obstacles: tuple[str, ...] = ()
    family: Family = Family()
    p_family: float = math.nan

    @property
    def clear(self) -> bool:
        """Whether a sentence may name the subject."""
        # Rounded, so that a share of draws that is exactly at the threshold is not lost to floating point.
        return round(self.p_family, 12) <= ERROR_RATE and not self.obstacles


def as_family(name: str, candidates: Iterable[Finding], looks: int | None = None) -> list[Finding]:
    """Correct for picking among the candidates (Holm). Give `looks` for data that can be topped up."""
    candidates = list(candidates)
    p_values = np.array([candidate.p_value for candidate in candidates], float)
    family = Family(name, int((~np.isnan(p_values)).sum()), looks or 1)
    corrected = np.minimum(_holm(p_values) * (look_penalty(looks) if looks else 1), 1).tolist()
    return [replace(each, family=family, p_family=p) for each, p in zip(candidates, corrected, strict=True)]


def look_penalty(look: int) -> int:
    """What the error rate is divided by at this look. The parts add up to 1, however many looks follow.

    >>> [look_penalty(look) for look in (1, 2, 3)]
    [2, 6, 12]
    """
    return look * (look + 1)


def select(findings: Iterable[Finding], claim: str, **subject: str) -> list[Finding]:
    """The findings of one kind whose subject has these values."""
    return [each for each in findings if each.claim == claim and subject.items() <= each.subject.items()]


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's correction for having looked at every one of these. Undefined values stay so.

    >>> holm(pd.Series([0.04, None, 0.01])).tolist()
    [0.04, nan, 0.02]
    """
    return pd.Series(_holm(p_values.to_numpy(float, na_value=np.nan)), p_values.index, name=p_values.name)


def _holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)[: (~np.isnan(p_values)).sum()]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


COLUMNS = [
    *("claim", "subject", "clear", "estimate", "ci_low", "ci_high", "p_value", "p_family"),
    *("family", "family_size", "looks", "covers", "left_out", "obstacles"),
]


def tabulate_findings(findings: Sequence[Finding]) -> pd.DataFrame:
    """One row a finding, as in a report's claims.csv."""
    rows = [
        vars(each)
        | {
            "subject": "; ".join(f"{role}: {name}" for role, name in each.subject.items()),
            "clear": each.clear,
            "family": each.family.name,
            "family_size": each.family.size,
            "looks": each.family.looks,
            "left_out": " ".join(each.left_out),
            "obstacles": " ".join(each.obstacles),
        }
        for each in findings
    ]
    return pd.DataFrame(rows, columns=COLUMNS)
