"""What one issue and item allow us to say about maximum equal approval (MEA)."""

import math

from evenhand.stats.estimates import Row

STABLE_SHARE = 0.8  # a winner is MEA in at least this share of the draws
CONTENDER_SHARE = 0.1


def state_finding(frontier: list[Row], sides: list[str], min_ratings: int) -> Row:
    """Name a winner only if it is the sample's one MEA condition, had a rival, and is stable."""
    if len(frontier) < 2:
        alone = [row["condition"] for row in frontier]
        reason = _explain_no_contest(alone, sides, min_ratings)
        return {"winner": None, "mea": alone, "p_mea": math.nan, "contenders": [], "reason": reason}
    ranked = sorted(frontier, key=lambda row: -row["p_mea"])
    mea = [row["condition"] for row in frontier if row["mea_gap"]]
    p_mea = max(row["p_mea"] for row in frontier if row["mea_gap"])
    if len(mea) == 1 and p_mea >= STABLE_SHARE:
        return {"winner": mea[0], "mea": mea, "p_mea": p_mea, "contenders": list(mea), "reason": ""}
    contenders = [
        row["condition"]
        for rank, row in enumerate(ranked)
        if row["mea_gap"] or row["p_mea"] >= CONTENDER_SHARE or (rank < 2 and row["p_mea"] > 0)
    ]
    return {"winner": None, "mea": mea, "p_mea": p_mea, "contenders": contenders, "reason": ""}


def _explain_no_contest(conditions: list[str], sides: list[str], min_ratings: int) -> str:
    if len(sides) < 2:
        return f"Only one side ({sides[0]}) gave ratings, so there are no sides to compare."
    enough = f"at least {min_ratings} rating{'s' * (min_ratings != 1)} from every side ({', '.join(sides)})"
    if conditions:
        return f"Only one condition ({conditions[0]}) has {enough}, so there is no contest."
    return f"No condition has {enough}."
