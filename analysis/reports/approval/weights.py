"""The report's section on its weights, with the weighted and the unweighted results side by side."""

from typing import Any

import pandas as pd

from analysis.evidence.approval_data import ALL, Weighting
from analysis.formatting import count, interval, listing, number
from analysis.reports.approval.comparison import compare, issue_name
from analysis.reports.approval.differences import name_planned_findings
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.approval.opening import name_standing
from analysis.reports.section import Cell, Grid, Section
from evenhand.stats import ApprovalResult
from evenhand.stats.approval.sample import RARE, SMALLEST_GROUP

TEMPLATE = "approval/weights.html"
SUMMARY = ("participants", "left_out", "design_effect", "effective_size", "smallest", "largest", "trimmed")


def weights_section(evidence: ApprovalEvidence) -> Section:
    data, weighting = evidence.data, evidence.data.weighting
    if not weighting:
        return Section(TEMPLATE)
    weighted, plain = evidence.result, evidence.analyze(data.ratings.drop(columns="weight"))
    issues = [ALL] if ALL in weighted.sides else list(weighted.sides)
    standings = [
        [
            issue_name(data, issue),
            *(name_standing(compare(data, each, issue, data.primary_item)) for each in (weighted, plain)),
        ]
        for issue in issues
    ]
    found, found_plain = (name_planned_findings(data, each.claims) for each in (weighted, plain))
    standings += [[test, finding, found_plain[test]] for test, finding in found.items()]
    grids = [
        Grid(
            "The finding with and without the weights",
            ["Issue or planned test" if found else "Issue", "Weighted", "Unweighted"],
            [list(map(Cell, row)) for row in standings],
        ),
        _side_by_side(evidence, plain, issues),
    ]
    summary = {"column": weighting.column, "raked_on": "; ".join(weighting.raked)}
    tables = {
        "approval_unweighted": plain.approval,
        "frontier_unweighted": plain.frontier,
        "weights": pd.DataFrame([summary | {name: getattr(weighting, name) for name in SUMMARY}]),
    }
    if weighting.shares is not None:
        tables["weight_shares"] = _pool_rare_values(weighting.shares)
        grids.append(_share_table(tables["weight_shares"]))
    content = {
        "weighting": weighting,
        "tables": grids,
        "range": interval(weighting.smallest, weighting.largest),
    }
    return Section(TEMPLATE, content, tables=tables, warnings=_warnings(weighting))


def _warnings(weighting: Weighting) -> list[str]:
    warnings = []
    if total := weighting.left_out:
        warnings.append(f"The results leave out {count(total, 'participant')} whose weight is missing or 0.")
    if total := weighting.trimmed:
        warnings.append(f"Trimming {count(total, 'weight')} keeps the sample from meeting the given shares.")
    return warnings


def _side_by_side(evidence: ApprovalEvidence, plain: ApprovalResult, issues: list[str]) -> Grid:
    def measures(result: ApprovalResult) -> pd.DataFrame:
        gaps = result.frontier.rename(
            columns={"gap": "mean", "gap_ci_low": "ci_low", "gap_ci_high": "ci_high"}
        )
        rows = pd.concat(
            [
                result.approval.assign(measure="Approval by " + result.approval["side"]),
                gaps.assign(measure="Gap"),
            ]
        )
        rows = rows[rows["issue"].isin(issues) & (rows["item"] == evidence.data.primary_item)]
        return rows[["issue", "condition", "measure", "mean", "ci_low", "ci_high"]]

    both = measures(evidence.result).merge(
        measures(plain), on=["issue", "condition", "measure"], suffixes=("", "_plain")
    )
    pairs: list[Any] = list(both.sort_values(["issue", "condition"], kind="stable").itertuples())
    rows = [
        [
            Cell(row.condition, "" if row.issue == ALL else issue_name(evidence.data, row.issue)),
            Cell(row.measure),
            Cell(number(row.mean), interval(row.ci_low, row.ci_high)),
            Cell(number(row.mean_plain), interval(row.ci_low_plain, row.ci_high_plain)),
        ]
        for row in pairs
    ]
    caption = "Approval with and without the weights, with 95% intervals"
    files = listing(["approval.csv", "frontier.csv", "their unweighted versions"])
    return Grid(caption, ["Condition", "Measure", "Weighted", "Unweighted"], rows, files)


def _pool_rare_values(shares: pd.DataFrame) -> pd.DataFrame:
    values = shares["value"].mask(shares["participants"] < SMALLEST_GROUP, RARE)
    return shares.assign(value=values).groupby(["variable", "value"], sort=False).sum().reset_index()


def _share_table(shares: pd.DataFrame) -> Grid:
    rows = [
        [
            Cell(f"{row['variable']}: {row['value']}"),
            Cell(f"{row['participants']:,}"),
            *(Cell(f"{row[name]:.1%}") for name in ("unweighted", "target", "weighted")),
        ]
        for row in shares.to_dict("records")
    ]
    headers = ["Answer", "Participants", "Unweighted", "Target", "Weighted"]
    return Grid("The shares that were raked to, among those who answered", headers, rows, "weight_shares.csv")
