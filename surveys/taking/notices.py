"""Renders a participant's page in the study's own words, and the pages that end a visit."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from evenhand.spec.approval.phrases import Wording
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Source, Study
from evenhand.studies.storage.transactions import DATABASE_FAULTS, despite_deadlocks
from surveys.models import Participant, RecruiterId
from surveys.recruiting.recruiters import CLOUDRESEARCH, RECRUITERS, Owed, Recruiter, return_link

logger = logging.getLogger(__name__)

# By slug. Only the retry page reads it, when the database cannot give the words.
_last_seen: dict[str, ApprovalSpec] = {}


def remember_words(study: Study) -> None:
    _last_seen[study.slug] = study.approval


def offers_retry(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """With the database out of reach, hand the posted answers back in a form that can be sent again."""

    @functools.wraps(view)
    def guarded(request: HttpRequest, **kwargs: str) -> HttpResponse:
        try:
            return despite_deadlocks(lambda: view(request, **kwargs))
        except DATABASE_FAULTS as error:
            logger.error("The survey could not reach the database: %s", type(error).__name__)
            spec = _last_seen.get(kwargs["slug"])
            context = {**(_language(spec) if spec else {"words": Wording()}), "posted": request.POST.items()}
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
    context |= {"study": study, **_language(study.approval)}
    if participant:
        context["is_preview"] = participant.source == Source.PREVIEW
        if participant.consented_at:
            context["withdrawal"] = reverse("survey-withdrawal", args=[study.slug, participant.token])
    return render(request, f"surveys/{template}.html", context, status=status)


def notice(request: HttpRequest, study: Study, name: str, **context: Any) -> HttpResponse:
    words = study.approval.wording
    heading, text = getattr(words, f"{name}_heading"), getattr(words, f"{name}_text")
    return show(request, study, "notice", heading=heading, text=text, **context)


def ending(request: HttpRequest, participant: Participant) -> HttpResponse:
    study, code = participant.study, participant.completion_code
    if participant.source == Source.PREVIEW:
        code = study.approval.wording.preview_code
    way_back = _way_back(study, recruiter_of(participant), code, _owed(participant))
    return notice(request, study, participant.status, participant=participant, **way_back)


def turn_away(
    request: HttpRequest,
    study: Study,
    reason: str,
    recruiter: Recruiter | None,
    participant: Participant | None = None,
) -> HttpResponse:
    """Show that the study is `closed` or `full`, or that they `took_part`. Nothing is stored."""
    codes = study.approval.completion_codes
    code = codes.full if reason == "full" else codes.closed
    way_back = _way_back(study, recruiter, code or "", "nothing")
    return notice(
        request, study, reason, participant=participant, at_entrance=reason == "took_part", **way_back
    )


def recruiter_of(participant: Participant) -> Recruiter | None:
    entry = RecruiterId.objects.filter(participant=participant).first()
    return RECRUITERS.get(entry.recruiter) if entry else None


def _owed(participant: Participant) -> Owed:
    if participant.status == Participant.Status.COMPLETED:
        return "all"
    return "part" if participant.consented_at else "nothing"


def _way_back(study: Study, recruiter: Recruiter | None, code: str, owed: Owed) -> dict[str, Any]:
    if recruiter is None:
        return {"code": code}
    if recruiter == CLOUDRESEARCH and owed == "nothing":  # Connect has no code for them.
        return {"instruction": study.approval.wording.return_unpaid.format(recruiter=recruiter.name)}
    return {
        "code": code,
        "link": return_link(recruiter, study.approval, code, owed),
        "label": study.approval.wording.return_link.format(recruiter=recruiter.name),
    }


def _language(spec: ApprovalSpec) -> dict[str, Any]:
    return {"words": spec.wording, "language": spec.language, "direction": spec.direction}
