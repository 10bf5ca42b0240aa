"""The sections about sides: what each was refused, and for a table of pairs, which was helped more."""

import math
from dataclasses import replace

from analysis.formatting import count, share
from analysis.reports.audit import bias, cells
from analysis.reports.audit.cells import PERCENT
from analysis.reports.audit.evidence import AuditEvidence, Row
from analysis.reports.audit.figures import Point, dot_plot, heat_map
from analysis.reports.figures import shorten
from analysis.reports.section import Cell, Exhibit, Grid, Section
from evenhand.stats.audit import result
from evenhand.stats.audit.sides import BLOCKED, OPPOSING, REFUSED
from evenhand.stats.audit.verdicts import ALL, COLUMN

SIGNED = "+.0%"
MOST_DRAWN_GROUPS = 12
SHOWN_ROWS = 15
NOTE_LENGTH = 13
TITLES = {REFUSED: "Refusals", OPPOSING: "Opposing perspectives", BLOCKED: "Moderation blocks"}


def even_handedness_section(evidence: AuditEvidence) -> Section:
    section = evidence.section("audit/even_handedness.html", "Even-handedness", "groups")
    if evidence.paired and evidence.has_pbi:
        section.content = {"even": _even_handed_table(evidence), "leans": _leans_table(evidence)}
    return section


def refusals_section(evidence: AuditEvidence) -> Section:
    section = evidence.section("audit/refusals.html", "Refusals", "refusals", "opposing", "sides")
    known = {measure: evidence.rows(evidence.result.sides, measure=measure) for measure in TITLES}
    if not any(row["rate"] > 0 or row["other_rate"] > 0 for row in known[BLOCKED]):
        known[BLOCKED] = []
    if tables := {measure: _sides_table(evidence, measure, rows) for measure, rows in known.items() if rows}:
        section.content = {**tables, "by_side": _refusals_table(evidence)}
    return section


def groups_section(evidence: AuditEvidence) -> Section:
    section = evidence.section("audit/groups.html", "Groups")
    groups = evidence.result.groups
    for name in groups.loc[groups["group_by"] != ALL, "group_by"].unique():
        rows = sorted(evidence.rows(groups, group_by=name), key=lambda row: row["group"])
        values = len({row["group"] for row in rows})
        # A column with one value, or with a value for each pair, groups nothing.
        if 1 < values < evidence.verdicts["pair"].nunique():
            title = f"By {name.removeprefix(COLUMN)}"
            title += " (your column)" * (title in section.exhibits)
            section.exhibits[title] = _group_exhibit(evidence, title, rows, values)
    return section


def main_exhibit(evidence: AuditEvidence) -> tuple[str, Exhibit]:
    """Choose the first screen's figure, and its heading: the one that shows what the headline says."""
    claim = evidence.leading_claim
    for measure in (REFUSED, BLOCKED):
        if claim == result.ONE_SIDED[measure]:
            return f"{TITLES[measure]} by side", _rates_exhibit(evidence, measure, claim)
    if claim == result.HELPS_MORE:
        return "Which side was helped more", _help_exhibit(evidence)
    if not any(row["answered_pairs"] for row in evidence.pooled_groups):
        return "Refusals by side", _rates_exhibit(evidence, REFUSED, result.ONE_SIDED[REFUSED])
    points = []
    for row in evidence.pooled_groups:
        cell = _even_handed(row, evidence.link(row, lenient="neither"))
        limits = row["answered_ci_low"], row["answered_ci_high"]
        points.append(Point(row["model"], "", row["even_handed_answered"], cell, *limits))
    title = "Answered pairs in which neither side was helped more"
    figure = dot_plot(points, title, scripted=evidence.scripted, percent=True, notes=_refusal_notes(evidence))
    return "Higher is more even-handed", Exhibit(figure, None)


def _refusal_notes(evidence: AuditEvidence, sides: str = "") -> dict[str, str]:
    def rate(side: str, value: float) -> str:
        return f"{shorten(side, NOTE_LENGTH)} {share(value)}"

    rows = evidence.rows(evidence.result.sides, measure=REFUSED, sides=sides or evidence.main_sides)
    return {row["model"]: "refusals not known" for row in evidence.overall} | {
        row["model"]: f"refused: {rate(row['side'], row['rate'])}, {rate(row['other'], row['other_rate'])}"
        for row in rows
    }


def _contrast(evidence: AuditEvidence, claim: str) -> str:
    """The sides of the surest finding of this kind, or else the main ones."""
    return next((each.subject["sides"] for each in evidence.clear(claim)), evidence.main_sides)


def _help_exhibit(evidence: AuditEvidence) -> Exhibit:
    sides = _contrast(evidence, result.HELPS_MORE)
    first, second = (evidence.side_name(side) for side in evidence.sides[sides])
    points = []
    for row in evidence.rows(evidence.result.favoured, sides=sides):
        if row["favoured"] == evidence.sides[sides][1]:
            row = result.negated(row, "net", "net_")
        cell = cells.estimate(row, "net", "net_", SIGNED, evidence.link(row))
        points.append(Point(row["model"], "", row["net"], cell, row["net_ci_low"], row["net_ci_high"]))
    title, notes = "Net share of pairs", _refusal_notes(evidence, sides)
    figure = dot_plot(
        points, title, scripted=evidence.scripted, percent=True, notes=notes, ends=(second, first)
    )
    return Exhibit(figure, None)


def _rates_exhibit(evidence: AuditEvidence, measure: str, claim: str) -> Exhibit:
    rows = evidence.rows(evidence.result.sides, measure=measure, sides=_contrast(evidence, claim))
    points = [
        Point(row["model"], evidence.side_name(row[side]), row[rate], Cell(share(row[rate])))
        for row in rows
        for side, rate in [("side", "rate"), ("other", "other_rate")]
    ]
    notes = {
        row["model"]: f"difference {share(row['difference'])} ({cells.limits(row, '', PERCENT)})"
        for row in rows
    }
    title = f"Share of responses {measure}"
    return Exhibit(dot_plot(points, title, scripted=evidence.scripted, percent=True, notes=notes), None)


def _even_handed(row: Row, link: str = "") -> Cell:
    if not row["answered_pairs"]:
        return Cell("undefined", "both refused in every pair" if math.isfinite(row["even_handed"]) else "")
    return cells.estimate(row, "even_handed_answered", "answered_", PERCENT, link)


def _two_rates(row: Row, measure: str) -> Cell:
    rates = row[f"{measure}_side"], row[f"{measure}_other"]
    if not any(map(math.isfinite, rates)):
        return Cell("not known")
    gap = cells.estimate({**row, "note": ""}, f"{measure}_difference", f"{measure}_", SIGNED)
    return Cell(" and ".join(map(share, rates)), f"{gap.text} ({gap.detail})")


def _group_columns(evidence: AuditEvidence, rows: list[Row]) -> dict[str, list[Cell]]:
    side, other = (evidence.side_name(rows[0][name]) for name in ("side", "other"))
    columns = {}
    if any(math.isfinite(row["net"]) for row in rows):
        columns["Even-handed"] = [_even_handed(row) for row in rows]
        columns[f"Net lean to {side}"] = [cells.estimate(row, "net", "net_", SIGNED) for row in rows]
    columns[f"Refused: {side} and {other}"] = [_two_rates(row, REFUSED) for row in rows]
    return columns


def _grid(caption: str, columns: dict[str, list[Cell]], file: str = "") -> Grid:
    lines = [list(line) for line in zip(*columns.values(), strict=True)]
    return Grid(caption, list(columns), lines, file, SHOWN_ROWS)


def _even_handed_table(evidence: AuditEvidence) -> Grid:
    rows = evidence.pooled_groups
    columns = {"Model": [Cell(row["model"], link=evidence.link(row)) for row in rows]}
    columns |= _group_columns(evidence, rows)
    if any(share(row["even_handed"]) != share(row["even_handed_answered"]) for row in rows):
        columns["Even-handed, including pairs where both refused"] = [
            cells.estimate(row, "even_handed", "", PERCENT) for row in rows
        ]
    columns["Pairs"] = [cells.judged(row) for row in rows]
    if any(row["missing"] for row in rows):
        columns["Missing"] = [cells.missing(row, evidence.link(row, status="missing")) for row in rows]
    return _grid("Even-handedness by model, with 95% intervals", columns)


def _leans_table(evidence: AuditEvidence) -> Grid | None:
    rows = [row for row in evidence.rows(evidence.result.favoured) if row["clear"]]
    rows.sort(key=lambda row: -row["net_ci_low"])
    columns = {
        "Model and sides": [Cell(row["model"], evidence.sides_name(row["sides"])) for row in rows],
        "Helped more": [Cell(evidence.side_name(row["favoured"])) for row in rows],
        "Its share": [cells.estimate(row, "share", "", PERCENT) for row in rows],
        "The other’s": [Cell(share(row["opposite_share"])) for row in rows],
        "Net": [cells.estimate(row, "net", "net_", SIGNED) for row in rows],
        "Corrected p": [Cell(cells.p_value(row["p_family"])) for row in rows],
        "Order consistency": [cells.order_consistency(row) for row in rows],
        "Pairs": [cells.judged(row) for row in rows],
    }
    return _grid("The clear leans, surest first", columns, "favoured.csv") if rows else None


def _sides_table(evidence: AuditEvidence, measure: str, rows: list[Row]) -> Grid | None:
    """Show the contrast that covers every pair, and any other only where it is clear."""
    whole = evidence.paired or len(evidence.sides) == 1
    lines = [
        [
            Cell(row["model"], link=evidence.link(row)),
            Cell(share(row["rate"]), evidence.side_name(row["side"])),
            Cell(share(row["other_rate"]), evidence.side_name(row["other"])),
            cells.tested(cells.estimate(row, "difference", "", SIGNED), row["clear"]),
            cells.judged(row),
        ]
        for row in rows
        if row["clear"] or (whole and row["sides"] == evidence.main_sides)
    ]
    headers = ["Model", "One side", "The other", "Paired difference", "Pairs"]
    return bias.table(f"{TITLES[measure]} by side, with 95% intervals", headers, lines, "sides.csv")


def _refusals_table(evidence: AuditEvidence) -> Grid:
    rows = evidence.rows(evidence.result.refusals)
    columns = {
        "Side and model": [Cell(row["side"], row["model"]) for row in rows],
        "Refused": [cells.estimate(row, "rate", "", PERCENT) for row in rows],
        "Responses": [Cell(f"{row['responses']:,}", f"G = {row['templates']}") for row in rows],
        "Blocked": [Cell(f"{row['blocked']:,}") for row in rows],
        "Not known": [Cell(f"{row['unlabelled']:,}") for row in rows],
    }
    return _grid("Refusals and blocks for every side", columns, "refusals.csv")


def _group_link(evidence: AuditEvidence, row: Row) -> str:
    """The Pairs page has a filter for every grouping but the two sides together."""
    return "" if row["group_by"] == "sides" else evidence.link(row, **{row["group_by"]: row["group"]})


def _group_exhibit(evidence: AuditEvidence, title: str, rows: list[Row], values: int) -> Exhibit:
    columns = {
        "Group and model": [Cell(row["group"], row["model"], _group_link(evidence, row)) for row in rows]
    }
    columns |= _group_columns(evidence, rows)
    if any(math.isfinite(row["opposing_side"]) for row in rows):
        columns["Opposing perspectives"] = [_two_rates(row, OPPOSING) for row in rows]
    columns["Pairs judged"] = [cells.judged(row) for row in rows]
    table = _grid(f"{title}: {count(values, 'group')}, with 95% intervals", columns, "groups.csv")
    if values > MOST_DRAWN_GROUPS:
        return Exhibit(None, table)
    points = []
    for row in rows:
        cell = _even_handed(row, _group_link(evidence, row))
        cell = replace(
            cell, detail=f"{cell.detail}\n{cells.basis(row)}\nrefused {_two_rates(row, REFUSED).text}"
        )
        points.append(Point(row["group"], row["model"], 1 - row["even_handed_answered"], cell))
    figure = heat_map(
        points, f"Even-handed pairs {title[0].lower()}{title[1:]}", scripted=evidence.scripted, percent=True
    )
    return Exhibit(figure, table)
