"""Which conditions the votes give a finite strength, and why the others have none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from evenhand.stats.votes.table import LEFT, RIGHT, TIE

NO_VOTES = "It has no votes."
NEVER_LOSES = "It never loses or ties."
NEVER_WINS = "It never wins or ties."
UNCONNECTED = "No vote connects its group of conditions with the others."
ABOVE = "Its group of conditions never loses to the others."
BELOW = "Its group of conditions never beats the others."
ONE_WAY = "The votes that connect it with the others all go one way."
ONLY_TIES = "Every vote among its group of conditions is a tie."
NO_UPSET = "No vote goes against the order of the conditions, so their distance has no limit."
WEAKER = (NEVER_WINS, BELOW)  # Such a condition is known to be behind those that have a strength.


@dataclass(frozen=True)
class Connections:
    estimable: list[str]
    reasons: dict[str, str]  # for every other condition


def find_connections(votes: pd.DataFrame, conditions: list[str]) -> Connections:
    """Find the largest group in which wins and ties lead from every condition to every other."""
    left, right = (pd.Index(conditions).get_indexer(pd.Index(votes[place])) for place in (LEFT, RIGHT))

    def tally(winner: str) -> np.ndarray:
        counts, chosen = np.zeros((len(conditions),) * 2), (votes["winner"] == winner).to_numpy()
        np.add.at(counts, (left[chosen], right[chosen]), 1)
        return counts

    wins, ties = tally(LEFT) + tally(RIGHT).T, tally(TIE) + tally(TIE).T
    holds = wins + ties  # how often the row's condition did not lose to the column's
    group = _largest_group(holds)
    reasons = _explain_outsiders(holds, group)
    inside = np.ix_(group, group)
    if group.any() and not _has_upset(wins[inside], ties[inside]):
        reasons[group] = NO_UPSET if wins[inside].any() else ONLY_TIES
    named = dict(zip(conditions, reasons.tolist(), strict=True))
    return Connections(
        [name for name, reason in named.items() if not reason],
        {name: reason for name, reason in named.items() if reason},
    )


def _largest_group(holds: np.ndarray) -> np.ndarray:
    """The group with the most conditions, and then the most votes. Of two equal ones, neither is chosen."""
    total, labels = sparse.csgraph.connected_components(holds, connection="strong")
    groups = [labels == label for label in range(total)]
    sizes = [(group.sum(), holds[np.ix_(group, group)].sum()) for group in groups]
    largest = max(sizes)
    if largest[0] < 2 or sizes.count(largest) > 1:
        return np.zeros(len(holds), bool)
    return groups[sizes.index(largest)]


def _explain_outsiders(holds: np.ndarray, group: np.ndarray) -> np.ndarray:
    leads_to = np.isfinite(sparse.csgraph.shortest_path(holds, unweighted=True))
    parts, part = sparse.csgraph.connected_components(holds, directed=False)
    wins, loses = holds.any(axis=1), holds.any(axis=0)
    has_votes = wins | loses
    is_split = parts - (~has_votes).sum() > 1
    cases = {
        "": group,
        NO_VOTES: ~has_votes,
        UNCONNECTED: is_split & ~np.isin(part, part[group]),
        NEVER_LOSES: ~loses,
        NEVER_WINS: ~wins,
        ABOVE: leads_to[:, group].any(axis=1),
        BELOW: leads_to[group].any(axis=0),
    }
    return np.select(list(cases.values()), list(cases), ONE_WAY).astype(object)


def _has_upset(wins: np.ndarray, ties: np.ndarray) -> bool:
    """Whether some cycle of votes has more wins than ties. If none has, the likelihood keeps rising as
    the strengths and the tie parameter grow together."""
    try:
        sparse.csgraph.bellman_ford(np.where(wins > 0, -1, np.sign(ties)), indices=0)
    except sparse.csgraph.NegativeCycleError:
        return True
    return False
