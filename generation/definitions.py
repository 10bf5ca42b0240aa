"""Keep a study's rows in step with its definition. A row that stays keeps its id, and so its evidence."""

from itertools import chain
from typing import Any

from django.db.models import Model, Q, QuerySet

from evenhand.errors import Message, Place, refuse_changes
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.briefs import briefs
from evenhand.spec.changes import changed_arguments, changed_brief, changed_conditions, changed_prompts
from evenhand.studies.models import Study
from generation.models import Condition, Issue, Item, Prompt, Side, Stimulus
from generation.stimulus_plan import generated_cells, withdraw_unwanted_jobs


def store_definition(study: Study, spec: ApprovalSpec) -> None:
    """Call inside a transaction. Raises RestrictedError if a row that must go has evidence."""
    issues = _store(
        Issue,
        {"study": study},
        "key",
        {i.key: {"name": i.name or i.key, "question": i.question} for i in spec.issues},
    )
    for issue in spec.issues:
        sides = {s.key: {"text": s.text, "label": s.label or ""} for s in issue.sides}
        _store(Side, {"issue": issues[issue.key]}, "key", sides)
        issues[issue.key].sides.exclude(key__in=sides).delete()

    items = {i.key: {"text": i.text, "reverse": i.reverse} for i in spec.items}
    prompts = {
        p.key: {"issue_id": issues[p.issue].pk, "text": p.text, "valence": p.valence or ""}
        for p in spec.prompts
    }
    conditions = {
        c.name: {"model": c.model or "", "strategy": c.strategy, "side": c.side or ""}
        for c in spec.conditions
    }
    _store(Item, {"study": study}, "key", items)
    _store(Prompt, {"study": study}, "key", prompts)
    _store(Condition, {"study": study}, "name", conditions)

    # Last, because a prompt may have moved out of an issue that goes.
    study.items.exclude(key__in=items).delete()
    study.prompts.exclude(key__in=prompts).delete()
    study.conditions.exclude(name__in=conditions).delete()
    study.issues.exclude(key__in=issues).delete()
    withdraw_unwanted_jobs(study, spec)


def outdated_responses(
    study: Study, old: ApprovalSpec, spec: ApprovalSpec
) -> tuple[QuerySet[Stimulus], list[str]]:
    """The stored responses that `spec` would orphan or falsify, and the changes that do it."""
    prompts = changed_prompts(old, spec)
    conditions = changed_conditions(old, spec)
    stimuli = study.stimuli.filter(Q(prompt__key__in=prompts) | Q(condition__name__in=conditions))
    used_prompts = set(stimuli.values_list("prompt__key", flat=True))
    used_conditions = set(stimuli.values_list("condition__name", flat=True))
    generated, asked_differently = _outdated_generated(study, old, spec, set(prompts), set(conditions))
    if generated and study.frozen_at:
        heading = (
            f"`{study.slug}` has been opened, so what its models were asked is frozen. "
            "Undo these changes, or make them in a copy of the study under another `slug`:"
        )
        refuse_changes(heading, asked_differently)
    # An imported response has no instructions that would show the swap.
    arguments = changed_arguments(old, spec)
    cells = study.stimuli.values_list("pk", "prompt__issue__key", "condition__name") if arguments else []
    swapped = {pk: arguments[issue, name] for pk, issue, name in cells if (issue, name) in arguments}
    return stimuli | study.stimuli.filter(pk__in=[*generated, *swapped]), [
        *dict.fromkeys(change for pk, change in swapped.items() if pk not in generated),
        *(change for key, change in prompts.items() if key in used_prompts),
        *(change for name, change in conditions.items() if name in used_conditions),
        *asked_differently,
    ]


def _outdated_generated(
    study: Study, before: ApprovalSpec, spec: ApprovalSpec, prompts: set[str], conditions: set[str]
) -> tuple[set[int], list[str]]:
    """Generated responses that are outdated although their own prompt and condition are unchanged."""
    generated, new = generated_cells(study), briefs(spec)
    outdated: dict[tuple[str, str], list[str]] = {}
    for cell, old in briefs(before).items():
        prompt, condition = cell
        if cell not in generated or prompt in prompts or condition in conditions:
            continue
        lost = [name for name in old.sources.values() if name in conditions or (prompt, name) in outdated]
        changes = changed_brief(old, new.get(cell))
        place = Place.of("conditions", condition)
        changes += [Message(place, f": written from responses of {name}, which go") for name in lost]
        if changes:
            outdated[cell] = changes
    return {generated[cell] for cell in outdated}, list(dict.fromkeys(chain(*outdated.values())))


def _store(model: type[Model], owner: dict[str, Model], field: str, wanted: dict[str, Any]) -> dict[str, Any]:
    """Create or update one row for each key of `wanted`."""
    stored = {getattr(row, field): row for row in model._default_manager.filter(**owner)}
    model._default_manager.bulk_create(
        stored.setdefault(key, model(**owner, **{field: key}, **values))
        for key, values in wanted.items()
        if key not in stored
    )
    for key, values in wanted.items():
        if any(getattr(stored[key], name) != value for name, value in values.items()):
            model._default_manager.filter(pk=stored[key].pk).update(**values)
    return {key: stored[key] for key in wanted}
