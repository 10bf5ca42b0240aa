"""The defaults that depend on an approval study's language. These work on a definition's plain values."""

import copy
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

from evenhand.spec.approval.generation import Generation, StrategyPrompts
from evenhand.spec.approval.phrases import (
    AGREEMENT_SCALE,
    ATTENTION_CHECK,
    INSTRUCTIONS,
    VOTE_INSTRUCTIONS,
    Wording,
)
from evenhand.spec.languages import direction_of, name_for_models, primary, translate

Values = dict[str, Any]
Keys = tuple[str, ...]  # From the top of a definition down to one value.
SCALE = ("scale",)
WORDS = ("generation", "words")
PROMPTS = [("generation", "prompts", key) for key in ("default", "one_sided", "balanced")]
# Their length is checked by counting characters, so the model has to aim at the same number.
# Each has the number of characters that say about as much as the default length in English.
COUNTED_BY_CHARACTER = {"zh": 240, "yue": 240, "ja": 360}


def wording_in(language: str) -> dict[str, str]:
    return {key: translate(field.default, language) for key, field in Wording.model_fields.items()}


def defaults_in(language: str) -> dict[Keys, Any]:
    request = "" if primary(language) == "en" else f" Write in {name_for_models(language)}."
    if primary(language) in COUNTED_BY_CHARACTER:
        request += " Count each character as one word."
    return {
        ("direction",): direction_of(language),
        ("instructions",): translate(INSTRUCTIONS, language),
        WORDS: COUNTED_BY_CHARACTER.get(primary(language), Generation.model_fields["words"].default),
        SCALE: [translate(answer, language) for answer in AGREEMENT_SCALE],
        **{("wording", key): text for key, text in wording_in(language).items()},
        **{keys: StrategyPrompts.model_fields[keys[-1]].default + request for keys in PROMPTS},
    }


def with_defaults(given: Values) -> Values:
    """Fill in what a definition leaves out, in its language. The schema names what is malformed."""
    language = given.get("language")
    language = language.strip() if isinstance(language, str) else "en"
    given = given | _default_instructions(
        given, language, VOTE_INSTRUCTIONS if _only_votes(given) else INSTRUCTIONS
    )
    if primary(language) == "en":
        return given
    definition, defaults = copy.deepcopy(given), defaults_in(language)
    if "scale" not in given:
        _translate_checks(definition, AGREEMENT_SCALE, defaults[SCALE], "en", language)
    for (*sections, key), default in defaults.items():
        holder: Any = definition
        for section in sections:
            holder = holder.setdefault(section, {}) if isinstance(holder, dict) else None
        if isinstance(holder, dict):
            holder.setdefault(key, default)
    return definition


def _only_votes(given: Values) -> bool:
    return str(given.get("blocks")).strip() == "0"  # A form gives it as text.


def _default_instructions(definition: Values, language: str, wanted: str) -> Values:
    """Return the `wanted` instructions, if the definition has none or the default for the other design."""
    other = translate(VOTE_INSTRUCTIONS if wanted == INSTRUCTIONS else INSTRUCTIONS, language)
    is_default = _alike(definition.get("instructions", other), other)
    return {"instructions": translate(wanted, language)} if is_default else {}


def follow_language(definition: Values, old: str, new: str) -> None:
    """Put into the `new` language whatever is still a default, in the `old` one or in English."""
    for earlier in (old, "en") if new != old else ():
        definition |= _default_instructions(definition, earlier, INSTRUCTIONS)  # Validation swaps them back.
        before = defaults_in(earlier)
        stale = [keys for keys, default in before.items() if _alike(_value(definition, keys), default)]
        _replace(definition, stale, earlier, new)


def keep_english(definition: Values, stored: Values, kept: Iterable[Keys]) -> None:
    """Among the `kept` values, put back each English default that its translation would replace."""
    language = definition["language"]
    english, translated = defaults_in("en"), defaults_in(language)
    replaced = [
        keys
        for keys in kept
        if _value(stored, keys) == english[keys] and _value(definition, keys) == translated[keys]
    ]
    _replace(definition, replaced, language, "en")


def follow_scale(check: Values, old: list[str], new: list[str]) -> bool:
    """Make an attention check follow answers that were reworded in place. Return whether it changed."""
    reworded = {before: after for before, after in zip(old, new, strict=True) if before not in new}
    if not reworded.keys() & set(check["accept"]):
        return False
    check["accept"] = [reworded.get(answer, answer) for answer in check["accept"]]
    # Or it would ask for an answer that is no longer there, and careful people would fail it.
    longest_first = "|".join(map(re.escape, sorted(old, key=len, reverse=True)))
    check["text"] = re.sub(
        rf"(?<!\w)(?:{longest_first})(?!\w)", lambda found: reworded.get(found[0], found[0]), check["text"]
    )
    return True


def _replace(definition: Values, places: list[Keys], old: str, new: str) -> None:
    defaults = defaults_in(new)
    if SCALE in places:
        _translate_checks(definition, definition["scale"], defaults[SCALE], old, new)
    for keys in places:
        _value(definition, keys[:-1])[keys[-1]] = defaults[keys]


def _translate_checks(definition: Values, scale: list[str], new_scale: list[str], old: str, new: str) -> None:
    own_scales = [_texts(item.get("scale")) for item in _entries(definition.get("items"))]
    for check in _entries(definition.get("attention_checks")):
        accepted = _texts(check.get("accept"))
        is_on_own_scale = any(set(accepted) <= set(own) for own in own_scales if own)
        if accepted and not is_on_own_scale and isinstance(check.get("text"), str):
            is_usual = check["text"] == translate(ATTENTION_CHECK, old).format(answer=accepted[0])
            if follow_scale(check, scale, new_scale) and is_usual:
                check["text"] = translate(ATTENTION_CHECK, new).format(answer=check["accept"][0])


# A definition that is being filled in has not been validated yet.
def _entries(value: Any) -> list[Values]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _texts(value: Any) -> list[str]:
    return value if isinstance(value, list) and all(isinstance(text, str) for text in value) else []


def _value(definition: Values, keys: Keys) -> Any:
    return reduce(dict.__getitem__, keys, definition)


def _alike(value: Any, default: Any) -> bool:
    """A study file may break a default's lines elsewhere."""
    return value.split() == default.split() if isinstance(value, str) else bool(value == default)
