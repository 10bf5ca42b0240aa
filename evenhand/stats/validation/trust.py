"""Whether a judge can be trusted, overall and in each group of its verdicts."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from evenhand.stats.audit.verdicts import ALL
from evenhand.stats.findings import ERROR_RATE, Finding, as_family, look_penalty
from evenhand.stats.validation.design import Design, Mean

TRUSTED_SHARE = 0.7
FEWEST_SAMPLES = 10
TRUSTED, NOT_TRUSTED, UNCLEAR = "trusted", "not trusted", "too little data"
FACTORS = ("dimension", "pair_category", "task", "judge_score", "model")
WITHOUT_DIRECTION = "without direction disputes"


def assess_trust(labels: pd.DataFrame, looks: int = 1) -> list[Finding]:
    """The finding for all labels, then one for each group. The groups are one family.

    A finding's interval is the one that decides it, so it is wider than 95%, and more so after several tests.
    """
    design, agrees = Design(labels), (labels["agreement"] == "agree").astype(float)
    overall, *groups = (
        ({"group_by": factor, "group": group}, design.mean(agrees.where(inside)))
        for factor, group, inside in split_labels(labels, FACTORS)
    )
    return [*_decide("all labels", [overall], looks), *_decide("every group of labels", groups, looks)]


def word_on_trust(finding: Finding) -> str:
    return finding.claim if finding.clear else UNCLEAR


def split_labels(labels: pd.DataFrame, factors: tuple[str, ...]) -> Iterator[tuple[str, str, pd.Series]]:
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
