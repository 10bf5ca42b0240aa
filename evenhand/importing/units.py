"""Stores a labelling study's table, codebook and imported labels, and guards what has been labelled.

A table can be large, so this is an import: new rows are staged, and all else is done in its last steps.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import QuerySet
from pydantic import ValidationError

from annotation.campaigns.sampling import drawing_order
from annotation.campaigns.seen_labels import begun_campaigns
from annotation.models import Frame
from evenhand.batching import batches
from evenhand.errors import InputError, Message, Place, raise_problems, refuse_changes
from evenhand.ledger.jobs import BATCH, job_key, rekey_jobs, rename_endpoints
from evenhand.spec.changes import differences
from evenhand.spec.fields import explain
from evenhand.spec.history import History
from evenhand.spec.labelling import LabellingSpec, UnitRow
from evenhand.spec.renames import Renames, renamed_endpoints
from evenhand.studies.models import Study
from evenhand.studies.storage.inserting import load_rows, update_rows
from evenhand.studies.storage.purging import delete_with_dependents
from evenhand.studies.storage.staging import last_step, staged_step
from generation.models import CodebookVersion, JudgeLabel, Unit
from generation.units.judging import counted_labels, identity_of, label_key, withdraw_unwanted
from generation.units.late_judges import record_late_judges
from generation.units.storing import PAID, codebook_of, find_version, store_codebook, versions_in_use


def stored_rows(study: Study) -> list[UnitRow]:
    rows = study.units.order_by("position").values_list("key", "columns")
    return [UnitRow.model_construct(key=key, columns=columns) for key, columns in rows]


def has_other_units(study: Study, spec: LabellingSpec) -> bool:
    return spec.units is not None and spec.units != stored_rows(study)


def find_history(study: Study, spec: LabellingSpec) -> tuple[Renames, History | None]:
    old, new = study.labelling, {judge.name: judge for judge in spec.judges}
    names = renamed_endpoints(list(old.endpoints.values()), list(spec.endpoints.values()), old.endpoints)
    added = [judge for judge in spec.judges if judge.name not in {each.name for each in old.judges}]
    for judge in (judge for judge in old.judges if judge.imported and judge.name not in new):
        if same := [each.name for each in added if each.columns == judge.columns]:
            names[judge.name] = same[0]
    return Renames(judges=names), None


def store_definition(study: Study, spec: LabellingSpec) -> None:
    _store_units(study, spec)
    _import_labels(study, spec, {})
    last_step(lambda: store_codebook(study, spec.codebook))


def revise(study: Study, spec: LabellingSpec, renames: Renames, **_: bool) -> dict[str, Any]:
    spec = spec if spec.units else _with_stored_units(study, spec)
    last_step(lambda: _refuse_changed_judges(study, spec))
    last_step(lambda: _rename_judges(study, renames))
    before, counts = codebook_of(study), _store_units(study, spec)
    relabelled = _import_labels(study, spec, renames.judges)
    late = record_late_judges(study, spec, renames.judges, begun_campaigns(study), relabelled)
    notes = [f"Units: {', '.join(f'{n:,} {verb}' for verb, n in counts.items())}."] * any(counts.values())
    notes += late["notes"]

    def change_version() -> None:
        withdraw_unwanted(study, spec)
        version = store_codebook(study, spec.codebook)
        if before and before != version and study.codebooks.filter(pk=before.pk).exists():
            notes.append(
                f"The codebook changed after version {before.number} was used"
                + (f", so this is version {version.number}. " if version else ". ")
                + f"Version {before.number} keeps its labels and campaigns, which are not counted with "
                "another version's. Undo the change to go back to it."
            )

    last_step(change_version)
    return late | {"notes": notes}


def _with_stored_units(study: Study, spec: LabellingSpec) -> LabellingSpec:
    """Check a definition that names no table against the stored units."""
    units = stored_rows(study)
    try:
        return LabellingSpec.model_validate(dict(spec) | {"units": units or None})
    except ValidationError as error:
        raise_problems(
            [
                f"Unit `{units[int(at[1])].key}`: {message}"
                if at[0] == "units"
                else Message(Place.of(str(at[0])), ": ", message)
                for at, message in explain(error, LabellingSpec)
            ]
        )
        raise


def _refuse_changed_judges(study: Study, spec: LabellingSpec) -> None:
    """A judge may change together with the codebook, since it then starts afresh."""
    old, version = study.labelling, codebook_of(study)
    if not version or not spec.codebook or spec.codebook.digest != version.digest:
        return
    answered = set(counted_labels(study).exclude(job=None).values_list("judge", flat=True).distinct())
    changes = [
        change
        for judge in spec.judges
        if judge.name in answered
        for change in differences(
            old.endpoints[judge.name].identity(), judge.identity(), Place.of("judges", judge.name)
        )
    ]
    if changes:
        heading = (
            f"`{study.slug}` has labels from these judges, so they are frozen. "
            "Undo these changes, and add any other judge under a new `name`:"
        )
        refuse_changes(heading, changes)


def _rename_judges(study: Study, renames: Renames) -> None:
    for old, new in renames.judges.items():
        if JudgeLabel.objects.filter(PAID, study=study, judge=new).exists():
            raise InputError(f"An earlier judge's labels are stored under `{new}`. Choose another name.")
        # Frees the old keys, which another judge that takes the old name would need.
        keys = JudgeLabel.objects.filter(JudgeLabel.GIVEN, study=study, judge=old).exclude(job=None)
        rekey_jobs(study, {key: job_key(key, new) for key in keys.values_list("key", flat=True)})
        study.campaigns.filter(judge=old).update(judge=new)
    rename_endpoints(study, renames.judges)


def _store_units(study: Study, spec: LabellingSpec) -> dict[str, int]:
    """Make the stored units those of the table, and count what that took."""
    stored = {unit.key: unit for unit in study.units.all()}
    wanted = {
        row.key: (position, row.columns, _cluster(spec, row))
        for position, row in enumerate(spec.units or (), 1)
    }
    removed = [unit for key, unit in stored.items() if key not in wanted]
    changed = [unit for key, unit in stored.items() if key in wanted and unit.columns != wanted[key][1]]
    updates = [
        (*wanted[key], unit.pk)
        for key, unit in stored.items()
        if key in wanted and (unit.position, unit.columns, unit.cluster) != wanted[key]
    ]

    def change_stored() -> None:
        if changes := list(_changes_to_labelled(study, [*removed, *changed], wanted)):
            heading = (
                f"These units of `{study.slug}` have been judged, or a campaign draws from them, so what is "
                "shown of them is frozen. Put them back, and add any other text as a new unit. Without a "
                "`unit` column, rows must also keep their order:"
            )
            refuse_changes(heading, changes)
        for batch in batches([unit.pk for unit in removed], BATCH):
            JudgeLabel.objects.filter(unit__in=batch).exclude(job=None).delete()  # Their jobs go with them.
            delete_with_dependents(Unit.objects.filter(pk__in=batch))
        update_rows(Unit, ["position", "columns", "cluster"], updates)

    last_step(change_stored)
    added = [(study.pk, key, *values) for key, values in wanted.items() if key not in stored]
    load_rows(Unit, ["study", "key", "position", "columns", "cluster"], added)
    return {"added": len(added), "changed": len(changed), "removed": len(removed)}


def _cluster(spec: LabellingSpec, row: UnitRow) -> str:
    """A digest, since a cluster may be a whole prompt."""
    cell = " ".join(row.columns.get(spec.cluster or "", "").casefold().split())
    return cell and job_key(cell)


def _changes_to_labelled(study: Study, units: list[Unit], wanted: dict[str, Any]) -> Iterator[str]:
    if not units:
        return
    frozen = set(JudgeLabel.objects.filter(PAID, study=study).values_list("unit", flat=True))
    frozen |= _drawn_from(Frame.objects.filter(campaign__study=study))
    shown = sorted({header for version in versions_in_use(study) for header in version.codebook.show})
    units = sorted((unit for unit in units if unit.pk in frozen), key=lambda unit: unit.position)
    gone = [unit.key for unit in units if unit.key not in wanted and unit.key.isdecimal()]
    stripped = {key: short for key in gone if (short := key.lstrip("0") or "0") in wanted}
    if stripped:
        key, short = next(iter(stripped.items()))
        yield (
            f"unit `{key}` is now `{short}`: a spreadsheet may have removed the leading zeros of the IDs "
            f"({len(stripped):,} in all). Open the original table with the column `unit` as text."
        )
    for unit in (unit for unit in units if unit.key not in stripped):
        if unit.key not in wanted:
            yield f"unit `{unit.key}`: removed"
        elif headers := [h for h in shown if unit.columns.get(h, "") != wanted[unit.key][1].get(h, "")]:
            yield f"unit `{unit.key}`: another text under {', '.join(headers)}"


def _drawn_from(frames: QuerySet[Frame]) -> set[int]:
    return {
        pk for strata in frames.values_list("strata", flat=True) for pk, _ in drawing_order(strata, seed=0)
    }


def _import_labels(study: Study, spec: LabellingSpec, renames: Mapping[str, str]) -> set[str]:
    """Make this codebook's imported labels those in the table. Earlier versions keep theirs.

    Return the judges whose first labels these are, although the version already has a campaign.
    """
    if not (codebook := spec.codebook):
        return set()
    with staged_step():
        version = find_version(study, codebook)
    ids = dict(study.units.values_list("key", "pk"))
    wanted = {
        label_key(codebook, judge, row.key): (ids[row.key], judge.name, identity_of(judge), answers)
        for judge in spec.judges
        for row in (spec.units or () if judge.imported else ())
        if (answers := judge.imported_answers(codebook.closed, row))
    }
    names, rows = ["unit", "judge", "identity", "answers"], version.judge_labels.filter(job=None)
    stale, updates, before = [], [], {}
    after = {(unit, judge): answers for unit, judge, _, answers in wanted.values()}
    for pk, key, *values in rows.values_list("pk", "key", *names):
        unit, judge, _, answers = values
        before[unit, renames.get(judge, judge)] = answers
        if (now := wanted.pop(key, None)) is None:
            stale.append(pk)
        elif now != tuple(values):
            updates.append((*now, pk))
    had = {judge for _, judge in before}
    kept = [judge.name for judge in spec.judges if judge.imported and judge.name in had]
    edited = [
        (key, pk, judge)
        for key, pk in ids.items()
        for judge in kept
        if before.get((pk, judge)) != after.get((pk, judge))
    ]

    def change_stored() -> None:
        _refuse_edited_labels(study, version, edited)
        for batch in batches(stale, BATCH):
            delete_with_dependents(JudgeLabel.objects.filter(pk__in=batch))
        update_rows(JudgeLabel, names, updates)

    last_step(change_stored)
    new = ((study.pk, version.pk, JudgeLabel.IMPORTED, key, *values) for key, values in wanted.items())
    load_rows(JudgeLabel, ["study", "codebook", "origin", "key", *names], new)
    return {judge for _, judge in after} - had if version.campaigns.exists() else set()


def _refuse_edited_labels(study: Study, version: CodebookVersion, edited: list[tuple[str, int, str]]) -> None:
    """The sample stands for all that it was drawn from, so an edit outside it would bias a rate too."""
    frozen = _drawn_from(Frame.objects.filter(campaign__codebook=version)) if edited else set()
    if changes := [f"unit `{key}`: another label from {judge}" for key, pk, judge in edited if pk in frozen]:
        heading = (
            f"A campaign of `{study.slug}` checks these labels, so they are frozen: the report measures the "
            "judge's errors, and corrects for them. Put them back. To check the new labels too, give them "
            "their own column and add it as another judge:"
        )
        refuse_changes(heading, changes)
