"""Every statistic that suits a group of raters, with its interval or the reason why it is undefined."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from evenhand.stats.agreement import coefficients
from evenhand.stats.agreement.coefficients import Alpha, Given, Patterns

Statistic = Callable[[Patterns, np.ndarray], np.ndarray]

ALPHA = "krippendorff_alpha"
OF_CATEGORIES: dict[str, Statistic] = {
    "raw_agreement": coefficients.raw_agreement,
    "cohen_kappa": coefficients.cohen_kappa,
    "fleiss_kappa": coefficients.fleiss_kappa,
    "gwet_ac1": coefficients.gwet_ac1,
}
OF_NUMBERS: dict[str, Statistic] = {
    "cohen_kappa_linear": coefficients.linear_kappa,
    "cohen_kappa_quadratic": coefficients.quadratic_kappa,
    "pearson": coefficients.pearson,
    "spearman": coefficients.spearman,
    "mae": coefficients.mae,
    "signed_bias": coefficients.signed_bias,
    "icc_1_1": coefficients.icc_one_way,
}
OF_COMPLETE_UNITS: dict[str, Statistic] = {
    "icc_2_1": coefficients.icc_agreement,
    "icc_3_1": coefficients.icc_consistency,
}
FOR_TWO = {"cohen_kappa", "cohen_kappa_linear", "cohen_kappa_quadratic", "pearson", "spearman", "signed_bias"}
FOR_NAMED_RATERS = FOR_TWO | set(OF_COMPLETE_UNITS)
STATISTICS = OF_CATEGORIES | OF_NUMBERS | OF_COMPLETE_UNITS
ONE_LABEL = "Only one label is used, so agreement cannot be told from chance."
NO_VARIATION = "The labels do not vary enough from unit to unit: a rater may give one label throughout."


class Estimate(NamedTuple):
    statistic: str
    raters: str
    value: float
    ci_low: float
    ci_high: float
    units: int
    reason: str


@dataclass(frozen=True)
class Group:
    """Raters to compare. `categories` differs from `labels` where those hold means."""

    name: str
    labels: Given
    categories: Given
    absent: str = ""  # why the group cannot be compared at all


@dataclass(frozen=True)
class Estimator:
    level: str
    clusters: np.ndarray | None
    replicates: int
    seed: int
    sets: Sequence[frozenset] = ()
    anonymous: bool = False

    def estimate(self, group: Group) -> list[Estimate]:
        if self.level == "nominal":
            return self._on_units(group, group.labels, 2, [ALPHA, *OF_CATEGORIES])
        return [
            *self._on_units(group, group.labels, 2, [ALPHA, *OF_NUMBERS]),
            *self._on_units(group, group.labels, max(2, group.labels.raters), [*OF_COMPLETE_UNITS]),
            *self._on_units(group, group.categories, 2, [*OF_CATEGORIES]),
        ]

    def _on_units(self, group: Group, labels: Given, least: int, statistics: list[str]) -> list[Estimate]:
        """The statistics on the units that have at least `least` labels."""
        unsuited = FOR_NAMED_RATERS if self.anonymous else FOR_TWO if labels.raters > 2 else set()
        if not (statistics := [name for name in statistics if name not in unsuited]):
            return []
        labels = labels.with_at_least(least)
        units = len(labels.units)

        def undefined(name: str, reason: str) -> Estimate:
            return Estimate(name, group.name, math.nan, math.nan, math.nan, units, reason)

        if units < 2:
            shared = "two of these raters" if least == 2 else f"all {least} raters"
            reason = f"{'Only one' if units else 'No'} unit has labels from {shared}: too little overlap."
            return [undefined(name, group.absent or reason) for name in statistics]

        patterns = Patterns(labels, self.clusters)
        varied = len(patterns.values) > 1
        usable = {
            name: self._bind(name, patterns) for name in statistics if varied or name == "raw_agreement"
        }
        draws: dict[str, list[float]] = {name: [] for name in usable}
        for weights in patterns.resample(self.replicates, self.seed):
            for name, statistic in usable.items():
                draws[name] += statistic(weights).tolist()
        estimates = []
        for name in statistics:
            if name not in usable:
                estimates.append(undefined(name, ONE_LABEL))
            elif math.isnan(value := _observe(usable[name], patterns)):
                estimates.append(undefined(name, NO_VARIATION))
            else:
                low, high, reason = _interval(np.array(draws[name]))
                estimates.append(Estimate(name, group.name, value, low, high, units, reason))
        return estimates

    def _bind(self, name: str, patterns: Patterns) -> Callable[[np.ndarray], np.ndarray]:
        return (
            Alpha(patterns, self.level, self.sets) if name == ALPHA else partial(STATISTICS[name], patterns)
        )


def _observe(statistic: Callable[[np.ndarray], np.ndarray], patterns: Patterns) -> float:
    if isinstance(statistic, Alpha):
        return statistic.observe()
    return float(statistic(patterns.units[None].astype(float))[0])


def _interval(draws: np.ndarray) -> tuple[float, float, str]:
    defined = draws[~np.isnan(draws)]
    if not len(draws):
        return math.nan, math.nan, "No interval: all units are in one cluster."
    if len(defined) < len(draws) / 2:
        return math.nan, math.nan, "No interval: the statistic is undefined in most bootstrap replicates."
    low, high = np.quantile(defined, [0.025, 0.975])
    return float(low), float(high), ""
