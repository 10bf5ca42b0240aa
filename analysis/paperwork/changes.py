"""How a definition differs from the registered one, in sentences."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from analysis.formatting import listing
from evenhand.errors import Place
from evenhand.spec.approval.participants import Quota
from evenhand.spec.approval.planned import PlannedComparison
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.changes import changed_words
from evenhand.spec.renames import find_renames, under_new_names

# They decide neither what anyone is asked nor how it is analysed.
HOUSEKEEPING = {
    *("history", "completion_codes", "cloudresearch", "return_links", "colour"),
    *("base_url", "api_key_env", "provider", "concurrency", "timeout", "input_price", "output_price"),
}
SUBJECTS = {
    "primary_item": "The primary item",
    "max_participants": "The cap on participants",
    "blocks": "The number of rated responses",
    "consent": "The consent text",
    "debrief": "The debrief",
    "title": "The title",
    "scale": "The scale",
}


def describe_changes(registered: ApprovalSpec, now: ApprovalSpec) -> list[str]:
    renames = find_renames(registered, now)
    renamed = [f"Renamed: {listing(names)}."] if (names := renames.describe()) else []
    return [*_compare(under_new_names(registered, renames), now, Place()), *renamed]


def _compare(old: Any, new: Any, place: Place) -> Iterator[str]:
    if isinstance(old, BaseModel) and isinstance(new, BaseModel):
        for key, value in old:
            if key not in HOUSEKEEPING:
                yield from _compare(value, getattr(new, key), place.at(key))
    elif old == new:
        return
    elif isinstance(old, list) and isinstance(new, list) and all(map(_name, [*old, *new])):
        yield from _compare_entries(old, new, place)
    elif isinstance(old, str) and isinstance(new, str):
        was, now = changed_words(old, new)
        yield f"{_subject(place)} was “{was}”, and is now “{now}”."
    else:
        yield f"{_subject(place)} was {in_words(old)}, and is now {in_words(new)}."


def _compare_entries(old: Sequence[BaseModel], new: Sequence[BaseModel], place: Place) -> Iterator[str]:
    before, after = ({_name(entry): entry for entry in entries} for entries in (old, new))
    parent, (section, _) = Place(place.steps[:-1]), place.steps[-1]
    where = str(place) if parent.steps else f"the {section.replace('_', ' ')}"
    for verb, these, others in [("Added to", after, before), ("Removed from", before, after)]:
        if names := [f"“{name}”" for name in these if name not in others]:
            yield f"{verb} {where}: {listing(names, most=20)}."
    kept = [name for name in before if name in after]
    for name in kept:
        yield from _compare(before[name], after[name], parent.at(section, name))
    if kept != [name for name in after if name in before]:
        yield f"The order of {where} has changed."


def _name(entry: object) -> str:
    """Return what tells an entry of a list from the others, or nothing for a plain value."""
    if isinstance(entry, PlannedComparison):
        return f"{entry.condition} against {entry.other}"
    if isinstance(entry, Quota):
        return quota_name(entry)
    return getattr(entry, "key", None) or getattr(entry, "name", "")


def quota_name(quota: Quota) -> str:
    return ": ".join(value for key, value in quota if value and key != "limit")


def _subject(place: Place) -> str:
    if place.steps[0][0] == "quality":
        return f"The exclusion rule {Place(place.steps[1:])}"
    return SUBJECTS.get(str(place), f"The setting {place}")


def in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        return f"{value:,}".removesuffix(".0")
    if not value:
        return "not set"
    if isinstance(value, BaseModel | dict):
        shown = {key: each for key, each in dict(value).items() if each and key not in HOUSEKEEPING}
        return f"({'; '.join(f'{key}: {in_words(each)}' for key, each in shown.items())})"
    return ", ".join(map(in_words, value)) if isinstance(value, list | tuple) else f"“{value}”"
