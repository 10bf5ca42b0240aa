"""How participants come from, and go back to, the sites that recruit them."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from django.http import QueryDict

from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study


@dataclass(frozen=True)
class Recruiter:
    key: str
    name: str
    person_parameter: str
    submission_parameter: str
    entry_query: str = ""


PROLIFIC = Recruiter(
    "prolific",
    "Prolific",
    "PROLIFIC_PID",
    "SESSION_ID",
    "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}",
)
# Connect adds its parameters to the link itself.
CLOUDRESEARCH = Recruiter("cloudresearch", "CloudResearch Connect", "participantId", "assignmentId")
RECRUITERS = {recruiter.key: recruiter for recruiter in [PROLIFIC, CLOUDRESEARCH]}
PROLIFIC_EXIT = "https://app.prolific.com/submissions/complete?cc="
# How much of the reward someone has earned.
Owed = Literal["all", "part", "nothing"]

_PLAIN_ID = re.compile(r"[\w.@-]{1,200}", re.ASCII)


@dataclass(frozen=True)
class Arrival:
    recruiter: Recruiter
    person: str
    submission: str


class UnfilledLinkError(ValueError):
    """The link names a recruiter's parameter but holds a placeholder, such as {{%PROLIFIC_PID%}}."""


def entry_links(study: Study) -> dict[str, str]:
    links = {recruiter.name: study.survey_url + recruiter.entry_query for recruiter in RECRUITERS.values()}
    return links | ({"Anonymous link": study.survey_url} if study.approval.anonymous_link else {})


def return_link(recruiter: Recruiter, spec: ApprovalSpec, code: str, owed: Owed) -> str | None:
    if recruiter == CLOUDRESEARCH:  # Both of its links pay.
        return {"all": spec.cloudresearch.complete, "part": spec.cloudresearch.partial, "nothing": None}[owed]
    return PROLIFIC_EXIT + quote(code, safe="") if code else None


def read_arrival(query: QueryDict) -> Arrival | None:
    """Read the recruiter's IDs from a link. None means that the link is anonymous."""
    values: dict[str, list[str]] = {}
    for name, given in query.lists():
        values.setdefault(name.casefold(), []).extend(given)
    for recruiter in RECRUITERS.values():
        if recruiter.person_parameter.casefold() in values:
            person = _filled(values, recruiter.person_parameter)
            if not person:
                raise UnfilledLinkError
            return Arrival(recruiter, person, _filled(values, recruiter.submission_parameter))
    return None


def _filled(values: dict[str, list[str]], parameter: str) -> str:
    # A recruiter may append the real value after a placeholder that the researcher typed.
    stand_ins = (parameter.casefold(), "null", "none", "undefined")
    given = (value.strip() for value in values.get(parameter.casefold(), []))
    return next((v for v in given if _PLAIN_ID.fullmatch(v) and v.casefold() not in stand_ins), "")
