"""The main figure of a study whose issues cannot be pooled: how firm first place is on each."""

from typing import Any

from analysis import figure_style as style
from analysis.approval.comparison import Comparison
from analysis.approval.figures import BEHIND, MEA, mark_simulated
from analysis.figure_style import Figure, numbers, plain, shorten
from analysis.formatting import share

MOST_ISSUES = 12  # what the first screen has room for
ISSUES_TITLE = "Each condition’s share of the draws in first place"


def draw_issues(comparisons: list[Comparison], *, reversed_item: bool = False) -> Figure | None:
    """Shares of draws, unlike approvals, mean the same whatever an issue's sides are."""
    compared = sorted((one for one in comparisons if len(one.points) > 1), key=lambda one: one.winner is None)
    if not compared:
        return None
    shown = compared[:MOST_ISSUES]
    corner = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "top", "showarrow": False}
    names = [
        {**corner, "y": row + 0.03, "bgcolor": "white", "text": _issue_row_name(one)}
        for row, one in enumerate(shown)
    ]
    scale = "Draws in first place (reversed item)" if reversed_item else "Draws in first place"
    rules = {"tickvals": list(range(len(shown) + 1)), "showticklabels": False, "gridcolor": style.FAINT}
    layout = style.layout(
        **mark_simulated(shown[0]),
        height=38 * len(shown) + 70,
        margin={"l": 10, "r": 10, "t": 24, "b": 46},
        xaxis=style.axis(scale, range=[-0.03, 1.03], tickformat=".0%"),
        yaxis=style.axis("", range=[len(shown), 0], **rules),
        annotations=names,
    )
    key = "Each mark is a condition. A diamond is a clear winner, which has the maximum equal approval (MEA)."
    if len(shown) < len(compared):
        key += f" These are {len(shown)} of {len(compared):,} issues, those with a clear winner first."
    data = [_marks(shown, winners=False), _marks(shown, winners=True)]
    return Figure(
        f"{ISSUES_TITLE}, by issue. Each issue’s panel has the numbers.",
        {"data": data, "layout": layout},
        ISSUES_TITLE,
        key,
    )


def _issue_row_name(comparison: Comparison) -> str:
    outcome = f"MEA: {shorten(comparison.winner)}" if comparison.winner else "no clear winner"
    return f"<b>{plain(shorten(comparison.name))}</b> · {plain(outcome)}"


def _marks(comparisons: list[Comparison], *, winners: bool) -> dict[str, Any]:
    placed = [
        (row, point)
        for row, comparison in enumerate(comparisons)
        for point in comparison.points
        if (point.condition == comparison.winner) == winners
    ]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": numbers(point.p_mea for _, point in placed),
        "y": [row + 0.72 for row, _ in placed],
        "marker": MEA if winners else BEHIND,
        "hovertext": [plain(f"{point.condition}: {share(point.p_mea)}") for _, point in placed],
        "hoverinfo": "text",
    }
