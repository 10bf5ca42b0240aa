"""Numbers, lists and tables as reports show them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from html import escape

from django.utils.safestring import SafeString, mark_safe

UNDEFINED = "undefined"
SHOWN_ROWS = 60


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    link: str = ""


@dataclass(frozen=True)
class Table:
    """What analysis/table.html shows. Each row's first cell is its header."""

    caption: str
    headers: list[str]
    rows: list[list[Cell]]
    file: str = ""  # where all the rows are; only with one is a long table cut
    most_rows: int = SHOWN_ROWS
    lists_conditions: bool = False  # each row then leads to its condition's responses

    @property
    def shown_rows(self) -> list[list[Cell]]:
        return self.rows[: self.most_rows] if self.file else self.rows

    @property
    def shown_html(self) -> SafeString:
        return _rows_html(self.shown_rows)

    @property
    def rest_html(self) -> SafeString:
        return _rows_html(self.rows[len(self.shown_rows) :])


def _rows_html(rows: list[list[Cell]]) -> SafeString:
    """A report has thousands of cells, which a template takes ten times as long to write."""
    lines = []
    for header, *cells in filter(None, rows):
        data = "".join(f"<td>{_cell_html(cell)}</td>" for cell in cells)
        lines.append(f'<tr><th scope="row">{_cell_html(header)}</th>{data}</tr>\n')
    return mark_safe("".join(lines))


def _cell_html(cell: Cell) -> str:
    text = escape(str(cell.text))
    if cell.link:
        text = f'<a href="{escape(cell.link)}">{text}</a>'
    return f"{text} <small>{escape(str(cell.detail))}</small>" if cell.detail else text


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
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
