"""Checks that a survey is ready for participants, and pilots, opens, pauses and closes it."""

import ipaddress
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from evenhand.errors import InputError, raise_problems
from evenhand.spec.approval.briefs import briefs
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.languages import catalogue_of, primary
from evenhand.spec.starter import PLACEHOLDER_CODES, starter_settings
from evenhand.studies.models import Source, Study, User
from generation.stimuli.definitions import expected_responses
from generation.stimuli.jobs import stored_texts
from surveys.fielding.english import english_texts
from surveys.fielding.pair_coverage import comparable_pairs
from surveys.held_responses import (
    ResponsesHeld,
    accept_responses,
    held_responses,
    shown_unreviewed,
    summarize,
)
from surveys.models import is_made_from_ratings
from surveys.quotas import is_full, recount_quotas
from surveys.recruiting.recruiters import admits_anonymous, needs_code, recruiters_of
from surveys.recruiting.waves import earlier_wave, invited

SHOWN_NAMES = 8
DESIGN, RESPONSES, RUNNING, LAUNCH = "design", "responses", "run", "launch"
ENDINGS = {
    "complete": "Completed",
    "no_consent": "Did not consent",
    "screened_out": "Screened out",
    "full": "The study was full",
    "closed": "The study was closed",
}


@dataclass(frozen=True)
class LaunchProblem:
    text: str
    blocks: bool
    route: str  # The dashboard's page that mends it.
    section: str = ""  # Where in the design, if that is the page.


@transaction.atomic
def start_pilot(study: Study, user: User | None = None) -> list[str]:
    """Admit participants whose answers are kept apart. Freezes nothing. Returns warnings."""
    _lock(study)
    if study.frozen_at:
        raise InputError(
            f"`{study.slug}` has been opened, so its link is in real participants' hands and it cannot "
            "be piloted. Preview it instead."
        )
    return _admit(study, Study.State.PILOT, "pilot", user)


@transaction.atomic
def open_survey(study: Study, user: User | None = None, *, accepted: str | None = None) -> list[str]:
    """Admit participants and freeze what they see. Returns warnings.

    `accepted` is the code of the list of held responses that the researcher saw and accepts.
    """
    _lock(study)
    if accepted:
        accept_responses(study, accepted, user)
    warnings = _admit(study, Study.State.OPEN, "open", user)
    if not study.frozen_at:
        study.frozen_at = timezone.now()
        study.save(update_fields=["frozen_at"])
    return warnings


@transaction.atomic
def pause_survey(study: Study, user: User | None = None) -> None:
    _lock(study)
    if study.state in (Study.State.DRAFT, Study.State.CLOSED):
        raise InputError(f"`{study.slug}` is not open, so there is nothing to pause.")
    _move(study, Study.State.PAUSED, "pause", user)


@transaction.atomic
def close_survey(study: Study, user: User | None = None) -> None:
    _lock(study)
    if study.state == Study.State.DRAFT:
        raise InputError(f"`{study.slug}` has never been opened, so there is nothing to close.")
    _move(study, Study.State.CLOSED, "close", user)


def _lock(study: Study) -> None:
    # A full lock would wait for, and hold up, every participant's row that refers to the study.
    study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))


def _admit(study: Study, state: Study.State, action: str, user: User | None) -> list[str]:
    recount_quotas(study)
    problems = check_study(study)
    raise_problems([problem.text for problem in problems if problem.blocks])
    warnings = [problem.text for problem in problems]
    if held := held_responses(study):
        if state == Study.State.OPEN:
            raise ResponsesHeld(held)
        warnings.append(
            f"{summarize(held)} A pilot shows them, but you must accept them before the survey can open."
        )
    _move(study, state, action, user, digest=study.definition_digest, warnings=warnings)
    return warnings


def _move(study: Study, state: Study.State, action: str, user: User | None, **details: Any) -> None:
    if study.state != state:
        study.state = state
        study.save(update_fields=["state"])
        study.log(action, user, **details)


def launch_check(study: Study) -> list[LaunchProblem]:
    """List what is missing or unwise before participants come. What blocks the opening comes first."""
    return [*check_study(study), *check_address()]


def check_study(study: Study) -> list[LaunchProblem]:
    problems = [
        *_responses(study),
        *_codes(study),
        *_recruiting(study),
        *_panel(study),
        *_earlier_wave(study),
        *_texts(study),
    ]
    return sorted(problems, key=lambda problem: not problem.blocks)


def check_address() -> Iterator[LaunchProblem]:
    address = urlsplit(settings.PUBLIC_URL)
    remedy = "Whoever runs the server sets its public address in EVENHAND_PUBLIC_URL."
    if _is_local(address.hostname or ""):
        yield LaunchProblem(f"The links work only on this computer. {remedy}", False, LAUNCH)
    elif address.scheme != "https":
        yield LaunchProblem(
            f"The links are not https, so answers travel unencrypted. {remedy}", False, LAUNCH
        )


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _responses(study: Study) -> Iterator[LaunchProblem]:
    spec = study.approval
    if study.stimuli.filter(text="").exists() or is_made_from_ratings(spec):
        text = (
            "The study cannot open, because it was made from a file of ratings and lacks the texts that "
            "participants would read. Make another study with the responses, and import the ratings there."
        )
        yield LaunchProblem(text, True, RESPONSES)
    answered = set(study.stimuli.values_list("prompt__issue__key", flat=True))
    if empty := [issue.key for issue in spec.issues if issue.key not in answered]:
        text = (
            f"These issues have no response: {_some(empty)}. "
            "Generate or import some, or remove the issues and their prompts."
        )
        yield LaunchProblem(text, True, RUNNING if spec.models else RESPONSES)
    if spec.comparisons and (lone := sorted(answered - comparable_pairs(study).keys())):
        text = (
            f"Nobody can vote on these issues, as none of their prompts has two responses: {_some(lone)}. "
            "Generate or import more."
        )
        yield LaunchProblem(text, not spec.blocks, RUNNING if spec.models else RESPONSES)
    if shown := shown_unreviewed(study):
        listed = _some([f"{response.key} ({', '.join(response.reasons)})" for response in shown])
        text = (
            f"Participants are given responses that need your review: {listed}. "
            "Pause the survey to review them."
        )
        yield LaunchProblem(text, False, LAUNCH)
    if unwritten := len(briefs(spec).keys() - stored_texts(study).keys()):
        text = (
            f"Generation is unfinished: the models have yet to write {unwritten:,} of the responses. "
            "A response that comes after the opening is rated only by the later participants."
        )
        yield LaunchProblem(text, False, RUNNING)
    filled = Counter(study.stimuli.values_list("condition__name", flat=True))
    expected = Counter(condition for _, condition in expected_responses(study))
    if gaps := {c.name: gap for c in spec.conditions if (gap := expected[c.name] - filled[c.name])}:
        text = (
            f"{sum(gaps.values()):,} of {expected.total():,} prompt and condition "
            "pairs have no response, so conditions may be compared on different prompts. Missing: "
            f"{_some([f'{name} ({gap:,})' for name, gap in gaps.items()])}."
        )
        yield LaunchProblem(text, False, RESPONSES)


def _reasons_to_end(spec: ApprovalSpec) -> dict[str, str]:
    return {
        "screened_out": "Screening turns people away" if any(q.accept for q in spec.screening) else "",
        "full": "The study can fill up" if spec.max_participants or spec.quotas else "",
    }


def _codes(study: Study) -> Iterator[LaunchProblem]:
    spec, reasons = study.approval, _reasons_to_end(study.approval)
    links = dict(spec.panel.return_links) if spec.panel else {}
    for ending, code in spec.completion_codes:
        name = f"completion code for “{ENDINGS[ending]}”"
        if code in PLACEHOLDER_CODES:
            yield LaunchProblem(
                f"The {name} is the starter's placeholder. Write your own.", True, DESIGN, "recruiting"
            )
        elif not code and not links.get(ending) and (reason := reasons.get(ending)):
            yield LaunchProblem(f"{reason}, and there is no {name}. Write one.", True, DESIGN, "recruiting")


def _recruiting(study: Study) -> Iterator[LaunchProblem]:
    links = study.approval.cloudresearch
    if bool(links.complete) != bool(links.partial):
        missing, who = (
            ("partial completion", "are screened out") if links.complete else ("completion", "finish")
        )
        text = (
            f"CloudResearch participants who {who} get no link back. Give the project's {missing} link too."
        )
        yield LaunchProblem(text, False, DESIGN, "recruiting")
    if is_full(study, Source.REAL):
        yield LaunchProblem(
            "The study is full, so nobody can enter. Raise the cap or a quota.", False, DESIGN, "recruiting"
        )


def _panel(study: Study) -> Iterator[LaunchProblem]:
    spec = study.approval
    if not spec.panel:
        return
    panel, *_ = recruiters_of(spec).values()
    for ending, code in spec.completion_codes:
        if spec.panel.return_links.model_dump()[ending] and needs_code(panel, ending) and not code:
            text = f"The panel's address for “{ENDINGS[ending]}” needs a completion code. Write one."
            yield LaunchProblem(text, True, DESIGN, "recruiting")
    reached = {"complete", "no_consent", *(ending for ending, why in _reasons_to_end(spec).items() if why)}
    reached |= {panel.uninvited} if spec.follows else set()
    unlinked = reached - {ending for ending, link in panel.links.items() if link} - set(panel.unpaid)
    if unlinked:
        names = _some([f"“{name}”" for ending, name in ENDINGS.items() if ending in unlinked])
        text = f"The panel has no address for {names}, so it will not learn how those people ended."
        yield LaunchProblem(text, False, DESIGN, "recruiting")
    if admits_anonymous(spec):
        text = (
            f"The anonymous link is on, so someone whose link lacks `{panel.person_parameter}` takes part "
            "and is not sent back to the panel."
        )
        yield LaunchProblem(text, False, DESIGN, "recruiting")


def _earlier_wave(study: Study) -> Iterator[LaunchProblem]:
    if not (slug := study.approval.follows):
        return
    if (earlier := earlier_wave(study)) is None:
        remedy = (
            "" if study.frozen_at else " Remove the earlier wave and save, then name it again if it is here."
        )
        text = (
            f"Nobody can enter: the earlier wave `{slug}` was deleted, or this is an imported copy.{remedy}"
        )
        yield LaunchProblem(text, True, DESIGN, "recruiting")
    elif not invited(earlier, Source.REAL, list(recruiters_of(study.approval))).exists():
        text = (
            f"Only those who completed `{slug}` through one of this study's recruiters are admitted, and "
            "there are none yet. Its pilot's participants can enter only a pilot."
        )
        yield LaunchProblem(text, False, DESIGN, "recruiting")


def _texts(study: Study) -> Iterator[LaunchProblem]:
    if study.is_demo:
        return
    spec, starter = study.approval, starter_settings()
    for key in ("consent", "debrief"):
        if getattr(spec, key) == starter[key].strip():
            text = (
                f"The {key} is the starter's model-written text, which names no researcher or ethics board."
            )
            yield LaunchProblem(text, False, DESIGN, "texts")
    if primary(spec.language) != "en" and (english := english_texts(spec)):
        lacking = "" if catalogue_of(spec.language) else ", for which no translation is built in"
        text = (
            f"The language is `{spec.language}`{lacking}, but these texts are still English: "
            f"{_some(list(english))}."
        )
        if study.frozen_at:
            text += " Those that froze when the study opened can be translated only in a new study."
        yield LaunchProblem(text, False, DESIGN, next(iter(english.values())))


def _some(names: list[str]) -> str:
    more = f" and {len(names) - SHOWN_NAMES:,} more" if len(names) > SHOWN_NAMES else ""
    return ", ".join(names[:SHOWN_NAMES]) + more
