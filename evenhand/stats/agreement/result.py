"""Analyze a table of labels, and decide what a report may say about its humans and judges."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from evenhand.errors import InputError
from evenhand.stats.agreement import alt_test
from evenhand.stats.agreement.alt_test import AltTest, run_alt_test
from evenhand.stats.agreement.coefficients import NEGLIGIBLE, Alpha, Given, Patterns
from evenhand.stats.agreement.estimates import Estimate, Estimator, Group
from evenhand.stats.agreement.labels import (
    HUMANS,
    Labels,
    arrange_labels,
    choose_pairs,
    human_consensus,
    nearest_labels,
)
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
SHOWN_LABELS = 8
# With more values than this, numbers are measurements, and most are given only once.
MOST_SCALE_POINTS = 11


@dataclass(frozen=True)
class AgreementResult:
    """The tables of an agreement analysis. `reason` says why a value or an interval is missing, or is empty.

    Attributes:
        agreement: statistic, raters, value, ci_low, ci_high, units, reason.
        alt_test: one row a judge: judge, winning_rate, advantage_probability, passed, epsilon,
            humans_tested, units, reason, and clear (whether the pass holds after allowing for the number
            of judges and for clusters).
        confusion: raters, first, second, count (the units that the first of the two raters labelled `first`
            and the second `second`).
        humans, judges: the raters' names.
        notes: warnings, as plain sentences.
        claims: the findings on how well the humans agree, and on whether each judge "stands in" for one, or
            "scores higher" or "scores lower".
    """

    agreement: pd.DataFrame
    alt_test: pd.DataFrame
    confusion: pd.DataFrame
    humans: list[str]
    judges: list[str]
    notes: list[str]
    claims: list[Finding]


def analyze_agreement(
    labels: pd.DataFrame,
    *,
    level: str = "nominal",
    judges: Sequence[str] = (),
    epsilon: float = 0.2,
    replicates: int = 1000,
    seed: int = 0,
    anonymous: bool = False,
) -> AgreementResult:
    """Compare the humans, each judge with the humans, and raters two by two.

    `labels` has the columns unit, rater and label, which may be missing. With a column `cluster`,
    the bootstrap draws whole clusters of units. Every rater that is not in `judges` is human.
    Nominal labels may be frozensets, for which alpha uses the Jaccard distance. `anonymous` says that
    `rater` only numbers each unit's labels, and leaves out whatever needs to know who gave them.

    >>> labels = pd.DataFrame({"unit": [*"12341234"], "rater": [*"aaaabbbb"], "label": [*"xxyyxxyx"]})
    >>> table = analyze_agreement(labels).agreement.set_index(["raters", "statistic"])
    >>> float(table.loc[("a|b", "cohen_kappa"), "value"])
    0.5
    """
    if not 0 <= epsilon < 1:
        raise InputError(
            f"Epsilon must be at least 0 and below 1, not {epsilon}. Usual values are 0.1 to 0.2."
        )
    if replicates < 1:
        raise InputError(f"The bootstrap needs one replicate or more, not {replicates}.")
    if anonymous and judges:
        raise InputError("A judge cannot be told from the humans where the raters are anonymous.")
    arranged = arrange_labels(labels, level, judges)
    estimator = Estimator(level, arranged.clusters, replicates, seed, arranged.sets, anonymous)
    pairs, notes = ([], []) if anonymous else choose_pairs(arranged)
    estimates, confusion = estimator.estimate(_among_humans(arranged)), []
    for group in _groups_of_two(arranged, pairs):
        estimates += estimator.estimate(group)
        confusion += _confusion(group, arranged)
    tests = [run_alt_test(arranged, judge, epsilon) for judge in arranged.judges]
    stand_ins = assess_stand_ins(arranged, epsilon)
    alt_test = pd.DataFrame(tests, columns=AltTest._fields).assign(clear=[each.clear for each in stand_ins])
    return AgreementResult(
        agreement=pd.DataFrame(estimates, columns=Estimate._fields),
        alt_test=alt_test.astype({"passed": "boolean", "clear": bool}),
        confusion=pd.DataFrame(confusion, columns=["raters", "first", "second", "count"]),
        humans=[] if anonymous else arranged.humans,
        judges=arranged.judges,
        notes=[*_note_judges_labels(arranged), *notes],
        claims=[*stand_ins, *assess_humans(arranged, seed), *assess_biases(arranged)],
    )


def _among_humans(labels: Labels) -> Group:
    humans = labels.of_humans
    absent = {0: "No human gave a label.", 1: "There is only one human rater."}.get(len(labels.humans), "")
    return Group(HUMANS, humans, humans, absent)


def _groups_of_two(labels: Labels, pairs: list[tuple[str, str]]) -> Iterator[Group]:
    consensus = human_consensus(labels)
    nearest = consensus if labels.level == "nominal" else nearest_labels(consensus, labels)
    for judge in labels.judges:
        verdicts = labels.column(judge)
        shared = (~np.isnan(verdicts[labels.of_humans.units])).sum()
        absent = "Fewer than two units are left without those on which the humans tie." if shared > 1 else ""
        yield Group(
            f"{judge}|{HUMANS}",
            Given.from_table(np.column_stack([verdicts, consensus])),
            Given.from_table(np.column_stack([verdicts, nearest])),
            absent if labels.humans else "No human gave a label.",
        )
    for pair in pairs:
        first, second = map(labels.of, pair)
        units, one, other = np.intersect1d(first.unit, second.unit, assume_unique=True, return_indices=True)
        both = Given.from_table(np.column_stack([first.number[one], second.number[other]]), units)
        yield Group("|".join(pair), both, both)


def _confusion(group: Group, labels: Labels) -> list[tuple[str, Any, Any, int]]:
    both = group.categories.with_at_least(2).number.reshape(-1, 2)
    cells, counts = np.unique(both, axis=0, return_counts=True)
    return [
        (group.name, labels.name(first), labels.name(second), int(count))
        for (first, second), count in zip(cells, counts, strict=True)
    ]


def _note_judges_labels(labels: Labels) -> Iterator[str]:
    used = np.unique(labels.of_humans.number)
    if not len(used) or labels.sets:
        return
    for judge in labels.judges:
        verdicts = pd.Series(labels.of(judge).number)
        if labels.level == "nominal" or len(used) <= MOST_SCALE_POINTS:
            own = verdicts[~verdicts.isin(used)]
        else:
            own = verdicts[~verdicts.between(used[0], used[-1])]
        counts = own.sort_values().value_counts()
        shown = [
            f"{str(labels.name(n))[:60]!r} ({times:,})" for n, times in counts.head(SHOWN_LABELS).items()
        ]
        if shown:
            more = f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else ""
            yield (
                f"{judge} uses labels that no human uses: {', '.join(shown)}{more}. "
                "If they are other spellings or failed replies, map them or declare them missing."
            )


def assess_humans(labels: Labels, seed: int = 0, error_rate: float = ERROR_RATE) -> list[Finding]:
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
    pull = scipy.stats.t.isf(error_rate / 2, independent - 1) ** 2 * growth
    centre, reach = alpha - pull / 2, math.sqrt(pull * disagreement + pull**2 / 4)
    findings = []
    for claim, bar, side in [
        (AGREE_RELIABLY, RELIABLE, 1),
        (AGREE_TENTATIVELY, TENTATIVE, 1),
        (AGREE_TOO_LITTLE, TENTATIVE, -1),
    ]:
        beyond = side * (alpha - bar) / math.sqrt(growth * (1 - bar))
        p_value = float(np.minimum(1, 2 * scipy.stats.t.sf(beyond, independent - 1)))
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
        published = scipy.stats.false_discovery_control(
            [each.p_below(epsilon) for each in contests], method="by"
        )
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
        return float(scipy.stats.t.cdf((mean - epsilon) / error, independent - 1))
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
            p_value = float(2 * scipy.stats.t.sf(abs(mean) / error, independent - 1))
        else:  # The sign test stands in where the differences do not vary.
            p_value = 2 * 0.5**independent if abs(mean) > NEGLIGIBLE else 1.0
        reach = float(scipy.stats.t.isf(ERROR_RATE / 2, independent - 1) * error)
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
