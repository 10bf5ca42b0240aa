"""Keeps a study's rows in step with its definition. A row that stays keeps its id, and so its evidence."""

from itertools import chain
from typing import Any

from django.db.models import Model, Q, QuerySet

from evenhand.errors import Message, Place, refuse_changes
from evenhand.ledger.jobs import rekey_jobs, rename_endpoints
from evenhand.spec.approval.briefs import Cell, briefs
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.changes import changed_arguments, changed_brief, changed_conditions, changed_prompts
from evenhand.spec.renames import Renames
from evenhand.studies.models import Job, Study
from generation.judging.ratings import RATING, wanted_ratings
from generation.models import Condition, Issue, Item, JudgeRating, Prompt, Side, Stimulus
from generation.stimuli.jobs import STIMULUS, generated_cells, job_keys, stored_texts, withdraw_unwanted_jobs


def store_definition(study: Study, spec: ApprovalSpec) -> None:
    """Make the study's rows match `spec`.

    Call inside a transaction. Raises RestrictedError if a row that must go has evidence.
    """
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
    """Return the stored responses that `spec` would orphan or falsify, and the changes that do it."""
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
    """Find generated responses that are outdated although their prompt and condition are unchanged."""
    generated, new = generated_cells(study), briefs(spec)
    outdated: dict[tuple[str, str], list[str]] = {}
    for cell, old in briefs(before).items():
        prompt, condition = cell
        if cell not in generated or prompt in prompts or condition in conditions:
            continue
        lost = [name for name in old.sources.values() if name in conditions or (prompt, name) in outdated]
        changes = changed_brief(old, new.get(cell))
        place = Place.of("conditions", condition)
        changes += [
            Message(place, f": written from responses of {name}, which would be deleted") for name in lost
        ]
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


def rename_rows(study: Study, old: ApprovalSpec, renamed: ApprovalSpec, renames: Renames) -> None:
    """Give rows, jobs and results their new names.

    Call with the study locked. A job's key holds names, so it gets the key that the new names give.
    """
    responses, ratings = job_keys(study, briefs(old), stored_texts(study)), wanted_ratings(study, old)
    _rename_stimuli(study, renames)
    _rename_entries(study, renames)
    rename_endpoints(study, renames.models | renames.judges)

    asked, texts = briefs(renamed), stored_texts(study)
    cells = {
        (renames.prompt(prompt), renames.condition(name)): key for (prompt, name), key in responses.items()
    }
    sources: dict[str, str] = {}
    # A balanced response's key is made from the new keys of its one-sided ones.
    for balanced in (False, True):
        keys = job_keys(study, asked, texts)
        moved = {cells[cell]: keys[cell] for cell, brief in asked.items() if bool(brief.sources) == balanced}
        rekey_jobs(study, moved)
        sources |= moved

    now = {(r.judge, r.prompt.key, r.condition, r.side.key): r.key for r in wanted_ratings(study, renamed)}
    moved = {}
    for each in ratings:
        prompt, side = renames.prompt(each.prompt.key), renames.side(each.prompt.issue, each.side.key)
        moved[each.key] = now[renames.endpoint(each.judge), prompt, renames.condition(each.condition), side]
    rekey_jobs(study, moved)

    issues = {prompt.key: prompt.issue for prompt in old.prompts}
    changed = []
    for job in study.jobs.filter(kind__in=[STIMULUS, RATING]).only("study", "params"):
        params = _renamed_params(job.params, issues.get(job.params["prompt"], ""), renames, sources)
        if params != job.params:
            changed.append(Job(pk=job.pk, params=params))
    Job.objects.bulk_update(changed, ["params"], batch_size=100)
    _rename_ratings(study, issues, renames)


def _rename_ratings(study: Study, issues: dict[str, str], renames: Renames) -> None:
    rows = JudgeRating.objects.filter(study=study)
    for issue, sides in renames.sides.items():
        prompts = [prompt for prompt, its_issue in issues.items() if its_issue == issue]
        for old, new in sides.items():
            rows.filter(prompt__in=prompts, side=old).update(side=new)
    for field, names in (("prompt", renames.prompts), ("condition", renames.conditions)):
        for old, new in names.items():
            rows.filter(**{field: old}).update(**{field: new})


def _rename_entries(study: Study, renames: Renames) -> None:
    for issue, sides in renames.sides.items():
        for old, new in sides.items():
            Side.objects.filter(issue__study=study, issue__key=issue, key=old).update(key=new)
    for old, new in renames.issues.items():
        study.issues.filter(key=old).update(key=new)
    for old, new in renames.prompts.items():
        study.prompts.filter(key=old).update(key=new)
    for old, new in renames.conditions.items():
        study.conditions.filter(name=old).update(name=new)


def _rename_stimuli(study: Study, renames: Renames) -> None:
    """Rename the keys that Evenhand made from a prompt and a condition. One that a file gave stays."""
    rows = list(study.stimuli.values_list("pk", "key", "prompt__key", "condition__name"))
    taken, changed = {key.casefold() for _, key, _, _ in rows}, []
    for pk, key, prompt, condition in rows:
        new = f"{renames.prompt(prompt)}:{renames.condition(condition)}"
        if key == f"{prompt}:{condition}" and new.casefold() not in taken:
            taken.add(new.casefold())
            changed.append(Stimulus(pk=pk, key=new))
    Stimulus.objects.bulk_update(changed, ["key"], batch_size=100)


def _renamed_params(
    params: dict[str, Any], issue: str, renames: Renames, sources: dict[str, str]
) -> dict[str, Any]:
    new = {**params, "prompt": renames.prompt(params["prompt"])}
    new["condition"] = renames.condition(params["condition"])
    if "side" in params:
        new["side"] = renames.side(issue, params["side"])
    if "order" in params:
        new["order"] = [renames.side(issue, side) for side in params["order"]]
    if "source" in params:
        new["source"] = sources.get(params["source"], params["source"])
    return new


def expected_responses(study: Study) -> list[Cell]:
    """List each prompt with each condition, unless that argues a side which the prompt's issue lacks.

    A response that was imported for such a pair counts all the same, so that it cannot hide a missing one.
    """
    spec = study.approval
    issues = {issue.key: issue for issue in spec.issues}
    stored = set(study.stimuli.values_list("prompt__key", "condition__name"))
    return [
        (prompt.key, condition.name)
        for prompt in spec.prompts
        for condition in spec.conditions
        if not condition.side
        or issues[prompt.issue].side_named(condition.side)
        or (prompt.key, condition.name) in stored
    ]
