"""How a study marks what came from a file of ratings, and so was never seen by its survey."""

from django.db.models import Q

from evenhand.spec.approval import ApprovalSpec

# They never arrived at the survey, so they have no times, orders or checks.
IMPORTED = Q(arrived_at__isnull=True)
# Stands for a text that the file lacks, and for the key of an issue, item or prompt that it does not name.
NOT_GIVEN = "(not given)"


def is_made_from_ratings(spec: ApprovalSpec) -> bool:
    """Say whether a study that came from a file of ratings still lacks the texts that a survey needs."""
    return NOT_GIVEN in (spec.consent, spec.debrief, *(issue.question for issue in spec.issues))
