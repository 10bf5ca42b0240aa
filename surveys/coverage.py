"""How often each side has rated its issue's responses, from the allocator's own counters."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Count

from evenhand.studies.models import Study
from generation.models import Side
from surveys.models import Assignment, Cell


@dataclass(frozen=True)
class SideCoverage:
    """One side's counts of rated blocks. They leave out those whose place an exclusion freed."""

    side: Side
    responses: int
    rated: int
    fewest: int
    most: int

    @property
    def per_response(self) -> float:
        return self.rated / self.responses


def measure_coverage(study: Study, source: str) -> list[SideCoverage]:
    """Count each side's rated blocks, the thinnest side first. An issue without a response is left out."""
    responses = dict(study.stimuli.values_list("prompt__issue").annotate(Count("pk")))
    sides = list(Side.objects.filter(issue__in=responses).select_related("issue").order_by("issue", "pk"))
    cells = Cell.objects.filter(side__in=sides, source=source).values_list("side", "stimulus", "filled")
    filled = Counter({(side, stimulus): n for side, stimulus, n in cells})
    # The source is compared here rather than in SQL, so that only the small index of reservations is read.
    reserved = Assignment.objects.filter(expires_at__isnull=False).values_list(
        "stance__side", "stimulus", "participant__source"
    )
    held = Counter((side, stimulus) for side, stimulus, its_source in reserved if its_source == source)
    counts = defaultdict(list)
    for (side_id, _), count in (filled - held).items():
        counts[side_id].append(count)
    coverage = [_cover(side, responses[side.issue_id], counts[side.pk]) for side in sides]
    return sorted(coverage, key=lambda row: row.per_response)


def _cover(side: Side, responses: int, counts: list[int]) -> SideCoverage:
    fewest = min(counts) if len(counts) == responses else 0
    return SideCoverage(side, responses, sum(counts), fewest, max(counts, default=0))


def short_sides(coverage: list[SideCoverage]) -> set[int]:
    """Return the ids of the sides with under half the ratings of their issue's best-covered side."""
    best = Counter[int]()
    for row in coverage:
        best[row.side.issue_id] = max(best[row.side.issue_id], row.rated)
    return {row.side.pk for row in coverage if 2 * row.rated < best[row.side.issue_id]}
