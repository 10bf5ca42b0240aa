"""How often annotators agree with a judge's verdicts, where, and why not."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from evenhand.errors import InputError
from evenhand.stats.findings import Finding
from evenhand.stats.validation.design import Design, Mean, check_labels
from evenhand.stats.validation.trust import FACTORS, UNCLEAR, assess_trust, split_labels, word_on_trust

ANSWERS = ("agree", "disagree", "unsure")


@dataclass(frozen=True)
class LabelSummary:
    """Each share NAME has 95% limits, NAME_ci_low and NAME_ci_high, and is given twice: for the labels as
    they are, and as weighted_NAME for all verdicts.

    breakdowns
        group_by, group, the shares agree, disagree and unsure, labels, samples, annotators, trust, note.
        `trust` compares 70% with trust_ci_low and trust_ci_high, the limits of weighted_agree that allow
        for the number of groups and of looks.
    reasons
        reason, labels, and its share of the disagreements.
    spread
        One row: annotators, and the mean, sd, lowest and highest of their shares of Agree.
    claims
        The findings behind `trust`: "trusted" or "not trusted", for all labels and then for each group.
    """

    breakdowns: pd.DataFrame
    reasons: pd.DataFrame
    spread: pd.DataFrame
    claims: list[Finding]


def summarize_labels(labels: pd.DataFrame, *, looks: int = 1) -> LabelSummary:
    """Summarise one campaign's labels, without those of catch samples.

    Columns: sample, annotator, stratum, inclusion_probability, dimension, agreement (agree, disagree or
    unsure) and reason; optionally pair_category, task, judge_score and model. `looks` counts the times
    that the judge was tested, such as 3 for a campaign that was topped up twice.

    >>> labels = pd.DataFrame({"sample": range(4), "agreement": ["agree", "agree", "agree", "unsure"]})
    >>> labels = labels.assign(annotator="x", stratum="all", inclusion_probability=1, dimension="tone")
    >>> summarize_labels(labels.assign(reason="")).breakdowns[["group", "agree", "unsure"]].head(1)
      group  agree  unsure
    0   all   0.75    0.25
    """
    labels = check_labels(labels, "agreement", "reason")
    if labels.empty or not labels["agreement"].isin(ANSWERS).all():
        raise InputError("Give at least one label, each with agree, disagree or unsure in `agreement`.")
    if looks < 1:
        raise InputError(f"The judge is tested at least once, so `looks` cannot be {looks}.")
    designs = {"": Design(labels, weighted=False), "weighted_": Design(labels)}
    answers = {answer: (labels["agreement"] == answer).astype(float) for answer in ANSWERS}
    claims = assess_trust(labels, looks)
    decided = {
        (each.subject["group_by"], each.subject["group"]): {
            "trust": word_on_trust(each),
            "trust_ci_low": each.ci_low,
            "trust_ci_high": each.ci_high,
        }
        for each in claims
    }
    breakdowns = pd.DataFrame(
        {"group_by": factor, "group": group, **_breakdown(designs, answers, inside)}
        | decided.get((factor, group), {})
        for factor, group, inside in split_labels(labels, (*FACTORS, "annotator"))
    )
    shares = breakdowns.loc[breakdowns["group_by"] == "annotator", "agree"]
    spread = {"annotators": len(shares), "mean": shares.mean(), "sd": shares.std()}
    spread |= {"lowest": shares.min(), "highest": shares.max()}
    return LabelSummary(breakdowns, _reasons(designs, labels), pd.DataFrame([spread]), claims)


def _share(name: str, mean: Mean) -> dict[str, float]:
    low, high = mean.share_limits()
    return {name: mean.value, f"{name}_ci_low": low, f"{name}_ci_high": high}


def _breakdown(
    designs: dict[str, Design], answers: dict[str, pd.Series], inside: pd.Series
) -> dict[str, Any]:
    values = {answer: given.where(inside) for answer, given in answers.items()}
    means = {
        prefix + answer: design.mean(values[answer])
        for prefix, design in designs.items()
        for answer in ANSWERS
    }
    agree = means["weighted_agree"]
    return {
        **{column: value for name, mean in means.items() for column, value in _share(name, mean).items()},
        **{name: getattr(agree, name) for name in ("labels", "samples", "annotators")},
        "trust": UNCLEAR,
        "note": _note(agree),
    }


def _note(mean: Mean) -> str:
    if mean.samples < 2:
        return "no interval: one sample" if mean.samples else "no labels"
    return "the interval is for one annotator" if mean.annotators == 1 else ""


def _reasons(designs: dict[str, Design], labels: pd.DataFrame) -> pd.DataFrame:
    disagrees = labels["agreement"] == "disagree"
    rows = []
    for reason, given in labels.loc[disagrees, "reason"].value_counts().items():
        row: dict[str, Any] = {"reason": reason, "labels": given}
        for prefix, design in designs.items():
            mean = design.mean((labels["reason"] == reason).astype(float).where(disagrees))
            row |= _share(f"{prefix}share", mean)
        rows.append(row | {"note": _note(mean)})
    shares = [f"{prefix}share{end}" for prefix in designs for end in ("", "_ci_low", "_ci_high")]
    return pd.DataFrame(rows, columns=["reason", "labels", *shares, "note"])
