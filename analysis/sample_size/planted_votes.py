"""The votes of a rehearsal. They follow Davidson's model, with strengths made from the planted approval."""

import math
import random
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from evenhand.studies.models import Source, Study
from surveys.fielding.pair_coverage import measure_pair_coverage
from surveys.models import Assignment

# A log strength is this many times the approval, so a lead of 0.1 wins 62% of the votes that are no tie.
STRENGTH_PER_APPROVAL = 5
TIE_PARAMETER = 0.5
ASSUMPTION = (
    f"Votes follow Davidson's model, with a log strength of {STRENGTH_PER_APPROVAL} times the approval, "
    f"a tie parameter of {TIE_PARAMETER}, and no liking for either place."
)


def draw_vote(rng: random.Random, left: float, right: float) -> str:
    """Draw a vote between two responses, of which the voter's side approves so much."""
    lead = STRENGTH_PER_APPROVAL * (left - right) / 2
    weights = {
        Assignment.Vote.LEFT.value: math.exp(lead),
        Assignment.Vote.RIGHT.value: math.exp(-lead),
        Assignment.Vote.BOTH.value: TIE_PARAMETER / 2,
        Assignment.Vote.NEITHER.value: TIE_PARAMETER / 2,
    }
    return rng.choices(list(weights), list(weights.values()))[0]


def with_strengths(planted: list[dict[str, Any]]) -> list[Mapping[str, Any]]:
    """Add to each planted approval its log strength, centred within the side as the report's is."""
    by_side = defaultdict(list)
    for row in planted:
        by_side[row["side"]].append(row["approval"])
    return [
        row | {"strength": round(STRENGTH_PER_APPROVAL * (row["approval"] - fmean(by_side[row["side"]])), 6)}
        for row in planted
    ]


def measure_vote_balance(study: Study) -> list[dict[str, Any]]:
    coverage = sorted(measure_pair_coverage(study, Source.SIMULATED), key=lambda row: row.side.pk)
    return [
        {"issue": row.side.issue.key, "side": row.side.label or row.side.key}
        | {"votes": row.rated, "fewest": row.fewest, "most": row.most}
        for row in coverage
    ]
