"""Compare the conditions on one set of votes: strengths by side, their frontier, and what may be claimed."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from evenhand.stats.approval import frontier as approval
from evenhand.stats.approval.estimates import Contest, Row
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.votes import davidson
from evenhand.stats.votes.connections import WEAKER, find_connections
from evenhand.stats.votes.table import LEFT, RIGHT, TIE
from evenhand.stats.votes.uncertainty import measure_uncertainty

STRONGEST, LEFT_PLACE, MEA, SIDES_DIFFER = "strongest", "left_place", "vote_mea", "vote_sides_differ"
RENAMED = {approval.MEA: MEA, approval.SIDES_DIFFER: SIDES_DIFFER}
NO_MAXIMUM = "The votes are too one-sided for the model to settle on a strength."
PLACE_SHIFT = 0.5  # standard errors by which the left place must move a strength, to bar a winner
UNEVEN_PLACES = (
    "One place is liked more, and some conditions stood there more often, which may explain their strengths."
)


@dataclass(frozen=True)
class Group:
    """The votes of one side, or of everyone, and their fit."""

    votes: pd.DataFrame
    fit: davidson.Fit | None
    reasons: dict[str, str]  # why a condition has no strength
    counts: dict[str, int]  # each condition's votes

    def unplaced(self, min_votes: int) -> list[str]:
        """The conditions with enough votes that have no strength, and could be ahead of those that have."""
        return [
            name for name, why in self.reasons.items() if why not in WEAKER and self.counts[name] >= min_votes
        ]


def fit_group(votes: pd.DataFrame, conditions: list[str]) -> Group:
    found = find_connections(votes, conditions)
    fit = davidson.fit_davidson(votes, found.estimable)
    reasons = found.reasons | ({} if fit else dict.fromkeys(found.estimable, NO_MAXIMUM))
    counts = pd.concat([votes[LEFT], votes[RIGHT]]).value_counts()
    return Group(votes, fit, reasons, {name: int(counts.get(name, 0)) for name in conditions})


def describe_strengths(group: Group) -> list[Row]:
    """A row for each condition: the strongest first, and those without a strength last."""
    rows = []
    if fit := group.fit:
        centred, odds = (measure_uncertainty(each(fit)) for each in (davidson.strengths, davidson.win_odds))
        names = ("strength", "ci_low", "ci_high", "win_rate", "win_rate_ci_low", "win_rate_ci_high")
        numbers = np.vstack([centred.values, centred.limits, expit(odds.values), expit(odds.limits)]).T
        rows = [
            {"condition": fit.conditions[at], **dict(zip(names, numbers[at], strict=True)), "reason": ""}
            for at in np.argsort(-centred.values.round(9), kind="stable")
        ]
    rows += [{"condition": name, "reason": reason} for name, reason in group.reasons.items()]
    return [row | {"votes": group.counts[row["condition"]]} for row in rows]


def describe_ties(group: Group) -> Row:
    return {
        "votes": len(group.votes),
        "participants": group.votes["participant"].nunique(),
        "ties": int((group.votes["winner"] == TIE).sum()),
        "tie_parameter": group.fit.tie_parameter if group.fit else math.nan,
    }


def claim_left_place(everyone: Group, evidence: Finding) -> tuple[Finding, tuple[str, ...]]:
    """The claim that a place is liked more, and an obstacle to other claims if that distorts the strengths.

    Its estimate is the left place's share of the wins between equal conditions.
    """
    claim, obstacles = replace(evidence, claim=LEFT_PLACE, left_out=()), ()
    fit = everyone.fit and davidson.fit_davidson(everyone.votes, everyone.fit.conditions, left_place=True)
    if not (fit and everyone.fit):
        return claim, obstacles
    odds = measure_uncertainty(davidson.left_odds(fit))
    share, low, high = expit([odds.values[0], *odds.limits[:, 0]]).tolist()
    claim = replace(claim, estimate=share, ci_low=low, ci_high=high, p_value=float(odds.p_values[0]))
    (claim,) = as_family("the left place", [claim])
    plain, adjusted = measure_uncertainty(davidson.strengths(everyone.fit)), davidson.strengths(fit).values
    # Allowing for the place also stretches all the strengths alike, which changes no order.
    stretch = (adjusted @ plain.values) / max(adjusted @ adjusted, 1e-12)
    lopsided = np.abs(plain.values - adjusted * np.clip(stretch, 0.8, 1)) > PLACE_SHIFT * plain.errors
    return claim, (UNEVEN_PLACES,) if claim.clear and lopsided.any() else ()


def claim_strongest(everyone: Group, evidence: Finding, min_votes: int, *, beside_mea: bool) -> list[Finding]:
    """That the sample's strongest condition is ahead of every other. Its estimate is the narrowest lead.

    Beside the MEA it is a report's second chance to name a winner, and so gets half the error rate.
    """
    if not (fit := everyone.fit):
        return []
    first = int(davidson.strengths(fit).values.argmax())
    leads = measure_uncertainty(davidson.leads(fit, first))
    closest = leads.values.argmin()
    claim = replace(
        evidence,
        claim=STRONGEST,
        subject=evidence.subject | {"condition": fit.conditions[first]},
        estimate=float(leads.values[closest]),
        ci_low=float(leads.limits[0, closest]),
        ci_high=float(leads.limits[1, closest]),
        # It must pass every test, so their number needs no correction.
        p_value=min(float(leads.p_values.max()) * (2 if beside_mea else 1), 1),
        obstacles=evidence.obstacles + _explain_unplaced([everyone], min_votes),
    )
    return as_family("the strongest condition", [claim])


def hold_contest(
    sides: dict[str, Group], replicates: int, min_votes: int, rng: np.random.Generator
) -> tuple[Contest, list[Row]]:
    """The win rates of the conditions that every side can place, against the average of those conditions."""
    fits = [group.fit for group in sides.values() if group.fit]
    entrants = [
        name
        for name in (fits[0].conditions if len(fits) == len(sides) > 1 else [])
        if all(name not in group.reasons and group.counts[name] >= min_votes for group in sides.values())
    ]
    if len(entrants) < 2:
        return Contest([], list(sides), np.empty((0, len(sides))), np.empty((0, len(sides), 0))), []
    odds = measure_uncertainty(*(davidson.win_odds(fit, entrants) for fit in fits))
    shape = (len(sides), len(entrants))
    rates, low, high = expit([odds.values, *odds.limits]).reshape(3, *shape)
    draws = expit(odds.draw(replicates, rng)).reshape(*shape, replicates).swapaxes(0, 1)
    rows = [
        {"condition": name, "side": side, "votes": group.counts[name]}
        | {"win_rate": rates[row, at], "ci_low": low[row, at], "ci_high": high[row, at]}
        for at, name in enumerate(entrants)
        for row, (side, group) in enumerate(sides.items())
    ]
    return Contest(entrants, list(sides), rates.T, draws), rows


def describe_frontier(contest: Contest) -> list[Row]:
    """The frontier's rows. Two conditions always have equal gaps, so a draw counts only for a lone MEA."""
    rows = approval.describe_frontier(contest)
    if not rows:
        return []
    first = approval.flag_least(np.ptp(contest.draws, axis=1), approval.find_frontier(contest.draws))
    shares = (first & (first.sum(axis=0) == 1)).mean(axis=1).tolist()
    return [row | {"p_mea": share} for row, share in zip(rows, shares, strict=True)]


def judge_contest(
    contest: Contest, frontier: list[Row], sides: dict[str, Group], evidence: Finding, min_votes: int
) -> Row:
    """The row of the findings, with its `claims`, which are not yet corrected as a family."""
    conditions = next(iter(sides.values())).counts
    absent = [name for name in conditions if name not in contest.conditions]
    obstacles = evidence.obstacles + _explain_unplaced(list(sides.values()), min_votes)
    if lone := [side for side, group in sides.items() if group.votes["participant"].nunique() == 1]:
        obstacles += (f"One participant cannot stand for a side: {', '.join(lone)}.",)
    finding = approval.state_finding(frontier, list(sides), min_votes, obstacles)
    if not frontier:
        finding["reason"] = (
            f"Fewer than two conditions have a strength and {min_votes} or more votes from every side "
            f"({', '.join(sides)})."
            if len(sides) > 1
            else f"Only one side ({next(iter(sides))}) voted, so there are no sides to compare."
        )
    claims = approval.make_claims(contest, frontier, replace(evidence, obstacles=obstacles))
    # Win rates are relative, so a low one is no sign of disapproval.
    kept = [replace(claim, claim=RENAMED[claim.claim]) for claim in claims if claim.claim in RENAMED]
    return finding | {"winner": None, "not_compared": absent, "claims": kept}


def _explain_unplaced(groups: list[Group], min_votes: int) -> tuple[str, ...]:
    names = sorted({name for group in groups for name in group.unplaced(min_votes)})
    return (f"A condition with an undefined strength could be ahead: {', '.join(names)}.",) if names else ()
