"""A small request that shows what an endpoint accepts, and what to try next when it is rejected."""

import re
from dataclasses import replace

from evenhand.llm.endpoints import Accepted, Endpoint
from evenhand.llm.errors import FORMAT
from evenhand.llm.replies import Failure, Reply
from evenhand.llm.requests import ChatRequest, cap_field, response_format

QUESTION = 'This is a test of the connection. Reply with the JSON object {"word": "ready", "number": 1}.'
TOKENS = 64
# It has every keyword that a judge's schema has.
SCHEMA = {
    "type": "object",
    "properties": {
        "word": {"type": "string", "maxLength": 20},
        "number": {"type": "integer", "enum": [0, 1]},
    },
    "required": ["word", "number"],
    "additionalProperties": False,
}
UNKNOWN_FIELD = re.compile(
    r"unrecogni[sz]ed|unknown|unexpected|extra|not (\w+ )?(support|permitt|allow|enabl)|unsupported", re.I
)
BAD_VALUE = re.compile(r"unsupported value|supported values", re.I)


def probe_request(temperature: float | None, *, judge: bool) -> ChatRequest:
    return ChatRequest(
        [{"role": "user", "content": QUESTION}], temperature, TOKENS, SCHEMA if judge else None
    )


def next_to_try(endpoint: Endpoint, reply: Reply) -> Accepted | None:
    """A form of request that asks less, if the reply may have been a rejection of this one's form."""
    accepted, said = endpoint.accepted, reply.said
    if reply.failure not in (Failure.rejected, Failure.bad_setting, Failure.not_found):
        return None
    if UNKNOWN_FIELD.search(said) and not BAD_VALUE.search(said):
        switches = {"chat_template_kwargs", "reasoning_effort"} & reply.request.keys()
        if any(switch in said for switch in switches):
            return replace(accepted, reasoning_switch=False)
        if cap_field(endpoint) in said and accepted.cap_field:
            return replace(accepted, cap_field=False)
    # With a pinned upstream, OpenRouter answers 404 to a field that the upstream lacks.
    unexplained = reply.failure == Failure.rejected or (
        endpoint.upstream and reply.failure == Failure.not_found
    )
    if "response_format" not in reply.request or not (unexplained or FORMAT.search(said)):
        return None
    if response_format(endpoint) == "json_object":
        return replace(accepted, response_format="none")
    if "maxLength" in said and accepted.length_keywords:
        return replace(accepted, length_keywords=False)
    return replace(accepted, response_format="json_object")


def probe_problem(endpoint: Endpoint, reply: Reply) -> str:
    """Why the endpoint cannot serve the study as it is defined, or "" if nothing shows that."""
    if reply.failure and reply.failure.pauses:
        return reply.message
    if reply.reasoned and not endpoint.accepted.reasoning_switch:
        return (
            f"{endpoint.model} reasons, and its server rejects the field that turns reasoning off. "
            "Name the model's `provider`, or give it `reasoning: default`."
        )
    return ""
