"""Works out how many participants and prompts a study needs and their cost, and writes the files."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from analysis.sample_size.assumptions import Options, assume, describe_design
from analysis.sample_size.comparisons import describe_differences, list_differences
from analysis.sample_size.display import MEASURE_NAMES, Plan, draw_curves, is_chance, show_measure
from evenhand.errors import InputError
from evenhand.ledger.operations import Outcome
from evenhand.stats.cheapest_mix import Mix, find_cheapest_mix, find_fewest_prompts, with_even_sides
from evenhand.stats.planning import MOST_COMPLETIONS, Design, Measure, find_sample_size, forecast
from evenhand.stats.spreads import like_real_ratings
from evenhand.studies.models import Operation, Study
from evenhand.tables import table_bytes

ROUND_SIZES = [step * 10**power for power in range(1, 7) for step in (1, 2, 5)]
CURVE_POINTS = 10
VOTES_ALONE = (
    "A plan forecasts the precision of ratings, and this study has votes alone. "
    "Rehearse it with the number of participants that you have in mind, and read that report's intervals."
)


@dataclass(frozen=True)
class Target:
    name: str
    measure: Measure
    wanted: float


@dataclass(frozen=True)
class Prices:
    completion: float
    prompt: float  # with all its responses


def plan_study(study: Study, options: Options) -> Plan:
    """Find the sample size that each measure needs. `options` are those of PlanForm."""
    if not study.approval.blocks:
        raise InputError(VOTES_ALONE)
    votes = study.approval.comparisons.blocks
    design, measured = assume(study, options)
    minutes = options["minutes"] or measured.minutes or 2 + 2 * design.blocks + 3 * votes
    each = minutes / 60 * options["pay"] * (1 + options["fee"])
    prices = Prices(each, options["response_cost"] * design.conditions)

    differences = list_differences(study.approval, design, options["difference"])
    powers = {
        f"power_{number}": Target(name, difference, options["chance"])
        for number, (name, difference) in enumerate(differences.items(), 1)
    }
    targets = powers | {
        key: Target(name, key, options["chance" if is_chance(key) else "width"])
        for key, name in MEASURE_NAMES.items()
    }
    best = {key: forecast(design, MOST_COMPLETIONS, target.measure) for key, target in targets.items()}
    targets = {key: target for key, target in targets.items() if not math.isnan(best[key])}

    def price(completions: int | None) -> dict[str, Any]:
        return _describe_size(design, completions, (completions or 0) * each)

    needs: list[dict[str, Any]] = [
        {"measure": key, "wanted": target.wanted}
        | price(find_sample_size(design, target.measure, target.wanted))
        | {"best": float(best[key])}
        for key, target in targets.items()
    ]
    notes = list(measured.notes)
    notes += [_explain_limit(design, targets[n["measure"]], n) for n in needs if not n["completions"]]
    if not design.is_pooled and len(design.prompts) > 1:
        notes.append("The issues do not share their sides' labels, so nothing is pooled.")
    if votes:
        notes.append("These sizes are for the ratings. A rehearsal shows the precision of the votes.")
    if design.conditions < 2:
        notes.append("With one condition there is no MEA to find.")
    elif not design.effect:
        notes.append("With an effect of 0 the conditions are equal, so there is no MEA to find.")

    sizes = _choose_sizes([need["completions"] for need in needs if need["completions"]] or [1000])
    return {
        "simulated": options["source"] == "simulated",
        "needs": needs,
        "curve": [
            price(size) | {key: round(forecast(design, size, t.measure), 4) for key, t in targets.items()}
            for size in sorted({*sizes, options["participants"] or sizes[0]})
        ],
        "mixes": _list_mixes(design, targets, prices),
        "comparisons": {key: target.name for key, target in powers.items() if key in targets},
        "notes": notes,
        "assumptions": [
            *describe_design(design),
            f"A completion costs {each:,.2f}: {minutes:.3g} minutes at {options['pay']:,g} per hour, plus "
            f"a {options['fee']:.0%} fee. Those who leave or are screened out are not costed.",
            f"A further prompt costs {prices.prompt:,.2f}, at {options['response_cost']:,g} per response.",
            f"The report is assumed to use {design.intervals} intervals.",
            *describe_differences(study.approval, list(differences.values())),
            *([] if options["source"] else ["The default spreads are assumptions. A pilot measures them."]),
        ],
    }


def _list_mixes(design: Design, targets: dict[str, Target], prices: Prices) -> list[dict[str, Any]]:
    """The cheapest mixes under the assumed spreads, and under real ratings' if their stimuli differ more."""
    designs, real = {"assumed": design}, like_real_ratings(design.spreads)
    if real.between_stimuli > design.spreads.between_stimuli:
        designs["real"] = replace(design, spreads=real)
    return [
        {"spreads": spreads, "measure": key, "wanted": target.wanted} | _describe_mix(each, target, prices)
        for spreads, each in designs.items()
        for key, target in targets.items()
    ]


def _describe_mix(design: Design, target: Target, prices: Prices) -> dict[str, Any]:
    def find(design: Design) -> Mix | None:
        costs = {"completion_cost": prices.completion, "prompt_cost": prices.prompt}
        return find_cheapest_mix(design, target.measure, target.wanted, **costs)

    mix, as_now = find(design), find_sample_size(design, target.measure, target.wanted)
    row = {
        "prompts": mix and mix.prompts,
        **_describe_size(design, mix.completions if mix else None, mix.cost if mix else 0),
        "cost_without_new_prompts": as_now and round(as_now * prices.completion, 2),
    }
    if not design.has_even_sides:
        even = find(with_even_sides(design))
        row["cost_with_even_sides"] = even and round(even.cost, 2)
    return row


def _describe_size(design: Design, completions: int | None, cost: float) -> dict[str, Any]:
    if completions is None:
        return dict.fromkeys(["completions", "recruit", "cost"])
    return {"completions": completions, "recruit": design.count_starters(completions), "cost": round(cost, 2)}


def _explain_limit(design: Design, target: Target, need: dict[str, Any]) -> str:
    measure, best = need["measure"], need["best"]
    wanted, limit = show_measure(measure, target.wanted), show_measure(measure, best, target.wanted)
    if limit == wanted and not is_chance(measure):
        limit = f"{best:.4f}"  # Rounding would hide that it falls short.
    fewest = find_fewest_prompts(design, target.measure, target.wanted)
    remedy = f"You need at least {fewest:,} prompts per issue." if fewest else "Ask for less."
    kind = "chance" if is_chance(measure) else "width"
    return (
        f"{target.name}: more participants cannot reach {wanted}, "
        f"because the {kind} levels off at {limit}. {remedy}"
    )


def _choose_sizes(needed: list[int]) -> list[int]:
    """Choose round numbers from well below the smallest need to just past the largest, if near."""
    sizes = [size for size in ROUND_SIZES if min(needed) / 10 <= size <= 2.5 * max(*needed, 100)]
    return sizes[:CURVE_POINTS]


def plan_files(plan: Plan) -> dict[str, bytes]:
    marks = {"simulated": True} if plan["simulated"] else {}
    counts = {"completions": "Int64", "recruit": "Int64"}
    needs, mixes = (pd.DataFrame(rows).astype(counts) for rows in (plan["needs"], plan["mixes"]))
    needs["comparison"] = needs["measure"].map(plan["comparisons"])
    return {
        "needs.csv": table_bytes(needs.assign(**marks), "csv"),
        "mix.csv": table_bytes(mixes.astype({"prompts": "Int64"}).assign(**marks), "csv"),
        "curve.csv": table_bytes(pd.DataFrame(plan["curve"]).assign(**marks), "csv"),
        **{f"{name}.svg": svg.encode() for name, svg in draw_curves(plan).items()},
        "assumptions.txt": "".join(f"{line}\n" for line in [*plan["assumptions"], *plan["notes"]]).encode(),
    }


def build_plan(operation: Operation) -> Outcome:
    result = plan_study(operation.study, operation.params)
    return Outcome({**result, "definition": operation.study.definition_digest}, {**plan_files(result)})
