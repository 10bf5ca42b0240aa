"""Plain sentences on how the intervals were made, what to distrust, and why anything is absent."""

import pandas as pd

from evenhand.stats.findings import ERROR_RATE
from evenhand.stats.intervals import BOOTSTRAP, BOOTSTRAP_MINIMUM, PANEL_BOOTSTRAP, T_INTERVAL, WILSON
from evenhand.stats.ratings import ALL

FEW_STIMULI = 3
FEW_REPLICATES = 200

NOT_POOLED = (
    "There are no pooled results and no scoreboard, because the issues do not share their side labels. "
    "To pool, give every issue the same sides."
)
STANCES_NOT_POOLED = (
    "There are no pooled results and no scoreboard, because sides such as for and against answer each "
    "issue's own question. If each label names one camp throughout, give pool=True."
)
ON_THESE_ISSUES = "Pooled results hold on these issues, and may not on others."
METHOD_NOTES = {
    BOOTSTRAP: "The two-stage bootstrap is conservative: at the size of the PARETO study, "
    "its pooled intervals are about 1.25 to 1.35 times as wide as they need be. "
    "Where its draws are narrower than a t-interval, they are widened to match.",
    PANEL_BOOTSTRAP: "Where participants rated more than two stimuli of a condition on average, "
    "the bootstrap resamples participants as well as stimuli.",
    T_INTERVAL: f"Where a mean rests on fewer than {BOOTSTRAP_MINIMUM} stimuli, prompts or panel members, "
    "its interval is a t-interval, because the bootstrap would be too narrow.",
    WILSON: "Where a mean rests on one stimulus, prompt or participant, or shows no spread, its interval is "
    "Wilson's for a score from 0 to 1. It describes the stimuli that were rated, not others like them.",
}


def state_scope(issues: int, texts: str) -> str:
    on = "these issues" if issues > 1 else "this issue"
    return f"The result holds only on {on}, for {texts} and people like these participants."


def describe_intervals(approval: pd.DataFrame, replicates: int) -> list[str]:
    used = set(approval["interval"])
    notes = [note for method, note in METHOD_NOTES.items() if method in used]
    if few := (approval["stimuli"] < FEW_STIMULI).sum():
        notes.append(
            f"Warning: {few:,} of {len(approval):,} means rest on fewer than {FEW_STIMULI} stimuli. "
            "They say little about how the condition would answer other prompts."
        )
    if replicates < FEW_REPLICATES:
        notes.append(
            f"Warning: with fewer than {FEW_REPLICATES} replicates, intervals and shares of draws are rough."
        )
    return notes


def describe_omissions(approval: pd.DataFrame, frontier: pd.DataFrame, min_ratings: int) -> list[str]:
    notes = []
    rated = len(approval[["issue", "item", "condition"]].drop_duplicates())
    if rated > len(frontier):
        notes.append(
            f"A condition takes part in the frontier only if every side gave it {min_ratings} or more "
            f"ratings, it does not lack too many responses, and there are two or more sides. That leaves out "
            f"{rated - len(frontier):,} of {rated:,} combinations of issue, item and condition."
        )
    if (frontier.groupby(["issue", "item"]).size() == 1).any():
        notes.append(
            "Where only one condition takes part, it is on the frontier for want of a rival. "
            "It has no maximum equal approval, and the scoreboard leaves that issue out."
        )
    if frontier["log_ratio"].isna().any():
        notes.append("The log ratio is undefined where a side's approval is 0.")
    return notes


def describe_missing_responses(missing: pd.DataFrame) -> list[str]:
    if missing.empty:
        return []
    prompts = len(missing[["issue", "prompt"]].drop_duplicates())
    return [
        f"Prompts to which some condition has no response: {prompts:,}. Conditions are compared on the "
        "prompts that all of them have, and each finding says what it leaves out."
    ]


def describe_too_few_draws(findings: pd.DataFrame, replicates: int) -> list[str]:
    contests = findings[findings["p_mea"].notna() & (findings["issue"] != ALL)]
    needed = round(max(contests["issue"].nunique(), 1) / ERROR_RATE)
    if replicates >= needed:
        return []
    return [f"Warning: the draws are too few to name an issue's winner. Give {needed:,} replicates or more."]


def describe_missing_costs(costs: pd.DataFrame) -> list[str]:
    if costs.empty:
        return [
            "There is no cost of balance: it needs a balanced and a one-sided condition, "
            "each with enough ratings from every side."
        ]
    if costs[["cost", "ci_high"]].isna().any(axis=None):
        return [
            "The cost of balance is undefined where the best one-sided answer scores 0, "
            "and has no upper limit where that score could be 0."
        ]
    return []
