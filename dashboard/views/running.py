"""Generate or run: the cost first, then progress."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from analysis.evidence.personal_details import ModelAddresses
from dashboard.access import current_user, study_page
from evenhand.errors import InputError, page_text
from evenhand.ledger.budget import dollars
from evenhand.ledger.failures import REASONS
from evenhand.ledger.progress import Summary, measure_progress, results_a_second, summarize_jobs
from evenhand.ledger.retries import PASSING
from evenhand.studies.models import Job, Operation, Run, Study
from evenhand.studies.permissions import may_change
from evenhand.workflow import running
from evenhand.workflow.calls import CallSummary, summarize_calls, untaken_calls


class CapForm(forms.Form):
    max_cost = forms.FloatField(
        label="Cap in US dollars",
        required=False,
        min_value=0,
        help_text="Optional. The run pauses before the study's total spend could exceed it.",
    )
    no_cap = forms.BooleanField(label="Remove the cap", required=False)

    def show_cap(self, cap: float | None) -> None:
        """The box stays empty, so that a tab left open cannot bring back an earlier cap."""
        if cap is None:
            del self.fields["no_cap"]
        else:
            self.fields["max_cost"].label = "New cap in US dollars"
            self.fields["max_cost"].help_text = f"Leave it empty to keep the cap of {dollars(cap)}."


@study_page()
def run_page(request: HttpRequest, study: Study) -> HttpResponse:
    run = Run.objects.filter(study=study).first() or Run()
    form = CapForm()
    form.show_cap(run.max_cost)
    if request.method == "POST":
        try:
            _act(request, study, CapForm(request.POST))
        except InputError as error:
            messages.error(request, str(error))
        # A page that answers a POST would send it again when it reloads itself.
        return redirect("run", study.slug)
    context = {"study": study, "run": run, "form": form, **_progress(study, run), **_cost(study, run)}
    try:
        running.require_callable(study)
    except InputError as error:
        context["obstacle"] = as_shown(request, study, str(error))
    context["pause_message"] = as_shown(request, study, context["pause_message"])
    for failure in context["failures"]:
        failure["causes"] = [
            replace(cause, message=as_shown(request, study, cause.message)) for cause in failure["causes"]
        ]
    return render(request, "dashboard/running/run.html", context)


def as_shown(request: HttpRequest, study: Study, message: str) -> str:
    """Return a message as this user may see it. Only owners see the addresses of the models' servers."""
    if may_change(request, study):
        return message
    return ModelAddresses(study.spec).remove_from_error(message, Counter())


def _act(request: HttpRequest, study: Study, form: CapForm) -> None:
    user, action = current_user(request), request.POST.get("action")
    if action == "pause":
        running.pause(study, user)
    elif action in ("estimate", "estimate-retry"):
        running.request_estimate(study, user, retry_all=action == "estimate-retry")
    elif not form.is_valid():
        raise InputError("Nothing was started. Give the cap as an amount in US dollars, such as 25.")
    elif action == "resume":
        running.request_start(study, user, plan=False, **form.cleaned_data)
    elif action == "start":
        shown = _latest(study, running.ESTIMATE)
        is_shown = shown and shown.token == request.POST.get("estimate")
        if not (shown and is_shown and running.is_current_estimate(shown, study)):
            raise InputError("Nothing was started, because the estimate is out of date. Estimate again.")
        running.request_start(study, user, retry_all=shown.params["retry_all"], **form.cleaned_data)
    else:
        raise InputError("Nothing was done. Use one of the buttons on this page.")


def _latest(study: Study, kind: str) -> Operation | None:
    return study.operations.filter(kind=kind).order_by("pk").last()


def _progress(study: Study, run: Run) -> dict[str, Any]:
    jobs = measure_progress(study)
    is_active, in_flight = run.state == Run.State.ACTIVE, jobs.counts[Job.State.RUNNING]
    if not is_active:
        jobs = summarize_calls(study)
    elif jobs.failed:
        jobs = summarize_jobs(study)
    failures = _failures(jobs) if isinstance(jobs, Summary) else []
    left = jobs.total - jobs.done - jobs.failed - (jobs.blocked if isinstance(jobs, Summary) else 0)
    unplanned = jobs.unplanned if isinstance(jobs, CallSummary) else 0
    rate = results_a_second(run) if is_active else None
    return {
        "jobs": jobs,
        "left": left,
        "unplanned": unplanned,
        "resumable": left - unplanned,
        "is_active": is_active,
        "in_flight": in_flight,
        "untaken": untaken_calls(run),
        "pause_message": page_text(run.reason),
        "spend": _money(jobs.spend),
        "unconfirmed": jobs.unconfirmed and dollars(jobs.unconfirmed),
        "cap": run.max_cost is not None and dollars(run.max_cost),
        "calls_a_minute": rate and 60 * rate,
        "time_left": rate and _duration(left / rate),
        "failures": failures,
        "can_resume": not is_active and (left > unplanned or any(failure["passing"] for failure in failures)),
    }


def _failures(jobs: Summary) -> list[dict[str, Any]]:
    return [
        {
            "reason": REASONS.get(reason, reason),
            "count": count,
            "causes": [cause for cause in jobs.causes if cause.reason == reason],
            "passing": reason in PASSING,
        }
        for reason, count in jobs.failures.items()
    ]


def _cost(study: Study, run: Run) -> dict[str, Any]:
    estimate, start = _latest(study, running.ESTIMATE), _latest(study, running.START)
    # A failure is old news once something else has been done.
    if start and not start.is_pending:
        later = [estimate and estimate.created_at, run.pk and run.started_at]
        start = None if any(moment and moment > start.created_at for moment in later) else start
    context: dict[str, Any] = {"estimate": estimate, "start": start}
    if estimate and estimate.state == Operation.State.DONE and running.is_current_estimate(estimate, study):
        found = estimate.result
        models = running.estimated_models(estimate)
        context["shown"] = {
            "rows": [_row(name, model) for name, model in models.items()],
            "total": _row("Total", found["total"]),
            "unpriced": [name for name, model in models.items() if model["cost"] is None],
            "spent": found["spent"] and dollars(found["spent"]),
        }
    return context


def _row(name: str, model: dict[str, Any]) -> dict[str, Any]:
    counts = [f"{model[key]:,}" for key in ("calls", "prompt_tokens", "completion_tokens")]
    return {"name": name, "cells": [_money(model["cost"]), _money(model["worst_cost"]), *counts]}


def _money(amount: float | None) -> str:
    return "unknown" if amount is None else dollars(amount)


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{math.ceil(seconds)} s"
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


urlpatterns = [path("run/", run_page, name="run")]
