"""Warnings that the scores may not mean what the researcher intends."""

from collections import Counter
from collections.abc import Sequence

from analysis.approval.scales import is_non_answer
from analysis.formatting import listing, number
from evenhand.stats.findings import Finding


def doubt_scale(scale: Sequence[str]) -> list[str]:
    top = len(scale) - 1
    return [
        f"“{answer}” looks like no answer, but it is on the scale, and so is scored as {number(at / top)}. "
        "To leave it out of a file's ratings, take it off --scale and name it with --missing."
        for at, answer in enumerate(scale)
        if is_non_answer(answer, in_middle=2 * at == top)
    ]


def doubt_items(claims: Sequence[Finding]) -> list[str]:
    """From `find_opposed_items`. The item that opposes most others is named first, and accounts for them."""
    opposed = {(c.subject["first"], c.subject["second"]): c.estimate for c in claims if c.clear}
    warnings = []
    while opposed:
        ((item, _),) = Counter(end for pair in opposed for end in pair).most_common(1)
        own = [pair for pair in opposed if item in pair]
        others = {b if a == item else a: f"(r = {number(opposed.pop((a, b)))})" for a, b in own}
        if len(others) == 1:
            # Nothing shows which of the two is the wrong way round.
            other, r = others.popitem()
            finding = f"The items {item} and {other} run against each other {r}"
        else:
            named = listing([f"{other} {r}" for other, r in others.items()])
            finding = f"The item {item} runs against {named}"
        warnings.append(
            f"{finding}, which distorts the mean of the items. "
            "Check that exactly those on which agreeing means disapproval are reversed, "
            "with --reverse ITEM or `reverse` in a study file."
        )
    return warnings
