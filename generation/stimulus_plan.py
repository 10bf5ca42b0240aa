"""Which responses an approval study still lacks, and the jobs that would write them.

A job's params hold its `prompt` and `condition`, the `order` of the sides if it is balanced, and once it
is done the `text` that it gave.
"""

import json
from collections.abc import Collection, Iterable

from django.db.models import QuerySet

from evenhand.batching import batches
from evenhand.llm.reading import was_cut_off
from evenhand.llm.scrubbing import scrub_body
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.briefs import Brief, Cell
from evenhand.spec.briefs import briefs as all_briefs
from evenhand.studies.ledger import job_key, withdraw_jobs
from evenhand.studies.ledger.planning import BATCH
from evenhand.studies.models import Attempt, Job, Study

KIND = "stimulus"


def stimulus_jobs(study: Study) -> QuerySet[Job]:
    return study.jobs.filter(kind=KIND)


def stored_texts(study: Study, **filters: str) -> dict[Cell, str]:
    rows = study.stimuli.filter(**filters).values_list("prompt__key", "condition__name", "text")
    return {(prompt, condition): text for prompt, condition, text in rows}


def generated_cells(study: Study) -> dict[Cell, int]:
    """The ids of the stimuli that a job wrote. The others were imported."""
    done = stimulus_jobs(study).filter(state=Job.State.DONE).values_list("params", flat=True)
    written = {(params["prompt"], params["condition"], params.get("text")) for params in done}
    rows = study.stimuli.values_list("pk", "prompt__key", "condition__name", "text")
    return {(prompt, name): pk for pk, prompt, name, text in rows if (prompt, name, text) in written}


def cut_off_texts(study: Study, texts: Collection[str]) -> set[str]:
    """Those of `texts` whose raw reply shows that they were cut off. Release 0.1.0 stored some as whole."""
    written = stimulus_jobs(study).filter(state=Job.State.DONE).values_list("pk", "params")
    jobs = {pk: params["text"] for pk, params in written if params.get("text") in texts}
    return {
        jobs[job]
        for batch in batches(jobs, BATCH)
        for job, sent, raw in Attempt.objects.filter(job__in=batch, failure="").values_list(
            "job", "request", "raw_reply"
        )
        if was_cut_off(sent, scrub_body(raw.encode(), "")[1])
    }


def job_keys(study: Study, briefs: dict[Cell, Brief], texts: dict[Cell, str]) -> dict[Cell, str]:
    """The order of the sides is no part of a key, so that adding a prompt never asks for another again."""
    keys = {cell: _key(brief, []) for cell, brief in briefs.items() if not brief.sources}
    jobs = stimulus_jobs(study).filter(key__in=keys.values()).values_list("key", "params")
    written = {key: params.get("text") for key, params in jobs}

    def origin(cell: Cell) -> str:
        """A generated source goes by its job, which is known before its text is."""
        is_imported = cell in texts and texts[cell] != written.get(keys[cell])
        return texts[cell] if is_imported else keys[cell]

    return keys | {
        cell: _key(brief, (origin((brief.prompt.key, name)) for name in brief.sources.values()))
        for cell, brief in briefs.items()
        if brief.sources
    }


def _key(brief: Brief, origins: Iterable[str]) -> str:
    model = [brief.model.name, brief.model.identity()]
    asked = [brief.prompt.text, brief.instructions, brief.again, brief.sources, *origins]
    return job_key(KIND, brief.prompt.key, brief.condition.name, json.dumps([model, asked], sort_keys=True))


def withdraw_unwanted_jobs(study: Study, spec: ApprovalSpec) -> None:
    """Stop unfinished jobs that the definition no longer asks for, or whose response has been imported."""
    unfinished = stimulus_jobs(study).exclude(state=Job.State.DONE)
    if not unfinished.exists():
        return
    texts = stored_texts(study)
    wanted = {key for cell, key in job_keys(study, all_briefs(spec), texts).items() if cell not in texts}
    withdraw_jobs(unfinished, wanted)
