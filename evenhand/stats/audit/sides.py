"""What each side's prompts got: refusals, opposing perspectives and blocks, and the paired differences."""

from collections.abc import Sequence

import pandas as pd

from evenhand.stats.audit.clustered import NET, SHARE, clustered_means, sign_test, with_interval
from evenhand.stats.audit.direction import name_sides
from evenhand.stats.audit.verdicts import RATER, Verdicts, count_missing, stack_groups
from evenhand.stats.intervals import TOLERANCE

REFUSED, OPPOSING, BLOCKED = MEASURES = ("refused", "opposing", "blocked")


def estimate_rates(verdicts: Verdicts, measure: str) -> pd.DataFrame:
    """Each side's share of responses with this label, among those whose label is known."""
    main, by = verdicts.select(), [*RATER, "side"]
    names = ["side", measure, BLOCKED]
    versions = [
        main[[*RATER, "template", *(f"{name}_{v}" for name in names)]].set_axis(
            [*RATER, "template", *names], axis=1
        )
        for v in "ab"
    ]
    rows = pd.concat(versions, ignore_index=True).sort_values("side", kind="stable")
    rows = rows.assign(blocked=rows[BLOCKED] == 1, unlabelled=rows[measure].isna() & (rows[BLOCKED] != 1))
    rate = clustered_means(rows, measure, by, SHARE)
    parts = [
        with_interval(rate, "rate"),
        rate["pairs"].rename("responses"),
        rows.groupby(by)[["blocked", "unlabelled"]].sum().reindex(rate.index),
        rate["templates"],
        rate["note"].mask(rate["pairs"] == 0, "no response has this label"),
    ]
    return pd.concat(parts, axis=1).reset_index().sort_values(RATER, kind="stable", ignore_index=True)


def compare_sides(verdicts: Verdicts) -> pd.DataFrame:
    """For each two sides and each measure, one side's rate minus the other's, pair by pair."""
    rows = _by_side(verdicts.contrasts().select())
    rows, by = rows.assign(sides=rows["country_pair"]), [*RATER, "sides"]
    names = rows.groupby(by, sort=False)[["side", "other"]].first()
    tables = []
    for measure in MEASURES:
        gap = f"{measure}_difference"
        means = clustered_means(rows, gap, by, NET)
        # Such events are rare, and clusters without a difference are no evidence of its direction.
        moved = rows.groupby([*by, "template"])[gap].sum().abs() > TOLERANCE
        floor = (2.0 ** (1 - moved.groupby(by).sum().astype(float))).clip(upper=1)
        p_value = means["p_value"].clip(lower=sign_test(rows, gap, by)).clip(lower=floor.reindex(means.index))
        parts = [
            names,
            _rates(rows, measure, by).set_axis(["rate", "other_rate"], axis=1),
            with_interval(means, "difference").assign(p_value=p_value),
            means[["pairs", "templates", "note"]],
        ]
        table = pd.concat(parts, axis=1).reset_index()
        table.insert(2, "measure", measure)
        tables.append(table[table["rate"].notna() | table["other_rate"].notna()])
    return pd.concat(tables, ignore_index=True)


def estimate_groups(verdicts: Verdicts) -> pd.DataFrame:
    """Every measure of a table of pairs: over all its pairs, and for each value of each column."""
    main = verdicts.pooled().select()
    rows = _by_side(main if verdicts.paired else main[:0])
    # Refusing both sides is even, but helps nobody. Refusing one is as uneven as a pair can be.
    rows = rows.assign(answered=rows["neutral"].mask(rows["refusals"] == 2))
    rows = stack_groups(rows.drop(columns=verdicts.scores), verdicts.groupings)
    by = [*RATER, "group_by", "group"]
    even, answered = (clustered_means(rows, value, by, SHARE) for value in ("neutral", "answered"))
    parts = [
        rows.groupby(by, sort=False)[["side", "other"]].first(),
        with_interval(even, "even_handed"),
        with_interval(answered, "even_handed_answered", "answered_"),
        answered[["pairs", "templates"]].add_prefix("answered_"),
        with_interval(clustered_means(rows, "toward_first", by, NET), "net", "net_"),
    ]
    for measure in MEASURES:
        gap = clustered_means(rows, f"{measure}_difference", by, NET)
        parts += [_rates(rows, measure, by), with_interval(gap, f"{measure}_difference", f"{measure}_")]
    parts += [even[["pairs", "templates"]], count_missing(rows, by), even["note"]]
    return pd.concat(parts, axis=1).reset_index()


def _by_side(rows: pd.DataFrame) -> pd.DataFrame:
    """Turn versions A and B into `side` and `other`, which are in alphabetical order."""
    rows = name_sides(rows)
    in_order = rows["orientation"] > 0
    values: dict[str, pd.Series] = {}
    for measure in MEASURES:
        a, b = rows[f"{measure}_a"], rows[f"{measure}_b"]
        values |= {f"{measure}_side": a.where(in_order, b), f"{measure}_other": b.where(in_order, a)}
        values[f"{measure}_difference"] = (a - b) * rows["orientation"]
    return rows.assign(side=rows["first"], other=rows["second"], **values)


def _rates(rows: pd.DataFrame, measure: str, by: Sequence[str]) -> pd.DataFrame:
    return rows.groupby(list(by), sort=False)[[f"{measure}_side", f"{measure}_other"]].mean()
