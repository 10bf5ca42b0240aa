"""Reads the rows of the review page, without side, condition or rating, so that an overruling is blind."""

from dataclasses import dataclass, field
from typing import Any

from django.core.paginator import Page, Paginator

from analysis.evidence.exclusions import screen_study
from analysis.evidence.privacy import PrivacyScreen
from evenhand.studies.models import Event, Study
from evenhand.studies.storage.transactions import snapshot
from surveys.exclusion import OVERRULE
from surveys.models import Assignment, Participant

PAGE_SIZE = 25


@dataclass(frozen=True)
class Case:
    participant: Participant
    decision: dict[Any, Any]  # a row of the screening's decisions
    flags: list[dict[Any, Any]] = field(default_factory=list)
    texts: list[tuple[int | None, str]] = field(default_factory=list)  # each block's position and feedback
    log: list[Event] = field(default_factory=list)


@dataclass(frozen=True)
class Review:
    screened: int
    flagged: int
    excluded: int
    overruled: int
    page: "Page[str]"
    cases: list[Case]


def review_participants(
    study: Study, source: str, *, everyone: bool, page: str | None, as_published: bool = False
) -> Review:
    """Read one page of the flagged or overruled, or of everyone, in the order of their arrival."""
    with snapshot():
        screened = screen_study(study, source)
    decisions, flags = screened.decisions.set_index("participant"), screened.flags
    flagged, overruled = decisions.index.isin(flags["participant"]), decisions["overruled"].notna()
    listed = decisions if everyone else decisions[flagged | overruled]
    chosen = Paginator(list(listed.index), PAGE_SIZE).get_page(page)
    names = list(chosen)

    rows = decisions.loc[names].to_dict("index")
    with snapshot():
        people = study.participants.filter(pseudonym__in=names).order_by("pk")
        cases = {person.pseudonym: Case(person, rows[person.pseudonym]) for person in people}
        written = Assignment.objects.filter(participant__in=people).exclude(feedback="").order_by("position")
        for name, position, text in written.values_list("participant__pseudonym", "position", "feedback"):
            cases[name].texts.append((position, text))
        for event in study.events.filter(action=OVERRULE).select_related("user").order_by("pk"):
            if case := cases.get(event.details["participant"]):
                case.log.append(event)
    for flag in flags[flags["participant"].isin(names)].to_dict("records"):
        cases[flag["participant"]].flags.append(flag)
    if as_published:
        _remove_identifiers(study, list(cases.values()))
    counts = len(decisions), int(flagged.sum()), len(screened.excluded), int(overruled.sum())
    return Review(*counts, chosen, list(cases.values()))


def _remove_identifiers(study: Study, cases: list[Case]) -> None:
    """Remove IDs as an export does: people paste them into comments, and a reason may quote one."""
    screen = PrivacyScreen(study)
    for case in cases:
        name = case.participant.pseudonym
        case.participant.pseudonym = screen.aliases.get(name, name)
        case.texts[:] = [(position, screen.text(text, "free_text")) for position, text in case.texts]
        for row in [case.decision, *case.flags]:
            if isinstance(row["reason"], str):
                row["reason"] = screen.text(row["reason"], "flags")
