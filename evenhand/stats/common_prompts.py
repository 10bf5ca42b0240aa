"""Compare conditions on the prompts that all of them answered, or one that skips the hard ones would win."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.stats.cost_of_balance import ONE_SIDED

LEAST_SHARE_OF_PROMPTS = 0.25
MOST_NAMES = 3


@dataclass(frozen=True)
class Match:
    """What one comparison uses. `left_out` and `obstacles` are sentences, as in a `Finding`."""

    kept: np.ndarray  # for each block, whether it counts
    barred: tuple[str, ...] = ()  # conditions that keep their ratings, and take no part
    set_aside: int = 0  # prompts
    left_out: tuple[str, ...] = ()
    obstacles: tuple[str, ...] = ()


def match_prompts(
    blocks: pd.DataFrame,
    missing: pd.DataFrame,
    sides: list[str],
    strategies: Mapping[str, str],
    min_ratings: int,
) -> Match:
    """Match the conditions of one issue, or of all. `missing` is from `find_missing`."""
    everything = np.ones(len(blocks), bool)
    if not missing.to_numpy().any():
        return Match(everything)
    counts = blocks.groupby(["condition", "side"], observed=True).size().unstack(fill_value=0)
    entrants = counts.index[(counts.reindex(columns=sides, fill_value=0) >= min_ratings).all(axis=1)]
    prompts = pd.MultiIndex.from_frame(blocks[["issue", "prompt_name"]].astype(str))
    contested = blocks["condition"].isin(entrants).to_numpy()
    missing = missing.loc[missing.index.isin(prompts[contested]), list(entrants)]
    if len(entrants) < 2 or not missing.to_numpy().any():
        return Match(everything)

    has_prompts = bool((blocks["prompt_name"] != "").any())
    barred = _find_too_partial(missing, strategies, has_prompts)
    left_out = [f"Not compared, for lack of responses: {_name_some(barred)}."] if barred else []
    missing = missing.drop(columns=list(barred))
    aside, lacking = missing.any(axis=1), _name_some(tuple(missing.columns[missing.any()]))
    if not aside.any():
        return Match(everything, barred, left_out=tuple(left_out))
    if aside.all() or not has_prompts:
        obstacle = (
            "No prompt was answered by every condition, so the prompts may explain any difference."
            if has_prompts
            else f"The issues may explain any difference, because some have no ratings of {lacking}."
        )
        return Match(everything, barred, left_out=tuple(left_out), obstacles=(obstacle,))
    left_out.append(
        f"{aside.sum():,} of {len(aside):,} prompts {'is' if aside.sum() == 1 else 'are'} set aside, "
        f"for lack of a response from {lacking}."
    )
    if whole := aside.groupby(level="issue").all().sum():
        left_out.append(f"That leaves out {whole:,} of the issues altogether.")
    dropped = blocks["condition"].isin(missing.columns).to_numpy() & prompts.isin(missing.index[aside])
    return Match(~dropped, barred, int(aside.sum()), tuple(left_out))


def _find_too_partial(
    missing: pd.DataFrame, strategies: Mapping[str, str], has_prompts: bool
) -> tuple[str, ...]:
    """The conditions that would cost the others too much of their comparison, if two others remain."""
    share_of_issues = (~missing).groupby(level="issue").any().mean()
    # An answer that argues one side exists only on the issues that have that side.
    partial = (share_of_issues < 1) & (missing.columns.map(strategies.get) == ONE_SIDED)
    if has_prompts:
        partial |= (share_of_issues <= 0.5) | ((~missing).mean() < LEAST_SHARE_OF_PROMPTS)
    return tuple(missing.columns[partial]) if (~partial).sum() >= 2 else ()


def _name_some(names: tuple[str, ...]) -> str:
    if len(names) > MOST_NAMES + 1:
        return f"{', '.join(names[:MOST_NAMES])} and {len(names) - MOST_NAMES:,} others"
    return ", ".join(names)
