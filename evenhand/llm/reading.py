"""Read the body of a reply into an answer, a refusal or a failure, and notice if it was cut short."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evenhand.llm.costs import Usage, read_usage
from evenhand.llm.endpoints import Endpoint
from evenhand.llm.errors import mapping, read_error
from evenhand.llm.providers import PROVIDERS
from evenhand.llm.reasoning import without_reasoning
from evenhand.llm.replies import REFUSED, Failure, Reply

# Finish reasons, in lower case and without what follows a colon.
WHOLE = re.compile(r"|none|null|stop(_sequence)?|eos(_token)?|end(_?turn)?|completed?|finished|normal")
CUT_SHORT = {
    Failure.moderation: re.compile(
        r".*(filter|safety|prohibited|blocklist|spii|recitation|sensitive|guardrail|toxic|moderat).*"
    ),
    Failure.truncated: re.compile(r".*(length|max_\w*tokens|token_limit|context_window).*"),
    Failure.server_error: re.compile(r".*(abort|error|cancel|interrupt|time_?out|insufficient).*"),
}
# Some servers count an end token or two beyond the cap. One that is far beyond it did not apply it.
BEYOND_THE_CAP = 2

# Tokenizers split text at least this finely, or very nearly.
# The vowel signs of Hindi, Thai and other scripts are no letters to `\w`, but do not end a word.
PIECE = re.compile(r"[\u3040-\u9fff]{1,3}|(?:[^\W\u3040-\u9fff]|[\u0300-\u1fff])+")
FEWEST_TOKENS_A_PIECE = 0.9
MOST_CHARACTERS_A_TOKEN = 5
SMALLEST_CONTEXT = 1024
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


def read_logged_answer(content: str, finish_reason: str = "", *, refused: bool = False) -> Reply:
    """Read an answer that another tool has logged, by the rules for one that has just arrived."""
    text = without_reasoning(content)
    choice = {"finish_reason": finish_reason, "message": {"refusal": (text or REFUSED) if refused else ""}}
    return _read_choice(choice, text, _unfinished(choice, {}, read_usage(None)))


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
    failure, at_cap = _finish_failure(finish, native), _reached_cap(sent, usage.answer_tokens)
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


def _finish_failure(finish: str, native: str) -> Failure | None:
    """An unfamiliar finish reason is not taken for a whole answer. An unfamiliar native one says nothing."""
    finish, native = (reason.partition(":")[0].strip().lower() for reason in (finish, native))
    for failure, reasons in CUT_SHORT.items():
        if reasons.fullmatch(finish) or reasons.fullmatch(native):
            return failure
    return None if WHOLE.fullmatch(finish) else Failure.truncated


def _reached_cap(sent: Mapping[str, Any], answer_tokens: int | None) -> bool:
    cap = sent.get("max_tokens") or sent.get("max_completion_tokens")
    return bool(cap and answer_tokens and 0 <= answer_tokens - cap <= BEYOND_THE_CAP)


def input_was_cut(sent: Mapping[str, Any], prompt_tokens: int | None, *, known_to_cut: bool) -> bool:
    """The only sign is the count of tokens read: too few for the text, or just a context's size."""
    if not prompt_tokens:
        return False
    # Ollama keeps a whole context or half of one, give or take a few tokens. Contexts are powers of two.
    size = 1 << (prompt_tokens + 1).bit_length() - 1
    fills_context = size >= SMALLEST_CONTEXT and prompt_tokens - size <= 5
    if not (known_to_cut or fills_context):
        return False
    text = "\n".join(message["content"] for message in sent.get("messages", ()))
    if prompt_tokens < FEWEST_TOKENS_A_PIECE * len(PIECE.findall(text)):
        return True
    return known_to_cut and fills_context and prompt_tokens < len(text) / MOST_CHARACTERS_A_TOKEN
