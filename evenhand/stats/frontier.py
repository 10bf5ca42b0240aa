"""The Pareto frontier, the gap between sides, and maximum equal approval (MEA).

Arrays of scores are conditions x sides, and may have a further axis of replicates.
"""

from itertools import combinations

import numpy as np

from evenhand.stats.estimates import Contest, Row
from evenhand.stats.intervals import TAILS, TOLERANCE, p_above_zero


def find_frontier(scores: np.ndarray) -> np.ndarray:
    """True for the conditions that no other matches on every side and beats on one.

    >>> find_frontier(np.array([[0.8, 0.3], [0.6, 0.7], [0.6, 0.6]])).tolist()
    [True, True, False]
    """
    dominated = np.zeros_like(scores[:, 0], dtype=bool)
    for rival in scores:
        lead = rival - scores
        dominated |= (lead >= -TOLERANCE).all(axis=1) & (lead > TOLERANCE).any(axis=1)
    return ~dominated


def flag_least(values: np.ndarray, frontier: np.ndarray) -> np.ndarray:
    """True for every frontier condition that ties for the least value. An undefined value never does."""
    eligible = frontier & np.isfinite(values)
    return eligible & (values <= np.where(eligible, values, np.inf).min(axis=0) + TOLERANCE)


def describe_frontier(contest: Contest) -> list[Row]:
    """The frontier table's rows for one issue and item."""
    if not contest.conditions:
        return []
    first, second = _compared_sides(contest.means)
    gap, lowest = first - second, contest.means.min(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_ratio = np.where(lowest > 0, np.log(first / second), np.nan)
    frontier = find_frontier(contest.means)
    drawn_frontier = find_frontier(contest.draws)
    low, high = _gap_limits(contest.draws)
    columns = {
        "pareto": frontier,
        "gap": gap,
        "gap_ci_low": low,
        "gap_ci_high": high,
        "log_ratio": log_ratio,
        "min_score": lowest,
        "mea_gap": flag_least(np.abs(gap), frontier),
        "mea_log_ratio": flag_least(np.abs(log_ratio), frontier),
        "mea_min_score": flag_least(-lowest, frontier),
        "mean_issue_gap": np.abs(gap),
        "p_pareto": drawn_frontier.mean(axis=1),
        "p_mea": flag_least(np.ptp(contest.draws, axis=1), drawn_frontier).mean(axis=1),
    }
    if len(contest.conditions) == 1:
        # Coming first says nothing when there is no rival.
        columns["mea_gap"] = columns["mea_log_ratio"] = columns["mea_min_score"] = np.array([False])
        columns["p_pareto"] = columns["p_mea"] = np.array([np.nan])
    return [
        {"condition": condition} | {name: values[row].item() for name, values in columns.items()}
        for row, condition in enumerate(contest.conditions)
    ]


def p_of_gap(draws: np.ndarray) -> float:
    """The p-value of "some two sides differ", from one condition's draws as sides x replicates."""
    differences = np.array([_differences(first, second) for first, second in combinations(draws, 2)])
    either_way = p_above_zero(np.concatenate([differences, -differences]))
    return min(float(either_way.min()) * len(either_way), 1)


def _compared_sides(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if means.shape[1] == 2:
        return means[:, 0], means[:, 1]
    return means.max(axis=1), means.min(axis=1)


def _gap_limits(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = list(combinations(range(draws.shape[1]), 2))
    # Percentiles of (highest - lowest) could never include 0, even when all sides agree.
    # So the limits come from intervals that hold for all pairs of sides at once (Bonferroni).
    tail = TAILS[0] / len(pairs)
    differences = (_differences(draws[:, a], draws[:, b]) for a, b in pairs)
    limits = np.array([np.quantile(each, [tail, 1 - tail], axis=1) for each in differences])
    low, high = limits[:, 0], limits[:, 1]
    if len(pairs) == 1:
        return low[0], high[0]
    return np.maximum(low, -high).max(axis=0).clip(min=0), np.abs(limits).max(axis=(0, 1))


def _differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Sides that happened to move in perfect step are compared unpaired: their gap is not certain.
    flat = np.ptp(np.quantile(first - second, TAILS, axis=-1, keepdims=True), axis=0) <= TOLERANCE
    return first - np.where(flat, second[..., ::-1], second)
