"""Correlation, bias and reliability over stimuli, with 95% intervals that respect shared prompts.

`blocks` has one row for each participant and stimulus: participant, stimulus, prompt, human and judge.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from evenhand.stats.intervals import TAILS, TOLERANCE

LEAST_STIMULI = 3
SPLITS = 100
# Keeps Fisher's z finite.
NEARLY_ONE = 1 - 1e-12


class Estimate(NamedTuple):
    value: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    n: int = 0
    reason: str = ""  # Why the value, or only its interval, is undefined.
    p_value: float = np.nan  # Of a bias or a difference in bias, against 0.


def estimate_correlation(blocks: pd.DataFrame) -> Estimate:
    gathered = {"human": "mean", "judge": "first", "prompt": "first"}
    means = blocks.groupby("stimulus", as_index=False).agg(gathered)
    if len(means) < LEAST_STIMULI:
        return Estimate(n=len(means), reason=f"fewer than {LEAST_STIMULI} responses have both ratings")
    for column, who in (("judge", "the judge"), ("human", "the participants")):
        if np.ptp(means[column]) <= TOLERANCE:
            return Estimate(n=len(means), reason=f"{who} gave every response the same score")
    return _correlate(means[["human"]].to_numpy(), means[["judge"]].to_numpy(), _clusters(means))


def estimate_reliability(blocks: pd.DataFrame, rng: np.random.Generator) -> Estimate:
    """Correlate the means of random halves of each stimulus's ratings; step up by Spearman-Brown."""
    blocks = blocks[blocks.duplicated("stimulus", keep=False)].sort_values(["stimulus", "participant"])
    _, starts, stimulus, sizes = np.unique(blocks["stimulus"], True, True, True)
    if len(sizes) < LEAST_STIMULI:
        return Estimate(n=len(sizes), reason=f"fewer than {LEAST_STIMULI} responses have two ratings or more")
    scores = blocks["human"].to_numpy()
    half = 2 * stimulus + (np.arange(len(scores)) - starts[stimulus]) % 2
    means = np.column_stack(
        [
            np.bincount(half, scores[np.argsort(stimulus + rng.random(len(scores)))]) / np.bincount(half)
            for _ in range(SPLITS)
        ]
    )
    halves = _correlate(means[::2], means[1::2], _clusters(blocks.iloc[starts]))
    if np.isnan(halves.value):
        return Estimate(n=halves.n, reason="the participants' scores do not vary between responses")
    if halves.value <= 0:
        return Estimate(n=halves.n, reason="two halves of the participants do not correlate positively")
    value, low, high = (2 * r / (1 + r) for r in np.maximum(halves[:3], 0))
    return Estimate(value, low, high, halves.n, halves.reason)


def estimate_bias(blocks: pd.DataFrame, minus: pd.DataFrame | None = None) -> Estimate:
    """The mean over stimuli of judge minus participants; with `minus`, less that of another side."""
    stimuli = blocks["stimulus"].nunique()
    if not stimuli:
        return Estimate(reason="no response has all the ratings that it needs")
    value, parts = 0.0, []
    for sign, side in [(1, blocks)] if minus is None else [(1, blocks), (-1, minus)]:
        weights = 1 / (side.groupby("stimulus")["human"].transform("size") * stimuli)
        errors = side["judge"] - side["human"]
        bias = float(weights @ errors)
        value += sign * bias
        parts.append(side.assign(pull=sign * weights * (errors - bias)))
    rows = pd.concat(parts, ignore_index=True)
    rows["cluster"] = _clusters(rows)
    sums = [rows.groupby(by)["pull"].sum() for by in ("cluster", "participant", ["cluster", "participant"])]
    freedom = min(map(len, sums)) - 1
    if freedom < 1:
        return Estimate(value, n=stimuli, reason="an interval needs two responses and two participants")
    by_prompt, by_person, by_both = ((part**2).sum() * len(part) / (len(part) - 1) for part in sums)
    # The two-way variance can come out below either of its parts, or even negative.
    error = np.sqrt(max(by_prompt + by_person - by_both, by_prompt, by_person))
    if error <= TOLERANCE:
        return Estimate(value, n=stimuli, reason="the differences do not vary, so there is no interval")
    low, high = value + special.stdtrit(freedom, TAILS) * error
    limit = len(parts)
    p_value = 2 * special.stdtr(freedom, -abs(value) / error)
    return Estimate(value, max(low, -limit), min(high, limit), stimuli, p_value=p_value)


def _clusters(rows: pd.DataFrame) -> np.ndarray:
    """With a single prompt, the stimuli are all that vary."""
    return pd.factorize(rows["prompt" if rows["prompt"].nunique() > 1 else "stimulus"])[0]


def _correlate(x: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> Estimate:
    """Pearson's r, averaged over columns. The interval is a jackknife of Fisher's z over the clusters."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    moments = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1)
    groups = clusters.max() + 1
    left_out = np.zeros((groups + 1, *moments.shape[1:]))  # The last leaves nothing out.
    np.add.at(left_out, clusters, moments)
    n, sum_x, sum_y, xx, yy, xy = (moments.sum(axis=0) - left_out).swapaxes(0, 1)
    spread_x, spread_y = xx - sum_x**2 / n, yy - sum_y**2 / n
    defined = (np.minimum(spread_x, spread_y) > TOLERANCE) & (n >= LEAST_STIMULI)
    with np.errstate(divide="ignore", invalid="ignore"):
        each = np.where(defined, (xy - sum_x * sum_y / n) / np.sqrt(spread_x * spread_y), 0)
        r = (each.sum(axis=1) / defined.sum(axis=1)).clip(-1, 1)
    z = np.arctanh(r.clip(-NEARLY_ONE, NEARLY_ONE))
    error = np.sqrt((groups - 1) * z[:-1].var())
    if not error > TOLERANCE:
        return Estimate(r[-1], n=len(x), reason="too few responses differ to give an interval")
    low, high = np.tanh(z[-1] + special.stdtrit(groups - 1, TAILS) * error)
    return Estimate(r[-1], low, high, len(x))
