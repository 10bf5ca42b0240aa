"""The votes' finding in plain words, how sure it is, and what it does not cover."""

import math

from analysis.formatting import count, interval, listing, number, share
from analysis.reports.approval.comparison import Comparison
from analysis.reports.approval.opening import share_of_draws, state_sureness
from analysis.reports.section import Opening
from analysis.reports.votes.evidence import VotesEvidence
from evenhand.stats.votes.comparison import LEFT_PLACE, MEA, SIDES_DIFFER, STRONGEST
from evenhand.stats.votes.table import LEFT, TIE

NOBODY_LEFT = Opening("Every voter was excluded, so the votes have no result")
NOT_POOLED = "The sides are compared issue by issue, because the issues do not share them."


def state_opening(evidence: VotesEvidence) -> Opening:
    if evidence.votes.empty:
        return NOBODY_LEFT
    whole, limits = evidence.whole, list(evidence.result.limits)
    contested = [one for one in evidence.issues if one.points]
    strongest = _state_strongest(evidence)
    detail, for_everyone = [], f"{strongest.headline} for everyone together."
    if whole and whole.points:
        headline, sureness = _name_winner(whole), state_sureness(whole, MEA, "votes")
        detail = [whole.reason, _describe_leaders(whole), for_everyone]
        if whole.absent:
            limits.append(f"Not compared, for lack of a strength or of votes: {listing(whole.absent)}.")
    elif contested and not whole:
        won = [one for one in contested if one.winner is not None]
        total = count(len(evidence.issues), "issue")
        decided = f"a clear winner on {len(won)}" if won else "no clear winner on any"
        headline = f"The votes have {decided} of {total}"
        winners = listing([f"{one.winner} on {one.name}" for one in won])
        detail = [winners and f"The maximum equal approval goes to {winners}.", for_everyone]
        sureness = "A winner must come first alone in nearly all draws, with a higher bar for more issues."
        limits.append(NOT_POOLED)
    else:
        headline, detail, sureness = strongest.headline, [strongest.detail], strongest.sureness
        if evidence.result.sides:
            limits.append(whole.reason if whole else "No issue has enough votes to compare its sides.")
        else:
            limits.append("The votes name no sides, so they do not show whether a condition is even-handed.")
    detail += _describe_undefined(evidence)
    return Opening(headline, " ".join(filter(None, detail)), sureness, " ".join(limits))


def state_briefly(comparison: Comparison) -> str:
    """State one issue's finding in a line."""
    if comparison.winner is not None:
        return f"MEA: {comparison.winner}, in {share_of_draws(comparison.points[0].p_mea)} of draws."
    absent = f"Not compared: {listing(comparison.absent)}." if comparison.absent and comparison.points else ""
    return " ".join(filter(None, ["No clear winner.", comparison.reason, absent]))


def describe_places(evidence: VotesEvidence) -> str:
    winners, claim = evidence.votes["winner"], evidence.claim(LEFT_PLACE)
    decided = winners[winners != TIE]
    ties = f"Ties are {share(1 - len(decided) / len(winners))} of the votes."
    if decided.empty or claim is None:
        return ties
    raw = f"{ties} The left, or first, place won {share((decided == LEFT).mean())} of the rest."
    if math.isnan(claim.estimate):
        return f"{raw} These votes cannot tell a liking for a place from the conditions’ strengths."
    verdict = f"Voters favour the {'left' if claim.estimate > 0.5 else 'right'} place"
    return (
        f"{raw} {verdict if claim.clear else 'There is no clear liking for either place'}: between equal "
        f"conditions, the left would win {share(claim.estimate)} "
        f"(95% interval: {share(claim.ci_low)} to {share(claim.ci_high)})."
    )


def _name_winner(comparison: Comparison) -> str:
    if comparison.winner is not None:
        return f"{comparison.winner} has the maximum equal approval in the votes"
    if comparison.leader is not None:
        return f"No clear winner in the votes: {comparison.leader} leads in this sample"
    return "No clear winner in the votes"


def _describe_leaders(comparison: Comparison) -> str:
    first, *others = (point for point in comparison.points if point.mea)
    if others:
        names = listing([point.condition for point in (first, *others)])
        always = " Two conditions always do, unless one is ahead on every side." * (
            len(comparison.points) == 2
        )
        return f"In this sample, {names} tie for the smallest gap.{always}"
    rates = [
        f"{number(rate.mean)} with the side “{side}”"
        for side, rate in zip(comparison.sides, first.approvals, strict=True)
    ]
    sentences = [
        f"In this sample, {first.condition} has the smallest gap on the frontier.",
        f"Its win rate against an average rival is {listing(rates)}: a gap of {number(first.gap, '.3f')} "
        f"(95% interval: {interval(first.gap_ci_low, first.gap_ci_high, '.3f')}).",
    ]
    if comparison.is_clear(SIDES_DIFFER):
        sentences.append("So the sides still differ on it.")
    if comparison.pools_issues and math.isfinite(first.mean_issue_gap) and not comparison.reason:
        sentences.append(f"Issue by issue, its gap averages {number(first.mean_issue_gap, '.3f')}.")
    return " ".join(sentences)


def _state_strongest(evidence: VotesEvidence) -> Opening:
    if (claim := evidence.claim(STRONGEST)) is None:
        return Opening("The votes give no condition a strength")
    first, second, *_ = evidence.strengths()
    highest = (
        f"In this sample, {first.condition} has the highest win rate against an average rival, "
        f"{number(first.win_rate)} (95% interval: {interval(first.win_rate_ci_low, first.win_rate_ci_high)})."
    )
    return Opening(
        f"{first.condition} is the strongest condition"
        if claim.clear
        else "No condition is clearly the strongest",
        " ".join([*claim.obstacles, highest]),
        f"Its lead in log strength over the next, {second.condition}, is {number(claim.estimate)} "
        f"(95% interval: {interval(claim.ci_low, claim.ci_high)}). "
        "A condition is named only if its lead over every other is clear.",
    )


def _describe_undefined(evidence: VotesEvidence) -> list[str]:
    names: dict[str, list[str]] = {}
    for row in evidence.strengths():
        if row.reason:
            names.setdefault(row.reason, []).append(row.condition)
    return [
        f"The strength of {'each of ' * (len(found) > 1)}{listing(found)} is undefined. {reason}"
        for reason, found in names.items()
    ]
