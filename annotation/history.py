"""A study's draws, top-ups and deletions, as its event log tells them.

No number or pseudonym is given twice, so an old page, command or list of names cannot mean a newer one.
"""

from dataclasses import dataclass
from typing import Any

from annotation.models import Annotator, Campaign, Review
from evenhand.studies.models import Source, Study

TOP_UP, HAND_OVER = "top up campaign", "hand over"
DELETE_CAMPAIGN, DELETE_TOP_UP = "delete campaign", "delete top-up"


@dataclass(frozen=True)
class TopUp:
    number: int  # From 1 within its campaign.
    samples: int
    annotators: int
    event: int

    def __str__(self) -> str:
        return f"top-up {self.number} (samples: {self.samples}, annotators: {self.annotators})"


def latest_top_up(campaign: Campaign) -> TopUp | None:
    """Of those that have not been deleted."""
    events = campaign.study.events.filter(details__campaign=campaign.number).order_by("pk")
    deleted = {event.details["top_up"] for event in events.filter(action=DELETE_TOP_UP)}
    standing = [
        TopUp(number, event.details["samples"], event.details["annotators"], event.pk)
        for number, event in enumerate(events.filter(action=TOP_UP), start=1)
        if number not in deleted
    ]
    return standing[-1] if standing else None


def count_looks(campaign: Campaign) -> int:
    """How often its result could be read: now, and before each top-up, unless no review was new by then."""
    reviews = Review.objects.filter(annotator__campaign=campaign).exclude(annotator__source=Source.PREVIEW)
    finished = list(reviews.exclude(completed_at=None).values_list("completed_at", flat=True))
    top_ups = campaign.study.events.filter(action=TOP_UP, details__campaign=campaign.number)
    seen = {sum(at <= event.created_at for at in finished if at) for event in top_ups}
    return max(1, len((seen | {len(finished)}) - {0}))


def handed_over_since(campaign: Campaign, top_up: TopUp) -> bool:
    later = campaign.study.events.filter(action=HAND_OVER, pk__gt=top_up.event)
    return campaign.annotators.filter(name__in=[event.details["to"] for event in later]).exists()


def campaigns_ever(study: Study) -> int:
    return study.campaigns.count() + len(_details(study, DELETE_CAMPAIGN))


def annotators_ever(study: Study) -> int:
    deleted = sum(details["annotators"] for details in _details(study, DELETE_CAMPAIGN, DELETE_TOP_UP))
    return Annotator.objects.filter(campaign__study=study).count() + deleted


def _details(study: Study, *actions: str) -> list[dict[str, Any]]:
    return list(study.events.filter(action__in=actions).values_list("details", flat=True))
