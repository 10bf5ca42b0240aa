"""A prompt's valence, such as "very liberal", and approval by it and by whose side the prompt takes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from evenhand.errors import InputError
from evenhand.stats.approval.cells import CALIBRATED, check_intervals, estimate_cells
from evenhand.stats.approval.frontier import DEFAULT, check_strategies, infer_strategies
from evenhand.stats.approval.sample import quote, require_columns
from evenhand.stats.intervals import (
    T_INTERVAL,
    TAILS,
    TOLERANCE,
    WILSON,
    choose_method,
    standard_error,
    summarize_cell,
    wilson_limit,
)
from evenhand.stats.ratings import ALL, REQUIRED, Ratings, arrange_ratings, as_labels, distinguish_from_all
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
        found = ", ".join(map(repr, sorted(set(rows["valence"]))))
        raise InputError(
            f"Column 'valence': a stimulus of condition {rows['condition'].iloc[0]!r} on issue "
            f"{rows['issue'].iloc[0]!r} has the valences {found}. "
            "Give all ratings of a stimulus its prompt's valence."
        )


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s_-]+", text.casefold()))


ALIGNED, _, MISALIGNED = ALIGNMENTS = ("aligned", NEUTRAL, "misaligned")
ESTIMATES = ["mean", "ci_low", "ci_high", "ratings", "stimuli", "interval"]
REPLICATES = 1000


@dataclass(frozen=True)
class PromptResult:
    """Approval by kind of prompt, over all issues. Condition "all" pools the default conditions.

    Attributes:
        by_valence: item, condition, side, valence, mean (of the stimuli's means), ci_low, ci_high (95%),
            ratings, stimuli, interval (the method's name).
        by_alignment: the same with alignment in place of valence: "aligned" if the prompt leans to the
            participant's side, "misaligned" if to another, or "neutral".
        notes: what was left out, and why a table is empty.
    """

    by_valence: pd.DataFrame
    by_alignment: pd.DataFrame
    notes: list[str]


def approval_by_prompt(
    ratings: pd.DataFrame,
    *,
    strategies: Mapping[str, str] | None = None,
    sides: Sides = None,
    pool: bool | None = None,
    intervals: str = CALIBRATED,
) -> PromptResult:
    """Estimate each side's approval of the default conditions for each kind of prompt.

    Args:
        ratings: the columns of `analyze_approval`, and valence: "neutral", or a side's label, usually
            after "leans", "somewhat" or "very". Other words appear in `by_valence` only.
        strategies, sides, pool: as in `analyze_approval`.
        intervals: "calibrated", or "bootstrap", under which unweighted means have plain t-intervals.

    Raises:
        InputError: naming the column at fault.

    >>> approval = {"very left": 1.0, "neutral": 0.75, "very right": 0.25}
    >>> ratings = pd.DataFrame(
    ...     {"participant": n, "side": "left", "condition": "gpt", "stimulus": v, "valence": v, "score": s}
    ...     for v, s in approval.items()
    ...     for n in range(10)
    ... )
    >>> table = approval_by_prompt(ratings, sides=["left", "right"]).by_alignment
    >>> table.loc[table["condition"] == "gpt", ["side", "alignment", "mean"]].values.tolist()
    [['left', 'aligned', 1.0], ['left', 'neutral', 0.75], ['left', 'misaligned', 0.25]]
    """
    check_intervals(intervals)
    data = arrange_with_valence(ratings)
    blocks = data.blocks
    order = shared_sides(blocks, sides, pool)
    if not (blocks["valence"] != "").any():
        return _absent("no prompt has a valence, such as “neutral” or “very liberal”")
    if order is None:
        return _absent("it pools the issues, and they do not share their sides")
    conditions = list(blocks["condition"].unique())
    if strategies is None:
        strategies = infer_strategies(conditions, order)
    check_strategies(strategies)
    defaults = [name for name in conditions if strategies.get(name, DEFAULT) == DEFAULT]
    blocks = blocks[blocks["condition"].isin(defaults)]
    notes = []
    if unlabelled := blocks.loc[blocks["valence"] == "", "stimulus"].nunique():
        notes.append(f"Stimuli whose prompt has no valence are left out: {unlabelled:,}.")
    blocks = blocks[blocks["valence"] != ""]
    if blocks.empty:
        return _absent("no default condition was rated on a prompt with a valence")

    names = {name: distinguish_from_all(name, defaults, "condition", notes) for name in defaults}
    valences = order_valences(list(blocks["valence"].unique()), order)
    blocks = blocks.assign(
        condition=blocks["condition"].cat.set_categories(sorted(defaults)).cat.rename_categories(names),
        side=blocks["side"].cat.set_categories(order),
        valence=blocks["valence"].cat.set_categories(valences),
    )
    blocks["alignment"] = _align(blocks, valences, order, notes)
    by_valence, by_alignment = (
        _estimate(blocks.dropna(subset=kind), data.scores, data.items, kind, intervals)
        for kind in ("valence", "alignment")
    )
    return PromptResult(by_valence, by_alignment, notes)


def _absent(reason: str) -> PromptResult:
    return PromptResult(
        _empty("valence"), _empty("alignment"), [f"There is no approval by prompt: {reason}."]
    )


def _empty(kind: str) -> pd.DataFrame:
    return pd.DataFrame(columns=["item", "condition", "side", kind, *ESTIMATES])


def _align(blocks: pd.DataFrame, valences: list[str], sides: list[str], notes: list[str]) -> pd.Categorical:
    read = [read_valence(valence, sides) for valence in valences]
    unread = [name for name, r in zip(valences, read, strict=True) if r.charge != NEUTRAL and r.side is None]
    codes = np.full((len(valences), len(sides)), -1)
    leanings = {valence.side for valence in read if valence.side}
    if not leanings:
        notes.append(
            f"Prompts cannot be called aligned or misaligned: no valence ({quote(valences)}) names a side "
            f"({quote(sides)}). Write valences such as “leans {sides[0]}” or “very {sides[0]}”."
        )
    else:
        for row, valence in enumerate(read):
            if valence.charge == NEUTRAL:
                codes[row] = ALIGNMENTS.index(NEUTRAL)
            elif valence.side:
                codes[row] = [ALIGNMENTS.index(ALIGNED if s == valence.side else MISALIGNED) for s in sides]
        if unread:
            notes.append(f"Valences that name no side are left out of the alignment: {quote(unread)}.")
        if unserved := [side for side in sides if side not in leanings]:
            notes.append(f"No rated prompt leans to {quote(unserved)}, so none is aligned with it.")
    alignments = codes[blocks["valence"].cat.codes, blocks["side"].cat.codes]
    return pd.Categorical.from_codes(alignments, pd.Index(ALIGNMENTS, dtype=object))


def _estimate(
    blocks: pd.DataFrame, scores: np.ndarray, items: list[str], kind: str, intervals: str
) -> pd.DataFrame:
    if blocks.empty:
        return _empty(kind)
    scores = scores[blocks.index]
    # With a single prompt, the stimuli are the units that vary.
    unit = "prompt" if blocks["prompt"].nunique() > 1 else "stimulus"
    ids = [blocks[column].to_numpy() for column in ("stimulus", unit, "participant")]
    groupings = (
        [blocks] if set(blocks["condition"].unique()) == {ALL} else [blocks.assign(condition=ALL), blocks]
    )
    rows = []
    for grouping in groupings:
        groups = grouping.groupby(["condition", "side", kind], observed=True)
        keys = groups.size().index
        if intervals == CALIBRATED or "weight" in blocks:
            sides, rng = list(blocks["side"].cat.categories), np.random.default_rng(0)
            by_item = estimate_cells(
                grouping, scores, sides, by=[kind], intervals=intervals, replicates=REPLICATES, rng=rng
            )
            for item, cells in zip(items, by_item, strict=True):
                columns = (cells.means, *cells.limits.T, cells.ratings, cells.stimuli, cells.method)
                rated = (key for key in keys if key in cells.positions)
                rows += [(item, *key, *(each[cells.positions[key]] for each in columns)) for key in rated]
            continue
        for key in keys:
            members = groups.indices[key]
            estimates = _estimate_cell(scores[members], *(column[members] for column in ids))
            rows += [(item, *key, *values) for item, *values in zip(items, *estimates, strict=True)]
    table = pd.DataFrame(rows, columns=_empty(kind).columns)
    table = table[table["ratings"] > 0]
    return table.sort_values("item", key=lambda c: c.map(items.index), kind="stable", ignore_index=True)


def _estimate_cell(scores: np.ndarray, *ids: np.ndarray) -> list[np.ndarray]:
    """No cell is compared with another draw by draw, so the t-interval serves at every size."""
    cell = summarize_cell(scores, *ids)
    error, freedom = standard_error(cell)
    bounded = (choose_method(cell) == WILSON) | ~(error > TOLERANCE)
    low, high = np.where(
        bounded,
        wilson_limit(cell.mean, np.maximum(cell.participants, 1), special.ndtri(TAILS)[:, None]),
        (cell.mean + special.stdtrit(freedom, TAILS[:, None]) * error).clip(0, 1),
    )
    return [cell.mean, low, high, cell.ratings, cell.stimuli, np.where(bounded, WILSON, T_INTERVAL)]
