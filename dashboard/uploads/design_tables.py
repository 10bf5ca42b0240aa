"""Replace tables of a study's design, and say what that changes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dashboard.uploads.kinds import PARTS
from evenhand.errors import InputError, raise_problems
from evenhand.importing.loading import count_loads, describe_last_load, one_change
from evenhand.importing.revisions import following_renames, revise_study
from evenhand.spec.fields import Location, explain, shorten
from evenhand.spec.study_file import TABLE_READERS, StudySpec, read_parts
from evenhand.studies.models import Study, User
from evenhand.studies.storage.staging import last_step
from evenhand.studies.storage.transactions import lock_study

SHOWN_KEYS = 8


def import_design(
    study: Study,
    paths: Mapping[str, Path],
    user: User | None,
    *,
    digest: str,
    drop_responses: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Replace the tables, and say what changed. `digest` names the design that the preview saw."""
    places: dict[Location, str] = {}
    # Read before the transaction, which makes a live survey's saves wait.
    changes = _read_tables(paths, places)
    lines = list[str]()
    with one_change(study, dry_run=dry_run):
        study = lock_study(study)
        if study.definition_digest != digest:
            raise InputError("The design has changed since the preview. Upload the tables again.")
        before, loads = study.spec, count_loads(study)
        changes = _consequences(study, changes) | changes
        _check(before, following_renames(before, changes) | changes, places)
        # The preview shows the effect of a changed `reverse`, so confirming the import agrees to it.
        revise_study(study, changes, user, drop_responses=drop_responses, rescore=True)
        last_step(lambda: lines.extend(_describe(study, before, list(changes), loads)))
    return lines or ["The study has these rows already, so nothing changes."]


def _describe(study: Study, before: StudySpec, keys: list[str], loads: int) -> Iterator[str]:
    study.refresh_from_db()
    # Units are no part of the definition. The load says what became of them.
    yield from _differences(before, study.spec, [key for key in keys if key != "units"])
    if count_loads(study) > loads:
        yield from describe_last_load(study)


def _read_tables(paths: Mapping[str, Path], places: dict[Location, str]) -> dict[str, Any]:
    tables, problems = {}, list[str]()
    for key, path in paths.items():
        places[key,] = path.name
        try:
            if key in PARTS:
                tables[key] = read_parts((key,), *PARTS[key], path, places)
            else:
                tables[key] = TABLE_READERS[key](path, places)
        except InputError as error:
            problems.append(error.message)
    raise_problems(problems)
    return tables


def _consequences(study: Study, tables: dict[str, Any]) -> dict[str, Any]:
    """Return new values for the settings that followed from a table which is being replaced."""
    if "pairs" in tables:
        followed = study.audit.sycophancy_pairs == [pair for pair in study.audit.pairs if pair.sycophancy]
        return {"sycophancy_pairs": None} if followed else {}
    if "items" in tables and study.approval.primary_item not in [
        "all",
        *(item["key"] for item in tables["items"]),
    ]:
        return {"primary_item": "all"}
    return {}


def _check(spec: StudySpec, changes: dict[str, Any], places: dict[Location, str]) -> None:
    """Validate the changes as `revise_study` does, but name the rows of the files."""
    try:
        type(spec).model_validate(spec.model_dump() | changes)
    except ValidationError as error:
        faults = explain(error, type(spec))
        raise_problems(list(dict.fromkeys(_problem(at, message, places) for at, message in faults)))


def _problem(at: Location, message: str, places: dict[Location, str]) -> str:
    for length in range(len(at), 0, -1):
        if at[:length] in places:
            return f"{places[at[:length]]}: {message}"
    section = str(at[0]).replace("_", " ") if at else "settings"
    has_table = bool(at) and (at[0] in PARTS or at[0] in TABLE_READERS)
    remedy = f"upload {section} that fit together with this" if has_table else "change them under Design"
    return f"The study's {section} would no longer fit ({remedy}): {message}"


def _differences(before: StudySpec, after: StudySpec, keys: list[str]) -> Iterator[str]:
    for key in sorted(keys, key=list(type(after).model_fields).index):
        if key == "primary_item":
            yield "The primary item is gone, so the mean of all items takes its place. Choose under Design."
            continue
        old, new = (_by_name(getattr(spec, key)) for spec in (before, after))
        groups = {
            "added": [name for name in new if name not in old],
            "changed": [name for name in new if name in old and new[name] != old[name]],
            "removed": [name for name in old if name not in new],
        }
        counts = [f"{len(names):,} {verb}{_some(names)}" for verb, names in groups.items()]
        same = sum(old.get(name) == part for name, part in new.items())
        reordered = " Their order changes." if old == new and list(old) != list(new) else ""
        yield f"{key.replace('_', ' ').capitalize()}: {', '.join(counts)}, {same:,} unchanged.{reordered}"


def _by_name(parts: list[Any]) -> dict[str, Any]:
    return {getattr(part, "key", None) or part.name: part.model_dump() for part in parts}


def _some(names: list[str]) -> str:
    shown = [shorten(name) for name in names[:SHOWN_KEYS]] + ["..."] * (len(names) > SHOWN_KEYS)
    return f" ({', '.join(shown)})" if names else ""
