"""Approval and gaps for each group of participants, and the differences between the groups."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from evenhand.errors import InputError
from evenhand.stats.approval.cells import CALIBRATED, CellEstimates, Key, estimate_cells
from evenhand.stats.approval.comparison import match_prompts
from evenhand.stats.approval.disclosure import choose_publishable
from evenhand.stats.approval.estimates import Row, find_missing
from evenhand.stats.approval.frontier import infer_strategies
from evenhand.stats.approval.result import COLUMNS as RESULT_COLUMNS
from evenhand.stats.approval.result import check_options
from evenhand.stats.approval.sample import (
    MOST_NUMBERS,
    NO_ANSWER,
    RARE,
    SMALLEST_GROUP,
    WITHHELD,
    read_numbers,
    require_columns,
)
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.ratings import (
    ALL,
    Ratings,
    arrange_ratings,
    as_labels,
    distinguish_from_all,
    order_raters,
)
from evenhand.stats.sides import Sides, may_pool, order_sides

GROUPS_DIFFER = "groups_differ"
SMALLEST_COMPARED = 10
MOST_GROUPS = 12
BANDS = 4
NO_CAUSE = "Groups differ in other ways too, so this does not show what causes the difference."
COLUMNS = {
    "approval": f"group_by group issue item {RESULT_COLUMNS['approval']}",
    "gaps": "group_by group issue item condition side other_side gap ci_low ci_high",
    "differences": "group_by group other issue item condition side other_side difference ci_low ci_high "
    "p_value p_holm clear",
}
Tables = dict[str, list[Row]]


@dataclass(frozen=True)
class GroupResult:
    """Results for groups of participants, with 95% intervals.

    Attributes:
        approval: group_by, group, and the columns of `ApprovalResult.approval`. What rests on fewer than
            five participants has no row, and up to four more people are left out beside it, so that it
            cannot be found by subtraction.
        gaps: group_by, group, issue, item, condition, side, other_side, gap (side minus other_side),
            ci_low, ci_high.
        differences: for the whole study, or for each issue if they are not pooled: group_by, group, other,
            issue, item, condition, side, other_side, difference (group minus other), ci_low, ci_high,
            p_value, p_holm (over the item's rows), clear. It is in the side's approval, or in the gap
            if there is an other_side. Each approval in it has ten participants or more.
        sizes: group_by, group, participants.
        claims: "groups_differ", for each row of `differences`.
        notes: what was left out, as plain sentences.
    """

    approval: pd.DataFrame
    gaps: pd.DataFrame
    differences: pd.DataFrame
    sizes: pd.DataFrame
    claims: list[Finding]
    notes: list[str]


def approval_by_group(
    ratings: pd.DataFrame,
    by: str | Sequence[str] | pd.DataFrame,
    *,
    sides: Sides = None,
    pool: bool | None = None,
    replicates: int = 1000,
    seed: int = 0,
    min_ratings: int = 3,
    strategies: Mapping[str, str] | None = None,
    responses: pd.DataFrame | None = None,
    intervals: str = CALIBRATED,
) -> GroupResult:
    """Split approval by one or more columns of the ratings, each on its own.

    `by` names the columns, or is a table of them with the same index as the ratings.
    More than 12 different numbers are cut at their quartiles. Answers that fewer than five people gave,
    and any beyond the 12 commonest, become one group. The other arguments are those of `analyze_approval`,
    and a weight column is used as it is there.

    >>> ratings = pd.DataFrame(
    ...     {"participant": n, "side": "ab"[n % 2], "stimulus": "x", "age": 20 + n % 40, "score": n % 40 / 40}
    ...     for n in range(400)
    ... )
    >>> approval_by_group(ratings, "age").sizes["group"].tolist()
    ['under 30', '30 to under 40', '40 to under 50', '50 or more']
    """
    check_options(replicates=(replicates, 1), seed=(seed, 0), min_ratings=(min_ratings, 1))
    require_columns(ratings, "ratings", ["participant"])
    if not isinstance(by, pd.DataFrame):
        require_columns(ratings, "ratings", names := [by] if isinstance(by, str) else list(dict.fromkeys(by)))
        by = ratings[names]
    if by.columns.empty or not by.index.equals(ratings.index):
        raise InputError("Give by as columns of the ratings, or as a table with the same index as theirs.")
    tables: Tables = defaultdict(list)
    sizes, notes = [], []
    for name, answers in by.items():
        groups = form_groups(answers, ratings["participant"])
        data = arrange_ratings(ratings.assign(group=groups), by=["group"])
        people = data.blocks.groupby("group", observed=True)["participant"].nunique()
        shown = [group for group in groups.cat.categories if people.get(group, 0) >= SMALLEST_GROUP]
        sizes += [(name, group, people[group]) for group in shown]
        if hidden := people.drop(shown).sum():
            notes.append(
                f"Participants left out of the results by {name}, because their group is too small to show: "
                f"{hidden:,}."
            )
        issue_sides = order_sides(data.blocks, sides, pool)
        all_sides = set().union(*issue_sides.values())
        known = strategies or infer_strategies(data.blocks["condition"].unique(), all_sides)
        missing, scopes = find_missing(data.blocks, responses), _scopes(data.blocks, issue_sides, pool)
        counted = {
            issue: rows[match_prompts(data.blocks.iloc[rows], missing, order, known, min_ratings).kept]
            for issue, (rows, order) in scopes.items()
        }
        is_rated = ~np.isnan(data.scores)
        is_rated[~np.isin(np.arange(len(is_rated)), np.concatenate(list(counted.values())))] = False
        by_issue, pooled = choose_publishable(data.blocks, is_rated)
        if withheld := (is_rated & ~by_issue).any(axis=1).sum():
            notes.append(
                f"Rated responses left out of some results by {name}, so that no mean of fewer than "
                f"{SMALLEST_GROUP} participants is shown or can be found by subtraction: {withheld:,}."
            )
        for issue, (_, order) in scopes.items():
            is_shown, rows = pooled if issue == ALL else by_issue, counted[issue]
            if not len(rows := rows[is_shown[rows].any(axis=1)]):
                continue
            scores = np.where(is_shown[rows], data.scores[rows], np.nan)
            own = replace(data, blocks=data.blocks.iloc[rows], scores=scores)
            own = order_raters(own, own.blocks["group"].cat.codes.to_numpy())
            rng = np.random.default_rng([seed, zlib.crc32(issue.encode(errors="replace"))])
            scope = _Scope(own, order, shown, intervals, replicates, rng)
            for table, row in scope.rows(compare=issue == ALL or ALL not in scopes):
                tables[table].append({"group_by": name, "issue": issue, **row})
    claims = _decide_claims(tables["differences"])
    return GroupResult(
        **{table: pd.DataFrame(tables[table], columns=columns.split()) for table, columns in COLUMNS.items()},
        sizes=pd.DataFrame(sizes, columns=["group_by", "group", "participants"]),
        claims=claims,
        notes=notes,
    )


def form_groups(answers: pd.Series, participants: pd.Series) -> pd.Series:
    """Each row's group, as a category in the order in which to show them."""
    texts = pd.Series(np.asarray(as_labels(answers), object), dtype=str).str.strip()
    rows = pd.DataFrame({"answer": texts, "person": participants.to_numpy()}).drop_duplicates()
    given = rows[~rows["answer"].str.casefold().isin(WITHHELD)]
    numbers = read_numbers(given["answer"])
    labels = given["answer"].mask(numbers.notna(), numbers.map("{:.15g}".format))
    if numbers.nunique() > MOST_NUMBERS:
        labels = labels.mask(numbers.notna(), _band(numbers.dropna()))
    people = given["person"].groupby(labels).nunique().sort_values(ascending=False, kind="stable")
    common = people[people >= SMALLEST_GROUP].index[:MOST_GROUPS]
    ordered = numbers.groupby(labels).min().loc[common].sort_index().sort_values(kind="stable").index
    group_of = dict(zip(given["answer"], labels.where(labels.isin(common), RARE), strict=True))
    categories = list(dict.fromkeys([*ordered, RARE, NO_ANSWER]))
    return pd.Series(
        pd.Categorical(texts.map(lambda text: group_of.get(text, NO_ANSWER)), categories), answers.index
    )


def _band(numbers: pd.Series) -> pd.Series:
    """No band's name holds the least or the greatest number, which may be one person's."""
    cuts = np.quantile(numbers, np.arange(1, BANDS) / BANDS, method="higher")
    above = numbers[numbers > numbers.min()]
    cuts = np.unique(cuts.clip(min=above.min()))
    middle = [f"{low:.12g} to under {high:.12g}" for low, high in pairwise(cuts)]
    names = np.array([f"under {cuts[0]:.12g}", *middle, f"{cuts[-1]:.12g} or more"])
    return pd.Series(names[np.searchsorted(cuts, numbers, side="right")], numbers.index)


def _scopes(
    blocks: pd.DataFrame, sides: dict[str, list[str]], pool: bool | None
) -> dict[str, tuple[np.ndarray, list[str]]]:
    """The rows and the sides of the whole study, if it is pooled, and of each issue."""
    members = blocks.groupby("issue", observed=True).indices
    scopes = {
        distinguish_from_all(issue, list(sides), "issue", []): (np.asarray(members[issue]), order)
        for issue, order in sides.items()
    }
    whole = {ALL: (np.arange(len(blocks)), next(iter(sides.values())))}
    return whole | scopes if may_pool(sides, pool) else scopes


@dataclass(frozen=True)
class _Scope:
    """One issue, or all of them, split in one way."""

    data: Ratings
    sides: list[str]
    groups: list[str]
    intervals: str
    replicates: int
    rng: np.random.Generator

    def rows(self, *, compare: bool) -> Iterator[tuple[str, Row]]:
        blocks, scores = self.data.blocks, self.data.scores
        own = across = self._estimate(blocks, scores)
        within = []
        if compare and blocks["issue"].nunique() > 1:
            # Chance gives two groups different mixes of issues, so their difference cannot hold issues fixed.
            across = list(map(_centre_on, own, self._estimate(blocks.assign(issue=ALL), scores)))
            # The mixes may also differ by design, as those of two waves do.
            within = self._estimate(blocks.assign(issue=ALL), _level_issues(blocks, scores))
        for at, (item, cells) in enumerate(zip(self.data.items, own, strict=True)):
            rows = [*self._approvals(cells), *self._gaps(cells)]
            differences = self._differences(across[at]) if compare else []
            if within:
                differences = list(map(_confirm, differences, self._differences(within[at])))
            rows += [("differences", row) for row in differences]
            yield from ((table, {"item": item, **row}) for table, row in rows)

    def _estimate(self, blocks: pd.DataFrame, scores: np.ndarray) -> list[CellEstimates]:
        return estimate_cells(
            blocks,
            scores,
            self.sides,
            by=["group"],
            intervals=self.intervals,
            replicates=self.replicates,
            rng=self.rng,
        )

    def _approvals(self, cells: CellEstimates) -> Iterator[tuple[str, Row]]:
        for key in sorted(cells.positions, key=lambda key: self.groups.index(key[2])):
            at = cells.positions[key]
            row = dict(zip(("condition", "side", "group"), key, strict=True))
            row |= {"mean": cells.means[at], "ci_low": cells.limits[at, 0], "ci_high": cells.limits[at, 1]}
            row |= {"ratings": cells.ratings[at], "stimuli": cells.stimuli[at], "interval": cells.method[at]}
            if cells.participants[at] >= SMALLEST_GROUP:
                yield "approval", row

    def _gaps(self, cells: CellEstimates) -> Iterator[tuple[str, Row]]:
        wanted = [
            (row | {"group": group}, _terms(row, group, 1))
            for group in self.groups
            for row in self._measures(cells)
            if row["other_side"]
        ]
        yield from (("gaps", row) for row in _contrast(cells, wanted, "gap", SMALLEST_GROUP))

    def _differences(self, cells: CellEstimates) -> list[Row]:
        named = [group for group in self.groups if group not in (RARE, NO_ANSWER)]
        wanted = [
            (row | {"group": group, "other": other}, _terms(row, group, 1) | _terms(row, other, -1))
            for group, other in combinations(named, 2)
            for row in self._measures(cells)
        ]
        return list(_contrast(cells, wanted, "difference", SMALLEST_COMPARED))

    def _measures(self, cells: CellEstimates) -> list[Row]:
        """Each side's approval of each condition, and each gap between two sides."""
        pairs = [*((side, "") for side in self.sides), *combinations(self.sides, 2)]
        conditions = dict.fromkeys(condition for condition, *_ in cells.positions)
        return [{"condition": each, "side": a, "other_side": b} for each in conditions for a, b in pairs]


def _centre_on(own: CellEstimates, other: CellEstimates) -> CellEstimates:
    return replace(other, means=own.means, draws=other.draws + (own.means - other.means)[:, None])


def _level_issues(blocks: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
    """The scores less their side's mean for the condition on that issue, put back on a scale of 0 to 1."""
    cells = [blocks[column].to_numpy() for column in ("issue", "condition", "side")]
    return (1 + scores - pd.DataFrame(scores).groupby(cells).transform("mean").to_numpy()) / 2


def _confirm(pooled: Row, within: Row) -> Row:
    """A pooled difference is only as sure as that within the issues, which must point the same way."""
    agrees = pooled["difference"] * within["difference"] > 0
    return pooled | {"p_value": np.maximum(pooled["p_value"], within["p_value"] if agrees else 1)}


def _terms(measure: Row, group: str, sign: int) -> dict[Key, float]:
    signs = {measure["side"]: sign, measure["other_side"]: -sign}
    return {(measure["condition"], side, group): factor for side, factor in signs.items() if side}


def _contrast(
    cells: CellEstimates, wanted: list[tuple[Row, dict[Key, float]]], name: str, least: int
) -> Iterator[Row]:
    """Estimate those of the contrasts whose every cell has at least so many participants."""
    large = {key for key, at in cells.positions.items() if cells.participants[at] >= least}
    wanted = [(row, terms) for row, terms in wanted if large >= terms.keys()]
    for (row, terms), found in zip(wanted, cells.contrasts([terms for _, terms in wanted]), strict=True):
        ratings = sum(cells.ratings[cells.positions[key]] for key in terms)
        values = {"ci_low": found.ci_low, "ci_high": found.ci_high, "p_value": found.p_value}
        yield row | values | {name: found.estimate, "ratings": ratings}


def _decide_claims(differences: list[Row]) -> list[Finding]:
    """Correct each item's differences together, and write what is clear into their rows."""
    families, claims = defaultdict(list), []
    roles = ("issue", "item", "group_by", "group", "other", "condition", "side", "other_side")
    for row in differences:
        families[row["item"]].append(row)
    for item, rows in families.items():
        candidates = [
            Finding(
                GROUPS_DIFFER,
                {role: row[role] for role in roles if row[role]},
                row["difference"],
                row["ci_low"],
                row["ci_high"],
                row["p_value"],
                covers=f"{row['ratings']:,} ratings",
                left_out=(NO_CAUSE,),
            )
            for row in rows
        ]
        for row, claim in zip(rows, as_family(f"{GROUPS_DIFFER}, item {item}", candidates), strict=True):
            row |= {"p_holm": claim.p_family, "clear": claim.clear}
            claims.append(claim)
    return claims
