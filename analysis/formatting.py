"""Numbers and lists as reports and messages write them."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from django.utils.text import get_text_list

UNDEFINED = "undefined"


def number(value: float, style: str = ".2f") -> str:
    return format(value, style).replace("-", "−") if math.isfinite(value) else UNDEFINED


def interval(low: float, high: float, style: str = ".2f") -> str:
    if not (math.isfinite(low) and math.isfinite(high)):
        return "no interval"
    return f"{number(low, style)} to {number(high, style)}"


def share(value: float, thresholds: Iterable[float] = ()) -> str:
    """The nearest percentage. Only none is 0%, and only all is 100%.

    A share that is compared with `thresholds` gets the decimals that keep it on its own side of each.

    >>> share(117 / 240), share(0.996), share(0.796, thresholds=[0.8]), share(0.975, thresholds=[0.975])
    ('49%', '>99%', '79.6%', '97.5%')
    """
    if not math.isfinite(value):
        return UNDEFINED
    exact, *limits = (Decimal(f"{100 * each:.9f}") for each in (value, *thresholds))
    for decimals in range(10):
        shown = exact.quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)
        if all(shown.compare(limit) == exact.compare(limit) for limit in limits):
            break
    if 0 < exact < 100 and shown in (0, 100):
        return "<1%" if shown == 0 else ">99%"
    return f"{shown:zf}%".replace("-", "−")


def count(total: int, noun: str, plural: str = "") -> str:
    return f"{total:,} {noun if total == 1 else plural or noun + 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} others"]
    return str(get_text_list(list(names), "and"))


def format_table(header: Sequence[str], rows: Sequence[Sequence[Any]], *, labels: int = 0) -> str:
    """Lay out a table for the terminal. The first `labels` columns are text, and the rest numbers."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = "<" * labels + ">" * (len(header) - labels)
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, sides, widths, strict=True))
        for line in lines
    )
