"""What has been erased for good, so that restoring an older backup does not bring it back."""

from django.db import models

from evenhand.studies.models.study import Study
from evenhand.studies.tokens import digest


class Erasure(models.Model):
    """It holds only digests, which name nobody, and it outlives its study."""

    study = models.CharField(max_length=64, help_text="The study's mark.")
    participant = models.CharField(
        max_length=64, blank=True, help_text="The digest of their link's token. Empty for the whole study."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "participant"], name="erased_once")]


def study_mark(study: Study) -> str:
    """A later study may take a deleted one's slug, and another installation's may have its id."""
    return digest(f"{study.slug} {study.created_at.timestamp():.6f}")
