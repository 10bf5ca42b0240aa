"""Run every signal, decide whom the rules exclude, and test whether that hits one side harder."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.errors import InputError, raise_problems
from evenhand.quality_rules import (
    Behaviour,
    Flag,
    QualityRules,
    flag_behaviour,
    flag_checks,
    flag_paces,
    ground_for_exclusion,
)
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.quality.answers import (
    MIN_POINTS,
    flag_contradiction,
    flag_long_run,
    flag_outliers,
    flag_spread,
    item_means,
    worst_runs,
)
from evenhand.stats.quality.free_text import flag_free_text

READ_RATINGS = frozenset({"long_run", "contradiction", "spread", "mahalanobis"})
DEFAULT_RULES = QualityRules()
COLUMNS = {
    "ratings": ["participant", "block", "item", "point", "reversed"],
    "checks": ["participant", "passed"],
    "blocks": ["participant", "block"],
    "entries": ["participant", "repeated"],
    "pages": ["participant"],
}
Chunked: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]
Points: TypeAlias = int | Mapping[str, int]
HIT_HARDER = "exclusions_hit_harder"
DRAWS_AT_ONCE = 1000
MIN_ROUNDS = 5
# More sides get more shuffles, so that the smallest possible p-value survives the correction.
SIDES_PER_ROUND = 10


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
    points: Points,
    checks: pd.DataFrame | None = None,
    blocks: Chunked | None = None,
    entries: pd.DataFrame | None = None,
    pages: pd.DataFrame | None = None,
    rules: QualityRules = DEFAULT_RULES,
) -> Screening:
    """Flag careless answering, and decide on everyone in any table.

    `ratings` and `blocks` may come in chunks, with the same result. All of a person's ratings must be in one.

    Args:
        ratings: participant, block (numbered in the order shown), item, point (the raw answer's place on
            the scale, from 0), reversed; optionally position on the page.
        points: the length of the scale, or of each item's by its name.
        checks: participant, passed.
        blocks: participant, block; optionally seconds, words, stimulus_text, feedback, pasted.
        entries: participant, repeated.
        pages: participant; optionally block, and the counts in an export's `page_times`.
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
    whole = {"ratings": ratings, "checks": checks, "blocks": blocks, "entries": entries, "pages": pages}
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
        found += _flag_attention(next(read("checks", checks)), rules)
    if blocks is not None:
        found += _flag_blocks(read("blocks", blocks), rules)
    if entries is not None:
        found += _flag_repeated_entry(next(read("entries", entries)), rules)
    if pages is not None:
        found += _flag_pages(next(read("pages", pages)), rules)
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


def _prepare(ratings: pd.DataFrame, lengths: Points) -> pd.DataFrame:
    answered = ratings.dropna(subset="point").reset_index(drop=True)
    point = answered["point"].astype(float)
    given = answered["item"].map(lengths) if isinstance(lengths, Mapping) else lengths
    points = pd.Series(given, index=answered.index).astype(float)
    if len(unknown := answered["item"][points.isna()]):
        raise InputError(f"`points` lacks the item `{unknown.iloc[0]}`; give the length of its scale.")
    if len(stray := point[(point % 1 != 0) | (point < 0) | (point >= points)]):
        raise InputError(
            f"The ratings table has the point {stray.iloc[0]:g}; "
            f"give each answer's place on the scale, from 0 to {points[stray.index[0]] - 1:g}."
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
            "points": points,
        }
    )


def _flag_ratings(chunks: Iterable[pd.DataFrame], points: Points, rules: QualityRules) -> list[Flag]:
    lengths = list(points.values()) if isinstance(points, Mapping) else [points]
    if min(lengths, default=2) < 2:
        raise InputError(f"`points` is {points}; give the length of the scale, which is at least 2.")
    # Beside longer scales, a yes or no shows no pattern: it neither continues a run nor breaks one.
    shortest = min((length for length in lengths if length >= MIN_POINTS), default=2)
    runs, means = [], []
    contradictions: list[Flag] = []
    spreads: list[Flag] = []
    for chunk in chunks:
        if not (ratings := _prepare(chunk, points)).empty:
            means.append(item_means(ratings))
        if not (ratings := ratings[ratings["points"] >= shortest]).empty:
            runs.append(worst_runs(ratings, shortest, rules))
            contradictions += flag_contradiction(ratings, shortest, rules)
            spreads += flag_spread(ratings, shortest, rules)
    if not means:
        return []
    everyone = pd.concat(means).sort_index()
    ranks = {person: rank for rank, person in enumerate(everyone.index.tolist())}
    return [
        *(flag_long_run(pd.concat(runs)) if runs else ()),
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
    return [*_flag_speed(pd.concat(timed, ignore_index=True), rules), *in_text] if timed else []


def _decide(flags: list[Flag], rules: QualityRules) -> tuple[bool, str, bool]:
    reason = ground_for_exclusion(flags, rules)
    blind = ground_for_exclusion([flag for flag in flags if flag.signal not in READ_RATINGS], rules)
    return bool(reason), reason, bool(blind)


def _flag_attention(checks: pd.DataFrame, rules: QualityRules) -> Iterator[Flag]:
    answered = checks.dropna(subset="passed")
    counts = (~answered["passed"].astype(bool)).groupby(answered["participant"]).agg(["sum", "size"])
    for participant, failed, total in counts[counts["sum"] > 0].itertuples():
        yield from flag_checks(participant, failed, total, rules)


def _flag_speed(blocks: pd.DataFrame, rules: QualityRules) -> Iterator[Flag]:
    timed = blocks.reindex(columns=["participant", "seconds", "words"])
    timed = timed.astype({"seconds": float, "words": float})
    # No page takes no time: a zero is a clock's fault or a stand-in for missing.
    timed = timed[(timed["seconds"] > 0) & (timed["words"] > 0)]
    timed = timed.assign(pace=60 * timed["words"] / timed["seconds"])
    ever_fast = timed.loc[timed["pace"] > rules.fast_words_per_minute, "participant"]
    people = timed[timed["participant"].isin(ever_fast)].groupby("participant", observed=True)
    for participant, paces in people["pace"].agg(list).items():
        yield from flag_paces(participant, paces, rules)


def _flag_repeated_entry(entries: pd.DataFrame, rules: QualityRules) -> Iterator[Flag]:
    repeated = entries["repeated"].astype("boolean").fillna(False)
    for participant in entries.loc[repeated, "participant"].unique():
        reason = "Appears to have entered the study more than once."
        yield Flag(participant, "repeated_entry", reason, extreme=rules.exclude_repeated_entry)


def _flag_pages(pages: pd.DataFrame, rules: QualityRules) -> Iterator[Flag]:
    table = pages.reindex(columns=["participant", "block", *Behaviour._fields])
    columns = (table[name].astype(object).where(table[name].notna(), None).tolist() for name in table)
    by_person = defaultdict(list)
    for participant, block, *counts in zip(*columns, strict=True):
        by_person[participant].append((block, Behaviour(*counts)))
    for participant, own in by_person.items():
        yield from flag_behaviour(participant, own, rules)


def compare_exclusions(blocks: pd.DataFrame, seed: int) -> list[Finding]:
    """For each side, the share of its blocks that were excluded, less that share on the other sides.

    `blocks` has participant, side and excluded. The p-value is how often excluding as many people at random
    would hit the side as hard. People are drawn rather than blocks, because a person is excluded whole and
    may be on several sides.
    """
    counts = blocks.groupby(["participant", "side"]).size().unstack(fill_value=0)
    is_excluded = blocks.groupby("participant")["excluded"].any()
    people, excluded = len(counts), int(is_excluded.sum())
    if len(counts.columns) < 2 or excluded in (0, people):
        return []
    rng, rounds = np.random.default_rng(seed), max(MIN_ROUNDS, len(counts.columns) // SIDES_PER_ROUND)
    # People who are alike are drawn together, which is quick and does not depend on the pseudonyms.
    kinds, sizes = np.unique(np.column_stack([counts, is_excluded]), axis=0, return_counts=True)
    rated = kinds[:, :-1].astype(float)
    lost = rated * kinds[:, -1:]
    shuffles = (
        rng.multivariate_hypergeometric(sizes, excluded, DRAWS_AT_ONCE, method="count") for _ in range(rounds)
    )
    shuffled = np.concatenate([drawn @ rated for drawn in shuffles])
    resampled = rng.multinomial(people, sizes / people, DRAWS_AT_ONCE)

    gaps = _gaps(sizes @ lost, sizes @ rated)
    as_hard = (_gaps(shuffled, sizes @ rated) >= gaps - 1e-9).sum(axis=0)
    lows, highs = np.nanquantile(_gaps(resampled @ lost, resampled @ rated), [0.025, 0.975], axis=0)
    covers = f"{len(blocks):,} blocks by {people:,} participants, {excluded:,} of them excluded"
    candidates = (
        Finding(HIT_HARDER, {"side": str(side)}, gap, low, high, (1 + count) / (1 + len(shuffled)), covers)
        for side, gap, low, high, count in zip(counts.columns, gaps, lows, highs, as_hard, strict=True)
    )
    return as_family("every side", candidates)


def _gaps(lost: NDArray[np.float64], rated: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each side's share lost, less the others'. NaN where a draw has nobody on one of the two."""
    others_lost, others_rated = (each.sum(axis=-1, keepdims=True) - each for each in (lost, rated))
    with np.errstate(invalid="ignore"):
        return lost / rated - others_lost / others_rated
