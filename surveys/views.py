"""The participant's pages. The secret in the URL is their identity, so they work with cookies off."""

import logging

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from evenhand.studies.database_faults import DATABASE_FAULTS, is_deadlock
from evenhand.studies.models import Source
from surveys import enrolment, flow, queries, withdrawal
from surveys.addresses import own_address, page_address
from surveys.entrance import find_study, remember_withdrawal
from surveys.models import Page, Participant, RecruiterId
from surveys.notices import ending, notice, offers_retry, recruiter_of, remember_words, show, turn_away
from surveys.turns import in_turn

logger = logging.getLogger(__name__)


@csrf_exempt  # Another site cannot know the URL, which does a CSRF token's job.
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@in_turn
@offers_retry
def take(request: HttpRequest, slug: str, token: str) -> HttpResponse:
    """Show the page that the participant is on, or save it."""
    if (participant := _participant(slug, token)) is None:
        return notice(request, find_study(slug), "unknown_link", status=404)
    study, posting = participant.study, request.method == "POST"
    if request.method == "GET":
        enrolment.readmit(participant)
        enrolment.end_if_full(participant)
    if participant.page == Page.END:
        return _sent_again(request, participant) if posting else ending(request, participant)
    if enrolment.is_interrupted(participant):
        return turn_away(request, study, "closed", recruiter_of(participant), participant)
    try:
        return _save(request, participant) if posting else _display(request, participant)
    except queries.OvertakenError:
        return _sent_again(request, participant) if posting else show(request, study, "saved", participant)


def _display(request: HttpRequest, participant: Participant) -> HttpResponse:
    step, repeat = request.GET.get("step", ""), "repeat" in request.GET
    if step == str(participant.step):
        page = flow.current_page(participant)
        return show(request, participant.study, "page", participant, page=page, repeat=repeat)
    if step in map(str, range(participant.step)):
        # No redirect: Back would then lead nowhere, and could carry its scroll position to another page.
        return show(request, participant.study, "saved", participant)
    return redirect(page_address(request.path, participant, repeat=repeat))


def _save(request: HttpRequest, participant: Participant) -> HttpResponse:
    """Make their page, read the answers into its questions, store them, and lead on to the next page."""
    if request.POST.get("step") != str(participant.step):
        return _sent_again(request, participant)
    study, page = participant.study, flow.current_page(participant)
    if not page.read(flow.posted_answers(request.POST.dict())):
        return show(request, study, "page", participant, page=page)
    try:
        saved = flow.submit(page)
    except DATABASE_FAULTS as error:
        if is_deadlock(error):
            raise
        logger.error("A survey page could not be saved: %s", type(error).__name__)
        return show(request, study, "page", participant, status=503, page=page, not_saved=True)
    return redirect(page_address(request.path, participant)) if saved else _sent_again(request, participant)


def _sent_again(request: HttpRequest, participant: Participant) -> HttpResponse:
    """Answer a page that was sent twice. The first answers stand, but new text is handed back."""
    if unsaved := flow.unsaved_texts(participant, flow.posted_answers(request.POST.dict())):
        return show(request, participant.study, "saved", participant, unsaved=unsaved)
    return redirect(f"{request.path}?repeat")


@csrf_exempt
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@offers_retry
def withdraw(request: HttpRequest, slug: str, token: str) -> HttpResponse:
    if (participant := _participant(slug, token)) is None:
        return notice(request, find_study(slug), "unknown_link", status=404)
    study = participant.study
    if request.POST.get("confirm") != "1":
        back = own_address(participant)
        return show(request, study, "withdraw", participant, back=back, finished=participant.page == Page.END)
    person = RecruiterId.objects.filter(participant=participant).values_list("person", flat=True).first()
    withdrawal.withdraw(participant, by_themselves=True)
    if participant.source == Source.PREVIEW:
        return notice(request, study, "withdrawn", is_preview=True)
    return remember_withdrawal(notice(request, study, "withdrawn"), slug, person or "")


def _participant(slug: str, token: str) -> Participant | None:
    if participant := queries.find_participant(slug, token):
        remember_words(participant.study)
    return participant
