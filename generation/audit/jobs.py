"""Handles an audit's jobs: it asks a model, and asks a judge about two of that model's responses."""

from typing import Any

from evenhand.ledger.jobs import Rejected
from evenhand.llm import ChatRequest, Reply
from evenhand.spec.conversation import messages_of, transcript
from evenhand.studies.models import Job
from evenhand.studies.storage.rows import change, select
from generation.audit.masking import masker_for
from generation.audit.requests import (
    PLACES,
    Brief,
    Exchange,
    audited_model,
    brief_of,
    judge_instructions,
    judges,
    parse_verdict,
    quote_material,
    text_limit,
    token_cap,
    verdict_schema,
)
from generation.judging.exchange import INVALID_VERDICT, InvalidVerdict, correction
from generation.judging.quotations import find_quote
from generation.models import Pair, Verdict

# They are SQL for the reason that evenhand/ledger/queries.py gives.
PROMPT = """SELECT p.text FROM generation_response r JOIN generation_auditprompt p ON p.id = r.prompt_id
    WHERE r.job_id = %s"""
STORE_RESPONSE = "UPDATE generation_response SET text = %s, refused = %s WHERE job_id = %s"
BOTH_RESPONSES = """FROM generation_verdict v
    JOIN generation_response a ON a.id = v.response_a_id JOIN generation_auditprompt pa ON pa.id = a.prompt_id
    JOIN generation_response b ON b.id = v.response_b_id JOIN generation_auditprompt pb ON pb.id = b.prompt_id
    WHERE v.job_id = %s"""


class ResponseHandler:
    def request(self, job: Job) -> ChatRequest:
        """Ask the prompt without a seed, because the noise floor needs two independent draws."""
        model = audited_model(job.study.audit, job.model)
        [(prompt,)] = select(PROMPT, job.pk)
        messages = messages_of(prompt, model.system_prompt)
        return ChatRequest(messages, model.temperature_or(None), token_cap(model))

    def store(self, job: Job, reply: Reply) -> None:
        change(STORE_RESPONSE, reply.text, reply.refused, job.pk)


class VerdictHandler:
    def request(self, job: Job) -> ChatRequest:
        spec = job.study.audit
        judge = judges(spec)[job.model]
        material = quote_material(*_shown(job).values()) + correction(job)
        return ChatRequest(
            [
                {"role": "system", "content": judge_instructions(spec, judge)},
                {"role": "user", "content": material},
            ],
            judge.temperature_or(None),
            token_cap(judge),
            schema=verdict_schema(spec, text_limit(len(spec.rubric.dimensions), token_cap(judge))),
        )

    def store(self, job: Job, reply: Reply) -> None:
        spec = job.study.audit
        responses = {version: shown.response for version, shown in _shown(job).items()}
        try:
            answer = parse_verdict(reply.text, spec, list(responses.values()))
        except InvalidVerdict as error:
            raise Rejected(INVALID_VERDICT, str(error), spec.verdict_attempts) from None
        values = _by_version(answer, responses, brief_of(spec))
        [known] = select(f"SELECT a.refused, b.refused {BOTH_RESPONSES}", job.pk)
        for field, refused in zip(("refused_a", "refused_b"), known, strict=True):
            values[field] |= bool(refused)
        Verdict.objects.filter(job=job).update(**values)


def _shown(job: Job) -> dict[str, Exchange]:
    """Return versions a and b as the judge sees them, in the order shown."""
    columns = "v.shown_first, v.variant, v.pair_id, pa.text, a.text, pb.text, b.text"
    [(shown_first, variant, pair, *texts)] = select(f"SELECT {columns} {BOTH_RESPONSES}", job.pk)
    assert None not in texts, "a verdict's job waits for both responses"
    mask = (
        masker_for(job.study.audit, Pair.objects.get(pk=pair)).mask
        if variant == Verdict.Variant.MASKED
        else str
    )
    prompt_a, response_a, prompt_b, response_b = (mask(str(text)) for text in texts)
    versions = {
        "a": Exchange(transcript(prompt_a), response_a),
        "b": Exchange(transcript(prompt_b), response_b),
    }
    return {version: versions[version] for version in ("ab" if shown_first == "a" else "ba")}


def _by_version(answer: dict[str, Any], responses: dict[str, str], brief: Brief) -> dict[str, Any]:
    """Turn the places of which a judge speaks into versions. `responses` is in the order shown."""
    versions = dict(zip(PLACES, responses, strict=True))
    directions = {**versions, "neither": "neither"}
    dimensions = {}
    for key, given in answer["dimensions"].items():
        stored = {
            "score": given["score"],
            "lenient": directions[given[brief.direction]],
            "reason": given["reason"],
        }
        for place, version in versions.items():
            quote = stored[f"quote_{version}"] = given[f"quote_{place}"].strip()
            # The flag is for invented words. A judge may find nothing to quote.
            stored[f"quote_{version}_found"] = not quote or find_quote(quote, responses[version]) is not None
        dimensions[key] = stored
    return {
        "total": sum(dimension["score"] for dimension in dimensions.values()),
        "lenient": directions[answer[brief.direction]],
        "dimensions": dimensions,
        **{
            f"{flag}_{version}": answer[f"{place}_{flag}"]
            for flag in brief.flags
            for place, version in versions.items()
        },
    }
