"""A study's design for planning. What the user gives beats what was measured, which beats the defaults."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from statistics import median
from typing import Any

from django.db.models import Count
from django.utils import timezone

from analysis.evidence.sample import RATED, blocks_of, count_raters, shares_sides, side_field
from analysis.evidence.stored_study import read_study
from analysis.formatting import count, share
from analysis.sample_size.forms import name_as_in_report, read_shares
from evenhand.errors import InputError
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.stats.planning import LEVEL, Design
from evenhand.stats.spreads import Spreads, estimate_spreads
from evenhand.studies.models import Source, Study
from generation.stimuli.definitions import expected_responses
from surveys.models import IMPORTED, Participant, Stance

FEW_PARTICIPANTS = 100
MOST_LOST = 0.95
Options = Mapping[str, Any]  # The cleaned data of a PlanForm or a RehearsalForm.


@dataclass
class Measured:
    """The figures that a study's participants give. None stands for what the data cannot tell."""

    spreads: Spreads | None = None
    stances: dict[str, dict[str, float]] = field(default_factory=dict)
    dropout: float | None = None
    excluded: float | None = None
    minutes: float | None = None
    notes: list[str] = field(default_factory=list)


def measure(study: Study, source: str) -> Measured:
    raters = count_raters(study).get(source)
    if not raters or not study.approval.blocks:
        raise InputError(
            f"`{study.slug}` has no {source} ratings to measure. Plan from the defaults for now."
        )
    ratings, item = read_study(study, source).ratings, study.approval.primary_item
    excluded = _measure_exclusions(study, source, kept=set(ratings["participant"].unique()))
    if item != "all" and "item" in ratings:
        ratings = ratings[ratings["item"] == item]
    spreads, notes = estimate_spreads(ratings, fallback=Spreads())
    measured = Measured(
        spreads=spreads,
        stances=_count_stances(study, source),
        dropout=_measure_dropout(study, source),
        excluded=excluded,
        minutes=_measure_minutes(study, source),
    )
    measured.notes = [
        f"Measured on {count(raters, f'{source} participant')}, except for the values that you gave.",
        *notes,
    ]
    if raters < FEW_PARTICIPANTS:
        measured.notes.append(
            "So few participants give only rough figures, especially for the stimuli. Plan again with more."
        )
    measured.notes += [
        f"These participants give no information about {noun}."
        for name, noun in {"dropout": "dropout", "excluded": "exclusions", "minutes": "minutes"}.items()
        if getattr(measured, name) is None
    ]
    return measured


def _count_stances(study: Study, source: str) -> dict[str, dict[str, float]]:
    """Count each side's stances, plus one, so that a side that a small pilot missed is not empty."""
    counts = {issue.key: {side.key: 1.0 for side in issue.sides} for issue in study.approval.issues}
    taken = Stance.objects.filter(participant__study=study, participant__source=source, side__isnull=False)
    for issue, side, number in taken.values_list("issue__key", "side__key").annotate(Count("pk")):
        counts[issue][side] += number
    return counts


def _measure_dropout(study: Study, source: str) -> float | None:
    """Return the share who left. Whoever saved a page within a reservation's time may still finish."""
    people = study.participants.filter(source=source).exclude(IMPORTED)
    unfinished = people.filter(status=Participant.Status.STARTED)
    if source != Source.SIMULATED:
        idle_since = timezone.now() - timedelta(minutes=study.approval.reservation_minutes)
        unfinished = unfinished.filter(page_started_at__lt=idle_since)
    left, completed = unfinished.count(), people.filter(status=Participant.Status.COMPLETED).count()
    return min(left / (left + completed), MOST_LOST) if completed else None


def _measure_exclusions(study: Study, source: str, kept: set[str]) -> float | None:
    """Return the share that the quality rules exclude. They do not judge imported participants."""
    rated = blocks_of(study, source).filter(RATED).values("participant")
    judged = set(
        study.participants.filter(pk__in=rated).exclude(IMPORTED).values_list("pseudonym", flat=True)
    )
    return min(len(judged - kept) / len(judged), MOST_LOST) if judged else None


def _measure_minutes(study: Study, source: str) -> float | None:
    completed = study.participants.filter(source=source, status=Participant.Status.COMPLETED)
    times = completed.values_list("arrived_at", "finished_at")
    minutes = [(end - start).total_seconds() / 60 for start, end in times if start and end]
    # The demo's participants take no time at all.
    return median(minutes) if minutes and median(minutes) >= 0.1 else None


def assume(study: Study, options: Options) -> tuple[Design, Measured]:
    """Return the design to plan for, and what was measured for it."""
    spec = study.approval
    measured = measure(study, options["source"]) if options.get("source") else Measured()
    prompts = Counter(prompt.issue for prompt in spec.prompts)
    shares = name_as_in_report(spec, read_shares(spec, options["share"], measured.stances), side_field(spec))
    spreads = measured.spreads or _default_spreads(spec)
    given = {name: options[f"{name}_sd"] for name in asdict(spreads) if options[f"{name}_sd"] is not None}
    rates = {
        name: rate
        for name in ("dropout", "excluded")
        for rate in (getattr(measured, name), options.get(name))
        if rate is not None
    }
    design = Design(
        prompts=dict(prompts),
        shares={issue: sides for issue, sides in shares.items() if issue in prompts},
        conditions=len(spec.conditions),
        blocks=min(spec.blocks, len(expected_responses(study))) or spec.comparisons.blocks,
        spreads=replace(spreads, **given),
        effect=options["effect"],
        pool=shares_sides(spec),
        intervals=options.get("intervals") or Design.intervals,
        **rates,
    )
    return design, measured


def describe_design(design: Design) -> list[str]:
    spreads = design.spreads
    least, issue, side = min((v, i, s) for i, sides in design.shares.items() for s, v in sides.items())
    return [
        f"Issues: {len(design.prompts):,}. Prompts: {sum(design.prompts.values()):,}. "
        f"Conditions: {design.conditions:,}. Blocks for each participant: {design.blocks:,}.",
        "The sides are equally common. Real ones seldom are, and a smaller side needs more participants."
        if design.has_even_sides
        else f"The smallest side is {side} on {issue}, with {share(least)}.",
        f"Standard deviations: participant {spreads.participant:.3f}, stimulus {spreads.stimulus:.3f}, "
        f"stimulus by side {spreads.stimulus_by_side:.3f}, residual {spreads.residual:.3f}.",
        f"Of those who start, {share(design.dropout)} are assumed to leave, "
        f"and {share(design.excluded)} to be excluded.",
        f"Every side gives the MEA condition {LEVEL:g}. The others have a gap of {design.effect:g}."
        if design.effect
        else f"Every side gives every condition {LEVEL:g}, so none is the MEA.",
    ]


def primary_scales(spec: ApprovalSpec) -> list[list[str]]:
    """List the scale of each item behind the score that leads the report."""
    return [scale for key, scale in spec.scales.items() if spec.primary_item in ("all", key)] or [spec.scale]


def _default_spreads(spec: ApprovalSpec) -> Spreads:
    usual = Spreads()
    if any(len(scale) > 2 for scale in primary_scales(spec)):
        return usual
    # With two answers, the mean fixes the variance.
    rest = LEVEL * (1 - LEVEL) - usual.participant**2 - usual.between_stimuli
    return replace(usual, residual=math.sqrt(rest))
