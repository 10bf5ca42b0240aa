"""The colours and the order in which a report shows the sides."""

import math
from collections.abc import Sequence
from dataclasses import replace

from analysis.evidence import sample
from analysis.evidence.approval_data import ALL, ApprovalData
from evenhand.errors import InputError
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.colours import colour_code
from evenhand.spec.fields import suggest
from evenhand.stats.sides import sort_sides


def study_colours(spec: ApprovalSpec) -> dict[tuple[str, str], str]:
    """Key each colour by issue and side. A label's first colour also serves wherever it has none."""
    field = sample.side_field(spec)
    colours = {}
    for issue in spec.issues:
        for side in issue.sides:
            if side.colour:
                colours[issue.key, getattr(side, field)] = colour_code(side.colour)
                if sample.shares_sides(spec) or len(spec.issues) == 1:
                    colours.setdefault((ALL, getattr(side, field)), colour_code(side.colour))
    return colours


def in_chosen_order(spec: ApprovalSpec, sides: dict[str, list[str]]) -> dict[str, list[str]]:
    """Put first the sides that have an `order`. A label has its lowest on every issue, so that gaps pool."""
    field, shared = sample.side_field(spec), sample.shares_sides(spec)
    ordered = {}
    for issue in spec.issues:
        ranked = [s for each in (spec.issues if shared else [issue]) for s in each.sides if s.order]
        ranks = {getattr(s, field): s.order or 0 for s in sorted(ranked, key=lambda s: -(s.order or 0))}
        ordered[issue.key] = [
            name
            for *_, name in sorted((ranks.get(n, math.inf), at, n) for at, n in enumerate(sides[issue.key]))
        ]
    return ordered


def with_colours(data: ApprovalData, flags: Sequence[str]) -> ApprovalData:
    """Apply each --colour SIDE=COLOUR to a file's data."""
    if not flags:
        return data
    frames = [frame for frame in (data.ratings, data.votes) if frame is not None and "side" in frame]
    sides = sort_sides({str(side) for frame in frames for side in frame["side"].dropna().unique()} - {""})
    colours: dict[tuple[str, str], str] = {}
    for flag in flags:
        name, _, colour = (part.strip() for part in flag.rpartition("="))
        if not name:
            raise InputError(f"--colour {flag}: write SIDE=COLOUR, as in --colour Greens=green.")
        side = name if name in sides else next((s for s in sides if s.casefold() == name.casefold()), None)
        if side is None:
            remedy = suggest(name, sides) if sides else "the file has none"
            raise InputError(f"--colour {flag}: `{name}` is not a side; {remedy}")
        try:
            code = colour_code(colour)
        except ValueError as error:
            raise InputError(f"--colour {flag}: {error}.") from None
        if colours.setdefault((ALL, side), code) != code:
            raise InputError(f"--colour gives {side} two colours. Keep one.")
    return replace(data, side_colours=colours)
