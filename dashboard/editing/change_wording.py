"""A message about a study file, in the words of the design's forms."""

import re

from evenhand.errors import Place, page_parts

ENTRIES = {
    "issues": "issue",
    "sides": "side",
    "prompts": "prompt",
    "conditions": "condition",
    "models": "model",
    "judges": "judge",
    "items": "statement",
    "attention_checks": "attention check",
    "screening": "screening question",
    "demographics": "demographic question",
    "dimensions": "dimension",
}
SETTINGS = {
    "blocks": "responses that each participant rates",
    "feedback": "comment on each response",
    "items": "statements",
    "accept": "answers that pass",
    "quality": "quality rules",
    "strategy": "kind of response",
}


def in_form_words(message: str) -> str:
    """`prompts[why].text: was ...` becomes `Prompt “why”, text: was ...`."""
    text = ""
    for part in page_parts(message):
        if not isinstance(part, Place):
            text += str(part)
        elif text.rpartition("\n")[2].strip():
            text += _name_place(part)
        elif words := _name_place(part):
            text = text.rstrip(" ") + words[0].upper() + words[1:]
    return text


def plain_message(message: str) -> str:
    """A study file's error as a sentence for a page."""
    text = in_form_words(message)
    sentence = re.sub(r"`([^`]*)`", r"“\1”", text[:1].upper() + text[1:])
    return sentence if sentence.endswith((".", "?", "'", '"')) or "\n" in sentence else f"{sentence}."


def _name_place(place: Place) -> str:
    return ", ".join(
        f"{ENTRIES.get(key, key)} “{entry}”" if entry else SETTINGS.get(key, key.replace("_", " "))
        for key, entry in place.steps
    )
