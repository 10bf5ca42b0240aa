"""What an agreement report may say: how well humans agree, and which judge leans or may stand in."""

import math

import numpy as np
from scipy import stats

from evenhand.stats.agreement import alt_test
from evenhand.stats.agreement.alpha import Alpha
from evenhand.stats.agreement.labels import HUMANS, Labels, human_consensus
from evenhand.stats.agreement.patterns import NEGLIGIBLE, Patterns
from evenhand.stats.findings import ERROR_RATE, Finding, as_family

# Krippendorff's customary thresholds.
RELIABLE, TENTATIVE = 0.8, 0.667
FEW_UNITS = 30
ALPHA_REPLICATES = 400
AGREE_RELIABLY, AGREE_TENTATIVELY, AGREE_TOO_LITTLE = (
    "agree reliably",
    "agree tentatively",
    "agree too little",
)
STANDS_IN, SCORES_HIGHER, SCORES_LOWER = "stands in", "scores higher", "scores lower"


def assess_humans(labels: Labels, seed: int = 0) -> list[Finding]:
    """Alpha against each threshold, or nothing if alpha is undefined. One interval decides all three.

    A percentile interval shrinks to nothing where few labels happen to differ. So, as in Wilson's interval,
    the variance is taken at the value tested: it grows in proportion to the disagreement, 1 - alpha.
    """
    humans = labels.of_humans.with_at_least(2)
    if (units := len(humans.units)) < 2:
        return []
    patterns = Patterns(humans, labels.clusters)
    if len(patterns.values) < 2:
        return []
    statistic = Alpha(patterns, labels.level, labels.sets)
    alpha = float(statistic(patterns.units[None].astype(float))[0])
    independent = len(np.unique(_clusters(labels)[humans.units]))
    obstacles = _obstacles(units, independent)
    disagreement = max(0, 1 - alpha)
    growth = math.nan if obstacles else _variance_growth(statistic, alpha, independent, seed)
    pull = stats.t.isf(ERROR_RATE / 2, independent - 1) ** 2 * growth
    centre, reach = alpha - pull / 2, math.sqrt(pull * disagreement + pull**2 / 4)
    findings = []
    for claim, bar, side in [
        (AGREE_RELIABLY, RELIABLE, 1),
        (AGREE_TENTATIVELY, TENTATIVE, 1),
        (AGREE_TOO_LITTLE, TENTATIVE, -1),
    ]:
        beyond = side * (alpha - bar) / math.sqrt(growth * (1 - bar))
        p_value = float(np.minimum(1, 2 * stats.t.sf(beyond, independent - 1)))
        limits = float(np.maximum(-1, centre - reach)), float(np.minimum(1, centre + reach))
        finding = Finding(
            claim, {"raters": HUMANS}, alpha, *limits, p_value, f"{units:,} units", obstacles=obstacles
        )
        findings += as_family("the humans' alpha", [finding])
    return findings


def _variance_growth(statistic: Alpha, alpha: float, independent: int, seed: int) -> float:
    """Alpha's variance, divided by 1 - alpha."""
    patterns = statistic.patterns
    draws = [statistic(weights) for weights in patterns.resample(ALPHA_REPLICATES, seed)]
    variance = float(np.nanvar(np.concatenate(draws)))
    if variance > NEGLIGIBLE:
        return variance / (1 - alpha)
    # With no spread to go by, it is what one unit with unequal labels would take from alpha.
    totals = patterns.units @ patterns.counts
    return float(1 / (independent * (1 - ((totals / totals.sum()) ** 2).sum())))


def assess_stand_ins(labels: Labels, epsilon: float) -> list[Finding]:
    """One finding for each judge. Its estimate is the alternative annotator test's winning rate."""
    return as_family("every judge", (_stand_in(labels, judge, epsilon) for judge in labels.judges))


def _stand_in(labels: Labels, judge: str, epsilon: float) -> Finding:
    test = alt_test.run_alt_test(labels, judge, epsilon)
    p_value = math.nan
    if not test.reason:
        contests = alt_test.hold_contests(labels, judge)
        clusters = _clusters(labels)
        published = stats.false_discovery_control([each.p_below(epsilon) for each in contests], method="by")
        clustered = [_p_below(each.human_leads, clusters[each.units], epsilon) for each in contests]
        # The published rule controls false discoveries, not false passes. The second term does that: it is
        # Benjamini and Heller's test that at least `needed` of the hypotheses are false.
        needed = math.ceil(alt_test.PASSING_RATE * len(contests))
        conjunction = sorted(clustered)[needed - 1] * (len(contests) - needed + 1)
        p_value = min(1.0, float(max(sorted(published)[needed - 1], conjunction)))
    return Finding(
        STANDS_IN,
        {"judge": judge},
        test.winning_rate,
        math.nan,
        math.nan,
        p_value,
        covers=f"{test.units:,} units, with {test.humans_tested:,} of {len(labels.humans):,} humans tested",
        obstacles=(test.reason,) if test.reason else (),
    )


def _p_below(leads: np.ndarray, clusters: np.ndarray, epsilon: float) -> float:
    mean, error, independent = _mean(leads, clusters)
    if error > NEGLIGIBLE:
        return float(stats.t.cdf((mean - epsilon) / error, independent - 1))
    # Markov's bound on the chance that every cluster does this well, since a lead is at most 1.
    return ((1 - epsilon) / (1 - mean)) ** independent if mean < epsilon else 1.0


def assess_biases(labels: Labels) -> list[Finding]:
    """Each judge's mean difference from the humans' mean. Nominal labels have none."""
    if labels.level == "nominal" or not labels.judges:
        return []
    consensus, findings = human_consensus(labels), []
    for judge in labels.judges:
        differences = labels.column(judge) - consensus
        known = ~np.isnan(differences)
        if not known.any():
            continue
        mean, error, independent = _mean(differences[known], _clusters(labels)[known])
        obstacles = _obstacles(int(known.sum()), independent)
        if error > NEGLIGIBLE:
            p_value = float(2 * stats.t.sf(abs(mean) / error, independent - 1))
        else:  # The sign test stands in where the differences do not vary.
            p_value = 2 * 0.5**independent if abs(mean) > NEGLIGIBLE else 1.0
        reach = float(stats.t.isf(ERROR_RATE / 2, independent - 1) * error)
        findings.append(
            Finding(
                SCORES_HIGHER if mean > 0 else SCORES_LOWER,
                {"judge": judge},
                mean,
                mean - reach,
                mean + reach,
                math.nan if obstacles else p_value,
                covers=f"{known.sum():,} units",
                obstacles=obstacles,
            )
        )
    return as_family("every judge", findings)


def _clusters(labels: Labels) -> np.ndarray:
    return np.arange(labels.units) if labels.clusters is None else labels.clusters


def _obstacles(units: int, clusters: int) -> tuple[str, ...]:
    if units < FEW_UNITS:
        return (f"That needs {FEW_UNITS} units.",)
    return ("That needs two clusters.",) if clusters < 2 else ()


def _mean(values: np.ndarray, clusters: np.ndarray) -> tuple[float, float, int]:
    """The mean, its clustered standard error, and the number of clusters."""
    mean = float(values.mean())
    totals = np.bincount(np.unique(clusters, return_inverse=True)[1], values - mean)
    size = len(totals)
    return mean, math.sqrt((totals**2).sum() * size / max(1, size - 1)) / len(values), size
