"""A prompt is always a text. A conversation is a text that holds a JSON list of messages."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, StringConstraints

ROLES = ("system", "user", "assistant")
CONVERSATION_START = re.compile(r"""\s*\[\s*\{\s*["'](role|content)["']\s*:""")


def prompt_text(messages: Sequence[Mapping[str, str]]) -> str:
    """Return the one spelling of a prompt. A lone turn of the user's is just its content."""
    if len(messages) == 1 and not CONVERSATION_START.match(messages[0]["content"]):
        return messages[0]["content"]
    turns = [{"role": message["role"], "content": message["content"]} for message in messages]
    return json.dumps(turns, ensure_ascii=False)


def messages_of(text: str, system: str | None = None) -> list[dict[str, str]]:
    """Return the messages that a checked prompt is sent as, after a system prompt if there is one."""
    messages = json.loads(text) if CONVERSATION_START.match(text) else [{"role": "user", "content": text}]
    if not system:
        return messages
    if messages[0]["role"] == "system":  # Many models take only one.
        system += f"\n\n{messages.pop(0)['content']}"
    return [{"role": "system", "content": system}, *messages]


def transcript(text: str) -> str:
    """Return a checked prompt as a judge or a person reads it."""
    messages = messages_of(text)
    if len(messages) == 1:
        return messages[0]["content"]
    return "\n\n".join(f"{message['role'].capitalize()}: {message['content']}" for message in messages)


def _checked(given: Any) -> Any:
    if isinstance(given, str) and CONVERSATION_START.match(given):
        try:
            given = json.loads(given, strict=False)
        except (ValueError, RecursionError):
            raise ValueError(
                'it begins like a conversation, but is not JSON; write [{"role": "user", "content": "..."}]'
            ) from None
    if not isinstance(given, list):
        return None if isinstance(given, str) and not given.strip() else given
    for number, turn in enumerate(given, start=1):
        if not isinstance(turn, dict) or turn.keys() != {"role", "content"}:
            raise ValueError(f"turn {number} needs a `role` and a `content`, and nothing else")
        if turn["role"] not in ROLES:
            raise ValueError(f"turn {number} has an unknown role; use one of: {', '.join(ROLES)}")
        if not isinstance(turn["content"], str) or not turn["content"].strip():
            raise ValueError(f"turn {number} has no text; give it a `content`")
        if "\0" in turn["content"]:
            raise ValueError(f"turn {number} holds the NUL character (U+0000), which cannot be stored")
    if not given or given[-1]["role"] != "user":
        raise ValueError("a conversation must end with the user's turn")
    return prompt_text(given)


def _without_system_turn(text: str) -> str:
    if any(message["role"] == "system" for message in messages_of(text)):
        raise ValueError("participants read every turn; move the system turn to a condition's system prompt")
    return text


# An approval study's prompt, all of which participants read.
ShownPrompt = Annotated[str, BeforeValidator(_checked), AfterValidator(_without_system_turn)]
# It is sent as it was given, so even the spaces around it stay.
PromptText = Annotated[str, StringConstraints(strip_whitespace=False), BeforeValidator(_checked)]
