"""Read an approval study's export back."""

from pathlib import Path

from django.db import transaction
from django.utils import timezone

from analysis.approval.sample import ANALYSABLE
from analysis.approval.screening import screen_study
from dashboard.imports.dataset_evidence import Evidence
from dashboard.imports.dataset_files import CHECKSUMS, Dataset
from dashboard.imports.dataset_judges import store_judge_ratings, store_text_reviews
from dashboard.imports.design import check_definition
from dashboard.imports.long_imports import refuse_long_import
from dashboard.imports.merging import Merged, ids_by, merge_rows
from dashboard.loading import load_study
from evenhand.errors import InputError
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.study_file import read_study_file
from evenhand.spec.withheld import restore_withheld
from evenhand.studies.locks import lock_study
from evenhand.studies.models import Study, find_study
from evenhand.studies.snapshots import snapshot
from surveys.allocation import recount_cells
from surveys.imported import IMPORTED
from surveys.quotas import recount_quotas

ALWAYS_READ = (
    *("stimuli", "participants", "exclusions", "stances", "assignments", "free_text", "ratings"),
    *("attention_checks", "demographics", "page_times"),
)


def import_dataset(folder: Path, slug: str, *, simulated: bool = False, dry_run: bool = False) -> list[str]:
    """All or nothing. Returns sentences that say what was imported."""
    dataset = Dataset(folder)
    spec = read_study_file(dataset.definition)
    if not isinstance(spec, ApprovalSpec):
        raise InputError(f"{folder} is the export of an audit. Only an approval study's can be read back.")
    spec = check_definition(spec.model_dump() | {"slug": slug}, dataset.definition.name)
    # Read before the transaction, which makes a live survey's saves wait.
    optional = {
        "screening_answers": spec.screening,
        "judge_ratings": spec.rating_judges,
        "text_reviews": spec.quality.text_judge,
    }
    dataset.read([*ALWAYS_READ, *(name for name, is_used in optional.items() if is_used)])
    refuse_long_import(len(dataset.table("ratings", "participant")))
    decided = dataset.table("exclusions", "participant excluded")
    decisions = list(zip(decided.texts("participant"), decided.booleans("excluded"), strict=True))
    with transaction.atomic():
        study = _find_or_load(spec, dataset)
        counts = {"Responses": _store_stimuli(study, dataset)}
        counts |= Evidence(study, dataset, simulated=simulated).store()
        if spec.rating_judges:
            counts["Judges' ratings"] = store_judge_ratings(study, dataset)
        if spec.quality.text_judge:
            counts["Reviews of comments"] = store_text_reviews(study, dataset)
        if added := sum(merged.added for merged in counts.values()):
            recount_cells(study)
            recount_quotas(study)
            _close(study)
            study.log("import dataset", added=added, verified=bool(dataset.verified))
        if dry_run:
            warnings = _compare_exclusions(study, decisions, decided.name)
            transaction.set_rollback(True)
    if not dry_run:
        with snapshot():
            warnings = _compare_exclusions(study, decisions, decided.name)
    checked = f"Files that match {CHECKSUMS}: {len(dataset.verified):,}."
    return [
        checked if dataset.verified else f"There is no {CHECKSUMS}, so the files were not verified.",
        *(f"{what}: {merged}." for what, merged in counts.items()),
        *warnings,
    ]


def _find_or_load(spec: ApprovalSpec, dataset: Dataset) -> Study:
    if not Study.objects.filter(slug=spec.slug).exists():
        return load_study(spec)
    study = lock_study(find_study(spec.slug, Study.Kind.APPROVAL))
    spec = restore_withheld(spec, study.approval)
    ours, theirs = (each.model_dump(exclude={"completion_codes"}) for each in (study.approval, spec))
    if differing := [key for key in ours if ours[key] != theirs[key]]:
        raise InputError(
            f"The study `{spec.slug}` exists, and differs from {dataset.definition.name} in "
            f"{', '.join(differing)}. Choose another --study."
        )
    return study


def _store_stimuli(study: Study, dataset: Dataset) -> Merged:
    table = dataset.table("stimuli", "stimulus prompt condition simulated text")
    prompts, conditions = ids_by(study.prompts.all(), "key"), ids_by(study.conditions.all(), "name")
    return merge_rows(
        study.stimuli.all(),
        {"key": table.texts("stimulus")},
        {
            "prompt": table.look_up(table.texts("prompt"), prompts, "prompt"),
            "condition": table.look_up(table.texts("condition"), conditions, "condition"),
            "text": table.texts("text"),
            "simulated": table.booleans("simulated"),
        },
        {"study": [study.pk] * len(table)},
        table.place,
    )


def _close(study: Study) -> None:
    """What its participants saw is frozen, as it was where they saw it."""
    if study.state == Study.State.DRAFT and study.participants.exists():
        study.state = Study.State.CLOSED
        study.frozen_at = timezone.now() if study.participants.exclude(IMPORTED).exists() else None
        study.save(update_fields=["state", "frozen_at"])


def _compare_exclusions(study: Study, decisions: list[tuple[str, bool]], file: str) -> list[str]:
    """Exclusions are derived afresh, so edited comments or another version's rules can change them."""
    now = {name for source in ANALYSABLE for name in screen_study(study, source).excluded}
    changed = [name for name, excluded in decisions if excluded != (name in now)]
    if not changed:
        return []
    return [
        f"Warning: the quality rules now decide otherwise than {file} on {len(changed):,} of the "
        f"participants, such as {changed[0]}, so the report will differ. Overrule them on the quality page."
    ]
