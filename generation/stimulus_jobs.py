"""Generate the responses of an approval study through the job ledger."""

import math
from collections.abc import Container
from dataclasses import replace

from django.db import transaction

from evenhand.llm import ChatRequest, Reply, estimate_tokens
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.briefs import Brief, Cell, briefs
from evenhand.spec.fields import shorten
from evenhand.studies.ledger import NewJob, Rejected, enqueue, rejections
from evenhand.studies.locks import lock_study
from evenhand.studies.models import Job, Study
from generation.side_order import side_orders
from generation.stimulus_plan import KIND, job_keys, stimulus_jobs, stored_texts, withdraw_unwanted_jobs
from generation.words import count_words

TOKENS_PER_WORD = 1.4
# The default cap leaves room for reasoning, and for languages with many tokens to a word.
LEAST_CAP, CAP_PER_WORD = 4096, 8


@transaction.atomic
def enqueue_stimuli(study: Study, only: Container[Cell] | None = None) -> None:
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

    orders = side_orders(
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
    """A job for each response that is not written yet."""
    length = math.ceil(spec.generation.words * TOKENS_PER_WORD)
    new_jobs = {}
    for cell, brief in asked.items():
        if cell in written:
            continue
        prompt, condition = cell
        sources = [(prompt, name) for name in brief.sources.values()]
        new_jobs[cell] = NewJob(
            key=keys[cell],
            kind=KIND,
            model=brief.model.name,
            params={"prompt": prompt, "condition": condition},
            after=tuple(keys[source] for source in sources if source not in written),
            prompt_tokens=estimate_tokens(brief.instructions + brief.prompt.text) + length * len(sources),
            completion_tokens=length,
        )
    return new_jobs


def stimulus_token_cap(spec: ApprovalSpec, model: str) -> int:
    return spec.endpoints[model].max_tokens or max(LEAST_CAP, CAP_PER_WORD * spec.generation.words)


class StimulusHandler:
    def request(self, job: Job) -> ChatRequest:
        spec, cell = job.study.approval, _cell(job)
        brief = briefs(spec, cell[0])[cell]
        instructions = brief.instructions_with(_one_sided_answers(job, brief))
        if rejections(job) and job.attempts.filter(failure="length").exists():
            instructions += f"\n\n{brief.again}"
        return ChatRequest(
            messages=[
                {"role": "system", "content": instructions},
                {"role": "user", "content": brief.prompt.text},
            ],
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
