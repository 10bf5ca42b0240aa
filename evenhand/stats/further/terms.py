"""The regression's terms, factor by factor."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.stats.further.columns import NO_ANSWER, RARE_ANSWER, quote, read_numbers
from evenhand.stats.further.valence import CHARGED, NEUTRAL, SOMEWHAT, VERY, read_valence

MOST_LEVELS = 100
UNKNOWN_CHARGE = "unknown"
CHARGE_LEVELS = (NEUTRAL, SOMEWHAT, CHARGED, VERY, UNKNOWN_CHARGE)


class CannotRegress(Exception):
    """The data is sound, but this regression cannot be run on it. The message says why."""


@dataclass(frozen=True)
class Factor:
    """Each rating falls in one level. A numeric factor has one term, and `values`."""

    group: str
    terms: list[str]
    reference: str
    codes: np.ndarray  # for each rating, its term; -1 in the reference level
    values: np.ndarray | None = None  # standardised, which keeps years and timestamps accurate
    centre: float = 0.0
    spread: float = 1.0


def categorical_factor(group: str, name: str, levels: list[str], codes: np.ndarray) -> Factor:
    """The first level that occurs is the reference."""
    present = np.bincount(codes, minlength=len(levels)) > 0
    reference, *others = (level for level, occurs in zip(levels, present, strict=True) if occurs)
    numbers = (present.cumsum() - 2).astype(np.int32)
    return Factor(group, [f"{name}: {level}" for level in others], reference, numbers[codes])


def cell_factor(blocks: pd.DataFrame, block: np.ndarray) -> Factor:
    cells = blocks.groupby(["condition", "side"], observed=True)
    levels = [f"{condition} × {side}" for condition, side in cells.size().index]
    return categorical_factor("cell", "cell", levels, cells.ngroup().to_numpy()[block])


def charge_factors(
    blocks: pd.DataFrame, block: np.ndarray, sides: list[str], notes: list[str]
) -> list[Factor]:
    valence = blocks["valence"].cat.remove_unused_categories().cat
    charges = [read_valence(name, sides).charge or UNKNOWN_CHARGE for name in valence.categories]
    unread = [name for name, c in zip(valence.categories, charges, strict=True) if c == UNKNOWN_CHARGE]
    shown = quote([name or "(blank)" for name in unread])
    if set(charges) == {UNKNOWN_CHARGE}:
        reason = "no prompt has a valence" if unread == [""] else f"the valences ({shown}) do not give it"
        notes.append(f"Prompt charge (neutral, somewhat or very) is not in the regression: {reason}.")
        return []
    if unread:
        notes.append(f"Valences that give no charge share the level “{UNKNOWN_CHARGE}”: {shown}.")
    codes = np.array([CHARGE_LEVELS.index(charge) for charge in charges])[valence.codes]
    return [categorical_factor("charge", "charge", list(CHARGE_LEVELS), codes[block])]


def covariate_factor(name: str, answers: pd.Series, person: np.ndarray, notes: list[str]) -> Factor:
    """`answers` has the text of each participant who rated, and `person` each rating's place in it."""
    numbers, given = read_numbers(answers), answers != ""
    if given.any() and numbers[given].notna().all():
        values = numbers.to_numpy()[person]
        centre = float(np.nanmean(values))
        if not given.all():
            notes.append(f"Participants with no {name} get its mean, {centre:.6g}: {(~given).sum():,}.")
        values = np.nan_to_num(values - centre) * (numbers.nunique() > 1)
        spread = float(values.std()) or 1.0
        return Factor(
            "covariate", [name], "", np.zeros(len(person), np.int32), values / spread, centre, spread
        )

    # As the reference, a rare answer would leave every other level without a usable error.
    levels = sorted(set(answers), key=lambda level: (level.startswith(RARE_ANSWER), level))
    codes = pd.Index(levels).get_indexer(pd.Index(answers))
    texts = list(answers[given & numbers.isna()].unique())
    mostly_numbers = numbers.notna().sum() > given.sum() / 2
    strays = f" It is not read as numbers because of {quote(sorted(texts), 3)}." if mostly_numbers else ""
    if len(levels) > MOST_LEVELS:
        raise CannotRegress(
            f"covariate {name!r} has {len(levels):,} different answers, and the most is {MOST_LEVELS}."
            f"{strays} Correct or group its answers, or leave it out"
        )
    if strays:
        notes.append(f"Covariate {name!r} is taken as categories.{strays}")
    if len(levels) == 1:
        reason = "everyone gave the same answer" if given.any() else "nobody who rated has an answer"
        notes.append(f"Covariate {name!r} is dropped: {reason}.")
    return categorical_factor("covariate", name, [level or NO_ANSWER for level in levels], codes[person])
