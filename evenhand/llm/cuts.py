"""Tells whether a server cut an answer short, or cut the input before the model read it."""

import re
from collections.abc import Mapping
from typing import Any

from evenhand.llm.replies import Failure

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


def finish_failure(finish: str, native: str) -> Failure | None:
    """An unfamiliar finish reason is not taken for a whole answer. An unfamiliar native one says nothing."""
    finish, native = (reason.partition(":")[0].strip().lower() for reason in (finish, native))
    for failure, reasons in CUT_SHORT.items():
        if reasons.fullmatch(finish) or reasons.fullmatch(native):
            return failure
    return None if WHOLE.fullmatch(finish) else Failure.truncated


def reached_cap(sent: Mapping[str, Any], answer_tokens: int | None) -> bool:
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
