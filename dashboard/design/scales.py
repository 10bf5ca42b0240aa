"""The scales in a definition, and how attention checks follow a change to one."""

import re
from collections.abc import Iterator

from dashboard.design.fields import Values


def item_scales(definition: Values) -> list[list[str]]:
    return [item.get("scale") or definition["scale"] for item in definition["items"]] or [definition["scale"]]


def every_answer(definition: Values) -> list[str]:
    return list(dict.fromkeys(answer for scale in item_scales(definition) for answer in scale))


def reword_checks(definition: Values, old_scale: list[str], typed: list[str]) -> Iterator[str]:
    """Have attention checks follow answers that were reworded or translated in place, and say which did."""
    scale = [answer.strip() for answer in typed]
    if len(scale) != len(old_scale):
        return
    reworded = {old: new for old, new in zip(old_scale, scale, strict=True) if old not in scale}
    for check in definition["attention_checks"]:
        accept = set(check["accept"])
        if reworded.keys() & accept and not any(accept <= set(each) for each in item_scales(definition)):
            check["accept"] = [reworded.get(answer, answer) for answer in check["accept"]]
            # Or it would ask for an answer that is no longer there, and careful people would fail it.
            longest_first = "|".join(map(re.escape, sorted(old_scale, key=len, reverse=True)))
            check["text"] = re.sub(
                rf"(?<!\w)(?:{longest_first})(?!\w)", lambda old: reworded.get(old[0], old[0]), check["text"]
            )
            yield f"The check “{check['key']}” follows the scale, and reads: {check['text']}"
