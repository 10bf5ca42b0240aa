"""The figures of the secondary analyses: rows of dots, and a grid of correlations."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.formatting import interval, listing, number
from analysis.reports import figures as style
from analysis.reports.figures import Figure, numbers, plain, shorten

MOST_TERMS = 30  # of each group
MOST_NAMES = 30
MOST_WRITTEN = 10
GROUPS = {
    "cell": "Condition × side",
    "charge": "Prompt charge",
    "issue": "Issue",
    "item": "Item",
    "covariate": "Covariates",
}


def draw_prompts(
    rows: pd.DataFrame, kind: str, levels: Sequence[str], colours: Mapping[str, str], *, simulated: bool
) -> Figure:
    """Draw a row for each valence or alignment, with a mark for each side."""
    rows = rows[rows[kind].isin(levels)]
    sides = list(rows["side"].cat.categories)
    data = []
    for position, side in enumerate(sides):
        own = rows[rows["side"] == side]
        offset = (position + 2.4) / (len(sides) + 2.2)
        hover = [f"{side}, {level}" for level in own[kind]]
        places = [levels.index(level) + offset for level in own[kind]]
        trace = _dots(own, "mean", places, hover, style.side_marker(position, colours.get(side)), ".2f")
        data.append({**trace, "name": plain(shorten(side))})
    legend_height = 22 * math.ceil(len(sides) / 2)
    rules = {"tickvals": list(range(len(levels) + 1)), "showticklabels": False, "gridcolor": style.FAINT}
    layout = style.layout(
        simulated=simulated,
        height=len(levels) * (26 + 12 * len(sides)) + legend_height + 70,
        margin={"l": 10, "r": 10, "t": 24 + legend_height, "b": 46},
        xaxis=style.axis("Approval"),
        yaxis=style.axis("", range=[len(levels), 0], **rules),
        annotations=[_caption(plain(shorten(level)), row + 0.02, "top") for row, level in enumerate(levels)],
        showlegend=True,
        legend={"orientation": "h", "x": 0, "itemclick": False},
    )
    description = f"Approval of the default conditions by {listing(sides)}, for each prompt {kind}."
    return Figure(description, {"data": data, "layout": layout})


def draw_coefficients(table: pd.DataFrame, *, simulated: bool) -> Figure | None:
    """Draw every term but the constant. A large group shows its largest estimates."""
    headings, places, parts = [], [], []
    row = 0.0
    for group, heading in GROUPS.items():
        terms = table[table["group"] == group]
        if terms.empty:
            continue
        if group != "covariate":
            heading += f", against {shorten(terms['reference'].iloc[0], 36)}"
        if len(terms) > MOST_TERMS:
            heading += f" (largest {MOST_TERMS} of {len(terms):,})"
            terms = terms.loc[terms["estimate"].abs().nlargest(MOST_TERMS).index].sort_index()
        headings.append({**_caption(f"<b>{plain(heading)}</b>", row + 0.8, "middle"), "xshift": -224})
        places += [row + 2 + position for position in range(len(terms))]
        parts.append(terms.assign(label=terms["term"].str.removeprefix(f"{group}: ")))
        row += len(terms) + 1.8
    if not parts:
        return None
    shown = pd.concat(parts)
    hover = list(shown["term"] + (", against " + shown["reference"]).where(shown["reference"] != "", ""))
    shown = shown.assign(ci_low=shown["prompt_ci_low"], ci_high=shown["prompt_ci_high"])
    symbols = ["circle" if clear else "circle-open" for clear in shown["clear"]]
    marker = {"color": style.ACCENT, "size": 7, "symbol": symbols}
    labels = [plain(shorten(label, 35)) for label in shown["label"]]
    layout = style.layout(
        simulated=simulated,
        height=round(17 * row) + 80,
        margin={"l": 230, "r": 10, "t": 24, "b": 46},
        xaxis=style.axis("Difference in score", zeroline=True, zerolinecolor=style.MUTED, rangemode="tozero"),
        yaxis=style.axis("", range=[row + 0.2, 0], tickvals=places, ticktext=labels),
        annotations=headings,
    )
    return Figure(
        "The regression's estimates with 95% intervals. A filled mark is a clear difference.",
        {
            "data": [_dots(shown, "estimate", places, hover, marker, "+.3f")],
            "layout": layout,
            "least_width": 560,
        },
    )


def draw_correlations(
    pairs: pd.DataFrame, column: str, names: Mapping[str, str], description: str, *, simulated: bool
) -> Figure | None:
    """The lower triangle of `column`, which is r or a share. Of many names, those with the most pairs."""
    pairs = pairs.dropna(subset=column)
    weights = pd.concat([pairs.set_index(end)["pairs"] for end in ("first", "second")]).groupby(level=0).sum()
    keys = sorted(weights.nlargest(MOST_NAMES).index)
    pairs = pairs[pairs["first"].isin(keys) & pairs["second"].isin(keys)]
    if pairs.empty:
        return None
    size = len(keys) - 1
    values: list[list[float | None]] = [[None] * size for _ in range(size)]
    hover = [[""] * size for _ in range(size)]
    for pair in pairs.to_dict("records"):
        across, down = sorted(keys.index(pair[end]) for end in ("first", "second"))
        values[down - 1][across] = round(pair[column], 3)
        both = " and ".join(
            plain(shorten(names.get(pair[end], pair[end]), 40)) for end in ("first", "second")
        )
        limits = f" ({interval(pair['ci_low'], pair['ci_high'])})" if column == "r" else ""
        hover[down - 1][across] = f"{both}<br>{number(pair[column])}{limits}; n = {pair['pairs']:,}"
    grid = {
        "type": "heatmap",
        "z": values,
        "zmin": -1 if column == "r" else 0,
        "zmax": 1,
        "colorscale": style.DIVERGING if column == "r" else style.SEQUENTIAL,
        "colorbar": {"thickness": 10, "outlinewidth": 0, "lenmode": "pixels", "len": 140},
        "xgap": 1,
        "ygap": 1,
        "hovertext": hover,
        "hoverinfo": "text",
        "hoverongaps": False,
        **({"texttemplate": "%{z:.2f}", "textfont": {"size": 11}} if len(keys) <= MOST_WRITTEN else {}),
    }
    labels = [plain(shorten(names.get(key, key), 25)) for key in keys]
    room = 20 + 6 * min(25, max(map(len, labels)))
    cell = 36 if len(keys) <= MOST_WRITTEN else 19
    ticks = {"tickvals": list(range(size)), "showgrid": False}
    layout = style.layout(
        simulated=simulated,
        height=max(size * cell, 140) + room + 24,
        margin={"l": room, "r": 10, "t": 24, "b": room},
        xaxis=style.axis("", ticktext=labels[:-1], tickangle=-60, **ticks),
        yaxis=style.axis("", ticktext=labels[1:], autorange="reversed", **ticks),
    )
    if len(weights) > len(keys):
        description += f" It shows the {len(keys)} of {len(weights):,} with the most answers."
    return Figure(description, {"data": [grid], "layout": layout, "least_width": size * cell + room + 60})


def draw_side_mix(mixes: pd.DataFrame, *, simulated: bool) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": mixes["participants"].tolist(),
        "y": [row + 0.72 for row in range(len(mixes))],
        "width": 0.36,
        "marker": {"color": style.ACCENT},
        "hovertext": [f"{plain(str(row.mix))}: {row.participants:,}" for row in mixes.itertuples()],
        "hoverinfo": "text",
    }
    layout = style.layout(
        simulated=simulated,
        height=36 * len(mixes) + 70,
        margin={"l": 10, "r": 10, "t": 24, "b": 46},
        xaxis=style.axis("Participants"),
        yaxis=style.axis("", range=[len(mixes), 0], showticklabels=False, showgrid=False),
        annotations=[_caption(plain(shorten(mix, 55)), row, "top") for row, mix in enumerate(mixes["mix"])],
    )
    return Figure("How many participants hold each mix of sides.", {"data": [bars], "layout": layout})


def _caption(text: str, y: float, anchor: str) -> dict[str, Any]:
    place = {"xref": "paper", "x": 0, "xanchor": "left", "y": y, "yanchor": anchor}
    return {**place, "text": text, "showarrow": False, "bgcolor": "white"}


def _dots(
    rows: pd.DataFrame,
    column: str,
    places: list[float],
    names: list[str],
    marker: dict[str, Any],
    digits: str,
) -> dict[str, Any]:
    value, low, high = rows[column], rows["ci_low"], rows["ci_high"]
    whiskers = {
        "array": numbers(high - value),
        "arrayminus": numbers(value - low),
        "color": style.line_colour(marker),
    }
    return {
        "type": "scatter",
        "mode": "markers",
        "x": numbers(value),
        "y": places,
        "marker": marker,
        "error_x": {"type": "data", "symmetric": False, "thickness": 1.2, "width": 0, **whiskers},
        "hovertext": [
            f"{plain(name)}<br>{number(centre, digits)} ({interval(start, end, digits)})"
            for name, centre, start, end in zip(names, value, low, high, strict=True)
        ],
        "hoverinfo": "text",
    }
