"""Runs every signal and decides whom the rules exclude."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.quality_rules import Flag, QualityRules, ground_for_exclusion
from evenhand.stats.quality.conduct import flag_attention, flag_repeated_entry, flag_speed
from evenhand.stats.quality.free_text import flag_free_text
from evenhand.stats.quality.outliers import flag_outliers, item_means
from evenhand.stats.quality.patterns import flag_contradiction, flag_long_run, worst_runs
from evenhand.stats.quality.spread import flag_spread

READ_RATINGS = frozenset({"long_run", "contradiction", "spread", "mahalanobis"})
DEFAULT_RULES = QualityRules()
COLUMNS = {
    "ratings": ["participant", "block", "item", "point", "reversed"],
    "checks": ["participant", "passed"],
    "blocks": ["participant", "block"],
    "entries": ["participant", "repeated"],
}
Chunked: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]


@dataclass(frozen=True)
class Screening:
    """What screening found, and what it decided.

    Attributes:
        flags: participant, block (missing for the whole person), signal, reason.
        decisions: participant, excluded, reason (empty if kept), blind_to_ratings (excluded even without
            the signals that read the ratings).
    """

    flags: pd.DataFrame
    decisions: pd.DataFrame


def screen_participants(
    ratings: Chunked,
    *,
    points: int,
    checks: pd.DataFrame | None = None,
    blocks: Chunked | None = None,
    entries: pd.DataFrame | None = None,
    rules: QualityRules = DEFAULT_RULES,
) -> Screening:
    """Flag careless answering, and decide on everyone in any table.

    `ratings` and `blocks` may come in chunks, with the same result. All of a person's ratings must be in one.

    Args:
        ratings: participant, block (numbered in the order shown), item, point (the raw answer's place on
            the scale, from 0), reversed; optionally position on the page.
        points: the length of the scale.
        checks: participant, passed.
        blocks: participant, block; optionally seconds, words, stimulus_text, feedback, pasted.
        entries: participant, repeated.
        rules: the thresholds.

    >>> ratings = pd.DataFrame(
    ...     {"participant": ["a", "b"], "block": 1, "item": "fair", "point": [1, 3], "reversed": False}
    ... )
    >>> checks = pd.DataFrame({"participant": ["a", "a", "b"], "passed": [False, False, True]})
    >>> screen_participants(ratings, points=5, checks=checks).decisions[["participant", "excluded"]]
      participant  excluded
    0           a      True
    1           b     False
    """
    whole = {"ratings": ratings, "checks": checks, "blocks": blocks, "entries": entries}
    _require_columns({name: table for name, table in whole.items() if isinstance(table, pd.DataFrame)})
    people: dict[Hashable, None] = {}

    def read(name: str, source: Chunked) -> Iterator[pd.DataFrame]:
        for chunk in [source] if isinstance(source, pd.DataFrame) else source:
            _require_columns({name: chunk})
            people.update(dict.fromkeys(chunk["participant"].unique().tolist()))
            yield chunk

    patterns = _flag_ratings(read("ratings", ratings), points, rules)
    found: list[Flag] = []
    if checks is not None:
        found += flag_attention(next(read("checks", checks)), rules)
    if blocks is not None:
        found += _flag_blocks(read("blocks", blocks), rules)
    if entries is not None:
        found += flag_repeated_entry(next(read("entries", entries)), rules)
    flags = [flag for flag in [*found, *patterns] if flag.signal not in rules.ignore]
    by_person: dict[Hashable, list[Flag]] = defaultdict(list)
    for flag in flags:
        by_person[flag.participant].append(flag)
    decisions = pd.DataFrame(
        [(person, *_decide(by_person.get(person, []), rules)) for person in people],
        columns=["participant", "excluded", "reason", "blind_to_ratings"],
    )
    # As objects, so that block numbers stay whole beside missing ones.
    listed = pd.DataFrame(flags, columns=Flag._fields, dtype=object)
    return Screening(
        flags=listed[["participant", "block", "signal", "reason"]].astype(
            {"participant": decisions["participant"].dtype, "signal": str, "reason": str}
        ),
        decisions=decisions.astype({"excluded": bool, "blind_to_ratings": bool}),
    )


def _require_columns(tables: dict[str, pd.DataFrame]) -> None:
    raise_problems(
        [
            f"The {name} table has no column `{column}`; add it."
            for name, table in tables.items()
            for column in COLUMNS[name]
            if column not in table
        ]
    )


def _prepare(ratings: pd.DataFrame, points: int) -> pd.DataFrame:
    if points < 2:
        raise InputError(f"`points` is {points}; give the length of the scale, which is at least 2.")
    answered = ratings.dropna(subset="point").reset_index(drop=True)
    point = answered["point"].astype(float)
    if len(stray := point[~point.isin(range(points))]):
        raise InputError(
            f"The ratings table has the point {stray.iloc[0]:g}; "
            f"give each answer's place on the scale, from 0 to {points - 1}."
        )
    numbered = pd.api.types.is_numeric_dtype(answered["block"].infer_objects())
    return pd.DataFrame(
        {
            "participant": answered["participant"],
            # Blocks that are named, not numbered, follow the order of the participant's rows.
            "page": answered["block"]
            if numbered
            else answered.groupby(["participant", "block"], sort=False).ngroup(),
            "position": answered["position"].astype(float) if "position" in answered else float("nan"),
            "item": answered["item"],
            "reversed": answered["reversed"].astype("boolean").fillna(False).astype(bool),
            "lean": (2 * point - (points - 1)) / (points - 1),
        }
    )


def _flag_ratings(chunks: Iterable[pd.DataFrame], points: int, rules: QualityRules) -> list[Flag]:
    runs, means = [], []
    contradictions: list[Flag] = []
    spreads: list[Flag] = []
    for chunk in chunks:
        if not (ratings := _prepare(chunk, points)).empty:
            runs.append(worst_runs(ratings, points, rules))
            means.append(item_means(ratings))
            contradictions += flag_contradiction(ratings, points, rules)
            spreads += flag_spread(ratings, points, rules)
    if not means:
        return []
    everyone = pd.concat(means).sort_index()
    ranks = {person: rank for rank, person in enumerate(everyone.index.tolist())}
    return [
        *flag_long_run(pd.concat(runs)),
        *sorted(contradictions, key=lambda flag: ranks[flag.participant]),
        *sorted(spreads, key=lambda flag: ranks[flag.participant]),
        *flag_outliers(everyone, rules),
    ]


def _flag_blocks(chunks: Iterable[pd.DataFrame], rules: QualityRules) -> list[Flag]:
    timed = []

    def noting_times() -> Iterator[pd.DataFrame]:
        for blocks in chunks:
            timed.append(blocks.filter(["participant", "seconds", "words"]))
            yield blocks

    in_text = list(flag_free_text(noting_times(), rules))
    return [*flag_speed(pd.concat(timed, ignore_index=True), rules), *in_text] if timed else []


def _decide(flags: list[Flag], rules: QualityRules) -> tuple[bool, str, bool]:
    reason = ground_for_exclusion(flags, rules)
    blind = ground_for_exclusion([flag for flag in flags if flag.signal not in READ_RATINGS], rules)
    return bool(reason), reason, bool(blind)
