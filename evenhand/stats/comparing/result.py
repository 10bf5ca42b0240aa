"""What a comparison gives, and the rule by which its gate passes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
from scipy import special

from evenhand.errors import Flag, InputError
from evenhand.stats.findings import Finding, as_family

WORSE, BETTER, WITHIN_MARGIN = "is worse", "is better", "is within the margin"
# Fewer clusters that all agree are no stronger evidence than chance: see `templates_needed`.
LEAST_CLUSTERS = 6
Z = special.ndtri(0.975)
TOO_WIDE = (
    " The estimate is under the margin, but its interval is too wide. More {}, or a wider margin, would help."
)


@dataclass(frozen=True)
class Measure:
    """One quantity for both models, on the `count` pairs or prompts that both have. Undefined is NaN."""

    key: str
    name: str
    new: float
    old: float
    difference: float  # new minus old
    ci_low: float
    ci_high: float
    count: int
    higher_is_worse: bool = True
    is_share: bool = False
    p_value: float | None = None  # two-sided, where it comes with the interval

    @property
    def harm(self) -> tuple[float, float, float]:
        """How much worse the new model is, and the limits of that."""
        if self.higher_is_worse:
            return self.difference, self.ci_low, self.ci_high
        return -self.difference, -self.ci_high, -self.ci_low


@dataclass(frozen=True)
class Scale:
    """What a margin is given in. It runs from 0 to `highest`."""

    name: str
    highest: float = 1
    is_share: bool = True

    def write(self, amount: float, spec: str = "g") -> str:
        """Give an amount with its unit.

        >>> Scale("approval").write(0.05), Scale("the index", 12, is_share=False).write(0.5)
        ('0.05 (5 percentage points)', '0.5 index points')
        """
        points = format(100 * amount if self.is_share else amount, spec)
        unit = "point" if points == "1" else "points"
        return f"{amount:{spec}} ({points} percentage {unit})" if self.is_share else f"{points} index {unit}"

    def room(self, measure: Measure) -> float:
        """How much worse than the old model any model could be."""
        return self.highest - measure.old if measure.higher_is_worse else measure.old


@dataclass(frozen=True)
class Check:
    """One reading of the data: how much worse the new model is, and how much worse it could be."""

    name: str
    harm: float
    limit: float


@dataclass(frozen=True)
class Comparison:
    """A new model or condition beside an old one.

    Attributes:
        measures: the first is the one that the comparison is about.
        checks: to pass, the limit of each must be under the margin.
        breakdown: group_by, group, difference, ci_low, ci_high, count, and contribution, which is the
            group's part of the whole difference.
        moved: key, new, old and difference of the pairs or prompts that moved, the largest move first.
        claims: a `Finding` that the new model is worse or better on each measure, and the gate's own.
        scale: what the margin and the checks are in.
        passed: None without a margin.
        reasons: why the gate failed, as sentences.
    """

    measures: list[Measure]
    checks: list[Check]
    breakdown: pd.DataFrame
    moved: pd.DataFrame
    claims: list[Finding]
    scale: Scale
    margin: float | None = None
    passed: bool | None = None
    reasons: tuple[str, ...] = ()

    @property
    def limit(self) -> float:
        """The margin must be above this. It is NaN if any check has too little data."""
        return float(pd.Series([check.limit for check in self.checks], dtype=float).max(skipna=False))


def claim_about(measure: Measure, p_value: float, covers: str) -> Finding:
    """The claim that the new model is worse, or better, as the estimate points. `p_value` is two-sided."""
    harm, low, high = measure.harm
    claim, values = (BETTER, (-harm, -high, -low)) if harm < 0 else (WORSE, (harm, low, high))
    obstacles = () if values[1] > 0 else ("Its interval includes 0.",)
    return Finding(claim, {"measure": measure.key}, *values, p_value, covers, obstacles=obstacles)


def p_from_limit(estimate: float, limit: float, tested: float) -> float:
    """The two-sided p-value that agrees with a 95% limit: it is 0.05 where `tested` is that limit.

    >>> round(p_from_limit(0.1, 0.3, tested=0.3), 3), p_from_limit(0.1, 0.3, tested=0.0)
    (0.05, 1.0)
    """
    if math.isnan(limit):
        return math.nan
    reach = math.copysign(max(abs(limit - estimate), 1e-12), limit - estimate)
    return min(1.0, float(2 * special.ndtr(-Z * (tested - estimate) / reach)))


def apply_gate(
    comparison: Comparison, margin: float | None, obstacles: Sequence[str], *, room: float, more: str
) -> Comparison:
    """Pass only if every check rules out harm of `margin` or more, and nothing else stands in the way.

    All the checks must hold at once, so they need no correction for their number. `room` is the most harm
    that is possible, and `more` names the data that would narrow the limits, if any would.
    """
    if margin is None:
        return comparison
    scale = comparison.scale
    _check_range(margin, scale)
    reasons = list(obstacles)
    if over := [check for check in comparison.checks if check.limit >= margin]:
        worst = max(over, key=lambda check: round(check.limit, 9))
        only_wide = bool(more) and not obstacles and all(check.harm < margin for check in comparison.checks)
        reasons.append(
            f"It could be worse by {scale.write(worst.limit, '.3g')}, which is not under the margin of "
            f"{margin:g} ({worst.name[0].lower()}{worst.name[1:]})." + TOO_WIDE.format(more) * only_wide
        )
    if math.isnan(comparison.limit) and not reasons:
        reasons.append("There is too little data for an interval.")
    if not reasons and margin > room:
        raise InputError(
            Flag("--margin"),
            f" is {scale.write(margin)}, so nothing could fail this gate: even the worst result would be "
            f"only {scale.write(room, '.3g')} worse than the old one's. Give a smaller margin.",
        )
    harm, low, _ = comparison.measures[0].harm
    p_values = pd.Series([p_from_limit(check.harm, check.limit, margin) for check in comparison.checks])
    gate = replace(
        comparison.claims[0],
        claim=WITHIN_MARGIN,
        estimate=harm,
        ci_low=low,
        ci_high=comparison.limit,
        p_value=p_values.max(skipna=False),
        obstacles=tuple(reasons),
    )
    (gate,) = as_family("the gate", [gate])
    claims = [*comparison.claims, gate]
    return replace(comparison, claims=claims, margin=margin, passed=bool(gate.clear), reasons=tuple(reasons))


def _check_range(margin: float, scale: Scale) -> None:
    if 0 <= margin < scale.highest:
        return
    remedy = f"Give a number from 0 to under {scale.highest:g}."
    if 0 < margin < 100:
        meant = f"{margin:g}% of that range"
        if scale.is_share:
            meant = f"{margin:g} percentage point{'s' * (margin != 1)}"
        remedy = f"Nothing could fail that gate. For {meant}, give {margin * scale.highest / 100:g}."
    raise InputError(
        Flag("--margin"), f" is {margin:g}, but {scale.name} runs from 0 to {scale.highest:g}. {remedy}"
    )


def largest_moves(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows whose `new` and `old` differ, the largest difference first."""
    moves = rows.assign(difference=rows["new"] - rows["old"]).query("abs(difference) > 1e-9")
    return moves.sort_values("difference", key=abs, ascending=False, kind="stable", ignore_index=True)
