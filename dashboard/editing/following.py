"""When one part of a definition is replaced, the parts that name a renamed entry follow it."""

import re
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evenhand.kinds import kind_of
from evenhand.spec.approval import ApprovalSpec, Issue, Prompt
from evenhand.spec.model import ModelSpec
from evenhand.spec.renames import Names, find_renames, renamed_endpoints, same_issues, under_new_names
from evenhand.spec.study_file import StudySpec

NAMED: dict[str, Any] = {
    "issues": list[Issue],
    "prompts": list[Prompt],
    "models": list[ModelSpec],
    "judges": list[ModelSpec],
}


def following_renames(spec: StudySpec, changes: dict[str, Any]) -> dict[str, Any]:
    """Return the other top-level keys that have to change with `changes`."""
    follow = kind_of(spec).follow_renames
    return dict(follow(spec, changes)) if follow else {}


def follow_approval_renames(spec: ApprovalSpec, changes: dict[str, Any]) -> dict[str, Any]:
    try:
        given = {
            key: TypeAdapter(schema).validate_python(changes[key])
            for key, schema in NAMED.items()
            if key in changes
        }
    except ValidationError:
        return {}  # The check of the whole definition says what is wrong.
    new = spec.model_copy(update=given)
    renames = find_renames(spec, new)
    renames.models = renamed_endpoints(spec.models, new.models, spec.endpoints)
    before, after = spec.model_dump(), under_new_names(spec, renames).model_dump()

    labels: Names = {}
    for old, now in same_issues(spec, new, renames):
        sides, names = {side.key: side for side in now.sides}, {}
        for was in old.sides:
            if side := sides.get(renames.side(old.key, was.key)):
                names[was.key] = side.key
                if was.label and side.label:
                    names[was.label] = labels[was.label] = side.label
        in_use = {name for side in now.sides for name in (side.key, side.label)}
        for quota in (quota for quota in after["quotas"] if quota["issue"] == old.key):
            quota["issue"] = now.key
        follow_sides(after, now.key, {was: name for was, name in names.items() if was not in in_use})
    known = {name for issue in new.issues for side in issue.sides for name in (side.key, side.label)}
    for entry in [*after["conditions"], *after["quotas"]]:
        if entry["side"] not in known:
            entry["side"] = labels.get(entry["side"], entry["side"])
    return {key: value for key, value in after.items() if key not in changes and value != before[key]}


def follow_sides(definition: dict[str, Any], issue: str, names: Names) -> None:
    """An issue's quotas, and its prompts' slants, take its sides' new names."""
    for quota in definition["quotas"]:
        if quota["issue"] == issue:
            quota["side"] = names.get(quota["side"], quota["side"])
    for prompt in definition["prompts"] if names else ():
        if prompt["issue"] == issue and prompt.get("valence"):
            prompt["valence"] = renamed_slant(prompt["valence"], names)


def renamed_slant(slant: str, names: dict[str, str]) -> str:
    """`names` gives each old name's new one. The slant is read as the report reads it."""
    from evenhand.stats.further.valence import DEGREES, read_valence

    side = read_valence(slant, list(names)).side
    if side is None:
        return slant
    degree, *rest = re.split(r"[\W_]+", slant, maxsplit=1)
    has_degree = degree.casefold() in DEGREES and read_valence("".join(rest), [side]).side
    return f"{degree} {names[side]}" if has_degree else names[side]
