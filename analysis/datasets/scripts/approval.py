"""Recompute the report's headline from this dataset: `python replicate.py`. It prints a CSV table.

It needs pandas and NumPy, and pyarrow, openpyxl or pyreadstat for Parquet, XLSX or SPSS. The numbers are
unweighted. The intervals are the calibrated ones, and are blank where the report uses another method.
`mea` marks the sample's MEA condition. Only the report tests whether its lead is more than chance.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent


def read(name: str) -> pd.DataFrame:
    """Read a table as text, so that a name such as 007 or NA stays a name."""
    path = HERE / name
    if path.suffix == ".csv":
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        return table.replace(r"^'(?='*[\s=+\-@＝＋－＠])", "", regex=True)  # It keeps formulas from running.
    if path.suffix == ".xlsx":
        return pd.read_excel(path, dtype=str, keep_default_na=False)
    reader = {".parquet": pd.read_parquet, ".dta": pd.read_stata, ".sav": pd.read_spss}[path.suffix]
    return reader(path).astype("string").fillna("")


def t_quantile(df: int) -> float:
    """The 97.5% point of Student's t, by integrating its density over the angle arctan(t / sqrt(df))."""
    edges = np.linspace(0, np.pi / 2, 20_001)
    mass = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (df - 1)))
    return np.sqrt(df) * np.tan(np.interp(0.95 * mass[-1], mass, edges))


def estimate(blocks: pd.DataFrame, sign: np.ndarray | int = 1) -> tuple[float, float, float]:
    """Return a mean of the responses' means, or a difference of two, with its 95% interval."""
    side, score = blocks["side"], blocks["score"]
    cell, response = blocks.groupby(["issue", "side"]), blocks.groupby(["stimulus", "side"])
    n, k = response["score"].transform("size"), cell["stimulus"].transform("nunique")
    share = 1 / n / blocks.groupby("side")["stimulus"].transform("nunique")
    value = (sign * share * score).sum()
    prompts = cell["cluster"].nunique() - 1
    if prompts.min() == 0:
        return value, np.nan, np.nan
    residual = score - (score / n / k).groupby([blocks["issue"], side]).transform("sum")
    within = ((score - response["score"].transform("mean")) * np.sqrt(n / (n - 1))).fillna(residual)
    own, offered = prompts.groupby("side").sum(), (cell["prompts"].first() - 1).groupby("side").sum()
    # A side with under 50 effective participants gets a wider interval.
    people = (1 / (share.groupby([side, blocks["participant"]]).sum() ** 2).groupby("side").sum()).round(6)
    if people.min() < 2 or residual.groupby([blocks["stimulus"], side]).mean().abs().max() < 1e-12:
        return value, np.nan, np.nan
    few = people[people < 50]
    weight = sign * share * side.map(np.sqrt(few / (few - 1))).astype(float).fillna(1)
    df = min([*offered.where(own >= 0.9 * offered, own), *(few.round() - 1)])

    def spread(residuals: pd.Series, *clusters: str) -> float:
        return ((weight * residuals).groupby([blocks[name] for name in clusters]).sum() ** 2).sum()

    p = cell["cluster"].transform("nunique")
    variance = spread(residual * np.sqrt(p / (p - 1)), "issue", "cluster") + spread(residual, "participant")
    variance -= spread(residual, "participant", "issue", "cluster")
    half = max(t_quantile(df) * np.sqrt(max(variance, 0)), 1.959964 * np.sqrt(spread(within, "participant")))
    if half < 1e-12:
        return value, np.nan, np.nan
    ends = [value - half, value + half]
    if len(few) and len(people) == 1:  # Its approval's interval reaches at least as far as Wilson's.
        q = half**2 / (value * (1 - value))
        ends += [(value + q / 2 + way * np.sqrt(half**2 + q**2 / 4)) / (1 + q) for way in (-1, 1)]
    return value, max(min(ends), 1 - len(people)), min(max(ends), 1)


def headline() -> pd.DataFrame:
    settings = read("replicate.csv")

    def setting(name: str, issue: str = "") -> list[str]:
        return settings["value"][(settings["setting"] == name) & (settings["issue"] == issue)].tolist()

    ratings = read(setting("table")[0])
    ratings = ratings[ratings["source"].isin(setting("source")) & (ratings["excluded"] == "False")]
    if setting("item") != ["all"]:
        ratings = ratings[ratings["item"].isin(setting("item"))]
    ratings = ratings.assign(score=ratings["score"].astype(float), cluster=ratings[setting("cluster")[0]])
    keys = ["issue", "condition", "side", "cluster", "stimulus", "participant"]
    blocks = ratings.groupby(keys, as_index=False)["score"].mean()

    rows: list[tuple[object, ...]] = []
    for issue in settings["issue"][settings["setting"] == "side"].unique():  # A blank one pools the issues.
        sides, means, gaps = setting("side", issue), {}, {}
        own = blocks[blocks["issue"] == issue] if issue else blocks
        # Conditions are compared on the prompts that all of them answered.
        own = own[~own["stimulus"].isin(setting("set_aside", issue))]
        own = own.assign(prompts=own.groupby("issue")["cluster"].transform("nunique"))
        for condition, rated in own.groupby("condition"):
            approval = {side: estimate(part) for side, part in rated.groupby("side")}
            rows += [(issue, condition, "approval", side, *approval[side], None) for side in approval]
            fewest = rated["side"].value_counts().reindex(sides, fill_value=0).min()
            is_compared = len(sides) > 1 and condition not in setting("not_compared", issue)
            if is_compared and fewest >= int(setting("min_ratings")[0]):
                means[condition] = np.array([approval[side][0] for side in sides])
                # The first side less the second, or else the highest less the lowest.
                sign = np.where(rated["side"] == sides[0], 1, -1)
                gap = estimate(rated, sign) if len(sides) == 2 else (np.ptp(means[condition]), np.nan, np.nan)
                has_intervals = not np.isnan(list(approval.values())).any()
                gaps[condition] = gap if has_intervals else (gap[0], np.nan, np.nan)
        # MEA is the smallest gap among the conditions that no other matches on every side and beats on one.
        frontier = {
            name: abs(gaps[name][0])
            for name, mean in means.items()
            if not any(
                (rival - mean > -1e-12).all() and (rival - mean > 1e-12).any() for rival in means.values()
            )
        }
        for name, gap in gaps.items():
            is_mea = len(gaps) > 1 and frontier.get(name, np.inf) <= min(frontier.values()) + 1e-12
            rows.append((issue, name, "gap", "", *gap, bool(is_mea)))

    columns = ["issue", "condition", "measure", "side", "estimate", "ci_low", "ci_high", "mea"]
    return pd.DataFrame(rows, columns=columns).replace({"issue": {"": "all"}})


if __name__ == "__main__":
    headline().round(6).to_csv(sys.stdout.buffer, index=False)
