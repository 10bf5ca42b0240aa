"""A definition that may be published: stand-ins replace its completion codes, return links and addresses."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from evenhand.kinds import Feature, kind_of
from evenhand.spec.approval.panel import PanelLinks
from evenhand.spec.approval.participants import CompletionCodes, ReturnLinks
from evenhand.spec.starter import new_completion_codes
from evenhand.spec.study_file import StudySpec

Spec = TypeVar("Spec", bound=StudySpec)
# No host has a name that ends in .invalid. Without any address, a model would be OpenRouter's.
REMOVED_ADDRESS = "https://address-removed.invalid/v1"
STAND_INS = {
    "completion_codes": {ending: f"REMOVED_{ending.upper()}" for ending in CompletionCodes.model_fields},
    "cloudresearch": {
        ending: f"https://link-removed.invalid/{ending}" for ending in ReturnLinks.model_fields
    },
    "panel": {ending: f"https://panel-removed.invalid/{ending}" for ending in PanelLinks.model_fields},
}
SHORTEST_CODE = 4


def withhold(spec: Spec) -> Spec:
    settings = spec.model_dump()
    for model, own in zip(_models(settings), [*spec.models, *spec.judges], strict=True):
        model |= {"base_url": REMOVED_ADDRESS, "api_key_env": None}
        if own.upstream:  # It needs the provider, which the address gave.
            model["provider"] = own.endpoint().provider
    if kind_of(spec).has(Feature.SURVEY):
        _replace_in_texts(settings, stand_ins(spec))
        for key, values in _by_ending(settings).items():
            values.update({ending: value and STAND_INS[key][ending] for ending, value in values.items()})
    return type(spec).model_validate(settings)  # type: ignore[return-value]


def restore_withheld(spec: Spec, stored: StudySpec | None) -> Spec:
    """Put the stored values back for stand-ins. With none stored, give a new code and no return link."""
    settings = spec.model_dump()
    before = stored.model_dump() if stored else {}
    for model in _models(settings):
        same = [old for key in ("name", "model") for old in _models(before) if old[key] == model[key]]
        if same and model["base_url"] == REMOVED_ADDRESS:
            model |= {key: same[0][key] for key in ("base_url", "api_key_env")}
            if model["upstream"]:
                model["provider"] = same[0]["provider"]
    if kind_of(spec).has(Feature.SURVEY):
        new, old, restored = {"completion_codes": new_completion_codes()}, _by_ending(before), {}
        for key, values in _by_ending(settings).items():
            for ending, value in values.items():
                stand_in = STAND_INS[key][ending]
                if value == stand_in:
                    values[ending] = old[key].get(ending) or new.get(key, {}).get(ending)
                restored[stand_in] = values[ending] or stand_in
        _replace_in_texts(settings, restored)
    if settings == spec.model_dump():
        return spec
    # A table that is stored apart from the definition is in no dump, and must come along.
    apart = {key: value for key, value in spec if type(spec).model_fields[key].exclude}
    return type(spec).model_validate(settings | apart)  # type: ignore[return-value]


def stand_ins(spec: StudySpec) -> dict[str, str]:
    """Give the stand-in for each code and return link that is long enough to search for in text."""
    return {
        value: STAND_INS[key][ending]
        for key, values in _by_ending(spec.model_dump(include=set(STAND_INS))).items()
        for ending, value in values.items()
        if value and len(value) >= SHORTEST_CODE
    }


def code_pattern(code: str) -> str:
    """Match a code in text. One without a digit may be a word, such as DONE, so its capitals count."""
    flags = "i" if re.search(r"\d", code) else ""
    return rf"(?<![A-Za-z0-9])(?{flags}:{re.escape(code)})(?![A-Za-z0-9])"


def _by_ending(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Find the parts of a definition that hold a code or a link for each ending."""
    parts = {key: settings.get(key, {}) for key in STAND_INS}
    return parts | {"panel": parts["panel"].get("return_links", {})}


def _models(settings: dict[str, Any]) -> list[dict[str, Any]]:
    return [*settings.get("models", ()), *settings.get("judges", ())]


def _replace_in_texts(settings: dict[str, Any], replacements: Mapping[str, str]) -> None:
    """Replace codes in the study's texts too, since a debriefing often repeats one or links to it."""
    olds = sorted(replacements, key=len, reverse=True)
    pattern = re.compile("|".join(f"({code_pattern(old)})" for old in olds) or "(?!)")
    asked = [each for key in ("screening", "questions", "demographics") for each in settings.get(key, ())]
    places = [(settings, ["consent", "instructions", "debrief"]), (settings["wording"], None)]
    for texts, keys in [*places, *((question, ["text"]) for question in asked)]:
        for key in keys or texts:
            texts[key] = pattern.sub(lambda found: replacements[olds[(found.lastindex or 0) - 1]], texts[key])
