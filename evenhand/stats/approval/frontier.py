"""Find the Pareto frontier, the gaps between sides, and maximum equal approval (MEA).

Arrays of scores are conditions x sides, and may have a further axis of replicates.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from evenhand.errors import raise_problems
from evenhand.stats.approval.cells import CellEstimates, Terms
from evenhand.stats.approval.estimates import Contest, Row
from evenhand.stats.findings import ERROR_RATE, Finding
from evenhand.stats.intervals import TAILS, TOLERANCE, p_above_zero, quantiles

STABLE_SHARE = 0.8  # a leader is MEA in at least this share of the draws
WINNER_SHARE = 1 - ERROR_RATE / 2  # and a winner in this share, or more where it is picked from many issues
CONTENDER_SHARE = 0.1
MIDPOINT = 0.5
MEA, SIDES_DIFFER, DISAPPROVED = "mea", "sides_differ", "disapproved"
MARGIN = 1.645  # standard errors: a one-sided test at 5%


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
    low, high = _gap_limits(contest)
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


def _calibrated_cells(contest: Contest) -> CellEstimates | None:
    """The cells, if their contrasts have a formula. Otherwise everything comes from the draws."""
    return contest.cells if contest.cells and contest.cells.covariance else None


def _gaps(conditions: list[str], sides: list[str]) -> list[Terms]:
    return [{(name, a): 1, (name, b): -1} for a, b in combinations(sides, 2) for name in conditions]


def _gap_limits(contest: Contest) -> tuple[np.ndarray, np.ndarray]:
    draws = contest.draws
    pairs = list(combinations(range(draws.shape[1]), 2))
    # Percentiles of (highest - lowest) could never include 0, even when all sides agree.
    # So the limits come from intervals that hold for all pairs of sides at once (Bonferroni).
    tail = TAILS[0] / len(pairs)
    if cells := _calibrated_cells(contest):
        gaps = cells.contrasts(_gaps(contest.conditions, contest.sides), tail)
        limits = (
            np.array([(gap.ci_low, gap.ci_high) for gap in gaps]).reshape(len(pairs), -1, 2).swapaxes(1, 2)
        )
    else:
        differences = (_differences(draws[:, a], draws[:, b]) for a, b in pairs)
        limits = np.array([quantiles(each, [tail, 1 - tail]) for each in differences])
    low, high = limits[:, 0], limits[:, 1]
    if len(pairs) == 1:
        return low[0], high[0]
    return np.maximum(low, -high).max(axis=0).clip(min=0), np.abs(limits).max(axis=(0, 1))


def _differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Sides that happened to move in perfect step are compared unpaired: their gap is not certain.
    flat = np.ptp(quantiles(first - second, TAILS), axis=0)[..., None] <= TOLERANCE
    return first - np.where(flat, second[..., ::-1], second)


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
    low, high = quantiles(draws[means.argmax()], TAILS).tolist()
    if cells := _calibrated_cells(contest):
        low, high = cells.limits[cells.positions[row["condition"], contest.sides[means.argmax()]]].tolist()
        gaps = cells.contrasts(_gaps([row["condition"]], contest.sides))
        p_differ = min(min(each.p_value for each in gaps) * len(gaps), 1)
    else:
        p_differ = p_of_gap(draws)
    claims = [
        replace(gap, claim=SIDES_DIFFER, p_value=p_differ, obstacles=()),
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


def rank_sides_by_issue(
    blocks: pd.DataFrame, scores: np.ndarray, items: list[str], sides: list[str]
) -> dict[str, pd.DataFrame]:
    """For each item, conditions x ranks: the approval of each issue's lowest side, and so on to its highest,
    averaged over the issues where every side rated the condition."""
    cell = ["issue", "condition", "side"]
    table, stimulus = pd.DataFrame(scores, blocks.index), [blocks[key] for key in (*cell, "stimulus")]
    # For each stimulus, the mean of weight times score, and the mean weight.
    totals, weights = (
        each.mul(blocks.get("weight", 1), axis=0).groupby(stimulus, observed=True).mean()
        for each in (table, table.mask(table.notna(), 1))
    )
    means = totals.groupby(cell, observed=True).mean() / weights.groupby(cell, observed=True).mean()
    wide = means.unstack().reindex(columns=pd.MultiIndex.from_product([range(len(items)), sides]))
    by_item = wide.to_numpy().reshape(len(wide), len(items), len(sides))
    ranked = {}
    for item, by_side in zip(items, by_item.swapaxes(0, 1), strict=True):
        whole = ~np.isnan(by_side).any(axis=1)
        conditions = wide.index.get_level_values("condition")[whole]
        ranked[item] = pd.DataFrame(np.sort(by_side[whole])).groupby(conditions, observed=True).mean()
    return ranked


def describe_issue_gaps(frontier: list[Row], ranked: pd.DataFrame) -> list[Row]:
    """The pooled frontier's rows, each with the mean of its issues' absolute gaps."""
    gaps = ranked.max(axis=1) - ranked.min(axis=1)
    return [row | {"mean_issue_gap": gaps.get(row["condition"], np.nan)} for row in frontier]


def dispute_pooled_lead(contest: Contest, frontier: list[Row], ranked: pd.DataFrame) -> tuple[str, ...]:
    """A sentence, if the issues' own gaps put another condition before the one that leads when pooled."""
    leaders = [at for at, row in enumerate(frontier) if row["mea_gap"]]
    if len(leaders) != 1:
        return ()
    first, leader = leaders[0], frontier[leaders[0]]
    if leader["condition"] not in ranked.index:
        return (f"On no single issue did every side rate {leader['condition']}.",)
    # A small gap counts only on a frontier. Pooling can hide a rival behind a leader whose gaps cancel,
    # so the rival stays in unless it is behind on the ranked sides too, and by more than chance.
    points = ranked.reindex(contest.conditions).to_numpy()
    margins = MARGIN * (contest.draws[first] - contest.draws).std(axis=2).max(axis=1)
    stays = (points[first] - points < margins[:, None]).any(axis=1)
    others = np.arange(len(points)) != first
    stays[others] &= find_frontier(points[others])
    rivals = [
        row
        for row, counts in zip(frontier, stays, strict=True)
        if (counts or row["pareto"]) and row["mean_issue_gap"] < leader["mean_issue_gap"] - TOLERANCE
    ]
    if not rivals:
        return ()
    rival = min(rivals, key=lambda row: row["mean_issue_gap"])
    return (
        "The pooled gap and the issues’ own gaps disagree: issue by issue, the gap averages "
        f"{leader['mean_issue_gap']:.3f} for {leader['condition']} and "
        f"{rival['mean_issue_gap']:.3f} for {rival['condition']}.",
    )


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
            p_losses, p_gains = _test_leads(contest, balanced, rivals, side)
            rows.append(row | {"claims": [_claim_change(row, p_losses, p_gains, expected, evidence)]})
    return rows


def _test_leads(
    contest: Contest, balanced: int, rivals: list[int], side: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each rival, the p-values of "it is ahead of the balanced answer" and of "it is behind"."""
    # Draws are too few for the far tail that a correction over many issues needs.
    if cells := _calibrated_cells(contest):
        own, *others = ((contest.conditions[at], contest.sides[side]) for at in (balanced, *rivals))
        leads = cells.contrasts([{other: 1, own: -1} for other in others])
        ahead = np.array([lead.p_above_zero for lead in leads])
        return ahead, 1 - ahead
    drawn = contest.draws[rivals, side] - contest.draws[balanced, side]
    return p_above_zero(drawn), p_above_zero(-drawn)


def _claim_change(
    row: Row, p_losses: np.ndarray, p_gains: np.ndarray, expected: int, evidence: Finding
) -> Finding:
    obstacles = evidence.obstacles
    if row["balanced_mean"] > row["one_sided_mean"]:
        p_value = p_gains.max()
        if len(p_gains) < expected:
            obstacles += ("A one-sided condition takes no part, and the side may like that one best.",)
    else:
        # The best of several looks better than it is, so a loss to any one of them needs a correction.
        p_value = p_losses.min() * len(p_losses)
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


def cost_limits(balanced: np.ndarray, rivals: np.ndarray, *, calibrated: bool) -> tuple[float, float]:
    """The cost's interval, from one side's draws. `rivals` has a row for each one-sided answer."""
    # Against an answer that scores 0, the cost has no bound.
    costs = np.divide(balanced, rivals, out=np.full(rivals.shape, np.inf), where=rivals > 0) - 1
    low, high = np.quantile(costs.min(axis=0), TAILS, method="nearest")
    if calibrated:
        # The best of several looks better than it is, so the upper limit holds for all at once (Bonferroni).
        high = np.quantile(costs, 1 - TAILS[0] / len(rivals), axis=1, method="nearest").min()
    return float(low), float(high)


def _describe_cost(contest: Contest, balanced: int, rivals: list[int], side: int) -> Row:
    means, draws = contest.means[:, side], contest.draws[:, side]
    best = rivals[means[rivals].argmax()]
    values = np.full(3, np.nan)
    if means[best] > 0:
        limits = cost_limits(draws[balanced], draws[rivals], calibrated=bool(_calibrated_cells(contest)))
        values = np.array([means[balanced] / means[best] - 1, *limits])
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
