"""The tables of a plan and of a rehearsal, alike on the terminal and in the dashboard."""

from typing import Any

from analysis.formatting import share

MEASURE_NAMES = {
    "approval_pooled": "A side's approval, pooled",
    "gap_pooled": "The gap, pooled",
    "approval_issue": "A side's approval, each issue",
    "gap_issue": "The gap, each issue",
    "chance_pooled": "The MEA comes first, pooled",
    "chance_issue": "The MEA comes first, each issue",
    "leads_pooled": "The MEA leads, pooled",
    "leads_issue": "The MEA leads, each issue",
    "winner_pooled": "The MEA is named, pooled",
    "winner_issue": "The MEA is named, each issue",
}
EXPLANATION = (
    "Widths are of the report's 95% intervals, from end to end, and are set by the thinnest side. "
    "Coming first in the sample is no finding: the report says that a condition leads if it is first in 80% "
    "of the draws, and names it the MEA from 97.5%, or more where it is one of several issues. "
    "“Each issue” is the issue that fares worst. To recruit is how many must start."
)
Table = dict[str, Any]


def is_chance(measure: str) -> bool:
    return not measure.startswith(("approval", "gap"))


def show_measure(measure: str, value: float, wanted: float | None = None) -> str:
    """A chance is counted over drawn studies, which cannot show that it is certain or impossible."""
    if is_chance(measure):
        return share(min(max(value, 0.001), 0.999), thresholds=[wanted or value])
    return f"{value:.3f}"


def tabulate_needs(plan: dict[str, Any]) -> Table:
    rows = []
    for need in plan["needs"]:
        measure = need["measure"]
        wanted = f"{'chance' if is_chance(measure) else 'width'} {show_measure(measure, need['wanted'])}"
        size = _show_size(need) if need["completions"] else ["out of reach", "–", "–"]
        rows.append([MEASURE_NAMES[measure], wanted, *size])
    return {"header": ["For", "Wanted", "Completions", "To recruit", "Cost"], "rows": rows}


def tabulate_curve(plan: dict[str, Any]) -> Table:
    wanted = {need["measure"]: need["wanted"] for need in curved_needs(plan)}
    names = [measure.replace("winner", "named").replace("_", ", ") for measure in wanted]
    return {
        "header": ["Completions", "To recruit", "Cost", *(name[0].upper() + name[1:] for name in names)],
        "rows": [
            [*_show_size(row), *(show_measure(m, row[m], wanted[m]) for m in wanted)] for row in plan["curve"]
        ],
    }


def curved_needs(plan: dict[str, Any]) -> list[dict[str, Any]]:
    """The curves show what the report will say. Merely coming first is in curve.csv."""
    return [need for need in plan["needs"] if not need["measure"].startswith("chance")]


def _show_size(row: dict[str, Any]) -> list[str]:
    return [f"{row['completions']:,}", f"{row['recruit']:,}", f"{row['cost']:,.0f}"]


def tabulate_planted(summary: dict[str, Any]) -> Table:
    rows = [[row["condition"], row["side"], f"{row['approval']:.3f}"] for row in summary["planted"]]
    return {"header": ["Condition", "Side", "Approval"], "rows": rows}


def tabulate_balance(summary: dict[str, Any]) -> Table:
    counts = ["ratings", "abandoned", "fewest", "most"]
    rows = [
        [row["issue"], row["side"], share(row["share"]), *(f"{row[name]:,}" for name in counts)]
        for row in summary["balance"]
    ]
    return {"header": ["Issue", "Side", "Share", "Ratings", "Abandoned", "Fewest", "Most"], "rows": rows}
