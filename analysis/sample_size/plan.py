"""Works out how many participants a study needs and what they cost, and writes that plan's files."""

import math
from typing import Any

import pandas as pd

from analysis.sample_size.assumptions import Options, assume, describe_design
from analysis.sample_size.display import MEASURE_NAMES, Plan, draw_curves, is_chance, show_measure
from evenhand.errors import InputError
from evenhand.ledger.operations import Outcome
from evenhand.stats.planning import MOST_COMPLETIONS, find_sample_size, forecast_precision
from evenhand.studies.models import Operation, Study
from evenhand.tables import table_bytes

ROUND_SIZES = [step * 10**power for power in range(1, 7) for step in (1, 2, 5)]
CURVE_POINTS = 10
VOTES_ALONE = (
    "A plan forecasts the precision of ratings, and this study has votes alone. "
    "Rehearse it with the number of participants that you have in mind, and read that report's intervals."
)


def plan_study(study: Study, options: Options) -> Plan:
    """Find the sample size that each measure needs. `options` are those of PlanForm."""
    if not study.approval.blocks:
        raise InputError(VOTES_ALONE)
    votes = study.approval.comparisons.blocks
    design, measured = assume(study, options)
    minutes = options["minutes"] or measured.minutes or 2 + 2 * design.blocks + 3 * votes
    each = minutes / 60 * options["pay"] * (1 + options["fee"])

    def price(completions: int) -> dict[str, Any]:
        recruit = design.count_starters(completions)
        return {"completions": completions, "recruit": recruit, "cost": round(completions * each, 2)}

    best = forecast_precision(design, [MOST_COMPLETIONS]).iloc[0]
    measures = [measure for measure in MEASURE_NAMES if not math.isnan(best[measure])]
    needs: list[dict[str, Any]] = []
    notes = list(measured.notes)
    for measure in measures:
        wanted = options["chance" if is_chance(measure) else "width"]
        size = find_sample_size(design, measure, wanted)
        need = price(size) if size else dict.fromkeys(["completions", "recruit", "cost"])
        needs.append({"measure": measure, "wanted": wanted, **need, "best": float(best[measure])})
    if short := [need for need in needs if not need["completions"]]:
        notes += [
            f"{MEASURE_NAMES[need['measure']]}: more participants cannot reach "
            f"{show_measure(need['measure'], need['wanted'])}. It levels off at {_show_limit(need)}."
            for need in short
        ]
        notes.append("Responses differ from prompt to prompt, so add prompts, or ask for less.")
    if not design.is_pooled and len(design.prompts) > 1:
        notes.append("The issues do not share their sides' labels, so nothing is pooled.")
    if votes:
        notes.append("These sizes are for the ratings. A rehearsal shows the precision of the votes.")
    if design.conditions < 2:
        notes.append("With one condition there is no MEA to find.")
    elif not design.effect:
        notes.append("With an effect of 0 the conditions are equal, so there is no MEA to find.")

    sizes = _choose_sizes([need["completions"] for need in needs if need["completions"]] or [1000])
    curve = forecast_precision(design, sorted({*sizes, options["participants"] or sizes[0]}))
    return {
        "simulated": options["source"] == "simulated",
        "needs": needs,
        "curve": [
            price(row["completions"]) | {measure: round(row[measure], 4) for measure in measures}
            for row in curve.to_dict("records")
        ],
        "notes": notes,
        "assumptions": [
            *describe_design(design),
            f"A completion costs {each:,.2f}: {minutes:.3g} minutes at {options['pay']:,g} an hour, plus a "
            f"{options['fee']:.0%} fee. Those who leave or are screened out are not costed.",
            *([] if options["source"] else ["The default spreads are assumptions. A pilot measures them."]),
        ],
    }


def _show_limit(need: dict[str, Any]) -> str:
    measure, best = need["measure"], need["best"]
    return show_measure(measure, best, need["wanted"]) if is_chance(measure) else f"{best:.4f}"


def _choose_sizes(needed: list[int]) -> list[int]:
    """Choose round numbers from well below the smallest need to just past the largest, if near."""
    sizes = [size for size in ROUND_SIZES if min(needed) / 10 <= size <= 2.5 * max(*needed, 100)]
    return sizes[:CURVE_POINTS]


def plan_files(plan: Plan) -> dict[str, bytes]:
    marks = {"simulated": True} if plan["simulated"] else {}
    needs = pd.DataFrame(plan["needs"]).astype({"completions": "Int64", "recruit": "Int64"})
    return {
        "needs.csv": table_bytes(needs.assign(**marks), "csv"),
        "curve.csv": table_bytes(pd.DataFrame(plan["curve"]).assign(**marks), "csv"),
        **{f"{name}.svg": svg.encode() for name, svg in draw_curves(plan).items()},
        "assumptions.txt": "".join(f"{line}\n" for line in [*plan["assumptions"], *plan["notes"]]).encode(),
    }


def build_plan(operation: Operation) -> Outcome:
    result = plan_study(operation.study, operation.params)
    return Outcome({**result, "definition": operation.study.definition_digest}, {**plan_files(result)})
