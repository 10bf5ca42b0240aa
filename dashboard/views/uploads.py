"""Upload a table, read its preview, and confirm it."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from dashboard.access import attachment, current_user, study_page
from dashboard.uploads.forms import MAX_MEGABYTES, UploadForm
from dashboard.uploads.kinds import UploadKind, kinds_of, starting_table
from dashboard.uploads.receiving import answer, confirm, files_of, receive
from evenhand.studies.models import Operation, Study
from evenhand.studies.storage.erasure import delete_files

FORMATS = ("xlsx", "csv")


@study_page(owners_only=True)
def uploads(request: HttpRequest, study: Study) -> HttpResponse:
    kinds = kinds_of(study)
    recent = [
        (operation, kinds[operation.params["what"]])
        for operation in study.operations.filter(kind="upload").order_by("-pk")
        if operation.result or operation.state != Operation.State.DONE
    ]
    context = {"study": study, "kinds": kinds.values(), "recent": recent}
    return render(request, "dashboard/uploads/index.html", context)


@study_page(owners_only=True)
def upload(request: HttpRequest, study: Study, what: str) -> HttpResponse:
    kind = _kind(study, what)
    form = UploadForm(kind, request.POST, request.FILES) if request.method == "POST" else UploadForm(kind)
    if form.is_valid():
        files, options = form.chosen_files(), form.chosen_options()
        check = receive(study, "upload", files, current_user(request), what=what, options=options)
        return redirect("upload-preview", study.slug, check.token)
    context = {"study": study, "kind": kind, "form": form, "limit": MAX_MEGABYTES}
    return render(request, "dashboard/uploads/upload.html", context, status=400 if form.is_bound else 200)


@study_page(owners_only=True)
def preview(request: HttpRequest, study: Study, token: str) -> HttpResponse:
    operation = get_object_or_404(study.operations, kind="upload", token=token)
    if following := study.operations.filter(kind="upload", params__confirms=token).first():
        return redirect("upload-preview", study.slug, following.token)
    is_check = "confirms" not in operation.params
    if request.method == "POST":
        if is_check and "discard" in request.POST:
            delete_files(files_of(operation))
            operation.delete()
            messages.info(request, "The upload was deleted, and nothing was imported.")
            return redirect("uploads", study.slug)
        if "reading" in request.POST:
            answer(operation, request.POST["reading"])
        elif is_check and "lines" in operation.result:
            operation = confirm(operation, current_user(request))
        return redirect("upload-preview", study.slug, operation.token)
    kind = _kind(study, operation.params["what"])
    context = {
        "study": study,
        "kind": kind,
        "operation": operation,
        "is_check": is_check,
        "doing": "Checking the upload" if is_check else "Importing",
        "result": {} if operation.is_pending else operation.result,
        "form": UploadForm(kind, initial=operation.params["options"]),
        "limit": MAX_MEGABYTES,
    }
    return render(request, "dashboard/uploads/preview.html", context)


@study_page(owners_only=True)
def table(request: HttpRequest, study: Study, what: str, name: str, format: str) -> HttpResponse:
    from evenhand.tables import table_bytes

    tables = {table.key: table for table in _kind(study, what).tables if table.download}
    if name not in tables or format not in FORMATS:
        raise Http404
    return attachment(f"{name}.{format}", table_bytes(starting_table(study, tables[name]), format))


def _kind(study: Study, what: str) -> UploadKind:
    if what not in kinds_of(study):
        raise Http404
    return kinds_of(study)[what]


urlpatterns = [
    path("uploads/", uploads, name="uploads"),
    path("uploads/preview/<slug:token>/", preview, name="upload-preview"),
    path("uploads/<slug:what>/", upload, name="upload"),
    path("uploads/<slug:what>/<slug:name>.<slug:format>", table, name="upload-table"),
]
