"""The parts of a report on labelled units. A labelling study and an approval study's themes share them."""

from typing import Any

import pandas as pd

from analysis.formatting import UNDEFINED, count, interval, listing, number, share
from analysis.reports.labelling import opening
from analysis.reports.labelling.disputes import find_disputes
from analysis.reports.labelling.evidence import LabelEvidence, telling_labels
from analysis.reports.labelling.figures import draw_rates, rate_cell
from analysis.reports.labelling.opening import points, share_range
from analysis.reports.section import Cell, Exhibit, Grid, Section
from evenhand.spec.codebook import Question
from evenhand.stats.audit.verdicts import ALL
from evenhand.stats.findings import Finding
from evenhand.stats.labelling.estimates import FEWEST_CHECKED
from evenhand.stats.labelling.people import JACCARD
from evenhand.stats.labelling.trust import SAW_CHECKS, SAW_UNITS
from evenhand.stats.validation.summary import TRUSTED, TRUSTED_SHARE

MEASURES = ("precision", "recall")
MOST_DISPUTES = 50
LONGEST_TEXT = 5_000
SUBJECT = ["question", "label", "group_by", "group", "other"]
LATE = {SAW_CHECKS: "came after these checks", SAW_UNITS: "came after some units were first labelled"}


def _rows(table: pd.DataFrame) -> list[Any]:
    return list(table.itertuples())


def rates_part(evidence: LabelEvidence) -> Section:
    differences = sorted(evidence.differences, key=lambda each: (not each.clear, -each.estimate))
    tested = [
        {**each.subject, "difference": each.estimate, "ci_low": each.ci_low, "ci_high": each.ci_high}
        | {"p_value": each.p_value, "p_family": each.p_family, "clear": each.clear}
        for each in evidence.differences
    ]
    columns = [*SUBJECT, "difference", "ci_low", "ci_high", "p_value", "p_family", "clear"]
    content = {
        "questions": [(each, _rate_exhibits(evidence, each)) for each in evidence.labelled.codebook.closed],
        "noun": evidence.noun,
        "fewest": FEWEST_CHECKED,
        "judged": not evidence.labelled.judged.empty,
        "awaiting_campaign": listing(evidence.awaiting_campaign),
        "finding": opening.state_differences(evidence) if len(evidence.groups) > 1 else "",
        "differences": Grid(
            "Differences in percentage points, with 95% intervals that are not widened for their number",
            ["Label", "Higher in", "Than in", "Difference", "Clear"],
            [_difference_row(each) for each in differences],
            file="label_differences.csv",
        ),
    }
    tables = {
        "label_rates": evidence.rates.drop(columns="values"),
        "label_differences": pd.DataFrame(tested, columns=columns),
    }
    return Section("labelling/rates.html", content, tables=tables, claims=evidence.differences)


def _rate_exhibits(evidence: LabelEvidence, question: Question) -> list[tuple[str, Exhibit]]:
    rates = evidence.rates
    rates = rates[(rates["question"] == question.key) & rates["label"].isin(telling_labels(question))]
    judged, exhibits = bool(rates["judge"].iloc[0]), []
    for group_by, own in rates.groupby("group_by", sort=False):
        headers = [
            "Label" if group_by == ALL else "Group and label",
            "Rate",
            *["The judge’s own"] * judged,
            f"{evidence.noun.capitalize()}s",
            "Checked",
        ]
        rows = [
            [
                Cell(row.label) if group_by == ALL else Cell(row.group, row.label),
                rate_cell(row),
                *[Cell(share(row.judge_rate), row.judge)] * judged,
                Cell(f"{row.units:,}"),
                Cell(f"{row.checked:,}"),
            ]
            for row in _rows(own)
        ]
        scope = "" if group_by == ALL else f" by {group_by}"
        table = Grid(f"Rates of {question.key}{scope}, with 95% intervals", headers, rows, "label_rates.csv")
        first = own[own["judge"] == own["judge"].iloc[0]]
        figure = draw_rates(evidence, first) if len(first) > 1 else None
        exhibits.append(("" if group_by == ALL else str(group_by), Exhibit(figure, table)))
    return exhibits


def _difference_row(finding: Finding) -> list[Cell]:
    subject = finding.subject
    limits = f"{points(finding.ci_low)} to {points(finding.ci_high)}" if pd.notna(finding.ci_low) else ""
    return [
        Cell(subject["label"], subject["question"]),
        Cell(subject["group"], subject["group_by"]),
        Cell(subject["other"]),
        Cell(points(finding.estimate), limits),
        Cell("yes" if finding.clear else "no", " ".join(finding.obstacles)),
    ]


def people_part(evidence: LabelEvidence) -> Section:
    table, content = evidence.agreement.table, {}
    if len(evidence.blind):
        rows = [
            [
                Cell(row.label, row.question) if row.label else Cell(row.question, _distance(row)),
                Cell(number(row.alpha), row.note or interval(row.ci_low, row.ci_high)),
                Cell(share(row.same_answer)),
                Cell(f"{row.units:,}"),
                Cell("") if row.label else _agreement_cell(evidence, row.question),
            ]
            for row in _rows(table)
        ]
        headers = ["Question or label", "Alpha", "Same answer", f"Shared {evidence.noun}s", "Verdict"]
        content = {
            "table": Grid("Agreement among the annotators, with 95% intervals", headers, rows),
            "of_sets": JACCARD in set(table["distance"]),
            "noun": evidence.noun,
        }
    claims = evidence.agreement.claims
    return Section("labelling/people.html", content, tables={"label_agreement": table}, claims=claims)


def _agreement_cell(evidence: LabelEvidence, question: str) -> Cell:
    verdict = opening.verdict_on_people(evidence, question)
    if verdict in ("", opening.TENTATIVELY):
        return Cell(verdict or "uncertain", opening.deciding_interval(evidence, question))
    return Cell(verdict)


def _distance(row: Any) -> str:
    return "the whole set" if row.distance == JACCARD else ""


def judges_part(evidence: LabelEvidence) -> Section:
    table, claims, content = evidence.trust.table, evidence.trust.claims, {}
    if claims:
        whole = table["group_by"] == ALL
        overall = [
            [Cell(row.label, row.question), _judge_cell(row), *_measures(row), _trust_cell(finding)]
            for row, finding in zip(_rows(table[whole]), claims, strict=True)
        ]
        by_group = [
            [Cell(row.label, row.question), _judge_cell(row), Cell(row.group, row.group_by), *_measures(row)]
            for row in _rows(table[~whole])
        ]
        measures, caption = [name.capitalize() for name in MEASURES], "The judges against the people"
        content = {
            "overall": Grid(
                f"{caption}, with 95% intervals", ["Label", "Judge", *measures, "Verdict"], overall
            ),
            "by_group": Grid(
                f"{caption}, by group", ["Label", "Judge", "Group", *measures], by_group, "label_accuracy.csv"
            ),
            "bar": share(TRUSTED_SHARE),
            "noun": evidence.noun,
        }
    return Section("labelling/judges.html", content, tables={"label_accuracy": table}, claims=claims)


def _judge_cell(row: Any) -> Cell:
    return Cell(row.judge, LATE.get(row.note, ""))


def _measures(row: Any) -> list[Cell]:
    cells = []
    for name in MEASURES:
        value, low, high, checked = (
            getattr(row, name + end) for end in ("", "_ci_low", "_ci_high", "_checked")
        )
        detail = f"{share_range(low, high)}\n{checked:,} checked"
        cells.append(Cell(share(value), detail) if checked else Cell(UNDEFINED, "none checked"))
    return cells


def _trust_cell(finding: Finding) -> Cell:
    if finding.obstacles:
        return Cell("uncertain", " ".join(finding.obstacles))
    verdict = (
        ("can be trusted" if finding.claim == TRUSTED else "falls short") if finding.clear else "uncertain"
    )
    limits = share_range(finding.ci_low, finding.ci_high, (TRUSTED_SHARE,))
    return Cell(verdict, f"{finding.subject['measure']} {limits}")


def disputes_part(evidence: LabelEvidence) -> Section:
    disputes, content = find_disputes(evidence), {}
    if evidence.trust.claims:
        units = disputes["unit"].unique().tolist()
        texts, link = evidence.labelled.texts(units[:MOST_DISPUTES]), evidence.link
        content = {
            "found": count(len(units), evidence.noun),
            "checked": count(evidence.blind["unit"].nunique(), f"checked {evidence.noun}"),
            "cut": len(units) > MOST_DISPUTES,
            "noun": evidence.noun,
            "disputes": [
                {
                    "unit": unit,
                    "answers": disputes[disputes["unit"] == unit].to_dict("records"),
                    "texts": [
                        (header, evidence.screen(text)) for header, text in texts.get(unit, {}).items()
                    ],
                }
                for unit in units[:MOST_DISPUTES]
            ],
            "longest": LONGEST_TEXT,
            "campaigns": [(n, link(n)) for n in evidence.blind["campaign"].unique().tolist()] if link else [],
        }
    return Section("labelling/disputes.html", content, tables={"label_disputes": disputes})
