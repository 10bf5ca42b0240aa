"""Order the crossing of templates, pairs and tasks so that every prefix is a balanced sample."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import lcm, prod
from typing import Any, Protocol, TypeVar

from evenhand.spec.history import Addition


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


T = TypeVar("T", bound=Keyed)
A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class Block:
    """A crossing that is ordered and sampled by itself: the first suite's, or what one addition brought."""

    entries: dict[str, list[Any]]  # For each part of the suite.
    seed: int

    @property
    def size(self) -> int:
        return prod(map(len, self.entries.values()))


def drawn_as(entry: Any) -> str:
    """Return the name under which an entry is drawn: its key, unless it has a more lasting one."""
    return str(getattr(entry, "drawn_as", entry.key))


def blocks(suite: dict[str, list[Any]], additions: list[Addition], seed: int) -> list[Block]:
    """Split the crossing into blocks that hold each combination once: an addition meets all before it."""
    later = {(each.part, key) for each in additions for key in each.keys}
    known = {
        part: [entry for entry in entries if (part, drawn_as(entry)) not in later] or entries
        for part, entries in suite.items()
    }
    found = [Block(known, seed)]
    for addition in (each for each in additions if each.part in suite):
        part, keys = addition.part, set(addition.keys) - set(map(drawn_as, known[addition.part]))
        if added := [entry for entry in suite[part] if drawn_as(entry) in keys]:
            # A seed of its own, or every added pair would begin with the same template and task.
            found.append(Block(known | {part: added}, draw(seed, part, min(addition.keys))))
            known = known | {part: [*known[part], *added]}
    return found


def sample_sizes(crossing: list[Block], wanted: int, least: int) -> list[int]:
    """Take `wanted` pairs of the first block, and the same share of each other, to the nearest pair."""
    rate = min(Fraction(wanted, crossing[0].size), Fraction(1))
    return [max(least, int(rate * block.size + Fraction(1, 2))) for block in crossing]


def draw(seed: int, *names: str) -> int:
    """A random number that stays the same on every machine and version of Python."""
    return int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()[:8])


def spread(items: Sequence[T], seed: int, category: Callable[[T], str]) -> list[T]:
    """A seeded order in which each category keeps its share of every prefix."""
    groups: defaultdict[str, list[T]] = defaultdict(list)
    for item in sorted(items, key=lambda item: draw(seed, item.key)):
        groups[category(item)].append(item)
    # Equal categories take turns to go first, or each would fall in step with one task.
    places = {
        item.key: (Fraction(2 * rank + 1, 2 * len(group)), (turn + rank) % len(groups))
        for turn, group in enumerate(groups.values())
        for rank, item in enumerate(group)
    }
    return sorted(items, key=lambda item: places[item.key])


def cross(first: Sequence[A], second: Sequence[B]) -> Iterator[tuple[A, B]]:
    """List each combination once, along the diagonals, so that both lists are used evenly all the way."""
    period = lcm(len(first), len(second))
    for step in range(len(first) * len(second)):
        yield first[step % len(first)], second[(step + step // period) % len(second)]
