"""Build a request in the fields that its provider takes, and find what to change if it is rejected."""

import re
from dataclasses import dataclass, replace
from typing import Any

from evenhand.llm.endpoints import Accepted, Endpoint
from evenhand.llm.errors import FORMAT
from evenhand.llm.providers import LENGTH_KEYWORDS, PROVIDERS, ResponseFormat
from evenhand.llm.replies import Failure, Reply

OTHER_CAP_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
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


@dataclass(frozen=True)
class ChatRequest:
    messages: list[dict[str, str]]
    temperature: float | None
    max_tokens: int
    schema: dict[str, Any] | None = None
    seed: int | None = None


def request_body(endpoint: Endpoint, request: ChatRequest) -> dict[str, Any]:
    traits = endpoint.traits
    body: dict[str, Any] = {"model": endpoint.model, "messages": request.messages}
    body[cap_field(endpoint)] = request.max_tokens
    # Reports quote the request, so it holds no temperature that is known not to be used.
    dropped = traits.drops_temperature and re.match(traits.drops_temperature, endpoint.model)
    if request.temperature is not None and not dropped:
        body["temperature"] = request.temperature
    # A pinned upstream is ruled out by any field that it lacks.
    if request.seed is not None and traits.takes_seed and not endpoint.upstream:
        body["seed"] = request.seed
    if request.schema is not None and (form := response_format(endpoint)) != "none":
        body["response_format"] = {"type": form}
        if form == "json_schema":
            schema = _without(request.schema, _rejected_keywords(endpoint))
            body["response_format"][form] = {"name": "answer", "strict": True, "schema": schema}
    if endpoint.reasoning == "off" and endpoint.accepted.reasoning_switch:
        body |= traits.reasoning_off
    body |= traits.extra_fields
    if endpoint.upstream:
        body["provider"] = {
            "order": [endpoint.upstream],
            "allow_fallbacks": False,
            "require_parameters": True,
        }
    return body


def cap_field(endpoint: Endpoint) -> str:
    usual = endpoint.traits.cap_field
    return usual if endpoint.accepted.cap_field else OTHER_CAP_FIELD[usual]


def response_format(endpoint: Endpoint) -> ResponseFormat:
    return endpoint.accepted.response_format or endpoint.traits.response_format


def _rejected_keywords(endpoint: Endpoint) -> frozenset[str]:
    """A router passes the schema on to the provider that a model's ID begins with."""
    maker = PROVIDERS.get(endpoint.model.partition("/")[0], endpoint.traits)
    rejected = endpoint.traits.rejected_keywords | maker.rejected_keywords
    return rejected if endpoint.accepted.length_keywords else rejected | LENGTH_KEYWORDS


def _without(schema: dict[str, Any], keywords: frozenset[str]) -> dict[str, Any]:
    kept = {keyword: value for keyword, value in schema.items() if keyword not in keywords}
    if "properties" in kept:
        kept["properties"] = {name: _without(part, keywords) for name, part in kept["properties"].items()}
    return kept


def request_headers(endpoint: Endpoint, key: str) -> dict[str, str]:
    headers = {"Content-Type": "application/json", **endpoint.traits.extra_headers}
    if key:
        headers["Authorization"] = f"Bearer {key}"
        if endpoint.traits.key_header:
            headers[endpoint.traits.key_header] = key
    return headers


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
