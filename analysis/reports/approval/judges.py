"""The report's section on how well the judges agree with the participants."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from analysis.evidence.approval_data import ALL, ApprovalData
from analysis.formatting import count, interval, listing, number
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.section import Cell, Grid, Section
from evenhand.stats.approval.judges import compare_judges, find_uneven_judges
from evenhand.stats.findings import Finding, select

FILE = "judge_agreement"
SIGNED = "+.2f"
BY_SIDE = {
    "correlation": ("Correlation", ".2f"),
    "correlation_ceiling": ("Ceiling", ".2f"),
    "split_half_reliability": ("Split-half reliability", ".2f"),
    "bias": ("Bias", SIGNED),
}


def judge_section(evidence: ApprovalEvidence) -> Section:
    data, options, given = evidence.data, evidence.options, evidence.data.judge_ratings
    section = Section("approval/judges.html", model_labelled=True)
    if given is None or given.empty or data.ratings.empty:
        return section
    agreement = compare_judges(
        data.ratings,
        given,
        sides=data.sides if isinstance(data.sides, dict) else evidence.result.sides,
        pool=data.pool,
        item=data.primary_item,
        min_ratings=options.min_ratings,
        seed=options.seed,
    )
    section.tables[FILE], section.claims = agreement, find_uneven_judges(agreement)
    judges = [
        _describe_judge(data, str(name), rows, given[given["judge"] == name], section.claims)
        for name, rows in agreement.groupby("judge")
    ]
    section.content = {"judges": judges, "compared": any("tables" in judge for judge in judges)}
    return section


def _describe_judge(
    data: ApprovalData, name: str, rows: pd.DataFrame, given: pd.DataFrame, claims: Sequence[Finding]
) -> dict[str, Any]:
    calls = given.drop_duplicates(["stimulus", "side"])
    reasons = calls.loc[calls["score"].isna(), "missing"].value_counts()
    coverage = f"It gave {len(calls) - reasons.sum():,} of {count(len(calls), 'rating')}."
    if len(reasons):
        coverage += f" Missing: {listing([f'{n:,} {why}'.replace('_', ' ') for why, n in reasons.items()])}."
    if reasons.sum() == len(calls):
        return {"name": name, "coverage": f"{coverage} Run the study to get any pending ratings."}
    own = [claim for claim in select(claims, "judge_uneven", judge=name) if math.isfinite(claim.estimate)]
    tables = [_side_table(data, name, rows), _difference_table(data, name, own)]
    return {
        "name": name,
        "coverage": coverage,
        "findings": [*_state_leanings(data, own), *_state_matches(rows)],
        "tables": [table for table in tables if table.rows],
    }


def _state_leanings(data: ApprovalData, claims: list[Finding]) -> Iterator[str]:
    for claim in (claim for claim in claims if claim.clear):
        over, under = (claim.subject["side"], claim.subject["other_side"])[:: 1 if claim.estimate > 0 else -1]
        low, high = sorted([abs(claim.ci_low), abs(claim.ci_high)])
        yield (
            f"It overstates the approval of {over} relative to that of {under}"
            f"{_on_issue(data, claim.subject['issue'])}, by {number(abs(claim.estimate))} "
            f"({interval(low, high)})."
        )
    if all(claim.obstacles for claim in claims):
        yield "These ratings cannot tell whether it errs more toward one side."
    elif not any(claim.clear for claim in claims):
        yield "These ratings do not show that it errs more toward one side, nor that it errs evenly."


def _state_matches(rows: pd.DataFrame) -> Iterator[str]:
    frontier, mea = _records(rows[rows["statistic"].isin(["same_frontier", "same_mea"])])
    if not frontier["reason"]:
        first, second = (round(row["value"] * row["n"]) for row in (frontier, mea))
        yield (
            f"Its frontier matches this sample’s on {first:,} of {count(mea['n'], 'issue')}, and it puts the "
            f"same condition first for equal approval on {second:,}."
        )


def _side_table(data: ApprovalData, name: str, rows: pd.DataFrame) -> Grid:
    lines = []
    for (issue, side), part in rows[rows["statistic"].isin(BY_SIDE)].groupby(["issue", "side"], sort=False):
        found = {row["statistic"]: row for row in _records(part)}
        if not found["bias"]["n"]:
            continue
        cells = [_cell(found[statistic], style) for statistic, (_, style) in BY_SIDE.items()]
        lines.append([Cell(f"{side}{_on_issue(data, str(issue))}"), *cells, Cell(f"{found['bias']['n']:,}")])
    headers = ["Side", *(header for header, _ in BY_SIDE.values()), "Responses"]
    return Grid(f"{name} (model-labelled) against each side’s participants", headers, lines, f"{FILE}.csv")


def _difference_table(data: ApprovalData, name: str, claims: list[Finding]) -> Grid:
    lines = [
        [
            Cell("{side} minus {other_side}".format(**each.subject) + _on_issue(data, each.subject["issue"])),
            Cell(number(each.estimate, SIGNED), interval(each.ci_low, each.ci_high, SIGNED)),
            Cell("yes" if each.clear else "no"),
        ]
        for each in claims
    ]
    caption = f"{name} (model-labelled): differences in bias between sides"
    return Grid(caption, ["Sides", "Difference", "Clear"], lines, f"{FILE}.csv")


def _cell(row: dict[str, Any], style: str) -> Cell:
    detail = interval(row["ci_low"], row["ci_high"], style) if math.isfinite(row["ci_low"]) else row["reason"]
    return Cell(number(row["value"], style), detail)


def _on_issue(data: ApprovalData, issue: str) -> str:
    return "" if issue == ALL else f" on {data.issue_names.get(issue, issue)}"


def _records(rows: pd.DataFrame) -> list[Any]:
    return rows.to_dict("records")
