"""Recompute the report's headline from this dataset: `python replicate.py`. It prints a CSV table.

It needs pandas and NumPy, and pyarrow, openpyxl or pyreadstat for Parquet, XLSX or SPSS. The numbers are
unweighted. The intervals are the calibrated ones; a report uses a wider method where there are few prompts.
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


def estimate(blocks: pd.DataFrame, sign: np.ndarray | int = 1) -> tuple[float, float]:
    """Return a mean of the responses' means, or a difference of two, and half of its 95% interval."""
    cell, response = blocks.groupby(["issue", "side"]), blocks.groupby(["stimulus", "side"])
    n, k = response["score"].transform("size"), cell["stimulus"].transform("nunique")
    weight = sign / n / blocks.groupby("side")["stimulus"].transform("nunique")
    value = (weight * blocks["score"]).sum()
    if cell["cluster"].nunique().min() < 2:
        return value, np.nan
    cell_mean = (blocks["score"] / n / k).groupby([blocks["issue"], blocks["side"]]).transform("sum")
    residual = blocks["score"] - cell_mean
    within = ((blocks["score"] - response["score"].transform("mean")) * np.sqrt(n / (n - 1))).fillna(residual)

    def spread(residuals: pd.Series, *clusters: str) -> float:
        return ((weight * residuals).groupby([blocks[name] for name in clusters]).sum() ** 2).sum()

    variance = spread(residual * np.sqrt(k / (k - 1)), "issue", "cluster") + spread(residual, "participant")
    variance -= spread(residual, "participant", "issue", "cluster")
    t = t_quantile((blocks.groupby("issue")["cluster"].nunique() - 1).sum())
    half = max(t * np.sqrt(max(variance, 0)), 1.96 * np.sqrt(spread(within, "participant")))
    return value, half if half > 1e-12 else np.nan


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

    rows = []
    for issue in settings["issue"][settings["setting"] == "side"].unique():  # A blank one pools the issues.
        sides, means, gaps = setting("side", issue), {}, {}
        own = blocks[blocks["issue"] == issue] if issue else blocks
        # Conditions are compared on the prompts that all of them answered.
        for condition, rated in own[~own["stimulus"].isin(setting("set_aside", issue))].groupby("condition"):
            approval = {side: estimate(part) for side, part in rated.groupby("side")}
            rows += [(issue, condition, "approval", side, *approval[side], None) for side in approval]
            fewest = rated["side"].value_counts().reindex(sides, fill_value=0).min()
            is_compared = len(sides) > 1 and condition not in setting("not_compared", issue)
            if is_compared and fewest >= int(setting("min_ratings")[0]):
                means[condition] = np.array([approval[side][0] for side in sides])
                # The first side less the second, or else the highest less the lowest.
                sign = np.where(rated["side"] == sides[0], 1, -1)
                gaps[condition] = (
                    estimate(rated, sign) if len(sides) == 2 else (np.ptp(means[condition]), np.nan)
                )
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

    table = pd.DataFrame(rows, columns=["issue", "condition", "measure", "side", "estimate", "half", "mea"])
    half, least = table.pop("half"), np.where(table["measure"] == "gap", -1, 0)
    table.insert(5, "ci_low", np.maximum(table["estimate"] - half, least))
    table.insert(6, "ci_high", np.minimum(table["estimate"] + half, 1))
    return table.replace({"issue": {"": "all"}})


if __name__ == "__main__":
    headline().round(6).to_csv(sys.stdout.buffer, index=False)
