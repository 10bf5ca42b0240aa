"""What a run would ask and cost."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Sum

from evenhand.kinds import kind_of
from evenhand.llm import Reply
from evenhand.studies.ledger.budget import dollars, look_up_prices, price, reserved_by_model
from evenhand.studies.ledger.handlers import Handlers
from evenhand.studies.ledger.planning import plan_study
from evenhand.studies.ledger.runs import jobs_to_do, refuse_demo
from evenhand.studies.models import Dependency, Job, Run, Study

TOKENS_PER_WORD = 1.4


@dataclass
class ModelEstimate:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    # With every reply as long as its token cap allows, including the replies that a prompt quotes.
    most_prompt_tokens: int = 0
    most_completion_tokens: int = 0
    cost: float | None = None
    worst_cost: float | None = None


@dataclass(frozen=True)
class Estimate:
    models: dict[str, ModelEstimate]
    spent: float


def estimate_run(study: Study, retry_all: bool = False) -> Estimate:
    refuse_demo(study)
    models = kind_of(study).estimator(study, retry_all)
    for name, prices in look_up_prices(study, models).items():
        model = models[name]
        model.cost = price(prices, model.prompt_tokens, model.completion_tokens)
        model.worst_cost = price(prices, model.most_prompt_tokens, model.most_completion_tokens)
    run = Run.objects.filter(study=study).first() or Run()
    return Estimate(models, run.spent + run.unconfirmed + sum(reserved_by_model(run).values()))


def count_by_planning(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    """Plans in a transaction that is rolled back. A kind with many jobs has an estimator of its own."""
    with transaction.atomic():
        plan_study(study)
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


def describe(estimate: Estimate, max_cost: float | None) -> str:
    models = estimate.models
    if not models:
        return "Nothing is left to call."
    total = add_up(list(models.values()))
    rows = [["model", "calls", "tokens in", "tokens out", "expected", "worst case"]]
    for name, model in [*models.items(), ("total", total)]:
        counts = [f"{count:,}" for count in (model.calls, model.prompt_tokens, model.completion_tokens)]
        costs = ["unknown" if cost is None else dollars(cost) for cost in (model.cost, model.worst_cost)]
        rows.append([name, *counts, *costs])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    lines += [
        "",
        "Tokens are estimates. In the worst case every reply reaches its token cap.",
        "Both costs count one call for each job; a reply that has to be asked for again adds to them.",
    ]
    if unpriced := [name for name, model in models.items() if model.cost is None]:
        lines.append(f"No prices are known for {', '.join(unpriced)}: give input_price and output_price.")
    if max_cost is not None and total.cost is None:
        lines.append("The cap would have no prices to go by.")
    elif max_cost is not None and estimate.spent + (total.cost or 0) > max_cost:
        lines.append(
            f"With up to {dollars(estimate.spent)} spent so far, the cap of {dollars(max_cost)} "
            "would probably stop the run early."
        )
    return "\n".join([*lines, "Nothing was called or stored."])


def add_up(models: list[ModelEstimate]) -> ModelEstimate:
    """A sum with an unknown part is unknown."""
    parts = {name: [getattr(model, name) for model in models] for name in vars(ModelEstimate())}
    return ModelEstimate(**{name: sum(values) for name, values in parts.items() if None not in values})
