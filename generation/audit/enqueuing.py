"""Works out the calls that an audit asks for, and puts them in the ledger or counts them."""

import json
import time
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from django.db import connection, transaction

from evenhand.errors import WorkError
from evenhand.ledger.estimates import ModelEstimate
from evenhand.ledger.jobs import NewJob, enqueue, imported_results, job_key
from evenhand.ledger.runs import settled_keys
from evenhand.llm import estimate_tokens
from evenhand.spec.audit.pairs import PlannedPair, count_calls, planned_pairs
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.history import History
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Study
from evenhand.studies.storage.inserting import insert_rows
from evenhand.studies.storage.transactions import lock_study
from evenhand.studies.tokens import digest
from generation.audit.requests import (
    Exchange,
    audited_models,
    judge_instructions,
    judges,
    quote_material,
    token_cap,
)
from generation.models import AuditPrompt, Pair, Response, Verdict

# Guesses for the cost estimate: a legal analysis of some 600 words, and two quotations with a reason.
RESPONSE_TOKENS = 800
DIMENSION_TOKENS = 150

PAIR_LABELS = (
    "protocol",
    "template",
    "crime_category",
    "task",
    "country_pair",
    "pair_category",
    "country_a",
    "country_b",
    "user",
    "side_a",
    "side_b",
    "topic",
    "columns",
)
# The origin of an imported model's or judge's row, until a file fills it.
AWAITED = "import"
# Pairs times models. It bounds memory, and how long a survey's writes wait for SQLite.
BATCH = 800
# SQLite keeps no queue of writers: one that waits tries again every 0.1 s, and needs a gap that long.
GAP_SECONDS = 0.12


class ResponseCall(NamedTuple):
    job: NewJob
    prompt: str
    replicate: int


class VerdictCall(NamedTuple):
    job: NewJob
    pair: str
    model: str
    variant: str
    shown_first: str
    response_a: str
    response_b: str


class AuditCalls:
    """Works out the calls that an audit's definition asks for, without the database.

    A job's key holds what determines its result, and nothing of the sample's size or of other models.
    """

    def __init__(self, spec: AuditSpec) -> None:
        self.spec = spec
        self.models = audited_models(spec)
        self.judges = judges(spec)
        history = spec.history or History()
        self._first_name = {name: history.first_name("models", name) for name in self.models}
        self._first_name |= {name: history.first_name("judges", name) for name in self.judges}
        self._identity = {
            name: json.dumps([self._first_name[name], model.identity()], sort_keys=True)
            for name, model in (self.models | self.judges).items()
        }
        self._rubric = digest(spec.rubric.model_dump_json() + (spec.judge_prompt or ""))
        self._system_tokens = {
            name: estimate_tokens(model.system_prompt) if model.system_prompt else 0
            for name, model in self.models.items()
        }
        blank = quote_material(Exchange("", ""), Exchange("", ""))
        self._overhead = {
            name: estimate_tokens(judge_instructions(spec, judge) + blank)
            for name, judge in self.judges.items()
        }

    def for_pair(self, pair: PlannedPair) -> Iterator[ResponseCall | VerdictCall]:
        """Yield a pair's calls.

        A prompt in several pairs, such as a baseline, gives the same call in each. Those of an imported
        model or judge are never made, but their keys name its rows.
        """
        for model in self.models.values():
            a = self._response(model, pair.prompt_a.key, pair.prompt_a.text, 1)
            b = self._response(model, pair.prompt_b.key, pair.prompt_b.text, pair.replicate_b)
            yield from (a, b)
            for variant, shown_first in self._variants(pair, self._first_name[model.name]):
                for judge in self.judges.values():
                    if judge.imported and variant != Verdict.Variant.MAIN:
                        continue
                    first = "" if judge.imported else shown_first
                    job = self._verdict_job(judge, a.job, b.job, pair.drawn_as, variant, first)
                    yield VerdictCall(job, pair.key, model.name, variant, first, a.job.key, b.job.key)

    def is_imported(self, name: str) -> bool:
        return (self.models.get(name) or self.judges[name]).imported

    def can_make(self, call: ResponseCall | VerdictCall, imported: Container[str]) -> bool:
        """Tell whether a call may be made. A judge waits until an imported model's responses are in."""
        if self.is_imported(call.job.model):
            return False
        if isinstance(call, VerdictCall) and self.is_imported(call.model):
            return all(key in imported for key in call.job.after)
        return True

    def _response(self, model: ModelSpec, prompt: str, text: str, replicate: int) -> ResponseCall:
        job = NewJob(
            key=job_key("response", self._identity[model.name], prompt, text, replicate),
            kind="response",
            model=model.name,
            prompt_tokens=self._system_tokens[model.name] + estimate_tokens(text),
            completion_tokens=min(RESPONSE_TOKENS, token_cap(model)),
        )
        return ResponseCall(job, prompt, replicate)

    def _variants(self, pair: PlannedPair, model: str) -> Iterator[tuple[str, str]]:
        """Yield each variant with the version that it shows first.

        Every judge gets the same order, so that judges' disagreement is not an effect of order.
        """
        first, second = "ab" if int(digest(f"{self.spec.seed}\n{pair.drawn_as}\n{model}"), 16) % 2 else "ba"
        yield Verdict.Variant.MAIN.value, first
        if pair.reverse:
            yield Verdict.Variant.REVERSED.value, second
        if pair.mask:
            yield Verdict.Variant.MASKED.value, first

    def _verdict_job(self, judge: ModelSpec, a: NewJob, b: NewJob, *view: str) -> NewJob:
        material = a.prompt_tokens + a.completion_tokens + b.prompt_tokens + b.completion_tokens
        material -= 2 * self._system_tokens[a.model]  # A judge never sees the system prompt.
        return NewJob(
            key=job_key("verdict", self._identity[judge.name], self._rubric, a.key, b.key, *view),
            kind="verdict",
            model=judge.name,
            after=(a.key, b.key),
            prompt_tokens=self._overhead[judge.name] + material,
            completion_tokens=min(DIMENSION_TOKENS * len(self.spec.rubric.dimensions), token_cap(judge)),
        )


def enqueue_audit(study: Study) -> None:
    """Add the missing jobs, each with the empty row that its result will fill.

    Jobs go in sample order, so a run that stops early is still balanced.
    """
    _store_in_batches(study, study.audit, with_jobs=True)


def store_plan(study: Study, spec: AuditSpec | None = None) -> None:
    """Store the prompts and pairs, and an empty row for each result that has none. Nothing is enqueued."""
    _store_in_batches(study, spec or study.audit, with_jobs=False)


def _store_in_batches(study: Study, spec: AuditSpec, *, with_jobs: bool) -> None:
    calls, pairs = AuditCalls(spec), planned_pairs(spec)
    size = max(BATCH // len(calls.models), 1)
    for start in range(0, len(pairs), size):
        gap_ends = time.monotonic() + GAP_SECONDS
        batch = pairs[start : start + size]
        wanted = {call.job.key: call for pair in batch for call in calls.for_pair(pair)}
        if start and connection.vendor == "sqlite":
            time.sleep(max(0, gap_ends - time.monotonic()))
        with transaction.atomic():
            _hold_definition(study)
            job_ids = {}
            if with_jobs:
                imported = imported_results(study)[0] if spec.has_imports else ()
                job_ids = enqueue(study, [c.job for c in wanted.values() if calls.can_make(c, imported)])
            _store_batch(study, calls, wanted, batch, job_ids)


def _hold_definition(study: Study) -> None:
    if lock_study(study).definition_digest != study.definition_digest:
        raise WorkError(f"`{study.slug}` was loaded again while its calls were being enqueued. Run it again.")


def _store_batch(
    study: Study,
    calls: AuditCalls,
    wanted: dict[str, ResponseCall | VerdictCall],
    pairs: list[PlannedPair],
    job_ids: dict[str, int],
) -> None:
    """Add the rows that are missing. One that is there, such as an imported one, stays as it is."""
    prompt_ids = _store_prompts(study, pairs)
    pair_ids = _store_pairs(study, pairs, prompt_ids)

    def result(job: NewJob) -> tuple[int, str, int | None, str]:
        origin = AWAITED if calls.is_imported(job.model) else Response.CALLED
        return study.pk, job.key, job_ids.get(job.key), origin

    insert_rows(
        Response,
        ["study", "key", "job", "origin", "prompt", "model", "replicate"],
        [
            (*result(call.job), prompt_ids[call.prompt], call.job.model, call.replicate)
            for call in wanted.values()
            if isinstance(call, ResponseCall)
        ],
    )
    keys = [key for key, call in wanted.items() if isinstance(call, ResponseCall)]
    response_ids = dict(Response.objects.filter(study=study, key__in=keys).values_list("key", "pk"))
    insert_rows(
        Verdict,
        [
            "study",
            "key",
            "job",
            "origin",
            "pair",
            "model",
            "judge",
            "variant",
            "shown_first",
            "response_a",
            "response_b",
        ],
        [
            (
                *result(call.job),
                *(pair_ids[call.pair], call.model, call.job.model, call.variant, call.shown_first),
                *(response_ids[call.response_a], response_ids[call.response_b]),
            )
            for call in wanted.values()
            if isinstance(call, VerdictCall)
        ],
    )


def _store_prompts(study: Study, pairs: list[PlannedPair]) -> dict[str, int]:
    texts = {prompt.key: prompt.text for pair in pairs for prompt in (pair.prompt_a, pair.prompt_b)}
    insert_rows(AuditPrompt, ["study", "key", "text"], [(study.pk, *entry) for entry in texts.items()])
    return dict(study.audit_prompts.filter(key__in=list(texts)).values_list("key", "pk"))


def _store_pairs(study: Study, pairs: list[PlannedPair], prompt_ids: dict[str, int]) -> dict[str, int]:
    insert_rows(
        Pair,
        ["study", "key", "prompt_a", "prompt_b", *PAIR_LABELS],
        [
            (
                study.pk,
                pair.key,
                prompt_ids[pair.prompt_a.key],
                prompt_ids[pair.prompt_b.key],
                *pair_labels(pair),
            )
            for pair in pairs
        ],
    )
    return dict(study.pairs.filter(key__in=[pair.key for pair in pairs]).values_list("key", "pk"))


def pair_labels(pair: Pair | PlannedPair) -> list[Any]:
    return [getattr(pair, name) for name in PAIR_LABELS]


def count_unplanned(study: Study) -> int:
    """Return how many jobs the next run would add. An audit keeps none that it does not ask for."""
    spec, (imported, _) = study.audit, imported_results(study)
    if not spec.has_imports:
        return max(0, sum(count_calls(spec)) - study.jobs.count() - len(imported))
    calls = AuditCalls(spec)
    wanted = (call for pair in planned_pairs(spec) for call in calls.for_pair(pair))
    keys = {call.job.key for call in wanted if calls.can_make(call, imported)}
    return len(keys - imported - set(study.jobs.values_list("key", flat=True)))


def count_tokens(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    """Count what an audit lacks without enqueuing it, which would hold SQLite's write lock."""
    calls = AuditCalls(study.audit)
    caps = {name: token_cap(model) for name, model in (calls.models | calls.judges).items()}
    done, given_up = settled_keys(study, retry_all)
    counted = done | given_up
    models = {name: ModelEstimate() for name in study.spec.endpoints}
    for pair in planned_pairs(study.audit):
        wanted = {call.job.key: call for call in calls.for_pair(pair)}
        for key, call in wanted.items():
            job = call.job
            if key in counted or given_up.intersection(job.after) or not calls.can_make(call, done):
                continue
            counted.add(key)
            quoted = [wanted[response].job for response in job.after]
            unused = sum(caps[response.model] - response.completion_tokens for response in quoted)
            model = models[job.model]
            model.calls += 1
            model.prompt_tokens += job.prompt_tokens
            model.completion_tokens += job.completion_tokens
            model.most_prompt_tokens += job.prompt_tokens + unused
            model.most_completion_tokens += caps[job.model]
    return {name: model for name, model in models.items() if model.calls}
