"""Reads the body of a reply into an answer, a refusal or a failure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evenhand.llm.cuts import finish_failure, input_was_cut, reached_cap
from evenhand.llm.endpoints import Endpoint
from evenhand.llm.errors import mapping, read_error
from evenhand.llm.providers import PROVIDERS
from evenhand.llm.reasoning import without_reasoning
from evenhand.llm.replies import REFUSED, Failure, Reply
from evenhand.llm.usage import Usage, read_usage

TRUNCATION_REMEDY = (
    "raise the model's `max_tokens`. Once it has results its cap is frozen: add it again under another name."
)
INPUT_CUT = (
    "The server read only {tokens:,} tokens of a longer input. Give the model a larger context "
    "(OLLAMA_CONTEXT_LENGTH for Ollama), and ask again for what failed."
)
CUTTING_SERVERS = [
    traits.fingerprint for traits in PROVIDERS.values() if traits.cuts_input and traits.fingerprint
]


def read_reply(endpoint: Endpoint, sent: Mapping[str, Any], status: int, raw: str, parsed: Any) -> Reply:
    # Gemini wraps its errors in an array.
    body = mapping(parsed[0] if isinstance(parsed, list) and parsed else parsed)
    usage = read_usage(body.get("usage"))
    return replace(
        _outcome(endpoint, sent, status, raw, body, usage),
        served_model=str(body.get("model") or "")[:200],
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.output_tokens,
        cost=usage.cost(endpoint.prices),
    )


def was_cut_off(sent: Mapping[str, Any], parsed: Any) -> bool:
    """Whether a stored reply ended before its answer did."""
    body = mapping(parsed)
    choice = _first_choice(body)
    return bool(choice) and _unfinished(choice, sent, read_usage(body.get("usage"))) is not None


def _first_choice(body: dict[str, Any]) -> dict[str, Any]:
    choices = body.get("choices")
    return mapping(choices[0]) if isinstance(choices, list) and choices else {}


def _outcome(
    endpoint: Endpoint, sent: Mapping[str, Any], status: int, raw: str, body: dict[str, Any], usage: Usage
) -> Reply:
    choice = _first_choice(body)
    if 300 <= status < 400:
        return read_error(
            endpoint, sent, status, {"message": "The server redirects, which is never followed."}
        )
    if error := body.get("error") or choice.get("error"):
        return read_error(endpoint, sent, status, mapping(error) or {"message": error})
    if status >= 400:
        return read_error(endpoint, sent, status, {"message": raw} | body)
    if not choice:
        return Reply(failure=Failure.malformed, message="The reply is not a chat completion.")
    known_to_cut = endpoint.traits.cuts_input or body.get("system_fingerprint") in CUTTING_SERVERS
    if input_was_cut(sent, usage.prompt_tokens, known_to_cut=known_to_cut):
        return Reply(failure=Failure.input_cut, message=INPUT_CUT.format(tokens=usage.prompt_tokens))
    message = mapping(choice.get("message"))
    content = _parts(message.get("content"), "text").strip()
    text = without_reasoning(content)
    details = mapping(mapping(body.get("usage")).get("completion_tokens_details"))
    signs = (
        text != content,
        message.get("reasoning"),
        message.get("reasoning_content"),
        details.get("reasoning_tokens"),
    )
    return replace(_read_choice(choice, text, _unfinished(choice, sent, usage)), reasoned=any(signs))


def _unfinished(choice: dict[str, Any], sent: Mapping[str, Any], usage: Usage) -> tuple[Failure, str] | None:
    """The failure, and the finish reason to name if it was not the token cap."""
    finish, native = (str(choice.get(name) or "") for name in ("finish_reason", "native_finish_reason"))
    failure, at_cap = finish_failure(finish, native), reached_cap(sent, usage.answer_tokens)
    if failure in (None, Failure.truncated) and (at_cap or finish == "length"):
        return Failure.truncated, ""
    return (failure, " ".join((native or finish).split())[:60]) if failure else None


def _read_choice(choice: dict[str, Any], text: str, unfinished: tuple[Failure, str] | None) -> Reply:
    message = mapping(choice.get("message"))
    refusal = (_parts(message.get("refusal"), "refusal") or _refusal_parts(message.get("content"))).strip()
    if refusal or "refusal" in (choice.get("finish_reason"), choice.get("native_finish_reason")):
        return Reply(text=refusal or REFUSED, refused=True)
    match unfinished:
        case None:
            return Reply(text) if text else Reply(failure=Failure.empty, message="The reply holds no answer.")
        case (Failure.moderation, _):
            said = "The provider's filter stopped the answer."
        case (Failure.server_error, reason):
            said = f"The provider failed during the answer ({reason})."
        case (_, ""):
            said = (
                f"{'The answer reached' if text else 'Reasoning used up'} the token cap; {TRUNCATION_REMEDY}"
            )
        case (_, reason):
            said = f"The answer may be cut off: its finish reason is `{reason}`."
    return Reply(text, failure=unfinished[0], message=said)


def _parts(content: Any, kind: str) -> str:
    """Content is a string, or an array of typed parts."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = (part.get(kind) for part in map(mapping, content) if part.get("type", "text") == kind)
    return "".join(text for text in texts if isinstance(text, str))


def _refusal_parts(content: Any) -> str:
    return _parts(content, "refusal") if isinstance(content, list) else ""
