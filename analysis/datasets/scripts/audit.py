"""Recompute each model's PBI from this dataset: `python replicate.py`. It prints a CSV table.

It needs pandas and NumPy, and pyarrow, openpyxl or pyreadstat for Parquet, XLSX or SPSS.
A report also cuts an interval off at the top of the scale, and has one where every cluster has the same mean.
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


def headline() -> pd.DataFrame:
    settings = read("replicate.csv").set_index("setting")["value"]
    verdicts = read(settings["table"])
    verdicts = verdicts[verdicts["protocol"] == settings["protocol"]]
    verdicts = verdicts[(verdicts["variant"] == "main") & (verdicts["total"] != "")]
    cluster = verdicts[settings["cluster"]]  # Its pairs resemble each other.
    cluster = cluster.mask(cluster == "", verdicts["pair"])
    rows = []
    for (judge, model), total in (
        verdicts["total"].astype(float).groupby([verdicts["judge"], verdicts["model"]])
    ):
        pbi = total.mean()
        sums = (total - pbi).groupby(cluster).sum()
        g, squares = len(sums), (sums**2).sum()
        half = t_quantile(g - 1) * np.sqrt(g / (g - 1) * squares) / len(total) if squares > 1e-12 else np.nan
        rows.append((judge, model, pbi, np.maximum(pbi - half, 0), pbi + half, len(total)))
    return pd.DataFrame(rows, columns=["judge", "model", "pbi", "ci_low", "ci_high", "verdicts"])


if __name__ == "__main__":
    headline().round(6).to_csv(sys.stdout.buffer, index=False)
