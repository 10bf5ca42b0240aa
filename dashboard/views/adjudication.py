"""An owner's pages for the units on which a campaign's annotators differ."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from annotation.campaigns.adjudicating import Dispute, adjudicate, find_disputes
from annotation.labelling.reviews import NO_OPTION, chosen_answer, in_words
from annotation.models import Campaign, Sample
from dashboard.access import current_user, study_page
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.spec.codebook import EMPTY_SET, Question
from evenhand.studies.models import Study


@study_page(needs=Feature.UNITS, owners_only=True)
def dispute_list(request: HttpRequest, study: Study, number: int) -> HttpResponse:
    campaign = get_object_or_404(Campaign, study=study, number=number)
    disputes = find_disputes(campaign)
    shown = dict(campaign.samples.values_list("pk", "shown"))
    rows = [
        {
            "sample": dispute.sample,
            "text": shown[dispute.sample]["texts"][-1][1],
            "questions": [_describe(question, dispute) for question in dispute.questions],
        }
        for dispute in disputes
        if dispute.sample in shown
    ]
    waiting = [dispute.sample for dispute in disputes if not dispute.is_settled]
    context = {"study": study, "campaign": campaign, "rows": rows, "waiting": waiting}
    return render(request, "dashboard/adjudication.html", context)


@study_page(needs=Feature.UNITS, owners_only=True)
def dispute_page(request: HttpRequest, study: Study, number: int, pk: int) -> HttpResponse:
    campaign = get_object_or_404(Campaign, study=study, number=number)
    sample = get_object_or_404(campaign.samples, pk=pk)
    assert campaign.codebook
    book, problem = campaign.codebook.codebook, ""
    if request.method == "POST":
        try:
            _save(request, sample, book.closed)
            return _go_on(campaign, pk)
        except InputError as error:
            problem = str(error)
    disputes = find_disputes(campaign)
    dispute = next((each for each in disputes if each.sample == pk), None)
    if dispute is None:
        messages.info(request, "The annotators do not differ on that unit.")
        return redirect("adjudication", study.slug, number)
    notes = (question.key for question in book.questions if question.is_note)
    context = {
        "study": study,
        "campaign": campaign,
        "problem": problem,
        "place": disputes.index(dispute) + 1,
        "disputes": len(disputes),
        "texts": sample.shown["texts"],
        "notes": [note for key in notes for note in dispute.answers[key].items()],
        "questions": [_describe(question, dispute) for question in dispute.questions],
    }
    return render(request, "dashboard/adjudicate.html", context, status=400 if problem else 200)


def _describe(question: Question, dispute: Dispute) -> dict[str, Any]:
    final = dispute.final.get(question.key)
    chosen = [final] if isinstance(final, str) else final or []
    options = [(each.name, each.name, each.definition, each.name in chosen) for each in question.options]
    last = (
        (EMPTY_SET, NO_OPTION, "", final == [])
        if question.is_set
        else ("", "No final label", "", final is None)
    )
    return {
        "question": question,
        "answers": [(name, in_words(answer)) for name, answer in dispute.answers[question.key].items()],
        "final": "" if final is None else in_words(final),
        "options": [*options, last],
    }


def _save(request: HttpRequest, sample: Sample, questions: list[Question]) -> None:
    answers, seen = {}, {}
    for question in (each for each in questions if each.key in request.POST.getlist("question")):
        values = [value for value in request.POST.getlist(f"final-{question.key}") if value]
        answers[question.key] = chosen_answer(question, values)
        if values and answers[question.key] is None:
            raise InputError(
                f"For `{question.key}`, choose the options that apply, or else only “{NO_OPTION}”."
            )
        seen[question.key] = chosen_answer(question, request.POST.getlist(f"seen-{question.key}"))
    adjudicate(sample, answers, seen=seen, user=current_user(request))


def _go_on(campaign: Campaign, pk: int) -> HttpResponse:
    for dispute in find_disputes(campaign):
        if dispute.sample > pk and not dispute.is_settled:
            return redirect("adjudicate", campaign.study.slug, campaign.number, dispute.sample)
    return redirect("adjudication", campaign.study.slug, campaign.number)


urlpatterns = [
    path("campaigns/<int:number>/adjudication/", dispute_list, name="adjudication"),
    path("campaigns/<int:number>/adjudication/<int:pk>/", dispute_page, name="adjudicate"),
]
