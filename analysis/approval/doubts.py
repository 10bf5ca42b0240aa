"""Signs that the scores may not mean what the researcher intends.

A file is asked about. A study, or its export, has settled its scoring, so its report carries a warning.
"""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from analysis.approval.scales import find_non_answers, is_on_scale, scale_flag
from analysis.formatting import listing, number
from evenhand.errors import AmbiguityError, Reading
from evenhand.stats import item_correlations
from evenhand.stats.findings import Finding
from evenhand.stats.further.correlations import find_opposed_items


def ask_about_scale(answers: pd.Series, scale: Sequence[str], kept: Sequence[str], file: str) -> None:
    doubted = [
        answer for answer in find_non_answers(scale) if not any(is_on_scale(k, [answer]) for k in kept)
    ]
    if not doubted:
        return
    answer = doubted[0]
    rest = [point for point in scale if point != answer]
    given = [("--missing", answer)] if (answers == answer).any() else []
    missing = [Reading("If it means no answer", [scale_flag(rest), *given])]
    raise AmbiguityError(
        f"{file}: “{answer}” looks like no answer, but it is on the scale, where it would be scored as "
        f"{number(scale.index(answer) / (len(scale) - 1))}.",
        [*missing * (len(rest) > 1), Reading("If it is a point of the scale", [("--keep-answer", answer)])],
    )


def ask_about_items(
    rows: pd.DataFrame, reversed_items: Sequence[str], kept: Sequence[str], file: str
) -> None:
    if "item" not in rows or rows["item"].nunique() < 2:
        return
    claims = [
        c for c in find_opposed_items(item_correlations(rows)) if not set(c.subject.values()) & set(kept)
    ]
    findings = _describe_opposed(claims)
    if not findings:
        return
    item, others, finding = findings[0]
    pairs = [set(claim.subject.values()) for claim in claims if claim.clear]
    camp = sorted({item, *(end for pair in pairs if pair & set(others) for end in pair)} - set(others))

    def turn(items: list[str]) -> Reading:
        flags = [("--no-reverse" if each in reversed_items else "--reverse", each) for each in items]
        return Reading(f"To score {listing(items)} the other way round", flags)

    raise AmbiguityError(
        f"{file}: {finding}, which distorts the mean of the items. "
        "An item should be reversed if agreeing with it means disapproval.",
        [turn(camp), turn(others), Reading("If all are rightly scored", [("--keep-item", i) for i in camp])],
    )


def doubt_scale(scale: Sequence[str]) -> list[str]:
    top, doubted = len(scale) - 1, find_non_answers(scale)
    return [
        f"“{answer}” looks like no answer, but it is on the scale, and so is scored as {number(at / top)}. "
        "To leave it out of a file's ratings, take it off --scale and name it with --missing."
        for at, answer in enumerate(scale)
        if answer in doubted
    ]


def doubt_items(claims: Sequence[Finding]) -> list[str]:
    return [
        f"{finding}, which distorts the mean of the items. "
        "Check that exactly those on which agreeing means disapproval are reversed, "
        "with --reverse ITEM or `reverse` in a study file."
        for *_, finding in _describe_opposed(claims)
    ]


def _describe_opposed(claims: Sequence[Finding]) -> list[tuple[str, list[str], str]]:
    """From `find_opposed_items`. The item that opposes most others is named first, and accounts for them."""
    opposed = {(c.subject["first"], c.subject["second"]): c.estimate for c in claims if c.clear}
    findings = []
    while opposed:
        ((item, _),) = Counter(end for pair in opposed for end in pair).most_common(1)
        own = [pair for pair in opposed if item in pair]
        others = {b if a == item else a: f"(r = {number(opposed.pop((a, b)))})" for a, b in own}
        if len(others) == 1:
            # Nothing shows which of the two is the wrong way round.
            ((other, r),) = others.items()
            finding = f"The items {item} and {other} run against each other {r}"
        else:
            named = listing([f"{other} {r}" for other, r in others.items()])
            finding = f"The item {item} runs against {named}"
        findings.append((item, list(others), finding))
    return findings
