"""Counts how often each side has voted on each pair of conditions."""

from collections import Counter, defaultdict
from itertools import combinations

from django.db.models import Count

from evenhand.studies.models import Study
from generation.models import Side
from surveys.fielding.monitoring import SideCoverage, cover
from surveys.models import Assignment


def comparable_pairs(study: Study) -> dict[str, set[frozenset[int]]]:
    """Return, by each issue's key, the pairs of conditions that have both answered one of its prompts."""
    answered = defaultdict(list)
    for issue, prompt, condition in study.stimuli.values_list("prompt__issue__key", "prompt", "condition"):
        answered[issue, prompt].append(condition)
    pairs = defaultdict(set)
    for (issue, _), conditions in answered.items():
        for two in combinations(conditions, 2):
            pairs[issue].add(frozenset(two))
    return dict(pairs)


def measure_pair_coverage(study: Study, source: str) -> list[SideCoverage]:
    """Count each side's votes, the thinnest side first, less those whose place an exclusion freed."""
    if not study.approval.comparisons:
        return []
    pairs = comparable_pairs(study)
    votes = Assignment.objects.filter(
        participant__study=study, participant__source=source, participant__places_freed=False
    ).exclude(vote="")
    rows = votes.values_list("stance__side", "stimulus__condition", "rival__condition").annotate(Count("pk"))
    counts = defaultdict[int, Counter[frozenset[int]]](Counter)
    for side_id, *conditions, number in rows:
        counts[side_id][frozenset(conditions)] += number
    sides = Side.objects.filter(issue__study=study, issue__key__in=pairs).select_related("issue")
    coverage = [
        cover(side, len(pairs[side.issue.key]), list(counts[side.pk].values()))
        for side in sides.order_by("issue", "pk")
    ]
    return sorted(coverage, key=lambda row: row.per_response)
