"""A report's figure as PDF and SVG. Matplotlib draws the page's own description of it, with no browser."""

import html
import math
import re
from io import BytesIO
from itertools import pairwise, product
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Sheet
from matplotlib.ticker import MultipleLocator, PercentFormatter
from matplotlib.transforms import Bbox

from analysis.reports import figures as style
from analysis.reports.figures import Figure
from analysis.reports.paper.manuscript import printable

INCH = 25.4
ONE_COLUMN, TWO_COLUMNS, TALLEST = 85 / INCH, 170 / INCH, 225 / INCH
PIXEL = 0.68  # in points
LONGEST_CAPTION = 52  # of a row, in one column
SYMBOLS = {"square": "s", "diamond": "D", "triangle-up": "^", "x": "X", "triangle-down": "v", "cross": "P"}
SETTINGS: Any = {
    "font.size": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "text.parse_math": False,  # A name may hold dollar signs.
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "evenhand",
}
# Without dates, the same data give the same bytes.
METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def draw(figure: Figure, mark: str) -> dict[str, bytes]:
    """Return the figure's files by their format. `mark` is written above it."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # The user's own settings might send names through TeX.
        matplotlib.rcParams.update(SETTINGS)
        sheet = lay_out(figure.spec, mark)
        files = {}
        for format, metadata in METADATA.items():
            sheet.savefig(file := BytesIO(), format=format, metadata=metadata)
            files[format] = file.getvalue()
    return files


def lay_out(spec: dict[str, Any], mark: str) -> Sheet:
    layout = spec["layout"]
    notes = layout.get("annotations", [])
    is_wide = spec.get("least_width") or any(len(_text(note["text"])) > LONGEST_CAPTION for note in notes)
    width = TWO_COLUMNS if is_wide else ONE_COLUMN
    height = width if spec.get("square") else min(TALLEST, layout.get("height", 320) * PIXEL / 72 + 0.1)
    sheet = Sheet((width, height), dpi=72, layout="constrained")
    FigureCanvasAgg(sheet)
    axes = sheet.add_subplot()
    named = [(_add_trace(axes, trace), trace.get("name", "")) for trace in spec["data"]]
    for name in "xy":
        _set_axis(axes, name, layout.get(f"{name}axis", {}))
    if spec.get("square"):
        axes.set_box_aspect(1)
    else:
        axes.spines[["left", "right", "top"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
    if layout.get("showlegend"):
        handles, names = zip(*((handle, _text(name)) for handle, name in named if name), strict=True)
        columns = max(1, min(3, int(width * 14 / (max(map(len, names)) + 4))))
        sheet.legend(
            handles, names, loc="outside lower center", ncols=columns, frameon=False, handletextpad=0.2
        )
    if mark:
        sheet.suptitle(mark, x=0.99, ha="right", size=7, color=style.MUTED)
    for note in notes:
        _add_note(axes, note)
    sheet.draw_without_rendering()
    sheet.set_layout_engine("none")  # The labels are placed for this layout.
    _place_labels(axes, spec)
    return sheet


def _text(marked_up: str) -> str:
    """Undo `plain`. Every tag is ours, since those in users' text were escaped."""
    return printable(html.unescape(re.sub(r"<[^>]*>", "", marked_up.replace("<br>", " "))))


def _values(numbers: list[float | None]) -> Any:
    return np.array(numbers, dtype=float)


def _add_trace(axes: Any, trace: dict[str, Any]) -> Any:
    """Draw a line, or marks with their intervals. Return what stands for it in a legend."""
    x, y = _values(trace["x"]), _values(trace["y"])
    if trace["mode"] == "lines":
        line = trace["line"]
        dashes = ":" if line.get("dash") else "-"
        return axes.plot(x, y, dashes, color=line["color"], linewidth=line["width"] * PIXEL)[0]
    for bars, add, along, across in [
        (trace.get("error_x"), axes.hlines, x, y),
        (trace.get("error_y"), axes.vlines, y, x),
    ]:
        if bars:
            low, high = along - _values(bars["arrayminus"]), along + _values(bars["array"])
            add(across, low, high, color=bars["color"], linewidth=bars["thickness"] * PIXEL)
    marker = trace["marker"]
    outline = marker.get("line", {})
    symbols = np.broadcast_to(marker.get("symbol", "circle"), x.shape)
    sizes = np.broadcast_to(marker["size"], x.shape) * PIXEL
    handle = None
    for symbol in sorted(set(symbols), reverse=True) or ["circle"]:
        own, shape = symbols == symbol, symbol.removesuffix("-open")
        handle = axes.scatter(
            x[own],
            y[own],
            s=sizes[own] ** 2 * (0.7 if shape in ("square", "diamond") else 1),
            marker=SYMBOLS.get(shape, "o"),
            facecolors=marker["color"] if shape == symbol else "white",
            edgecolors=outline.get("color", marker["color"]),
            linewidths=outline.get("width", 1) * PIXEL,
            zorder=3,
        )
    return handle


def _set_axis(axes: Any, name: str, settings: dict[str, Any]) -> None:
    axis = getattr(axes, f"{name}axis")
    axis.set_label_text(_text(settings.get("title", {}).get("text", "")))
    if settings.get("zeroline"):
        (axes.axvline if name == "x" else axes.axhline)(0, color=style.MUTED, linewidth=0.6, zorder=1)
    if "tickvals" in settings:
        texts = settings.get("ticktext")
        axis.set_ticks(settings["tickvals"], texts and [_text(text) for text in texts])
    elif "dtick" in settings:
        axis.set_major_locator(MultipleLocator(settings["dtick"]))
    if "%" in settings.get("tickformat", ""):
        axis.set_major_formatter(PercentFormatter(1))
    if settings.get("showticklabels") is False:
        axis.set_tick_params(label1On=False)
    if settings.get("showgrid", True):
        axis.grid(color=settings.get("gridcolor", style.GRID), linewidth=0.5)
    if "range" in settings:
        axes.set(**{f"{name}lim": settings["range"]})
    if "linewidth" in settings:  # The axis has its side's colour.
        spine = axes.spines["bottom" if name == "x" else "left"]
        spine.set(color=settings["linecolor"], linewidth=settings["linewidth"] * PIXEL)


def _add_note(axes: Any, note: dict[str, Any]) -> None:
    """Write a row's name, or a heading. One that is shifted into the margin starts at the sheet's edge."""
    is_shifted, is_above = note.get("xshift", 0) < 0, note.get("yref") == "paper"
    written = axes.annotate(
        _text(note["text"]),
        (note["x"] + 0.005 * (note["x"] == 0), note["y"]),
        xycoords=(
            "figure fraction" if is_shifted else "axes fraction",
            axes.transAxes if is_above else "data",
        ),
        xytext=(0, -1.5 * (note["yanchor"] == "top")),
        textcoords="offset points",
        ha=note["xanchor"],
        va=note["yanchor"].replace("middle", "center"),
        weight="bold" if note["text"].startswith("<b>") else "normal",
        size=7.5,
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
        annotation_clip=False,
        zorder=2,
    )
    written.set_in_layout(is_above)


def _place_labels(axes: Any, spec: dict[str, Any]) -> None:
    """Put each name at the nearest place where it covers no point and no other name, with a line to it."""
    to_sheet, frame = axes.transData.transform, axes.bbox
    taken = [_around(to_sheet((p["x"], p["y"])), 4) for p in spec.get("points", [])]
    path = [to_sheet((p["x"], p["y"])) for p in spec.get("path", [])]
    line = [_around(dot, 1) for a, b in pairwise(path) for dot in np.linspace(a, b, 30)]
    # Slanted lines come first, because a level or upright one would pass for an interval.
    angles = [math.radians(turn + slant) for slant in (45, 22, 68) for turn in (0, 180, 90, 270)]
    # A name covers the frontier's line only if there is no other room nearby.
    tries = [(far, line) for far in (7, 13, 21, 31)] + [(far, []) for far in (7, 13, 21, 31, 44, 60, 80)]
    for label in spec.get("labels", []):
        weight = "bold" if label["strong"] else "normal"
        text = axes.text(0, 0, printable(label["written"]), size=7, color=label["colour"], weight=weight)
        size, point = text.get_window_extent().size, to_sheet((label["x"], label["y"]))
        for (distance, avoided), angle in product(tries, angles):
            step = distance * np.array([math.cos(angle), math.sin(angle)])
            box = Bbox([start := point + step - size * (step < 0), start + size])
            is_inside = all(frame.contains(*corner) for corner in box.corners())
            if is_inside and not box.count_overlaps([*taken, *avoided]):
                taken.append(box.padded(1.5))
                start, end, corner = axes.transData.inverted().transform([point, point + step, box.p0])
                axes.plot(*zip(start, end, strict=True), color=style.MUTED, linewidth=0.4, scalex=False)
                text.set(position=corner, va="bottom", zorder=4)
                text.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 0.3, "alpha": 0.8})
                break
        else:
            text.remove()  # It keeps its row in the table.


def _around(centre: Any, reach: float) -> Bbox:
    return Bbox([centre - reach, centre + reach])
