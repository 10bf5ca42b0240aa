"""The comparisons that a researcher names before seeing any data."""

from collections.abc import Iterator, Sequence

from evenhand.spec.fields import Fault, Key, Section, unknown


class PlannedComparison(Section):
    condition: Key
    """The name of a condition."""
    other: Key
    """The name of the condition to compare it with."""


def comparison_faults(comparisons: Sequence[PlannedComparison], conditions: Sequence[str]) -> Iterator[Fault]:
    seen = set()
    for index, comparison in enumerate(comparisons):
        at, pair = ("planned_comparisons", index), frozenset((comparison.condition, comparison.other))
        for key, name in comparison:
            yield from unknown(name, conditions, "a condition", *at, key)
        if len(pair) == 1:
            yield (*at, "other"), "a condition cannot be compared with itself; name another"
        elif pair in seen:
            yield (*at, "other"), "an earlier comparison is of the same two conditions; keep one"
        seen.add(pair)
