"""Estimate each side's approval of each condition, and find the prompts that a condition did not answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from evenhand.errors import raise_problems
from evenhand.stats.approval.cells import CALIBRATED, CellEstimates, estimate_cells
from evenhand.stats.ratings import ALL, as_labels

Row = dict[str, Any]
COLUMNS = ["issue", "prompt", "condition"]
UNLIKELY = 0.05


@dataclass(frozen=True)
class Contest:
    """The conditions that take part, for one issue and item."""

    conditions: list[str]
    sides: list[str]
    means: np.ndarray  # conditions x sides
    draws: np.ndarray  # conditions x sides x replicates
    cells: CellEstimates | None = None  # for contrasts; votes have none


def estimate_approval(
    blocks: pd.DataFrame,
    scores: np.ndarray,
    items: list[str],
    sides: list[str],
    *,
    replicates: int,
    min_ratings: int,
    rng: np.random.Generator,
    barred: tuple[str, ...] = (),
    intervals: str = CALIBRATED,
) -> dict[str, tuple[list[Row], Contest]]:
    """For each item that has ratings here: the rows of the approval table, and the contest, which
    the `barred` conditions stay out of."""
    by_item = estimate_cells(blocks, scores, sides, intervals=intervals, replicates=replicates, rng=rng)
    estimates = {}
    for item, cells in zip(items, by_item, strict=True):
        positions = cells.positions
        rows = [
            {
                "condition": condition,
                "side": side,
                "mean": cells.means[at],
                "ci_low": cells.limits[at, 0],
                "ci_high": cells.limits[at, 1],
                "ratings": cells.ratings[at],
                "stimuli": cells.stimuli[at],
                "prompts": cells.prompts[at],
                "interval": str(cells.method[at]),
            }
            for (condition, side), at in positions.items()
        ]
        conditions = dict.fromkeys(condition for condition, _ in positions if condition not in barred)
        if not rows:
            continue
        enough = {(row["condition"], row["side"]) for row in rows if row["ratings"] >= min_ratings}
        entrants = [c for c in conditions if len(sides) > 1 and all((c, side) in enough for side in sides)]
        grid = np.array([positions[c, side] for c in entrants for side in sides], int).reshape(-1, len(sides))
        contest = Contest(entrants, sides, cells.means[grid], cells.draws[grid], cells)
        estimates[item] = (rows, contest)
    return estimates


def find_missing(blocks: pd.DataFrame, responses: pd.DataFrame | None) -> pd.DataFrame:
    """True where a response is missing, as (issue, prompt) x condition, for the prompts that have ratings.

    Where no prompt is named, an issue's responses count as those to one prompt, "".
    """
    names = blocks[["issue", "prompt_name", "condition"]].set_axis(COLUMNS, axis=1).astype(str)
    if blocks["stimulus"].nunique() == names["condition"].nunique():
        # Each condition is one response, so it is the responses themselves that are compared.
        return pd.DataFrame()
    counts = _count(names)
    if responses is None:
        return pd.DataFrame(_infer_missing(counts.to_numpy()), counts.index, counts.columns)
    listed = _count(_read_responses(responses, set(names["issue"]) != {ALL})).reindex_like(counts).fillna(0)
    return (counts == 0) & (listed == 0)


def list_missing(missing: pd.DataFrame) -> pd.DataFrame:
    """One row for each missing response to a named prompt."""
    cells = zip(*np.nonzero(missing.to_numpy()), strict=True)
    table = pd.DataFrame([(*missing.index[row], missing.columns[at]) for row, at in cells], columns=COLUMNS)
    return table[table["prompt"] != ""].reset_index(drop=True)


def share_unmatched(missing: pd.DataFrame, first: str, second: str) -> float:
    """On the issues that two conditions share, the share of their prompts that only one of them has."""
    answered = ~missing[[first, second]].set_axis(["first", "second"], axis=1)
    shared_issue = answered.groupby(level="issue").transform("any").all(axis=1)
    prompts = answered[shared_issue & answered.any(axis=1)]
    return float((prompts["first"] != prompts["second"]).mean()) if len(prompts) else 0


def _count(names: pd.DataFrame) -> pd.DataFrame:
    return names.groupby(COLUMNS).size().unstack(fill_value=0)


def _read_responses(responses: pd.DataFrame, has_issues: bool) -> pd.DataFrame:
    needed = COLUMNS if has_issues else COLUMNS[1:]
    found = ", ".join(map(repr, responses.columns)) or "none"
    raise_problems(
        [
            f"The responses have no column {column!r}. Add it; found {found}."
            for column in needed
            if column not in responses
        ]
    )
    given = {column: as_labels(responses[column]) for column in needed}
    return pd.DataFrame({"issue": ALL} | given).astype(str)


def _infer_missing(counts: np.ndarray) -> np.ndarray:
    """An unrated response is missing if the other conditions have too many ratings for that to be chance."""
    unrated = counts == 0
    if not unrated.any():
        return unrated
    conditions, totals = counts.shape[1], unrated.sum(axis=0)
    # The chance that a condition gets none of a prompt's ratings, if each goes to any condition.
    chance = (1 - 1 / conditions) ** counts.sum(axis=1)
    more_than_chance = special.pdtrc(np.maximum(totals - 1, 0), chance.sum())
    # An even allocation leaves fewer unrated than chance does, so the others' number is a second yardstick.
    usual = np.array([np.median(np.delete(totals, at)) for at in range(conditions)]).round().astype(int)
    more_than_others = special.bdtrc(totals - 1, totals + usual, 0.5)
    lacks_many = np.minimum(more_than_chance, more_than_others) < UNLIKELY / conditions
    return unrated & (lacks_many | (chance < UNLIKELY / counts.size)[:, None])
