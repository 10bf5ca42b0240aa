"""The study's link: who enters, who resumes, and what their browser is asked to remember."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from evenhand.kinds import Feature, kinds_with
from evenhand.studies.models import Study
from surveys import enrolment
from surveys.addresses import own_address, page_address
from surveys.models import Page, Participant
from surveys.notices import notice, offers_retry, recruiter_of, remember_words, show, turn_away
from surveys.recruiters import Arrival, UnfilledLinkError, read_arrival
from surveys.turns import in_turn

COOKIE = "evenhand_participant"
COUNTED_COOKIE = "evenhand_turned_away"
COOKIE_SECONDS = 30 * 24 * 3600
REFUSED = (Participant.Status.SCREENED_OUT, Participant.Status.FULL)


@never_cache
@require_safe
@in_turn
@offers_retry
def enter(request: HttpRequest, slug: str) -> HttpResponse:
    study = find_study(slug)
    try:
        arrival = read_arrival(request.GET)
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
        return turn_away(request, study, "took_part", arrival.recruiter if arrival else None, proven)
    if arrival is None and (recruiter_of(participant) or not participant.is_before_consent):
        return _ask_who(request, participant)
    if request.method == "GET":
        enrolment.readmit(participant, arrival)
    return _lead_in(request, participant, arrival, token)


def _admit(request: HttpRequest, study: Study, arrival: Arrival | None, token: str) -> HttpResponse:
    source = enrolment.ADMITTED_AS.get(study.state)
    if reason := enrolment.refusal(study, source):
        response = turn_away(request, study, reason, arrival.recruiter if arrival else None)
        # The server keeps nothing about them, so their browser remembers that they have been counted.
        mark = _mark("turned away", arrival.person if arrival else "")
        if reason == "full" and request.method == "GET" and request.COOKIES.get(COUNTED_COOKIE) != mark:
            enrolment.count_turned_away(study)
            return _with_cookie(response, study.slug, mark, COUNTED_COOKIE)
        return response
    if arrival is None and not study.approval.anonymous_link:
        return notice(request, study, "bad_link", status=400)
    if request.method == "HEAD":
        return HttpResponse()  # A link checker is not a participant.
    participant = enrolment.enrol(study, arrival, enrolment.ADMITTED_AS[study.state])
    return _lead_in(request, participant, arrival, token)


def _ask_who(request: HttpRequest, earlier: Participant) -> HttpResponse:
    """Ask whether they are the browser's earlier participant. A cookie alone never leads to a last page."""
    study, may_resume = earlier.study, earlier.page != Page.END
    # Someone whose answers ended the survey gets no second try at them.
    was_refused = earlier.status in REFUSED and not earlier.is_before_consent
    may_start = study.approval.anonymous_link and not was_refused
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
    return _with_cookie(redirect(address), participant.study.slug, participant.token)


def find_study(slug: str) -> Study:
    study = get_object_or_404(
        Study.objects.defer("definition"), slug=slug, kind__in=kinds_with(Feature.SURVEY)
    )
    remember_words(study)
    return study


def remember_withdrawal(response: HttpResponse, slug: str, person: str) -> HttpResponse:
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
