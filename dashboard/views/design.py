"""The pages that show and change a study's design."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import urlencode

from analysis.datasets.definition import definition_text
from dashboard.access import attachment, current_user, study_page
from dashboard.design.fields import Values
from dashboard.design.forms import ANSWERABLE, FIXED_LISTS, DesignForm, frozen_label
from dashboard.design.issue_form import IssueForm
from dashboard.design.sections import STUDY_FILE, ChoiceForm, Listing, RemovalForm, Section
from evenhand.importing.revisions import editing
from evenhand.kinds import Feature, kind_of
from evenhand.spec.withheld import withhold
from evenhand.studies.models import Study
from evenhand.studies.permissions import may_change
from evenhand.studies.tokens import digest
from surveys.fielding.revision import has_binding_answers


@study_page()
def design(request: HttpRequest, study: Study) -> HttpResponse:
    definition = study.spec.model_dump(mode="json")
    sections = [(s, s.summary(definition), _frozen(study, s, definition)) for s in _sections(study)]
    context = {"study": study, "sections": sections, "has_answers": has_binding_answers(study)}
    return render(request, "dashboard/design/index.html", context)


@study_page()
def study_file(request: HttpRequest, study: Study) -> HttpResponse:
    _withhold_from_reader(request, study)
    return attachment(f"{study.slug}.yaml", definition_text(study.spec), "application/yaml; charset=utf-8")


@study_page()
def section_page(request: HttpRequest, study: Study, section: str) -> HttpResponse:
    page = next((s for s in _sections(study) if s.key == section), None)
    if page is None:
        raise Http404
    definition = study.spec.model_dump(mode="json")
    listings = [
        (listing, [(listing.name(e), listing.describe(e, definition)) for e in listing.entries(definition)])
        for listing in page.listings
    ]
    context: dict[str, Any] = {"listings": listings, "cannot_grow": (), "cannot_shrink": ()}
    if study.frozen_at and study.has(Feature.SURVEY):
        context |= {"cannot_grow": FIXED_LISTS, "cannot_shrink": {*FIXED_LISTS, "conditions"}}
    return _edit(request, study, page, lambda posted: page.form(study, posted, page), "section", **context)


@study_page()
def entry_page(request: HttpRequest, study: Study, listing: str) -> HttpResponse:
    """Edit the entry that `name` in the query gives, or add one without it. Names may hold slashes."""
    section, found = _find_listing(study, listing)
    name = request.GET.get("name")
    if name is not None and not found.find(study.spec.model_dump(mode="json"), name):
        return _entry_gone(request, study, section, found)
    heading = f"{found.noun.capitalize()}: {name}" if name else f"New {found.noun}"
    return _edit(
        request,
        study,
        section,
        lambda posted: found.form(study, posted, found, name),
        "entry",
        heading=heading,
    )


@study_page(owners_only=True)
def removal_page(request: HttpRequest, study: Study, listing: str) -> HttpResponse:
    section, found = _find_listing(study, listing)
    name = request.GET.get("name")
    if not found.find(study.spec.model_dump(mode="json"), name):
        messages.info(request, f"The study has no such {found.noun}.")
        return redirect("design-section", study.slug, section.key)
    page = {"heading": f"Remove the {found.noun} “{name}”?", "about": found.goes_with_it, "removes": True}
    return _edit(
        request, study, section, lambda posted: RemovalForm(study, posted, found, name), "entry", **page
    )


@study_page(owners_only=True)
def choice_page(request: HttpRequest, study: Study, listing: str) -> HttpResponse:
    section, found = _find_listing(study, listing)
    if found.built_in is None:
        raise Http404
    page = {
        "heading": f"Choose {found.title.lower()}",
        "about": f"One that you untick is removed. {found.goes_with_it}",
    }
    return _edit(
        request, study, section, lambda posted: ChoiceForm(study, posted, found, None), "entry", **page
    )


def _edit(
    request: HttpRequest,
    study: Study,
    section: Section,
    build: Callable[[QueryDict | None], DesignForm],
    template: str,
    **context: Any,
) -> HttpResponse:
    if request.method != "POST":
        _withhold_from_reader(request, study)
        return _show(request, study, section, build(None), template, **context)
    with editing(study):
        before, form = study.definition_digest, build(request.POST)
        saved = form.save(current_user(request))
    if not saved:
        return _show(request, study, section, form, template, **context)
    outcome = "Nothing changed." if study.definition_digest == before else "Saved."
    messages.success(request, " ".join([outcome, *form.notes]))
    if "more" in request.POST and isinstance(form, IssueForm):
        return redirect(f"{request.path}?{urlencode({'name': form.entry['key']})}")
    if section.listings:
        return redirect("design-section", study.slug, section.key)
    return redirect("design", study.slug)


def _withhold_from_reader(request: HttpRequest, study: Study) -> None:
    """A read-only member sees stand-ins for codes and addresses, as in a default export. Nothing is saved."""
    if not may_change(request, study):
        study.definition = withhold(study.spec).model_dump_json()
        study.definition_digest = digest(study.definition)


def _show(
    request: HttpRequest, study: Study, section: Section, form: DesignForm, template: str, **context: Any
) -> HttpResponse:
    frozen = _frozen(study, section, study.spec.model_dump(mode="json"))
    context |= {"study": study, "section": section, "form": form, "frozen": frozen}
    return render(request, f"dashboard/design/{template}.html", context)


def _entry_gone(request: HttpRequest, study: Study, section: Section, listing: Listing) -> HttpResponse:
    gone = f"Someone has removed or renamed this {listing.noun}."
    if request.method != "POST":
        messages.warning(request, gone)
        return redirect("design-section", study.slug, section.key)
    typed = request.POST.copy()
    typed.pop("seen", None)
    form = listing.form(study, typed, listing, None)
    form.add_error(None, f"{gone} Save again to add yours as a new one.")
    for name, text in request.POST.items():
        if name.endswith("-text") and name not in form.fields:
            form.add_error(None, f"Your form also had this text: {text}")
    return _show(request, study, section, form, "entry", heading=f"New {listing.noun}", action=request.path)


def _sections(study: Study) -> list[Section]:
    return [section for section in kind_of(study).design_sections.load() if section.is_used(study)]


def _find_listing(study: Study, key: str) -> tuple[Section, Listing]:
    for section in _sections(study):
        for listing in section.listings:
            if listing.key == key:
                return section, listing
    raise Http404


def _frozen(study: Study, section: Section, definition: Values) -> str:
    if not study.has(Feature.SURVEY):
        return ""
    if not study.frozen_at:
        may_have_answers = section is STUDY_FILE or ANSWERABLE.intersection(section.keys(definition))
        return "Partly frozen" if may_have_answers and has_binding_answers(study) else ""
    return "Partly frozen" if section is STUDY_FILE else frozen_label(section.keys(definition))


urlpatterns = [
    path("design/", design, name="design"),
    path("design/study.yaml", study_file, name="study-file"),
    path("design/<slug:section>/", section_page, name="design-section"),
    path("design/<slug:listing>/entry/", entry_page, name="design-entry"),
    path("design/<slug:listing>/remove/", removal_page, name="design-removal"),
    path("design/<slug:listing>/choose/", choice_page, name="design-choice"),
]
