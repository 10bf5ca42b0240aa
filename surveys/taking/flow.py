"""Moves a participant through the survey, one saved page at a time."""

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from surveys import queries
from surveys.models import Page, PageTime, Participant
from surveys.questions.base import Posted, as_stored, store_answers
from surveys.questions.block import COMMENT_FIELD
from surveys.questions.demographics import demographic_questions
from surveys.taking.pages import PAGES, SurveyPage, field_prefix

PROGRESS_FIELDS = (
    *("page", "step", "page_started_at", "blocks", "status"),
    *("consented_at", "consent_version", "finished_at", "completion_code"),
)


def current_page(participant: Participant) -> SurveyPage:
    """Make the page that they are on, or raise `OvertakenError` if another request has just saved it."""
    return PAGES[participant.page](participant)


def posted_answers(posted: Posted) -> Posted:
    """Take the page's prefix off the names of the posted fields."""
    prefix = field_prefix(posted.get("step", ""))
    return {name.removeprefix(prefix): value for name, value in posted.items()}


@transaction.atomic
def submit(page: SurveyPage, seconds: float | None = None) -> bool:
    """Save a page that has been read, and step on. False means that it was saved before."""
    participant = page.participant
    if not queries.take_step(participant.pk, page.step):
        return False
    now = timezone.now()
    if seconds is None:
        seconds = round((now - participant.page_started_at).total_seconds(), 3)
    PageTime.objects.create(participant=participant, step=page.step, page=participant.page, seconds=seconds)
    store_answers(participant, page.questions)
    participant.page = page.advance(seconds)
    participant.step = page.step + 1
    participant.page_started_at = now
    participant.save(update_fields=PROGRESS_FIELDS)
    return True


def unsaved_texts(participant: Participant, answers: Posted) -> list[str]:
    """Return what they typed on a page that they had saved before, where it is not what was stored."""
    spec = participant.study.approval
    saved = {str(step): page for step, page in participant.page_times.values_list("step", "page")}
    names = [COMMENT_FIELD]
    if saved.get(answers.get("step", "")) == Page.DEMOGRAPHICS:
        names = [question.name for question in demographic_questions(spec) if question.is_free_text]
    stored = {
        *participant.assignments.values_list("feedback", flat=True),
        *participant.demographics.values_list("answer", flat=True),
    }
    typed = (as_stored(answers.get(name, "")) for name in names)
    return [text for text in typed if text and text not in stored]


def own_address(participant: Participant) -> str:
    """Return the address that leads to wherever they have got to."""
    return reverse("survey-page", args=[participant.study.slug, participant.token])


def page_address(own: str, participant: Participant, *, repeat: bool = False) -> str:
    """Return the address of their page. With `repeat`, the page says that the last was sent twice.

    Each page has its own, because a browser puts remembered answers and the scroll position back by address.
    """
    if participant.page == Page.END:
        return own
    return f"{own}?step={participant.step}{'&repeat' if repeat else ''}"
