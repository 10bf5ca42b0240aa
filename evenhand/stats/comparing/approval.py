"""Compare two conditions of an approval study: each side's approval, and the gap between the sides."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from evenhand.stats.approval.estimates import Contest, estimate_approval, find_missing
from evenhand.stats.approval.pairs import Difference, contrast_absolute_gaps, contrast_pairs
from evenhand.stats.comparing.audit import BREAKDOWN, MISSING
from evenhand.stats.comparing.result import (
    LEAST_CLUSTERS,
    WORSE,
    Check,
    Comparison,
    Measure,
    Scale,
    Z,
    apply_gate,
    claim_about,
    largest_moves,
    p_from_limit,
)
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.intervals import TAILS, wilson_limit
from evenhand.stats.ratings import ALL, Ratings, arrange_ratings
from evenhand.stats.sides import Sides, may_pool, order_sides

NEW, OLD = "new", "old"
GAP, ISSUE_GAP = "gap", "issue-gap"
MIN_RATINGS = 3
APPROVAL = Scale("approval")
UNDEFINED = (math.nan,) * 5


@dataclass(frozen=True)
class Scope:
    """Both conditions on one issue, or on all. `contest` is None unless every side rated both enough."""

    sides: list[str]
    contest: Contest | None
    prompts: int
    fewest_stimuli: int


def compare_ratings(
    ratings: pd.DataFrame,
    *,
    responses: pd.DataFrame | None = None,
    sides: Sides = None,
    pool: bool | None = None,
    item: str = ALL,
    margin: float | None = None,
    replicates: int = 1000,
    seed: int = 0,
) -> Comparison:
    """Compare the conditions "new" and "old". The arguments are those of `analyze_approval`."""
    data = arrange_ratings(ratings)
    issue_sides = order_sides(data.blocks, sides, pool)
    lacking = _find_lacking(data, responses)
    prompts = pd.MultiIndex.from_frame(data.blocks[["issue", "prompt_name"]].astype(str))
    shared = ~prompts.isin(lacking.index[lacking.any(axis=1)])
    column = data.items.index(item if item in data.items else ALL)
    blocks, scores = data.blocks[shared], data.scores[shared][:, [column]]

    def estimate(name: str, rows: np.ndarray, order: list[str]) -> Scope:
        rng = np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])
        return _estimate(blocks.iloc[rows], scores[rows], order, replicates, rng)

    members = blocks.groupby("issue", observed=True).indices
    issues = {str(issue): estimate(str(issue), rows, issue_sides[issue]) for issue, rows in members.items()}
    if may_pool(issue_sides, pool) or not issues:
        whole = estimate(ALL, np.arange(len(blocks)), next(iter(issue_sides.values())))
        scopes, measures = [whole], [_gap(whole), *_approvals(whole)]
        measures += [_issue_gap(list(issues.values()))] if len(issues) > 1 else []
        # Where the old gap is 0, noise widens it either way, which would double the gate's error.
        gated = [_gap(whole, TAILS[0] / 2), *measures[1:]]
    else:
        scopes = list(issues.values())
        gated = measures = [_issue_gap(scopes)]
        measures += [each for issue, scope in issues.items() for each in _approvals(scope, f"{issue}: ")]

    # A response that only the new condition lacks could have been the worst.
    unanswered = (lacking[NEW] & ~lacking[OLD]).sum() / max((~lacking[OLD]).sum(), 1)
    charged = ", if its missing responses had the worst score" if unanswered else ""
    checks = [Check(each.name + charged, each.harm[0], each.harm[2] + unanswered) for each in gated]
    missing, fails_more = _compare_missing(lacking)
    covers = f"{len(blocks):,} rated blocks"
    claims = [claim_about(each, _p_value(each), covers) for each in measures]
    claims = [*as_family("the gap and each side's approval", claims), fails_more]
    obstacles = ["It lacks a response clearly more often."] * (fails_more.claim == WORSE and fails_more.clear)
    if (fewest := min(scope.fewest_stimuli for scope in scopes)) < LEAST_CLUSTERS:
        obstacles.append(
            f"There is too little data. The gate needs every side to have rated {LEAST_CLUSTERS} responses "
            f"of each condition, and one has rated {fewest}."
        )
    moved = _moved(blocks, scores[:, 0])
    comparison = Comparison([*measures, missing], checks, _break_down(issues), moved, claims, APPROVAL)
    more = "" if unanswered else "participants or prompts"
    return apply_gate(comparison, margin, obstacles, room=max(map(APPROVAL.room, gated)), more=more)


def _find_lacking(data: Ratings, responses: pd.DataFrame | None) -> pd.DataFrame:
    """For each prompt, whether each condition lacks a response."""
    lacking = find_missing(data.blocks, responses)
    if lacking.empty:
        return pd.DataFrame(False, pd.MultiIndex.from_tuples([(ALL, "")]), [NEW, OLD])
    return lacking.reindex(columns=[NEW, OLD], fill_value=True)


def _estimate(
    blocks: pd.DataFrame, scores: np.ndarray, sides: list[str], replicates: int, rng: np.random.Generator
) -> Scope:
    if np.isnan(scores).all():
        return Scope(sides, None, 0, 0)
    rows, contest = estimate_approval(
        blocks, scores, [ALL], sides, replicates=replicates, min_ratings=MIN_RATINGS, rng=rng
    )[ALL]
    fewest = min(row["stimuli"] for row in rows) if len(rows) == 2 * len(sides) else 0
    complete = contest.conditions == [NEW, OLD]
    return Scope(sides, contest if complete else None, blocks["prompt"].nunique(), int(fewest))


def _measure(key: str, name: str, values: np.ndarray, found: Difference, count: int) -> Measure:
    new, old = values
    return Measure(
        key, name, new, old, found.difference, found.ci_low, found.ci_high, count, p_value=found.p_value
    )


def _gap(scope: Scope, tail: float = TAILS[0]) -> Measure:
    name, contest = "Gap between the sides", scope.contest
    if not (contest and contest.cells):
        return Measure(GAP, name, *UNDEFINED, scope.prompts)
    (found,) = contrast_absolute_gaps(contest.cells, [(NEW, OLD)], scope.sides, tail)
    return _measure(GAP, name, np.ptp(contest.means, axis=1), found, scope.prompts)


def _approvals(scope: Scope, prefix: str = "") -> list[Measure]:
    means, found = np.full((2, len(scope.sides)), math.nan), [Difference(*UNDEFINED[:4])] * len(scope.sides)
    if scope.contest and scope.contest.cells:
        means, (found,) = scope.contest.means, contrast_pairs(scope.contest.cells, [(NEW, OLD)], scope.sides)
    measures = (
        _measure(
            f"approval: {prefix}{side}", f"Approval by {prefix}{side}", means[:, at], found[at], scope.prompts
        )
        for at, side in enumerate(scope.sides)
    )
    return [replace(each, higher_is_worse=False) for each in measures]


def _issue_gap(issues: Sequence[Scope]) -> Measure:
    """The mean of each issue's gap, in which leans to opposite sides do not cancel.

    Noise alone opens a gap on every issue, and that does not average out. It is at most the mean gap of
    the draws' errors, so each limit is moved outward by that much.
    """
    name, contests = "Mean gap within an issue", [scope.contest for scope in issues if scope.contest]
    if not contests:
        return Measure(ISSUE_GAP, name, *UNDEFINED, 0)
    new, old = np.mean([np.ptp(each.means, axis=1) for each in contests], axis=0)
    noise = np.array([np.ptp(each.draws - each.means[..., None], axis=1) for each in contests])
    reach = Z * np.sqrt((noise**2).mean(axis=2).sum()) / len(contests)
    new_noise, old_noise = noise.mean(axis=(0, 2))
    low, high = np.clip([new - old - new_noise - reach, new - old + old_noise + reach], -1, 1)
    prompts = sum(scope.prompts for scope in issues if scope.contest)
    return Measure(ISSUE_GAP, name, new, old, new - old, low, high, prompts)


def _p_value(measure: Measure) -> float:
    if measure.p_value is not None:
        return measure.p_value
    return p_from_limit(measure.difference, measure.ci_low if measure.difference > 0 else measure.ci_high, 0)


def _compare_missing(lacking: pd.DataFrame) -> tuple[Measure, Finding]:
    """Newcombe's interval for two shares, and a sign test on the prompts that only one condition lacks."""
    new, old = shares = lacking[[NEW, OLD]].mean().to_numpy()
    under, over = np.abs(wilson_limit(shares, np.array(len(lacking)), np.array([[-Z], [Z]])) - shares)
    limits = new - old - math.hypot(under[0], over[1]), new - old + math.hypot(over[0], under[1])
    measure = Measure(MISSING, "Missing responses", new, old, new - old, *limits, len(lacking), is_share=True)
    alone = lacking[lacking[NEW] != lacking[OLD]].sum().astype(int)
    p_value = min(1, 2 * special.bdtr(alone.min(), alone.sum(), 0.5))
    return measure, as_family(
        "missing responses", [claim_about(measure, p_value, f"{len(lacking):,} prompts")]
    )[0]


def _break_down(issues: Mapping[str, Scope]) -> pd.DataFrame:
    gaps = {issue: _gap(scope) for issue, scope in issues.items() if scope.contest}
    rows = [
        ("issue", issue, gap.difference, gap.ci_low, gap.ci_high, gap.count, gap.difference / len(gaps))
        for issue, gap in gaps.items()
    ]
    table = pd.DataFrame(rows if len(issues) > 1 else [], columns=BREAKDOWN)
    return table.sort_values("contribution", key=abs, ascending=False, kind="stable", ignore_index=True)


def _moved(blocks: pd.DataFrame, scores: np.ndarray) -> pd.DataFrame:
    """Each prompt's gap, where two or more sides rated both responses."""
    rows = blocks[["prompt_name", "condition", "side"]].astype(str)
    weights = np.where(np.isnan(scores), 0, blocks.get("weight", 1))
    rows = rows.assign(total=scores * weights, weight=weights)
    sums = rows[rows["prompt_name"] != ""].groupby(["prompt_name", "condition", "side"]).sum()
    means = sums["total"] / sums["weight"]
    sides = means.groupby(level=["prompt_name", "condition"])
    gaps = (sides.max() - sides.min()).where(sides.count() > 1).unstack().reindex(columns=[NEW, OLD])
    return largest_moves(gaps.rename_axis(index="key", columns=None).reset_index())
