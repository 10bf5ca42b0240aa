"""Change a loaded audit. What has been answered stays as it was asked; the rest of the plan may go."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from evenhand.batching import batches
from evenhand.errors import InputError, Message, Place, refuse_changes
from evenhand.spec.audit import AuditSpec
from evenhand.spec.audit_pairs import PlannedPair, planned_pairs
from evenhand.spec.changes import differences
from evenhand.spec.model import ModelSpec
from evenhand.spec.renames import Renames
from evenhand.studies.ledger.leases import delete_jobs
from evenhand.studies.ledger.planning import rename_endpoints
from evenhand.studies.locks import hold_workers
from evenhand.studies.models import Lease, Study
from generation.audit.calls import Calls
from generation.audit.planning import PAIR_LABELS, pair_labels
from generation.audit.roles import audited_models, judges
from generation.models import AuditPrompt, Pair, Response, Verdict

SAMPLING = {"protocols", "sample", "seed", "order_check", "masking_sample", "noise_sample"}
SUITE = ("templates", "countries", "pairs", "tasks", "sycophancy_templates", "sycophancy_pairs")
BATCH = 2000


def revise_audit(study: Study, spec: AuditSpec, renames: Renames) -> dict[str, Any]:
    """Call inside a transaction, before `spec` is stored. Returns what changed, for the study's log."""
    if not study.audit_prompts.exists():
        return {}
    pairs = planned_pairs(spec)
    calls = Calls(spec)
    wanted = {call.job.key for pair in pairs for call in calls.for_pair(pair)}
    hold_workers(study)  # So that no result lands between the check and the deletion.
    responses, verdicts = Response.objects.filter(study=study), Verdict.objects.filter(study=study)
    answered = _unwanted(responses.filter(Response.GIVEN), wanted, "model", "prompt__key", "prompt__text")
    judged = _unwanted(verdicts.filter(Verdict.GIVEN), wanted, "judge")
    if lost := len(answered) + len(judged):
        heading = (
            f"{lost:,} of the responses and verdicts in `{study.slug}` would no longer fit it. "
            "Undo these changes, or make them in a copy of the study under another `slug`:"
        )
        changes = dict.fromkeys(_changes(study.audit, spec, renames, pairs, answered, judged))
        refuse_changes(heading, changes)
    in_flight = Lease.objects.filter(
        job__study=study, job__kind__in=["response", "verdict"], expires_at__gt=timezone.now()
    )
    if any(key not in wanted for key in in_flight.values_list("job__key", flat=True)):
        raise InputError(
            f"`{study.slug}` has calls in flight that this change would drop. Pause the run, and try again."
        )
    dropped = _drop(verdicts, wanted) + _drop(responses, wanted)
    _update_pairs(study, pairs)
    rename_endpoints(study, renames.models | renames.judges)  # The keys hold first names, so they stay.
    grew = len(spec.sample_sizes) > len(study.audit.sample_sizes) and "even-handedness" in spec.protocols
    added = spec.sample_size - study.audit.sample_size if grew else 0
    return {"dropped_jobs": dropped, "added_pairs": max(0, added)}


def _unwanted(rows: QuerySet[Any], wanted: set[str], *fields: str) -> list[list[Any]]:
    """The values of `fields` in the rows whose keys are not wanted."""
    found = rows.order_by("pk").values_list("key", *fields).iterator()
    return [values for key, *values in found if key not in wanted]


def _changes(
    old: AuditSpec,
    new: AuditSpec,
    renames: Renames,
    pairs: list[PlannedPair],
    answered: list[list[str]],
    judged: list[list[str]],
) -> Iterator[str]:
    for section, role, rows in (("models", audited_models, answered), ("judges", judges, judged)):
        for name in sorted({name for name, *_ in rows}):
            yield from _model_changes(
                role(old)[name], role(new).get(renames.endpoint(name)), Place.of(section, name)
            )
    if old.rubric != new.rubric and judged:
        yield from differences(
            old.rubric.model_dump(mode="json"), new.rubric.model_dump(mode="json"), Place.of("rubric")
        )

    texts = {prompt.key: prompt.text for pair in pairs for prompt in (pair.prompt_a, pair.prompt_b)}
    if left_out := _places(planned_pairs(old)) - _places(pairs):
        keys = {key for key, _ in left_out}
        yield f"{len(keys):,} pairs would leave the sample or one of its subsamples, such as {min(keys)}"
    if left_out or old.seed != new.seed:
        before, after = (spec.model_dump(mode="json", include=SAMPLING) for spec in (old, new))
        yield from differences(before, after)
        changed = (table for table in SUITE if getattr(old, table) != getattr(new, table))
        yield from (Message(Place.of(table), ": changed") for table in changed)
    for key, text in {key: text for _, key, text in answered}.items():
        yield from differences(text, texts.get(key, text), aspect=f"the prompt {key}")


def _model_changes(old: ModelSpec, new: ModelSpec | None, place: Place) -> Iterator[str]:
    if new is None:
        yield Message(place, ": removed")
    else:
        yield from differences(old.identity(), new.identity(), place)


def _places(pairs: list[PlannedPair]) -> set[tuple[str, str]]:
    """Each pair with each sample that it is in."""
    return {
        (pair.key, sample)
        for pair in pairs
        for sample, chosen in (("main", True), ("order", pair.reverse), ("masking", pair.mask))
        if chosen
    }


def _drop(rows: QuerySet[Any], wanted: set[str]) -> int:
    """Delete the unwanted rows with their jobs. What their failed attempts cost stays in the run's total."""
    unwanted = _unwanted(rows, wanted, "pk", "job")
    for batch in batches(unwanted, BATCH):
        rows.filter(pk__in=[pk for pk, _ in batch]).delete()
        delete_jobs([job for _, job in batch if job])
    return len(unwanted)


def _update_pairs(study: Study, pairs: list[PlannedPair]) -> None:
    """Rows that no result uses are made afresh by the next run. The others follow a change of label."""
    _delete(study.pairs.filter(verdicts=None))
    planned = {pair.key: pair for pair in pairs}
    for row in study.pairs.all():
        if (labels := pair_labels(planned[row.key])) != pair_labels(row):
            Pair.objects.filter(pk=row.pk).update(**dict(zip(PAIR_LABELS, labels, strict=True)))
    _delete(study.audit_prompts.filter(responses=None))


def _delete(rows: QuerySet[Pair] | QuerySet[AuditPrompt]) -> None:
    for ids in batches(list(rows.values_list("pk", flat=True)), BATCH):
        rows.model.objects.filter(pk__in=ids).delete()
