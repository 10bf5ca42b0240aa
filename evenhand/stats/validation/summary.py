"""Summarize how often annotators agree with a judge, where and why not, and whether to trust it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from scipy import special

from evenhand.errors import InputError
from evenhand.stats.audit.verdicts import ALL
from evenhand.stats.findings import ERROR_RATE, Finding, as_family, look_penalty
from evenhand.stats.intervals import TOLERANCE
from evenhand.stats.validation.sampling import Design, Mean, check_labels

TRUSTED_SHARE = 0.7
FEWEST_SAMPLES = 10
TRUSTED, NOT_TRUSTED, UNCLEAR = "trusted", "not trusted", "too little data"
FACTORS = ("dimension", "pair_category", "task", "judge_score", "model")
WITHOUT_DIRECTION = "without direction disputes"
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
        for factor, group, inside in _split_labels(labels, (*FACTORS, "annotator"))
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


def compare_blind(labels: pd.DataFrame) -> pd.DataFrame:
    """One row for all dimensions, then one for each, weighted to stand for all verdicts.

    The labels need the columns of the design, dimension, judge_score, blind_score, judge_lenient and
    blind_lenient. The result has same_score, within_1, same_direction and difference (judge minus
    annotator), each with 95% limits (NAME_ci_low, NAME_ci_high), and mae, labels, samples and note.
    """
    labels = check_labels(labels, "judge_score", "blind_score", "judge_lenient", "blind_lenient")
    design = Design(labels)
    difference = (labels["judge_score"] - labels["blind_score"]).astype(float)
    directed = labels["judge_lenient"] != ""  # An imported judge may have named no direction.
    holds = {
        "same_score": difference == 0,
        "within_1": difference.abs() <= 1,
        "same_direction": (labels["judge_lenient"] == labels["blind_lenient"]).where(directed),
    }
    rows = []
    for dimension in [ALL, *labels["dimension"].unique()]:
        inside = difference.notna() & ((labels["dimension"] == dimension) | (dimension == ALL))
        row: dict[str, Any] = {"dimension": dimension}
        for name, held in holds.items():
            share = design.mean(held.astype(float).where(inside))
            low, high = share.share_limits()
            row |= {name: share.value, f"{name}_ci_low": low, f"{name}_ci_high": high}
        bias = design.mean(difference.where(inside))
        causes = {
            "one sample": bias.samples < 2,
            "one annotator": bias.annotators < 2,
            "no spread": bias.variance < TOLERANCE,
        }
        cause = next((name for name, applies in causes.items() if applies), "")
        reach = math.nan if cause else special.stdtrit(bias.freedom, 0.975) * math.sqrt(bias.variance)
        row |= {
            "difference": bias.value,
            "difference_ci_low": bias.value - reach,
            "difference_ci_high": bias.value + reach,
            "mae": design.mean(difference.abs().where(inside)).value,
            "labels": bias.labels,
            "samples": bias.samples,
            "note": cause and f"no interval: {cause}",
        }
        rows.append(row)
    return pd.DataFrame(rows)


def assess_trust(labels: pd.DataFrame, looks: int = 1) -> list[Finding]:
    """The finding for all labels, then one for each group. The groups are one family.

    A finding's interval is the one that decides it, so it is wider than 95%, and more so after several tests.
    """
    design, agrees = Design(labels), (labels["agreement"] == "agree").astype(float)
    overall, *groups = (
        ({"group_by": factor, "group": group}, design.mean(agrees.where(inside)))
        for factor, group, inside in _split_labels(labels, FACTORS)
    )
    return [*_decide("all labels", [overall], looks), *_decide("every group of labels", groups, looks)]


def word_on_trust(finding: Finding) -> str:
    return finding.claim if finding.clear else UNCLEAR


def _split_labels(labels: pd.DataFrame, factors: tuple[str, ...]) -> Iterator[tuple[str, str, pd.Series]]:
    """Each factor, group and its labels. Dimensions stay in the order given, which is the rubric's."""
    yield ALL, ALL, labels["agreement"].notna()
    yield WITHOUT_DIRECTION, ALL, labels["reason"] != "wrong direction"
    for factor in (factor for factor in factors if factor in labels):
        groups = labels[factor].dropna().unique()
        for group in groups if factor == "dimension" else sorted(groups):
            yield factor, f"{group:g}" if factor == "judge_score" else group, labels[factor] == group


def _decide(family: str, shares: list[tuple[dict[str, str], Mean]], looks: int) -> list[Finding]:
    findings = as_family(family, (_test(subject, share) for subject, share in shares), looks)
    # At the level of the last step of Holm's that was passed, just the clear intervals leave out the bar.
    size, clear = findings[0].family.size, sum(finding.clear for finding in findings)
    error_rate = ERROR_RATE / look_penalty(looks) / max(1, size - max(0, clear - 1))
    limits = (share.share_limits(error_rate) for _, share in shares)
    return [
        finding if finding.obstacles else replace(finding, ci_low=low, ci_high=high)
        for finding, (low, high) in zip(findings, limits, strict=True)
    ]


def _test(subject: dict[str, str], share: Mean) -> Finding:
    needs = {
        f"That needs {FEWEST_SAMPLES} samples.": share.samples < FEWEST_SAMPLES,
        "That needs two annotators.": share.annotators < 2,
    }
    obstacles = tuple(need for need, unmet in needs.items() if unmet)
    return Finding(
        TRUSTED if share.value >= TRUSTED_SHARE else NOT_TRUSTED,
        subject,
        share.value,
        ci_low=math.nan,
        ci_high=math.nan,
        p_value=math.nan if obstacles else share.share_p_value(TRUSTED_SHARE),
        covers=f"{share.labels:,} labels of {share.samples:,} samples",
        obstacles=obstacles,
    )
