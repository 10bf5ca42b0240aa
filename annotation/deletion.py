"""Deleting a campaign or a top-up that nobody has labelled."""

from django.db import transaction
from django.db.models import Q, QuerySet

from annotation import history
from annotation.campaigns import lock_campaign, set_probabilities
from annotation.masking_check import hold_or_release
from annotation.models import Annotator, Campaign, Label, Review, Sample
from evenhand.errors import InputError
from evenhand.studies.models import Source, User


def why_campaign_stays(campaign: Campaign) -> str:
    """Empty if it can be deleted."""
    if Label.objects.filter(review__annotator__campaign=campaign).exists():
        return f"Campaign {campaign.number} has labels, so it cannot be deleted."
    return ""


def why_top_up_stays(campaign: Campaign, top_up: history.TopUp) -> str:
    """Of the latest top-up. Empty if it can be deleted."""
    samples, annotators = _added_by(campaign, top_up)
    if Label.objects.filter(Q(review__sample__in=samples) | Q(review__annotator__in=annotators)).exists():
        return f"Top-up {top_up.number} has labels, so it cannot be deleted."
    if history.handed_over_since(campaign, top_up):
        return f"Samples were handed over after top-up {top_up.number}, so it cannot be deleted."
    return ""


@transaction.atomic
def delete_campaign(campaign: Campaign, user: User | None = None) -> None:
    _stop_labelling(campaign)
    if reason := why_campaign_stays(campaign):
        raise InputError(reason)
    campaign.study.log(
        history.DELETE_CAMPAIGN,
        user,
        campaign=campaign.number,
        seed=campaign.seed,
        annotators=campaign.annotators.count(),
    )
    campaign.delete()


@transaction.atomic
def delete_top_up(campaign: Campaign, number: int, user: User | None = None) -> None:
    """Only the latest can go: what stays must be the start of the drawing order to have its probabilities."""
    _stop_labelling(campaign)
    top_up = history.latest_top_up(campaign)
    if top_up is None:
        raise InputError(f"Campaign {campaign.number} has no top-up to delete.")
    if top_up.number != number:
        raise InputError(f"Only the latest top-up can be deleted, and that is {top_up}.")
    if reason := why_top_up_stays(campaign, top_up):
        raise InputError(reason)
    samples, annotators = _added_by(campaign, top_up)
    Sample.objects.filter(pk__in=list(samples.values_list("pk", flat=True))).delete()
    Annotator.objects.filter(pk__in=list(annotators.values_list("pk", flat=True))).delete()
    # A catch sample that is alone in a list gives itself away.
    idle = campaign.annotators.exclude(reviews__sample__is_catch=False)
    Review.objects.filter(annotator__in=idle, labels=None).delete()
    campaign.samples.filter(is_catch=True, reviews=None).delete()
    set_probabilities(campaign, campaign.samples.filter(is_catch=False).count())
    if campaign.masking_checked_at is None:
        hold_or_release(campaign)
    campaign.study.log(
        history.DELETE_TOP_UP,
        user,
        campaign=campaign.number,
        top_up=number,
        samples=top_up.samples,
        annotators=top_up.annotators,
    )


def _stop_labelling(campaign: Campaign) -> None:
    """Wait for a save that is under way, and hold up the next."""
    lock_campaign(campaign)
    reviews = Review.objects.filter(annotator__in=campaign.annotators.all()).order_by("pk")
    list(reviews.select_for_update().values_list("pk"))


def _added_by(campaign: Campaign, top_up: history.TopUp) -> tuple[QuerySet[Sample], QuerySet[Annotator]]:
    samples = campaign.samples.filter(is_catch=False).order_by("-pk")
    annotators = campaign.annotators.exclude(source=Source.PREVIEW).order_by("-pk")
    return samples[: top_up.samples], annotators[: top_up.annotators]
