"""Each issue's sides in order, and whether the issues share them."""

from collections.abc import Iterable, Mapping, Sequence
from unicodedata import normalize

import pandas as pd

from evenhand.errors import InputError, raise_problems

Sides = Sequence[str] | Mapping[str, Sequence[str]] | None

STANCE_WORDS = {
    *("for", "against", "yes", "no", "pro", "con", "anti", "agree", "disagree", "true", "false"),
    *("support", "supports", "supporter", "oppose", "opposes", "opposed", "opponent"),
    *("favor", "favour", "in favor", "in favour", "approve", "disapprove"),
}


def sort_sides(labels: Iterable[str]) -> list[str]:
    """The default order, which decides the sign of a gap: alphabetical, whatever the case."""
    return sorted(labels, key=lambda label: (_fold(label), label))


def are_stances(labels: Iterable[str]) -> bool:
    """Whether the labels answer each issue's own question, and so name other camps on other issues."""
    return any(_fold(label) in STANCE_WORDS for label in labels)


def order_sides(blocks: pd.DataFrame, sides: Sides, pool: bool | None) -> dict[str, list[str]]:
    """The ordered sides of every issue that has ratings. A side may have no ratings yet."""
    seen: dict[str, list[str]] = {}
    for issue, side in blocks[["issue", "side"]].drop_duplicates().itertuples(index=False):
        seen.setdefault(issue, []).append(side)
    seen = {issue: sort_sides(labels) for issue, labels in seen.items()}
    if sides is None:
        return seen if pool is False else _infer_sides(seen)
    if isinstance(sides, Mapping):
        given = {str(issue): _read_order(labels) for issue, labels in sides.items()}
        ordered = {issue: given.get(issue, []) for issue in seen}
    else:
        ordered = dict.fromkeys(seen, _read_order(sides))
    raise_problems(
        [
            f"Column 'side': {side!r} is not among the sides ({', '.join(map(repr, ordered[issue]))}) given "
            f"for issue {issue!r}. Add it to the sides, or correct it."
            for issue, labels in seen.items()
            for side in labels
            if side not in ordered[issue]
        ]
    )
    everywhere = set().union(*seen.values())
    if isinstance(sides, Mapping) or any(everywhere == set(labels) for labels in seen.values()):
        return ordered
    # One list that gathers the labels of different issues gives only their order.
    return {
        issue: order if len(order) == 2 else [side for side in order if side in seen[issue]]
        for issue, order in ordered.items()
    }


def may_pool(sides: Mapping[str, Sequence[str]], pool: bool | None) -> bool:
    """Issues need the same labels. Unless `pool` says otherwise, several also need them to name camps."""
    if pool is None:
        pool = len(sides) == 1 or not any(map(are_stances, sides.values()))
    return pool and share_labels(sides)


def share_labels(sides: Mapping[str, Sequence[str]]) -> bool:
    return len({frozenset(labels) for labels in sides.values()}) == 1


def _fold(label: str) -> str:
    return " ".join(normalize("NFKC", label).casefold().split())


def _infer_sides(seen: dict[str, list[str]]) -> dict[str, list[str]]:
    """An issue that only one side has rated so far is taken to have the sides of the others."""
    everywhere = sort_sides(set().union(*seen.values()))
    contested = [labels for labels in seen.values() if len(labels) > 1]
    if contested and all(labels == everywhere for labels in contested):
        return dict.fromkeys(seen, everywhere)
    return seen


def _read_order(labels: Sequence[str]) -> list[str]:
    order = [str(label) for label in labels]
    if isinstance(labels, str) or len(set(order)) < len(order):
        raise InputError("Give the sides as a list that names each value of the column 'side' once.")
    return order
