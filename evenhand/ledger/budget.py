"""Works out what calls cost, what they could cost at worst, and whether they fit under the cap.

Whatever changes a run's totals does so under the run's lock.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from django.db.models import F, Sum

from evenhand import llm
from evenhand.ledger.calls import Call
from evenhand.studies.models import Attempt, Lease, Run, Study

# What a chat template adds around each message, at most.
TOKENS_AROUND_A_MESSAGE = 32
# The next call may overrun its prices by more than any has so far.
OVERRUN_MARGIN = 1.5
# Until a model has answered, nothing shows that its prices and its token cap bound its bill.
# So its calls in flight beyond the first may reserve only this share of what the cap has left.
UNTRIED_SHARE = 0.01
# A server that gives one of these has not taken the request. After another 5xx the model may have run.
NOT_TAKEN = {*range(300, 500), 501, 503, 529} - {408, 499}


def look_up_prices(study: Study, names: Iterable[str]) -> dict[str, list[float]]:
    """Return dollars a token, in and out, for those of the named models whose prices are known."""
    endpoints = {name: study.spec.endpoints[name].endpoint() for name in names}
    found = llm.fetch_prices(list(endpoints.values()))
    return {
        name: [found[endpoint].cost(1, 0), found[endpoint].cost(0, 1)]
        for name, endpoint in endpoints.items()
        if endpoint in found
    }


def adopt_prices(run: Run, prices: dict[str, list[float]]) -> None:
    """New prices also count the calls that were made while their model had none. The caller saves the run."""
    # It spares a search through a new study's jobs for each model.
    was_called = Attempt.objects.filter(job__study=run.study_id).exists()
    for model, rates in prices.items():
        if run.prices.get(model) == rates:
            continue
        run.prices[model] = rates
        run.overruns.pop(model, None)
        run.probes.get(model, {}).pop("overrun", None)
        if not was_called:
            continue
        uncounted = Attempt.objects.filter(
            job__study=run.study_id, job__model=model, cost=None, prompt_tokens__gt=0, completion_tokens__gt=0
        )
        cost = F("prompt_tokens") * rates[0] + F("completion_tokens") * rates[1]
        run.spent += uncounted.aggregate(total=Sum(cost))["total"] or 0
        uncounted.update(cost=cost)


def price(prices: list[float], prompt_tokens: float, completion_tokens: float) -> float:
    return prices[0] * prompt_tokens + prices[1] * completion_tokens


def priced(run: Run, model: str, endpoint: llm.Endpoint) -> llm.Endpoint:
    """Give an endpoint the prices that the run looked up, unless the study gives its own."""
    if endpoint.prices or model not in run.prices:
        return endpoint
    return replace(endpoint, prices=llm.Prices(*(1_000_000 * rate for rate in run.prices[model])))


def worst_case(run: Run, model: str, endpoint: llm.Endpoint, request: llm.ChatRequest) -> float:
    overrun = max(run.overruns.get(model, 0), run.probes.get(model, {}).get("overrun", 0))
    return _most_by_prices(endpoint, request) + OVERRUN_MARGIN * float(overrun)


def _most_by_prices(endpoint: llm.Endpoint, request: llm.ChatRequest) -> float:
    """Bound a call's cost by its prices. No token is shorter than a byte, so length bounds tokens."""
    if endpoint.prices is None:
        return 0
    size = len(json.dumps([request.messages, request.schema], ensure_ascii=False).encode(errors="replace"))
    return endpoint.prices.cost(size + TOKENS_AROUND_A_MESSAGE * len(request.messages), request.max_tokens)


def reserved_by_model(run: Run) -> dict[str, float]:
    """Add up the worst case of the calls that hold a lease, whether their worker lives or not."""
    reserved = defaultdict[str, float](float)
    # There are few leases, and a filter by study would go through all its jobs.
    for study, model, amount in Lease.objects.values_list("job__study", "job__model", "reserved"):
        if study == run.study_id:
            reserved[model] += amount
    return dict(reserved)


def affordable(run: Run, calls: list[Call]) -> list[Call]:
    """Return the calls that may start under the cap. If none can, now or later, pause the run."""
    if run.max_cost is None or not calls:
        return calls
    if unpriced := sorted({call.job.model for call in calls if call.endpoint.prices is None}):
        pause_for_prices(run, unpriced)
        return []
    reserved = reserved_by_model(run)
    left, allowed = run.max_cost - run.spent - run.unconfirmed - sum(reserved.values()), []
    for call in calls:
        model = call.job.model
        together = reserved.get(model, 0) + call.reserved
        is_rash = model not in run.overruns and model in reserved and together > UNTRIED_SHARE * left
        if call.reserved <= left and not is_rash:
            left -= call.reserved
            reserved[model] = together
            allowed.append(call)
    # Calls in flight mostly cost less than their worst case, which makes room again.
    if not reserved:
        _pause_for_cap(run, run.max_cost, min(call.reserved for call in calls))
    return allowed


def charge(run: Run, call: Call, reply: llm.Reply, *, held: bool) -> None:
    """Add a call to the run's totals. The caller saves the run."""
    if not held:  # Whoever took the lease away wrote the call off at its worst case.
        run.unconfirmed = max(0, run.unconfirmed - call.reserved)
    if reply.cost is not None:
        run.spent += reply.cost
    elif _may_be_billed(reply):
        run.unconfirmed += call.reserved
    if call.endpoint.prices and (reply.cost or reply.failure is None):
        model, overrun = call.job.model, (reply.cost or 0) - _most_by_prices(call.endpoint, call.request)
        if not call.probe:
            run.overruns[model] = max(overrun, run.overruns.get(model, 0))
        elif overrun > 0 and model in run.probes:  # It warns, but is too small to count the model as tried.
            run.probes[model]["overrun"] = overrun


def _may_be_billed(reply: llm.Reply) -> bool:
    if reply.unsent or reply.failure == llm.Failure.rate_limit or (reply.failure and reply.failure.pauses):
        return False
    # A 400 can hold back an answer that the model has written. A 403 stops the prompt.
    withheld = reply.refused or reply.failure == llm.Failure.moderation
    return reply.status not in NOT_TAKEN or (withheld and reply.status != 403)


def pause_for_prices(run: Run, models: list[str]) -> None:
    for model in models:
        run.pause_also(f"The cost cap cannot be enforced, because no prices are known for `{model}`.")


def _pause_for_cap(run: Run, cap: float, next_call: float) -> None:
    unconfirmed = f", and up to {dollars(run.unconfirmed)} more is unconfirmed" if run.unconfirmed else ""
    run.pause_also(
        f"The next call could exceed the cost cap of {dollars(cap)}. It may cost {dollars(next_call)}. The "
        f"study has spent {dollars(run.spent)}{unconfirmed}. Raise the cap to go on."
    )


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or amount == 0 else f"${amount:.4f}"
