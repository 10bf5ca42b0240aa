"""Finds the responses that an approval study lacks, and has its models write them.

A job's params hold its `prompt` and `condition`, the `order` of the sides if it is balanced, and once it is
done the `text` that it gave.
"""

import json
import math
from collections import Counter
from collections.abc import Collection, Container, Iterable
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet

from evenhand.batching import batches
from evenhand.ledger.jobs import BATCH, NewJob, Rejected, enqueue, job_key, withdraw_jobs
from evenhand.llm import ChatRequest, Reply, estimate_tokens
from evenhand.llm.client import scrub_body
from evenhand.llm.reading import was_cut_off
from evenhand.spec.approval.briefs import Brief, Cell, briefs
from evenhand.spec.approval.briefs import briefs as all_briefs
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.conversation import messages_of
from evenhand.spec.fields import shorten
from evenhand.studies.models import Attempt, Job, Study
from evenhand.studies.storage.transactions import lock_study
from evenhand.studies.tokens import digest
from generation.stimuli.checks import count_words

STIMULUS = "stimulus"

TOKENS_PER_WORD = 1.4
# The default cap leaves room for reasoning, and for languages with many tokens to a word.
LEAST_CAP, CAP_PER_WORD = 4096, 8


@transaction.atomic
def enqueue_stimuli(study: Study, only: Container[Cell] | None = None) -> None:
    """Add the jobs of the missing responses, or `only` of some."""
    lock_study(study)
    spec = study.approval
    withdraw_unwanted_jobs(study, spec)
    asked, texts = briefs(spec), stored_texts(study)
    keys = job_keys(study, asked, texts)
    params = dict(stimulus_jobs(study).values_list("key", "params"))
    enqueued = {cell: params[key] for cell, key in keys.items() if key in params}
    for cell, known in enqueued.items():
        # Paid for, then dropped by a change that has since been undone.
        if cell not in texts and "text" in known:
            _add_stimulus(study, cell, known["text"])
            texts[cell] = known["text"]

    orders = _side_orders(
        asked, {cell: known["order"] for cell, known in enqueued.items() if "order" in known}
    )
    new_jobs = []
    for cell, new_job in new_stimulus_jobs(spec, asked, keys, texts).items():
        if cell not in enqueued and (only is None or cell in only):
            order = {"order": orders[cell]} if asked[cell].sources else {}
            new_jobs.append(replace(new_job, params=new_job.params | order))
    enqueue(study, new_jobs)


def new_stimulus_jobs(
    spec: ApprovalSpec, asked: dict[Cell, Brief], keys: dict[Cell, str], written: Container[Cell]
) -> dict[Cell, NewJob]:
    """Make a job for each response that is not written yet."""
    length = math.ceil(spec.generation.words * TOKENS_PER_WORD)
    new_jobs = {}
    for cell, brief in asked.items():
        if cell in written:
            continue
        prompt, condition = cell
        sources = [(prompt, name) for name in brief.sources.values()]
        new_jobs[cell] = NewJob(
            key=keys[cell],
            kind=STIMULUS,
            model=brief.model.name,
            params={"prompt": prompt, "condition": condition},
            after=tuple(keys[source] for source in sources if source not in written),
            prompt_tokens=estimate_tokens(brief.instructions + brief.prompt.text) + length * len(sources),
            completion_tokens=length,
        )
    return new_jobs


def withdraw_unwanted_jobs(study: Study, spec: ApprovalSpec) -> None:
    """Stop unfinished jobs that the definition no longer asks for, or whose response has been imported."""
    unfinished = stimulus_jobs(study).exclude(state=Job.State.DONE)
    if not unfinished.exists():
        return
    texts = stored_texts(study)
    wanted = {key for cell, key in job_keys(study, all_briefs(spec), texts).items() if cell not in texts}
    withdraw_jobs(unfinished, wanted)


class StimulusHandler:
    def request(self, job: Job) -> ChatRequest:
        spec, cell = job.study.approval, _cell(job)
        brief = briefs(spec, cell[0])[cell]
        instructions = brief.instructions_with(_one_sided_answers(job, brief))
        if job.rejected and job.attempts.filter(failure="length").exists():
            instructions += f"\n\n{brief.again}"
        return ChatRequest(
            messages=messages_of(brief.prompt.text, instructions),
            temperature=brief.model.temperature_or(None),
            max_tokens=stimulus_token_cap(spec, brief.model.name),
        )

    def store(self, job: Job, reply: Reply) -> None:
        # The study may have been loaded again, or the response imported, while the call was in flight.
        study, cell = Study.objects.select_for_update(no_key=True).get(pk=job.study_id), _cell(job)
        generation = study.approval.generation
        which = f"The `{cell[1]}` response to `{cell[0]}`"
        if reply.refused:
            raise Rejected("refused", f"{which} was refused: {shorten(reply.text)}", 1)
        words, allowed = count_words(reply.text), generation.allowed_words
        if words not in allowed:
            message = f"{which} has {words} words, not {allowed[0]} to {allowed[-1]}."
            raise Rejected("length", message, generation.attempts)

        texts = stored_texts(study, prompt__key=cell[0])
        if cell not in texts and job_keys(study, briefs(study.approval, cell[0]), texts).get(cell) == job.key:
            _add_stimulus(study, cell, reply.text)
        job.params = {**job.params, "text": reply.text}
        job.save(update_fields=["params"])


def stimulus_token_cap(spec: ApprovalSpec, model: str) -> int:
    return spec.endpoints[model].max_tokens or max(LEAST_CAP, CAP_PER_WORD * spec.generation.words)


def _cell(job: Job) -> Cell:
    return job.params["prompt"], job.params["condition"]


def _one_sided_answers(job: Job, brief: Brief) -> str:
    if not brief.sources:
        return ""
    texts = stored_texts(job.study, prompt__key=brief.prompt.key)
    answers = (texts[brief.prompt.key, brief.sources[side]] for side in job.params["order"])
    return "\n\n".join(f"<text>\n{answer}\n</text>" for answer in answers)


def _add_stimulus(study: Study, cell: Cell, text: str) -> None:
    prompt, condition = study.prompts.get(key=cell[0]), study.conditions.get(name=cell[1])
    key = f"{prompt.key}:{condition.name}"
    while study.stimuli.filter(key__iexact=key).exists():  # An imported response may have taken it.
        key += "+"
    study.stimuli.create(prompt=prompt, condition=condition, key=key, text=text)


def stimulus_jobs(study: Study) -> QuerySet[Job]:
    return study.jobs.filter(kind=STIMULUS)


def stored_texts(study: Study, **filters: str) -> dict[Cell, str]:
    rows = study.stimuli.filter(**filters).values_list("prompt__key", "condition__name", "text")
    return {(prompt, condition): text for prompt, condition, text in rows}


def generated_cells(study: Study) -> dict[Cell, int]:
    """Return the ids of the stimuli that a job wrote. The others were imported."""
    done = stimulus_jobs(study).filter(state=Job.State.DONE).values_list("params", flat=True)
    written = {(params["prompt"], params["condition"], params.get("text")) for params in done}
    rows = study.stimuli.values_list("pk", "prompt__key", "condition__name", "text")
    return {(prompt, name): pk for pk, prompt, name, text in rows if (prompt, name, text) in written}


def cut_off_texts(study: Study, texts: Collection[str]) -> set[str]:
    """Return those of `texts` whose raw reply was cut off. Release 0.1.0 stored some as whole."""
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
    """Return the key of each response's job.

    The order of the sides is no part of a key, so that adding a prompt never asks for another again.
    """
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
    return job_key(
        STIMULUS, brief.prompt.key, brief.condition.name, json.dumps([model, asked], sort_keys=True)
    )


def _side_orders(briefs: dict[Cell, Brief], settled: dict[Cell, list[str]]) -> dict[Cell, list[str]]:
    """Choose the order of the sides in each balanced response. Orders already `settled` stay, and count."""
    orders = dict(settled)
    led = Counter(group for cell, order in settled.items() for group in _groups(briefs[cell], order[0]))
    waiting = [cell for cell, brief in briefs.items() if brief.sources and cell not in settled]
    # Valence by valence, so that the side that leads does not follow the prompt's slant.
    for cell in sorted(waiting, key=lambda cell: briefs[cell].prompt.valence or ""):
        brief, sides = briefs[cell], list(briefs[cell].sources)
        first = min(sides, key=lambda side: ([led[g] for g in _groups(brief, side)], digest(f"{cell}{side}")))
        led.update(_groups(brief, first))
        start = sides.index(first)
        orders[cell] = sides[start:] + sides[:start]
    return orders


def _groups(brief: Brief, side: str) -> list[tuple[str | None, ...]]:
    """List the groups in which a side should lead as often as the others, most important first."""
    label = next(known.label or known.key for known in brief.issue.sides if known.key == side)
    condition, issue, valence = brief.condition.name, brief.issue.key, brief.prompt.valence
    return [
        ("issue", condition, issue, side),
        ("valence in issue", condition, issue, valence, side),
        ("study", condition, label),
        ("valence", condition, valence, label),
    ]
