"""What one issue and item allow us to say about maximum equal approval (MEA)."""

import math
from dataclasses import replace

import numpy as np

from evenhand.stats.estimates import Contest, Row
from evenhand.stats.findings import ERROR_RATE, Finding
from evenhand.stats.frontier import p_of_gap
from evenhand.stats.intervals import TAILS, p_above_zero

STABLE_SHARE = 0.8  # a leader is MEA in at least this share of the draws
WINNER_SHARE = 1 - ERROR_RATE / 2  # and a winner in this share, or more where it is picked from many issues
CONTENDER_SHARE = 0.1
MIDPOINT = 0.5

MEA, SIDES_DIFFER, DISAPPROVED = "mea", "sides_differ", "disapproved"


def state_finding(frontier: list[Row], sides: list[str], min_ratings: int, obstacles: tuple[str, ...]) -> Row:
    """A leader is the sample's one MEA condition, had a rival and is stable. Its claim decides if it wins."""
    if len(frontier) < 2:
        reason = _explain_no_contest([row["condition"] for row in frontier], sides, min_ratings)
        return {"leader": None, "mea": [], "p_mea": math.nan, "contenders": [], "reason": reason}
    ranked = sorted(frontier, key=lambda row: -row["p_mea"])
    mea = [row["condition"] for row in frontier if row["mea_gap"]]
    p_mea = max(row["p_mea"] for row in frontier if row["mea_gap"])
    if len(mea) == 1 and p_mea >= STABLE_SHARE and not obstacles:
        return {"leader": mea[0], "mea": mea, "p_mea": p_mea, "contenders": list(mea), "reason": ""}
    contenders = [
        row["condition"]
        for rank, row in enumerate(ranked)
        if row["mea_gap"] or row["p_mea"] >= CONTENDER_SHARE or (rank < 2 and row["p_mea"] > 0)
    ]
    reason = " ".join(obstacles)
    return {"leader": None, "mea": mea, "p_mea": p_mea, "contenders": contenders, "reason": reason}


def make_claims(contest: Contest, frontier: list[Row], evidence: Finding) -> list[Finding]:
    """What could be said of the sample's MEA condition, or of a lone one: that it wins, that the sides
    differ on it, and that all disapprove. `evidence` has the issue, the item and what they cover."""
    leaders = [at for at, row in enumerate(frontier) if row["mea_gap"] or len(frontier) == 1]
    if not leaders:
        return []
    first = max(leaders, key=lambda at: frontier[at]["p_mea"])
    row, means, draws = frontier[first], contest.means[first], contest.draws[first]
    about = replace(evidence, subject=evidence.subject | {"condition": row["condition"]})
    gap = replace(about, estimate=row["gap"], ci_low=row["gap_ci_low"], ci_high=row["gap_ci_high"])
    low, high = np.quantile(draws[means.argmax()], TAILS).tolist()
    claims = [
        replace(gap, claim=SIDES_DIFFER, p_value=p_of_gap(draws), obstacles=()),
        replace(
            about,
            claim=DISAPPROVED,
            estimate=float(means.max()),
            ci_low=low,
            ci_high=high,
            p_value=min(2 * float(p_above_zero(MIDPOINT - draws).max()), 1),
            obstacles=(),
        ),
    ]
    if len(frontier) == 1:
        return claims
    # Doubled, since either of two equal conditions could have led. Draws cannot show less than one in all.
    p_value = min(max(2 * (1 - row["p_mea"]), 1 / draws.shape[1]), 1)
    tie = ("It ties with another condition.",) if len(leaders) > 1 else ()
    return [replace(gap, claim=MEA, p_value=p_value, obstacles=evidence.obstacles + tie), *claims]


def _explain_no_contest(conditions: list[str], sides: list[str], min_ratings: int) -> str:
    if len(sides) < 2:
        return f"Only one side ({sides[0]}) gave ratings, so there are no sides to compare."
    enough = f"at least {min_ratings} rating{'s' * (min_ratings != 1)} from every side ({', '.join(sides)})"
    if conditions:
        return f"Only one condition ({conditions[0]}) has {enough}, so there is no contest."
    return f"No condition has {enough}."
