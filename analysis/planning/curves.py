"""A plan's curves as SVG. Presentation attributes only, so that they suit a strict CSP and a file alike."""

import math
from typing import Any

from django.template.loader import render_to_string

from analysis.figure_style import ACCENT, SERIES_COLOURS
from analysis.planning.wording import MEASURE_NAMES, curved_needs, is_chance, show_measure

LEFT, RIGHT, TOP, BOTTOM = 46, 380, 34, 214
COLOURS = {"approval": ACCENT, "gap": SERIES_COLOURS[1], "leads": SERIES_COLOURS[1], "winner": ACCENT}


def draw_curves(plan: dict[str, Any]) -> dict[str, str]:
    """The SVG of "width" and, where there is an MEA to find, of "chance"."""
    groups = {
        "width": [need for need in curved_needs(plan) if not is_chance(need["measure"])],
        "chance": [need for need in curved_needs(plan) if is_chance(need["measure"])],
    }
    return {name: _draw(name, needs, plan) for name, needs in groups.items() if needs}


def _draw(name: str, needs: list[dict[str, Any]], plan: dict[str, Any]) -> str:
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
