"""Stores a file's participants under pseudonyms, with their demographics."""

import secrets
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.readers.options import ReadingOptions
from analysis.readers.participants import open_participants, read_participants
from analysis.revoked_consent import mark_revoked
from evenhand.errors import Either, Flag, InputError, Message, raise_problems
from evenhand.importing.matching import place_of_answer
from evenhand.importing.merging import merge_rows
from evenhand.importing.new_study import check_definition, revise_with_import
from evenhand.spec.fields import shorten
from evenhand.studies.models import Source, Study, find_study
from evenhand.studies.storage.inserting import load_rows
from evenhand.studies.storage.staging import importing, last_step
from evenhand.studies.tokens import new_seed, new_token
from evenhand.tables import fold
from evenhand.tables.values import header_key
from surveys.models import (
    DemographicAnswer,
    Page,
    Participant,
    RecruiterId,
    is_made_from_ratings,
    new_pseudonym,
)
from surveys.questions.questionnaire import DEMOGRAPHICS, own_questions

RECRUITER = "file"
ID_LENGTH = 200

KEY_LENGTH = 200
NO_ANSWER = "Prefer not to say"


def import_participants(
    study: Study, path: Path, options: ReadingOptions, *, dry_run: bool = False
) -> list[str]:
    """Store the demographics of people who are in the study, all or nothing, and say what was stored."""
    options = replace(options, questions=[question.key for question in study.approval.demographics])
    lines: list[str] = []
    file = open_participants(path, options, joined=False)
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


def find_people(study: Study, names: Iterable[str], *, any_case: bool = False) -> dict[str, int]:
    """The ids of those whom the study knows, by an outside ID or by their pseudonym."""
    outside = RecruiterId.objects.filter(study=study).order_by("-pk").values_list("person", "participant")
    known = dict(study.participants.values_list("pseudonym", "pk")) | dict(outside)
    folded = {fold(name): pk for name, pk in known.items()}
    if not any_case or len(folded) < len(known):
        folded = {}
    found = {name: known.get(name) or folded.get(fold(name)) for name in names}
    return {name: pk for name, pk in found.items() if pk}


def exclude_revoked(study: Study, names: Collection[str]) -> list[str]:
    """Mark the study's participants with these folded IDs. Erasing cannot be undone, so it is not done."""
    outside = RecruiterId.objects.filter(study=study).values_list("person", "participant")
    known = [*study.participants.values_list("pseudonym", "pk"), *outside] if names else []
    names = set(names)
    if not (people := {pk for name, pk in known if fold(name) in names}):
        return []
    last_step(partial(mark_revoked, study, study.participants.filter(pk__in=people)))
    return [
        f"Participants of the study who revoked consent: {len(people):,}. They are left out of its reports, "
        "exports and API, and no judge is sent their comments. To erase them, use `evenhand withdraw`."
    ]


def check_source(study: Study, people: dict[str, int], source: str, file: str) -> None:
    others = dict(study.participants.exclude(source=source).values_list("pk", "source"))
    raise_problems(
        [
            Message(
                f"{file}: the participant `{name}` is stored as {others[pk]}, and this import is {source}. ",
                Either("Give ", page="Tick "),
                Flag("--simulated"),
                " for simulated participants only, or import into ",
                Either("a new --study.", page="a new study."),
            )
            for name, pk in people.items()
            if others.get(pk, "pilot") != "pilot"
        ]
    )


def add_people(study: Study, names: Iterable[str], source: str, file: str) -> dict[str, int]:
    """Add participants under new pseudonyms.

    Neither their pseudonyms nor their keys, by which exports are sorted, follow the order of `names`.
    """
    names = sorted(names)
    raise_problems(
        [
            f"{file}: the participant `{shorten(name)}` has over {ID_LENGTH} characters. Use a shorter ID."
            for name in names
            if len(name) > ID_LENGTH
        ]
        + [
            f"{file}: the participant {name[:60]!r} has a NUL character. Remove it."
            for name in names
            if "\0" in name
        ]
    )
    taken = set(study.participants.values_list("pseudonym", flat=True))
    fresh: set[str] = set()
    while len(fresh) < len(names):
        fresh |= {new_pseudonym()} - taken
    secrets.SystemRandom().shuffle(names)
    pseudonyms = dict(zip(names, fresh, strict=True))
    done = (Participant.Status.COMPLETED.value, Page.END.value)
    load_rows(
        Participant,
        ["study", "pseudonym", "source", "token", "seed", "status", "page", "arrived_at"],
        ((study.pk, name, source, new_token(), new_seed(), *done, None) for name in pseudonyms.values()),
    )
    ids = dict(study.participants.values_list("pseudonym", "pk"))
    people = {name: ids[pseudonym] for name, pseudonym in pseudonyms.items()}
    load_rows(
        RecruiterId,
        ["participant", "study", "recruiter", "person"],
        ((pk, study.pk, RECRUITER, name) for name, pk in people.items()),
    )
    return people


def store_demographics(
    study: Study, table: pd.DataFrame, people: dict[str, int], file: str, place: Callable[[str, str], str]
) -> list[str]:
    """Store each person's answers. `place` names the row of a participant's answer to a question."""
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
    """Add a question for each new covariate, since a study's covariates are its closed questions."""
    spec = study.approval
    asked = {fold(each.asked.key) for each in own_questions(spec, DEMOGRAPHICS) if not each.is_free_text}
    new = [header for header in covariates if fold(header) not in asked]
    if table is None or not new:
        return study
    if not is_made_from_ratings(spec):
        raise InputError(
            Flag("--covariate"),
            f": the study file of `{study.slug}` lacks {', '.join(new)} under `demographics`. Give ",
            Flag("--demographic"),
            " instead, and choose the covariates when you build the report.",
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
