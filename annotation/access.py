"""Who may annotate: personal links, revoked and issued again, and reviews held for the masking check."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.models import Annotator, Review
from evenhand.studies.models import User
from evenhand.studies.tokens import new_token


def open_reviews(annotator: Annotator) -> QuerySet[Review]:
    """All but the new ones that wait for the masking check."""
    reviews = annotator.reviews.order_by("position")
    return reviews if annotator.campaign.masking_checked_at else reviews.filter(needs_check=False)


def may_annotate(annotator: Annotator) -> bool:
    is_ready = annotator.campaign.masking_checked_at is not None or open_reviews(annotator).exists()
    return annotator.revoked_at is None and is_ready


@transaction.atomic
def revoke(annotator: Annotator, user: User | None = None) -> None:
    """The link stops working. The labels stay."""
    if annotator.revoked_at is None:
        annotator.revoked_at = timezone.now()
        annotator.save(update_fields=["revoked_at"])
        annotator.campaign.study.log("revoke annotator", user, annotator=annotator.name)


@transaction.atomic
def issue_new_link(annotator: Annotator, user: User | None = None) -> None:
    """The same person goes on where they were, and their old link never works again."""
    annotator.token, annotator.revoked_at = new_token(), None
    annotator.save(update_fields=["token", "revoked_at"])
    annotator.campaign.study.log("new annotator link", user, annotator=annotator.name)
