"""Test planned comparisons on votes: the difference in log strength, for everyone and for each side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from evenhand.stats.approval.differences import DIFFERENCE, NUMBERS, PLANNED
from evenhand.stats.approval.pairs import Pair
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.votes import davidson
from evenhand.stats.votes.comparison import Group
from evenhand.stats.votes.uncertainty import measure_uncertainty

STRENGTH = "strength"
COLUMNS = ["issue", "side", "condition", "other", *NUMBERS, "p_holm", "clear", "note"]


def claim_planned(
    groups: Mapping[tuple[str, str], Group], planned: Sequence[Pair], evidence: Finding, min_votes: int
) -> list[Finding]:
    """`groups` has the votes of each issue and side that is tested. All the tests are one family."""
    claims = []
    for condition, other in planned:
        for (issue, side), group in groups.items():
            subject = {
                "issue": issue,
                "side": side,
                "condition": condition,
                "other": other,
                "measure": STRENGTH,
            }
            claim = replace(evidence, claim=DIFFERENCE, subject=subject, covers=f"{len(group.votes):,} votes")
            claims.append(_test(claim, group, condition, other, min_votes))
    return as_family(PLANNED, claims)


def tabulate_planned(claims: Sequence[Finding]) -> pd.DataFrame:
    rows = [
        (
            *(c.subject[role] for role in COLUMNS[:4]),
            c.estimate,
            c.ci_low,
            c.ci_high,
            c.p_value,
            c.p_family,
            c.clear,
            " ".join(c.obstacles),
        )
        for c in claims
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _test(claim: Finding, group: Group, condition: str, other: str, min_votes: int) -> Finding:
    fit, pair = group.fit, (condition, other)
    if not fit or any(name not in fit.conditions or group.counts[name] < min_votes for name in pair):
        return replace(claim, p_value=math.nan, obstacles=("The votes give no strength for one of the two.",))
    leads = measure_uncertainty(davidson.leads(fit, fit.conditions.index(condition)))
    at = [name for name in fit.conditions if name != condition].index(other)
    low, high = leads.limits[:, at].tolist()
    return replace(
        claim, estimate=float(leads.values[at]), ci_low=low, ci_high=high, p_value=float(leads.p_values[at])
    )
