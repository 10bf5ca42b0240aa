"""The first screen's sentences: the finding in plain words, how sure it is, and what it does not cover."""

from analysis.formatting import count, interval, listing, number, share
from analysis.reports.approval.comparison import Comparison, Point
from analysis.reports.section import Opening
from evenhand.stats.approval.frontier import (
    DISAPPROVED,
    MEA,
    MIDPOINT,
    SIDES_DIFFER,
    STABLE_SHARE,
    WINNER_SHARE,
)
from evenhand.stats.intervals import TOLERANCE

MOST_SIDES_LISTED = 3


def state_opening(comparison: Comparison) -> Opening:
    points = comparison.points
    absent = [f"Too few ratings to compare: {listing(comparison.absent)}."] if comparison.absent else []
    not_covered = " ".join([*comparison.left_out, *absent])
    if not points:
        return Opening(
            "No conditions can be compared yet", comparison.reason, not_covered=" ".join(comparison.left_out)
        )
    if len(points) == 1:
        return Opening(
            f"Only {points[0].condition} has enough ratings from every side",
            f"There is nothing to compare it with. {_describe(points[0], comparison)}",
            not_covered=not_covered,
        )
    detail = " ".join(filter(None, [comparison.reason, _describe_sample(comparison)]))
    return Opening(_headline(comparison), detail, state_sureness(comparison), not_covered)


def state_briefly(comparison: Comparison) -> str:
    """State the finding in one line, for an issue's panel."""
    points = comparison.points
    if len(points) < 2:
        return f"{state_opening(comparison).headline}." if points else comparison.reason
    if comparison.winner is not None:
        brief = f"MEA: {comparison.winner}, in {share_of_draws(points[0].p_mea)} of draws."
    elif comparison.leader is not None:
        brief = f"No clear winner. {comparison.leader} leads, in {share_of_draws(points[0].p_mea)} of draws."
    else:
        brief = f"No clear winner. {comparison.reason or f'Contenders: {_list_contenders(comparison)}.'}"
    set_aside = f"Set aside: {count(comparison.set_aside, 'prompt')}." if comparison.set_aside else ""
    barred = f"Not compared: {listing(comparison.not_compared)}." if comparison.not_compared else ""
    return " ".join(filter(None, [brief, _describe_disapproval(comparison), set_aside, barred]))


def summarise_issues(comparisons: list[Comparison]) -> Opening:
    """State the finding of a study whose issues cannot be pooled."""
    won: dict[str, list[str]] = {}
    for comparison in comparisons:
        if comparison.winner is not None:
            won.setdefault(comparison.winner, []).append(comparison.name)
    decided = sum(map(len, won.values()))
    total = count(len(comparisons), "issue")
    detail = [
        f"{name} has the maximum equal approval on {listing(issues)}." for name, issues in sorted(won.items())
    ]
    if disliked := [one.name for one in comparisons if one.winner is not None and _describe_disapproval(one)]:
        detail.append(f"In this sample, every side disapproves of the winner on {listing(disliked)}.")
    not_covered = [
        "There is no overall result, because the issues do not share their sides.",
        "Each result holds only on its issue, and for people like these participants.",
    ]
    if uncontested := [one.name for one in comparisons if len(one.points) < 2]:
        not_covered.append(f"Too few conditions have enough ratings on {listing(uncontested)}.")
    if missed := sorted({name for one in comparisons for name in (*one.not_compared, *one.absent)}):
        not_covered.append(
            f"Not compared on some issues, for lack of responses or ratings: {listing(missed)}."
        )
    if set_aside := sum(one.set_aside for one in comparisons):
        not_covered.append(f"Set aside, because a condition has no response: {count(set_aside, 'prompt')}.")
    return Opening(
        f"A clear winner on {decided} of {total}" if decided else f"No clear winner on any of {total}",
        " ".join(detail),
        _state_rule(len(comparisons) - len(uncontested)),
        " ".join(not_covered),
    )


def name_standing(comparison: Comparison) -> str:
    """Name the winner or leader. Which of two close conditions is ahead in the sample is no finding."""
    if comparison.winner is not None:
        return f"Clear winner: {comparison.winner}"
    if comparison.leader is not None:
        return f"No clear winner; {comparison.leader} leads"
    return "No clear winner" if len(comparison.points) > 1 else "Too few ratings to compare"


def state_sensitivity(pairs: list[list[Comparison]]) -> str:
    """Say whether the exclusions change the finding. A pair is one comparison with and without them."""
    changed = sum(name_standing(kept) != name_standing(everyone) for kept, everyone in pairs)
    if len(pairs) == 1:
        return f"Without the exclusions, the finding {'changes' if changed else 'is the same'}."
    return f"Without the exclusions, the finding changes on {changed:,} of {count(len(pairs), 'issue')}."


def share_of_draws(value: float) -> str:
    return share(value, thresholds=[STABLE_SHARE, WINNER_SHARE])


def _headline(comparison: Comparison) -> str:
    if comparison.winner is not None:
        but = ", but every side disapproves of it" if comparison.is_clear(DISAPPROVED) else ""
        return f"{comparison.winner} has the maximum equal approval{but}"
    if comparison.leader is not None:
        return f"No clear winner: {comparison.leader} leads in this sample"
    if comparison.reason or len(comparison.contenders) < 2:
        return "No clear winner"
    return f"No clear winner: {listing(comparison.contenders, most=3)} are in contention"


def state_sureness(comparison: Comparison, claim: str = MEA, answers: str = "ratings") -> str:
    if comparison.reason:
        return "No winner is named, however often one condition comes first in the draws."
    if comparison.leader is None:
        draws = f"In draws based on the {answers}, first place went to {_list_contenders(comparison)}."
    else:
        first = share_of_draws(comparison.points[0].p_mea)
        draws = f"It came first in {first} of the draws based on the {answers}."
    if comparison.winner is not None:
        return f"{draws} That measures how stable the result is, not the probability that it is true."
    return f"{draws} {_state_rule(comparison.claims[claim].family.size)}"


def _state_rule(issues: int) -> str:
    rule = f"A winner must lead alone, and come first in at least {share_of_draws(WINNER_SHARE)} of the draws"
    return f"{rule}, with a higher bar because {issues:,} issues are tested." if issues > 1 else f"{rule}."


def _list_contenders(comparison: Comparison) -> str:
    stability = {point.condition: point.p_mea for point in comparison.points}
    return listing([f"{name} ({share_of_draws(stability[name])})" for name in comparison.contenders])


def _describe_sample(comparison: Comparison) -> str:
    leaders = [point for point in comparison.points if point.mea]
    if len(leaders) == 1:
        ahead = f"In this sample, {leaders[0].condition} has the smallest gap on the frontier. "
        is_explained = comparison.leader is not None or comparison.reason
        return ("" if is_explained else ahead) + _describe(leaders[0], comparison)
    tied = f"In this sample, {listing([point.condition for point in leaders])} tie for the smallest gap."
    return f"{tied} {_describe_disapproval(comparison)}".strip()


def _describe(point: Point, comparison: Comparison) -> str:
    limits = interval(point.gap_ci_low, point.gap_ci_high, ".3f")
    scope = " on these issues" if comparison.pools_issues else ""
    sentences = [
        f"From 0 to 1, {point.condition} gets {_list_approvals(point, comparison.sides)}: "
        f"a gap of {number(point.gap, '.3f')} (95% interval{scope}: {limits})."
    ]
    if comparison.is_clear(SIDES_DIFFER):
        sentences.append("So the sides still differ on it.")
    if comparison.pools_issues:
        within = number(point.mean_issue_gap, ".3f")
        # Where the gaps disagree, the reason has already given this one.
        if f"{within} for {point.condition}" not in comparison.reason:
            sentences.append(f"Issue by issue, its gap in this sample averages {within}.")
    return " ".join(filter(None, [*sentences, _describe_disapproval(comparison)]))


def _list_approvals(point: Point, sides: list[str]) -> str:
    means = [approval.mean for approval in point.approvals]
    if len(sides) > MOST_SIDES_LISTED:
        return f"between {number(min(means))} and {number(max(means))} from the {len(sides)} sides"
    return listing(
        [f"{number(mean)} from the side “{side}”" for side, mean in zip(sides, means, strict=True)]
    )


def _describe_disapproval(comparison: Comparison) -> str:
    """Say if every side disapproves in this sample. Only the headline makes that claim, if it is clear."""
    leaders = [point for point in comparison.points if point.mea] or comparison.points
    if any(approval.mean >= MIDPOINT - TOLERANCE for point in leaders for approval in point.approvals):
        return ""
    names = listing([point.condition for point in leaders])
    return f"In this sample every side disapproves of {names}, with scores under the midpoint of {MIDPOINT}."
