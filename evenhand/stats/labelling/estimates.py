"""The difference estimator for a share: the judge's share of all units, plus the people's difference."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from scipy import special

from evenhand.stats.findings import ERROR_RATE
from evenhand.stats.intervals import TOLERANCE, wilson_limit
from evenhand.stats.validation.sampling import Design, reach

FEWEST_CHECKED = 10
SMALLEST_P = 1e-12
NEARLY_NONE = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A share, or a difference between two, with each row's and each cluster's part in its error."""

    sample: "CheckedSample"
    value: float
    shares: np.ndarray  # each row's weight
    influence: np.ndarray  # by row
    judged: np.ndarray  # by cluster
    present: np.ndarray  # by cluster: whether it has a unit that counts
    # For the units that the judge gave the label, refused it or left out, three rows: their share of all
    # units (negative if subtracted), the people's rate among them, and the checks that this rate is worth.
    classes: np.ndarray
    lowest: float = 0.0

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Annotators and clusters that the two have in common cancel."""
        return Estimate(
            self.sample,
            self.value - other.value,
            (self.shares + other.shares) / 2,
            self.influence - other.influence,
            self.judged - other.judged,
            self.present | other.present,
            np.hstack([self.classes, other.classes * [[-1], [1], [1]]]),
            lowest=-1.0,
        )

    @cached_property
    def checked(self) -> int:
        return int(np.count_nonzero(np.bincount(self.sample.design.sample, self.shares)))

    @cached_property
    def annotators(self) -> int:
        return int(np.count_nonzero(np.bincount(self.sample.design.annotator, self.shares)))

    @cached_property
    def clusters(self) -> int:
        return int(np.count_nonzero(self.present))

    @property
    def obstacles(self) -> tuple[str, ...]:
        """Why no finding may rest on it."""
        needs = {
            f"That needs {FEWEST_CHECKED} checked units.": self.checked < FEWEST_CHECKED,
            "That needs two annotators.": self.annotators < 2,
            "That needs two clusters.": self.clusters < 2,
        }
        return tuple(need for need, unmet in needs.items() if unmet)

    def limits(self, error_rate: float = ERROR_RATE) -> tuple[float, float]:
        if self.clusters < 2:
            return math.nan, math.nan
        down, up = (self._reach(side, error_rate) for side in (-1, 1))
        return max(self.lowest, self.value - down), min(1.0, self.value + up)

    def p_value(self, tested: float) -> float:
        """The error rate at which the interval just reaches the value tested."""
        side, distance = (1 if tested > self.value else -1), abs(tested - self.value)

        def overshoot(log_p: float) -> float:
            return self._reach(side, math.exp(log_p)) - distance

        if overshoot(0) >= 0:
            return 1.0
        if overshoot(math.log(SMALLEST_P)) <= 0:
            return SMALLEST_P
        return math.exp(scipy.optimize.brentq(overshoot, math.log(SMALLEST_P), 0, xtol=1e-4))

    def _reach(self, side: int, error_rate: float) -> float:
        # A t-interval is too narrow where few labels differ, and has no width where none does.
        # Wilson's limits for each class, joined as Newcombe joins two, allow for the errors not yet seen.
        share, rate, worth = self.classes
        limit = wilson_limit(rate, worth, -side * np.sign(share) * special.ndtri(error_rate / 2))
        sampling, with_annotators, *others = self._variances
        before, after = (reach(part, error_rate=error_rate) for part in (sampling, with_annotators))
        annotators = math.sqrt(max(0, after**2 - before**2))
        return math.hypot(*(share * (limit - rate)), annotators, reach(*others, error_rate=error_rate))

    @cached_property
    def _variances(self) -> list[tuple[float, float]]:
        """Four variances, each with its degrees of freedom.

        They are that of sampling, the same with the annotators', the part of sampling that Wilson's limits
        leave out, and that of the clusters.
        """
        design, (share, rate, worth) = self.sample.design, self.classes
        sampling, annotators = design.variances(self.influence, self.shares)
        of_units, of_people = (
            max(1, _worth(each, self.shares) - 1) for each in (design.sample, design.annotator)
        )
        # Satterthwaite's. A t of its own would blow up a third of the intervals of two like annotators.
        part = annotators / max(sampling + annotators, TOLERANCE)
        pooled = 1 / (part**2 / of_people + (1 - part) ** 2 / of_units)
        binomial = float((share**2 * rate * (1 - rate) / worth)[worth > NEARLY_NONE].sum())
        clusters = design.cluster_variance(self.judged, self.sample.cluster_of_row, self.influence)
        of_clusters = max(1, self.clusters - 1)
        return [
            (sampling, of_units),
            (sampling + annotators, pooled),
            (max(0, sampling - binomial), of_units),
            (clusters * self.clusters / of_clusters, of_clusters),
        ]


class CheckedSample:
    """All units, and the rows in which annotators checked some of them.

    `clusters` gives each unit's cluster, by the unit. `checks` is as `pool_checks` gives it.
    """

    def __init__(self, clusters: pd.Series, checks: pd.DataFrame) -> None:
        self.design = Design(checks)
        self.cluster = pd.factorize(clusters)[0]
        self.unit_of_row = clusters.index.get_indexer(pd.Index(checks["sample"]))
        self.cluster_of_row = self.cluster[self.unit_of_row]
        self._clusters = int(self.cluster.max()) + 1

    def correct(self, judge: np.ndarray, human: np.ndarray, inside: np.ndarray) -> Estimate:
        """Estimate the people's rate among the units that are `inside`, of which some must be checked.

        `judge` is 1, 0 or NaN for each unit, and `human` is 1 or 0 for each row. Where the judge gave
        no label its mean stands in, so with no judge at all this is the people's weighted rate.
        """
        own, cluster = judge[inside], self.cluster[inside]
        judge_rate = float(np.nanmean(own)) if np.isfinite(own).any() else 0.0
        said, known = judge[self.unit_of_row], inside[self.unit_of_row]
        shares, difference = self.design.shares(known), human - np.nan_to_num(said, nan=judge_rate)
        correction = float(shares @ difference)
        classes = [
            self._class(float(units.mean()), shares * rows, human, assumed)
            for units, rows, assumed in [
                (own == 1, said == 1, 1.0),
                (own == 0, said == 0, 0.0),
                (np.isnan(own), np.isnan(said), judge_rate),
            ]
        ]
        return Estimate(
            self,
            min(1.0, max(0.0, judge_rate + correction)),
            shares,
            shares * (difference - correction),
            np.bincount(cluster, np.nan_to_num(own - judge_rate) / len(own), self._clusters),
            np.bincount(cluster, minlength=self._clusters) > 0,
            np.transpose(classes),
        )

    def share(self, holds: np.ndarray, among: np.ndarray) -> Estimate | None:
        """Estimate the weighted share of the rows `among` in which something holds, if there are any."""
        if not among.any():
            return None
        shares = self.design.shares(among)
        whole = self._class(1.0, shares, holds, math.nan)
        present = np.bincount(self.cluster_of_row, shares, self._clusters) > 0
        influence, judged = shares * (holds - whole[1]), np.zeros(self._clusters)
        return Estimate(self, whole[1], shares, influence, judged, present, np.transpose([whole]))

    def _class(self, share: float, weights: np.ndarray, human: np.ndarray, assumed: float) -> list[float]:
        if not weights.any():
            return [share, assumed, NEARLY_NONE]
        rate = min(1.0, float(weights @ human / weights.sum()))
        return [share, rate, _worth(self.design.sample, weights)]


def _worth(codes: np.ndarray, weights: np.ndarray) -> float:
    """The number of equally weighted members that these are worth (Kish's effective size)."""
    loads = np.bincount(codes, weights)
    return float(loads.sum() ** 2 / (loads**2).sum())
