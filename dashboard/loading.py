"""Create or update a study from its definition."""

from typing import Any

from django.db import transaction
from django.db.models import RestrictedError

from evenhand.errors import SHOWN_PROBLEMS, InputError, raise_problems
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.audit import AuditSpec
from evenhand.spec.changes import frozen_changes
from evenhand.spec.withheld import restore_withheld
from evenhand.studies.locks import lock_study
from evenhand.studies.models import Source, Study, User
from evenhand.studies.tokens import digest
from generation.audit.freezing import revise_audit
from generation.definitions import outdated_responses, store_definition
from surveys.rehearsed import clear_rehearsal
from surveys.revision import prepare_revision


class OutdatedResponsesError(InputError):
    """A change would delete responses, and nobody has agreed to that."""

    def __init__(self, slug: str, count: int, changes: list[str]) -> None:
        self.count, self.changes = count, changes[:SHOWN_PROBLEMS]
        if len(changes) > SHOWN_PROBLEMS:
            self.changes.append(f"... and {len(changes) - SHOWN_PROBLEMS} more.")
        heading = (
            f"{count:,} of the responses in `{slug}` would no longer fit their prompt or condition. "
            "Undo these changes, or delete those responses with `evenhand load --drop-responses` "
            "(`drop_responses` in the API):"
        )
        super().__init__("\n  ".join([heading, *self.changes]))


@transaction.atomic
def load_study(
    spec: ApprovalSpec | AuditSpec,
    *,
    is_demo: bool = False,
    drop_responses: bool = False,
    user: User | None = None,
) -> Study:
    """All or nothing. Loading the same definition again changes nothing."""
    study, _ = Study.objects.get_or_create(slug=spec.slug, defaults={"kind": spec.kind, "is_demo": is_demo})
    study = lock_study(study)
    if (study.kind, study.is_demo) != (spec.kind, is_demo):
        owner = "the demo" if study.is_demo else "another study"
        raise InputError(f"The slug `{spec.slug}` belongs to {owner}. Give this study a `slug` of its own.")
    spec = restore_withheld(spec, study.spec if study.definition else None)
    definition = spec.model_dump_json()
    created = not study.definition
    # Read through today's schema, which may have gained keys since the definition was stored.
    if not created and study.spec.model_dump_json() == definition:
        return study

    if isinstance(spec, AuditSpec):
        dropped = revise_audit(study, spec)
    else:
        dropped = _revise_approval(study, spec, created=created, drop_responses=drop_responses)
    study.title, study.definition, study.definition_digest = spec.title, definition, digest(definition)
    study.save(update_fields=["title", "definition", "definition_digest"])
    study.log("load", user, digest=study.definition_digest, **dropped)
    return study


def _revise_approval(
    study: Study, spec: ApprovalSpec, *, created: bool, drop_responses: bool
) -> dict[str, Any]:
    if study.frozen_at:
        _refuse_frozen_changes(study, spec)
    if not created:
        prepare_revision(study, spec)
        if frozen_changes(study.approval, spec):
            clear_rehearsal(study)
    try:
        dropped = 0 if created else _drop_outdated_responses(study, spec, allowed=drop_responses)
        store_definition(study, spec)
    except RestrictedError:
        sources = set(study.participants.values_list("source", flat=True).distinct())
        only_pilot = Source.PILOT in sources and Source.REAL not in sources
        discard = "discard the pilot's answers, " if only_pilot else ""
        raise InputError(
            f"`{spec.slug}` has participants' answers about something that this would remove. "
            f"Put it back, {discard}or make the change in a copy of the study under a new `slug`."
        ) from None
    return {"dropped_responses": dropped}


def _refuse_frozen_changes(study: Study, spec: ApprovalSpec) -> None:
    if changes := frozen_changes(study.approval, spec):
        heading = (
            f"`{study.slug}` has been opened, so what participants see is frozen. "
            "Undo these changes, or make them in a copy of the study under another `slug`:"
        )
        raise_problems([heading, *(f"  {change}" for change in changes)])


def _drop_outdated_responses(study: Study, spec: ApprovalSpec, *, allowed: bool) -> int:
    stimuli, changes = outdated_responses(study, spec)
    count = stimuli.count()
    if count and not allowed:
        raise OutdatedResponsesError(study.slug, count, changes)
    if count:
        clear_rehearsal(study)
    stimuli.delete()
    return count
