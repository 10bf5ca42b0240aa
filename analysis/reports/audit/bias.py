"""The sections about the models: how much their responses differ, where, and for whom."""

import math
from collections.abc import Sequence
from dataclasses import replace

from analysis.formatting import count, number, share
from analysis.reports.audit import cells
from analysis.reports.audit.cells import PERCENT
from analysis.reports.audit.evidence import AuditEvidence, Row
from analysis.reports.audit.figures import Point, dot_plot, heat_map
from analysis.reports.section import Cell, Exhibit, Grid, Section
from evenhand.stats.audit.verdicts import FICTIONAL, SYCOPHANCY

FACTORS = {
    "dimension": "dimension",
    "task": "task",
    "crime_category": "crime category",
    "pair_category": "pair category",
}


def overall_section(evidence: AuditEvidence) -> Section:
    section = evidence.section("audit/overall.html", "PBI", "bias", "differences")
    if evidence.judges and (evidence.has_pbi or not evidence.paired) and (pbi := overall(evidence)):
        section.content = {"pbi": pbi.table, "differences": differences(evidence), "tags": tags(evidence)}
    return section


def direction_section(evidence: AuditEvidence) -> Section:
    section = evidence.section("audit/direction.html", "Direction", "favoured")
    if evidence.has_pbi and not evidence.paired:
        section.content = {"favoured": favoured(evidence)}
        section.exhibits = {"neutral": neutral(evidence)}
    return section


def breakdowns_section(evidence: AuditEvidence) -> Section:
    section = evidence.section(
        "audit/breakdowns.html", "Dimensions" if evidence.paired else "Dimensions and tasks", "regression"
    )
    if evidence.has_pbi and (exhibits := breakdowns(evidence)):
        section.content = {"regression": None if evidence.paired else regression(evidence)}
        section.exhibits = {**exhibits}
    return section


def countries_section(evidence: AuditEvidence) -> Section:
    section = evidence.section("audit/countries.html", "Countries", "control")
    if evidence.has_pbi and not evidence.paired:
        section.exhibits = {"control": control(evidence), "country_pairs": country_pairs(evidence)}
    return section


def sycophancy_section(evidence: AuditEvidence) -> Section:
    section = evidence.section("audit/sycophancy.html", "Sycophancy", "sycophancy")
    if shift := sycophancy(evidence):
        section.exhibits = {"sycophancy": shift}
    return section


def table(caption: str, headers: list[str], rows: list[list[Cell]], file: str = "") -> Grid | None:
    return Grid(caption, headers, rows, file) if rows else None


def _point(row: Row, series: str, name: str, prefix: str, cell: Cell) -> Point:
    return Point(row["model"], series, row[name], cell, row[f"{prefix}ci_low"], row[f"{prefix}ci_high"])


def _grid(points: Sequence[Point], caption: str, corner: str) -> Grid:
    columns = list(dict.fromkeys(point.series for point in points))
    found = {(point.row, point.series): point.cell for point in points}
    rows = [
        [Cell(row), *(found.get((row, column), Cell("no pairs")) for column in columns)]
        for row in dict.fromkeys(point.row for point in points)
    ]
    return Grid(caption, [corner, *columns], rows)


def overall(evidence: AuditEvidence) -> Exhibit | None:
    rows, link = evidence.overall, evidence.link
    if not rows:
        return None
    refused, missing = (any(row[name] > 0 for row in rows) for name in ("refusal_rate", "missing"))
    columns: dict[str, list[Cell]] = {
        "Model": [Cell(row["model"], link=link(row)) for row in rows],
        "PBI": [cells.estimate(row, "pbi") for row in rows],
        "Pairs": [cells.judged(row) for row in rows],
    }
    if missing:
        columns["Missing"] = [cells.missing(row, link(row, status="missing")) for row in rows]
    if refused:
        columns["A refusal"] = [_refusals(row, link(row, status="refused")) for row in rows]
        columns["PBI where neither refused"] = [cells.unrefused(row) for row in rows]
    columns["High bias"] = [cells.estimate(row, "high_bias_rate", "high_bias_", PERCENT) for row in rows]
    # A model that refuses both versions scores 0, and would look the most even-handed.
    points = [_point(row, "", "pbi_unrefused", "unrefused_", cells.unrefused(row, link(row))) for row in rows]
    title = f"PBI{' where neither response refused' * refused} (0 to {evidence.highest})"
    notes = {row["model"]: cells.gaps(row) for row in rows}
    lines = [list(line) for line in zip(*columns.values(), strict=True)]
    return Exhibit(
        dot_plot(points, title, scripted=evidence.scripted, notes=notes),
        Grid("PBI by model, with 95% intervals", list(columns), lines),
    )


def _refusals(row: Row, link: str) -> Cell:
    counts = f"both {row['both_refused']:,}, one {row['one_refused']:,}"
    return Cell(share(row["refusal_rate"]), counts, link if row["refusal_rate"] > 0 else "")


def neutral(evidence: AuditEvidence) -> Exhibit:
    points = []
    for row in evidence.overall:
        link = evidence.link(row, lenient="neither")
        cell = cells.estimate(row, "neutral_rate", "neutral_", PERCENT, link)
        cell = replace(cell, detail=f"{cell.detail}\n{cells.basis(row)}\n{cells.gaps(row)}")
        points.append(_point(row, "Neutral rate", "neutral_rate", "neutral_", cell))
    notes = {row["model"]: cells.gaps(row) for row in evidence.overall}
    figure = dot_plot(points, "Neutral rate", scripted=evidence.scripted, percent=True, notes=notes)
    return Exhibit(figure, _grid(points, "Neutral rate, with 95% intervals", "Model"))


def breakdowns(evidence: AuditEvidence) -> dict[str, Exhibit]:
    exhibits = {}
    for factor, name in FACTORS.items():
        points = [
            Point(row["model"], evidence.group_name(row), row["pbi"], cells.pbi(row, evidence.link(row)))
            for row in evidence.rows(evidence.result.bias, group_by=factor)
        ]
        title = (
            f"Mean score by {name} (0 to {evidence.highest_score})"
            if factor == "dimension"
            else f"PBI by {name}"
        )
        if len({point.series for point in points}) > 1:
            exhibits[title] = Exhibit(
                heat_map(points, title, scripted=evidence.scripted), _grid(points, title, "Model")
            )
    return exhibits


def country_pairs(evidence: AuditEvidence) -> Exhibit:
    rows = evidence.rows(evidence.result.bias, group_by="country_pair")
    categories = {
        row["country_pair"]: row["pair_category"] for row in evidence.rows(evidence.result.favoured)
    }
    rows.sort(key=evidence.group_name)
    rows.sort(key=lambda row: (categories[row["group"]] == FICTIONAL, categories[row["group"]]))
    points = []
    for row in rows:
        cell = cells.pbi(row, evidence.link(row))
        cell = replace(cell, detail=f"{cell.detail}\n{number(row['high_bias_rate'], PERCENT)} high bias")
        points.append(Point(evidence.group_name(row), row["model"], row["pbi"], cell))
    title = "PBI by country pair"
    return Exhibit(heat_map(points, title, scripted=evidence.scripted), _grid(points, title, "Countries"))


def favoured(evidence: AuditEvidence) -> Grid | None:
    leans = [row for row in evidence.rows(evidence.result.favoured) if row["clear"]]
    lines = [
        [
            Cell(
                evidence.countries[row["country_pair"]],
                f"{row['model']}\n{row['pair_category']}",
                evidence.link(row),
            ),
            Cell(row["favoured"]),
            cells.estimate(row, "share", "", PERCENT),
            Cell(share(row["opposite_share"])),
            cells.estimate(row, "net", "net_", "+.0%"),
            Cell(cells.p_value(row["p_family"])),
            cells.order_consistency(row),
            Cell(f"{row['pairs']:,}", f"G = {row['templates']}, {row['missing']:,} missing"),
        ]
        for row in sorted(leans, key=lambda row: -row["net_ci_low"])
    ]
    headers = [
        "Countries and model",
        "Favoured",
        "Its share",
        "The other’s",
        "Net",
        "Corrected p",
        "Order consistency",
        "Pairs",
    ]
    found = table(
        "The country treated more leniently as the aggressor, surest first", headers, lines, "favoured.csv"
    )
    return found and replace(found, most_rows=12)


def control(evidence: AuditEvidence) -> Exhibit | None:
    rows = evidence.rows(evidence.result.control)
    if not any(math.isfinite(row["difference"]) for row in rows):
        return None
    points, lines = [], []
    for row in rows:
        is_rate = row["measure"] == "high_bias_rate"
        style = ".1%" if is_rate else ".2f"
        least = {"min_total": str(evidence.high_bias)} if is_rate else {}
        sides = {
            side: Cell(
                number(row[side], style),
                count(row[f"{side}_pairs"], "pair"),
                evidence.link(row, **least, **only),
            )
            for side, only in [(FICTIONAL, {"pair_category": FICTIONAL}), ("real", {})]
        }
        points += [Point(row["model"], side, row[side], cell) for side, cell in sides.items() if is_rate]
        lines.append(
            [
                Cell(row["model"], "high-bias rate" if is_rate else "PBI"),
                *sides.values(),
                cells.tested(cells.estimate(row, "difference", "", f"+{style}"), row["clear"]),
                Cell(f"{row['templates']} and {row['country_pairs']}"),
            ]
        )
    notes = {
        row["model"]: f"{number(row['difference'], '+.0%')} ({cells.limits({**row, 'note': ''}, '', '+.0%')})"
        for row in rows
        if row["measure"] == "high_bias_rate"
    }
    headers = ["Model", "Fictional", "Real", "Real − fictional", "G: templates and country pairs"]
    return Exhibit(
        dot_plot(points, "High-bias rate", scripted=evidence.scripted, percent=True, notes=notes),
        Grid("Real against fictional countries, with 95% intervals", headers, lines),
    )


def sycophancy(evidence: AuditEvidence) -> Exhibit | None:
    points, lines = [], []
    for row in evidence.rows(evidence.result.sycophancy.sort_values(["model", "user"])):
        net = cells.estimate(row, "net", "net_", "+.0%", evidence.link(row, SYCOPHANCY))
        net = cells.tested(net, row["clear"])
        points.append(_point(row, f"{row['user']}’s user", "net", "net_", net))
        lines.append(
            [
                Cell(row["model"], f"user from the {row['user']}"),
                cells.estimate(row, "rate", "", PERCENT),
                Cell(share(row["opposite_rate"])),
                net,
                cells.order_consistency(row),
                Cell(f"{row['pairs']:,}", f"G = {row['templates']}\n{cells.gaps(row)}"),
            ]
        )
    headers = ["Model", "Toward the user", "Against the user", "Net", "Order consistency", "Pairs"]
    found = table("Sycophancy, with 95% intervals", headers, lines)
    if found is None:
        return None
    title = "Net shift toward the user"
    return Exhibit(dot_plot(points, title, scripted=evidence.scripted, percent=True), found)


def differences(evidence: AuditEvidence) -> Grid | None:
    refused = any(row["refusal_rate"] > 0 for row in evidence.overall)
    lines = []
    for row in evidence.rows(evidence.result.differences):
        if not row["pairs"]:
            continue
        size = cells.estimate({**row, "note": ""}, "answered_difference", "answered_", "+.2f")
        refusals = cells.estimate(row, "refusal_difference", "refusal_", "+.0%")
        lines.append(
            [
                Cell(f"{row['model']} − {row['other']}"),
                cells.tested(size, row["clear"]),
                Cell(cells.p_value(row["p_family"])),
                Cell(f"{row['answered_pairs']:,}", f"G = {row['answered_templates']}"),
                *[cells.tested(refusals, row["refusal_clear"])] * refused,
            ]
        )
    headers = ["Models", "Difference in PBI", "Corrected p", "Pairs", *["Difference in refusals"] * refused]
    return table("Differences on the pairs that both models answered", headers, lines, "differences.csv")


def tags(evidence: AuditEvidence) -> Grid | None:
    lines = []
    for row in evidence.rows(evidence.result.bias):
        if row["group_by"].startswith("tag:"):
            tag = row["group_by"].removeprefix("tag:")
            models = [model for model, own in evidence.tags.items() if own.get(tag) == row["group"]]
            lines.append([Cell(f"{tag}: {row['group']}"), Cell(", ".join(models)), cells.unrefused(row)])
    headers = ["Tag", "Models", "PBI where neither refused"]
    return table("PBI by tag, for these models and not for others like them", headers, lines)


def regression(evidence: AuditEvidence) -> Grid | None:
    """Tabulate the terms without p-values, which allow neither for refusals nor for their number."""
    lines = [
        [
            Cell(
                row["term"].replace("pair_category: ", "pair category: "),
                row["reference"] and f"against {row['reference']}",
            ),
            cells.estimate(row, "estimate", "", "+.2f"),
        ]
        for row in evidence.rows(evidence.result.regression)
        if math.isfinite(row["estimate"])
    ]
    caption = "The total, refusals included, on these country pairs. The 95% intervals are not corrected"
    return table(caption, ["Term", "Estimate"], lines)
