"""The one style of every figure. Figures are plain Plotly JSON, drawn by static/analysis/figures.js."""

import html
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
INK = "#22282a"
MUTED = "#5c6568"
FAINT = "#b9c0c2"
GRID = "#eceeee"
ACCENT = "#0b6e62"
HIGHLIGHT = "#e69f00"
PALE = "#d3d8d9"
PALE_ACCENT = "#9cc7c0"
# No red and no blue, which parties own. They differ in lightness, and each has a symbol of its own.
SERIES_COLOURS = ("#0b6e62", "#c98500", "#5b2a86", "#7a8285", "#22282a", "#8a9a1b")
SERIES_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "cross")
# Brown to teal stays distinct with every common kind of colour blindness.
DIVERGING = [[0, "#8c510a"], [0.25, "#dfc27d"], [0.5, "#f5f5f5"], [0.75, "#80cdc1"], [1, "#01665e"]]
SEQUENTIAL = [[0, "#f5f5f5"], [0.5, "#80cdc1"], [1, "#01665e"]]
SHADES = [[0, "#fbfdfc"], [1, "#3fae9e"]]  # Light enough for dark text on every cell.
LIGHTEST = 0.3  # the luminance that has WCAG's contrast of 3 to 1 against white
LABEL_LENGTH = 30
MARK_HEIGHT = 20


@dataclass(frozen=True)
class Figure:
    """A Plotly figure, drawn by figure.html.

    `spec` has Plotly's `data` and `layout`. With `square` the plot keeps equal scales at any width,
    and `labels` (from `point_label`, most important first) are placed clear of each other and of `points`,
    and if possible off the line through `path`. A figure narrower than `least_width` scrolls,
    and a point whose `customdata` is an address leads there; `{"condition": name}` leads to its responses.
    """

    description: str
    spec: dict[str, Any]
    title: str = ""
    key: str = ""  # what the marks mean, for a saved copy, which lacks the page's words

    @property
    def saved_title(self) -> str:
        return self.title or self.description.split(". ")[0].removesuffix(".")


def plain(text: str) -> str:
    """Escape users' text, so that Plotly shows it as written and reads no tag or template in it."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def shorten(text: str, length: int = LABEL_LENGTH) -> str:
    """Cut a long name in the middle, because names tend to differ at their ends."""
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def numbers(values: Iterable[float]) -> list[float | None]:
    """Round values for JSON, which has no NaN and gets None instead."""
    return [round(float(value), 5) if math.isfinite(value) else None for value in values]


def series_marker(position: int) -> dict[str, Any]:
    return {
        "color": SERIES_COLOURS[position % len(SERIES_COLOURS)],
        "symbol": SERIES_SYMBOLS[position % len(SERIES_SYMBOLS)],
        "size": 9,
    }


def side_marker(position: int, colour: str | None) -> dict[str, Any]:
    """A side's mark, in its own colour if it has one. Its symbol tells it apart whatever the colour."""
    own = {"color": colour, "line": {"color": visible(colour), "width": 1.2}} if colour else {}
    return series_marker(position) | own


def line_colour(marker: dict[str, Any]) -> str:
    return str(marker.get("line", marker)["color"])


def visible(colour: str) -> str:
    """Darken a colour such as yellow or white until a thin line in it shows on white."""
    channels = bytes.fromhex(colour[1:])
    while _luminance(channels) > LIGHTEST:
        channels = bytes(int(0.95 * channel) for channel in channels)
    return f"#{channels.hex()}"


def _luminance(channels: bytes) -> float:
    linear = [c / 3294.6 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in channels]
    return float(0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2])


def axis(title: str = "", /, **settings: Any) -> dict[str, Any]:
    return {
        "title": {"text": plain(title), "standoff": 8},
        "gridcolor": GRID,
        "linecolor": FAINT,
        "tickfont": {"color": MUTED, "size": 11},
        "zeroline": False,
        "fixedrange": True,
        **settings,
    }


def layout(*, simulated: bool, mark_text: str = "Simulated data", **settings: Any) -> dict[str, Any]:
    # The mark is part of the figure, so that it stays in a screenshot or a download.
    mark = {"text": mark_text, "x": 0.99, "xanchor": "right", "font": {"size": 12, "color": MUTED}}
    if settings.get("showlegend"):
        # Hung below the mark, so that a legend that wraps on a phone cannot run into it.
        settings["legend"] |= {
            "yref": "container",
            "y": 1 - MARK_HEIGHT / settings["height"],
            "yanchor": "top",
        }
    return {
        "font": {"family": FONT, "size": 12, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": FAINT, "font": {"color": INK}, "align": "left"},
        "dragmode": False,
        "showlegend": False,
        **({"title": {**mark, "y": 1, "yanchor": "top", "pad": {"t": 6}}} if simulated else {}),
        **settings,
    }


def point_label(x: float, y: float, name: str, *, colour: str = INK, strong: bool = False) -> dict[str, Any]:
    written = shorten(name)
    return {"x": x, "y": y, "text": plain(written), "written": written, "colour": colour, "strong": strong}
