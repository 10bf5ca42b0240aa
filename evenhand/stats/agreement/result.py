"""The whole analysis of a table of labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import InputError
from evenhand.stats.agreement.alt_test import AltTest, run_alt_test
from evenhand.stats.agreement.claims import assess_biases, assess_humans, assess_stand_ins
from evenhand.stats.agreement.estimates import Estimate, Estimator, Group
from evenhand.stats.agreement.labels import HUMANS, Labels, arrange_labels, human_consensus, nearest_labels
from evenhand.stats.agreement.pairs import choose_pairs
from evenhand.stats.agreement.patterns import Given
from evenhand.stats.findings import Finding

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
