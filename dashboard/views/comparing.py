"""The page that compares two models or conditions, and applies the gate."""

import shlex
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from analysis.comparing.request import MEASURES, OPTIONS, ComparisonRequest, Contender, compare
from analysis.evidence.sample import ANALYSABLE
from analysis.evidence.traits import possible_weights
from analysis.sample_options import SampleOptions
from dashboard.access import study_page
from dashboard.views.sample_fields import weight_fields
from evenhand.errors import Flag, InputError, page_parts
from evenhand.kinds import kind_of
from evenhand.studies.models import Study
from evenhand.studies.permissions import visible_studies

GONE = {"invalid_choice": "There is no “%(value)s”. Choose again."}
AUDIT_UNITS = " Give points of the index, or for the share a number under 1: 0.05 is 5 percentage points."
APPROVAL_UNITS = " Approval runs from 0 to 1, so 0.05 is 5 percentage points."


class ComparisonForm(forms.Form):
    new = forms.ChoiceField(error_messages=GONE)
    old = forms.ChoiceField(error_messages=GONE)
    margin = forms.FloatField(
        required=False,
        min_value=0,
        help_text="Optional. The gate passes only if the data rule out that the new one is worse by this "
        "much or more.",
    )
    measure = forms.ChoiceField(choices=list(MEASURES.items()), required=False)
    judge = forms.ChoiceField(required=False, error_messages=GONE)
    source = forms.ChoiceField(
        label="Ratings", choices=[("", "Automatic"), *((s, s.title()) for s in ANALYSABLE)], required=False
    )

    def __init__(self, request: HttpRequest, study: Study) -> None:
        chosen = request.GET.dict()
        if "/" not in chosen.get("old", "/") or "against" in chosen:  # As the API takes them.
            chosen["old"] = f"{chosen.get('against', study.slug)}/{chosen.get('old', '')}"
        super().__init__(chosen or None, label_suffix="")
        kind, self.study = kind_of(study), study
        if not kind.contenders:
            raise Http404
        others = visible_studies(request).filter(kind=study.kind).exclude(pk=study.pk)
        self.studies = {each.slug: each for each in [study, *sorted(others, key=lambda each: each.slug)]}
        names = kind.contenders(study)
        self._offer("new", [(name, name) for name in names])
        # A slug has no slash, so the first one ends it.
        self._offer(
            "old",
            [
                (
                    slug,
                    [
                        (f"{slug}/{name}", name if each == study else f"{name} ({slug})")
                        for name in kind.contenders(each)
                    ],
                )
                for slug, each in self.studies.items()
            ],
        )
        self.initial = {"new": names[-1] if names else None}
        for option in OPTIONS:
            if option not in kind.comparison_options:
                self.fields.pop(option, None)
        self.fields["margin"].help_text += AUDIT_UNITS if "measure" in self.fields else APPROVAL_UNITS
        if "weight" in kind.comparison_options and (
            weights := sorted({name for each in self.studies.values() for name in possible_weights(each)})
        ):
            self.fields |= weight_fields(weights, SampleOptions())
        if "judge" in self.fields:
            self._offer("judge", [("", "Automatic"), *((j.name, j.name) for j in study.spec.judges)])

    def _offer(self, name: str, choices: list[Any]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices

    def comparison_request(self) -> ComparisonRequest:
        given = self.cleaned_data
        slug, _, old = given["old"].partition("/")
        options = {name: given.get(name) or None for name in OPTIONS}
        new = Contender(self.study, given["new"])
        return ComparisonRequest(new, Contender(self.studies[slug], old), given["margin"], **options)

    def explain(self, error: InputError) -> None:
        labels = {Flag(f"--{field.name}"): f"“{field.label}”" for field in self}
        words = (
            labels.get(part, str(part)) if isinstance(part, Flag) else str(part)
            for part in page_parts(error.message)
        )
        self.add_error(None, "".join(words).replace("`", ""))


def _command(asked: ComparisonRequest) -> str:
    words = ["evenhand", "compare", asked.new.study.slug, asked.new.name, asked.old.name]
    words += ["--against", asked.old.study.slug] * asked.spans_studies
    for name in ("margin", *OPTIONS):
        if (value := getattr(asked, name)) is not None:
            words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return shlex.join(words)


@study_page()
def comparison_page(request: HttpRequest, study: Study) -> HttpResponse:
    form = ComparisonForm(request, study)
    context: dict[str, Any] = {"study": study, "form": form}
    if form.is_valid():
        asked = form.comparison_request()
        try:
            context |= {"outcome": compare(asked), "command": _command(asked)}
        except InputError as error:
            form.explain(error)
    return render(request, "dashboard/comparison.html", context)


urlpatterns = [path("compare/", comparison_page, name="compare")]
