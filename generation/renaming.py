"""Give an approval study's rows and jobs their new names. Each keeps its id, and so its evidence."""

from typing import Any

from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.briefs import briefs
from evenhand.spec.renames import Renames
from evenhand.studies.ledger.planning import rekey_jobs, rename_endpoints
from evenhand.studies.models import Job, Study
from generation.models import JudgeRating, Side, Stimulus
from generation.rating_plan import KIND as RATING
from generation.rating_plan import wanted_ratings
from generation.stimulus_plan import KIND, job_keys, stored_texts


def rename_rows(study: Study, old: ApprovalSpec, renamed: ApprovalSpec, renames: Renames) -> None:
    """Call with the study locked. A job's key holds names, so it gets the key that the new names give."""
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
    for job in study.jobs.filter(kind__in=[KIND, RATING]).only("study", "params"):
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
    """Only the keys that Evenhand made from a prompt and a condition. One that a file gave stays."""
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
