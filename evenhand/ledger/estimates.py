"""Estimates what a run would ask and cost."""

from dataclasses import dataclass

from evenhand.kinds import kind_of
from evenhand.ledger.budget import dollars, look_up_prices, price, reserved_by_model
from evenhand.ledger.runs import refuse_demo
from evenhand.studies.models import Run, Study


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
        lines.append("Without prices, the cap cannot be enforced.")
    elif max_cost is not None and estimate.spent + (total.cost or 0) > max_cost:
        lines.append(
            f"With up to {dollars(estimate.spent)} spent so far, the cap of {dollars(max_cost)} "
            "would probably stop the run early."
        )
    return "\n".join([*lines, "Nothing was called or stored."])


def add_up(models: list[ModelEstimate]) -> ModelEstimate:
    """Add up the models' estimates. A sum with an unknown part is unknown."""
    parts = {name: [getattr(model, name) for model in models] for name in vars(ModelEstimate())}
    return ModelEstimate(**{name: sum(values) for name, values in parts.items() if None not in values})
