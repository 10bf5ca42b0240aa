"""A study's log in plain words. It quotes no detail that could name a participant."""

from datetime import datetime
from typing import NamedTuple

from evenhand.studies.models import Study
from surveys.exclusion import OVERRULE

SHOWN_EVENTS = 8
WORDING = {
    "load": "Design saved",
    "run": "Run started",
    "pause run": "Run paused",
    "regenerate": "A response regenerated",
    "upload": "A table uploaded",
    "invite": "A colleague invited",
    "join": "A colleague joined",
    "set role": "A colleague's role changed",
    "withdraw": "A participant's data erased",
    "revoke consent": "Participants who revoked consent left out",
    "erase work": "Every stored report, export and upload was erased, because a participant withdrew",
    "discard abandoned": "A flood of abandoned entries discarded",
    "discard pilot": "The pilot's answers discarded",
    "start_rehearsal": "Rehearsal with simulated participants started",
    "finish_rehearsal": "Rehearsal with simulated participants finished",
    "clear_rehearsal": "Simulated participants removed",
    "register plan": "The plan recorded",
    "pilot": "Pilot started",
    "accept responses": "Held responses accepted",
    "open": "Survey opened",
    "pause": "Survey paused",
    "close": "Survey closed",
    "import responses": "Responses imported",
    "import ratings": "Ratings imported",
    "import participants": "Participants' demographics imported",
    "import dataset": "Dataset imported",
    "import pareto": "PARETO's design imported",
    "import labels": "Annotators' labels imported",
    "create campaign": "Campaign created",
    "top up campaign": "Campaign topped up",
    "write workbook": "A campaign's first workbook written",
    "delete campaign": "Unused campaign deleted",
    "delete top-up": "Unused top-up deleted",
    "add aliases": "More names masked",
    "confirm masking": "Masking checked",
    "adjudicate": "A unit's final labels changed",
    "revoke annotator": "An annotator's link revoked",
    "new annotator link": "An annotator given a new link",
    "hand over": "An annotator's samples handed over",
    "overrule annotator": "Quality rules overruled for an annotator",
    OVERRULE: "Quality rules overruled for a participant",
}


class Entry(NamedTuple):
    text: str
    who: str
    when: datetime


def recent_events(study: Study) -> list[Entry]:
    events = study.events.order_by("-pk").values_list("action", "user__username", "created_at")
    return [
        Entry(WORDING.get(action, action.replace("_", " ").capitalize()), who or "", when)
        for action, who, when in events[:SHOWN_EVENTS]
    ]
