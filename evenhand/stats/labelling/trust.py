"""A judge's precision and recall against the people, and whether it can be trusted with each label.

Plain agreement would not do: a judge that never gives a rare label agrees with people on most units.
Nor would precision and recall alone, which a judge passes by always giving a common label. So the same two
must pass for the label's absence, where they are called negative predictive value and specificity.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evenhand.stats.findings import ERROR_RATE, Finding, as_family, look_penalty
from evenhand.stats.labelling.estimates import FEWEST_CHECKED, Estimate
from evenhand.stats.labelling.rates import Answers, Group
from evenhand.stats.validation.summary import NOT_TRUSTED, TRUSTED, TRUSTED_SHARE

MEASURES = ("precision", "recall", "negative_predictive_value", "specificity")
COLUMNS = [
    *("question", "label", "group_by", "group", "judge"),
    *(f"{measure}{part}" for measure in MEASURES for part in ("", "_ci_low", "_ci_high", "_checked")),
    "note",
]
SAW_CHECKS = "It may be tuned to this sample, which people had begun. Draw a new campaign with a new seed."
SAW_UNITS = "People had labelled some of these units before it came, and it may be tuned to them."
NEEDS_NEW_UNITS = "It must also pass on the units that people did not label in earlier campaigns."
Measured = dict[str, Estimate | None]


@dataclass(frozen=True)
class Assessed:
    table: pd.DataFrame
    claims: list[Finding]


def assess_judges(judges: Sequence[Answers], groups: Sequence[Group], looks: int = 1) -> Assessed:
    """Precision and recall in each group, and one finding for each judge and label over all units.

    A finding's estimate and interval are those of the measure that decides it, at the level that decides it.
    """
    rows, tested = [], []
    for answers in (each for each in judges if each.judge and each.sample):
        is_new = ~answers.units.index.isin(answers.seen)
        saw_units = answers.checks["sample"].isin(answers.seen).any()
        note = SAW_CHECKS if answers.saw_checks else SAW_UNITS if saw_units else ""
        for label in answers.labels:
            subject = {"question": answers.question, "label": label, "judge": answers.judge}
            for group in groups:
                measured = _measure(answers, label, group)
                rows.append(subject | group.names | _columns(measured) | {"note": note})
                if not group.values:
                    finding, deciding = _test(subject, measured)
                    if answers.saw_checks and finding.claim == TRUSTED:
                        finding = replace(finding, obstacles=(SAW_CHECKS,))
                    elif saw_units and deciding and finding.claim == TRUSTED:
                        on_new = _measure(answers, label, Group({}, is_new))
                        finding, deciding = _confirm(finding, deciding, on_new)
                    tested.append((finding, deciding))
    findings = as_family("every judge and label", (finding for finding, _ in tested), looks)
    # At the level of the last step of Holm's that was passed, just the clear intervals leave out the bar.
    passed = sum(replace(each, obstacles=()).clear for each in findings)
    steps = sum(deciding is not None for _, deciding in tested) - max(0, passed - 1)
    error_rate = ERROR_RATE / look_penalty(looks) / max(1, steps)
    claims = []
    for finding, (_, deciding) in zip(findings, tested, strict=True):
        if deciding:
            low, high = deciding.limits(error_rate / _tries(finding.claim))
            finding = replace(finding, ci_low=low, ci_high=high)
        claims.append(finding)
    return Assessed(pd.DataFrame(rows, columns=COLUMNS), claims)


def _confirm(finding: Finding, deciding: Estimate, on_new: Measured) -> tuple[Finding, Estimate]:
    """Trust must also hold on the units that the judge cannot have been tuned to.

    They cannot show that it falls short. Earlier samples took most of a rare label's units, and left the
    judge's false alarms, so even a good judge can have a low precision on the rest.
    """
    again, estimate = _test(
        dict(finding.subject), {f"{name}_on_new_units": each for name, each in on_new.items()}
    )
    if again.claim != TRUSTED or not estimate:
        return replace(finding, obstacles=(NEEDS_NEW_UNITS,)), deciding
    return (again, estimate) if again.p_value > finding.p_value else (finding, deciding)


def _measure(answers: Answers, label: str, group: Group) -> Measured:
    assert answers.sample
    sample, human = answers.sample, answers.of_people(label)
    judge = answers.of_judge(label)[sample.unit_of_row]
    inside = group.inside[sample.unit_of_row] & np.isfinite(judge)
    return {
        "precision": sample.share(human, inside & (judge == 1)),
        "recall": sample.share(np.nan_to_num(judge), inside & (human == 1)),
        "negative_predictive_value": sample.share(1 - human, inside & (judge == 0)),
        "specificity": sample.share(1 - np.nan_to_num(judge), inside & (human == 0)),
    }


def _columns(measured: Measured) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, each in measured.items():
        row[f"{name}_checked"] = each.checked if each else 0
        if each:
            row[name], (row[f"{name}_ci_low"], row[f"{name}_ci_high"]) = each.value, each.limits()
    return row


def _tries(claim: str) -> int:
    """Trust needs every measure to pass. Any can deny it, and each is a chance to be wrong."""
    return 1 if claim == TRUSTED else len(MEASURES)


def _test(subject: dict[str, str], measured: Measured) -> tuple[Finding, Estimate | None]:
    usable = {name: each for name, each in measured.items() if each and not each.obstacles}
    p_values = {name: each.p_value(TRUSTED_SHARE) for name, each in usable.items()}
    if below := [name for name, each in usable.items() if each.value < TRUSTED_SHARE]:
        claim, name = NOT_TRUSTED, min(below, key=lambda name: p_values[name])
    elif len(usable) == len(MEASURES):
        claim, name = TRUSTED, max(usable, key=lambda name: p_values[name])
    else:
        none = (f"That needs {FEWEST_CHECKED} checked units.",)
        needs = (need for each in measured.values() for need in (each.obstacles if each else none))
        unknown = (math.nan, math.nan, math.nan, math.nan)
        return Finding(TRUSTED, subject, *unknown, covers="", obstacles=tuple(dict.fromkeys(needs))), None
    deciding, p_value = usable[name], min(1.0, p_values[name] * _tries(claim))
    covers = f"{deciding.checked:,} checked units"
    subject = subject | {"measure": name.replace("_", " ")}
    return Finding(claim, subject, deciding.value, math.nan, math.nan, p_value, covers), deciding
