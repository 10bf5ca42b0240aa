"""Estimate means, differences and a regression, treating a template's pairs as one piece of evidence."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from evenhand.stats.audit.verdicts import FICTIONAL, Verdicts
from evenhand.stats.intervals import TOLERANCE

Z_SQUARED = special.ndtri(0.975) ** 2
SHARE = (0.0, 1.0)
NET = (-1.0, 1.0)

NO_VERDICTS = "no verdicts"
ONE_TEMPLATE = "no interval: one template"
NO_SPREAD = "Wilson interval: no spread between templates"
FACTORS = ("model", "task", "pair_category")
ESTIMATES = ["estimate", "std_error", "ci_low", "ci_high", "p_value"]
COLUMNS = ["judge", "term", "reference", *ESTIMATES, "pairs", "templates", "note"]
NO_ERROR = 1e-9


def clustered_means(
    rows: pd.DataFrame, value: str, by: Sequence[str], limits: tuple[float, float]
) -> pd.DataFrame:
    """Each group's mean, ci_low, ci_high, p_value (against 0), pairs, templates and note.

    `p_t` is the t-test's p-value, without the floor that few templates set on `p_value`.
    Rows without a value count for nothing, but their group keeps its row. `limits` is the value's range.

    >>> rows = pd.DataFrame({"model": "m", "template": list("ssttuu"), "total": [4, 6, 6, 6, 7, 7]})
    >>> clustered_means(rows, "total", ["model"], (0, 15))[["mean", "ci_low", "ci_high"]].round(2).values
    array([[6.  , 3.52, 8.48]])
    """
    by_template = rows.groupby([*by, "template"], sort=False)[value]
    cells = pd.DataFrame({"sum": by_template.sum(), "count": by_template.count().array})
    groups = cells.groupby(level=list(by), sort=False)
    sums, group = groups.sum(), groups.ngroup().to_numpy()
    # An audit calls this dozens of times, and NumPy is much quicker than pandas over such short columns.
    total, pairs, counts = sums["sum"].to_numpy(float), sums["count"].to_numpy(), cells["count"].to_numpy()
    templates = np.bincount(group[counts > 0], minlength=len(sums))
    rated, clusters = np.where(pairs > 0, pairs, np.nan), np.where(templates > 1, templates, np.nan)
    deviations = cells["sum"].to_numpy(float) - counts * total[group] / rated[group]
    squares = pd.Series(deviations**2).groupby(group).sum().to_numpy()

    mean, error = total / rated, np.sqrt(clusters / (clusters - 1) * squares) / rated
    reach = special.stdtrit(clusters - 1, 0.975) * error
    # A t-interval of no width would claim certainty. This share of templates could still differ.
    flat, unseen = error < TOLERANCE, Z_SQUARED / (clusters + Z_SQUARED)
    t = (np.abs(mean) / np.maximum(error, TOLERANCE)).round(9)
    p_t = 2 * special.stdtr(clusters - 1, -t)
    return pd.DataFrame(
        {
            "mean": mean,
            "ci_low": (mean - np.where(flat, unseen * (mean - limits[0]), reach)).clip(*limits),
            "ci_high": (mean + np.where(flat, unseen * (limits[1] - mean), reach)).clip(*limits),
            # G templates that all agree are no stronger evidence than G tosses of a coin that do.
            "p_value": np.maximum(p_t, 2.0 ** (1 - clusters)),
            "p_t": p_t,
            "pairs": pairs,
            "templates": templates,
            "note": np.select([pairs == 0, templates < 2, flat], [NO_VERDICTS, ONE_TEMPLATE, NO_SPREAD], ""),
        },
        sums.index,
    )


def sign_test(rows: pd.DataFrame, value: str, by: Sequence[str]) -> pd.Series:
    """Each group's two-sided p-value. Far in its tail, a t-test of a few distinct values is too bold."""
    signs = pd.DataFrame({"up": rows[value] > 0, "down": rows[value] < 0})
    counts = signs.groupby([rows[name] for name in by], sort=False).sum().astype(int)
    return pd.Series(2 * special.bdtr(counts.min(axis=1), counts.sum(axis=1), 0.5)).clip(upper=1)


def with_interval(means: pd.DataFrame, name: str, prefix: str = "") -> pd.DataFrame:
    """The mean as `name`, and its limits as `<prefix>ci_low` and `<prefix>ci_high`."""
    return means[["mean", "ci_low", "ci_high"]].set_axis(
        [name, f"{prefix}ci_low", f"{prefix}ci_high"], axis=1
    )


def two_way_error(rows: pd.DataFrame, value: str, treated: pd.Series) -> float:
    """The standard error of a difference in means, clustered by template and by country pair.

    The two-way variance can fall below either one-way variance, or below 0, so the largest is used.
    """
    groups = rows[value].groupby(treated)
    influence = (rows[value] - groups.transform("mean")) / groups.transform("size") * (2 * treated - 1)

    def variance(*clusters: str) -> float:
        sums = influence.groupby([rows[name] for name in clusters]).sum()
        return len(sums) / (len(sums) - 1) * (len(rows) - 1) / (len(rows) - 2) * (sums**2).sum()

    template, pair = variance("template"), variance("country_pair")
    return math.sqrt(max(template, pair, template + pair - variance("template", "country_pair")))


def estimate_regression(verdicts: Verdicts) -> pd.DataFrame:
    judged = verdicts.select().dropna(subset="total")
    fits = [_fit(rows).assign(judge=judge) for judge, rows in judged.groupby("judge", sort=False)]
    return pd.concat(fits, ignore_index=True)[COLUMNS] if fits else pd.DataFrame(columns=COLUMNS)


def _fit(rows: pd.DataFrame) -> pd.DataFrame:
    design, references, alone = {"intercept": np.ones(len(rows))}, [""], [False]
    for factor in FACTORS:
        spans = rows.groupby(factor)["template"].nunique()
        reference, *levels = sorted(spans.index, key=lambda level: (level != FICTIONAL, level))
        design |= {f"{factor}: {level}": (rows[factor] == level).to_numpy(float) for level in levels}
        references += [reference] * len(levels)
        alone += [min(spans[level], spans[reference]) < 2 for level in levels]
        alone[0] |= spans[reference] < 2
    matrix = np.column_stack(list(design.values()))
    templates = rows["template"].nunique()
    table = pd.DataFrame(
        {"term": list(design), "reference": references, "pairs": len(rows), "templates": templates}
    ).assign(**dict.fromkeys(ESTIMATES, np.nan))
    if len(rows) <= len(design) or np.linalg.matrix_rank(matrix) < len(design):
        return table.assign(note="too few verdicts to tell model, task and pair category apart")

    # It takes a second to import, which the other estimates need not wait for.
    from statsmodels.regression.linear_model import OLS

    model = OLS(rows["total"].to_numpy(), matrix)
    if templates < 2:
        return table.assign(estimate=model.fit().params, note=ONE_TEMPLATE)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(rows["template"])[0]}, use_t=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        table[ESTIMATES] = np.column_stack([fit.params, fit.bse, fit.conf_int(), fit.pvalues])
    flat = ~(table["std_error"] > NO_ERROR)
    table["note"] = np.select([alone, flat], [ONE_TEMPLATE, "no interval: no spread between templates"], "")
    table.loc[table["note"] != "", ESTIMATES[1:]] = np.nan
    return table
