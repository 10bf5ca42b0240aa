"""The page that plans a survey's sample size, and rehearses it with simulated participants."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from analysis.sample_size import display
from analysis.sample_size.display import draw_curves
from analysis.sample_size.forms import PlanForm, RehearsalForm
from dashboard.access import current_user, study_page
from evenhand.kinds import Feature
from evenhand.ledger.operations import request_operation
from evenhand.studies.models import Operation, Study
from surveys.simulation import REHEARSED, count_other_simulated, finished_rehearsal

USUAL_COMPLETIONS = 500


@study_page(needs=Feature.SURVEY)
def planning(request: HttpRequest, study: Study) -> HttpResponse:
    planned, rehearsing = (
        study.operations.filter(kind=k).order_by("pk").last() for k in ("plan", "simulate")
    )
    action = request.POST.get("action")
    plan_form = PlanForm(
        study.approval,
        request.POST if action == "plan" else None,
        initial=planned.params if planned else {},
        auto_id="plan-%s",
    )
    rehearsal_form = RehearsalForm(
        study.approval,
        request.POST if action == "rehearse" else None,
        initial=_suggest_rehearsal(planned, rehearsing),
        auto_id="rehearsal-%s",
    )
    if not count_other_simulated(study):
        rehearsal_form.fields["discard_others"].disabled = True

    here, user = request.path, current_user(request)
    if plan_form.is_valid():
        request_operation(study, "plan", plan_form.cleaned_data, user=user)
        return redirect(here)
    if action == "clear" or rehearsal_form.is_valid():
        params = {"clear": True} if action == "clear" else rehearsal_form.cleaned_data
        # A second click while one is under way starts nothing.
        if not (rehearsing and rehearsing.is_pending):
            request_operation(study, "simulate", params, user=user)
        return redirect(f"{here}#rehearsal")

    context = {
        "study": study,
        "plan_form": plan_form,
        "rehearsal_form": rehearsal_form,
        "has_responses": study.stimuli.exists(),
        **_describe_plan(planned),
        **_describe_rehearsal(study, rehearsing),
    }
    return render(request, "dashboard/planning/page.html", context)


def _suggest_rehearsal(planned: Operation | None, rehearsing: Operation | None) -> dict[str, Any]:
    """Return the last rehearsal's settings, or else the plan's assumptions."""
    if rehearsing and not rehearsing.params.get("clear"):
        return rehearsing.params | {"discard_others": False}
    assumed = planned.params if planned else {}
    return assumed | {"participants": assumed.get("participants") or USUAL_COMPLETIONS}


def _describe_plan(operation: Operation | None) -> dict[str, Any]:
    if not operation or operation.state != Operation.State.DONE:
        return {"planning": operation}
    return {
        "planning": operation,
        "explanation": display.EXPLANATION,
        "needs": display.tabulate_needs(operation.result),
        "exhibits": display.list_exhibits(operation.result),
        "curve": display.tabulate_curve(operation.result),
        "figures": draw_curves(operation.result).values(),
    }


def _describe_rehearsal(study: Study, operation: Operation | None) -> dict[str, Any]:
    count = study.participants.filter(REHEARSED).count()
    is_clearing = operation and operation.params.get("clear")
    doing = "Clearing the rehearsal" if is_clearing else f"Rehearsing: {count:,} have started"
    facts = {"rehearsing": operation, "rehearsed": count, "doing": doing}
    if (operation and operation.is_pending) or not (summary := finished_rehearsal(study)):
        return facts
    tables = {"planted": display.tabulate_planted(summary), "balance": display.tabulate_balance(summary)}
    tables["vote_balance"] = display.tabulate_vote_balance(summary)
    return {**facts, "rehearsal": summary, **tables}


urlpatterns = [path("planning/", planning, name="planning")]
