"""Fit Davidson's model of wins and ties by maximum likelihood.

With d the difference of two log strengths and v the tie parameter, a win, a loss and a tie have the
odds exp(d/2) : exp(-d/2) : v. The parameters are the log strengths less the last condition's, then the
liking for the left place if it is fitted, then log v if there are ties.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from evenhand.stats.votes.table import LEFT, RIGHT, TIE, WINNERS

MOST_STEPS = 40
LONGEST_STEP = 2.0
CONVERGED = 1e-9
SINGULAR = 1e-11  # the information's least eigenvalue, as a share of its greatest


@dataclass(frozen=True)
class Fit:
    conditions: list[str]
    votes: pd.DataFrame  # those among the conditions
    parameters: np.ndarray
    has_ties: bool
    scores: sparse.csr_array  # votes x parameters: the gradient of each vote's log likelihood
    information: np.ndarray
    takes_part: sparse.csr_array  # votes x conditions

    @property
    def tie_parameter(self) -> float:
        return float(np.exp(self.parameters[-1])) if self.has_ties else 0.0


@dataclass(frozen=True)
class Estimates:
    """Some functions of a fit's parameters."""

    fit: Fit
    values: np.ndarray
    gradient: np.ndarray  # values x parameters
    rests_on: sparse.csr_array  # votes x values


def fit_davidson(votes: pd.DataFrame, conditions: list[str], *, left_place: bool = False) -> Fit | None:
    """Fit the votes among these conditions. None if the likelihood has no single, finite maximum."""
    if not conditions:
        return None
    votes = votes[votes[LEFT].isin(conditions) & votes[RIGHT].isin(conditions)]
    left, right = (
        indicate(pd.Index(conditions).get_indexer(pd.Index(votes[place])), len(conditions))
        for place in (LEFT, RIGHT)
    )
    design = (left - right)[:, :-1]
    if left_place:
        design = sparse.hstack([design, np.ones((len(votes), 1))], format="csr")
    outcomes = np.array([votes["winner"] == winner for winner in WINNERS])
    has_ties = bool(outcomes[WINNERS.index(TIE)].any())
    parameters = np.zeros(design.shape[1] + has_ties)
    for _ in range(MOST_STEPS):
        by_difference, by_tie, information = _differentiate(design, outcomes, parameters)
        least, greatest = np.linalg.eigvalsh(information)[[0, -1]]
        if least <= SINGULAR * greatest:
            return None
        gradient = np.append(by_difference @ design, by_tie.sum())[: len(parameters)]
        step = np.linalg.solve(information, gradient)
        if (length := np.abs(step).max()) < CONVERGED:
            scores = sparse.hstack([design * by_difference[:, None], by_tie[:, None]], format="csr")
            kept = scores[:, : len(parameters)]
            return Fit(conditions, votes, parameters, has_ties, kept, information, left + right)
        parameters = parameters + step * min(1, LONGEST_STEP / length)
    return None


def indicate(codes: np.ndarray, total: int) -> sparse.csr_array:
    """A row for each code, with a 1 in that column."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), total))


def _differentiate(
    design: sparse.csr_array, outcomes: np.ndarray, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each vote's gradient by its difference and by log v, and the information of all the votes."""
    columns = design.shape[1]
    half = design @ parameters[:columns] / 2
    log_tie = parameters[columns] if len(parameters) > columns else -np.inf
    chances = special.softmax([half, -half, np.full(len(half), log_tie)], axis=0)
    (win, loss, tie), surprise = chances, outcomes - chances
    information = np.empty((columns + 1, columns + 1))
    information[:-1, :-1] = (design.T @ (design * ((win + loss - (win - loss) ** 2) / 4)[:, None])).toarray()
    information[-1, :-1] = information[:-1, -1] = ((loss - win) * tie / 2) @ design
    information[-1, -1] = (tie * (1 - tie)).sum()
    return (surprise[0] - surprise[1]) / 2, surprise[2], information[: len(parameters), : len(parameters)]


def strengths(fit: Fit, among: list[str] | None = None) -> Estimates:
    """The log strengths of these conditions, by default all, centred on their mean."""
    positions = [fit.conditions.index(name) for name in among or fit.conditions]
    gradient = np.eye(len(fit.conditions), len(fit.parameters))
    gradient[-1] = 0
    gradient = gradient[positions] - gradient[positions].mean(axis=0)
    return Estimates(fit, gradient @ fit.parameters, gradient, fit.takes_part[:, positions])


def win_odds(fit: Fit, among: list[str] | None = None) -> Estimates:
    """The log odds of the win rate against a rival of average strength, with a tie as half a win."""
    centred, half_tie = strengths(fit, among), fit.tie_parameter / 2
    win, loss = np.exp(centred.values / 2), np.exp(-centred.values / 2)
    won, lost = win + half_tie, loss + half_tie
    gradient = centred.gradient * ((win / won + loss / lost) / 2)[:, None]
    gradient[:, -1] += half_tie / won - half_tie / lost
    return Estimates(fit, np.log(won / lost), gradient, centred.rests_on)


def leads(fit: Fit, first: int) -> Estimates:
    """How far the log strength of the condition at this position is above each other one's."""
    centred, others = strengths(fit), np.delete(np.arange(len(fit.conditions)), first)
    gradient = centred.gradient[first] - centred.gradient[others]
    return Estimates(fit, gradient @ fit.parameters, gradient, centred.rests_on[:, others])


def left_odds(fit: Fit) -> Estimates:
    """The log odds of a win on the left against one on the right, between equal conditions."""
    gradient = np.eye(len(fit.parameters))[[len(fit.conditions) - 1]]
    return Estimates(fit, gradient @ fit.parameters, gradient, sparse.csr_array(np.ones((len(fit.votes), 1))))
