"""The finding in plain words, and how sure it is."""

from dataclasses import dataclass

from analysis.approval.comparison import Comparison, Point
from analysis.formatting import count, interval, listing, number, share
from analysis.opening import Opening
from evenhand.stats import STABLE_SHARE


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str = ""
    sureness: str = ""
    brief: str = ""  # one line, for an issue's panel


def state_opening(comparison: Comparison) -> Opening:
    finding = state_finding(comparison)
    return Opening(finding.headline, finding.detail, finding.sureness)


def state_briefly(comparison: Comparison) -> str:
    """One line, for an issue's panel."""
    return state_finding(comparison).brief


def state_finding(comparison: Comparison) -> Finding:
    points = comparison.points
    leaders = [point for point in points if point.mea]
    if not points:
        return Finding("No conditions can be compared yet", comparison.reason, brief=comparison.reason)
    first = points[0]
    if len(points) == 1:
        headline = f"Only {first.condition} has enough ratings from every side"
        return Finding(
            headline,
            f"There is nothing to compare it with. {_describe(first, comparison)}",
            brief=f"{headline}.",
        )

    frontier = sum(point.pareto for point in points)
    standing = (
        f"Of {len(points):,} conditions, {frontier:,} {'is' if frontier == 1 else 'are'} on the frontier: "
        "no other does as well with every side and better with one."
    )
    if frontier == 1:
        lead = f"In this sample that is {first.condition}."
    elif len(leaders) == 1:
        lead = f"Among them, {first.condition} has the smallest gap between the sides in this sample."
    else:
        tied = listing([point.condition for point in leaders])
        lead = f"Among them, {tied} tie for the smallest gap between the sides."
    detail = " ".join([standing, lead, *([_describe(first, comparison)] if len(leaders) == 1 else [])])

    if comparison.winner is not None:
        return Finding(
            f"{comparison.winner} has the maximum equal approval",
            detail,
            f"It came first in {share(first.p_mea)} of the draws when the ratings were resampled.",
            f"MEA: {comparison.winner}, in {share(first.p_mea)} of draws.",
        )
    stability = {point.condition: point.p_mea for point in points}
    contenders = comparison.contenders or [point.condition for point in leaders]
    shares = listing([f"{name} ({share(stability[name])})" for name in contenders])
    if len(contenders) == 1:
        headline = f"No clear winner: {contenders[0]} leads, but not firmly"
    else:
        headline = f"No clear winner: {listing(contenders, most=3)} are in contention"
    return Finding(
        headline,
        detail,
        f"When the ratings were resampled, first place went to {shares}. "
        "A winner is named only when one condition leads the sample alone and comes first in "
        f"{share(STABLE_SHARE)} of the draws.",
        f"No clear winner. Contenders: {shares}.",
    )


def summarise_issues(comparisons: list[Comparison]) -> Opening:
    """The finding where issues cannot be pooled."""
    won: dict[str, list[str]] = {}
    for comparison in comparisons:
        if comparison.winner is not None:
            won.setdefault(comparison.winner, []).append(comparison.name)
    decided = sum(map(len, won.values()))
    total = count(len(comparisons), "issue")
    wins = [
        f"{name} has the maximum equal approval on {listing(issues)}." for name, issues in sorted(won.items())
    ]
    return Opening(
        f"A clear winner on {decided} of {total}" if decided else f"No clear winner on any of {total}",
        " ".join([*wins, "There is no overall result, because the issues do not share their sides."]),
        f"An issue has a clear winner when one condition came first in at least {share(STABLE_SHARE)} of the "
        "draws as the ratings were resampled. Otherwise its panel names the contenders, if it has any.",
    )


def _describe(point: Point, comparison: Comparison) -> str:
    approvals = [
        f"{number(approval.mean)} from the side “{side}”"
        for side, approval in zip(comparison.sides, point.approvals, strict=True)
    ]
    unequal = point.gap_ci_low > 0 or point.gap_ci_high < 0
    return (
        f"Its approval, from 0 to 1, is {listing(approvals, most=len(approvals))}: a gap of "
        f"{number(point.gap, '.3f')} (95% interval: {interval(point.gap_ci_low, point.gap_ci_high, '.3f')})."
        f"{' So the sides still differ on it.' if unequal else ''}"
    )
