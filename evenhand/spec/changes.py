"""What differs between two definitions of a study, as far as its evidence is concerned."""

import difflib
from collections.abc import Iterator
from itertools import product
from typing import Any

from evenhand.errors import Message, Place, joined
from evenhand.spec.approval.briefs import Brief
from evenhand.spec.approval.schema import ApprovalSpec, Condition

# No participant saw these, and no stored answer depends on them. Whatever is not listed here freezes.
UNFROZEN: dict[str, Any] = {
    "primary_item": True,
    "planned_comparisons": True,
    "completion_codes": True,
    "reservation_minutes": True,
    "anonymous_link": True,
    "max_participants": True,
    "quotas": True,
    "cloudresearch": True,
    "panel": True,
    "history": True,
    # These ask nothing, and a study that was opened before they existed must be able to translate them.
    "wording": {
        *("consent_behaviour", "own_words"),
        *("text_warning", "text_not_saved", "return_unpaid", "last_response"),
        *("used_browser_heading", "used_browser_text", "used_browser_resume", "used_browser_new"),
        *("not_found_heading", "not_found_text", "refused_heading", "refused_text", "too_large_text"),
        *("fault_heading", "fault_text", "went_back"),
        *("not_invited_heading", "not_invited_text", "return_to_panel"),
        *("withdraw_waves_text", "withdraw_waves_button", "withdraw_wave_button", "withdrawn_waves_text"),
    },
    "items": {"__all__": {"reverse"}},
    "questions": {"__all__": {"identifying"}},
    "issues": {"__all__": {"name": True, "sides": {"__all__": {"label", "colour", "order"}}}},
    # Judges add model-labelled evidence beside the participants', and exclude nobody.
    "judges": True,
    # Recording may stop at any time, and begins only for those whose consent page tells of it.
    "quality": {"text_judge", "record_behaviour"},
    "theme_judge": True,
    # A change makes a new version of the codebook.
    "themes": True,
    # These two freeze with the responses that they produced: see `changed_brief`.
    "models": True,
    "generation": True,
    # These two may grow, and are compared entry by entry.
    "prompts": True,
    "conditions": True,
}
CONTEXT_WORDS = 6
TOP = Place()
ANOTHER_ID = " (this name would now call another model ID; add that model under a new name)"


def frozen_changes(old: ApprovalSpec, new: ApprovalSpec) -> list[str]:
    """The changes that a study no longer allows once it has opened."""
    return [
        *differences(old.model_dump(exclude=UNFROZEN), new.model_dump(exclude=UNFROZEN)),
        *changed_prompts(old, new).values(),
        *changed_conditions(old, new).values(),
    ]


def replaced_wording(old: ApprovalSpec, new: ApprovalSpec) -> dict[str, Any]:
    """The keys of `old` that shaped what a participant saw and that `new` changes, with their values."""
    before, after = (
        spec.model_dump(mode="json", exclude=UNFROZEN | {"quality": True}) for spec in (old, new)
    )
    return {key: before.get(key) for key in before | after if before.get(key) != after.get(key)}


def changes_shown_to_judges(old: ApprovalSpec, new: ApprovalSpec) -> list[str]:
    """List the changes after which a judge would be asked differently about the same response."""
    before, after = (
        spec.model_dump(include={"issues", "items", "scale"}, exclude=UNFROZEN) for spec in (old, new)
    )
    return list(differences(before, after))


def changed_prompts(old: ApprovalSpec, new: ApprovalSpec) -> dict[str, str]:
    """The prompts whose responses would no longer fit them, each with the difference."""
    now = {prompt.key: prompt.model_dump(exclude={"valence"}) for prompt in new.prompts}
    changes = {
        prompt.key: _entry_change(
            prompt.model_dump(exclude={"valence"}), now.get(prompt.key), Place.of("prompts", prompt.key)
        )
        for prompt in old.prompts
    }
    return {key: change for key, change in changes.items() if change}


def changed_conditions(old: ApprovalSpec, new: ApprovalSpec) -> dict[str, str]:
    """The conditions whose responses would be put down to something else, each with the difference."""
    now = {condition.name: condition for condition in new.conditions}
    changes = {}
    for before in old.conditions:
        after = now.get(before.name)
        harmless = set()
        if before.model is None:
            harmless.add("model")
        if after and _sides_argued(old, before) == _sides_argued(new, after):
            harmless.add("side")  # It only follows a renamed label.
        changes[before.name] = _entry_change(
            before.model_dump(exclude=harmless),
            after.model_dump(exclude=harmless) if after else None,
            Place.of("conditions", before.name),
        )
    return {name: change for name, change in changes.items() if change}


def changed_arguments(old: ApprovalSpec, new: ApprovalSpec) -> dict[tuple[str, str], str]:
    """Each issue on which a condition would stand for another side's position, as it does after a swap."""
    issues, sides = {issue.key: issue for issue in new.issues}, {c.name: c.side for c in new.conditions}
    changes = {}
    for issue, condition in product(old.issues, old.conditions):
        was = issue.side_named(condition.side)
        now = issues.get(issue.key, issue).side_named(sides.get(condition.name))
        if was and now and now.text in {side.text for side in issue.sides} - {was.text}:
            place = Place.of("conditions", condition.name)
            changes[issue.key, condition.name] = _rewording(was.text, now.text, place, ", position argued")
    return changes


def changed_brief(old: Brief, new: Brief | None) -> list[str]:
    """How a model would now be asked differently for a response that it has written."""
    model, place = Place.of("models", old.model.name), Place.of("conditions", old.condition.name)
    if new is None:
        return [Message(place, ": no longer generated by ", model)]
    return [
        *differences(old.model.identity(), new.model.identity(), model),
        *differences(old.instructions, new.instructions, place, ", instructions"),
        *differences(old.again, new.again, place, ", instructions after a wrong length"),
        *differences(_sources(old), _sources(new), place, ", written from"),
    ]


def _sources(brief: Brief) -> str:
    return ", ".join(f"{condition} for {side}" for side, condition in brief.sources.items())


def _sides_argued(spec: ApprovalSpec, condition: Condition) -> set[tuple[str, str]]:
    return {
        (issue.key, side.key)
        for issue in spec.issues
        for side in issue.sides
        if condition.side and condition.side in (side.key, side.label)
    }


def _entry_change(old: dict[str, Any], new: dict[str, Any] | None, place: Place) -> str:
    return Message(place, ": removed") if new is None else joined("; ", differences(old, new, place))


def differences(old: Any, new: Any, place: Place = TOP, aspect: str = "") -> Iterator[str]:
    """Each change as a message that begins with its place. `aspect` names a text that has no key."""
    if isinstance(old, list) or isinstance(new, list):  # An empty list may be left out of a definition.
        old, new = old or [], new or []
    if old == new:
        return
    if all(isinstance(each, dict | None) for each in (old, new)):
        old, new = old or {}, new or {}  # A section that a study does not use is left out.
        for key in old | new:
            yield from differences(old.get(key), new.get(key), place.at(key))
    elif isinstance(old, list) and all(isinstance(entry, dict) for entry in [*old, *new]):
        yield from _list_differences({e["key"]: e for e in old}, {e["key"]: e for e in new}, place)
    elif place.steps and place.steps[-1][0] == "system_prompt" and None in (old, new):
        yield Message(place, ": added" if old is None else ": removed")
    else:
        yield _rewording(_as_text(old), _as_text(new), place, aspect)


def _as_text(value: Any) -> str:
    if value is None:
        return "(not set)"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _list_differences(old: dict[str, Any], new: dict[str, Any], place: Place) -> Iterator[str]:
    parent, (section, _) = Place(place.steps[:-1]), place.steps[-1]
    for key, entry in old.items():
        if change := _entry_change(entry, new.get(key), parent.at(section, key)):
            yield change
    yield from (Message(parent.at(section, key), ": added") for key in new if key not in old)
    if old.keys() == new.keys() and list(old) != list(new):
        yield Message(place, f": reordered; the order was {', '.join(old)}")


def _rewording(old: str, new: str, place: Place, aspect: str) -> str:
    was, now = changed_words(old, new)
    is_id = (
        len(place.steps) == 2 and place.steps[0][0] in ("models", "judges") and place.steps[1][0] == "model"
    )
    return Message(place, f"{aspect}: was {was!r}, now {now!r}" + ANOTHER_ID * is_id)


def changed_words(old: str, new: str) -> tuple[str, str]:
    """Cut a long text, and what it became, down to the words around their differences."""
    before, after = old.split(" "), new.split(" ")
    groups = list(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(CONTEXT_WORDS))
    was = " ... ".join(" ".join(before[group[0][1] : group[-1][2]]) for group in groups)
    now = " ... ".join(" ".join(after[group[0][3] : group[-1][4]]) for group in groups)
    return was, now
