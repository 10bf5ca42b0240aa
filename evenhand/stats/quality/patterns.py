"""Signals from the pattern of answers. Each is unchanged when the scale is turned round.

They take ratings with `lean`, the raw answer placed from -1 to 1, and `page`, the block's place in order.
"""

from collections.abc import Iterator

import pandas as pd

from evenhand.quality_rules import Flag, QualityRules

# Answers nearer than this to the midpoint take no side: repeating them is ambivalence. It is just under a
# half, so that rounding cannot treat the two ends differently.
CLEAR_LEAN = 0.5 - 1e-9
# With fewer points, careful people who are torn answer much as careless ones do.
MIN_POINTS = 3
MIN_EXTREME_POINTS = 4
MIN_EXTREME_CONTRADICTIONS = 3
# Some careful people agree with opposite statements too, but they vary how strongly.
MIN_SAME_ANSWERS = 0.9
MIN_ANSWERS = 6
SEVERITY = ["extreme", "mixed", "length"]


def worst_runs(ratings: pd.DataFrame, points: int, rules: QualityRules) -> pd.DataFrame:
    """For each person with a long run of one answer, the most telling one."""
    shown = ratings.sort_values(["participant", "page", "position"])
    counts = shown["position"].notna() & (shown["lean"].abs() >= CLEAR_LEAN)
    continues = (
        shown["participant"].eq(shown["participant"].shift())
        & shown["lean"].eq(shown["lean"].shift())
        & counts.shift(fill_value=False)
    )
    shown = shown.assign(run=(~continues.fillna(False).astype(bool)).cumsum())[counts]
    shown = shown[shown.groupby("run")["run"].transform("size") >= rules.long_run]
    runs = shown.groupby(["participant", "run"])["reversed"].agg(length="size", reversed="sum")
    # Someone with a firm view also repeats one answer, but not across items that say opposite things.
    opposed = runs["reversed"].clip(upper=runs["length"] - runs["reversed"])
    runs["extreme"] = (
        (runs["length"] >= rules.extreme_run)
        & (opposed >= MIN_EXTREME_CONTRADICTIONS)
        & (points >= MIN_EXTREME_POINTS)
    )
    runs["mixed"] = opposed > 0
    if points < MIN_POINTS:
        # With one way to agree, people who agree with most things make long runs too.
        answers = ratings.groupby("participant").size().reindex(runs.index, level="participant")
        runs["mixed"] &= (runs["length"] == answers) & (runs["length"] > rules.extreme_run)
    return runs.sort_values(SEVERITY).groupby("participant").tail(1)


def flag_long_run(runs: pd.DataFrame) -> Iterator[Flag]:
    worst = runs.sort_index().sort_values(SEVERITY)
    for (participant, _), length, reversed_items, extreme, mixed in worst.itertuples():
        among = f", {reversed_items} of them on reversed items" if reversed_items else ""
        reason = f"Gave the same answer {length} times in a row{among}."
        yield Flag(participant, "long_run", reason, extreme, only_flags=not mixed)


def flag_contradiction(ratings: pd.DataFrame, points: int, rules: QualityRules) -> Iterator[Flag]:
    if points < MIN_POINTS:
        return
    leans = ratings.groupby(["participant", "page", "reversed"])["lean"].mean().unstack()
    leans = leans.reindex(columns=[False, True]).dropna()
    contradicts = (leans >= CLEAR_LEAN).all(axis=1) | (leans <= -CLEAR_LEAN).all(axis=1)
    people = contradicts.groupby("participant").agg(["sum", "size"])
    answers = ratings.groupby(["participant", "lean"]).size().groupby("participant").agg(["max", "sum"])
    people["unvaried"] = (answers["max"] / answers["sum"] >= MIN_SAME_ANSWERS) & (
        answers["sum"] >= MIN_ANSWERS
    )
    flagged = people[people["sum"] / people["size"] >= rules.contradiction]
    for participant, count, total, unvaried in flagged.itertuples():
        reason = (
            f"Answered reversed and plain items alike, though they say opposite things, "
            f"on {count} of {total} page{'s' if total > 1 else ''}."
        )
        yield Flag(participant, "contradiction", reason, only_flags=not unvaried)
