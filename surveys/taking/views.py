"""The participant's views. The secret in the URL is their identity, so they work with cookies off."""

import logging

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_safe

from evenhand.kinds import Feature, kinds_with
from evenhand.studies.models import Source, Study
from evenhand.studies.storage.transactions import DATABASE_FAULTS, is_deadlock
from surveys import queries, withdrawal
from surveys.models import Page, Participant, RecruiterId
from surveys.recruiting.recruiters import Arrival, UnfilledLinkError, admits_anonymous, read_arrival
from surveys.recruiting.waves import in_other_waves
from surveys.taking import enrolment, pages
from surveys.taking.frames import show_page
from surveys.taking.notices import (
    arrival_of,
    ending,
    never_stored,
    notice,
    offers_retry,
    remember_words,
    show,
    turn_away,
)
from surveys.taking.pages import own_address, page_address

COOKIE = "evenhand_participant"
COUNTED_COOKIE = "evenhand_turned_away"
COOKIE_SECONDS = 30 * 24 * 3600
REFUSED = (Participant.Status.SCREENED_OUT, Participant.Status.FULL)

logger = logging.getLogger(__name__)


@csrf_exempt  # Another site cannot know the URL, which does a CSRF token's job.
@never_stored
@require_http_methods(["GET", "HEAD", "POST"])
@offers_retry
def take(request: HttpRequest, slug: str, token: str) -> HttpResponse:
    """Show the page that the participant is on, or save it."""
    if (participant := _participant(slug, token)) is None:
        return notice(request, _find_study(slug), "unknown_link", status=404)
    study, posting = participant.study, request.method == "POST"
    if request.method == "GET":
        enrolment.readmit(participant)
        enrolment.end_if_full(participant)
    if participant.page == Page.END:
        return _sent_again(request, participant) if posting else ending(request, participant)
    if enrolment.is_interrupted(participant):
        return turn_away(request, study, "closed", arrival_of(participant), participant)
    try:
        return _save(request, participant) if posting else _display(request, participant)
    except queries.OvertakenError:
        return _sent_again(request, participant) if posting else show(request, study, "saved", participant)


def _display(request: HttpRequest, participant: Participant) -> HttpResponse:
    step, repeat = request.GET.get("step", ""), "repeat" in request.GET
    if step == str(participant.step):
        return show_page(request, pages.current_page(participant), repeat=repeat)
    if step in map(str, range(participant.step)):
        # No redirect: Back would then lead nowhere, and could carry its scroll position to another page.
        return show(request, participant.study, "saved", participant)
    if step.isdecimal():
        return _went_back(request, participant)
    return HttpResponseRedirect(page_address(request.path, participant, repeat=repeat))


def _save(request: HttpRequest, participant: Participant) -> HttpResponse:
    """Make their page, read the answers into its questions, store them, and lead on to the next page."""
    if (step := request.POST.get("step", "")) != str(participant.step):
        is_ahead = step not in map(str, range(participant.step)) and step.isdecimal()
        return _went_back(request, participant) if is_ahead else _sent_again(request, participant)
    page = pages.current_page(participant)
    answers = pages.posted_answers(request.POST.dict())
    if answers.get("shown", page.shown) != page.shown:
        return _went_back(request, participant)
    if not page.read(answers):
        return show_page(request, page)
    try:
        saved = pages.submit(page)
    except DATABASE_FAULTS as error:
        if is_deadlock(error):
            raise
        logger.error("A survey page could not be saved: %s", type(error).__name__)
        return show_page(request, page, not_saved=True)
    if not saved:
        return _sent_again(request, participant)
    return HttpResponseRedirect(page_address(request.path, participant))


def _sent_again(request: HttpRequest, participant: Participant) -> HttpResponse:
    """Answer a page that was sent twice. The first answers stand, but new text is handed back."""
    if unsaved := pages.unsaved_texts(participant, pages.posted_answers(request.POST.dict())):
        return show(request, participant.study, "saved", participant, unsaved=unsaved)
    return HttpResponseRedirect(f"{request.path}?repeat")


def _went_back(request: HttpRequest, participant: Participant) -> HttpResponse:
    """Answer a page that is ahead of theirs or shows another response, as after a restore."""
    unsaved = pages.unsaved_texts(participant, pages.posted_answers(request.POST.dict()))
    return show(request, participant.study, "saved", participant, went_back=True, unsaved=unsaved)


@never_stored
@require_safe
@offers_retry
def enter(request: HttpRequest, slug: str) -> HttpResponse:
    """Answer the study's link: admit a newcomer, or lead someone who has come before back in."""
    study = _find_study(slug)
    try:
        arrival = read_arrival(request.GET, study.approval)
    except UnfilledLinkError:
        return notice(request, study, "bad_link", status=400)
    token = request.COOKIES.get(COOKIE, "").replace("\0", "")  # PostgreSQL cannot look for a NUL.
    if token == _mark("withdrawn", arrival.person if arrival else ""):
        return notice(request, study, "withdrawn")
    participant = enrolment.find_returning(study, arrival, token)
    if participant is None:
        return _admit(request, study, arrival, token)
    if enrolment.is_back_from_pilot(participant, arrival):
        if participant.is_before_consent:
            participant.delete()
            return _admit(request, study, arrival, token)
        # Others may know a recruiter's ID or share a browser, so it takes both to earn their secret link.
        proven = participant if arrival and constant_time_compare(token, participant.token) else None
        return turn_away(request, study, "took_part", arrival, proven)
    if arrival is None and (arrival_of(participant) or not participant.is_before_consent):
        return _ask_who(request, participant)
    if request.method == "GET":
        enrolment.keep_latest(participant, arrival)
        enrolment.readmit(participant, arrival)
    return _lead_in(request, participant, arrival, token)


def _admit(request: HttpRequest, study: Study, arrival: Arrival | None, token: str) -> HttpResponse:
    source = enrolment.ADMITTED_AS.get(study.state)
    if reason := enrolment.refusal(study, source):
        response = turn_away(request, study, reason, arrival)
        # The server keeps nothing about them, so their browser remembers that they have been counted.
        mark = _mark("turned away", arrival.person if arrival else "")
        if reason == "full" and request.method == "GET" and request.COOKIES.get(COUNTED_COOKIE) != mark:
            enrolment.count_turned_away(study)
            return _with_cookie(response, study.slug, mark, COUNTED_COOKIE)
        return response
    if arrival is None and not admits_anonymous(study.approval):
        return notice(request, study, "bad_link", status=400)
    if request.method == "HEAD":
        return HttpResponse()  # A link checker is not a participant.
    source, pseudonym = enrolment.ADMITTED_AS[study.state], None
    if arrival and study.approval.follows:
        try:
            pseudonym = enrolment.pseudonym_in_wave(study, arrival, source)
        except enrolment.NotAdmittedError as why:
            return turn_away(request, study, str(why), arrival)
    participant = enrolment.enrol(study, arrival, source, pseudonym)
    return _lead_in(request, participant, arrival, token)


def _ask_who(request: HttpRequest, earlier: Participant) -> HttpResponse:
    """Ask whether they are the browser's earlier participant. A cookie alone never leads to a last page."""
    study, may_resume = earlier.study, earlier.page != Page.END
    # Someone whose answers ended the survey gets no second try at them.
    was_refused = earlier.status in REFUSED and not earlier.is_before_consent
    may_start = admits_anonymous(study.approval) and not was_refused
    if may_resume and "resume" in request.GET:
        return _lead_in(request, earlier, None, earlier.token)
    if may_start and "new" in request.GET:
        return _admit(request, study, None, earlier.token)
    return show(request, study, "used_browser", may_resume=may_resume, may_start=may_start)


def _lead_in(
    request: HttpRequest, participant: Participant, arrival: Arrival | None, token: str
) -> HttpResponse:
    if request.method == "GET":
        enrolment.note_repeated_entry(participant, arrival, token)
    address = page_address(own_address(participant), participant)
    return _with_cookie(HttpResponseRedirect(address), participant.study.slug, participant.token)


@csrf_exempt
@never_stored
@require_http_methods(["GET", "HEAD", "POST"])
@offers_retry
def withdraw(request: HttpRequest, slug: str, token: str) -> HttpResponse:
    if (participant := _participant(slug, token)) is None:
        return notice(request, _find_study(slug), "unknown_link", status=404)
    study, others = participant.study, in_other_waves(participant)
    if request.POST.get("confirm") != "1":
        context = {"back": own_address(participant), "finished": participant.page == Page.END}
        return show(request, study, "withdraw", participant, 200, has_waves=bool(others), **context)
    person = RecruiterId.objects.filter(participant=participant).values_list("person", flat=True).first()
    too = others if request.POST.get("waves") == "all" else []
    withdrawal.withdraw_from_waves([participant, *too], by_themselves=True)
    words = study.approval.wording
    response = show(
        request,
        study,
        "notice",
        heading=words.withdrawn_heading,
        text=words.withdrawn_waves_text if too else words.withdrawn_text,
        is_preview=participant.source == Source.PREVIEW,
    )
    return (
        response
        if participant.source == Source.PREVIEW
        else _remember_withdrawal(response, slug, person or "")
    )


def _participant(slug: str, token: str) -> Participant | None:
    if participant := queries.find_participant(slug, token):
        remember_words(participant.study)
    return participant


def _find_study(slug: str) -> Study:
    study = queries.find_study(slug)
    if study is None or study.kind not in kinds_with(Feature.SURVEY):
        raise Http404
    remember_words(study)
    return study


def _remember_withdrawal(response: HttpResponse, slug: str, person: str) -> HttpResponse:
    """Have their browser remember the withdrawal, which the server forgets, so it gives no second try."""
    return _with_cookie(response, slug, _mark("withdrawn", person))


def _mark(event: str, person: str) -> str:
    return salted_hmac(event, person, algorithm="sha256").hexdigest()


def _with_cookie(response: HttpResponse, slug: str, value: str, name: str = COOKIE) -> HttpResponse:
    response.set_cookie(
        name,
        value,
        max_age=COOKIE_SECONDS,
        path=reverse("survey", args=[slug]),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response
