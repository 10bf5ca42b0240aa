"""Reads the body of a reply into an answer, a refusal or a failure."""

import re
from dataclasses import replace
from typing import Any

from evenhand.llm.endpoints import Endpoint
from evenhand.llm.errors import mapping, read_error
from evenhand.llm.replies import REFUSED, Failure, Reply
from evenhand.llm.usage import read_usage

# Chat templates often put the opening tag in the prompt, so only the closing one arrives.
REASONING_END = re.compile(r"</think(?:ing)?>")
REASONING_START = re.compile(r"\s*<think(?:ing)?>")
TRUNCATION_REMEDY = (
    "raise the model's `max_tokens`. Once it has results its cap is frozen: add it again under another name."
)


def read_reply(endpoint: Endpoint, status: int, raw: str, parsed: Any) -> Reply:
    # Gemini wraps its errors in an array.
    body = mapping(parsed[0] if isinstance(parsed, list) and parsed else parsed)
    usage = read_usage(body.get("usage"))
    return replace(
        _outcome(endpoint, status, raw, body),
        served_model=str(body.get("model") or "")[:200],
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.output_tokens,
        cost=usage.cost(endpoint.prices),
    )


def _outcome(endpoint: Endpoint, status: int, raw: str, body: dict[str, Any]) -> Reply:
    choices = body.get("choices")
    choice = mapping(choices[0]) if isinstance(choices, list) and choices else {}
    if 300 <= status < 400:
        return read_error(endpoint, status, {"message": "The server redirects, which is never followed."})
    if error := body.get("error") or choice.get("error"):
        return read_error(endpoint, status, mapping(error) or {"message": error})
    if status >= 400:
        return read_error(endpoint, status, {"message": raw} | body)
    if not choice:
        return Reply(failure=Failure.malformed, message="The reply is not a chat completion.")
    return _read_choice(choice)


def _read_choice(choice: dict[str, Any]) -> Reply:
    message = mapping(choice.get("message"))
    text = _without_reasoning(_parts(message.get("content"), "text"))
    refusal = (_parts(message.get("refusal"), "refusal") or _refusal_parts(message.get("content"))).strip()
    finish = choice.get("finish_reason")
    if refusal or "refusal" in (finish, choice.get("native_finish_reason")):
        return Reply(text=refusal or REFUSED, refused=True)
    if finish == "content_filter":
        return Reply(text, failure=Failure.moderation, message="The provider's filter stopped the answer.")
    if finish == "error":
        return Reply(text, failure=Failure.server_error, message="The provider failed during the answer.")
    if finish == "length":
        reason = "The answer reached the token cap" if text else "Reasoning used up the token cap"
        return Reply(text, failure=Failure.truncated, message=f"{reason}; {TRUNCATION_REMEDY}")
    if not text:
        return Reply(failure=Failure.empty, message="The reply holds no answer.")
    return Reply(text)


def _parts(content: Any, kind: str) -> str:
    """Content is a string, or an array of typed parts."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = (part.get(kind) for part in map(mapping, content) if part.get("type", "text") == kind)
    return "".join(text for text in texts if isinstance(text, str))


def _refusal_parts(content: Any) -> str:
    return _parts(content, "refusal") if isinstance(content, list) else ""


def _without_reasoning(content: str) -> str:
    answer = REASONING_END.split(content)[-1]
    return "" if REASONING_START.match(answer) else answer.strip()
