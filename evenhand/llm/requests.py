"""The body of a request, in the fields that each provider takes."""

import re
from dataclasses import dataclass
from typing import Any

from evenhand.llm.endpoints import Endpoint
from evenhand.llm.providers import LENGTH_KEYWORDS, PROVIDERS, ResponseFormat

OTHER_CAP_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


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
