"""Each label's corrected rate in each group, and the differences between groups."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from evenhand.stats.audit.verdicts import ALL
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.labelling.estimates import FEWEST_CHECKED, CheckedSample, Estimate

CORRECTED, HUMAN, UNCHECKED = "corrected", "human", "unchecked"
MORE_OFTEN = "more often"
COLUMNS = [
    *("question", "label", "group_by", "group", "judge", "judge_rate", "rate", "ci_low", "ci_high"),
    *("units", "checked", "basis", "units_left_out", "note", "values"),
]


@dataclass(frozen=True)
class Group:
    values: dict[str, str]  # by column; empty for all units
    inside: np.ndarray  # for each unit

    @property
    def names(self) -> dict[str, str]:
        return {"group_by": " / ".join(self.values) or ALL, "group": " / ".join(self.values.values()) or ALL}

    def is_comparable(self, other: "Group") -> bool:
        """Whether the two are groups by the same columns, and differ in just one."""
        same_columns = list(self.values) == list(other.values)
        return same_columns and len(self.values.items() - other.values.items()) == 1


def split_units(columns: pd.DataFrame, groupings: Sequence[Sequence[str]]) -> list[Group]:
    """All units, and then the groups by each list of columns. A unit with a blank cell is in none of them."""
    groups = [Group({}, np.ones(len(columns), bool))]
    for headers in map(list, groupings):
        for values in sorted(columns[headers].dropna().drop_duplicates().to_numpy().tolist()):
            inside = columns[headers].eq(values).fillna(False).all(axis=1).to_numpy()
            groups.append(Group(dict(zip(headers, values, strict=True)), inside))
    return groups


@dataclass(frozen=True)
class Answers:
    """One judge's answers to one question, and the people's. An answer is a label, or a tuple of labels."""

    question: str
    labels: Sequence[str]
    judge: str  # empty if there is none
    units: pd.DataFrame  # indexed by unit: cluster, and covered (whether a campaign could have drawn it)
    judged: pd.Series  # by unit, for the units that have one
    checks: pd.DataFrame  # from `pool_checks`
    saw_checks: bool = False  # whether the judge's answers could have been made to fit the people's
    seen: Collection[str] = ()  # the units that people had labelled before it came, and that were drawn again

    @cached_property
    def sample(self) -> CheckedSample | None:
        return CheckedSample(self.units["cluster"], self.checks) if len(self.checks) else None

    def of_judge(self, label: str) -> np.ndarray:
        """For each unit, 1 if the judge gave it the label, 0 if not, and NaN if it gave no answer."""
        return _has(label, *self._coded[0])

    def of_people(self, label: str) -> np.ndarray:
        """The same for each row of the checks."""
        return _has(label, *self._coded[1])

    @cached_property
    def _coded(self) -> list[tuple[np.ndarray, Any]]:
        return [pd.factorize(each) for each in (self.judged.reindex(self.units.index), self.checks["answer"])]


def _has(label: str, codes: np.ndarray, answers: Sequence[Any]) -> np.ndarray:
    found = [label in answer if isinstance(answer, tuple) else label == answer for answer in answers]
    return np.asarray(np.array([*found, math.nan], float)[codes])  # A missing answer has the code -1.


def estimate_rates(answers: Answers, groups: Sequence[Group]) -> pd.DataFrame:
    """One row for each label and group. A group with too few checked units has the judge's rate."""
    rows = []
    for label in answers.labels:
        judge = answers.of_judge(label)
        for group, inside, checked, estimate in _estimate(answers, label, groups):
            known = judge[inside & np.isfinite(judge)]
            judge_rate = known.mean() if len(known) else math.nan
            row: dict[str, Any] = {"question": answers.question, "label": label, **group.names}
            row |= {
                "values": group.values,
                "judge": answers.judge,
                "judge_rate": judge_rate,
                "checked": checked,
            }
            if estimate is None:
                note = f"fewer than {FEWEST_CHECKED} checked units"
                row |= {"rate": judge_rate, "basis": UNCHECKED, "note": note}
                units = len(known) or inside.sum()
            else:
                low, high = estimate.limits()
                row |= {"rate": estimate.value, "ci_low": low, "ci_high": high, "note": _note(estimate)}
                is_corrected = len(known) and not answers.saw_checks
                row["basis"], units = CORRECTED if is_corrected else HUMAN, inside.sum()
            rows.append(row | {"units": units, "units_left_out": group.inside.sum() - units})
    return pd.DataFrame(rows, columns=COLUMNS)


def _note(estimate: Estimate) -> str:
    if estimate.clusters < 2:
        return "no interval: one cluster"
    return "the interval is for one annotator" if estimate.annotators < 2 else ""


def _estimate(
    answers: Answers, label: str, groups: Sequence[Group]
) -> Iterator[tuple[Group, np.ndarray, int, Estimate | None]]:
    """Each group, the units that its rate speaks for, how many were checked, and the corrected rate."""
    judge, human, sample = answers.of_judge(label), answers.of_people(label), answers.sample
    if answers.saw_checks:  # The checks would hide its errors, so only the people's labels count.
        judge = np.full_like(judge, math.nan)
    covered = answers.units["covered"].to_numpy()
    checked_units = np.unique(sample.unit_of_row) if sample else np.array([], int)
    for group in groups:
        checked = int(group.inside[checked_units].sum())
        if sample and checked >= FEWEST_CHECKED:
            inside = group.inside & covered
            yield group, inside, checked, sample.correct(judge, human, inside)
        else:
            yield group, group.inside, checked, None


def assess_differences(
    questions: Sequence[Answers], groups: Sequence[Group], looks: int = 1
) -> list[Finding]:
    """One finding for each label and each two checked groups, with the higher first. All are one family."""
    findings = []
    for answers in questions:
        for label in answers.labels:
            found = [(group, each) for group, _, _, each in _estimate(answers, label, groups) if each]
            for pair in combinations(found, 2):
                (group, higher), (other, lower) = sorted(pair, key=lambda each: -each[1].value)
                if group.is_comparable(other):
                    subject = {"question": answers.question, "label": label, **group.names}
                    findings.append(_compare(subject | {"other": other.names["group"]}, higher, lower))
    return as_family("every label and pair of groups", findings, looks)


def _compare(subject: dict[str, str], higher: Estimate, lower: Estimate) -> Finding:
    difference, obstacles = higher - lower, tuple(dict.fromkeys(higher.obstacles + lower.obstacles))
    return Finding(
        MORE_OFTEN,
        subject,
        difference.value,
        *difference.limits(),
        p_value=math.nan if obstacles else difference.p_value(0),
        covers=f"{higher.checked:,} and {lower.checked:,} checked units",
        obstacles=obstacles,
    )
