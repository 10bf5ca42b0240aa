"""Read an approval study's responses as participants will, and regenerate one."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from analysis.evidence.sample import simulation_notes
from dashboard.access import current_user, study_page
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.ledger.budget import dollars
from evenhand.studies.markdown import render_response
from evenhand.studies.models import Study
from evenhand.workflow.regenerating import check_regeneration, is_before_launch, regenerate
from generation.models import Stimulus
from generation.stimuli.checks import count_words, self_naming_responses
from generation.stimuli.definitions import expected_responses
from generation.stimuli.jobs import generated_cells

PAGE_SIZE = 12
VIEWS = {"": "All", "missing": "Missing", "naming": "Naming a model"}


@study_page(needs=Feature.SURVEY)
def responses_page(request: HttpRequest, study: Study) -> HttpResponse:
    spec, naming = study.approval, self_naming_responses(study)
    issue, condition, show = (request.GET.get(name, "") for name in ("issue", "condition", "show"))
    rows = study.stimuli.values_list("prompt__key", "condition__name", "pk", "key")
    stored = {(prompt, name): (pk, key) for prompt, name, pk, key in rows}
    prompts, expected = {prompt.key: prompt for prompt in spec.prompts}, expected_responses(study)
    cells: list[tuple[Any, ...]] = [
        (prompts[key], name, *stored.get((key, name), (None, None)))
        for key, name in expected
        if issue in ("", prompts[key].issue) and condition in ("", name)
    ]
    if show == "missing":
        cells = [cell for cell in cells if cell[2] is None]
    elif show == "naming":
        cells = [cell for cell in cells if cell[3] in naming]
    page = Paginator(cells, PAGE_SIZE).get_page(request.GET.get("page"))
    stimuli = study.stimuli.in_bulk([pk for _, _, pk, _ in page if pk])
    generated = set(generated_cells(study).values())
    context = {
        "study": study,
        "page": page,
        "cards": [
            {"prompt": prompt, "condition": name, "names": naming.get(key), "generated": pk in generated}
            | (_reading(stimuli[pk]) if pk in stimuli else {})
            for prompt, name, pk, key in page
        ],
        "chosen": {"issue": issue, "condition": condition, "show": show},
        "views": VIEWS.items(),
        "counts": {"stored": len(stored), "missing": len(expected) - len(stored), "naming": len(naming)},
        "notes": simulation_notes(study, participants=False),
        "may_regenerate": is_before_launch(study) and not study.is_demo,
    }
    return render(request, "dashboard/responses/list.html", context)


def _reading(stimulus: Stimulus) -> dict[str, Any]:
    return {"stimulus": stimulus, "html": render_response(stimulus.text), "words": count_words(stimulus.text)}


@study_page(needs=Feature.SURVEY, owners_only=True)
def regenerate_page(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    if request.method == "POST":
        try:
            done = regenerate(study, pk, current_user(request))
        except InputError as error:
            messages.error(request, str(error))
            return redirect("responses", study.slug)
        keys = ", ".join(stimulus.key for stimulus in done.stimuli)
        messages.success(request, f"Asked again for {keys}.")
        return redirect("run", study.slug)

    stimulus = get_object_or_404(study.stimuli, pk=pk)
    context: dict[str, Any] = {"study": study, **_reading(stimulus)}
    try:
        plan = context["plan"] = check_regeneration(stimulus)
        context["last_cost"] = "unknown" if plan.last_cost is None else dollars(plan.last_cost)
    except InputError as error:
        context["obstacle"] = str(error)
    return render(request, "dashboard/responses/regenerate.html", context)


urlpatterns = [
    path("responses/", responses_page, name="responses"),
    path("responses/<int:pk>/regenerate/", regenerate_page, name="regenerate"),
]
