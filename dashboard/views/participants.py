"""What an owner decides about participants: whom to exclude, whom to pay, and whose data to erase."""

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from analysis.evidence import sample
from dashboard.access import attachment, current_user, posted_name, study_page
from dashboard.uploads.forms import ExportForm
from dashboard.uploads.receiving import receive
from dashboard.views.accounts import posted_id
from evenhand.kinds import Feature
from evenhand.studies.models import Operation, Source, Study
from evenhand.studies.permissions import may_change
from evenhand.studies.storage.erasure import delete_study
from surveys import exclusion
from surveys.models import Participant
from surveys.recruiting.payments import (
    arrivals_table,
    completed_ids,
    connect_approvals,
    count_anonymous_completions,
    id_list,
)
from surveys.recruiting.recruiters import CLOUDRESEARCH, PANEL, Recruiter, recruiters_of
from surveys.recruiting.waves import in_other_waves, later_waves
from surveys.withdrawal import WITHDRAW, find_participants, withdraw_from_waves


@study_page(needs=Feature.SURVEY)
def review_page(request: HttpRequest, study: Study) -> HttpResponse:
    from analysis.quality_review import review_participants

    raters = sample.count_raters(study)
    source = request.GET.get("source") or sample.default_source(study, raters)
    if source not in sample.ANALYSABLE:
        raise Http404
    everyone = request.GET.get("show") == "everyone"
    is_owner, page = may_change(request, study), request.GET.get("page")
    context = {
        "study": study,
        "source": source,
        "other_sources": [other for other in raters if other != source],
        "everyone": everyone,
        "may_change": is_owner,
        "notes": sample.simulation_notes(study, participants=source == Source.SIMULATED),
        "review": review_participants(study, source, everyone=everyone, page=page, as_published=not is_owner),
    }
    return render(request, "dashboard/quality.html", context)


@study_page(needs=Feature.SURVEY, owners_only=True)
@require_POST
def overrule(request: HttpRequest, study: Study) -> HttpResponse:
    participant = get_object_or_404(study.participants, pseudonym=posted_name(request, "participant"))
    if (decision := request.POST.get("decision")) not in exclusion.DECISIONS:
        return HttpResponseBadRequest(f"The decision must be one of: {', '.join(exclusion.DECISIONS)}.")
    exclusion.overrule(participant, decision, current_user(request))
    place = reverse("quality", args=[study.slug])
    return redirect(f"{place}?{request.GET.urlencode()}#participant-{participant.pk}")


KIND = "reconcile"
owners_page = study_page(needs=Feature.SURVEY, owners_only=True)


def _recruiters(study: Study) -> dict[str, Recruiter]:
    """A panel's people are still to be paid after it has been taken out of the design."""
    return {PANEL.key: PANEL} | recruiters_of(study.approval)


@owners_page
def payments(request: HttpRequest, study: Study) -> HttpResponse:
    form = ExportForm(request.POST, request.FILES) if request.method == "POST" else ExportForm()
    if form.is_valid():
        files = {"export": form.cleaned_data.pop("export")}
        options = {name: value or None for name, value in form.cleaned_data.items()}
        latest = receive(study, KIND, files, current_user(request), **options)
        study.operations.filter(kind=KIND, pk__lt=latest.pk, finished_at__isnull=False).delete()
        return redirect("payments", study.slug)
    operation = study.operations.filter(kind=KIND).order_by("pk").last()
    lists = [(recruiter, completed_ids(study, key)) for key, recruiter in _recruiters(study).items()]
    context = {
        "study": study,
        "form": form,
        "operation": operation,
        "completed": [(recruiter, ids) for recruiter, ids in lists if ids],
        "panel": next(iter(recruiters_of(study.approval).values())) if study.approval.panel else None,
        "anonymous": count_anonymous_completions(study),
    }
    if operation and not operation.is_pending and "rows" in operation.result:
        from surveys.recruiting.reconciliation import Advice, Reconciliation

        found = Reconciliation(**operation.result)
        routine = (Advice.APPROVE, Advice.NOTHING)
        context |= {"found": found, "cases": [row for row in found.rows if row["advice"] not in routine]}
    return render(request, "dashboard/payments/index.html", context, status=400 if form.is_bound else 200)


@owners_page
def completed(request: HttpRequest, study: Study, recruiter: str) -> HttpResponse:
    if recruiter not in _recruiters(study):
        raise Http404
    return attachment(f"completed-{recruiter}.txt", id_list(completed_ids(study, recruiter)).encode())


@owners_page
def arrivals(request: HttpRequest, study: Study, recruiter: str) -> HttpResponse:
    if recruiter not in _recruiters(study):
        raise Http404
    return attachment(f"arrivals-{recruiter}.csv", arrivals_table(study, recruiter))


@owners_page
def connect_csv(request: HttpRequest, study: Study) -> HttpResponse:
    return attachment("approve-on-connect.csv", connect_approvals(completed_ids(study, CLOUDRESEARCH.key)))


@owners_page
def advice(request: HttpRequest, study: Study, token: str, name: str) -> HttpResponse:
    from surveys.recruiting.reconciliation import Reconciliation

    operation = get_object_or_404(study.operations, kind=KIND, token=token, state=Operation.State.DONE)
    files = Reconciliation(**operation.result).files() if "rows" in operation.result else {}
    if name not in files:
        raise Http404
    return attachment(name, files[name])


COPIES = "Evenhand cannot change backups or downloaded copies, so replace those yourself."


class SearchForm(forms.Form):
    who = forms.CharField(
        label="Recruiter ID, pseudonym or survey link",
        max_length=1000,
        widget=forms.TextInput({"autocomplete": "off"}),
    )


class DeletionForm(forms.Form):
    slug = forms.CharField(widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}))


@study_page(owners_only=True)
def erasure(request: HttpRequest, study: Study) -> HttpResponse:
    """Find and erase a participant, or delete the study.

    The search is posted, which keeps a recruiter's ID out of addresses, histories and proxies' logs.
    """
    action = request.POST.get("action")
    if action == "withdraw":
        return _withdraw(request, study)
    if request.method == "POST" and action not in ("find", "delete"):
        raise BadRequest
    search = SearchForm(request.POST if action == "find" else None)
    deletion = DeletionForm(request.POST if action == "delete" else None)
    deletion.fields["slug"].label = f"Type “{study.slug}” to confirm"
    if deletion.is_valid():
        if deletion.cleaned_data["slug"] == study.slug:
            delete_study(study)
            messages.success(request, f"“{study.title}” is deleted. {COPIES}")
            return redirect("/")
        deletion.add_error("slug", f"That is not “{study.slug}”, so nothing was deleted.")
    found = find_participants(study, search.cleaned_data["who"]) if search.is_valid() else None
    context = {
        "study": study,
        "search": search,
        "deletion": deletion,
        "found": found,
        "people": [(participant, _in_owned_waves(request, participant)) for participant in found or ()],
        "is_followed": later_waves(study).exists(),
        "withdrawals": study.events.filter(action=WITHDRAW).count(),
        "participants": study.participants.count(),
    }
    status = 400 if search.errors or deletion.errors else 200
    return render(request, "dashboard/accounts/erasure.html", context, status=status)


def _in_owned_waves(request: HttpRequest, participant: Participant) -> list[Participant]:
    return [other for other in in_other_waves(participant) if may_change(request, other.study)]


def _withdraw(request: HttpRequest, study: Study) -> HttpResponse:
    if participant := study.participants.filter(pk=posted_id(request)).first():
        others = _in_owned_waves(request, participant) if request.POST.get("all_waves") else []
        withdraw_from_waves([participant, *others], current_user(request))
    messages.success(request, f"The participant's data is erased. {COPIES}")
    return redirect("erasure", study.slug)


urlpatterns = [
    path("quality/", review_page, name="quality"),
    path("quality/overrule/", overrule, name="quality-overrule"),
    path("payments/", payments, name="payments"),
    path("payments/completed-<slug:recruiter>.txt", completed, name="payments-completed"),
    path("payments/arrivals-<slug:recruiter>.csv", arrivals, name="payments-arrivals"),
    path("payments/approve-on-connect.csv", connect_csv, name="payments-connect"),
    path("payments/<slug:token>/<str:name>", advice, name="payments-file"),
    path("erase/", erasure, name="erasure"),
]
