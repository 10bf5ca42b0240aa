"""Renders a page of questions inside a frame that many participants share."""

from functools import lru_cache
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from evenhand.spec.approval.phrases import Wording
from evenhand.studies.models import Source
from surveys.taking.notices import withdrawal_address
from surveys.taking.pages import SurveyPage

SLOT = "<!--page-->"  # No text can imitate it, because text is escaped.


class Frame(NamedTuple):
    """All that a page's head and header show. It stands for the study, the page and the request there."""

    words: Wording
    language: str
    direction: str
    title: str
    is_demo: bool
    is_preview: bool
    heading: str
    progress: str
    number: int
    total: int
    own: bool
    errors: bool
    not_saved: bool
    method: str | None


@lru_cache(maxsize=1024)
def _render_frame(frame: Frame) -> str:
    context = {**frame._asdict(), "study": frame, "page": frame, "request": frame}
    return render_to_string("surveys/page_frame.html", context)


def show_page(
    request: HttpRequest, page: SurveyPage, *, repeat: bool = False, not_saved: bool = False
) -> HttpResponse:
    participant, study = page.participant, page.participant.study
    frame = Frame(
        words=page.words,
        language=page.spec.language,
        direction=page.spec.direction,
        title=study.title,
        is_demo=study.is_demo,
        is_preview=participant.source == Source.PREVIEW,
        heading=page.heading,
        progress=page.progress,
        number=page.number,
        total=page.total,
        own=bool(page.own),
        errors=bool(page.errors),
        not_saved=not_saved,
        method=request.method,
    )
    context = {
        "page": page,
        "words": page.words,
        "request": request,
        "withdrawal": withdrawal_address(participant),
        "repeat": repeat,
        "not_saved": not_saved,
    }
    html = _render_frame(frame).replace(SLOT, render_to_string("surveys/page_content.html", context))
    return HttpResponse(html, status=503 if not_saved else 200)
