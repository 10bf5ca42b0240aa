"""The annotator's pages. The secret in the URL is their identity, so they work with cookies off."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_safe

from annotation.labelling.reviews import (
    label_problems,
    may_annotate,
    open_reviews,
    reveal,
    save_labels,
    stored_entries,
    verdict_is_hidden,
)
from annotation.labelling.sample_form import Outcome, Posted
from annotation.labelling.screen import frame, sample_screen
from annotation.models import Annotator, Review
from evenhand.studies.models import Study
from evenhand.studies.storage.transactions import DATABASE_FAULTS, despite_deadlocks

logger = logging.getLogger(__name__)


def for_annotator(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Turn the link into its annotator. If the database fails, hand back what was posted, to send again."""

    @never_cache
    @functools.wraps(view)
    def guarded(request: HttpRequest, token: str, **kwargs: int) -> HttpResponse:
        try:
            known = Annotator.objects.filter(token=token, campaign__study__in=Study.objects.all())
            annotator = known.select_related("campaign__study", "campaign__codebook").first()
            if annotator is None:
                return _notice(request, "unknown", 404)
            if annotator.revoked_at:
                return _notice(request, "revoked", 403)
            # The masking check holds back texts, never the answers to a text that was already shown.
            if request.method != "POST" and not may_annotate(annotator):
                return _notice(request, "waiting", 403)
            return despite_deadlocks(lambda: view(request, annotator, **kwargs))
        except Review.DoesNotExist:  # Handed over or deleted while this request was under way.
            if Annotator.objects.filter(token=token, revoked_at=None).exists():
                return _notice(request, "gone", 404, token=token)
            return _notice(request, "revoked", 403)
        except DATABASE_FAULTS as error:
            logger.error("An annotator's page could not reach the database: %s", type(error).__name__)
            return _notice(request, "retry", 503, posted=list(request.POST.lists()))

    return guarded


@require_safe
@for_annotator
def start(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    return render(request, "annotation/start.html", frame(annotator))


@require_safe
@for_annotator
def guidelines(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    return render(request, "annotation/guidelines.html", frame(annotator))


@csrf_exempt  # Another site cannot know the URL, which does a CSRF token's job.
@require_http_methods(["GET", "HEAD", "POST"])
@for_annotator
def sample(request: HttpRequest, annotator: Annotator, position: int) -> HttpResponse:
    review = annotator.reviews.select_related("sample__campaign").filter(position=position).first()
    if review is None:
        return _notice(request, "gone", 404, token=annotator.token)
    if request.method != "POST":
        if not open_reviews(annotator).contains(review):
            return _notice(request, "held", 403, token=annotator.token)
        notice = request.GET.get("notice")
        context = frame(annotator) | sample_screen(review, with_problems=notice == "unfinished")
        return render(request, "annotation/sample.html", context | {"notice": notice})
    return _receive(request, review)


@transaction.atomic  # Or another tab could change the scores between saving and locking them.
def _receive(request: HttpRequest, review: Review) -> HttpResponse:
    """Never answers with a page, which a reload or Back would post again."""
    posted = Posted.read(review, request.POST)
    outcome = posted.save(review)
    if posted.autosave:
        return HttpResponse(status=204 if outcome == Outcome.SAVED else 409)
    if outcome == Outcome.LOCKED and posted.repeats_locked_scores(review):
        return redirect(request.path)
    if request.POST.get("intent") == "pause" and outcome in (Outcome.SAVED, Outcome.BEHIND):
        return redirect("annotator-start", review.annotator.token)
    if outcome != Outcome.SAVED:
        return redirect(f"{request.path}?notice={outcome.value}")
    return _go_on(request, review)


def _go_on(request: HttpRequest, review: Review) -> HttpResponse:
    if any(label_problems(review, *item) for item in stored_entries(review).items()):
        return redirect(f"{request.path}?notice=unfinished")
    if verdict_is_hidden(review):
        reveal(review)
        return redirect(request.path)
    if review.completed_at is None:  # Every question is optional, and none was answered.
        save_labels(review, {})
    unfinished = open_reviews(review.annotator).filter(completed_at=None)
    if following := unfinished.filter(position__gt=review.position).first() or unfinished.first():
        return redirect("annotator-sample", review.annotator.token, following.position)
    return redirect("annotator-start", review.annotator.token)


def _notice(request: HttpRequest, cause: str, status: int, **context: Any) -> HttpResponse:
    return render(request, "annotation/notice.html", {"cause": cause, **context}, status=status)
