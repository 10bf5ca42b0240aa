"""What a model made of participants' text."""

from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver

from evenhand.studies.models import Result
from surveys.models import Assignment


class TextReview(Result):
    """A judge's label for one block's comment. It can flag, and never excludes."""

    GIVEN = ~models.Q(label="")
    ENDPOINT_FIELDS = ("judge",)

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="text_reviews")
    judge = models.CharField(max_length=200)
    label = models.CharField(max_length=20, blank=True, help_text="Blank until its job is done.")

    class Meta(Result.Meta):
        default_related_name = "text_review"


@receiver(post_delete, sender=TextReview)
def delete_calls(instance: TextReview, **details: Any) -> None:
    """The job's attempts quote the participant, so they go when the participant does."""
    from evenhand.ledger.leases import delete_jobs  # The ledger is slow to import.

    if instance.job_id:
        delete_jobs([instance.job_id])
