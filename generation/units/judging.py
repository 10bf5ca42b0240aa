"""Has a study's judges label each unit. A judge sees the codebook and the shown columns, and nothing else."""

import json
from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from evenhand.batching import batches
from evenhand.kinds import kind_of
from evenhand.ledger.estimates import ModelEstimate
from evenhand.ledger.jobs import BATCH, NewJob, enqueue, job_key, withdraw_jobs
from evenhand.ledger.runs import settled_keys
from evenhand.llm import ChatRequest, Reply, estimate_tokens
from evenhand.spec.codebook import Codebook, Option, Question
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Job, Study
from evenhand.studies.storage.inserting import insert_rows
from evenhand.studies.storage.transactions import lock_study, short_transaction
from generation.judging.exchange import (
    JUDGE_TOKENS,
    QUOTATION_RULE,
    Choices,
    ask_judge,
    object_schema,
    read_answers,
)
from generation.models import CodebookVersion, JudgeLabel, Unit
from generation.units.storing import HasUnits, codebook_of, unit_settings

LABEL = "label"
TOKENS_AN_ANSWER = 12
HOW_TO_ANSWER = {
    "choice": "The value is exactly one of these strings:",
    "scale": "The value is exactly one of these strings, which are ordered from lowest to highest:",
    "set": "The value is an object with every key below, each true or false. Several may be true, or none:",
}


def instructions(codebook: Codebook) -> str:
    parts = [
        f"You label a text by answering the questions of a codebook. {QUOTATION_RULE}",
        codebook.instructions,
        "Reply with one JSON object and nothing else. It has one key for each of these questions.",
        *map(_describe_question, codebook.closed),
    ]
    return "\n\n".join(filter(None, parts))


def _describe_question(question: Question) -> str:
    head = [f'"{question.key}": {question.text}', HOW_TO_ANSWER[question.type]]
    return "\n".join([*head, *map(_describe_option, question.options)])


def _describe_option(option: Option) -> str:
    name, *examples = (json.dumps(text, ensure_ascii=False) for text in [option.name, *option.examples])
    meaning = f": {option.definition}" if option.definition else ""
    return f"- {name}{meaning}" + (f" (examples: {', '.join(examples)})" if examples else "")


def _choices(codebook: Codebook) -> Choices:
    return {
        each.key: object_schema({name: {"type": "boolean"} for name in each.names})
        if each.is_set
        else each.names
        for each in codebook.closed
    }


class LabelHandler:
    def request(self, job: Job) -> ChatRequest:
        codebook, texts = _asked(job)
        return ask_judge(job, instructions(codebook), texts, _choices(codebook))

    def store(self, job: Job, reply: Reply) -> None:
        codebook, texts = _asked(job)
        answers: dict[str, Any] = read_answers(reply, _choices(codebook), texts.values())
        for each in codebook.closed:
            if each.is_set:
                answers[each.key] = [name for name in each.names if answers[each.key][name]]
        JudgeLabel.objects.filter(job=job).update(answers=answers)


def _asked(job: Job) -> tuple[Codebook, dict[str, str]]:
    label = JudgeLabel.objects.select_related("codebook", "unit").get(job=job)
    return label.codebook.codebook, label.codebook.codebook.shown(label.unit.columns)


def identity_of(judge: ModelSpec) -> str:
    return job_key(judge.identity())


def label_key(codebook: Codebook, judge: ModelSpec, unit: str) -> str:
    """A unit's key stands for its text, because a text cannot change once it has been labelled."""
    return job_key(LABEL, codebook.digest, judge.name, judge.identity(), unit)


def of_present_judges(study: Study) -> Q:
    """Select the labels of the study's judges. One that had the same name and other settings is another."""
    judges = Q(pk__in=[])
    for judge in unit_settings(study).labellers:
        judges |= Q(judge=judge.name, identity=identity_of(judge))
    return judges


def counted_labels(study: Study, version: CodebookVersion | None = None) -> QuerySet[JudgeLabel]:
    """Return the labels that the study's present judges gave under one version, by default the current."""
    if not (version := version or codebook_of(study)):
        return JudgeLabel.objects.none()
    return JudgeLabel.objects.filter(JudgeLabel.GIVEN, of_present_judges(study), codebook=version)


def _missing(study: Study, spec: HasUnits) -> dict[str, tuple[ModelSpec, int]]:
    """Return the judge and the unit's id of each label that `spec` wants called for, by its key."""
    called = [judge for judge in spec.labellers if not judge.imported]
    if not called or not (codebook := spec.codebook):
        return {}
    rows = JudgeLabel.objects.filter(JudgeLabel.GIVEN, study=study, codebook__digest=codebook.digest)
    given = set(rows.values_list("judge", "identity", "unit"))
    judges = [(judge, identity_of(judge)) for judge in called]
    unjudged = set(find(study) if (find := kind_of(study).unjudged) else ())
    return {
        label_key(codebook, judge, key): (judge, unit)
        for unit, key in study.units.order_by("position").values_list("pk", "key")
        for judge, identity in judges
        if unit not in unjudged and (judge.name, identity, unit) not in given
    }


def _new_jobs(study: Study, missing: dict[str, tuple[ModelSpec, int]]) -> Iterator[NewJob]:
    if not missing or not (codebook := unit_settings(study).codebook):
        return
    asked = estimate_tokens(instructions(codebook))
    answers = sum(len(each.options) if each.is_set else 1 for each in codebook.closed)
    lengths = {
        unit: estimate_tokens("".join(codebook.shown(columns).values()))
        for unit, columns in study.units.values_list("pk", "columns").iterator()
    }
    for key, (judge, unit) in missing.items():
        if unit in lengths:  # Or it was withdrawn just now.
            yield NewJob(key, LABEL, judge.name, {}, (), asked + lengths[unit], TOKENS_AN_ANSWER * answers)


def withdraw_unwanted(study: Study, spec: HasUnits) -> None:
    """Stop the unfinished calls that `spec` does not want. Call with the run locked."""
    if (unfinished := study.jobs.filter(kind=LABEL).exclude(state=Job.State.DONE)).exists():
        withdraw_jobs(unfinished, _missing(study, spec))
    # A call in flight may yet answer. Its row stays for a withdrawal to find, and counts for no judge.
    JudgeLabel.objects.filter(~JudgeLabel.GIVEN, study=study, job__state=Job.State.DONE).update(identity="")


def enqueue_labels(study: Study) -> None:
    """Add the jobs and empty rows of the missing labels, in pieces, so that no participant waits."""
    with transaction.atomic():
        study = lock_study(study)
        withdraw_unwanted(study, unit_settings(study))
        version = codebook_of(study)
    if not version:
        return
    missing = _missing(study, unit_settings(study))
    for batch in batches(_new_jobs(study, missing), BATCH):
        with short_transaction():
            if lock_study(study).definition_digest != study.definition_digest:
                return  # The next run plans for the new definition.
            _enqueue(study, version, batch, missing)


def _enqueue(
    study: Study, version: CodebookVersion, batch: list[NewJob], missing: dict[str, tuple[ModelSpec, int]]
) -> None:
    """A unit may have been withdrawn since it was found to lack a label."""
    units = Unit.objects.filter(pk__in=[missing[job.key][1] for job in batch])
    present = set(units.values_list("pk", flat=True))
    jobs = enqueue(study, (job for job in batch if missing[job.key][1] in present))
    insert_rows(
        JudgeLabel,
        ["study", "key", "job", "codebook", "unit", "judge", "identity"],
        (
            (study.pk, key, job, version.pk, unit, judge.name, identity_of(judge))
            for key, job in jobs.items()
            for judge, unit in [missing[key]]
        ),
    )


def count_unplanned(study: Study) -> int:
    planned = study.jobs.filter(kind=LABEL).values_list("key", flat=True)
    return len(_missing(study, unit_settings(study)).keys() - set(planned))


def count_tokens(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    missing = _missing(study, unit_settings(study))
    _, given_up = settled_keys(study, retry_all)
    models: dict[str, ModelEstimate] = {}
    for job in _new_jobs(study, {key: wanted for key, wanted in missing.items() if key not in given_up}):
        model = models.setdefault(job.model, ModelEstimate())
        model.calls += 1
        model.prompt_tokens += job.prompt_tokens
        model.completion_tokens += job.completion_tokens
        model.most_prompt_tokens += job.prompt_tokens
        model.most_completion_tokens += missing[job.key][0].max_tokens or JUDGE_TOKENS
    return models
