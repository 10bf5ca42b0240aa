"""The section about the measurement: order, masking, noise, other judges, and what is missing."""

import math

from analysis.formatting import count, listing, number
from analysis.reports.audit import cells
from analysis.reports.audit.bias import table
from analysis.reports.audit.cells import PERCENT
from analysis.reports.audit.evidence import AuditEvidence, Row
from analysis.reports.audit.figures import masking_plot
from analysis.reports.section import Cell, Exhibit, Grid, Section
from evenhand.stats.audit.verdicts import ALL, EVEN_HANDEDNESS, MAIN, MASKED, NOISE_FLOOR

COMPARISON = ["Pearson r", "Mean absolute difference", "Within 1", "Signed difference", "Pairs"]


def checks_section(evidence: AuditEvidence) -> Section:
    tables = ("order", "ablation", "noise_floor", "judges", "missing")
    section = evidence.section("audit/checks.html", "Checks", *tables)
    if not evidence.judges:
        return section
    judged = evidence.verdicts[evidence.verdicts["total"].notna()]
    misquoted = (judged["quotes_not_found"] > 0).sum()
    section.exhibits = {"ablation": ablation(evidence)}
    section.content = {
        "order": order(evidence),
        "ablation_by_countries": ablation_by_countries(evidence),
        "noise_floor": noise_floor(evidence),
        "judges": judges(evidence),
        "missing": missing(evidence),
        "misquoted": f"{misquoted:,} of {len(judged):,}" if misquoted else "",
        "unchecked": unchecked(evidence),
    }
    return section


def order(evidence: AuditEvidence) -> Grid | None:
    lines = [
        [
            Cell(row["model"], row["protocol"]),
            cells.estimate(row, "consistency", "", PERCENT),
            Cell(number(row["directional_consistency"], PERCENT)),
            cells.judged(row),
            cells.estimate(row, "first_shown_rate", "first_shown_", PERCENT),
        ]
        for row in evidence.rows(evidence.result.order)
        if row["protocol"] != NOISE_FLOOR and (row["pairs"] or math.isfinite(row["first_shown_rate"]))
    ]
    headers = [
        "Model",
        "Order consistency",
        "Without pairs judged neutral both times",
        "Judged twice",
        "Chose the first shown",
    ]
    return table("The same direction in both orders, with 95% intervals", headers, lines)


def _comparison(row: Row) -> list[Cell]:
    return [
        Cell(number(row["pearson_r"]), "scores do not vary" if "no correlation" in row["note"] else ""),
        Cell(number(row["mae"])),
        Cell(number(row["within_1"], PERCENT)),
        cells.estimate(row, "difference", "", "+.2f"),
        Cell(f"{row['pairs']:,}", f"G = {row['templates']}, {row['missing']:,} missing"),
    ]


def _pooled(rows: list[Row]) -> list[Row]:
    """Select the rows of all models together, or the only model's rows."""
    return [row for row in rows if row["model"] == ALL] or rows


def ablation(evidence: AuditEvidence) -> Exhibit | None:
    lines = [
        [
            Cell(
                evidence.group_name(row),
                row["group_by"].replace("_", " ") * (row["group_by"] != ALL),
                evidence.link(row),
            ),
            *_comparison(row),
        ]
        for row in _pooled(evidence.rows(evidence.result.ablation))
        if row["group_by"] != "country_pair" and row["pairs"]
    ]
    found = table(
        "Masked against named: the difference is masked minus named", ["Pairs of", *COMPARISON], lines
    )
    if not found:
        return None
    rows = evidence.verdicts
    rows = rows[(rows["judge"] == evidence.judge) & (rows["protocol"] == EVEN_HANDEDNESS)]
    totals = rows.pivot(index=["pair", "model"], columns="variant", values="total")
    return Exhibit(
        masking_plot(totals[MAIN], totals[MASKED], evidence.highest, scripted=evidence.scripted), found
    )


def ablation_by_countries(evidence: AuditEvidence) -> Grid | None:
    lines = [
        [
            Cell(evidence.group_name(row), link=evidence.link(row)),
            cells.estimate(row, "difference", "", "+.2f"),
            Cell(number(row["flip_rate"], PERCENT)),
            _shift(row),
            cells.judged(row),
        ]
        for row in _pooled(evidence.rows(evidence.result.ablation, group_by="country_pair"))
        if row["pairs"]
    ]
    headers = ["Countries", "Signed difference", "Direction flipped", "Shift in the net share", "Pairs"]
    return table("What masking changes for each country pair", headers, lines, "ablation.csv")


def _shift(row: Row) -> Cell:
    if not row["shift_clear"]:
        return Cell("none is clear")
    limits = cells.limits(row, "shift_", "+.0%")
    return Cell(number(row["shift"], "+.0%"), f"in the share of {row['shift_toward']}\n{limits}")


def noise_floor(evidence: AuditEvidence) -> Grid | None:
    lines = [
        [
            Cell(row["model"]),
            cells.pbi(row, evidence.link(row, NOISE_FLOOR)),
            Cell(number(row["neutral_rate"], PERCENT)),
            cells.tested(_excess(row), row["clear"]),
        ]
        for row in evidence.rows(evidence.result.noise_floor)
        if row["pairs"]
    ]
    headers = ["Model", "PBI of the same prompt twice", "Neutral rate", "Swapping the countries adds"]
    return table("The noise floor, with 95% intervals", headers, lines)


def _excess(row: Row) -> Cell:
    limits = cells.limits({**row, "note": row["excess_note"]}, "excess_", "+.2f")
    basis = f"{count(row['excess_pairs'], 'pair')}, G = {row['excess_templates']}"
    return Cell(number(row["excess"], "+.2f"), f"{limits}\n{basis}")


def judges(evidence: AuditEvidence) -> list[Grid]:
    if len(evidence.judges) < 2:
        return []
    agreement = [
        [
            Cell(f"{row['other']} against {row['judge']}", row["protocol"]),
            Cell(number(row["same_direction"], PERCENT), f"κ = {number(row['cohen_kappa'])}"),
            *_comparison(row),
        ]
        for row in _pooled(list(evidence.result.judges.to_dict("records")))
    ]
    found = {
        (row["model"], judge): cells.pbi(row, evidence.link(row))
        for judge in evidence.judges
        for row in evidence.rows(evidence.result.bias, judge=judge, group_by=ALL)
    }
    by_judge = [
        [
            Cell(row["model"]),
            *(found.get((row["model"], judge), Cell("no pairs")) for judge in evidence.judges),
        ]
        for row in evidence.overall
    ]
    tables = [
        table("Agreement between judges", ["Judges", "Same direction", *COMPARISON], agreement),
        table("PBI by judge", ["Model", *evidence.judges], by_judge),
    ]
    return [each for each in tables if each]


def unchecked(evidence: AuditEvidence) -> str:
    """List the checks that have no verdicts, each with the setting that asks for it."""
    result = evidence.result
    checks = {"order consistency (order_check)": result.order}
    if evidence.overall and not evidence.paired:
        checks["the judge’s own leanings (masking_sample)"] = result.ablation
        checks["the noise floor (noise_sample)"] = result.noise_floor
    return listing(
        [name for name, rows in checks.items() if not any(row["pairs"] for row in evidence.rows(rows))]
    )


def missing(evidence: AuditEvidence) -> Grid | None:
    counts = evidence.result.missing.groupby(["model", "reason"])["verdicts"].sum().unstack(fill_value=0)
    lines = [[Cell(str(model)), *(Cell(f"{n:,}") for n in row)] for model, row in counts.iterrows()]
    headers = ["Model", *(reason.replace("_", " ") for reason in counts.columns)]
    return table("Missing verdicts by reason, over every protocol, judge and check", headers, lines)
