"""Turns participants' comments into units, so that a judge and annotators can give them themes."""

from django.db import transaction
from django.db.models import Expression, F, Q, QuerySet, Value
from django.db.models.functions import Concat

from analysis.evidence.sample import (
    RATED,
    REHEARSED,
    blocks_of,
    count_raters,
    default_source,
    shares_sides,
    side_field,
)
from analysis.models import Comment
from evenhand.ledger.estimates import ModelEstimate
from evenhand.llm import estimate_tokens
from evenhand.spec.approval.schema import COMMENT, ApprovalSpec
from evenhand.studies.models import Source, Study
from evenhand.studies.storage.inserting import insert_rows
from evenhand.studies.storage.transactions import lock_study
from generation.judging.exchange import JUDGE_TOKENS
from generation.models import Unit
from generation.units import judging
from generation.units.storing import NewUnit, add_units, store_codebook
from surveys.models import Assignment

COMMENTED = Q(feedback__regex=r"\S")


def commented_blocks(study: Study, source: str) -> QuerySet[Assignment]:
    return blocks_of(study, source).filter(RATED, COMMENTED).order_by("pk")


def group_fields(spec: ApprovalSpec) -> dict[str, F | Expression]:
    """Return a block's side and condition. Sides without shared labels are not pooled across issues."""
    side: F | Expression = F(f"stance__side__{side_field(spec)}")
    if len(spec.issues) > 1 and not shares_sides(spec):
        side = Concat("stance__issue__key", Value(": "), side)
    return {"side": side, "condition": F("stimulus__condition__name")}


def ungathered_blocks(study: Study) -> QuerySet[Assignment]:
    """Return the comments that are no units yet. They are of the source that a report takes by default."""
    if not study.approval.themes:
        return Assignment.objects.none()
    blocks = commented_blocks(study, default_source(study, count_raters(study))).filter(comment=None)
    return blocks.exclude(REHEARSED) if study.approval.theme_judge else blocks


def rehearsed_units(study: Study) -> list[int]:
    """Return the ids of a rehearsal's comments that became units while the study had no judge."""
    blocks = blocks_of(study, Source.SIMULATED).filter(REHEARSED)
    return list(Comment.objects.filter(assignment__in=blocks).values_list("unit", flat=True))


def gather_comments(study: Study) -> None:
    """Make a unit of each new comment. Only its screened text is kept there, so no other can be passed on."""
    if not study.approval.themes:
        return
    from analysis.evidence.privacy import PrivacyScreen  # It loads pandas.

    # Screening is slow, so it comes before the transaction, which makes a live survey's saves wait.
    screen, written = PrivacyScreen(study), ungathered_blocks(study).values_list("pk", "feedback")
    _store_comments(study, {block: screen.text(text, "free_text") for block, text in written})


@transaction.atomic
def _store_comments(study: Study, screened: dict[int, str]) -> None:
    study = lock_study(study)  # A withdrawal takes this lock too, so no unit outlives its comment.
    if default_source(study, count_raters(study)) == Source.REAL:
        # Or campaigns would spend their samples on simulated comments, which the report leaves out.
        Comment.objects.filter(unit__study=study, assignment__participant__source=Source.SIMULATED).delete()
    groups = group_fields(study.approval)
    rows = ungathered_blocks(study).values_list("pk", "participant", *groups.values())
    units = {
        block: NewUnit(
            f"c{block:07}",
            {COMMENT: screened[block], **dict(zip(groups, cells, strict=True))},
            str(participant),
        )
        for block, participant, *cells in rows
        if block in screened
    }
    add_units(study, units.values())
    ids = dict(study.units.values_list("key", "pk"))
    insert_rows(Comment, ["assignment", "unit"], ((block, ids[unit.key]) for block, unit in units.items()))


def revise_themes(study: Study, spec: ApprovalSpec) -> None:
    """Follow a new definition, whose sides and conditions are stored already. Call with the run locked."""
    judging.withdraw_unwanted(study, spec)
    store_codebook(study, spec.codebook)
    groups = group_fields(spec)
    blocks = Assignment.objects.filter(comment__unit__study=study)
    renamed = [
        Unit(pk=pk, columns=now)
        for pk, columns, *cells in blocks.values_list(
            "comment__unit", "comment__unit__columns", *groups.values()
        )
        if (now := columns | dict(zip(groups, cells, strict=True))) != columns
    ]
    Unit.objects.bulk_update(renamed, ["columns"], batch_size=100)


def enqueue_themes(study: Study) -> None:
    if study.approval.themes:
        gather_comments(study)
        judging.enqueue_labels(study)


def count_uncoded(study: Study) -> int:
    """Return how many labels the next run would ask for."""
    if not (study.approval.themes and study.approval.theme_judge):
        return 0
    return judging.count_unplanned(study) + ungathered_blocks(study).count()


def count_theme_tokens(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    spec = study.approval
    if not (spec.theme_judge and (codebook := spec.codebook)):
        return {}
    model = judging.count_tokens(study, retry_all).get(spec.theme_judge, ModelEstimate())
    asked = estimate_tokens(judging.instructions(codebook))
    for text in ungathered_blocks(study).values_list("feedback", flat=True).iterator():
        model.calls += 1
        model.prompt_tokens += (tokens := asked + estimate_tokens(text))
        model.most_prompt_tokens += tokens
        model.completion_tokens += judging.TOKENS_AN_ANSWER * len(spec.themes)
        model.most_completion_tokens += spec.endpoints[spec.theme_judge].max_tokens or JUDGE_TOKENS
    return {spec.theme_judge: model}
