"""Create or revise a study for a signed-in user, in the browser or through the API."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError, transaction
from pydantic import TypeAdapter, ValidationError

from evenhand.errors import InputError, raise_problems
from evenhand.importing.loading import load_study, one_change
from evenhand.kinds import Feature, kind_of
from evenhand.spec.approval.defaults import follow_language
from evenhand.spec.approval.schema import ApprovalSpec, Condition, Issue, Prompt
from evenhand.spec.fields import explain
from evenhand.spec.model import ModelSpec
from evenhand.spec.renames import Names, find_renames, renamed_endpoints, same_issues, under_new_names
from evenhand.spec.study_file import StudySpec
from evenhand.studies.allowed_endpoints import require_allowed
from evenhand.studies.models import Membership, Study, User
from evenhand.studies.storage.staging import staged_step
from evenhand.studies.storage.transactions import lock_study

NAMED: dict[str, Any] = {
    "issues": list[Issue],
    "prompts": list[Prompt],
    "conditions": list[Condition],
    "models": list[ModelSpec],
    "judges": list[ModelSpec],
}


def following_renames(spec: StudySpec, changes: dict[str, Any]) -> dict[str, Any]:
    """Return the other top-level keys that have to change with `changes`."""
    follow = kind_of(spec).follow_renames
    return dict(follow(spec, changes)) if follow else {}


def follow_approval_renames(spec: ApprovalSpec, changes: dict[str, Any]) -> dict[str, Any]:
    try:
        given = {
            key: TypeAdapter(schema).validate_python(changes[key])
            for key, schema in NAMED.items()
            if key in changes
        }
    except ValidationError:
        return {}  # The check of the whole definition says what is wrong.
    new = spec.model_copy(update=given)
    renames = find_renames(spec, new)
    renames.models = renamed_endpoints(spec.models, new.models, spec.endpoints)
    before, after = spec.model_dump(), under_new_names(spec, renames).model_dump()

    labels: Names = {}
    for old, now in same_issues(spec, new, renames):
        sides, names = {side.key: side for side in now.sides}, {}
        for was in old.sides:
            if side := sides.get(renames.side(old.key, was.key)):
                names[was.key] = side.key
                if was.label and side.label:
                    names[was.label] = labels[was.label] = side.label
        in_use = {name for side in now.sides for name in (side.key, side.label)}
        for quota in (quota for quota in after["quotas"] if quota["issue"] == old.key):
            quota["issue"] = now.key
        follow_sides(after, now.key, {was: name for was, name in names.items() if was not in in_use})
    known = {name for issue in new.issues for side in issue.sides for name in (side.key, side.label)}
    for entry in [*after["conditions"], *after["quotas"]]:
        if entry["side"] not in known:
            entry["side"] = labels.get(entry["side"], entry["side"])
    return {key: value for key, value in after.items() if key not in changes and value != before[key]}


def follow_sides(definition: dict[str, Any], issue: str, names: Names) -> None:
    """Give an issue's quotas, and its prompts' slants, its sides' new names."""
    for quota in definition["quotas"]:
        if quota["issue"] == issue:
            quota["side"] = names.get(quota["side"], quota["side"])
    for prompt in definition["prompts"] if names else ():
        if prompt["issue"] == issue and prompt.get("valence"):
            prompt["valence"] = renamed_slant(prompt["valence"], names)


def renamed_slant(slant: str, names: dict[str, str]) -> str:
    """Rename the side in a slant, read as the report reads it. `names` maps old names to new ones."""
    from evenhand.stats.approval.prompts import DEGREES, read_valence

    side = read_valence(slant, list(names)).side
    if side is None:
        return slant
    degree, *rest = re.split(r"[\W_]+", slant, maxsplit=1)
    has_degree = degree.casefold() in DEGREES and read_valence("".join(rest), [side]).side
    return f"{degree} {names[side]}" if has_degree else names[side]


class SlugTakenError(InputError):
    pass


def create_study(spec: StudySpec, user: User) -> Study:
    """Create a study that the user owns. An existing study is never touched."""
    require_allowed(spec)
    with one_change(spec):
        try:
            with staged_step():
                study = Study.objects.create(slug=spec.slug, kind=spec.kind)
                study.memberships.create(user=user, role=Membership.Role.OWNER)
        except IntegrityError:
            raise SlugTakenError(f"Another study is called `{spec.slug}`. Choose another name.") from None
        return load_study(spec, user=user)


def apply_spec(
    study: Study, spec: StudySpec, user: User | None, *, drop_responses: bool = False, rescore: bool = False
) -> Study:
    """Store a definition. An effect that is not allowed raises OutdatedResponsesError or RescoringError."""
    with one_change(study):
        seen = study.definition_digest
        lock(study)
        if kind_of(study).has_other_rows and seen != study.definition_digest:  # See `editing`.
            raise InputError("Someone changed the design just now, so nothing was stored. Try again.")
        for key in ("slug", "kind"):
            if getattr(spec, key) != getattr(study, key):
                raise InputError(f"A study's `{key}` cannot change. Put `{getattr(study, key)}` back.")
        require_allowed(spec, before=study.spec)
        load_study(spec, is_demo=study.is_demo, drop_responses=drop_responses, rescore=rescore, user=user)
    study.refresh_from_db()
    return study


def revise_study(
    study: Study,
    changes: dict[str, Any],
    user: User | None,
    *,
    drop_responses: bool = False,
    rescore: bool = False,
) -> Study:
    """Replace top-level keys of the definition. The others follow what is renamed in them."""
    with one_change(study):
        lock(study)
        changes = following_renames(study.spec, changes) | changes
        schema, definition = type(study.spec), study.spec.model_dump(mode="json")
        if study.has(Feature.SURVEY) and isinstance(language := changes.get("language"), str):
            follow_language(definition, study.approval.language, language)
        try:
            spec = schema.model_validate(definition | changes)
        except ValidationError as error:
            faults = explain(error, schema)
            raise_problems([f"`{'.'.join(map(str, at)) or study.slug}`: {message}" for at, message in faults])
            raise
        apply_spec(study, spec, user, drop_responses=drop_responses, rescore=rescore)
    study.refresh_from_db()
    return study


@contextmanager
def editing(study: Study) -> Iterator[None]:
    """Keep other editors waiting while a new definition is made from the stored one, and applied.

    A kind with a table of its own cannot be stored in a transaction, so `apply_spec` refuses the later edit.
    """
    if kind_of(study).has_other_rows:
        yield
    else:
        with transaction.atomic():
            lock(study)
            yield


def lock(study: Study) -> None:
    """Read the study afresh, and keep other editors waiting until the transaction ends."""
    lock_study(study)
    study.refresh_from_db()
