"""Creates or updates a study from its definition, and carries a rename through every app."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import RestrictedError

from analysis.formatting import count
from analysis.text_review import new_review_jobs
from analysis.theme_draft import withdraw_unwanted_draft
from analysis.themes import revise_themes
from annotation.campaigns.seen_labels import begun_campaigns
from evenhand.errors import (
    SHOWN_PROBLEMS,
    Either,
    Flag,
    InputError,
    Message,
    joined,
    raise_problems,
    refuse_changes,
)
from evenhand.importing.kept_defaults import with_used_defaults
from evenhand.importing.rescoring import check_rescoring
from evenhand.kinds import Feature, kind_of
from evenhand.ledger.jobs import rekey_jobs
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.changes import changes_shown_to_judges, frozen_changes
from evenhand.spec.history import History
from evenhand.spec.renames import Renames, find_renames, history_after, swapped_sides, under_new_names
from evenhand.spec.study_file import StudySpec
from evenhand.spec.withheld import restore_withheld
from evenhand.studies.models import Source, Study, User
from evenhand.studies.storage.staging import importing, last_step, staged_step
from evenhand.studies.storage.transactions import lock_study
from evenhand.studies.tokens import digest
from generation.audit.revising import audit_history, audit_renames, revise_audit
from generation.judging.ratings import given_ratings, revise_judges
from generation.stimuli.definitions import outdated_responses, rename_rows, store_definition
from generation.units.late_judges import record_late_judges
from surveys.fielding import revision
from surveys.fielding.revision import prepare_revision, rename_in_answers
from surveys.recruiting.waves import follow
from surveys.simulation import clear_rehearsal

IN_A_COPY = "Undo these changes, or make them in a copy of the study under another `slug`:"
SHOWN_RENAMES = 6


class OutdatedResponsesError(InputError):
    """A change would cost responses or judges' ratings, and nobody has agreed to that."""

    option = "drop_responses"

    def __init__(self, slug: str, responses: int, ratings: int, changes: list[str]) -> None:
        self.count, self.ratings, self.changes = responses, ratings, changes[:SHOWN_PROBLEMS]
        self.agreement = f"{responses}+{ratings}" if ratings else str(responses)
        if len(changes) > SHOWN_PROBLEMS:
            self.changes.append(f"... and {len(changes) - SHOWN_PROBLEMS} more.")
        lost = [f"{responses:,} of the responses"] if responses else []
        lost += [f"{ratings:,} of the judges' ratings"] if ratings else []
        super().__init__(
            f"{' and '.join(lost)} in `{slug}` would no longer fit what was asked. Undo these changes, or "
            "discard what no longer fits ",
            Either(
                "with `evenhand load --drop-responses` (`drop_responses` in the API)",
                page=Message("by ticking ", Flag("--drop-responses")),
            ),
            joined("\n  ", [":", *self.changes]),
        )


@contextmanager
def one_change(study: Study | StudySpec, *, dry_run: bool = False) -> Iterator[None]:
    """Make a change of a study all or nothing.

    A kind with a table of its own may write too much for one transaction, so its change is an import.
    What reads the change's outcome then belongs in a `last_step`, or after the outermost block.
    """
    if kind_of(study).has_other_rows:
        with importing(study.slug, dry_run=dry_run):
            yield
    else:
        with transaction.atomic():
            yield
            transaction.set_rollback(dry_run)


def load_study(
    spec: StudySpec,
    *,
    is_demo: bool = False,
    drop_responses: bool = False,
    rescore: bool = False,
    user: User | None = None,
    is_imported: bool = False,
) -> Study:
    """Create or update a study, all or nothing. Loading the same definition again changes nothing.

    One that `is_imported` has no `user` whose rights could be checked, so it joins no earlier wave.
    """
    with one_change(spec):
        return _load(spec, is_demo, user, is_imported, drop_responses=drop_responses, rescore=rescore)


def _load(spec: StudySpec, is_demo: bool, user: User | None, is_imported: bool, **consents: bool) -> Study:
    try:
        with staged_step() if kind_of(spec).has_other_rows else nullcontext():
            defaults = {"kind": spec.kind, "is_demo": is_demo}
            study, _ = Study.objects.get_or_create(slug=spec.slug, defaults=defaults)
    except IntegrityError:
        raise InputError(f"A study `{spec.slug}` is being imported. Choose another `slug`.") from None
    study = lock_study(study)
    if (study.kind, study.is_demo) != (spec.kind, is_demo):
        owner = "the demo" if study.is_demo else "another study"
        raise InputError(f"The slug `{spec.slug}` belongs to {owner}. Give this study a `slug` of its own.")

    spec = restore_withheld(spec, study.spec if study.definition else None)
    kind, details = kind_of(study), dict[str, Any]()
    follows = getattr(spec, "follows", None)
    if follows != (getattr(study.spec, "follows", None) if study.definition else None):
        follow(study, None if is_imported else follows, user)
    if not study.definition:
        if kind.store_definition:
            kind.store_definition(study, spec)
    else:
        if study.has(Feature.SURVEY):
            spec = with_used_defaults(study, spec)
        renames, history = kind.find_history(study, spec)  # It goes on, whatever the file says of it.
        spec = spec.model_copy(update={"history": history})
        # Read through today's schema, which may have gained keys since the definition was stored.
        is_same = study.spec.model_dump_json() == spec.model_dump_json()
        if is_same and not (kind.has_other_rows and kind.has_other_rows(study, spec)):
            return study
        details = kind.revise(study, spec, renames, **consents)
        if study.jobs.exists() or study.stimuli.exists() or study.pairs.exists():
            details["renamed"] = renames.describe()

    def save() -> None:
        definition = spec.model_dump_json()
        study.title, study.definition, study.definition_digest = spec.title, definition, digest(definition)
        study.save(update_fields=["title", "definition", "definition_digest"])
        study.log("load", user, digest=study.definition_digest, **details)

    if kind.has_other_rows:
        last_step(save)
    else:
        save()
    return study


def count_loads(study: Study) -> int:
    """Count the loads that changed something: the definition, or a table that is stored apart from it."""
    return study.events.filter(action="load").count()


def describe_last_load(study: Study) -> list[str]:
    """What the last change of the definition did to stored data, in sentences."""
    details, lines = study.events.filter(action="load").latest("pk").details, []
    if renamed := details.get("renamed"):
        more = f", and {len(renamed) - SHOWN_RENAMES:,} more" if len(renamed) > SHOWN_RENAMES else ""
        lines.append(f"Renamed, with all that is stored: {', '.join(renamed[:SHOWN_RENAMES])}{more}.")
    if responses := details.get("dropped_responses"):
        lines.append(f"Responses deleted: {responses:,}.")
    if ratings := details.get("dropped_ratings"):
        lines.append(f"Judges' ratings that no longer count: {ratings:,}.")
    if added := details.get("added_pairs"):
        lines.append(f"The pairs already sampled stay, and each model gets {count(added, 'more pair')}.")
    return [*lines, *details.get("rescored", []), *details.get("notes", [])]


def find_audit_history(study: Study, spec: AuditSpec) -> tuple[Renames, History | None]:
    renames = audit_renames(study.audit, spec)
    return renames, audit_history(study, spec, renames)


def revise_audit_and_campaigns(study: Study, spec: AuditSpec, renames: Renames, **_: bool) -> dict[str, Any]:
    details = revise_audit(study, spec, renames)
    # A campaign's strata keep the models' earlier names, from which its order of drawing was made.
    for old, new in renames.judges.items():
        study.campaigns.filter(judge=old).update(judge=new)
    return details | record_late_judges(study, spec, renames.judges, begun_campaigns(study))


def store_approval_definition(study: Study, spec: ApprovalSpec) -> None:
    store_definition(study, spec)
    revise_themes(study, spec)
    withdraw_unwanted_draft(study, spec)


def find_approval_history(study: Study, spec: ApprovalSpec) -> tuple[Renames, History | None]:
    renames = find_renames(study.approval, spec)
    is_in_use = study.state != Study.State.DRAFT or revision.lasting_participants(study).exists()
    return renames, history_after(study.approval, spec, renames) if is_in_use else spec.history


def revise_approval(
    study: Study, spec: ApprovalSpec, renames: Renames, *, drop_responses: bool, rescore: bool
) -> dict[str, Any]:
    """Change an approval study to fit a new definition.

    A change is made before its cost is asked about, so that nobody agrees to one that is then refused.
    """
    _refuse_swapped_sides(study, spec, renames)
    old = _rename_approval(study, renames)
    _refuse_unasked_raters(old, spec)
    judged, asked_of_judges = given_ratings(study, old), changes_shown_to_judges(old, spec)
    if study.frozen_at:
        heading = f"`{study.slug}` has been opened, so what participants see is frozen."
        changes = frozen_changes(old, spec)
    else:
        old = revision.with_texts_filled_in(old, spec, study.approval)
        heading = f"`{study.slug}` has participants' answers, so what they answered is frozen."
        changes = list(revision.changes_to_answered(study, old, spec))
    if changes:
        refuse_changes(f"{heading} {IN_A_COPY}", changes)
    prepare_revision(study, old, spec)

    stimuli, changes = outdated_responses(study, old, spec)
    dropped = stimuli.count()
    if dropped or frozen_changes(old, spec):
        clear_rehearsal(study)
    try:
        stimuli.delete()
        store_approval_definition(study, spec)
    except RestrictedError:
        heading = (
            f"`{spec.slug}` has participants' answers about something that this would remove. "
            f"Put it back, {_discarding(study)}or make the change in a copy of the study under a new `slug`."
        )
        refuse_changes(heading, changes)
    revise_judges(study, old, spec)
    unjudged = len(judged.keys() - given_ratings(study, spec).keys())
    if (dropped or unjudged) and not drop_responses:
        changes += asked_of_judges if unjudged else []
        raise OutdatedResponsesError(study.slug, dropped, unjudged, changes)
    effects = check_rescoring(study, old, spec, allowed=rescore)
    late = record_late_judges(study, spec, renames.judges, begun_campaigns(study))
    return {"dropped_responses": dropped, "dropped_ratings": unjudged, "rescored": effects, **late}


def _refuse_swapped_sides(study: Study, spec: ApprovalSpec, renames: Renames) -> None:
    issues = revision.answered_issues(study, revision.lasting_participants(study))
    if swaps := [swap for issue, swap in swapped_sides(study.approval, spec, renames) if issue in issues]:
        refuse_changes(
            f"`{study.slug}` has participants' answers, and this would count one side's as another's. "
            f"Undo the swap, {_discarding(study)}or make it in a copy of the study under another `slug`:",
            swaps,
        )


def _refuse_unasked_raters(old: ApprovalSpec, spec: ApprovalSpec) -> None:
    """A judge with no other task rates every response, which costs money that nobody chose to spend."""
    readers = {old.quality.text_judge, old.theme_judge}
    raise_problems(
        [
            f"The judge `{judge.name}` would no longer read comments, so the next run would pay it to rate "
            "every response. Remove it from the judges as well. If you want its ratings, add it again later."
            for judge in spec.rating_judges
            if judge.name in readers
        ]
    )


def _discarding(study: Study) -> str:
    sources = set(study.participants.values_list("source", flat=True).distinct())
    return "discard the pilot's answers, " if Source.PILOT in sources and Source.REAL not in sources else ""


def _rename_approval(study: Study, renames: Renames) -> ApprovalSpec:
    """Rename what a locked study stores, and return its stored definition under the new names."""
    old = study.approval
    if not renames.describe():
        return old
    renamed = under_new_names(old, renames)
    rename_rows(study, old, renamed, renames)
    rename_in_answers(study, renames)
    if (judge := old.quality.text_judge) and judge in renames.judges:
        before = new_review_jobs(study, old.endpoints[judge])
        after = new_review_jobs(study, renamed.endpoints[renames.judges[judge]])
        rekey_jobs(study, {new_job.key: after[block].key for block, new_job in before.items()})
    return renamed
