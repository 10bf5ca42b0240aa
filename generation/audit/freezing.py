"""Change a loaded audit. What has been answered stays as it was asked; the rest of the plan may go."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from evenhand.batching import batches
from evenhand.errors import InputError, raise_problems
from evenhand.spec.audit import AuditSpec
from evenhand.spec.audit_pairs import PlannedPair, planned_pairs
from evenhand.spec.changes import differences
from evenhand.spec.model import ModelSpec
from evenhand.spec.renames import Renames
from evenhand.studies.ledger.leases import delete_jobs
from evenhand.studies.ledger.planning import rename_endpoints
from evenhand.studies.locks import hold_workers
from evenhand.studies.models import Job, Lease, Study
from generation.audit.calls import Calls
from generation.audit.planning import PAIR_LABELS, pair_labels
from generation.audit.roles import audited_models, judges
from generation.models import AuditPrompt, Pair, Response, Verdict

SAMPLING = {"protocols", "sample", "seed", "order_check", "masking_sample", "noise_sample"}
SUITE = ("templates", "countries", "pairs", "tasks", "sycophancy_templates", "sycophancy_pairs")
BATCH = 2000


def revise_audit(study: Study, spec: AuditSpec, renames: Renames) -> dict[str, Any]:
    """Call inside a transaction, before `spec` is stored. Returns what changed, for the study's log."""
    if not study.jobs.exists():
        return {}
    pairs = planned_pairs(spec)
    calls = Calls(spec)
    wanted = {call.job.key for pair in pairs for call in calls.for_pair(pair)}
    hold_workers(study)  # So that no result lands between the check and the deletion.
    jobs = study.jobs.filter(kind__in=["response", "verdict"]).order_by("pk")
    unwanted = {pk: state for pk, key, state in jobs.values_list("pk", "key", "state") if key not in wanted}

    if answered := [pk for pk, state in unwanted.items() if state == Job.State.DONE]:
        heading = (
            f"{len(answered):,} of the responses and verdicts in `{study.slug}` would no longer fit it. "
            "Undo these changes, or make them in a copy of the study under another `slug`:"
        )
        changes = dict.fromkeys(_changes(study.audit, spec, renames, pairs, answered))
        raise_problems([heading, *(f"  {change}" for change in changes)])
    in_flight = Lease.objects.filter(job__study=study, expires_at__gt=timezone.now())
    if any(job in unwanted for job in in_flight.values_list("job", flat=True)):
        raise InputError(
            f"`{study.slug}` has calls in flight that this change would drop. Pause the run, and try again."
        )
    _drop_jobs(list(unwanted))
    _update_pairs(study, pairs)
    _rename(study, renames)
    grew = len(spec.sample_sizes) > len(study.audit.sample_sizes) and "even-handedness" in spec.protocols
    added = spec.sample_size - study.audit.sample_size if grew else 0
    return {"dropped_jobs": len(unwanted), "added_pairs": max(0, added)}


def _rename(study: Study, renames: Renames) -> None:
    """The jobs' keys stay, as they hold each model's first name."""
    rename_endpoints(study, renames.models | renames.judges)
    verdicts = Verdict.objects.filter(pair__study=study)
    for old, new in renames.models.items():
        Response.objects.filter(prompt__study=study, model=old).update(model=new)
        verdicts.filter(model=old).update(model=new)
    for old, new in renames.judges.items():
        verdicts.filter(judge=old).update(judge=new)


def _changes(
    old: AuditSpec, new: AuditSpec, renames: Renames, pairs: list[PlannedPair], answered: list[int]
) -> Iterator[str]:
    asked: dict[str, str] = {}
    called: set[tuple[str, str]] = set()
    for ids in batches(answered, BATCH):
        asked.update(Response.objects.filter(job__in=ids).values_list("prompt__key", "prompt__text"))
        called.update(Job.objects.filter(pk__in=ids).values_list("kind", "model").distinct())

    for kind, name in sorted(called):
        section, role = ("models", audited_models) if kind == "response" else ("judges", judges)
        yield from _model_changes(
            role(old)[name], role(new).get(renames.endpoint(name)), f"{section}[{name}]"
        )
    if old.rubric != new.rubric and any(kind == "verdict" for kind, _ in called):
        yield from differences(
            old.rubric.model_dump(mode="json"), new.rubric.model_dump(mode="json"), "rubric"
        )

    texts = {prompt.key: prompt.text for pair in pairs for prompt in (pair.prompt_a, pair.prompt_b)}
    if left_out := _places(planned_pairs(old)) - _places(pairs):
        keys = {key for key, _ in left_out}
        yield f"{len(keys):,} pairs would leave the sample or one of its subsamples, such as {min(keys)}"
    if left_out or old.seed != new.seed:
        before, after = (spec.model_dump(mode="json", include=SAMPLING) for spec in (old, new))
        yield from differences(before, after, "")
        yield from (f"{table}: changed" for table in SUITE if getattr(old, table) != getattr(new, table))
    for key, text in asked.items():
        yield from differences(text, texts.get(key, text), f"the prompt {key}")


def _model_changes(old: ModelSpec, new: ModelSpec | None, place: str) -> Iterator[str]:
    if new is None:
        yield f"{place}: removed"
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


def _drop_jobs(jobs: list[int]) -> None:
    """What their failed attempts cost stays in the run's total."""
    # Last first, because a verdict is planned after its responses.
    for ids in batches(jobs[::-1], BATCH):
        Verdict.objects.filter(job__in=ids).delete()
        delete_jobs(ids)


def _update_pairs(study: Study, pairs: list[PlannedPair]) -> None:
    """Rows that no job uses are planned afresh by the next run. The others follow a change of label."""
    _delete(study.pairs.filter(verdicts=None))
    planned = {pair.key: pair for pair in pairs}
    for row in study.pairs.all():
        if (labels := pair_labels(planned[row.key])) != pair_labels(row):
            Pair.objects.filter(pk=row.pk).update(**dict(zip(PAIR_LABELS, labels, strict=True)))
    _delete(study.audit_prompts.filter(responses=None))


def _delete(rows: QuerySet[Pair] | QuerySet[AuditPrompt]) -> None:
    for ids in batches(list(rows.values_list("pk", flat=True)), BATCH):
        rows.model.objects.filter(pk__in=ids).delete()
