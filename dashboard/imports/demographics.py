"""Store a table of participants' demographics."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.approval.demographics import read_participants
from analysis.approval.participants_file import open_file
from analysis.approval.reading_options import ReadingOptions
from dashboard.imports.design import check_definition, revise_with_import
from dashboard.imports.merging import merge_rows
from dashboard.imports.people import check_source, exclude_revoked, find_people
from dashboard.imports.places import place_of_answer
from evenhand.errors import Flag, InputError, raise_problems
from evenhand.spec.fields import shorten
from evenhand.studies.models import Source, Study, find_study
from evenhand.studies.staging import importing, last_step
from evenhand.tables import fold
from evenhand.tables.columns import header_key
from surveys.imported import is_made_from_ratings
from surveys.models import DemographicAnswer
from surveys.questions.demographics import demographic_questions

KEY_LENGTH = 200
NO_ANSWER = "Prefer not to say"


def import_participants(
    study: Study, path: Path, options: ReadingOptions, *, dry_run: bool = False
) -> list[str]:
    """Store the demographics of people who are in the study, all or nothing, and say what was stored."""
    options = replace(options, questions=[question.key for question in study.approval.demographics])
    lines: list[str] = []
    file = open_file(path, options, joined=False)
    answers, place = read_participants(file, options, lines), partial(place_of_answer, file)
    with importing(study.slug, dry_run=dry_run):
        study = find_study(study.slug)
        people = find_people(study, answers["participant"], any_case=True)
        lines += (revoked := exclude_revoked(study, file.revoked))
        if not people and not revoked:
            raise InputError(
                f"{path.name} holds no participant of `{study.slug}`. Import the ratings first, "
                "and check that both use the same identifiers."
            )
        check_source(study, people, Source.SIMULATED if options.simulated else Source.REAL, path.name)
        headers = {header_key(header): header for header in answers.columns}
        chosen = list(dict.fromkeys(headers[header_key(header)] for header in options.covariates))
        lines += store_demographics(add_covariates(study, answers, chosen), answers, people, path.name, place)
    return lines


def store_demographics(
    study: Study, table: pd.DataFrame, people: dict[str, int], file: str, place: Callable[[str, str], str]
) -> list[str]:
    """`place` names the row of a participant's answer to a question."""
    stored = DemographicAnswer.objects.filter(participant__study=study)
    keys = sorted(stored.values_list("key", flat=True).distinct()) + [
        q.key for q in study.approval.demographics
    ]
    spellings = {fold(key): key for key in keys}
    raise_problems(
        [
            f"{file}: the header `{shorten(header)}` has over {KEY_LENGTH} characters. Shorten it."
            for header in table.columns
            if len(header) > KEY_LENGTH
        ]
    )
    known = table[table["participant"].isin(people)].set_index("participant")
    questions = [spellings.get(fold(header), header) for header in known.columns]
    cells = [
        (name, key, answer)
        for name, *answers in known.itertuples(name=None)
        for key, answer in zip(questions, answers, strict=True)
        if answer
    ]
    merged = merge_rows(
        stored,
        {"participant": [people[cell[0]] for cell in cells], "key": [cell[1] for cell in cells]},
        {"answer": [cell[2] for cell in cells]},
        {},
        lambda at: place(*cells[at][:2]),
    )
    if merged.added:
        last_step(lambda: study.log("import participants", added=merged.added))
    lines = [f"Demographic answers: {merged}. Questions: {', '.join(known.columns) or 'none'}."]
    if strangers := len(table) - len(known):
        lines.append(f"Rows of {file} left out, as their participant is not in the study: {strangers:,}.")
    return lines


def add_covariates(study: Study, table: pd.DataFrame | None, covariates: Sequence[str]) -> Study:
    """A study's covariates are its closed demographic questions, so each new one becomes a question."""
    spec = study.approval
    asked = {fold(each.asked.key) for each in demographic_questions(spec) if not each.is_free_text}
    new = [header for header in covariates if fold(header) not in asked]
    if table is None or not new:
        return study
    if not is_made_from_ratings(spec):
        raise InputError(
            Flag("--covariate"),
            f": the regression of `{study.slug}` takes the choice and number questions under "
            f"`demographics` in its study file, which lacks {', '.join(new)}. Add them there, or give ",
            Flag("--demographic"),
            " instead: the answers are then stored and described, but are no covariates.",
        )
    settings = spec.model_dump()
    settings["demographics"] += [as_question(table[header]) for header in new]
    return revise_with_import(study, check_definition(settings, Flag("--covariate")))


def as_question(answers: pd.Series) -> dict[str, Any]:
    question = {"key": answers.name, "text": answers.name}
    given = sorted(set(answers) - {""})
    if pd.to_numeric(pd.Series(given), errors="coerce").notna().all():
        return question | {"type": "number"}
    options = list({fold(answer): answer for answer in given}.values())
    return question | {"options": options if len(options) > 1 else [*options, NO_ANSWER]}
