"""How participants come from, and go back to, the sites that recruit them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from django.http import QueryDict

from evenhand.spec.approval.panel import CODE, ID, Panel, PanelLinks, fill_link
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study

# The ending of someone who met a quota after consenting. Its code is that of `full`.
OVER_QUOTA = "over_quota"
LONGEST_KEPT = 1000

_PLAIN_ID = re.compile(r"[\w.@-]{1,200}", re.ASCII)
# Panels' IDs are often Base64. No bracket, %, $ or # is allowed, because placeholders are made of those.
_PANEL_ID = re.compile(r"[\w.@~*=+/:|-]{1,200}", re.ASCII)
_STAND_IN = re.compile(r"null|none|undefined|(xxx+)?|(your|user|unique|respondent|panel+ist|participant)?id")
_BRACKETED = re.compile(r"\$?[\[{<].*[\]}>]|%.*%|#.*#")


@dataclass(frozen=True)
class Recruiter:
    key: str
    name: str
    person_parameter: str
    submission_parameter: str = ""
    keep: tuple[str, ...] = ()
    entry_query: str = ""
    id_pattern: re.Pattern[str] = _PLAIN_ID
    # By ending, with placeholders.
    links: Mapping[str, str | None] = field(default_factory=dict)
    # The endings for which the site has neither a link nor a code, so that people give the study back there.
    unpaid: tuple[str, ...] = ()
    # The ending of someone who missed the earlier wave. Prolific and Connect pay for a screen-out.
    uninvited: str = "no_consent"

    @property
    def label(self) -> str:
        """What researchers' pages call it."""
        return self.name or "your panel"


PROLIFIC = Recruiter(
    "prolific",
    "Prolific",
    "PROLIFIC_PID",
    "SESSION_ID",
    entry_query="?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}",
    links=dict.fromkeys(
        [*PanelLinks.model_fields, OVER_QUOTA], "https://app.prolific.com/submissions/complete?cc={code}"
    ),
)
# Connect adds its parameters to the link itself. Both of its links back pay.
CLOUDRESEARCH = Recruiter(
    "cloudresearch",
    "CloudResearch Connect",
    "participantId",
    "assignmentId",
    unpaid=("no_consent", "full", "closed"),
)
PANEL = Recruiter("panel", "", "", id_pattern=_PANEL_ID, uninvited="screened_out")


@dataclass(frozen=True)
class Arrival:
    recruiter: Recruiter
    person: str
    submission: str
    kept: Mapping[str, str] = field(default_factory=dict)


class UnfilledLinkError(ValueError):
    """The link names a recruiter's parameter but holds a placeholder, such as {{%PROLIFIC_PID%}}."""


def recruiters_of(spec: ApprovalSpec) -> dict[str, Recruiter]:
    """List a study's recruiters by key. Its own panel comes first, and may take a preset's place."""
    # Connect's links have no placeholders, so a brace in one is text.
    complete, partial = (
        link and link.replace("{", "%7B").replace("}", "%7D")
        for link in (spec.cloudresearch.complete, spec.cloudresearch.partial)
    )
    links = {"complete": complete, "screened_out": partial, OVER_QUOTA: partial}
    presets = [PROLIFIC, replace(CLOUDRESEARCH, links=links)]
    own = [_described_by(spec.panel, presets)] if spec.panel else []
    found: dict[str, Recruiter] = {}
    for recruiter in [*own, *presets]:
        found.setdefault(recruiter.key, recruiter)
    return found


def _described_by(panel: Panel, presets: list[Recruiter]) -> Recruiter:
    """A preset's parameter keeps that preset's key, so that nobody who came by it can enter again."""
    parameter, links = panel.id_parameter, dict(panel.return_links)
    base = next((each for each in presets if each.person_parameter.casefold() == parameter.casefold()), PANEL)
    if base is PANEL or any(links.values()):
        base = replace(
            PANEL,
            key=base.key,
            person_parameter=parameter,
            submission_parameter=base.submission_parameter,
            entry_query=base.entry_query or f"?{parameter}=[ID]",
            links=links | {OVER_QUOTA: links["full"]},
        )
    more = "".join(f"&{name}=[{name}]" for name in panel.keep if f"&{name}=" not in base.entry_query)
    query = base.entry_query and base.entry_query + more
    return replace(base, name=panel.name or base.name, keep=tuple(panel.keep), entry_query=query)


def admits_anonymous(spec: ApprovalSpec) -> bool:
    """Say whether someone without an ID may enter. A later wave could not tell who they are."""
    return spec.anonymous_link and not spec.follows


def recruiter_links(study: Study) -> list[tuple[str, str]]:
    """List each recruiter's name, with the link to give it."""
    return [
        (each.label, study.survey_url + each.entry_query) for each in recruiters_of(study.approval).values()
    ]


def return_link(arrival: Arrival, ending: str, code: str) -> str | None:
    recruiter = arrival.recruiter
    link = recruiter.links.get(ending)
    if not link or (needs_code(recruiter, ending) and not code):
        return None
    theirs = {name: arrival.kept.get(name, "") for name in recruiter.keep}
    return fill_link(
        link, {ID: arrival.person, CODE: code, **theirs, recruiter.person_parameter: arrival.person}
    )


def needs_code(recruiter: Recruiter, ending: str) -> bool:
    """Say whether an ending's link holds our code. A panel's own parameter may be called `code` too."""
    is_theirs = CODE in (recruiter.person_parameter, *recruiter.keep)
    return f"{{{CODE}}}" in (recruiter.links.get(ending) or "") and not is_theirs


def read_arrival(query: QueryDict, spec: ApprovalSpec) -> Arrival | None:
    """Read the recruiter's IDs from a link. None means that the link is anonymous."""
    values: dict[str, list[str]] = {}
    for name, given in query.lists():
        values.setdefault(name.casefold(), []).extend(given)
    for recruiter in recruiters_of(spec).values():
        if recruiter.person_parameter.casefold() in values:
            person = _filled(values, recruiter.person_parameter, recruiter.id_pattern)
            if not person:
                raise UnfilledLinkError
            submission = _filled(values, recruiter.submission_parameter, recruiter.id_pattern)
            kept = {name: value for name in recruiter.keep if (value := _kept(values, name))}
            return Arrival(recruiter, person, submission, kept)
    return None


def _filled(values: dict[str, list[str]], parameter: str, pattern: re.Pattern[str]) -> str:
    # A recruiter may append the real value after a placeholder that the researcher typed.
    for given in values.get(parameter.casefold(), []) if parameter else []:
        value = given.strip().replace(" ", "+")  # A + that was not encoded arrives as a space.
        word = _letters(value)
        if pattern.fullmatch(value) and word != _letters(parameter) and not _STAND_IN.fullmatch(word):
            return value
    return ""


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _kept(values: dict[str, list[str]], name: str) -> str:
    value = next((v for v in values.get(name.casefold(), []) if v and not _BRACKETED.fullmatch(v)), "")
    if len(value) > LONGEST_KEPT or "\0" in value:
        raise UnfilledLinkError  # Cut short, it would be refused by the panel once the work was done.
    return value
