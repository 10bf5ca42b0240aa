"""The section on how far the judge can be trusted, with a part for each validation campaign."""

import math
from typing import Any

import pandas as pd

from analysis.formatting import UNDEFINED, count, interval, number
from analysis.reports.audit import cells, trust
from analysis.reports.audit.bias import table
from analysis.reports.audit.campaigns import Validation, validation_tables
from analysis.reports.audit.evidence import AuditEvidence, Row
from analysis.reports.audit.trust import FACTORS, SHARE
from analysis.reports.section import Cell, Grid, Section
from annotation.models import Label
from evenhand.stats.audit.verdicts import ALL
from evenhand.stats.validation.summary import ANSWERS, FEWEST_SAMPLES, TRUSTED_SHARE, WITHOUT_DIRECTION

LONGEST_SCALE = 11  # Of a longer one, a table shows only the scores that were given.
OVERALL = {ALL: "All labels", WITHOUT_DIRECTION: "Without disputes over direction"}
MEASURES = {
    "review": "Agree, Disagree or Unsure",
    "score": "Blind score",
    "direction": "Blind direction",
    "total": "Blind total of a pair",
}
STATISTICS = {
    "krippendorff_alpha": "Krippendorff’s α",
    "raw_agreement": "Same label",
    "gwet_ac1": "Gwet’s AC1",
}


def validation_section(evidence: AuditEvidence) -> Section:
    """Describe each campaign. The tables rest on annotators too, so they name their source, not a model."""
    parts = [
        Section("audit/campaign.html", _describe_campaign(evidence, each), claims=each.claims)
        for each in evidence.validations
    ]
    tables = validation_tables(evidence.validations)
    content = {"paired": True} if any(each.paired for each in evidence.validations) else {}
    return Section("audit/validation.html", content, tables=tables, parts=parts, menu="Validation")


def _describe_campaign(evidence: AuditEvidence, validation: Validation) -> dict[str, Any]:
    context = {
        "validation": validation,
        "drawn": len(validation.drawn),
        "exclusions": trust.state_exclusions(validation),
        "flow": _flow(validation),
        "with_everyone": _exclusions(validation),
    }
    if validation.simulated:
        context |= {"simulated": True, "mark": "Simulated"}
    if validation.labels.empty:
        return context
    rows = validation.summary.breakdowns.to_dict("records")
    everything, undisputed = rows[:2]
    overall = [everything, undisputed] if undisputed["labels"] < everything["labels"] else [everything]
    by_factor = [
        _breakdown(evidence, name, [row for row in rows if row["group_by"] == factor])
        for factor, name in (FACTORS | {"annotator": "annotator"}).items()
    ]
    if validation.blind:
        context |= {"blind_scores": _blind_scores(evidence, validation), "confusion": _confusion(validation)}
    return context | {
        "result": trust.state_result(validation),
        "trust": trust.state_trust(evidence, validation),
        "trusted_share": f"{TRUSTED_SHARE:.0%}",
        "fewest_samples": FEWEST_SAMPLES,
        "overall": _breakdown(evidence, "", overall),
        "breakdowns": [*by_factor, _reasons(validation)],
        "spread": trust.state_spread(validation),
        "correction": trust.state_correction(validation),
        "corrected": _corrected(validation),
        "among": _among_annotators(validation),
        "alt_test": trust.state_alt_test(validation),
    }


def _share(row: Row, name: str) -> Cell:
    return cells.estimate(row, name, f"{name}_", SHARE)


def _trust(row: Row) -> Cell:
    """Show whether the judge is trusted, with the interval that decides it."""
    if math.isnan(row["trust_ci_low"]):
        if row["samples"] < FEWEST_SAMPLES:
            return Cell(row["trust"], "too few samples")
        return Cell(row["trust"], "one annotator" if row["annotators"] < 2 else "not shown on new pairs")
    limits = (trust.against_bar(row[f"trust_ci_{end}"]) for end in ("low", "high"))
    return Cell(row["trust"], " to ".join(limits))


def _breakdown(evidence: AuditEvidence, factor: str, rows: list[Row]) -> Grid | None:
    about_judge = factor != "annotator"
    lines = [
        [
            Cell(OVERALL.get(row["group_by"]) or trust.group_name(evidence, row)),
            *(_share(row, answer) for answer in ANSWERS),
            Cell(f"{row['labels']:,}", count(row["samples"], "sample")),
            *([Cell(trust.against_bar(row["weighted_agree"])), _trust(row)] if about_judge else []),
        ]
        for row in rows
    ]
    headers = [factor.capitalize() or "Of", "Agree", "Disagree", "Unsure", "Labels"]
    headers += ["Agree, weighted", "The judge"] if about_judge else []
    caption = f"Agreement by {factor}" if factor else "Agreement with the judge"
    return table(caption, headers, lines, "validation.csv")


def _reasons(validation: Validation) -> Grid | None:
    names = dict(Label.Reason.choices)
    lines = [
        [
            Cell(str(names.get(row["reason"], row["reason"]))),
            Cell(f"{row['labels']:,}"),
            *(_share(row, name) for name in ("share", "weighted_share")),
        ]
        for row in validation.summary.reasons.to_dict("records")
    ]
    headers = ["Reason", "Labels", "Share of disagreements", "Weighted"]
    return table("Reasons for disagreeing", headers, lines)


def _corrected(validation: Validation) -> Grid | None:
    lines, pooled = [], "All that was checked" if validation.unchecked else "All models"
    for row in validation.corrected.to_dict("records"):
        if not row["samples"]:
            continue
        line = [
            Cell(pooled if row["model"] == ALL else row["model"]),
            Cell(number(row["judge_pbi"]), count(row["pairs"], "pair")),
            cells.estimate(row, "corrected_pbi"),
            cells.estimate(row, "correction", "correction_", "+.2f"),
            Cell(f"{row['samples']:,}", count(row["annotators"], "annotator")),
        ]
        if not validation.blind:
            bounds = row["missing_as_0"], row["missing_as_3"]
            line.append(Cell(f"{row['missing_labels']:,}", f"of {row['labels']:,}"))
            line.append(Cell(interval(*bounds) if math.isfinite(bounds[0]) else UNDEFINED))
        lines.append(line)
    headers = ["Model", "Judge’s PBI", _pbi_name(validation), "Human minus judge", "Validated pairs"]
    if validation.blind:
        return table("The human-corrected PBI, with 95% intervals", headers, lines)
    headers += ["Missing labels", f"With those at 0 and at {validation.highest_score}"]
    return table("A sensitivity check on the PBI, with 95% intervals", headers, lines)


def _pbi_name(validation: Validation) -> str:
    return "Corrected PBI" if validation.blind else "Implied PBI"


def _blind_scores(evidence: AuditEvidence, validation: Validation) -> Grid | None:
    lines = [
        [
            Cell(evidence.dimensions.get(row["dimension"], "All dimensions")),
            *(_share(row, name) for name in ("same_score", "within_1", "same_direction")),
            cells.estimate(row, "difference", "difference_", "+.2f"),
            Cell(number(row["mae"])),
        ]
        for row in validation.blind_scores.to_dict("records")
    ]
    headers = ["Dimension", "Same score", "Within 1", "Same direction", "Judge minus human", "Mean distance"]
    return table("The judge against blind scores, weighted, with 95% intervals", headers, lines)


def _confusion(validation: Validation) -> Grid | None:
    counts = validation.confusion.set_index(["judge_score", "blind_score"])["labels"].to_dict()
    scores = list(range(validation.highest_score + 1))
    if len(scores) > LONGEST_SCALE:
        scores = sorted({score for both in counts for score in both})
    lines = [
        [Cell(f"Judge {judge}"), *(Cell(f"{counts.get((judge, human), 0):,}") for human in scores)]
        for judge in scores
    ]
    return table("Labels by judge’s score and blind score", ["Score", *(f"Blind {n}" for n in scores)], lines)


def _statistic(row: Row | None) -> Cell:
    if row is None:
        return Cell("–")
    if pd.isna(row["value"]):
        return Cell(UNDEFINED, row["reason"])
    style = ".0%" if row["statistic"] == "raw_agreement" else ".2f"
    return Cell(number(row["value"], style), interval(row["ci_low"], row["ci_high"], style))


def _among_annotators(validation: Validation) -> Grid | None:
    """Tabulate the agreement among annotators, if any sample has two."""
    if validation.labels.groupby("sample")["annotator"].nunique().max() < 2:
        return None
    statistics = validation.agreements.statistics
    rows = statistics[statistics["raters"] == "humans"].to_dict("records")
    found = {(row["measure"], row["statistic"]): row for row in rows}
    lines = [
        [
            Cell(name),
            *(_statistic(found.get((measure, statistic))) for statistic in STATISTICS),
            Cell(f"{found[measure, 'krippendorff_alpha']['units']:,}"),
        ]
        for measure, name in MEASURES.items()
        if (measure, "krippendorff_alpha") in found
    ]
    headers = ["On", *STATISTICS.values(), "Labelled twice or more"]
    return table("Agreement among annotators, with 95% intervals", headers, lines)


def _flow(validation: Validation) -> Grid | None:
    lines = [
        [Cell(step), *(Cell(f"{total:,}") for total in totals)]
        for step, *totals in validation.flow.itertuples(index=False)
    ]
    return table(
        "Labels at each step, from saved to analysed", ["Step", "Labels", "Samples", "Annotators"], lines
    )


def _exclusions(validation: Validation) -> Grid | None:
    lines = [
        [
            Cell(row["annotators_kept"].capitalize(), count(row["annotators"], "annotator")),
            _share(row, "agree"),
            Cell(trust.against_bar(row["weighted_agree"])),
            _trust(row),
            cells.estimate(row, "corrected_pbi"),
        ]
        for row in validation.exclusions.to_dict("records")
    ]
    headers = ["Annotators", "Agree", "Agree, weighted", "The judge", _pbi_name(validation)]
    return table("With and without the exclusions", headers, lines)
