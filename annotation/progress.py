"""How far a campaign's annotators have come."""

from typing import Any

from django.db.models import Count, Q

from annotation.access import may_annotate
from annotation.models import Campaign


def annotator_progress(campaign: Campaign) -> list[Any]:
    """With `may_annotate`, `given`, `finished` and `unfinished_samples`, which omits catch samples."""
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
    overlap = f"overlap {campaign.overlap}"
    if campaign.overlap_share < 1:
        overlap += f" on {campaign.overlap_share:.0%} of samples"
    return (
        f"{samples} of {campaign.judge}'s verdicts, {campaign.mode} mode, {overlap}, "
        f"{campaign.catch} catch for each annotator, seed {campaign.seed}"
    )
