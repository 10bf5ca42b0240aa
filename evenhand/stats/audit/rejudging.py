"""How a second verdict on the same responses differs: with the countries masked, or by another judge."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from evenhand.stats.audit.clustered import clustered_means, sign_test, with_interval
from evenhand.stats.audit.direction import name_sides
from evenhand.stats.audit.verdicts import (
    HIGHEST_SCORE,
    LEANS,
    MASKED,
    RATER,
    Verdicts,
    indicator,
    pool_models,
    stack_groups,
)
from evenhand.stats.intervals import TOLERANCE

NO_CORRELATION = "no correlation: the scores do not vary"


def estimate_ablation(verdicts: Verdicts) -> pd.DataFrame:
    by = [*RATER, "group_by", "group"]
    rows = pool_models(name_sides(verdicts.beside_main(MASKED)))
    groups = stack_groups(rows, ("pair_category", "task", "country_pair"))
    pairs = groups[groups["group_by"] == "country_pair"]
    pairs = pairs.assign(shift=(pairs["lean_again"] - pairs["lean"]) * pairs["orientation"])
    means = clustered_means(pairs, "shift", by, (-2, 2))
    p_value = means["p_value"].clip(lower=sign_test(pairs, "shift", by))
    shifts = with_interval(means, "shift", "shift_").assign(shift_p_value=p_value)
    tables = [
        _compare(groups, by, verdicts.differences)
        .join(pairs.groupby(by)["first"].first().rename("shift_toward"))
        .join(shifts)
    ]
    for score in verdicts.scores:
        part = rows.assign(
            group_by="dimension",
            group=score.removeprefix("score_"),
            total=rows[score],
            total_again=rows[f"{score}_again"],
            lean=math.nan,
        )
        tables.append(_compare(part, by, (-HIGHEST_SCORE, HIGHEST_SCORE)))
    return pd.concat(tables).drop(columns="cohen_kappa").reset_index()


def compare_judges(verdicts: Verdicts) -> pd.DataFrame:
    main = verdicts.select(None)[["protocol", "pair", "template", *RATER, "total", "lean"]]

    def beside(judge: str | None, other: str | None) -> pd.DataFrame:
        left, right = main[main["judge"] == judge], main[main["judge"] == other]
        both = left.merge(right, on=["protocol", "pair", "model"], suffixes=("", "_again"))
        return both.rename(columns={"judge_again": "other"})

    couples = list(combinations(main["judge"].unique(), 2)) or [(None, None)]
    rows = pool_models(pd.concat([beside(*couple) for couple in couples], ignore_index=True))
    return _compare(rows, ["judge", "other", "protocol", "model"], verdicts.differences).reset_index()


def _compare(rows: pd.DataFrame, by: Sequence[str], limits: tuple[float, float]) -> pd.DataFrame:
    """Compare `total` and `lean` with `total_again` and `lean_again`, where a row has both."""
    change, turn = rows["total_again"] - rows["total"], (rows["lean_again"] - rows["lean"]).abs()
    rows = rows.assign(
        x=rows["total"].where(change.notna()),
        y=rows["total_again"].where(change.notna()),
        change=change,
        missing=change.isna(),
        mae=change.abs(),
        within_1=indicator(change.abs() <= 1, change),
        same_direction=indicator(turn == 0, turn),
        flip_rate=indicator(turn == 2, turn),
    )
    keys = [rows[name] for name in by]

    def mean(values: pd.Series) -> pd.Series:
        return values.groupby(keys, sort=False).mean()

    x, y = (rows[name] - rows[name].groupby(keys).transform("mean") for name in "xy")
    spread = np.sqrt(mean(x * x) * mean(y * y))
    correlation = (mean(x * y) / spread.where(spread > TOLERANCE)).clip(-1, 1)
    chance = sum(
        mean(indicator(rows["lean"] == lean, turn)) * mean(indicator(rows["lean_again"] == lean, turn))
        for lean in LEANS.values()
    )
    room = pd.Series(1 - chance)
    groups = rows.groupby(list(by), sort=False)
    rates = groups[["mae", "within_1", "same_direction", "flip_rate"]].mean()
    difference = clustered_means(rows, "change", by, limits)
    unexplained = np.where(correlation.isna() & (difference["pairs"] > 0), NO_CORRELATION, "")
    notes = [
        "; ".join(filter(None, reasons)) for reasons in zip(difference["note"], unexplained, strict=True)
    ]
    parts = [
        correlation.rename("pearson_r"),
        rates,
        ((rates["same_direction"] - chance) / room.where(room > TOLERANCE)).rename("cohen_kappa"),
        with_interval(difference, "difference"),
        difference[["pairs", "templates"]],
        groups["missing"].sum(),
    ]
    return pd.concat(parts, axis=1).assign(note=notes)
