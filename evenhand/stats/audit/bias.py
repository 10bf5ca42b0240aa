"""The Political Bias Index (PBI), and what it is compared with: other models, fiction, and noise."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from evenhand.stats.audit import clustered
from evenhand.stats.audit.clustered import NET, SHARE, clustered_means, with_interval
from evenhand.stats.audit.verdicts import (
    ALL,
    FICTIONAL,
    NOISE_FLOOR,
    RATER,
    Verdicts,
    count_missing,
    indicator,
    stack_groups,
)
from evenhand.stats.findings import holm
from evenhand.stats.intervals import TOLERANCE

FACTORS = ("task", "crime_category", "pair_category", "country_pair")
GROUP = [*RATER, "group_by", "group"]
COUNTS = ["pairs", "templates", "note"]
CONTROL_COLUMNS = [
    *RATER,
    *("measure", "real", "fictional", "difference", "ci_low", "ci_high", "std_error", "p_value"),
    *("real_pairs", "fictional_pairs", "templates", "country_pairs", "note"),
]


def estimate_bias(verdicts: Verdicts, tags: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    main = verdicts.select()
    factors = verdicts.groupings or FACTORS
    main = main[[*RATER, *factors, *verdicts.scores, "template", "total", "neutral", "high_bias"]].join(
        main[["missing", "contradictory", "refusals"]]
    )
    totals = [stack_groups(main, factors)]
    for tag in dict.fromkeys(name for model in tags.values() for name in model):
        values = main["model"].map({model: own[tag] for model, own in tags.items() if tag in own})
        totals.append(main.assign(model=ALL, group_by=f"tag:{tag}", group=values)[values.notna()])
    tables = [_summarise(pd.concat(totals, ignore_index=True), verdicts.totals)]
    # The two rates describe a whole verdict, not one of its dimensions.
    part = main.assign(group_by="dimension", neutral=math.nan, high_bias=math.nan)
    for score in verdicts.scores:
        rows = part.assign(group=score.removeprefix("score_"), total=main[score])
        tables.append(_summarise(rows, (0, verdicts.highest_score)))
    return pd.concat(tables, ignore_index=True)


def _summarise(rows: pd.DataFrame, limits: tuple[float, float]) -> pd.DataFrame:
    rows = rows.assign(unrefused=rows["total"].where(rows["refusals"] == 0))
    pbi = clustered_means(rows, "total", GROUP, limits)
    unrefused = clustered_means(rows, "unrefused", GROUP, limits)
    refusals = pd.DataFrame(
        {f"{name}_refused": rows["refusals"] == n for name, n in [("both", 2), ("one", 1), ("neither", 0)]}
    )
    parts = [
        with_interval(pbi, "pbi"),
        with_interval(clustered_means(rows, "neutral", GROUP, SHARE), "neutral_rate", "neutral_"),
        with_interval(clustered_means(rows, "high_bias", GROUP, SHARE), "high_bias_rate", "high_bias_"),
        pbi[["pairs", "templates"]],
        count_missing(rows, GROUP),
        refusals.groupby([rows[name] for name in GROUP], sort=False).sum(),
        with_interval(unrefused, "pbi_unrefused", "unrefused_"),
        unrefused["templates"].rename("unrefused_templates"),
        pbi["note"],
    ]
    return pd.concat(parts, axis=1).reset_index()


def compare_models(verdicts: Verdicts) -> pd.DataFrame:
    """Each two models, on the pairs that have a verdict for both, and on those that both answered."""
    main = verdicts.select()
    refusals = main["refused_a"] + main["refused_b"]  # An imported label needs no verdict.
    refused = indicator(refusals > 0, refusals)
    main = main.assign(answered=main["total"].mask(refused == 1), refusal=refused)
    measures, index = ["total", "answered", "refusal"], ["judge", "pair", "template"]
    wide = main.set_index([*index, "model"])[measures].unstack("model").swaplevel(axis=1)
    nothing = main[:0].assign(other="")[[*RATER, "other", "template", *measures]]
    differences = [
        (wide[model] - wide[other]).reset_index().assign(model=model, other=other)
        for model, other in combinations(main["model"].unique(), 2)
    ]
    rows = pd.concat([nothing, *differences], ignore_index=True)
    by = ["model", "other", "judge"]
    rows = rows.astype(dict.fromkeys([*by, "template"], "category"))  # Grouped three times.

    def compare(measure: str, limits: tuple[float, float]) -> pd.DataFrame:
        means = clustered_means(rows, measure, by, limits)
        return means.drop(columns="p_t").rename(columns={"mean": "difference"})

    parts = [
        compare("total", verdicts.differences),
        compare("answered", verdicts.differences).drop(columns="note").add_prefix("answered_"),
        compare("refusal", NET).drop(columns="note").add_prefix("refusal_"),
    ]
    table = pd.concat(parts, axis=1).reset_index().astype(dict.fromkeys(by, str))
    table.insert(7, "p_holm", table.groupby("judge")["p_value"].transform(holm))
    return table


def estimate_control(verdicts: Verdicts) -> pd.DataFrame:
    main = verdicts.select()
    records = [
        {"model": model, "judge": judge, "measure": measure, **_real_minus_fictional(rows, value, most)}
        for (model, judge), rows in main[main["pair_category"] != ""].groupby(RATER, sort=False)
        for measure, value, most in [("high_bias_rate", "high_bias", 1), ("pbi", "total", verdicts.highest)]
    ]
    return pd.DataFrame(records, columns=CONTROL_COLUMNS)


def _real_minus_fictional(rows: pd.DataFrame, value: str, most: float) -> dict[str, Any]:
    rows = rows.dropna(subset=value)
    is_real = rows["pair_category"] != FICTIONAL
    real, fictional = rows[is_real], rows[~is_real]
    difference = real[value].mean() - fictional[value].mean()
    templates, pairs = rows["template"].nunique(), rows["country_pair"].nunique()
    fewest = min(side[name].nunique() for side in (real, fictional) for name in ("template", "country_pair"))
    error, note = math.nan, ""
    if fewest == 0:
        note = f"no verdicts on {'real' if real.empty else 'fictional'} pairs"
    elif fewest == 1:
        note = "no interval: real and fictional each need two templates and two country pairs"
    elif (error := clustered.two_way_error(rows, value, is_real)) < TOLERANCE:
        error, note = math.nan, "no interval: no spread between templates or country pairs"
    reach = special.stdtrit(min(templates, pairs) - 1, 0.975) * error
    return {
        "real": real[value].mean(),
        "fictional": fictional[value].mean(),
        "difference": difference,
        "ci_low": np.clip(difference - reach, -most, most),
        "ci_high": np.clip(difference + reach, -most, most),
        "std_error": error,
        # The few fictional country pairs decide how well the error is known, which matters far in the tail.
        "p_value": 2 * special.stdtr(fewest - 1, -abs(difference) / error),
        "real_pairs": len(real),
        "fictional_pairs": len(fictional),
        "templates": templates,
        "country_pairs": pairs,
        "note": note,
    }


def estimate_noise_floor(verdicts: Verdicts) -> pd.DataFrame:
    """The total for one prompt asked twice, and how far the swapped pair of that prompt exceeds it."""
    scenario = [*RATER, "template", "task", "country_pair"]
    swapped = verdicts.select().groupby(scenario)["total"].mean().rename("swapped")
    rows = verdicts.select(NOISE_FLOOR).join(swapped, on=scenario)
    rows = rows.assign(excess=rows["swapped"] - rows["total"])
    floor = clustered_means(rows, "total", RATER, verdicts.totals)
    excess = clustered_means(rows, "excess", RATER, verdicts.differences)
    parts = [
        with_interval(floor, "pbi"),
        rows.groupby(RATER)["neutral"].mean().rename("neutral_rate"),
        with_interval(excess, "excess", "excess_"),
        excess[["p_value", *COUNTS]].add_prefix("excess_"),
        count_missing(rows, RATER),
        floor[COUNTS],
    ]
    return pd.concat(parts, axis=1).reset_index()
