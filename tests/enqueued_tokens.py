"""An independent count of a run's tokens, from the jobs that the ledger really holds."""

from django.db import transaction
from django.db.models import Count, Sum

from evenhand.ledger.estimates import ModelEstimate
from evenhand.ledger.jobs import Handlers, enqueue_study
from evenhand.ledger.runs import jobs_to_do
from evenhand.llm import Reply
from evenhand.studies.models import Dependency, Job, Study

TOKENS_PER_WORD = 1.4


def count_by_enqueuing(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    """Enqueue in a transaction that is rolled back."""
    with transaction.atomic():
        enqueue_study(study)
        models = _count_tokens(study, retry_all)
        transaction.set_rollback(True)
    return models


def _count_tokens(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    models = {name: ModelEstimate() for name in study.spec.endpoints}
    jobs = jobs_to_do(study, retry_all).filter(model__in=models)
    caps = {}
    groups = jobs.values_list("model", "kind").annotate(
        Count("pk"), Sum("prompt_tokens"), Sum("completion_tokens")
    )
    for name, kind, calls, prompt, completion in list(groups):
        caps[name, kind] = _token_cap(study, name, kind)
        model = models[name]
        model.calls += calls
        model.prompt_tokens += prompt
        model.completion_tokens += completion
        model.most_prompt_tokens += prompt
        model.most_completion_tokens += max(completion, calls * caps[name, kind])
    quoted = (
        Dependency.objects.filter(job__in=jobs, after__model__in=models)
        .values_list("job__model", "after__model", "after__kind")
        .annotate(Count("pk"), Sum("after__completion_tokens"))
    )
    for name, source, kind, count, expected in list(quoted):
        cap = caps.get((source, kind)) or _token_cap(study, source, kind)
        models[name].most_prompt_tokens += max(0, count * cap - expected)
    return {name: model for name, model in models.items() if model.calls}


def _token_cap(study: Study, model: str, kind: str) -> int:
    """Only a handler knows the default, so ask it for one request. That may need replies to quote."""
    if cap := study.spec.endpoints[model].max_tokens:
        return cap
    handlers, jobs = Handlers(), study.jobs.filter(model=model, kind=kind)
    job = jobs.filter(state=Job.State.READY).first() or jobs.latest("pk")
    with transaction.atomic():
        for needed in study.jobs.filter(dependents__job=job).exclude(state=Job.State.DONE):
            words = max(1, round(needed.completion_tokens / TOKENS_PER_WORD))
            handlers[needed.kind].store(needed, Reply(text="word " * words))
        cap = handlers[kind].request(job).max_tokens
        transaction.set_rollback(True)
    return cap
