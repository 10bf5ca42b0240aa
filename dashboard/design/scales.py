"""The scales in a definition, and how attention checks follow a change to one."""

from collections.abc import Iterator

from dashboard.design.fields import Values
from evenhand.spec.approval.defaults import follow_scale


def item_scales(definition: Values) -> list[list[str]]:
    return [item.get("scale") or definition["scale"] for item in definition["items"]] or [definition["scale"]]


def every_answer(definition: Values) -> list[str]:
    return list(dict.fromkeys(answer for scale in item_scales(definition) for answer in scale))


def reword_checks(definition: Values, old_scale: list[str], typed: list[str]) -> Iterator[str]:
    """Have attention checks follow answers that were reworded or translated in place, and say which did."""
    scale = [answer.strip() for answer in typed]
    if len(scale) != len(old_scale):
        return
    for check in definition["attention_checks"]:
        is_answerable = any(set(check["accept"]) <= set(each) for each in item_scales(definition))
        if not is_answerable and follow_scale(check, old_scale, scale):
            yield f"The check “{check['key']}” follows the scale, and reads: {check['text']}"
