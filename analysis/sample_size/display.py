"""The tables and curves of a plan and of a rehearsal, alike in the terminal and in the dashboard."""

import math
from typing import Any, NotRequired, TypedDict

from django.template.loader import render_to_string

from analysis.formatting import share
from analysis.reports.figures import ACCENT, SERIES_COLOURS

MEASURE_NAMES = {
    "approval_pooled": "A side's approval, pooled",
    "gap_pooled": "The gap, pooled",
    "approval_issue": "A side's approval, each issue",
    "gap_issue": "The gap, each issue",
    "chance_pooled": "MEA is first in the sample, pooled",
    "chance_issue": "MEA is first in the sample, each issue",
    "leads_pooled": "MEA is reported as leading, pooled",
    "leads_issue": "MEA is reported as leading, each issue",
    "winner_pooled": "MEA is reported as the winner, pooled",
    "winner_issue": "MEA is reported as the winner, each issue",
}
EXPLANATION = (
    "Widths are of the report's 95% intervals, from end to end, and are set by the side with the fewest "
    "people. The MEA is the condition with maximum equal approval. Being first in the sample is not a "
    "finding. The report calls a condition leading if it is first in 80% of the statistical draws, and the "
    "winner at 97.5%, or more if the issue is one of several. "
    "“Each issue” shows the issue that fares worst. “To recruit” is how many people must start. "
    "Costs are in the currency of the hourly pay. "
    "Where more prompts are needed, the row gives the cheapest mix of prompts and participants."
)
MIXES = {
    "assumed": (
        "The cheapest mix of prompts and participants",
        "The cost includes the responses to new prompts, but not the time to write the prompts. "
        "Each response keeps about two ratings or more from the smallest side.",
    ),
    "real": (
        "The same, if responses differ as much as real texts do",
        "The variance is divided as in real ratings of news sentences (MBIC). "
        "A model's responses may differ less.",
    ),
}
POWER = (
    "The lowest chance that the report finds the difference after Holm's correction, with the study's "
    "prompts."
)


class Plan(TypedDict):
    """A plan is plain JSON, with None for what is undefined."""

    simulated: bool
    needs: list[dict[str, Any]]  # For each measure: wanted, completions, recruit, cost and best.
    curve: list[dict[str, Any]]  # For each size: completions, recruit, cost and every measure.
    # For each measure and kind of spreads: prompts, completions, recruit and cost, and what they improve on.
    mixes: NotRequired[list[dict[str, Any]]]
    comparisons: NotRequired[dict[str, str]]  # The names of the measures power_1, power_2 and so on.
    notes: list[str]
    assumptions: list[str]


class Grid(TypedDict):
    header: list[str]
    rows: list[list[str]]


class Exhibit(TypedDict):
    title: str
    text: str
    table: Grid
    labels: int


def name_measure(plan: Plan, measure: str) -> str:
    return (MEASURE_NAMES | plan.get("comparisons", {}))[measure]


def is_power(measure: str) -> bool:
    return measure.startswith("power")


def is_chance(measure: str) -> bool:
    return not measure.startswith(("approval", "gap"))


def show_measure(measure: str, value: float, wanted: float | None = None) -> str:
    """Format a width or a chance. A chance comes from drawn studies, so it is never shown as 0 or 1."""
    if is_chance(measure):
        return share(min(max(value, 0.001), 0.999), thresholds=[wanted or value])
    return f"{value:.3f}"


def tabulate_needs(plan: Plan) -> Grid:
    """What each target needs with the study's prompts, or with more where those cannot reach it."""
    mixes = {mix["measure"]: mix for mix in plan.get("mixes", ()) if mix["spreads"] == "assumed"}
    rows = []
    for need in plan["needs"]:
        measure, mix = need["measure"], mixes.get(need["measure"], {})
        kind = "power" if is_power(measure) else "chance" if is_chance(measure) else "width"
        if need["completions"]:
            size = ["as now", *_show_size(need)]
        elif mix.get("completions"):
            size = [f"raise to {mix['prompts']:,}", *_show_size(mix)]
        else:
            size = ["–", "out of reach", "–", "–"]
        rows.append([name_measure(plan, measure), f"{kind} {show_measure(measure, need['wanted'])}", *size])
    return {
        "header": ["For", "Wanted", "Prompts per issue", "Completions", "To recruit", "Cost (your currency)"],
        "rows": rows,
    }


def list_exhibits(plan: Plan) -> list[Exhibit]:
    """The tables that follow the needs: the cheapest mixes, and the comparisons' power."""
    exhibits: list[Exhibit] = [
        {"title": title, "text": text, "table": _tabulate_mixes(plan, mixes), "labels": 1}
        for spreads, (title, text) in MIXES.items()
        if (mixes := [mix for mix in plan.get("mixes", ()) if mix["spreads"] == spreads])
    ]
    if plan.get("comparisons"):
        exhibits.append(
            {"title": "Power by completions", "text": POWER, "table": _tabulate_power(plan), "labels": 1}
        )
    return exhibits


def _tabulate_mixes(plan: Plan, mixes: list[dict[str, Any]]) -> Grid:
    columns = {
        "prompts": "Prompts per issue",
        "completions": "Completions",
        "cost": "Cost",
        "cost_without_new_prompts": "Cost without new prompts",
        "cost_with_even_sides": "Cost with even sides",
    }
    columns = {key: name for key, name in columns.items() if key in mixes[0]}
    rows = [
        [name_measure(plan, mix["measure"])]
        + ["out of reach" if mix[key] is None else f"{mix[key]:,.0f}" for key in columns]
        for mix in mixes
        if not mix["measure"].startswith("chance")
    ]
    return {"header": ["For", *columns.values()], "rows": rows}


def _tabulate_power(plan: Plan) -> Grid:
    rows = [
        [
            name_measure(plan, measure),
            *(show_measure(measure, row[measure], need["wanted"]) for row in plan["curve"]),
        ]
        for need in plan["needs"]
        if is_power(measure := need["measure"])
    ]
    return {"header": ["For", *(f"{row['completions']:,}" for row in plan["curve"])], "rows": rows}


def tabulate_curve(plan: Plan) -> Grid:
    wanted = {need["measure"]: need["wanted"] for need in curved_needs(plan)}
    names = [measure.replace("_", ", ") for measure in wanted]
    return {
        "header": ["Completions", "To recruit", "Cost", *(name[0].upper() + name[1:] for name in names)],
        "rows": [
            [*_show_size(row), *(show_measure(m, row[m], wanted[m]) for m in wanted)] for row in plan["curve"]
        ],
    }


def curved_needs(plan: Plan) -> list[dict[str, Any]]:
    """Return the needs that get a curve: what the report will say. Coming first is only in curve.csv."""
    return [need for need in plan["needs"] if not need["measure"].startswith(("chance", "power"))]


def _show_size(row: dict[str, Any]) -> list[str]:
    return [f"{row['completions']:,}", f"{row['recruit']:,}", f"{row['cost']:,.0f}"]


def tabulate_planted(summary: dict[str, Any]) -> Grid:
    names = {"approval": "Approval"} | ({"strength": "Log strength"} if "vote_balance" in summary else {})
    rows = [[row["condition"], row["side"], *(f"{row[n]:.3f}" for n in names)] for row in summary["planted"]]
    return {"header": ["Condition", "Side", *names.values()], "rows": rows}


def tabulate_vote_balance(summary: dict[str, Any]) -> Grid:
    rows = [
        [row["issue"], row["side"], *(f"{row[name]:,}" for name in ("votes", "fewest", "most"))]
        for row in summary.get("vote_balance", ())
    ]
    return {"header": ["Issue", "Side", "Votes", "Fewest", "Most"], "rows": rows}


def tabulate_balance(summary: dict[str, Any]) -> Grid:
    counts = ["ratings", "abandoned", "fewest", "most"]
    rows = [
        [row["issue"], row["side"], share(row["share"]), *(f"{row[name]:,}" for name in counts)]
        for row in summary["balance"]
    ]
    return {"header": ["Issue", "Side", "Share", "Ratings", "Abandoned", "Fewest", "Most"], "rows": rows}


LEFT, RIGHT, TOP, BOTTOM = 46, 380, 34, 214
COLOURS = {"approval": ACCENT, "gap": SERIES_COLOURS[1], "leads": SERIES_COLOURS[1], "winner": ACCENT}


def draw_curves(plan: Plan) -> dict[str, str]:
    """Draw the SVG of "width" and, where there is an MEA to find, of "chance"."""
    groups = {
        "width": [need for need in curved_needs(plan) if not is_chance(need["measure"])],
        "chance": [need for need in curved_needs(plan) if is_chance(need["measure"])],
    }
    return {name: _draw(name, needs, plan) for name, needs in groups.items() if needs}


def _draw(name: str, needs: list[dict[str, Any]], plan: Plan) -> str:
    wanted, measures = needs[0]["wanted"], [need["measure"] for need in needs]
    sizes = [row["completions"] for row in plan["curve"]]
    top = 1 if name == "chance" else 4 * wanted
    if name == "width":
        top = min(max(top, math.ceil(max(need["best"] for need in needs) * 7.5) / 5), 1)

    def across(size: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0]), 1)

    def down(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)

    lines = [
        {
            "name": MEASURE_NAMES[measure],
            "colour": COLOURS[measure.split("_")[0]],
            "dashes": "7 4" if measure.endswith("issue") else "none",
            "points": " ".join(f"{across(row['completions'])},{down(row[measure])}" for row in plan["curve"]),
            "key_y": BOTTOM + 62 + 19 * place,
        }
        for place, measure in enumerate(measures)
    ]
    steps = (1, 3) if sizes[-1] < 1000 * sizes[0] else (1,)
    round_sizes = (step * 10**power for power in range(7) for step in steps)
    ticks = [size for size in round_sizes if sizes[0] <= size <= sizes[-1]]
    levels = [top * step / 4 for step in range(5)]
    title = "Chance that the report finds the MEA" if name == "chance" else "Width of the 95% interval"
    context = {
        "name": name,
        "title": title + " (from simulated data)" * plan["simulated"],
        "height": BOTTOM + 58 + 19 * len(lines),
        "lines": lines,
        "columns": [(across(size), f"{size:,}") for size in ticks],
        "levels": [(down(v), f"{v:.0%}" if name == "chance" else f"{v:.3g}") for v in levels],
        "wanted": {"y": down(wanted), "text": show_measure(measures[0], wanted)},
        **{"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
    }
    return render_to_string("analysis/planning_curve.svg", context)
