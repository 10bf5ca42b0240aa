"""How each condition fares from issue to issue."""

from itertools import chain

import pandas as pd

from evenhand.stats.intervals import TOLERANCE

LEADING_COLUMNS = ["item", "condition", "issues", "share_frontier", "share_mea"]


def build_scoreboard(approval: pd.DataFrame, frontier: pd.DataFrame, sides: list[str]) -> pd.DataFrame:
    """Every share is out of all the issues in `frontier` that had a contest. Ties count for all who tie."""
    means, leads = ([f"{measure}_{side}" for side in sides] for measure in ("mean", "leads"))
    columns = [*LEADING_COLUMNS, *chain.from_iterable(zip(means, leads, strict=True)), "out_of"]
    frontier = frontier[frontier.duplicated(["issue", "item"], keep=False)]
    if frontier.empty:
        return pd.DataFrame(columns=columns)
    keys = ["issue", "item", "condition"]
    table = frontier.set_index(keys)[["pareto", "mea_gap"]].set_axis(["share_frontier", "share_mea"], axis=1)
    for side, mean, lead in zip(sides, means, leads, strict=True):
        table[mean] = approval[approval["side"] == side].set_index(keys)["mean"].reindex(table.index)
        table[lead] = table[mean] >= table[mean].groupby(["issue", "item"]).transform("max") - TOLERANCE
    groups = table.groupby(["item", "condition"])
    board = groups[means].mean().assign(issues=groups.size())
    board["out_of"] = board.index.get_level_values("item").map(frontier.groupby("item")["issue"].nunique())
    shares = groups[["share_frontier", "share_mea", *leads]].sum().div(board["out_of"], axis=0)
    return board.join(shares).reset_index()[columns]
