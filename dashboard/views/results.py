"""Build a study's report or dataset, read it, and download what operations have stored."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import path

from analysis import operations
from analysis.datasets.publication import ADDRESS, FORMATS, Publication, count_people
from analysis.evidence import sample
from analysis.evidence.approval_data import BOOTSTRAP, CALIBRATED
from analysis.evidence.covariates import questions_at
from analysis.evidence.data_version import data_version
from analysis.sample_options import SampleOptions
from dashboard.access import current_user, study_page
from dashboard.views.sample_fields import label_questions, sample_fields, take_sample_options
from evenhand.errors import InputError, page_text
from evenhand.kinds import Feature
from evenhand.studies.models import FileChunk, Operation, Source, Study
from evenhand.studies.permissions import may_change
from evenhand.studies.storage.files import download, read_chunks
from evenhand.workflow.progress import progress_of

# Plotly styles its figures inline and saves pictures through blob: addresses.
REPORT_POLICY = (
    "default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; img-src data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
TOP_OF_REPORT = b"<main>"
INTERVAL_CHOICES = [(CALIBRATED, "Calibrated"), (BOOTSTRAP, "Bootstrap, as in the PARETO paper")]


class ReportForm(forms.Form):
    source = forms.ChoiceField(
        label="Whose ratings", help_text="A report uses real, pilot or simulated participants, never a mix."
    )
    covariates = forms.MultipleChoiceField(
        label="Covariates in the regression",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="A question that was asked after the ratings enters only if you tick it.",
    )
    reference = forms.ChoiceField(label="Reference condition of the regression", required=False)
    intervals = forms.ChoiceField(
        required=False,
        help_text="Calibrated intervals cover the truth about 95% of the time. The bootstrap is wider.",
    )

    def __init__(
        self,
        study: Study,
        raters: dict[str, int],
        data: Any = None,
        source: str = "",
        last: Operation | None = None,
    ) -> None:
        params = last.params if last else {}
        # After a pilot's report, real participants become the default as soon as there are any.
        if not source and last and last.state == Operation.State.FAILED:
            source = params.get("source", "")
        if not source and Source.PILOT in raters and Source.REAL not in raters and not study.is_demo:
            source = Source.PILOT
        initial = {name: params.get(name) for name in ("covariates", "reference", "intervals")}
        super().__init__(data, initial=initial | {"source": source or sample.default_source(study, raters)})
        choices = {
            "source": [
                (source, f"{source.capitalize()} participants ({raters[source]:,})")
                for source in sample.ANALYSABLE
                if source in raters
            ],
            "covariates": _covariate_choices(study) if raters else [],
            "reference": _reference_choices(study) if raters else [],
            "intervals": INTERVAL_CHOICES if raters and study.approval.blocks else [],
        }
        for name, options in choices.items():
            if options:
                self.fields[name].choices = options  # type: ignore[attr-defined]
            else:
                del self.fields[name]
        if raters:
            self.fields |= sample_fields(study, params)


def _reference_choices(study: Study) -> list[tuple[str, str]]:
    names = operations.possible_references(study)
    return [("", "The first by name"), *zip(names, names, strict=True)] if len(names) > 1 else []


def _covariate_choices(study: Study) -> list[tuple[str, str]]:
    names = [*operations.possible_covariates(study), *questions_at(study.approval, "block", "after")]
    return label_questions(study, list(dict.fromkeys(names)))


@study_page(readers_post=True)
def results_page(request: HttpRequest, study: Study) -> HttpResponse:
    raters = sample.count_raters(study)
    has_data = bool(raters) or _has_judgements(study)
    asked = _reports(request, study)
    if request.method == "POST":
        form = ReportForm(study, raters, request.POST)
        if not has_data or set(form.errors) - {"shares"}:
            messages.error(request, "Nothing was built, because the study has no such data.")
            return redirect("results", study.slug)
        if form.is_valid() and _request_report(request, study, form):
            return redirect("results", study.slug)
        messages.error(request, "Nothing was built. The form below says what to correct.")
    else:
        form = ReportForm(
            study, raters, source=request.GET.get("source", ""), last=asked[0] if asked else None
        )

    built = _newest_builds(asked)
    version = data_version(study) if built else ""
    context = {
        "study": study,
        "has_data": has_data,
        "form": form,
        "operation": next((each for each in asked if each.is_pending), asked[0] if asked else None),
        "reports": [
            {
                "operation": each,
                "sample": SampleOptions.from_params(each.params),
                "files": each.files.exclude(name=operations.TYPED_TABLES).order_by("pk"),
                "current": operations.is_current(each, version),
                "intervals": _intervals(study, each),
            }
            for each in built
        ],
    }
    return render(request, "dashboard/results/results.html", context)


def _intervals(study: Study, report: Operation) -> str:
    """Name the method of a report's intervals, if the study has ratings."""
    return operations.intervals_of(report) if study.has(Feature.SURVEY) and study.approval.blocks else ""


def _newest_builds(asked: list[Operation]) -> list[Operation]:
    """Keep one for each choice of options. Of two on the same data, one with files for a paper has more."""
    built: dict[str, Operation] = {}
    for each in asked:
        if each.state == Operation.State.DONE:
            options = str(sorted(item for item in each.params.items() if item[0] != operations.PAPER))
            newest = built.setdefault(options, each)
            if operations.PAPER in each.params and each.result["version"] == newest.result["version"]:
                built[options] = each
    return list(built.values())


def _request_report(request: HttpRequest, study: Study, form: ReportForm) -> bool:
    chosen = dict(form.cleaned_data)
    options = take_sample_options(chosen)
    chosen["paper"] = operations.PAPER in request.POST  # A report's own button asks for this.
    try:
        operation = operations.request_report(study, current_user(request), **chosen, sample_options=options)
    except InputError as error:
        form.add_error(None, page_text(error.message))
        return False
    if not operation.is_pending:
        messages.success(request, "That report is up to date already.")
    return True


def _has_judgements(study: Study) -> bool:
    """Say whether a study without participants has anything to report on."""
    return not study.has(Feature.SURVEY) and progress_of(study).has_report


def _reports(request: HttpRequest, study: Study) -> list[Operation]:
    """Return the reports that the user may read, the newest first."""
    is_owner = may_change(request, study)
    reports = study.operations.filter(kind=operations.REPORT).order_by("-pk")
    return [each for each in reports if is_owner or not operations.is_for_owners(each)]


@study_page()
def report(request: HttpRequest, study: Study) -> HttpResponse:
    """Serves the last one built, however old: waiting for a current one would never end in a live survey."""
    if token := request.GET.get("build"):
        asked = [each for each in _reports(request, study) if each.token == token]
    else:
        raters = sample.count_raters(study)
        source = sample.default_source(study, raters) if raters else None
        asked = [each for each in _reports(request, study) if each.params.get("source") == source]
        if not asked and (source in raters or _has_judgements(study)):
            try:
                asked = [operations.request_report(study, current_user(request))]
            except InputError as error:  # It must be told which weights to use.
                messages.error(request, page_text(error.message))
    if not asked:
        return redirect("results", study.slug)
    if built := next((each for each in asked if each.state == Operation.State.DONE), None):
        return _serve(study, built)
    return render(request, "dashboard/results/waiting.html", {"study": study, "operation": asked[0]})


def _serve(study: Study, operation: Operation) -> HttpResponse:
    from analysis.reports.folder import script_sources

    try:
        page = b"".join(read_chunks(get_object_or_404(operation.files, name=operations.REPORT_PAGE)))
    except FileChunk.DoesNotExist:  # A withdrawal erased it meanwhile.
        raise Http404 from None
    context = {"study": study, "operation": operation, "current": operations.is_current(operation)}
    context["intervals"] = _intervals(study, operation)
    way_back = render_to_string("dashboard/results/way_back.html", context).encode()
    policy = REPORT_POLICY.format(scripts=" ".join(script_sources(page)))
    # The middleware leaves a response's own policy alone.
    return HttpResponse(
        page.replace(TOP_OF_REPORT, TOP_OF_REPORT + way_back, 1), headers={"Content-Security-Policy": policy}
    )


@study_page()
def stored_file(request: HttpRequest, study: Study, token: str) -> HttpResponseBase:
    file = get_object_or_404(study.files, token=token, operation__isnull=False)
    assert file.operation
    if operations.is_for_owners(file.operation) and not may_change(request, study):
        raise PermissionDenied
    return download(file)


FORMAT_NAMES = {"csv": "CSV", "parquet": "Parquet", "xlsx": "XLSX", "dta": "Stata", "sav": "SPSS"}


class ExportForm(forms.Form):
    format = forms.ChoiceField(label="Format", choices=[(name, FORMAT_NAMES[name]) for name in FORMATS])
    source = forms.ChoiceField(
        label="Whose rows",
        required=False,
        help_text="The default is real participants if any have answered, otherwise simulated ones, "
        "otherwise the pilot's.",
    )
    licence = forms.CharField(
        required=False,
        max_length=500,
        widget=forms.TextInput({"list": "licences"}),
        help_text="Such as CC-BY-4.0. None is assumed.",
    )
    creators = forms.CharField(required=False, max_length=2000, help_text="Optional. Put ; between names.")
    url = forms.RegexField(
        rf"^{ADDRESS.pattern}\Z",
        label="URL",
        required=False,
        strip=True,
        max_length=500,
        help_text="Optional. Where it will be published.",
        error_messages={"invalid": "This is not a web address. Begin it with https://."},
    )
    keep_personal = forms.BooleanField(
        required=False,
        label="Keep personal details (not for publishing)",
        help_text="This keeps exact demographics, contact details as typed, completion codes and models' "
        "addresses, but no stored recruiter ID. It has real, pilot and simulated rows unless you choose one "
        "kind. Only owners can download it.",
    )

    def __init__(self, study: Study, data: Any) -> None:
        super().__init__(data)
        counts = [(name, f"{name.capitalize()} ({total:,})") for name, total in count_people(study).items()]
        self.fields["source"].choices = [("", "The default"), *counts]  # type: ignore[attr-defined]

    def publication(self) -> Publication:
        chosen = self.cleaned_data
        return Publication(
            licence=chosen["licence"],
            creators=tuple(name.strip() for name in chosen["creators"].split(";") if name.strip()),
            url=chosen["url"],
            keep_personal=chosen.get("keep_personal", False),
            source=chosen["source"],
        )


@study_page(readers_post=True)
def export_page(request: HttpRequest, study: Study) -> HttpResponse:
    user, is_owner = current_user(request), may_change(request, study)
    form = ExportForm(study, request.POST if request.method == "POST" else None)
    if not is_owner:
        if request.POST.get("keep_personal"):
            raise PermissionDenied
        del form.fields["keep_personal"]
    if request.POST.get("action") == "check":
        operations.request_privacy_check(study, user)
        return redirect("export", study.slug)
    if form.is_valid():
        operations.request_privacy_check(study, user)
        if not operations.request_export(
            study, form.cleaned_data["format"], form.publication(), user
        ).is_pending:
            messages.success(request, "That dataset is up to date already.")
        return redirect("export", study.slug)

    newest = study.operations.order_by("-pk")
    # Only the first check is made unasked: a live survey would outdate each one before it is shown.
    checks = newest.filter(kind=operations.PRIVACY, params__has_key=operations.SCREENED)
    check = checks.first() or operations.request_privacy_check(study, user)
    asked = [e for e in newest.filter(kind=operations.EXPORT) if is_owner or not operations.is_for_owners(e)]
    version = data_version(study)
    context = {
        "study": study,
        "form": form,
        "check": check,
        "check_is_current": operations.is_current(check, version),
        "operation": next((each for each in asked if each.is_pending), asked[0] if asked else None),
        "datasets": [
            {
                "operation": each,
                "file": each.files.first(),
                "current": operations.is_current(each, version),
                "for_owners": operations.is_for_owners(each),
            }
            for each in asked
            if each.state == Operation.State.DONE
        ],
    }
    return render(request, "dashboard/results/dataset.html", context, status=400 if form.is_bound else 200)


urlpatterns = [
    path("results/", results_page, name="results"),
    path("report/", report, name="report"),
    path("files/<slug:token>/", stored_file, name="stored-file"),
    path("export/", export_page, name="export"),
]
