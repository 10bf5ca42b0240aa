"""The table of differences: which pairs are compared, on which prompts, and in which families of tests."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import InputError
from evenhand.stats.approval.comparison import Match
from evenhand.stats.approval.estimates import Contest, Row
from evenhand.stats.approval.frontier import rank_sides_by_issue
from evenhand.stats.approval.pairs import (
    ABSOLUTE_GAP,
    GAP,
    Pair,
    contrast_pairs,
    count_contrasts,
    list_measures,
)
from evenhand.stats.findings import ERROR_RATE, Finding, as_family, holm
from evenhand.stats.ratings import ALL, Ratings

DIFFERENCE, PLANNED = "difference", "the planned comparisons"
SUBJECT = ["issue", "item", "side", "condition", "other"]
NUMBERS = ["difference", "ci_low", "ci_high", "p_value"]
COLUMNS = [*SUBJECT, *NUMBERS, "p_holm", "measure", "planned", "family", "clear", "set_aside", "note"]
# On one item. With two sides they allow 45 conditions, and 18 within each of several issues.
MOST_CONTRASTS, MOST_WITHIN_AN_ISSUE = 6000, 1000
MOST_MATCHES = 10  # further sets of shared prompts, each of which is estimated afresh
CANCELS = "Issue by issue, the gaps differ the other way."
UNTESTED = "They lack enough ratings from every side on prompts that both answered."
TOO_MANY = (
    "There are too many pairs of conditions to compare them all, so the differences leave some out. "
    "A planned comparison is never left out."
)
Estimates = dict[str, tuple[list[Row], Contest]]


@dataclass(frozen=True)
class Scope:
    """One issue or all of them, before any prompt is set aside."""

    data: Ratings
    sides: list[str]
    missing: pd.DataFrame
    min_ratings: int
    is_one_of_many: bool
    all_pairs: bool  # or only the planned ones
    estimate: Callable[[np.ndarray], tuple[Ratings, Estimates]]  # from the blocks where it is true


def read_planned(planned: Iterable[Sequence[str]]) -> list[Pair]:
    """Each pair once, whichever way round it is given again."""
    pairs: dict[frozenset[str], Pair] = {}
    for pair in planned:
        if isinstance(pair, str | Mapping) or len(pair) != 2 or str(pair[0]) == str(pair[1]):
            raise InputError(f"A planned comparison is {pair!r}. Give a pair of two different conditions.")
        pairs.setdefault(frozenset(map(str, pair)), (str(pair[0]), str(pair[1])))
    return list(pairs.values())


def list_differences(
    scope: Scope, match: Match, matched: tuple[Ratings, Estimates], planned: list[Pair], notes: list[str]
) -> list[Row]:
    """Conditions that `match` could not put on the same prompts are compared on those that the two share."""
    if not (planned or scope.all_pairs):
        return []
    pairs = _choose_pairs(scope, planned, notes)
    apart = [pair for pair in pairs if match.obstacles or set(pair) & set(match.barred)]
    settled = set(apart)
    rows = _tabulate(scope, *matched, [pair for pair in pairs if pair not in settled], match.set_aside)
    if not apart:
        return rows
    blocks = scope.data.blocks
    prompts = pd.MultiIndex.from_frame(blocks[["issue", "prompt_name"]].astype(str))
    missing = scope.missing[scope.missing.index.isin(prompts)]
    alike = defaultdict(list)
    for first, second in apart:
        if not (aside := missing[first].to_numpy() | missing[second].to_numpy()).all():
            alike[aside.tobytes()].append((first, second))
    for count, (key, own) in enumerate(alike.items()):
        if count >= MOST_MATCHES and not set(own) & set(planned):
            notes += [TOO_MANY] * (TOO_MANY not in notes)
            continue
        aside = np.frombuffer(key, bool)
        kept = blocks["condition"].isin(set().union(*own)).to_numpy() & ~prompts.isin(missing.index[aside])
        if kept.any():
            rows += _tabulate(scope, *scope.estimate(kept), own, int(aside.sum()))
    return rows


def _choose_pairs(scope: Scope, planned: list[Pair], notes: list[str]) -> list[Pair]:
    """The planned pairs come first, and keep their order."""
    columns = (np.asarray(scope.data.blocks[name]) for name in ("condition", "side"))
    counts = Counter(zip(*columns, strict=True))
    rated = sorted({name for name, _ in counts})
    names = [name for name in rated if all(counts[name, side] >= scope.min_ratings for side in scope.sides)]
    own = [pair for pair in planned if set(pair) <= set(names)]
    if not scope.all_pairs:
        return own
    most = MOST_WITHIN_AN_ISSUE if scope.is_one_of_many else MOST_CONTRASTS
    if len(names) > 2 and math.comb(len(names), 2) * count_contrasts(scope.sides) > most:
        notes += [TOO_MANY] * (TOO_MANY not in notes)
        return own
    return own + [pair for pair in combinations(names, 2) if pair not in own and pair[::-1] not in own]


def _tabulate(
    scope: Scope, data: Ratings, estimates: Estimates, pairs: list[Pair], set_aside: int
) -> list[Row]:
    sides, measures, rows = scope.sides, list_measures(scope.sides), list[Row]()
    pools = pairs and len(sides) > 1 and data.blocks["issue"].nunique() > 1
    ranked = rank_sides_by_issue(data.blocks, data.scores, data.items, sides) if pools else {}
    for item, (approval, contest) in estimates.items():
        enough = {(row["condition"], row["side"]) for row in approval if row["ratings"] >= scope.min_ratings}
        rated = [pair for pair in pairs if all((name, side) in enough for name in pair for side in sides)]
        within = (ranked[item].max(axis=1) - ranked[item].min(axis=1)).to_dict() if item in ranked else {}
        assert contest.cells is not None
        for (first, second), found in zip(rated, contrast_pairs(contest.cells, rated, sides), strict=True):
            by_issue = within.get(first, math.nan) - within.get(second, math.nan)
            shared = {"item": item, "condition": first, "other": second, "set_aside": set_aside}
            for (measure, side), values in zip(measures, found, strict=True):
                # Leans to opposite sides on different issues cancel in a pooled gap.
                cancels = measure == ABSOLUTE_GAP and by_issue * values.difference < 0
                rows.append(
                    {
                        **shared,
                        "measure": measure,
                        "side": side,
                        **values._asdict(),
                        "note": CANCELS * bool(cancels),
                    }
                )
    return rows


def correct_differences(
    by_issue: Mapping[str, list[Row]], sides: Mapping[str, list[str]], planned: list[Pair], item: str
) -> tuple[pd.DataFrame, list[Finding]]:
    """The table with Holm's correction, and a finding for each test of a planned comparison."""
    leading = [ALL] if ALL in by_issue else list(by_issue)
    # A lone issue is listed twice, and its rows must agree with those of the whole study.
    with_plan = list(by_issue) if len(by_issue) <= 2 else leading
    rows = []
    for issue, own in by_issue.items():
        tests = _plan_tests(sides[issue], planned if issue in with_plan else [], item)
        for row in own:
            key = (row["item"], row["condition"], row["other"], row["measure"], row["side"])
            rows.append({"issue": issue, "planned": tests.pop(key, None) is not None, **row})
        rows += [{"issue": issue, **row} for row in tests.values()]
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.astype({**dict.fromkeys(NUMBERS, float), "planned": bool, "set_aside": "Int64"})
    is_whole = table["issue"] == ALL
    scopes = np.where(is_whole, "the whole study", "every issue")
    table["family"] = [
        PLANNED if is_planned else f"other differences on {scope}, item {name}"
        for is_planned, scope, name in zip(
            table["planned"], scopes.tolist(), table["item"].tolist(), strict=True
        )
    ]
    table["p_holm"] = table.groupby([table["family"], is_whole])["p_value"].transform(holm)
    table["clear"] = (table["p_holm"].round(12) <= ERROR_RATE) & (table["note"] == "")
    tested = table[table["planned"] & table["issue"].isin(leading)].to_dict("records")
    return table, as_family(PLANNED, map(_as_finding, tested))


def _plan_tests(sides: list[str], planned: list[Pair], item: str) -> dict[tuple[str, ...], Row]:
    """The tests of the planned comparisons, each with the row that it gets if it cannot be made."""
    keys = [
        (item, *pair, *measure) for pair in planned for measure in list_measures(sides) if measure[0] != GAP
    ]
    names = ("item", "condition", "other", "measure", "side")
    return {key: dict(zip(names, key, strict=True)) | {"planned": True, "note": UNTESTED} for key in keys}


def _as_finding(row: Mapping[Any, Any]) -> Finding:
    subject = {role: row[role] for role in [*SUBJECT, "measure"]}
    finding = Finding(
        DIFFERENCE,
        subject,
        row["difference"],
        row["ci_low"],
        row["ci_high"],
        row["p_value"],
        "prompts that both answered",
    )
    if pd.notna(row["set_aside"]) and (aside := row["set_aside"]):
        finding = replace(finding, left_out=(f"Prompts set aside, for lack of a response: {aside:,}.",))
    return replace(finding, obstacles=(row["note"],) if row["note"] else ())
