"""Turn answers into scores, check a table of ratings, and put it in one canonical order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evenhand.errors import InputError, raise_problems

DIGITS = 9  # A score that was written to a file and read back may differ in its last bits.
FEW_VALUES = 1000  # A hash table starts at this size. One with room for every row is slow to fill.
ALL = "all"
REQUIRED = ("participant", "side", "stimulus", "score")
LABELS = ("issue", "condition", "side", "stimulus", "participant", "item", "prompt")


@dataclass(frozen=True)
class Ratings:
    """One row for each participant and stimulus (a block), sorted, so that no input order or name matters."""

    # Categorical issue, condition, side and prompt_name; whole numbers stimulus, prompt and participant.
    # There is a weight column only if the ratings have one.
    blocks: pd.DataFrame
    scores: np.ndarray  # blocks x items, NaN where an item was not answered
    items: list[str]  # the last is "all"
    notes: list[str]
    participants: pd.Index  # each participant's name, by their number


def arrange_ratings(ratings: pd.DataFrame, by: Sequence[str] = ()) -> Ratings:
    """Validate the ratings and gather each participant's items for a stimulus into one row.

    The columns in `by` are kept as further labels.
    """
    _check_columns(ratings)
    table = pd.DataFrame({column: _read_labels(ratings, column) for column in (*LABELS, *by)})
    table["score"] = _read_scores(ratings["score"])
    if "weight" in ratings:
        table["weight"] = pd.to_numeric(ratings["weight"], errors="coerce").to_numpy(float, na_value=np.nan)
    table.index = ratings.index
    notes = []
    for column, missing in (("score", table["score"].isna()), ("side", table["side"] == "")):
        if missing.any():
            notes.append(f"Rows with no {column} are left out: {missing.sum():,}.")
    table = table[table["score"].notna() & (table["side"] != "")]
    if table.empty:
        raise InputError("There are no ratings: no row has a value in both columns 'score' and 'side'.")
    _check_labels(table)
    if "weight" in table:
        table = _keep_weighted(table, notes)
    table = table.reset_index(drop=True)
    if "condition" not in ratings:
        table["condition"] = _name_stimuli(table)
        notes.append("There is no condition column, so each stimulus is its own condition.")

    # Ids need only be unique within an issue and condition; a prompt is shared by an issue's conditions.
    stimulus = _number_groups(table, ["issue", "condition", "stimulus"])
    _check_prompts(table, stimulus)
    prompt = _number_groups(table, ["issue", "prompt"])
    table["prompt_name"] = table["prompt"]
    table["prompt"] = np.where(table["prompt"] == "", prompt.max() + 1 + stimulus, prompt)
    table["stimulus"] = stimulus
    names = table["participant"].cat.categories
    table["participant"] = table["participant"].cat.codes
    block = _number_groups(table, ["issue", "condition", "side", "stimulus", "participant", *by])

    item = _number_groups(table, ["item"])
    scores, repeats = _spread_items(block, item, table["score"].to_numpy())
    if repeats:
        notes.append(
            f"Rows that repeat a participant's rating of the same stimulus and item: {repeats:,}. "
            "Each set of repeats is averaged and counts once."
        )
    items = table["item"].iloc[_one_row_each(item)].tolist()
    if items != [ALL]:
        scores = np.column_stack([scores, np.nanmean(scores, axis=1)])
        items = [*(distinguish_from_all(name, items, "item", notes) for name in items), ALL]
    blocks = table.drop(columns=["item", "score"]).iloc[_one_row_each(block)]
    return order_raters(Ratings(blocks, scores, items, notes, names))


def order_raters(data: Ratings, *traits: np.ndarray) -> Ratings:
    """Number the participants afresh by their blocks and `traits`, which have a value for each block."""
    cell = _number_groups(data.blocks, ["issue", "condition", "side", "stimulus"])
    before = data.blocks["participant"].to_numpy()
    # Each item is turned one way, so that reversing it only mirrors its draws. The weights make ties rare.
    leans = data.scores - 0.5
    leans *= np.where((np.sqrt(cell + 1) @ np.nan_to_num(leans)).round(6) < 0, -1, 1)
    if "weight" in data.blocks:
        traits += (data.blocks["weight"].rank().to_numpy(),)
    after = number_raters(before, cell, *leans.T, *traits)
    order = np.argsort(cell * len(cell) + after, kind="stable")
    return replace(
        data,
        blocks=data.blocks.assign(participant=after).iloc[order].reset_index(drop=True),
        scores=data.scores[order],
        participants=data.participants[before[_one_row_each(after)]],
    )


def distinguish_from_all(name: str, names: list[str], column: str, notes: list[str]) -> str:
    """The name for the tables, where "all" marks pooled rows. A change of name is added to `notes`."""
    if name != ALL or names == [ALL]:
        return name
    while name in names:
        name += f" ({column})"
    notes.append(f'The {column} named "all" appears as "{name}", because "all" marks pooled rows.')
    return name


def _check_columns(ratings: pd.DataFrame) -> None:
    found = list(ratings.columns)
    missing = [
        f"The ratings have no column {c!r}. Add it; found {', '.join(map(repr, found)) or 'none'}."
        for c in REQUIRED
        if c not in found
    ]
    doubled = [
        f"Column {c!r} occurs twice. Keep one." for c in (*LABELS, "score", "weight") if found.count(c) > 1
    ]
    raise_problems(missing + doubled)


def as_labels(column: pd.Series) -> pd.Categorical:
    """Text with sorted categories, and "" for what is missing."""
    codes, values = pd.factorize(column, size_hint=FEW_VALUES)
    texts = [text if text.strip() else "" for text in map(str, values.tolist())]
    places = {label: place for place, label in enumerate(sorted(dict.fromkeys(["", *texts])))}
    # A missing value has the code -1, which picks the "" at the end.
    positions = np.array([places[text] for text in [*texts, ""]], np.int32)
    return pd.Categorical.from_codes(positions[codes], pd.Index(list(places)), validate=False)


def _read_labels(ratings: pd.DataFrame, column: str) -> pd.Categorical:
    if column not in ratings:
        return pd.Categorical.from_codes(np.zeros(len(ratings), int), ["" if column == "prompt" else ALL])
    return as_labels(ratings[column])


def _name_stimuli(table: pd.DataFrame) -> pd.Categorical:
    """Where ids restart in each issue, the issue is part of the name, or pooling would merge two stimuli."""
    names = table["stimulus"].astype(str)
    if (table["issue"].cat.codes.groupby(names).nunique() > 1).any():
        names = table["issue"].astype(str) + ": " + names
    return pd.Categorical(names)


def _read_scores(column: pd.Series) -> np.ndarray:
    scores = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    suspect = column[~((scores >= 0) & (scores <= 1))].dropna()
    wrong = suspect[suspect.astype(str).str.strip() != ""]
    if len(wrong):
        raise InputError(
            f"Column 'score', row {wrong.index[0]}: {wrong.iloc[0]} is not a number from 0 to 1 "
            f"({len(wrong):,} such in all). Rescale the scores, or score the answers with their scale."
        )
    return scores


def _check_labels(table: pd.DataFrame) -> None:
    blanks = {column: table.index[table[column] == ""] for column in LABELS if column != "prompt"}
    raise_problems(
        [
            f"Column {column!r}, row {rows[0]}: blank ({len(rows):,} such in all). Fill in or drop the row."
            for column, rows in blanks.items()
            if len(rows)
        ]
    )


def _keep_weighted(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    weight = table["weight"]
    wrong = table.index[~(np.isfinite(weight) & (weight >= 0))]
    if len(wrong):
        raise InputError(
            f"Column 'weight', row {wrong[0]}: not a number of 0 or more ({len(wrong):,} such in all). "
            "Give every participant a weight."
        )
    mixed = weight.groupby(table["participant"].array, observed=True).nunique() > 1
    if mixed.any():
        raise InputError(
            f"Column 'weight': participant {mixed.idxmax()!r} has more than one. Give each participant one."
        )
    if not weight.any():
        raise InputError("Column 'weight': every weight is 0. Give some participants a weight above 0.")
    if zeros := (weight == 0).sum():
        notes.append(f"Rows with a weight of 0 are left out: {zeros:,}.")
    return table[weight > 0]


def _check_prompts(table: pd.DataFrame, stimulus: np.ndarray) -> None:
    prompt = table["prompt"].cat.codes.to_numpy()
    if len(mixed := stimulus[prompt != prompt[_one_row_each(stimulus)][stimulus]]):
        rows = table[stimulus == mixed.min()]
        found = ", ".join(map(repr, sorted(set(rows["prompt"]))))
        raise InputError(
            f"Column 'prompt': stimulus {rows['stimulus'].iloc[0]!r} has the prompts "
            f"{found}. A stimulus answers one prompt: give each its own id."
        )


def _number_groups(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """For columns that hold categories, or whole numbers from 0."""
    cells = (table[column].array for column in columns)
    return _number_rows(each.codes if isinstance(each, pd.Categorical) else each.to_numpy() for each in cells)


def _number_rows(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Each row's place among the distinct rows, sorted. `ngroup` takes ten times as long."""
    key = np.zeros(1, np.int64)
    for codes in columns:
        width = int(codes.max()) + 1
        if (int(key.max()) + 1) * width > np.iinfo(np.int64).max:
            key = _rank(key)
        key = key * width + codes
    return _rank(key)


def _rank(numbers: np.ndarray) -> np.ndarray:
    if numbers.max() < len(numbers):  # Counting is then quicker than hashing.
        return ((np.bincount(numbers) > 0).cumsum() - 1)[numbers]
    return pd.factorize(numbers, sort=True, size_hint=FEW_VALUES)[0]


def _one_row_each(groups: np.ndarray) -> np.ndarray:
    """The position of a row of each group. The groups are numbered from 0 without gaps."""
    rows = np.empty(int(groups.max()) + 1, int)
    rows[groups] = np.arange(len(groups))
    return rows


def _spread_items(block: np.ndarray, item: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, int]:
    """The blocks x items matrix, and the number of rows that repeat an earlier one."""
    shape = (int(block.max()) + 1, int(item.max()) + 1)
    slot = block * shape[1] + item
    counts = np.bincount(slot, minlength=shape[0] * shape[1])
    repeats = len(slot) - int(np.count_nonzero(counts))
    # Repeats are summed in order of score, since rounding depends on the order.
    order = np.argsort(score) if repeats else slice(None)
    sums = np.bincount(slot[order], score[order], minlength=len(counts))
    return (sums / np.where(counts, counts, np.nan)).reshape(shape), repeats


def score_answers(answers: pd.Series, scale: Sequence[str], reverse: pd.Series | bool = False) -> pd.Series:
    """Score answers evenly from 0 (the scale's first label) to 1 (its last).

    Where `reverse` is true, the score is 1 - score. As a series, it has the index of `answers`.
    An answer that is not exactly on the scale raises `InputError`.

    >>> answers = pd.Series(["Agree", "Neutral", "Agree"])
    >>> score_answers(answers, ["Disagree", "Neutral", "Agree"], pd.Series([False, False, True])).tolist()
    [1.0, 0.5, 0.0]
    """
    labels = list(scale)
    shown = ", ".join(map(str, labels))
    if len(labels) < 2 or len(set(labels)) < len(labels):
        raise InputError(f"The scale ({shown}) needs two or more different labels, lowest first.")
    codes, distinct = answers.factorize(use_na_sentinel=False)
    steps = pd.Series(pd.Index(labels).get_indexer(distinct)[codes], index=answers.index)
    unknown = answers[steps.to_numpy() < 0]
    if len(unknown):
        raise InputError(
            f"Column {answers.name or 'answer'!r}, row {unknown.index[0]}: {unknown.iloc[0]!r} is not on "
            f"the scale ({shown}). Answers like this: {len(unknown):,}. Correct the answer or the scale."
        )
    if isinstance(reverse, pd.Series):
        reverse = _align_reverse(reverse, answers.index)
    top = len(labels) - 1
    return ((steps + reverse * (top - 2 * steps)) / top).rename("score")


def _align_reverse(reverse: pd.Series, index: pd.Index) -> pd.Series:
    aligned = reverse if reverse.index.equals(index) else reverse.reindex(index)
    if not aligned.isin([True, False]).all():
        raise InputError("Column 'reverse' must hold True or False for every answer.")
    return aligned.astype(bool)


def number_raters(participant: ArrayLike, *answers: ArrayLike) -> np.ndarray:
    """For each row, its participant's number from 0, by the values that they have in `answers`.

    Names decide only between people whose rows are all alike, and who can therefore stand in for each other.

    >>> number_raters(["ann", "bob", "ann"], ["tax", "tax", "guns"], [1.0, 0.5, 0.25]).tolist()
    [0, 1, 0]
    """
    person, names = pd.factorize(pd.Series(participant), sort=True)
    columns = (each.round(DIGITS) if each.dtype.kind == "f" else each for each in map(np.asarray, answers))
    kind = _number_rows(pd.factorize(each, sort=True, use_na_sentinel=False)[0] for each in columns)
    # Big-endian bytes sort as lists of the numbers would, and sooner.
    kinds = (np.sort(person * len(kind) + kind) % len(kind)).astype(">u4").tobytes()
    ends = (4 * np.bincount(person).cumsum()).tolist()
    records = [kinds[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return np.argsort(sorted(range(len(names)), key=records.__getitem__))[person]
