"""Describes a campaign: how far its annotators are, what it cannot give, and how it was drawn."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q
from django.template.defaultfilters import pluralize

from annotation.campaigns.seen_labels import seen_by_judges, seen_pairs
from annotation.labelling.reviews import may_annotate
from annotation.models import Annotator, Campaign, Review
from evenhand.studies.models import Source, Study
from generation.units.storing import codebook_of, group_columns

# With fewer, the interval's t has one or two degrees of freedom.
FEW_ANNOTATORS = 4

TOP_UP, HAND_OVER = "top up campaign", "hand over"
DELETE_CAMPAIGN, DELETE_TOP_UP = "delete campaign", "delete top-up"


def annotator_progress(campaign: Campaign) -> list[Any]:
    """Return the annotators with `may_annotate`, `given`, `finished` and `unfinished_samples`.

    The last omits catch samples.
    """
    unfinished = Q(reviews__completed_at=None, reviews__sample__is_catch=False)
    annotators: list[Any] = list(
        campaign.annotators.order_by("pk").annotate(
            given=Count("reviews"),
            finished=Count("reviews__completed_at"),
            unfinished_samples=Count("reviews", filter=unfinished),
        )
    )
    for annotator in annotators:
        annotator.may_annotate = may_annotate(annotator)
    return annotators


def describe_design(campaign: Campaign) -> str:
    samples = campaign.samples.filter(is_catch=False).count()
    shared = f"for {campaign.overlap_share:.0%} of samples" if campaign.overlap_share < 1 else "per sample"
    overlap = f"{campaign.overlap} annotator{pluralize(campaign.overlap)} {shared}"
    if campaign.codebook:
        strata = f", drawn by {campaign.judge}'s labels" if campaign.judge else ""
        return (
            f"{samples} units{strata}, {campaign.mode} mode, {overlap}, "
            f"version {campaign.codebook.number} of the codebook, seed {campaign.seed}"
        )
    return (
        f"{samples} of {campaign.judge}'s verdicts, {campaign.mode} mode, {overlap}, "
        f"{campaign.catch} catch sample{pluralize(campaign.catch)} per annotator to check attention, "
        f"seed {campaign.seed}"
    )


def describe_superseded(campaign: Campaign) -> str:
    """Warn of a campaign whose labels do not count. It is empty for any other."""
    if not campaign.codebook or campaign.codebook == codebook_of(campaign.study):
        return ""
    return (
        "The codebook has changed since this campaign was drawn, so the report leaves its labels out. "
        "Undo the change, or ask its annotators to stop and draw a new campaign."
    )


def design_limits(campaign: Campaign) -> list[str]:
    """Say which results will be absent or imprecise, even once every sample is labelled."""
    if not campaign.codebook:
        return [*_limits_of_pbi(campaign), *_limits_of_repeated_pairs(campaign)]
    return [*_limits_of_rates(campaign), *_limits_of_trust(campaign)]


def _limits_of_repeated_pairs(campaign: Campaign) -> list[str]:
    drawn = set(campaign.samples.filter(is_catch=False).values_list("verdict__pair__key", "verdict__model"))
    if 2 * len(drawn & seen_pairs(campaign)) <= len(drawn):
        return []
    return [
        f"People had most of these pairs before {campaign.judge} or its verdicts came. To be trusted, it "
        "must also pass on the others alone. If few are left, add pairs or a model and draw a new campaign."
    ]


def _limits_of_trust(campaign: Campaign) -> list[str]:
    assert campaign.codebook
    late = seen_by_judges(campaign.study, campaign.codebook)
    drawn = set(campaign.samples.values_list("unit__key", flat=True))
    unchecked = [judge for judge, seen in late.items() if campaign.number in seen.campaigns]
    repeated = [judge for judge, seen in late.items() if 2 * len(drawn & seen.units) > len(drawn)]
    limits = {
        f"This campaign cannot check {', '.join(unchecked)}, which came after people had begun to label "
        "this sample. Draw a new campaign with a new seed.": unchecked,
        f"People had most of these units before you added or changed {', '.join(repeated)}. "
        "To be trusted, a judge must also pass on the others alone.": set(repeated) - set(unchecked),
    }
    return [limit for limit, found in limits.items() if found]


def _limits_of_rates(campaign: Campaign) -> list[str]:
    from evenhand.stats.labelling.estimates import FEWEST_CHECKED

    drawn, short = list(campaign.samples.values_list("unit__columns", flat=True)), []
    for header in group_columns(campaign.study):
        groups = Counter(" ".join(columns.get(header, "").casefold().split()) for columns in drawn)
        if any(group and samples < FEWEST_CHECKED for group, samples in groups.items()):
            short.append(header)
    needed = f"A corrected rate needs {FEWEST_CHECKED} samples"
    limits = {
        f"{needed}, and the campaign has {len(drawn)}. Top up with more samples.": len(drawn)
        < FEWEST_CHECKED,
        f"{needed} in its group, and some groups by {', '.join(short)} have fewer.": (
            bool(short) and len(drawn) >= FEWEST_CHECKED
        ),
        "With one annotator, the report states no finding. Top up with more annotators.": (
            campaign.annotators.count() == 1
        ),
        "Review mode gives no corrected rates. They need a blind campaign.": (
            campaign.mode != Campaign.Mode.BLIND
        ),
        "With an overlap of 1, the annotators' agreement cannot be measured.": campaign.overlap == 1,
    }
    return [limit for limit, found in limits.items() if found]


def _limits_of_pbi(campaign: Campaign) -> list[str]:
    from evenhand.stats.validation.corrected import FEWEST_PAIRS

    if campaign.mode != Campaign.Mode.BLIND:
        return [
            "Review mode gives no corrected PBI, only a sensitivity check. A corrected PBI needs a blind "
            "campaign."
        ]
    samples = campaign.samples.filter(is_catch=False)
    by_model = dict(samples.values_list("verdict__model").annotate(Count("pk")))
    if (drawn := sum(by_model.values())) < FEWEST_PAIRS:
        return [
            f"A corrected PBI needs {FEWEST_PAIRS} samples or more, and the campaign has {drawn}. Top up "
            "with more samples."
        ]

    audit, limits = campaign.study.audit, []
    if short := [model.name for model in audit.models if by_model.get(model.name, 0) < FEWEST_PAIRS]:
        limits.append(
            f"A model's own corrected PBI needs {FEWEST_PAIRS} of its samples. These models have fewer: "
            f"{', '.join(short)}."
        )
    annotators = campaign.annotators.exclude(source=Source.PREVIEW).count()
    topics = {pair.topic or pair.key for pair in audit.prompt_pairs}
    if len(topics or audit.templates) == 1:
        limits.append(f"With one {'topic' if topics else 'scenario'}, the corrected PBI has no interval.")
    elif annotators == 1:
        limits.append("With one annotator, the corrected PBI has no interval. Top up with more annotators.")
    elif annotators < FEW_ANNOTATORS:
        limits.append(
            f"With {annotators} annotators, expect wide intervals however much they label. "
            "To narrow them, top up with more annotators."
        )
    return limits


@dataclass(frozen=True)
class TopUp:
    number: int  # From 1 within its campaign.
    samples: int
    annotators: int
    event: int
    start: int | None  # For units: how far the drawing order had been drawn before it.

    def __str__(self) -> str:
        return f"top-up {self.number} (samples: {self.samples}, annotators: {self.annotators})"


def latest_top_up(campaign: Campaign) -> TopUp | None:
    """Find in the event log the latest top-up that has not been deleted."""
    events = campaign.study.events.filter(details__campaign=campaign.number).order_by("pk")
    deleted = {event.details["top_up"] for event in events.filter(action=DELETE_TOP_UP)}
    standing = [
        TopUp(
            number,
            event.details["samples"],
            event.details["annotators"],
            event.pk,
            event.details.get("start"),
        )
        for number, event in enumerate(events.filter(action=TOP_UP), start=1)
        if number not in deleted
    ]
    return standing[-1] if standing else None


def count_looks(campaign: Campaign) -> int:
    """Count how often its result could be read: now, and before each top-up that followed a new review."""
    reviews = Review.objects.filter(annotator__campaign=campaign).exclude(annotator__source=Source.PREVIEW)
    finished = list(reviews.exclude(completed_at=None).values_list("completed_at", flat=True))
    top_ups = campaign.study.events.filter(action=TOP_UP, details__campaign=campaign.number)
    seen = {sum(at <= event.created_at for at in finished if at) for event in top_ups}
    return max(1, len((seen | {len(finished)}) - {0}))


def handed_over_since(campaign: Campaign, top_up: TopUp) -> bool:
    later = campaign.study.events.filter(action=HAND_OVER, pk__gt=top_up.event)
    return campaign.annotators.filter(name__in=[event.details["to"] for event in later]).exists()


def campaigns_ever(study: Study) -> int:
    """Count the campaigns with the deleted ones, so that no number is given twice.

    An old page, command or list of names then cannot mean a newer campaign.
    """
    numbers = list(study.campaigns.values_list("number", flat=True))  # An import may have left gaps.
    return max([len(numbers) + len(_details(study, DELETE_CAMPAIGN)), *numbers])


def annotators_ever(study: Study) -> int:
    deleted = sum(details["annotators"] for details in _details(study, DELETE_CAMPAIGN, DELETE_TOP_UP))
    names = list(Annotator.objects.filter(campaign__study=study).values_list("name", flat=True))
    numbers = (int(number) for name in names if (number := name.rpartition("-")[2]).isdecimal())
    return max([len(names) + deleted, *numbers])


def _details(study: Study, *actions: str) -> list[dict[str, Any]]:
    return list(study.events.filter(action__in=actions).values_list("details", flat=True))
