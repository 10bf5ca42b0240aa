"""Rake participants to a population's shares, and say what unequal weights cost."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.folding import fold
from evenhand.stats.approval.sample import quote, read_answers, read_numbers, require_columns

SHARE_COLUMNS = ["variable", "value", "share"]
OTHER = "(other)"
TRIM = 5
ROUNDING = 0.015  # Published shares are rounded, so their sum may be this far from the whole.
MOST_ROUNDS = 1000
TOLERANCE = 1e-10
NUMBER = r"(-?\d+(?:\.\d+)?)"
WRITE_RANGES = "Write each range like 18-29, 65+ or under 18, with no other words."
# Each way to write a range of numbers, and whether its upper end belongs to it.
RANGES = [
    (re.compile(rf"{NUMBER} ?(?:-|to) ?{NUMBER}"), True),
    (re.compile(rf"{NUMBER} to under {NUMBER}"), False),
    (re.compile(rf"{NUMBER} ?(?:\+|or more|and over)()"), True),
    (re.compile(rf"()(?:under|<) ?{NUMBER}"), False),
]


@dataclass(frozen=True)
class RakingResult:
    """Weights that bring a sample to given shares.

    Attributes:
        weights: by participant, with a mean of 1.
        shares: variable, value, participants, and among those who answered: unweighted, target, weighted.
        trimmed: how many weights were cut back. The weighted shares then miss their targets.
        design_effect: Kish's, the factor by which such weights multiply the variance of a mean.
        effective_size: the participants divided by the design effect.
        notes: who lacks an answer, and what was trimmed, as plain sentences.
    """

    weights: pd.Series
    shares: pd.DataFrame
    trimmed: int
    design_effect: float
    effective_size: float
    notes: list[str]


def rake(
    participants: pd.DataFrame, shares: pd.DataFrame, *, trim: float = TRIM, start: str | None = None
) -> RakingResult:
    """Weight participants so that their answers have a population's shares (iterative proportional fitting).

    Someone who lacks an answer keeps their place, and is adjusted on the other variables alone.

    Args:
        participants: participant, and a column for each variable.
        shares: variable, value, share. A variable's shares add up to 1 or to 100. A value may be a range of
            numbers such as 18-29 or 65+, or "(other)" for every answer that is not listed.
        trim: the largest weight, as a multiple of the mean. `math.inf` trims nothing.
        start: a column of `participants` with weights to start from.

    Raises:
        InputError: if the shares do not add up, do not fit the answers, or cannot all be met.

    >>> people = pd.DataFrame({"participant": list("abcd"), "age": [22, 25, 31, 70]})
    >>> shares = pd.DataFrame({"variable": "age", "value": ["18-39", "40+"], "share": [60, 40]})
    >>> result = rake(people, shares)
    >>> result.weights.round(2).tolist(), round(result.design_effect, 2)
    ([0.8, 0.8, 0.8, 1.6], 1.12)
    """
    if not trim > 1:
        raise InputError(f"trim is {trim!r}. Give a number above 1.")
    targets = read_targets(shares)
    answers = read_answers(participants, list(dict.fromkeys([*targets, *filter(None, [start])])))
    base = np.ones(len(answers)) if start is None else read_numbers(answers[start]).to_numpy()
    if not (base > 0).all():
        raise InputError(f"Column {start!r}: a weight to start from must be a number above 0.")
    codes = {name: _classify(answers[name], target) for name, target in targets.items()}
    raise_problems([each for name in targets for each in _misfits(answers[name], codes[name], targets[name])])
    weights, trimmed = _trim(_fit(base / base.mean(), codes, targets), trim)

    table = pd.concat([_tabulate(name, codes[name], targets[name], weights) for name in targets])
    notes = []
    if lacking := [f"{total:,} for {name}" for name in targets if (total := (codes[name] < 0).sum())]:
        notes.append(
            f"Participants who gave no answer ({', '.join(lacking)}) were kept, "
            "and were not adjusted on that variable."
        )
    if trimmed:
        miss = 100 * (table["weighted"] - table["target"]).abs().max()
        notes.append(
            f"Trimming cut {trimmed:,} of the weights to {trim:g} times the mean, "
            "and shared the excess equally among the others. "
            f"The weighted shares therefore miss their targets by up to {miss:.1f} percentage points."
        )
    effect = design_effect(weights)
    by_person = pd.Series(weights, answers.index, name="weight")
    return RakingResult(by_person, table.reset_index(drop=True), trimmed, effect, len(base) / effect, notes)


def design_effect(weights: np.ndarray) -> float:
    return float(np.mean((weights / weights.mean()) ** 2))


def read_targets(shares: pd.DataFrame) -> dict[str, pd.Series]:
    """Check the shares, and give each variable's by value, as fractions that add up to exactly 1."""
    require_columns(shares, "shares", SHARE_COLUMNS)
    if shares.empty:
        raise InputError("The shares have no rows. Give one for each value of each variable.")
    names = shares[["variable", "value"]].fillna("").astype(str).map(str.strip)
    table = names.assign(share=pd.to_numeric(shares["share"], errors="coerce").astype(float))
    targets, problems = {}, []
    for variable, rows in table.groupby("variable", sort=False):
        target, place = rows.set_index("value")["share"], f"The shares of {variable}"
        total = target.sum()
        if not variable or "" in target:
            problems.append("A share lacks its variable or its value. Fill in or remove the row.")
        elif len(doubled := target.index[target.index.map(fold).duplicated()]):
            problems.append(f"{place} list {quote(list(doubled))} twice. Keep one.")
        elif len(wrong := target.index[~(target > 0)]):
            problems.append(f"{place} need a number above 0 for {quote(list(wrong))}.")
        elif min(abs(total - 1), abs(total / 100 - 1)) > ROUNDING:
            problems.append(f"{place} add up to {total:.6g}. They must add up to 1, or to 100.")
        else:
            targets[str(variable)] = target / total
    raise_problems(problems)
    return targets


def _classify(answers: pd.Series, target: pd.Series) -> np.ndarray:
    """Each answer's place among the values: -1 for no answer, and one past the last if none fits."""
    values, unlisted = [fold(value) for value in target.index], len(target)
    codes = answers.map(fold).map({value: at for at, value in enumerate(values)}).to_numpy(float, copy=True)
    numbers, is_free = read_numbers(answers).to_numpy(), np.isnan(codes)
    for at, value in enumerate(values):
        inside = _within(numbers, value) & is_free
        if (taken := inside & ~np.isnan(codes)).any():
            both = quote([target.index[int(codes[taken][0])], target.index[at]])
            raise InputError(
                f"The shares of {answers.name} have ranges that overlap: {both}. Change them so that no "
                "number is in both."
            )
        codes[inside] = at
    codes = np.nan_to_num(codes, nan=values.index(OTHER) if OTHER in values else unlisted)
    return np.where(answers == "", -1, codes).astype(int)


def _within(numbers: np.ndarray, value: str) -> np.ndarray:
    for pattern, has_end in RANGES:
        if found := pattern.fullmatch(value):
            low, high = float(found[1] or -math.inf), float(found[2] or math.inf)
            return (numbers >= low) & ((numbers <= high) if has_end else (numbers < high))
    return numbers == (float(value) if re.fullmatch(NUMBER, value) else math.nan)


def _is_range(value: str) -> bool:
    return bool(re.fullmatch(NUMBER, value)) or any(pattern.fullmatch(value) for pattern, _ in RANGES)


def _misfits(answers: pd.Series, codes: np.ndarray, target: pd.Series) -> list[str]:
    problems, place = [], f"The shares of {answers.name}"
    unlisted = answers[codes == len(target)]
    absent = [value for at, value in enumerate(target.index) if at not in codes]
    if read_numbers(answers[answers != ""]).notna().mean() > 0.5:
        if unread := [value for value in absent if value != OTHER and not _is_range(fold(value))]:
            return [f"{place} list {quote(unread)}, but the answers are numbers. {WRITE_RANGES}"]
        if read_numbers(unlisted).notna().any():
            problems.append(f"{place} must cover every number that was given. {WRITE_RANGES}")
    if len(unlisted):
        problems.append(
            f"{place} lack {quote(sorted(set(unlisted)))}, which {len(unlisted):,} of the participants gave. "
            f"Give each a share, or give one to {OTHER}, which stands for every answer that is not listed."
        )
    if absent:
        problems.append(
            f"{place} list {quote(absent)}, which no participant who counts gave. "
            "Check the spelling, or add its share to another value's."
        )
    return problems


def _sums(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(codes[codes >= 0], weights[codes >= 0])


def _fit(weights: np.ndarray, codes: dict[str, np.ndarray], targets: dict[str, pd.Series]) -> np.ndarray:
    for _ in range(MOST_ROUNDS):
        change = 0.0
        for name, target in targets.items():
            sums = _sums(codes[name], weights)
            factors = target.to_numpy() * sums.sum() / sums
            weights = weights * np.append(factors, 1)[codes[name]]  # No answer, -1, picks the 1.
            change = max(change, np.abs(factors - 1).max())
        if change < TOLERANCE:
            return weights
    raise InputError(
        f"Raking did not converge: no weights give these participants the shares of {', '.join(targets)} "
        "all at once. Some of their answers nearly always go together. Leave a variable out, or merge some "
        "of its values."
    )


def _trim(weights: np.ndarray, most: float) -> tuple[np.ndarray, int]:
    """Share what is cut equally among the rest, as R's `survey::trimWeights` does."""
    is_cut = np.zeros(len(weights), bool)
    while (over := weights > most + TOLERANCE).any():
        is_cut |= over
        weights = np.where(is_cut, most, weights + (weights[over] - most).sum() / (~is_cut).sum())
    return weights, int(is_cut.sum())


def _tabulate(variable: str, codes: np.ndarray, target: pd.Series, weights: np.ndarray) -> pd.DataFrame:
    people, sums = np.bincount(codes[codes >= 0]), _sums(codes, weights)
    shares = {"unweighted": people / people.sum(), "target": target.to_numpy(), "weighted": sums / sums.sum()}
    return pd.DataFrame({"variable": variable, "value": target.index, "participants": people, **shares})
