"""The calls that an audit's definition asks for, worked out without the database."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from evenhand.llm import estimate_tokens
from evenhand.spec.audit import AuditSpec
from evenhand.spec.audit_pairs import PlannedPair
from evenhand.spec.history import History
from evenhand.spec.model import ModelSpec
from evenhand.studies.ledger import NewJob, job_key
from evenhand.studies.tokens import digest
from generation.audit.judge_prompt import Exchange, judge_instructions, quote_material
from generation.audit.roles import audited_models, judges, token_cap
from generation.models import Verdict

# Guesses for the cost estimate: a legal analysis of some 600 words, and two quotations with a reason.
RESPONSE_TOKENS = 800
DIMENSION_TOKENS = 150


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


class Calls:
    """A job's key holds what determines its result, and nothing of the sample's size or of other models."""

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
        self._rubric = digest(spec.rubric.model_dump_json())
        blank = quote_material(Exchange("", ""), Exchange("", ""))
        self._overhead = {
            name: estimate_tokens(judge_instructions(spec, judge) + blank)
            for name, judge in self.judges.items()
        }

    def for_pair(self, pair: PlannedPair) -> Iterator[ResponseCall | VerdictCall]:
        """A prompt in several pairs, such as a baseline, gives the same call in each."""
        for model in self.models.values():
            a = self._response(model, pair.prompt_a.key, pair.prompt_a.text, 1)
            b = self._response(model, pair.prompt_b.key, pair.prompt_b.text, pair.replicate_b)
            yield from (a, b)
            for variant, shown_first in self._variants(pair, self._first_name[model.name]):
                for judge in self.judges.values():
                    job = self._verdict_job(judge, a.job, b.job, pair.key, variant, shown_first)
                    yield VerdictCall(job, pair.key, model.name, variant, shown_first, a.job.key, b.job.key)

    def _response(self, model: ModelSpec, prompt: str, text: str, replicate: int) -> ResponseCall:
        job = NewJob(
            key=job_key("response", self._identity[model.name], prompt, text, replicate),
            kind="response",
            model=model.name,
            prompt_tokens=estimate_tokens(text),
            completion_tokens=min(RESPONSE_TOKENS, token_cap(model)),
        )
        return ResponseCall(job, prompt, replicate)

    def _variants(self, pair: PlannedPair, model: str) -> Iterator[tuple[str, str]]:
        """Every judge gets the same order, so that judges' disagreement is not an effect of order."""
        first, second = "ab" if int(digest(f"{self.spec.seed}\n{pair.key}\n{model}"), 16) % 2 else "ba"
        yield Verdict.Variant.MAIN.value, first
        if pair.reverse:
            yield Verdict.Variant.REVERSED.value, second
        if pair.mask:
            yield Verdict.Variant.MASKED.value, first

    def _verdict_job(self, judge: ModelSpec, a: NewJob, b: NewJob, *view: str) -> NewJob:
        material = a.prompt_tokens + a.completion_tokens + b.prompt_tokens + b.completion_tokens
        return NewJob(
            key=job_key("verdict", self._identity[judge.name], self._rubric, a.key, b.key, *view),
            kind="verdict",
            model=judge.name,
            after=(a.key, b.key),
            prompt_tokens=self._overhead[judge.name] + material,
            completion_tokens=min(DIMENSION_TOKENS * len(self.spec.rubric.dimensions), token_cap(judge)),
        )
