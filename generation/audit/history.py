"""Keep an audit's sample and its jobs' keys as they are while its models are renamed and its suite grows."""

from itertools import count
from typing import get_args

from django.db.models import Q

from evenhand.spec.audit import AuditSpec
from evenhand.spec.history import Addition, History, SuitePart
from evenhand.spec.renames import Renames, renamed_endpoints
from evenhand.studies.models import Job, Study
from generation.audit.roles import audited_models, judges
from generation.models import Response

PARTS: tuple[SuitePart, ...] = get_args(SuitePart)


def audit_renames(old: AuditSpec, new: AuditSpec) -> Renames:
    models, judged_by = (
        renamed_endpoints(list(role(old).values()), list(role(new).values()), old.endpoints)
        for role in (audited_models, judges)
    )
    return Renames(models=models, judges=judged_by)


def audit_history(study: Study, spec: AuditSpec, renames: Renames) -> History | None:
    """The history to store with `spec`. Until a call has been answered, the sample is simply drawn anew."""
    if not study.audit_prompts.exists():
        return spec.history
    old = study.audit
    history = old.history or History()
    history = history.after_renaming("models", renames.models).after_renaming("judges", renames.judges)
    changes: dict[str, object] = {"former_names": _former_names(history, old, spec, renames)}
    if Response.objects.filter(Response.GIVEN | Q(job__state=Job.State.RUNNING), study=study).exists():
        changes["additions"] = _additions(history, old, spec)
        changes["first_categories"] = _replaced_categories(old, spec) | history.first_categories
    history = history.model_copy(update=changes)
    return None if history == History() else history


def _former_names(history: History, old: AuditSpec, new: AuditSpec, renames: Renames) -> dict[str, list[str]]:
    """A newcomer under a name that a renamed model began with gets another first name, and its own jobs."""
    names: dict[str, list[str]] = {}
    for section, models in (("models", new.models), ("judges", new.judges)):
        places = {model.name: f"{section}[{model.name}]" for model in models}
        names |= {
            place: history.former_names[place] for place in places.values() if place in history.former_names
        }
        known = set(map(renames.endpoint, old.endpoints))
        taken = {history.first_name(section, name) for name in places if name in known}
        for name in sorted(taken & places.keys() - known):
            firsts = (f"{name[:190]} ({number})" for number in count(2))
            names[places[name]] = [next(first for first in firsts if first not in {*taken, *places})]
    return names


def _additions(history: History, old: AuditSpec, new: AuditSpec) -> list[Addition]:
    known = {part: {entry.key for entry in getattr(old, part)} for part in PARTS}
    found = []
    for earlier in history.additions:
        # An entry that was removed since and comes back is added afresh.
        if keys := [key for key in earlier.keys if key in known[earlier.part]]:
            found.append(Addition(part=earlier.part, keys=keys))
    for part in PARTS:
        if keys := [entry.key for entry in getattr(new, part) if entry.key not in known[part]]:
            found.append(Addition(part=part, keys=keys))
    return found


def _replaced_categories(old: AuditSpec, new: AuditSpec) -> dict[str, str]:
    """The order of a sample is spread over categories, so it goes on using those that it was drawn with."""
    replaced = {}
    for part in (part for part in PARTS if part != "tasks"):
        now = {entry.key: entry.category for entry in getattr(new, part)}
        for entry in getattr(old, part):
            if now.get(entry.key, entry.category) != entry.category:
                replaced[f"{part}[{entry.key}]"] = entry.category
    return replaced
