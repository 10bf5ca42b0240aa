"""Renders a participant's page in the study's own words, and the pages that end a visit."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from evenhand.server.error_pages import known_words, last_seen, study_words
from evenhand.studies.models import Source, Study
from evenhand.studies.storage.transactions import DATABASE_FAULTS, despite_deadlocks
from surveys import queries
from surveys.models import Participant
from surveys.recruiting.recruiters import OVER_QUOTA, Arrival, recruiters_of, return_link

logger = logging.getLogger(__name__)

ENDING_OF: dict[str, str] = {
    Participant.Status.COMPLETED: "complete",
    Participant.Status.DECLINED: "no_consent",
    Participant.Status.SCREENED_OUT: "screened_out",
    Participant.Status.FULL: "full",
}


def remember_words(study: Study) -> None:
    last_seen[study.slug] = study.approval


def never_stored(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Like Django's `never_cache`, which works the same header out afresh for every response."""

    @functools.wraps(view)
    def marked(request: HttpRequest, **kwargs: str) -> HttpResponse:
        response = view(request, **kwargs)
        response["Cache-Control"] = "max-age=0, no-cache, no-store, must-revalidate, private"
        return response

    return marked


def offers_retry(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """With the database out of reach, hand the posted answers back in a form that can be sent again."""

    @functools.wraps(view)
    def guarded(request: HttpRequest, **kwargs: str) -> HttpResponse:
        try:
            return despite_deadlocks(lambda: view(request, **kwargs))
        except DATABASE_FAULTS as error:
            logger.error("The survey could not reach the database: %s", type(error).__name__)
            words = known_words(last_seen.get(kwargs["slug"]), request.META)
            context = {**words, "posted": request.POST.items()}
            return render(request, "surveys/retry.html", context, status=503)

    return guarded


def show(
    request: HttpRequest,
    study: Study,
    template: str,
    participant: Participant | None = None,
    status: int = 200,
    **context: Any,
) -> HttpResponse:
    context |= {"study": study, **study_words(study.approval)}
    if participant:
        context["is_preview"] = participant.source == Source.PREVIEW
        context["withdrawal"] = withdrawal_address(participant)
    return render(request, f"surveys/{template}.html", context, status=status)


def withdrawal_address(participant: Participant) -> str:
    """Return an empty text before they have consented."""
    if not participant.consented_at:
        return ""
    return reverse("survey-withdrawal", args=[participant.study.slug, participant.token])


def notice(request: HttpRequest, study: Study, name: str, **context: Any) -> HttpResponse:
    words = study.approval.wording
    heading, text = getattr(words, f"{name}_heading"), getattr(words, f"{name}_text")
    return show(request, study, "notice", heading=heading, text=text, **context)


def ending(request: HttpRequest, participant: Participant) -> HttpResponse:
    study, code = participant.study, participant.completion_code
    if participant.source == Source.PREVIEW:
        code = study.approval.wording.preview_code
    name = ENDING_OF[participant.status]
    if name == "full" and participant.consented_at:
        name = OVER_QUOTA
    way_back = _way_back(study, arrival_of(participant), name, code)
    return notice(request, study, participant.status, participant=participant, **way_back)


def turn_away(
    request: HttpRequest,
    study: Study,
    reason: str,
    arrival: Arrival | None,
    participant: Participant | None = None,
) -> HttpResponse:
    """Show that the study is `closed` or `full`, that they `took_part`, or that they are `not_invited`."""
    name = "full" if reason == "full" else "closed"
    if arrival and reason == "not_invited":
        name = arrival.recruiter.uninvited
    way_back = _way_back(study, arrival, name, getattr(study.approval.completion_codes, name) or "")
    return notice(
        request, study, reason, participant=participant, at_entrance=reason == "took_part", **way_back
    )


def arrival_of(participant: Participant) -> Arrival | None:
    """Return what the link that they came by held, if the study still has its recruiter."""
    entry = queries.recruiter_id(participant.pk)
    if entry and (recruiter := recruiters_of(participant.study.approval).get(entry.recruiter)):
        return Arrival(recruiter, entry.person, entry.submission, entry.kept or {})
    return None


def _way_back(study: Study, arrival: Arrival | None, ending: str, code: str) -> dict[str, Any]:
    """The way back is a link, because the Content Security Policy stops a form from leading elsewhere."""
    if arrival is None:
        return {"code": code}
    words, name = study.approval.wording, arrival.recruiter.name
    if ending in arrival.recruiter.unpaid:
        return {"instruction": words.return_unpaid.format(recruiter=name)}
    return {
        "code": code,
        "link": return_link(arrival, ending, code),
        "label": words.return_link.format(recruiter=name) if name else words.return_to_panel,
    }
