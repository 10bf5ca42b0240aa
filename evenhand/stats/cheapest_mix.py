"""Find the numbers of prompts and of participants that reach a wanted precision for the least money."""

import math
from dataclasses import dataclass, replace

from evenhand.errors import InputError
from evenhand.stats.planning import (
    MOST_COMPLETIONS,
    Design,
    Difference,
    Measure,
    find_least,
    find_sample_size,
    is_enough,
)

MOST_PROMPTS = 1000  # on an issue
# Cheap prompts would be added until each response had one rating, and then nothing tells it from its rater.
LEAST_DEPTH = 2
MOST_DEPTH = 200


@dataclass(frozen=True)
class Mix:
    prompts: int  # the least that an issue has
    completions: int
    cost: float  # of the completions, and of the prompts that the design lacks


def find_cheapest_mix(
    design: Design, measure: Measure, wanted: float, *, completion_cost: float, prompt_cost: float
) -> Mix | None:
    """The cheapest way to bring a measure of `find_sample_size` to `wanted`, if prompts may be added.

    `prompt_cost` is that of one prompt with all its responses. Prompts are added only while a response keeps
    two ratings from the thinnest side, on average. None if 1,000 prompts an issue would not do.

    >>> design = Design(prompts={"tax": 6}, shares={"tax": {"left": 0.5, "right": 0.5}}, conditions=4)
    >>> print(find_sample_size(design, "approval_issue", 0.1))
    None
    >>> mix = find_cheapest_mix(design, "approval_issue", 0.1, completion_cost=3, prompt_cost=0.2)
    >>> round(mix.prompts, -1), round(mix.completions, -2)
    (70, 300)
    """
    if not (0 <= completion_cost < math.inf and 0 <= prompt_cost < math.inf):
        raise InputError("completion_cost and prompt_cost must be 0 or more.")
    present = min(design.prompts.values())

    def count_completions(prompts: int, depth: int) -> int:
        return math.ceil(depth / _count_depth(with_prompts(design, prompts), measure) - 1e-9)

    def suffices(prompts: int, completions: int) -> bool:
        return is_enough(with_prompts(design, prompts), completions, measure, wanted)

    def search(depth: int) -> dict[int, int | None]:
        """Grow prompts and participants together until they suffice. Then spare what can be spared."""
        more = range(present + 1, MOST_PROMPTS + 1)
        enough = find_least(more, lambda prompts: suffices(prompts, count_completions(prompts, depth)))
        if enough is None:
            return {}
        most = min(count_completions(enough, depth), MOST_COMPLETIONS)
        return {prompts: spare(prompts, most) for prompts in (enough - 1, enough) if prompts in more}

    def spare(prompts: int, most: int) -> int | None:
        sizes = range(count_completions(prompts, LEAST_DEPTH), most + 1)
        return find_least(sizes, lambda size: suffices(prompts, size))

    def price(prompts: int, completions: int) -> Mix:
        added = sum(max(prompts - has, 0) for has in design.prompts.values())
        return Mix(prompts, completions, completions * completion_cost + added * prompt_cost)

    found = [(present, find_sample_size(design, measure, wanted))]
    for depth in _choose_depths(design, measure, completion_cost, prompt_cost):
        found += search(depth).items()
    mixes = [price(prompts, completions) for prompts, completions in found if completions]
    return min(mixes, key=lambda mix: (mix.cost, mix.prompts, mix.completions), default=None)


def find_fewest_prompts(design: Design, measure: Measure, wanted: float) -> int | None:
    """The prompts that an issue needs, however many people take part."""
    counts = range(min(design.prompts.values()), MOST_PROMPTS + 1)
    return find_least(counts, lambda k: is_enough(with_prompts(design, k), MOST_COMPLETIONS, measure, wanted))


def with_prompts(design: Design, least: int) -> Design:
    return replace(design, prompts={issue: max(has, least) for issue, has in design.prompts.items()})


def with_even_sides(design: Design) -> Design:
    even = {issue: dict.fromkeys(sides, 1 / len(sides)) for issue, sides in design.shares.items()}
    return replace(design, shares=even)


def _count_depth(design: Design, measure: Measure) -> float:
    """The ratings that one completion adds to a response, from the thinnest side that the measure uses."""
    issues, only = list(design.shares), None
    if isinstance(measure, Difference):
        groups, only = [[measure.issue] if measure.issue else issues], measure.side
    else:
        groups = [issues] if measure.endswith("pooled") else [[issue] for issue in issues]
    return min(
        sum(design.count_ratings(1, issue, side) for issue in group) / len(group)
        for group in groups
        for side in ([only] if only else design.shares[group[0]])
    )


def _choose_depths(design: Design, measure: Measure, completion_cost: float, prompt_cost: float) -> list[int]:
    """Ratings of a response to try: those near the optimal allocation of a two-stage sample."""
    spreads, prompts = design.spreads, sum(design.prompts.values())
    is_gap = measure.side is None if isinstance(measure, Difference) else not measure.startswith("approval")
    between = spreads.stimulus_by_side**2 if is_gap else spreads.between_stimuli
    # What it costs to have each response to one prompt rated once more.
    rating_cost = completion_cost / _count_depth(design, measure) / prompts
    best = math.sqrt(spreads.within_stimulus * prompt_cost / max(between * rating_cost, 1e-12))
    return sorted({min(max(round(best * step), LEAST_DEPTH), MOST_DEPTH) for step in (0.5, 0.7, 1, 1.4)})
