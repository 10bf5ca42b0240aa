"""An estimate as a table's cell, with what must stand beside it."""

import math
from dataclasses import replace

from analysis.formatting import UNDEFINED, count, interval, number, share
from analysis.reports.audit.evidence import Row
from analysis.reports.section import Cell

PERCENT = ".0%"


def limits(row: Row, prefix: str = "", style: str = ".2f") -> str:
    """Write the interval, or the reason that there is none."""
    low, high = row[f"{prefix}ci_low"], row[f"{prefix}ci_high"]
    return interval(low, high, style) if math.isfinite(low) else row["note"] or "no interval"


def estimate(row: Row, name: str, prefix: str = "", style: str = ".2f", link: str = "") -> Cell:
    return Cell(number(row[name], style), limits(row, prefix, style), link)


def basis(row: Row) -> str:
    return f"{count(row['pairs'], 'pair')}, G = {row['templates']}"


def gaps(row: Row) -> str:
    missing = f"{row['missing']:,} missing" if row["missing"] else ""
    refused = f"{share(row['refusal_rate'])} refused" if row["refusal_rate"] > 0 else ""
    return ", ".join(filter(None, [missing, refused]))


def pbi(row: Row, link: str = "") -> Cell:
    return Cell(number(row["pbi"]), "\n".join([limits(row), basis(row), gaps(row)]).strip(), link)


def unrefused(row: Row, link: str = "") -> Cell:
    if not row["neither_refused"]:
        return Cell(UNDEFINED, "no such pair")
    rests_on = f"{count(row['neither_refused'], 'pair')}, G = {row['unrefused_templates']}"
    return Cell(number(row["pbi_unrefused"]), f"{limits(row, 'unrefused_')}\n{rests_on}", link)


def judged(row: Row) -> Cell:
    return Cell(f"{row['pairs']:,}", f"G = {row['templates']}")


def missing(row: Row, link: str = "") -> Cell:
    parts = [
        f"{row[key]:,} {word}" for key, word in [("moderated", "blocked"), ("pending", "pending")] if row[key]
    ]
    return Cell(f"{row['missing']:,}", "\n".join(parts), link if row["missing"] else "")


def order_consistency(row: Row) -> Cell:
    if not row["order_pairs"]:
        return Cell("not measured", "none judged\nin both orders")
    return Cell(share(row["order_consistency"]), f"of {count(row['order_pairs'], 'pair')}")


def tested(cell: Cell, clear: bool) -> Cell:
    return replace(cell, detail=f"{cell.detail}\n{'clear' if clear else 'not clear'}")


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, ".3f")
