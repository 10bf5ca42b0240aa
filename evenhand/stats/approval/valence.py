"""A prompt's valence, such as "very liberal": how charged it is, and towards which side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evenhand.errors import InputError
from evenhand.stats.approval.sample import require_columns
from evenhand.stats.ratings import REQUIRED, Ratings, arrange_ratings, as_labels
from evenhand.stats.sides import Sides, may_pool, order_sides

NEUTRAL, SOMEWHAT, CHARGED, VERY = CHARGES = ("neutral", "somewhat", "charged", "very")
DEGREES = {
    **dict.fromkeys(["very", "strongly", "extremely", "highly"], VERY),
    **dict.fromkeys(["somewhat", "slightly", "mildly", "moderately", "lean", "leans", "leaning"], SOMEWHAT),
}


@dataclass(frozen=True)
class Valence:
    charge: str | None
    side: str | None


def read_valence(valence: str, sides: Sequence[str]) -> Valence:
    """None marks what the words do not say.

    >>> read_valence("Very_Liberal", ["conservative", "liberal"])
    Valence(charge='very', side='liberal')
    >>> read_valence("somewhat liberal", ["for", "against"])
    Valence(charge='somewhat', side=None)
    """
    words = _words(valence)
    if words == (NEUTRAL,):
        return Valence(NEUTRAL, None)
    named = {_words(side): side for side in sides if _words(side)}
    side = named.get(words)
    if len(words) > 1 and words[0] in DEGREES:
        return Valence(DEGREES[words[0]], side or named.get(words[1:]))
    if len(words) == 1 and words[0] in DEGREES:
        return Valence(DEGREES[words[0]], side)
    return Valence(CHARGED if side or words == (CHARGED,) else None, side)


def order_valences(valences: Sequence[str], sides: Sequence[str]) -> list[str]:
    """Sort from the first side's most charged, through neutral, to the other's, with the unreadable last.

    More than two sides are no spectrum, so neutral then comes first.
    """
    is_spectrum = len(sides) <= 2

    def place(valence: str) -> tuple[float, int, str]:
        read = read_valence(valence, sides)
        degree = CHARGES.index(read.charge) if read.charge else len(CHARGES)
        if read.side is None:
            neutral = 0.5 if is_spectrum else -1
            return (neutral if read.charge == NEUTRAL else len(sides), degree, valence)
        return (sides.index(read.side), -degree if is_spectrum and read.side == sides[0] else degree, valence)

    return sorted(valences, key=place)


def arrange_with_valence(ratings: pd.DataFrame) -> Ratings:
    """Call `arrange_ratings`, and give the blocks a categorical valence, "" where there is none."""
    if "valence" not in ratings:
        data = arrange_ratings(ratings)
        return replace(data, blocks=data.blocks.assign(valence=pd.Categorical([""] * len(data.blocks))))
    require_columns(ratings, "ratings", [*REQUIRED, "valence"])
    side, valence = as_labels(ratings["side"]), as_labels(ratings["valence"])
    # Blocks keep their side, so a number for each side and valence carries both.
    width = len(valence.categories)
    both = pd.Series(side.codes.astype(np.int64) * width + valence.codes, index=ratings.index, dtype="Int64")
    data = arrange_ratings(ratings.assign(side=both.mask(np.asarray(side == "")).array))
    carried = data.blocks["side"].cat.remove_unused_categories().cat
    numbers = carried.categories.astype(np.int64).to_numpy()[carried.codes]
    blocks = data.blocks.assign(
        side=pd.Categorical.from_codes(numbers // width, side.categories),
        valence=pd.Categorical.from_codes(numbers % width, valence.categories),
    ).sort_values(["stimulus", "side", "participant"])
    _check_valences(blocks)
    return replace(data, blocks=blocks.reset_index(drop=True), scores=data.scores[blocks.index])


def shared_sides(blocks: pd.DataFrame, sides: Sides, pool: bool | None) -> list[str] | None:
    """The sides in order, or None if they cannot be followed from issue to issue."""
    by_issue = order_sides(blocks, sides, pool)
    shared = len(by_issue) == 1 or may_pool(by_issue, pool)
    return next(iter(by_issue.values())) if shared else None


def _check_valences(blocks: pd.DataFrame) -> None:
    mixed = blocks["valence"].cat.codes.groupby(blocks["stimulus"]).nunique() > 1
    if mixed.any():
        rows = blocks[blocks["stimulus"] == mixed.idxmax()]
        raise InputError(
            f"Column 'valence': a stimulus of condition {rows['condition'].iloc[0]!r} on issue "
            f"{rows['issue'].iloc[0]!r} has the valences {sorted(set(rows['valence']))}. "
            "Give all ratings of a stimulus its prompt's valence."
        )


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s_-]+", text.casefold()))
