"""Make a study from a folder laid out like the PARETO release, with its ratings if it has them."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from analysis.approval.data import ApprovalData
from analysis.approval.ratings_file import read_ratings
from analysis.approval.reading_options import ReadingOptions
from dashboard.imports.demographics import as_question
from dashboard.imports.design import add_study, check_definition, revise_with_import
from dashboard.imports.ratings import store_ratings
from dashboard.loading import load_study
from evenhand.errors import InputError
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.starter import new_completion_codes, starter_settings
from evenhand.studies.models import Study
from evenhand.studies.staging import importing, last_step
from evenhand.tables import fold, read_table, select_columns
from generation import pareto_release as release
from generation.responses import store_responses
from surveys.models import DemographicAnswer

ACTION = "import pareto"
FROM_STARTER = ("kind", "title", "consent", "instructions", "debrief", "demographics")


def import_pareto(
    folder: Path, slug: str, options: ReadingOptions | None = None, *, dry_run: bool = False
) -> list[str]:
    """All or nothing. `options` apply to the ratings. Returns sentences on what was imported."""
    ratings, options = (
        release.survey_file(folder, release.RATINGS),
        _with_folder(options or ReadingOptions(), folder),
    )
    design, responses = release.read_release(folder, options.encoding)
    data = read_ratings(ratings, options) if ratings else None
    sizes = "; ".join(f"{key}: {len(design[key]):,}" for key in ("issues", "prompts", "conditions", "items"))

    def definition() -> ApprovalSpec:
        return check_definition({**_other_settings(slug), **design, **_questions(slug, data)}, folder)

    # Responses and ratings are matched to the stored design, so a changed one cannot wait for the last step.
    redesigned = _is_redesigned(definition(), set(design))
    with importing(slug, dry_run=dry_run, at_once=redesigned):
        spec, study = definition(), Study.objects.filter(slug=slug).first()
        if study is None:
            study = add_study(spec)
        else:
            study = load_study(spec) if redesigned else revise_with_import(study, spec)
        lines = [f"Study `{slug}` has {sizes}.", str(store_responses(study, responses))]
        if ratings and data:
            lines += store_ratings(study, replace(data, covariates=[]), ratings, options)
            lines += _note_lost_covariates(study, data)
        last_step(partial(study.events.get_or_create, action=ACTION))

    if not ratings and (files := [path.name for path in (options.participants, options.feedback) if path]):
        lines.append(f"Not imported: {', '.join(files)}. They need survey_data/{release.RATINGS}.csv.")
    if not dry_run and not study.frozen_at:
        lines.append(
            "The consent and debrief start as the starter's, and freeze when the study opens. To edit them "
            f"or the completion codes, run `evenhand export {slug} --out {slug}`, edit {slug}/study.yaml, "
            f"and run `evenhand load {slug}/study.yaml`."
        )
    return lines


def _is_redesigned(spec: ApprovalSpec, parts: set[str]) -> bool:
    study = Study.objects.filter(slug=spec.slug).first()
    return study is not None and study.approval.model_dump(include=parts) != spec.model_dump(include=parts)


def _other_settings(slug: str) -> dict[str, Any]:
    """What the release does not say. A second import keeps it, completion codes included."""
    study = Study.objects.filter(slug=slug).first()
    if study is None:
        starter = starter_settings()
        return {key: starter[key] for key in FROM_STARTER} | {
            "slug": slug,
            "completion_codes": new_completion_codes(),
        }
    if not study.events.filter(action=ACTION).exists():
        raise InputError(
            f"The study `{slug}` exists and did not come from such a folder. Choose another --study."
        )
    return study.approval.model_dump()


def _with_folder(options: ReadingOptions, folder: Path) -> ReadingOptions:
    people = release.survey_file(folder, release.DEMOGRAPHICS)
    present = list(select_columns(read_table(people), [], release.COVARIATES)) if people else []
    return replace(
        options,
        keep_unicode=True,
        for_study=True,
        participants=people,
        covariates=[header for header in release.COVARIATES if header in present],
        prompts=folder / release.VALENCES,
        feedback=release.survey_file(folder, release.FREE_TEXT),
    )


def _questions(slug: str, data: ApprovalData | None) -> dict[str, Any]:
    """The release's demographics replace the starter's questions, unless the study's are in use."""
    in_use = (
        Study.objects.filter(slug=slug, frozen_at__isnull=False).exists()
        or DemographicAnswer.objects.filter(participant__study__slug=slug).exists()
    )
    if in_use or data is None or data.participants is None or not data.covariates:
        return {}
    return {"demographics": [as_question(data.participants[header]) for header in data.covariates]}


def _note_lost_covariates(study: Study, data: ApprovalData) -> list[str]:
    asked = {fold(question.key) for question in study.approval.demographics}
    lost = ", ".join(header for header in data.covariates if fold(header) not in asked)
    return [f"The study keeps its own questions, so these are not covariates: {lost}."] if lost else []
