"""The sections on differences between two conditions: the planned ones, which lead, and all of them."""

import math
from collections.abc import Sequence
from typing import Any

from analysis.evidence.approval_data import ALL, ApprovalData
from analysis.formatting import count, interval, number
from analysis.reports.approval.comparison import issue_name
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.section import Cell, Exhibit, Grid, Opening, Section
from analysis.reports.votes.evidence import VotesEvidence
from evenhand.stats.approval.differences import DIFFERENCE, TOO_MANY
from evenhand.stats.approval.pairs import ABSOLUTE_GAP, APPROVAL, GAP
from evenhand.stats.findings import Finding, select
from evenhand.stats.votes.planned import STRENGTH

MOST_SENTENCES = 4
DIRECTIONS = {
    APPROVAL: ("less approval", "more approval"),
    ABSOLUTE_GAP: ("a smaller gap", "a larger gap"),
    STRENGTH: ("a lower strength", "a higher strength"),
}


def planned_section(evidence: ApprovalEvidence | VotesEvidence) -> Section:
    data, result = evidence.data, evidence.result
    section = Section("approval/planned.html")
    if not (claims := select(result.claims, DIFFERENCE)):
        return section
    order = {pair: at for at, pair in enumerate(data.planned)}
    claims.sort(key=lambda claim: order[_pair(claim)])
    on_votes = isinstance(evidence, VotesEvidence)
    if on_votes:
        section.tables["strength_differences"] = result.differences
    rows = [
        [
            Cell(" − ".join(_pair(claim)), _name_measure(data, claim)),
            _difference_cell(claim.estimate, claim.ci_low, claim.ci_high),
            Cell(_p_value(claim.p_family)),
            _finding_cell(claim),
        ]
        for claim in claims
    ]
    pools = ALL in result.sides and len(result.sides) > 2
    caption = f"Planned comparisons{_weighted(data)}, with 95% intervals{' on these issues' * pools}"
    headers = ["Comparison", "Difference", "Holm’s p", "Finding"]
    file = "strength_differences.csv" if on_votes else "differences.csv"
    section.exhibits["planned"] = Exhibit(None, Grid(caption, headers, rows, file))
    section.content = {
        "opening": _state_opening(data, claims),
        "status": data.plan_status,
        "measure": evidence.shown.measure.description if isinstance(evidence, ApprovalEvidence) else "",
        "on_votes": on_votes,
        "is_changed": _list_clear(claims) != _list_clear(select(evidence.unfiltered.claims, DIFFERENCE)),
    }
    if section.content["is_changed"]:
        section.caveats = ["Without the exclusions, the findings of the planned comparisons change."]
    return section


def name_planned_findings(data: ApprovalData, claims: Sequence[Finding]) -> dict[str, str]:
    """What each planned test found, by the test's name."""
    planned = select(claims, DIFFERENCE)
    return {
        f"{' − '.join(_pair(claim))}: {_name_measure(data, claim)}": _finding_cell(claim).text
        for claim in planned
    }


def _weighted(data: ApprovalData) -> str:
    return " (weighted)" if data.weighting else ""


def _pair(claim: Finding) -> tuple[str, str]:
    return claim.subject["condition"], claim.subject["other"]


def _list_clear(claims: Sequence[Finding]) -> set[tuple[Any, ...]]:
    return {(*claim.subject.values(), claim.estimate > 0) for claim in claims if claim.clear}


def _state_opening(data: ApprovalData, claims: Sequence[Finding]) -> Opening:
    clear = [claim for claim in claims if claim.clear]
    differing, tests = len(set(map(_pair, clear))), claims[0].family.size
    if not tests:
        return Opening("The planned comparisons cannot be tested yet", " ".join(claims[0].obstacles))
    if len(data.planned) > 1:
        headline = f"A clear difference in {differing or 'none'} of {len(data.planned):,} planned comparisons"
    else:
        headline = f"{'A' if clear else 'No'} clear difference between {' and '.join(data.planned[0])}"
    detail = [_state_difference(data, claim) for claim in clear[:MOST_SENTENCES]]
    if len(clear) > MOST_SENTENCES:
        detail.append(f"The table has {count(len(clear) - MOST_SENTENCES, 'more clear difference')}.")
    sureness = (
        f"A difference is clear if its p-value is 0.05 or less after Holm’s correction over "
        f"{count(tests, 'planned test')}. The intervals are not corrected. "
        "No clear difference does not mean that there is none."
    )
    left_out = list(dict.fromkeys(sentence for claim in claims for sentence in claim.left_out))
    left_out.append("The results hold only for prompts and people like these, on the issues in the study.")
    return Opening(headline, " ".join(detail), sureness, " ".join(left_out))


def _direction(claim: Finding) -> str:
    return DIRECTIONS[claim.subject["measure"]][int(claim.estimate > 0)]


def _state_difference(data: ApprovalData, claim: Finding) -> str:
    (condition, other), issue, side = _pair(claim), claim.subject["issue"], claim.subject["side"]
    whose = {
        APPROVAL: f" from the side “{side}”",
        ABSOLUTE_GAP: " between the sides",
        STRENGTH: " in everyone’s votes" if side == ALL else f" with the side “{side}”",
    }[claim.subject["measure"]]
    where = "" if issue == ALL else f" on {issue_name(data, issue)}"
    size = number(abs(claim.estimate), ".3f")
    return f"{condition} has {_direction(claim)}{whose} than {other}{where}, by {size}."


def _name_measure(data: ApprovalData, claim: Finding) -> str:
    issue, side = claim.subject["issue"], claim.subject["side"]
    name = {
        APPROVAL: f"Approval by {side}",
        ABSOLUTE_GAP: "Absolute gap (highest side − lowest)",
        STRENGTH: f"Strength with {'everyone' if side == ALL else side}",
    }[claim.subject["measure"]]
    return name if issue == ALL else f"{name}, on {issue_name(data, issue)}"


def _finding_cell(claim: Finding) -> Cell:
    if claim.clear:
        return Cell(_direction(claim).capitalize())
    return Cell(
        "Not tested" if math.isnan(claim.p_value) else "No clear difference", " ".join(claim.obstacles)
    )


def _difference_cell(difference: float, low: float, high: float, mark: str = "") -> Cell:
    if math.isnan(difference):
        return Cell("not tested")
    return Cell(number(difference, "+z.3f") + mark, interval(low, high, "+z.3f"))


def _p_value(value: float) -> str:
    if math.isnan(value):
        return ""
    # Rounded up, so that a value just over the threshold does not look as if it met it.
    return "<0.001" if value < 0.001 else number(math.ceil(round(value * 1000, 9)) / 1000, ".3f")


def differences_section(evidence: ApprovalEvidence) -> Section:
    data, result = evidence.data, evidence.result
    table = result.differences
    section = Section(
        "approval/differences.html", tables={"differences": table}, weighted=bool(data.weighting)
    )
    is_pooled = ALL in result.sides
    shown = table[(table["item"] == data.primary_item) & ((table["issue"] == ALL) == is_pooled)]
    shown = shown.dropna(subset="difference")
    for issue, rows in shown.groupby("issue", sort=False):
        grid = _pairs_table(
            issue_name(data, str(issue)) + _weighted(data), list(rows.itertuples()), result.sides[str(issue)]
        )
        section.exhibits["differences" if is_pooled else f"differences_{issue}"] = Exhibit(None, grid)
    if section.exhibits or TOO_MANY in result.notes:
        section.content = {
            "clear": f"{shown['clear'].sum():,} of {count(len(shown), 'test')}",
            "is_pooled": is_pooled,
            "has_gaps": (shown["measure"] == ABSOLUTE_GAP).any(),
            "notes": [TOO_MANY] if TOO_MANY in result.notes else [],
        }
    return section


def _pairs_table(name: str, rows: list[Any], sides: list[str]) -> Grid:
    by_pair: dict[tuple[str, str], list[Any]] = {}
    for row in rows:
        by_pair.setdefault((row.condition, row.other), []).append(row)
    body = [
        [
            Cell(" − ".join(pair), _describe_pair(own)),
            *(_difference_cell(row.difference, row.ci_low, row.ci_high, " *" * row.clear) for row in own),
        ]
        for pair, own in by_pair.items()
    ]
    measures = {GAP: f"Gap ({' − '.join(sides)})", ABSOLUTE_GAP: "Absolute gap"}
    headers = ["Conditions", *(measures.get(row.measure, row.side) for row in next(iter(by_pair.values())))]
    caption = f"{name}: first condition minus second, with 95% intervals. * is clear after Holm’s correction"
    return Grid(caption, headers, body, "differences.csv", 30)


def _describe_pair(rows: list[Any]) -> str:
    parts = ["Planned."] * any(row.planned for row in rows)
    parts += [f"Set aside: {count(rows[0].set_aside, 'prompt')}."] * bool(rows[0].set_aside)
    return " ".join([*parts, *(row.note for row in rows if row.note and row.ci_low * row.ci_high > 0)])
