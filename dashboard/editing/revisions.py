"""The only ways in which the browser and the API store a definition."""

from typing import Any

from django.db import IntegrityError, transaction
from pydantic import ValidationError

from dashboard.editing.following import following_renames
from dashboard.loading import load_study
from evenhand.errors import InputError, raise_problems
from evenhand.spec.explanations import explain
from evenhand.spec.study_file import StudySpec
from evenhand.studies.allowed_endpoints import require_allowed
from evenhand.studies.locks import lock_study
from evenhand.studies.models import Membership, Study, User


class SlugTakenError(InputError):
    pass


@transaction.atomic
def create_study(spec: StudySpec, user: User) -> Study:
    """The user becomes its owner. An existing study is never touched."""
    require_allowed(spec)
    try:
        with transaction.atomic():
            study = Study.objects.create(slug=spec.slug, kind=spec.kind)
    except IntegrityError:
        raise SlugTakenError(f"Another study is called `{spec.slug}`. Choose another name.") from None
    study.memberships.create(user=user, role=Membership.Role.OWNER)
    return load_study(spec, user=user)


@transaction.atomic
def apply_spec(
    study: Study, spec: StudySpec, user: User | None, *, drop_responses: bool = False, rescore: bool = False
) -> Study:
    """Raises OutdatedResponsesError or RescoringError for an effect that the options do not allow."""
    lock(study)
    for key in ("slug", "kind"):
        if getattr(spec, key) != getattr(study, key):
            raise InputError(f"A study's `{key}` cannot change. Put `{getattr(study, key)}` back.")
    require_allowed(spec, before=study.spec)
    load_study(spec, is_demo=study.is_demo, drop_responses=drop_responses, rescore=rescore, user=user)
    study.refresh_from_db()
    return study


@transaction.atomic
def revise_study(
    study: Study,
    changes: dict[str, Any],
    user: User | None,
    *,
    drop_responses: bool = False,
    rescore: bool = False,
) -> Study:
    """Replace top-level keys of the definition. The others follow what is renamed in them."""
    lock(study)
    changes = following_renames(study.spec, changes) | changes
    schema = type(study.spec)
    try:
        spec = schema.model_validate(study.spec.model_dump(mode="json") | changes)
    except ValidationError as error:
        faults = explain(error, schema)
        raise_problems([f"`{'.'.join(map(str, at)) or study.slug}`: {message}" for at, message in faults])
        raise
    return apply_spec(study, spec, user, drop_responses=drop_responses, rescore=rescore)


def lock(study: Study) -> None:
    """Read the study afresh, and keep other editors waiting until the transaction ends."""
    lock_study(study)
    study.refresh_from_db()
