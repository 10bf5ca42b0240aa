"""What a server's error means, and when to ask again."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from evenhand.llm.endpoints import Endpoint
from evenhand.llm.replies import REFUSED, Failure, Reply

LONGEST_MESSAGE = 400
LONGEST_WAIT = 3600.0
BY_STATUS = {
    401: Failure.bad_key,
    402: Failure.no_credit,
    404: Failure.not_found,
    405: Failure.not_found,
    408: Failure.timeout,
    409: Failure.server_error,
    429: Failure.rate_limit,
}
# The status alone does not tell these apart: a moderation block comes as a 400, a 403 or a 502.
BY_CODE = {
    Failure.moderation: re.compile(
        r"content_?(policy|filter)\w*|moderation(_blocked)?|data_?inspection_?failed"
        r"|responsibleaipolicyviolation|prohibited_content|safety|sensitive_?content\w*"
    ),
    Failure.no_credit: re.compile(r"insufficient_(quota|balance)|billing_\w+|arrearage|budget_exceeded"),
    Failure.region: re.compile(r"region_restricted|unsupported_country\w*"),
}
BY_WORDING = {
    Failure.moderation: re.compile(
        r"(inappropriate|unsafe|sensitive|prohibited)[ _]content|content exists risk|considered high risk"
        r"|content (management|filtering|moderation) policy|was flagged"
        r"|violat\w+ (our |the )?(usage|content) (polic|guideline)|data_?inspection_?failed",
        re.I,
    ),
    Failure.no_credit: re.compile(
        r"credit balance is too low|insufficient (balance|credit|funds)|key limit exceeded|api usage limit"
        r"|(spend(ing)?|billing|credit) (hard )?(limit|cap)|budget (has been |limit )?exceeded",
        re.I,
    ),
    Failure.region: re.compile(
        r"(available|supported|allowed) (in|from) (your|this|unsupported) (region|countr|location)"
        r"|(location|region|territory) (is )?not supported|unsupported (countr|region)",
        re.I,
    ),
}
# Some providers answer 400 to what others give a status of its own.
REJECTIONS = {
    Failure.bad_key: re.compile(r"api key (not valid|expired)|(incorrect|invalid|a valid) api key", re.I),
    Failure.not_found: re.compile(r"not a valid model", re.I),
}
REASONING = re.compile(r"reasoning|thinking", re.I)
FORMAT = re.compile(r"response_format|json[_ ](schema|object|mode)|structured output|maxLength", re.I)
# What an error names, if it was sent, and what to do about it.
SETTINGS = [
    ("chat_template_kwargs", re.compile("chat_template_kwargs"), "Name the model's `provider`."),
    ("temperature", re.compile("temperature", re.I), "Give the model `temperature: default`."),
    ("max_tokens", re.compile("max_completion_tokens' instead"), "Name the model's `provider`."),
    (
        "response_format",
        FORMAT,
        "Start the run again, so that Evenhand checks which reply format the server accepts.",
    ),
]
# OpenAI may answer 400 when reasoning uses up the token cap.
CAP_USED_UP = re.compile(r"output limit was reached", re.I)
LINK = re.compile(r"https?://\S+")
QUOTED_CODE = re.compile(r"""(?:type|code)\\*["']: ?\\*["'](\w+)""")
DEEPEST_CAUSE = 4
DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def mapping(value: Any) -> dict[str, Any]:
    """Any part of a reply may be missing or of another type."""
    return value if isinstance(value, dict) else {}


def read_error(endpoint: Endpoint, sent: Mapping[str, Any], status: int, error: dict[str, Any]) -> Reply:
    codes, said = {code.lower() for code in _codes(error)}, _said(error)
    if "refusal" in codes:
        # The error's message is the provider's wording, and no judge should take it for the model's.
        return Reply(text=REFUSED, refused=True, message=said)
    if status < 300:
        status = _inner_status(error)
    words = LINK.sub("", said)
    # An invalid prompt is the fault of one job, whatever its message mentions.
    advice = "" if "invalid_prompt" in codes else _rejected_setting(endpoint, sent, status, words)
    if status == 403 and mapping(error.get("metadata")).get("reasons"):
        failure = Failure.moderation
    else:
        failure = _by_cause(codes, words) or _by_availability(_by_status(status, words, bool(advice)), error)
    remedy = advice if failure == Failure.bad_setting else _remedy(endpoint, failure)
    message = " ".join(filter(None, [f"HTTP {status}:", said or "no reason given.", remedy]))
    return Reply(failure=failure, message=message, said=words)


def read_logged_error(message: str) -> Reply:
    """Read an error that another tool has logged as text. It may quote the server's own."""
    codes = {code.lower() for code in QUOTED_CODE.findall(message)}
    if "refusal" in codes:
        return Reply(text=REFUSED, refused=True)
    is_block = _by_cause(codes, message) == Failure.moderation
    return Reply(failure=Failure.moderation if is_block else Failure.server_error)


def _codes(error: Any, depth: int = DEEPEST_CAUSE) -> Iterator[str]:
    """A router wraps the provider's own error, as an object or as JSON text."""
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
    error = mapping(error)
    yield from (error[name] for name in ("error_type", "type", "code") if isinstance(error.get(name), str))
    for name in ("metadata", "raw", "error", "innererror") if depth else ():
        yield from _codes(error.get(name), depth - 1)


def _by_cause(codes: set[str], words: str) -> Failure | None:
    coded = (failure for failure, known in BY_CODE.items() if any(map(known.fullmatch, codes)))
    worded = (failure for failure, wording in BY_WORDING.items() if wording.search(words))
    return next(coded, None) or next(worded, None)


def _rejected_setting(endpoint: Endpoint, sent: Mapping[str, Any], status: int, words: str) -> str:
    """The remedy, if the error is about a field that every request to the model has."""
    for name, wording, remedy in SETTINGS:
        # Some local servers answer 500 to a format that they do not know.
        statuses = (400, 422, 500, 501) if wording is FORMAT else (400, 422)
        if status in statuses and name in sent and wording.search(words):
            return remedy
    if (
        status in (400, 422)
        and sent.keys() & endpoint.traits.reasoning_off.keys()
        and REASONING.search(words)
    ):
        return f"Reasoning cannot be turned off for {endpoint.model}; give it `reasoning: default`."
    return ""


def _said(error: dict[str, Any]) -> str:
    parts = (error.get("message"), mapping(error.get("metadata")).get("raw"))
    return " ".join(" ".join(str(part) for part in parts if part).split())[:LONGEST_MESSAGE]


def _inner_status(error: dict[str, Any]) -> int:
    """An error inside a 200 carries its own status."""
    for name in ("code", "http_status"):
        if re.fullmatch(r"[45]\d\d", str(error.get(name))):
            return int(error[name])
    return 502


def _by_status(status: int, words: str, about_a_setting: bool) -> Failure:
    if status in BY_STATUS:
        return BY_STATUS[status]
    if status < 400:
        return Failure.not_found
    if about_a_setting:
        return Failure.bad_setting
    if status >= 500:
        return Failure.server_error
    if CAP_USED_UP.search(words):
        return Failure.truncated
    return next(
        (failure for failure, wording in REJECTIONS.items() if wording.search(words)), Failure.rejected
    )


def _by_availability(failure: Failure, error: dict[str, Any]) -> Failure:
    """OpenRouter may say outright whether a retry can help."""
    retryable = mapping(error.get("availability")).get("retryable")
    if retryable is True and not failure.passing:
        return Failure.server_error
    if retryable is False and failure.passing:
        return Failure.not_found
    return failure


def _remedy(endpoint: Endpoint, failure: Failure) -> str:
    match failure:
        case Failure.bad_key if endpoint.api_key_env:
            return f"Check the key in {endpoint.api_key_env}."
        case Failure.bad_key:
            return "No key was sent; name its variable in the model's `api_key_env`."
        case Failure.no_credit:
            return "Add credit to the account, or raise its spending limit."
        case Failure.region:
            return "The provider does not serve this model where the calls come from."
        case Failure.not_found if endpoint.upstream:
            return (
                "Check the model's `model` and `upstream`; one that never reasons needs `reasoning: default`."
            )
        case Failure.not_found:
            return "Check the model's `model` and `base_url`."
    return ""


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait."""
    waits = (
        _duration(headers.get("retry-after-ms", "") + "ms"),
        _duration(headers.get("retry-after", "") + "s"),
        _until(headers.get("retry-after", "")),
        *(
            _duration(headers.get(f"x-ratelimit-reset-{limit}", ""))
            for limit in ("tokens", "requests")
            if headers.get(f"x-ratelimit-remaining-{limit}") == "0"
        ),
    )
    return next((min(wait, LONGEST_WAIT) for wait in waits if wait is not None), None)


def _duration(text: str) -> float | None:
    if not text or DURATION.sub("", text):
        return None
    return sum(float(number) * SECONDS[unit] for number, unit in DURATION.findall(text))


def _until(date: str) -> float | None:
    try:
        moment = parsedate_tz(date)
        return max(0.0, mktime_tz(moment) - time.time()) if moment else None
    except (ValueError, OverflowError):
        return None
