"""Whom to pay. These pages show recruiters' IDs, so they are the owners' alone."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import content_disposition_header

from dashboard.access import current_user, study_page
from dashboard.uploads.forms import ExportForm
from dashboard.uploads.receiving import receive
from evenhand.kinds import Feature
from evenhand.studies.models import Operation, Study
from surveys.recruiting.payments import completed_ids, connect_approvals, count_anonymous_completions, id_list
from surveys.recruiting.recruiters import CLOUDRESEARCH, RECRUITERS

KIND = "reconcile"
owners_page = study_page(needs=Feature.SURVEY, owners_only=True)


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
    lists = {recruiter: completed_ids(study, key) for key, recruiter in RECRUITERS.items()}
    context = {
        "study": study,
        "form": form,
        "operation": operation,
        "completed": [(recruiter, ids) for recruiter, ids in lists.items() if ids],
        "anonymous": count_anonymous_completions(study),
    }
    if operation and not operation.is_pending and "rows" in operation.result:
        from surveys.recruiting.advice import Advice
        from surveys.recruiting.reconciliation import Reconciliation

        found = Reconciliation(**operation.result)
        routine = (Advice.APPROVE, Advice.NOTHING)
        context |= {"found": found, "cases": [row for row in found.rows if row["advice"] not in routine]}
    return render(request, "dashboard/payments/index.html", context, status=400 if form.is_bound else 200)


@owners_page
def completed(request: HttpRequest, study: Study, recruiter: str) -> HttpResponse:
    if recruiter not in RECRUITERS:
        raise Http404
    return _attachment(f"completed-{recruiter}.txt", id_list(completed_ids(study, recruiter)).encode())


@owners_page
def connect_csv(request: HttpRequest, study: Study) -> HttpResponse:
    return _attachment("approve-on-connect.csv", connect_approvals(completed_ids(study, CLOUDRESEARCH.key)))


@owners_page
def advice(request: HttpRequest, study: Study, token: str, name: str) -> HttpResponse:
    from surveys.recruiting.reconciliation import Reconciliation

    operation = get_object_or_404(study.operations, kind=KIND, token=token, state=Operation.State.DONE)
    files = Reconciliation(**operation.result).files() if "rows" in operation.result else {}
    if name not in files:
        raise Http404
    return _attachment(name, files[name])


def _attachment(name: str, content: bytes) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, content_type="application/octet-stream", headers=headers)


urlpatterns = [
    path("payments/", payments, name="payments"),
    path("payments/completed-<slug:recruiter>.txt", completed, name="payments-completed"),
    path("payments/approve-on-connect.csv", connect_csv, name="payments-connect"),
    path("payments/<slug:token>/<str:name>", advice, name="payments-file"),
]
