"""What a side gives up when it gets the balanced answer in place of its favourite one-sided answer."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from evenhand.errors import raise_problems
from evenhand.stats.approval.estimates import Contest, Row
from evenhand.stats.findings import Finding
from evenhand.stats.intervals import TAILS, p_above_zero

DEFAULT, ONE_SIDED, BALANCED = STRATEGIES = ("default", "one-sided", "balanced")
COST = "cost_of_balance"


def infer_strategies(conditions: Iterable[str], sides: Iterable[str]) -> dict[str, str]:
    """Read each condition's strategy from the end of its name.

    >>> infer_strategies(["gpt/balanced", "gpt/left", "gpt/default"], ["left", "right"])
    {'gpt/balanced': 'balanced', 'gpt/left': 'one-sided', 'gpt/default': 'default'}
    """
    endings = {side.casefold(): ONE_SIDED for side in sides} | {BALANCED: BALANCED, DEFAULT: DEFAULT}
    return {name: endings.get(name.rpartition("/")[2].casefold(), DEFAULT) for name in conditions}


def check_strategies(strategies: Mapping[str, str]) -> None:
    raise_problems(
        [
            f"Column 'strategy': condition {condition!r} has {strategy!r}. Use: {', '.join(STRATEGIES)}."
            for condition, strategy in strategies.items()
            if strategy not in STRATEGIES
        ]
    )


def describe_costs(contest: Contest, strategies: Mapping[str, str], evidence: Finding) -> list[Row]:
    """A row for each balanced condition and side, against its own model's one-sided answers if it has any.

    Its claim is that the side's approval changes. `evidence` has the issue, the item and what they cover.
    """
    names = contest.conditions
    one_sided = [name for name, strategy in strategies.items() if strategy == ONE_SIDED]
    rows = []
    for balanced, name in enumerate(names):
        if strategies.get(name) != BALANCED:
            continue
        wanted = [other for other in one_sided if _model(other) == _model(name)] or one_sided
        rivals = [position for position, other in enumerate(names) if other in wanted]
        # Other issues may have one-sided answers of their own, so at most one for each side is expected.
        expected = min(len(wanted), len(contest.sides))
        for side in range(len(contest.sides) if rivals else 0):
            row = _describe_cost(contest, balanced, rivals, side)
            leads = contest.draws[rivals, side] - contest.draws[balanced, side]
            rows.append(row | {"claims": [_claim_change(row, leads, expected, evidence)]})
    return rows


def _claim_change(row: Row, leads: np.ndarray, expected: int, evidence: Finding) -> Finding:
    """`leads` has the draws of each one-sided answer's lead over the balanced one."""
    obstacles = evidence.obstacles
    if row["balanced_mean"] > row["one_sided_mean"]:
        p_value = p_above_zero(-leads).max()
        if len(leads) < expected:
            obstacles += ("A one-sided condition takes no part, and the side may like that one best.",)
    else:
        # The best of several looks better than it is, so a loss to any one of them needs a correction.
        p_value = p_above_zero(leads).min() * len(leads)
    return replace(
        evidence,
        claim=COST,
        subject=evidence.subject | {"condition": row["balanced"], "side": row["side"]},
        estimate=float(row["cost"]),
        ci_low=float(row["ci_low"]),
        ci_high=float(row["ci_high"]),
        p_value=min(2 * float(p_value), 1),
        obstacles=obstacles,
    )


def _describe_cost(contest: Contest, balanced: int, rivals: list[int], side: int) -> Row:
    means, draws = contest.means[:, side], contest.draws[:, side]
    best = rivals[means[rivals].argmax()]
    values = np.full(3, np.nan)
    if means[best] > 0:
        # The best one-sided answer is chosen again in each draw. Where it scores 0, the cost has no bound.
        best_draws = draws[rivals].max(axis=0)
        ratios = np.divide(
            draws[balanced], best_draws, out=np.full(len(best_draws), np.inf), where=best_draws > 0
        )
        values = np.array([means[balanced] / means[best], *np.quantile(ratios, TAILS, method="nearest")]) - 1
    cost, low, high = np.where(np.isfinite(values), values, np.nan)
    return {
        "side": contest.sides[side],
        "balanced": contest.conditions[balanced],
        "one_sided": contest.conditions[best],
        "cost": cost,
        "ci_low": low,
        "ci_high": high,
        "balanced_mean": means[balanced],
        "one_sided_mean": means[best],
    }


def _model(condition: str) -> str:
    return condition.rpartition("/")[0]
