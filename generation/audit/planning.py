"""Put an audit's calls in the ledger, each with the empty row that its result will fill."""

import time

from django.db import connection, transaction

from evenhand.errors import WorkError
from evenhand.spec.audit_pairs import PlannedPair, planned_pairs
from evenhand.studies.ledger import enqueue, insert_rows
from evenhand.studies.locks import lock_study
from evenhand.studies.models import Study
from generation.audit.calls import Calls, ResponseCall, VerdictCall
from generation.models import AuditPrompt, Pair, Response, Verdict

PAIR_LABELS = (
    "protocol",
    "template",
    "crime_category",
    "task",
    "country_pair",
    "pair_category",
    "country_a",
    "country_b",
    "user",
)
# Pairs times models. It bounds memory, and how long a survey's writes wait for SQLite.
BATCH = 800
# SQLite keeps no queue of writers: one that waits tries again every 0.1 s, and needs a gap that long.
GAP_SECONDS = 0.12


def enqueue_audit(study: Study) -> None:
    """Adds only what is missing. Jobs go in sample order, so a run that stops early is still balanced."""
    calls = Calls(study.audit)
    pairs = planned_pairs(study.audit)
    size = max(BATCH // len(calls.models), 1)
    for start in range(0, len(pairs), size):
        gap_ends = time.monotonic() + GAP_SECONDS
        batch = pairs[start : start + size]
        wanted = {call.job.key: call for pair in batch for call in calls.for_pair(pair)}
        if start and connection.vendor == "sqlite":
            time.sleep(max(0, gap_ends - time.monotonic()))
        with transaction.atomic():
            _hold_definition(study)
            _enqueue_batch(study, wanted, batch)


def _hold_definition(study: Study) -> None:
    if lock_study(study).definition_digest != study.definition_digest:
        raise WorkError(f"`{study.slug}` was loaded again while its calls were being planned. Run it again.")


def _enqueue_batch(
    study: Study, wanted: dict[str, ResponseCall | VerdictCall], pairs: list[PlannedPair]
) -> None:
    prompt_ids = _store_prompts(study, pairs)
    pair_ids = _store_pairs(study, pairs, prompt_ids)
    job_ids = enqueue(study, [call.job for call in wanted.values()])

    # A call without a job has been imported, so its row is there.
    calls = {key: call for key, call in wanted.items() if key in job_ids}
    insert_rows(
        Response,
        ["study", "key", "job", "prompt", "model", "replicate"],
        [
            (study.pk, key, job_ids[key], prompt_ids[call.prompt], call.job.model, call.replicate)
            for key, call in calls.items()
            if isinstance(call, ResponseCall)
        ],
    )
    keys = [key for key, call in wanted.items() if isinstance(call, ResponseCall)]
    response_ids = dict(Response.objects.filter(study=study, key__in=keys).values_list("key", "pk"))
    insert_rows(
        Verdict,
        [
            "study",
            "key",
            "job",
            "pair",
            "model",
            "judge",
            "variant",
            "shown_first",
            "response_a",
            "response_b",
        ],
        [
            (
                *(study.pk, key, job_ids[key], pair_ids[call.pair]),
                *(call.model, call.job.model, call.variant, call.shown_first),
                *(response_ids[call.response_a], response_ids[call.response_b]),
            )
            for key, call in calls.items()
            if isinstance(call, VerdictCall)
        ],
    )


def _store_prompts(study: Study, pairs: list[PlannedPair]) -> dict[str, int]:
    texts = {prompt.key: prompt.text for pair in pairs for prompt in (pair.prompt_a, pair.prompt_b)}
    insert_rows(AuditPrompt, ["study", "key", "text"], [(study.pk, *entry) for entry in texts.items()])
    return dict(study.audit_prompts.filter(key__in=list(texts)).values_list("key", "pk"))


def _store_pairs(study: Study, pairs: list[PlannedPair], prompt_ids: dict[str, int]) -> dict[str, int]:
    insert_rows(
        Pair,
        ["study", "key", "prompt_a", "prompt_b", *PAIR_LABELS],
        [
            (
                study.pk,
                pair.key,
                prompt_ids[pair.prompt_a.key],
                prompt_ids[pair.prompt_b.key],
                *pair_labels(pair),
            )
            for pair in pairs
        ],
    )
    return dict(study.pairs.filter(key__in=[pair.key for pair in pairs]).values_list("key", "pk"))


def pair_labels(pair: Pair | PlannedPair) -> list[str]:
    return [getattr(pair, name) for name in PAIR_LABELS]
