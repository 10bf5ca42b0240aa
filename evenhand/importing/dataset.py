"""Read a study's export back, and store an approval study's."""

from pathlib import Path

from django.utils import timezone

from analysis.evidence.approval import STIMULI
from analysis.evidence.exclusions import screen_study
from analysis.evidence.sample import ANALYSABLE
from evenhand.errors import InputError
from evenhand.importing.dataset_evidence import Evidence, merge_table, store_judge_ratings, store_text_reviews
from evenhand.importing.dataset_files import CHECKSUMS, Dataset
from evenhand.importing.merging import Merged, ids_by
from evenhand.importing.new_study import add_study, check_definition
from evenhand.kinds import Feature, kind_of
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.withheld import Spec, restore_withheld
from evenhand.studies.models import Study, find_study
from evenhand.studies.storage.staging import importing, last_step
from evenhand.studies.storage.transactions import snapshot
from surveys.allocation import prepare_recount
from surveys.models import IMPORTED

ALWAYS_READ = (
    *("stimuli", "participants", "exclusions", "stances", "assignments", "free_text", "ratings"),
    *("attention_checks", "demographics", "page_times"),
)


def import_dataset(
    folder: Path, slug: str, *, simulated: bool = False, dry_run: bool = False, encoding: str | None = None
) -> list[str]:
    """Store a study's export, all or nothing, and say what was stored."""
    dataset = Dataset(folder, encoding)
    spec = dataset.spec
    if not (kind := kind_of(spec)).store_dataset:
        raise InputError(
            f"This is the dataset of {kind.noun}, which cannot be imported. To move the study, use "
            "`evenhand backup` and `evenhand restore`."
        )
    lines = kind.store_dataset(dataset, spec, slug, simulated=simulated, dry_run=dry_run)
    checked = f"Files that match {CHECKSUMS}: {len(dataset.verified):,}."
    return [
        checked if dataset.verified else f"There is no {CHECKSUMS}, so the files were not verified.",
        *dataset.notes,
        *lines,
    ]


def store_approval(
    dataset: Dataset, spec: ApprovalSpec, slug: str, *, simulated: bool, dry_run: bool
) -> list[str]:
    spec = check_definition(spec.model_dump() | {"slug": slug}, dataset.definition.name)
    optional = {
        "screening_answers": spec.screening,
        "answers": spec.questions,
        "votes": spec.comparisons,
        "pairwise_blocks": spec.comparisons,
        "judge_ratings": spec.rating_judges,
        "text_reviews": spec.quality.text_judge,
    }
    dataset.read([*ALWAYS_READ, *(name for name, is_used in optional.items() if is_used)])
    decided = dataset.table("exclusions", "participant excluded")
    decisions = list(zip(decided.texts("participant"), decided.values("excluded"), strict=True))
    with importing(slug, dry_run=dry_run):
        is_new = not Study.objects.filter(slug=slug).exists()
        study = add_study(spec) if is_new else find_same_study(spec, dataset, Feature.SURVEY)
        counts = {"Responses": _store_stimuli(study, dataset)}
        counts |= Evidence(study, dataset, simulated=simulated).store()
        recount = prepare_recount(study)

        def finish() -> None:
            if added := sum(merged.added for merged in counts.values()):
                recount()
                _close(study)
                study.log("import dataset", added=added, verified=bool(dataset.verified))

        if is_new:
            counts |= _store_judges(study, dataset)
        else:
            # A run would not see hidden results, and would ask for them.
            last_step(lambda: counts.update(_store_judges(study, dataset)))
        # Without the text judge's reviews, the rules would seem to decide otherwise.
        can_compare = not spec.quality.text_judge or "Reviews of comments" in counts
        warnings = _compare_exclusions(study, decisions, decided.name) if dry_run and can_compare else []
        last_step(finish)
    if not dry_run:
        with snapshot():
            warnings = _compare_exclusions(study, decisions, decided.name)
    return [*(f"{what}: {merged}." for what, merged in counts.items()), *warnings]


def find_same_study(spec: Spec, dataset: Dataset, feature: Feature) -> Study:
    study = find_study(spec.slug, feature)
    spec = restore_withheld(spec, study.spec)
    ours, theirs = (each.model_dump(exclude={"completion_codes"}) for each in (study.spec, spec))
    if differing := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
        raise InputError(
            f"The study `{spec.slug}` exists, and differs from {dataset.definition.name} in "
            f"{', '.join(differing)}. Choose another --study."
        )
    return study


def _store_stimuli(study: Study, dataset: Dataset) -> Merged:
    table = dataset.stored_table(STIMULI, "prompt condition")
    prompts, conditions = ids_by(study.prompts.all(), "key"), ids_by(study.conditions.all(), "name")
    return merge_table(
        table,
        study.stimuli.all(),
        "key",
        "prompt condition text simulated",
        prompt=table.look_up(table.texts("prompt"), prompts, "prompt"),
        condition=table.look_up(table.texts("condition"), conditions, "condition"),
        study=[study.pk] * len(table),
    )


def _store_judges(study: Study, dataset: Dataset) -> dict[str, Merged]:
    counts = {}
    if study.approval.rating_judges:
        counts["Judges' ratings"] = store_judge_ratings(study, dataset)
    if study.approval.quality.text_judge:
        counts["Reviews of comments"] = store_text_reviews(study, dataset)
    return counts


def _close(study: Study) -> None:
    """Close a study that now has participants, and freeze what they saw."""
    study.refresh_from_db(fields=["state"])
    if study.state == Study.State.DRAFT and study.participants.exists():
        study.state = Study.State.CLOSED
        study.frozen_at = timezone.now() if study.participants.exclude(IMPORTED).exists() else None
        study.save(update_fields=["state", "frozen_at"])


def _compare_exclusions(study: Study, decisions: list[tuple[str, bool]], file: str) -> list[str]:
    """Warn if the quality rules now exclude others than the export did.

    Exclusions are derived afresh, so edited comments or another version's rules can change them.
    """
    now = {name for source in ANALYSABLE for name in screen_study(study, source).excluded}
    changed = [name for name, excluded in decisions if excluded != (name in now)]
    if not changed:
        return []
    return [
        f"Warning: the quality rules now give a different decision than {file} for {len(changed):,} of the "
        f"participants, such as {changed[0]}, so the report will differ. Overrule them on the quality page."
    ]
