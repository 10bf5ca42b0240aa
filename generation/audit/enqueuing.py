"""Works out the calls that an audit asks for, and puts them in the ledger or counts them."""

import json
import time
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from django.db import connection, transaction

from evenhand.batching import batches
from evenhand.errors import WorkError
from evenhand.ledger.estimates import ModelEstimate
from evenhand.ledger.jobs import BATCH as KEYS_IN_A_QUERY
from evenhand.ledger.jobs import NewJob, enqueue, imported_results, joined_key, key_text
from evenhand.ledger.runs import settled_keys
from evenhand.llm import estimate_tokens
from evenhand.spec.audit.pairs import PlannedPair, PlannedPrompt, count_calls, planned_pairs
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.history import History
from evenhand.studies.models import Study
from evenhand.studies.storage.inserting import insert_keyed_rows, insert_rows, larger_cache
from evenhand.studies.storage.transactions import PAUSE_SECONDS, lock_study, others_commits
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
# Each commit rewrites most of the keys' indexes, so a batch is this many times larger while nobody else
# writes to SQLite. Whoever comes first then waits for about half a second.
QUIET_FACTOR = 8


class Question(NamedTuple):
    """A prompt as every model is asked it."""

    prompt: str
    replicate: int
    key_text: str
    tokens: int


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
        identity = {
            name: json.dumps([self._first_name[name], model.identity()], sort_keys=True)
            for name, model in (self.models | self.judges).items()
        }
        rubric = digest(spec.rubric.model_dump_json() + (spec.judge_prompt or ""))
        self._key_start = {name: key_text("response", identity[name]) for name in self.models}
        self._key_start |= {name: key_text("verdict", identity[name], rubric) for name in self.judges}
        self.imported = {name for name, model in (self.models | self.judges).items() if model.imported}
        verdict_tokens = DIMENSION_TOKENS * len(spec.rubric.dimensions)
        self._reply_tokens = {name: min(RESPONSE_TOKENS, token_cap(m)) for name, m in self.models.items()}
        self._reply_tokens |= {name: min(verdict_tokens, token_cap(j)) for name, j in self.judges.items()}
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
        first, second = _question(pair.prompt_a, 1), _question(pair.prompt_b, pair.replicate_b)
        views = {order: self._views(pair, order) for order in ("ab", "ba")}
        for model in self.models:
            a, b = self._response(model, first), self._response(model, second)
            yield a
            yield b
            for judge, variant, shown_first, view in views[self._order(pair, model)]:
                job = self._verdict_job(judge, a.job, b.job, view)
                yield VerdictCall(job, pair.key, model, variant, shown_first, a.job.key, b.job.key)

    def can_make(self, call: ResponseCall | VerdictCall, imported: Container[str]) -> bool:
        """Tell whether a call may be made. A judge waits until an imported model's responses are in."""
        if call.job.model in self.imported:
            return False
        if isinstance(call, VerdictCall) and call.model in self.imported:
            return all(key in imported for key in call.job.after)
        return True

    def _response(self, model: str, question: Question) -> ResponseCall:
        key = joined_key(self._key_start[model], question.key_text)
        tokens = self._system_tokens[model] + question.tokens
        job = NewJob(key, "response", model, {}, (), tokens, self._reply_tokens[model])
        return ResponseCall(job, question.prompt, question.replicate)

    def _order(self, pair: PlannedPair, model: str) -> str:
        """Every judge gets the same order, so that judges' disagreement is not an effect of order."""
        drawn = digest(f"{self.spec.seed}\n{pair.drawn_as}\n{self._first_name[model]}")
        return "ab" if int(drawn, 16) % 2 else "ba"

    def _views(self, pair: PlannedPair, order: str) -> list[tuple[str, str, str, str]]:
        """List each judge and variant, with the version that is shown first and the end of the job's key."""
        variants = {Verdict.Variant.MAIN.value: order[0]}
        if pair.reverse:
            variants[Verdict.Variant.REVERSED.value] = order[1]
        if pair.mask:
            variants[Verdict.Variant.MASKED.value] = order[0]
        views = [
            (judge.name, variant, "" if judge.imported else first)
            for variant, first in variants.items()
            for judge in self.judges.values()
            if not judge.imported or variant == Verdict.Variant.MAIN
        ]
        return [
            (judge, variant, first, key_text(pair.drawn_as, variant, first))
            for judge, variant, first in views
        ]

    def _verdict_job(self, judge: str, a: NewJob, b: NewJob, view: str) -> NewJob:
        material = a.prompt_tokens + a.completion_tokens + b.prompt_tokens + b.completion_tokens
        material -= 2 * self._system_tokens[a.model]  # A judge never sees the system prompt.
        key = joined_key(self._key_start[judge], f'"{a.key}", "{b.key}"', view)  # Digests need no escapes.
        tokens = self._overhead[judge] + material
        return NewJob(key, "verdict", judge, {}, (a.key, b.key), tokens, self._reply_tokens[judge])


def _question(prompt: PlannedPrompt, replicate: int) -> Question:
    written = key_text(prompt.key, prompt.text, replicate)
    return Question(prompt.key, replicate, written, estimate_tokens(prompt.text))


def enqueue_audit(study: Study) -> None:
    """Add the missing jobs, each with the empty row that its result will fill.

    Jobs go in sample order, so a run that stops early is still balanced.
    """
    _store_in_batches(study, study.audit, with_jobs=True)


def store_plan(study: Study, spec: AuditSpec | None = None) -> None:
    """Store the prompts and pairs, and an empty row for each result that has none. Nothing is enqueued."""
    _store_in_batches(study, spec or study.audit, with_jobs=False)


@larger_cache()
def _store_in_batches(study: Study, spec: AuditSpec, *, with_jobs: bool) -> None:
    calls, pairs = AuditCalls(spec), planned_pairs(spec)
    gap_ends = 0.0
    for batch in _batches(pairs, max(BATCH // len(calls.models), 1)):
        wanted = {call.job.key: call for pair in batch for call in calls.for_pair(pair)}
        if connection.vendor == "sqlite":  # Other writers need the gap.
            time.sleep(max(0, gap_ends - time.monotonic()))
        with transaction.atomic():
            _hold_definition(study)
            job_ids = {}
            if with_jobs:
                imported = imported_results(study)[0] if spec.has_imports else ()
                job_ids = enqueue(study, [c.job for c in wanted.values() if calls.can_make(c, imported)])
            _store_batch(study, calls, wanted, batch, job_ids)
        gap_ends = time.monotonic() + PAUSE_SECONDS
        del wanted, job_ids  # Before the next batch is built beside them.


def _batches(pairs: list[PlannedPair], smallest: int) -> Iterator[list[PlannedPair]]:
    if connection.vendor != "sqlite":
        yield from batches(pairs, smallest)
        return
    start, size = 0, smallest
    while start < len(pairs):
        before = others_commits()
        yield pairs[start : start + size]
        start += size
        size = QUIET_FACTOR * smallest if others_commits() == before else smallest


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
    study_id = study.pk
    origins = dict.fromkeys(calls.models | calls.judges, Response.CALLED)
    origins |= dict.fromkeys(calls.imported, AWAITED)

    def result(job: NewJob) -> tuple[int, str, int | None, str]:
        return study_id, job.key, job_ids.get(job.key), origins[job.model]

    response_ids = _store_keyed(
        Response,
        study,
        ["study", "key", "job", "origin", "prompt", "model", "replicate"],
        [
            (*result(call.job), prompt_ids[call.prompt], call.job.model, call.replicate)
            for call in wanted.values()
            if isinstance(call, ResponseCall)
        ],
    )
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
    return _store_keyed(AuditPrompt, study, ["study", "key", "text"], [(study.pk, *e) for e in texts.items()])


def _store_pairs(study: Study, pairs: list[PlannedPair], prompt_ids: dict[str, int]) -> dict[str, int]:
    return _store_keyed(
        Pair,
        study,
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


def _store_keyed(model: Any, study: Study, names: list[str], rows: Sequence[Sequence[Any]]) -> dict[str, int]:
    """Add the rows that are missing, and return the ids of them all by key."""
    ids, at = insert_keyed_rows(model, study.pk, names, rows), names.index("key")
    for keys in batches([row[at] for row in rows if row[at] not in ids], KEYS_IN_A_QUERY):
        ids.update(model.objects.filter(study=study, key__in=keys).values_list("key", "pk"))
    return ids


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
