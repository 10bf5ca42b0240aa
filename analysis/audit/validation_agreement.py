"""A campaign's labels as questions of agreement: among annotators, and between them and the judge."""

import math
from dataclasses import dataclass

import pandas as pd

from evenhand.stats.agreement import AgreementResult, analyze_agreement
from evenhand.stats.agreement.claims import STANDS_IN
from evenhand.stats.findings import Finding, as_family, select

REPLICATES = 500
EPSILON = 0.2
NOT_BLIND = "its annotators saw the verdict first, so their labels are not independent of the judge"


@dataclass(frozen=True)
class Agreements:
    statistics: pd.DataFrame  # agreement.csv, with the `measure` that was compared
    alt_test: pd.DataFrame
    claims: list[Finding]  # whether the judge may stand in for an annotator, if the campaign is blind


def measure_agreement(labels: pd.DataFrame, judge: str, *, blind: bool, looks: int) -> Agreements:
    labels = labels.assign(unit=labels.groupby(["sample", "dimension"]).ngroup())
    results = {"review": _analyze(labels, "nominal", "agreement")}
    if blind:
        # The test takes its units as independent, which one sample's dimensions are not.
        totals = labels.groupby(["sample", "annotator"], as_index=False)[["blind_score", "judge_score"]].sum()
        totals["unit"] = totals["sample"]
        results |= {
            "score": _analyze(labels, "ordinal", "blind_score", judge, "judge_score"),
            "direction": _analyze(labels, "nominal", "blind_lenient", judge, "judge_lenient"),
            "total": _analyze(totals, "interval", "blind_score", judge, "judge_score"),
        }
        claims = as_family("all labels", select(results["total"].claims, STANDS_IN), looks)
        alt_test = results["total"].alt_test.assign(clear=claims[0].clear)
    else:
        claims = []
        undefined = {"winning_rate": math.nan, "advantage_probability": math.nan, "passed": None}
        alt_test = pd.DataFrame([{"judge": judge, **undefined, "reason": NOT_BLIND, "clear": False}])
    tables = [result.agreement.assign(measure=measure) for measure, result in results.items()]
    return Agreements(pd.concat(tables, ignore_index=True), alt_test, claims)


def _analyze(labels: pd.DataFrame, level: str, human: str, judge: str = "", own: str = "") -> AgreementResult:
    """Compare the column `human` among annotators and, given a judge, with its column `own`."""
    rows = labels.assign(rater=labels["annotator"], label=labels[human], cluster=labels["sample"])
    if judge:
        once = rows.drop_duplicates("unit")
        rows = pd.concat([rows, once.assign(rater=judge, label=once[own])], ignore_index=True)
    return analyze_agreement(
        rows[["unit", "rater", "label", "cluster"]],
        level=level,
        judges=[judge] if judge else [],
        epsilon=EPSILON,
        replicates=REPLICATES,
    )
