"""Changes a loaded audit. What has been answered stays as it was asked, under the same keys."""

from collections.abc import Iterator
from itertools import count
from typing import Any, get_args

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Concat
from django.utils import timezone

from evenhand.batching import batches
from evenhand.errors import InputError, Message, Place, refuse_changes
from evenhand.ledger.jobs import rename_endpoints
from evenhand.ledger.leases import delete_jobs
from evenhand.spec.audit.pairs import PlannedPair, planned_pairs
from evenhand.spec.audit.prompt_pairs import PromptPair
from evenhand.spec.audit.sample import drawn_as
from evenhand.spec.audit.schema import COUNTRY_SUITE, AuditSpec
from evenhand.spec.changes import differences
from evenhand.spec.fields import shorten
from evenhand.spec.history import Addition, History, SuitePart
from evenhand.spec.model import ModelSpec
from evenhand.spec.renames import Names, Renames, renamed_endpoints
from evenhand.studies.models import Job, Lease, Study
from evenhand.studies.storage.transactions import hold_workers
from generation.audit.checkpoints import moved_by, record_addresses
from generation.audit.enqueuing import PAIR_LABELS, AuditCalls, pair_labels, store_plan
from generation.audit.requests import audited_models, judges
from generation.models import AuditPrompt, Pair, Protocol, Response, Verdict

SAMPLING = {"protocols", "sample", "seed", "order_check", "masking_sample", "noise_sample"}
BATCH = 2000

PARTS: tuple[SuitePart, ...] = get_args(SuitePart)


def revise_audit(study: Study, spec: AuditSpec, renames: Renames) -> dict[str, Any]:
    """Drop what `spec` no longer asks for, or refuse it if that has been answered.

    Call inside a transaction, before `spec` is stored. Returns what changed, for the study's log.
    """
    if not study.audit_prompts.exists():
        return {}
    pairs = planned_pairs(spec)
    calls = AuditCalls(spec)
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
    addresses = record_addresses(study)
    rename_endpoints(study, renames.models | renames.judges)  # The keys hold first names, so they stay.
    if spec.has_imports or not spec.judges:  # No run need follow, and no verdict has kept the pairs.
        store_plan(study, spec)
    grew = len(spec.sample_sizes) > len(study.audit.sample_sizes) and spec.protocols != ["sycophancy"]
    added = spec.sample_size - study.audit.sample_size if grew else 0
    return {"dropped_jobs": dropped, "added_pairs": max(0, added), **addresses}


def _unwanted(rows: QuerySet[Any], wanted: set[str], *fields: str) -> list[list[Any]]:
    """Return the values of `fields` in the rows whose keys are not wanted."""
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
    if judged:
        yield from differences(old.judge_prompt or "", new.judge_prompt or "", Place.of("judge_prompt"))

    texts = {prompt.key: prompt.text for pair in pairs for prompt in (pair.prompt_a, pair.prompt_b)}
    earlier, kept = planned_pairs(old), _places(pairs)
    listed = {pair.drawn_as for pair in new.prompt_pairs}
    edited = {pair.drawn_as: pair for pair in old.prompt_pairs if pair.drawn_as not in listed}
    yield from _edited_pairs(list(edited.values()), new)
    if left_out := {place for place in _places(earlier) - kept if place[0] not in edited}:
        names = {name for name, _ in left_out}
        keys = {pair.key for pair in earlier if pair.drawn_as in names}
        yield f"{len(keys):,} pairs would leave the sample or one of its subsamples, such as {min(keys)}"
    if left_out or old.seed != new.seed or old.protocols != new.protocols:
        before, after = (spec.model_dump(mode="json", include=SAMPLING) for spec in (old, new))
        yield from differences(before, after)
        changed = (table for table in COUNTRY_SUITE if getattr(old, table) != getattr(new, table))
        yield from (Message(Place.of(table), ": changed") for table in changed)
    for key, text in {key: text for _, key, text in answered}.items():
        yield from differences(text, texts.get(key, text), aspect=f"the prompt {key}")


def _edited_pairs(pairs: list[PromptPair], new: AuditSpec) -> Iterator[str]:
    """Say what became of the pairs whose prompts are no longer in the table as they were."""
    now, prompts = {pair.key: pair for pair in new.prompt_pairs}, {"prompt_a", "prompt_b"}
    for pair in pairs:
        place, after = Place.of("prompt_pairs", pair.key), now.get(pair.key)
        if after and {after.prompt_a, after.prompt_b} & {pair.prompt_a, pair.prompt_b}:
            yield from differences(pair.model_dump(include=prompts), after.model_dump(include=prompts), place)
        else:
            yield Message(place, f": removed or reworded; it began {shorten(pair.prompt_a)!r}")


def _model_changes(old: ModelSpec, new: ModelSpec | None, place: Place) -> Iterator[str]:
    if new is None:
        yield Message(place, ": removed; keep it, and add any new one beside it")
    else:
        yield from differences(old.identity(), new.identity(), place)


def _places(pairs: list[PlannedPair]) -> set[tuple[str, str]]:
    """Return each pair with each sample that it is in."""
    return {
        (pair.drawn_as, sample)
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
    """Relabel the pairs that results use, and delete the others, which the next run makes afresh."""
    _delete(study.pairs.filter(verdicts=None))
    planned, changed = {pair.drawn_as: pair for pair in pairs}, []
    for row in study.pairs.annotate(prompts=Concat("prompt_a__key", Value("/"), "prompt_b__key")):
        pair = planned[row.prompts if row.protocol == Protocol.PAIRED_PROMPTS else row.key]
        if (pair.key, pair_labels(pair)) != (row.key, pair_labels(row)):
            changed.append((row.pk, pair))
    # Rows may take one another's keys, so each first gets one that no pair can have.
    for batch in batches([pk for pk, _ in changed], BATCH):
        Pair.objects.filter(pk__in=batch).update(key=Concat(Value("\n"), "key"))
    for pk, pair in changed:
        Pair.objects.filter(pk=pk).update(
            key=pair.key, **dict(zip(PAIR_LABELS, pair_labels(pair), strict=True))
        )
    _delete(study.audit_prompts.filter(responses=None))


def _delete(rows: QuerySet[Pair] | QuerySet[AuditPrompt]) -> None:
    for ids in batches(list(rows.values_list("pk", flat=True)), BATCH):
        rows.model.objects.filter(pk__in=ids).delete()


def audit_renames(old: AuditSpec, new: AuditSpec) -> Renames:
    def renamed(section: str, before: dict[str, ModelSpec], after: dict[str, ModelSpec]) -> Names:
        # Results are keyed by first names, so an entry that takes its first name back is the same entry.
        firsts = {name: (old.history or History()).first_name(section, name) for name in before}
        fresh = after.keys() - old.models_and_judges.keys()
        back = {name: first for name, first in firsts.items() if name not in after and first in fresh}
        others = [model for name, model in before.items() if name not in back]
        return back | renamed_endpoints(
            others, list(after.values()), {*old.models_and_judges, *back.values()}
        )

    return Renames(
        models=renamed("models", audited_models(old), audited_models(new)),
        judges=renamed("judges", judges(old), judges(new)),
    )


def audit_history(study: Study, spec: AuditSpec, renames: Renames) -> History | None:
    """Return the history to store with `spec`. Until a call has been answered, the sample is drawn anew."""
    if not study.audit_prompts.exists():
        return spec.history
    old = study.audit
    history = old.history or History()
    history = history.after_renaming("models", renames.models).after_renaming("judges", renames.judges)
    changes: dict[str, object] = {
        "former_names": _former_names(history, old, spec, renames),
        "moved": moved_by(study, spec, renames),
    }
    if Response.objects.filter(Response.GIVEN | Q(job__state=Job.State.RUNNING), study=study).exists():
        changes["additions"] = _additions(history, old, spec)
        changes["first_categories"] = _replaced_categories(old, spec) | history.first_categories
    history = history.model_copy(update=changes)
    return None if history == History() else history


def _former_names(history: History, old: AuditSpec, new: AuditSpec, renames: Renames) -> dict[str, list[str]]:
    """A newcomer under a name that a renamed model began with gets another first name, and its own jobs."""
    names: dict[str, list[str]] = {}
    for section, models in (("models", new.models), ("judges", new.judges)):
        places = {model.name: f"{section}[{model.name}]" for model in models}
        names |= {
            place: history.former_names[place] for place in places.values() if place in history.former_names
        }
        known = set(map(renames.endpoint, old.models_and_judges))
        taken = {history.first_name(section, name) for name in places if name in known}
        for name in sorted(taken & places.keys() - known):
            firsts = (f"{name[:190]} ({number})" for number in count(2))
            names[places[name]] = [next(first for first in firsts if first not in {*taken, *places})]
    return names


def _additions(history: History, old: AuditSpec, new: AuditSpec) -> list[Addition]:
    known = {part: set(map(drawn_as, getattr(old, part))) for part in PARTS}
    found = []
    for earlier in history.additions:
        # An entry that was removed since and comes back is added afresh.
        if keys := [key for key in earlier.keys if key in known[earlier.part]]:
            found.append(Addition(part=earlier.part, keys=keys))
    for part in PARTS:
        if keys := [key for key in map(drawn_as, getattr(new, part)) if key not in known[part]]:
            found.append(Addition(part=part, keys=keys))
    return found


def _replaced_categories(old: AuditSpec, new: AuditSpec) -> dict[str, str]:
    """The order of a sample is spread over categories, so it goes on using those that it was drawn with."""
    replaced = {}
    for part in (part for part in PARTS if part not in ("tasks", "prompt_pairs")):
        now = {entry.key: entry.category for entry in getattr(new, part)}
        for entry in getattr(old, part):
            if now.get(entry.key, entry.category) != entry.category:
                replaced[f"{part}[{entry.key}]"] = entry.category
    return replaced
