"""Estimate, start and pause a study's calls from the browser or the API. The server's worker makes them."""

import math
from dataclasses import asdict
from typing import Any

from django.db import transaction

from analysis.evidence.data_version import tally
from analysis.evidence.sample import ANALYSABLE, blocks_of
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.ledger import estimates, runs
from evenhand.ledger.jobs import job_key
from evenhand.ledger.operations import Outcome, request_operation
from evenhand.studies.allowed_endpoints import require_allowed
from evenhand.studies.models import Operation, Run, Study, User

ESTIMATE, START = "estimate", "start"
PENDING = [Operation.State.QUEUED, Operation.State.RUNNING]


def request_estimate(study: Study, user: User | None, retry_all: bool = False) -> Operation:
    return _request(study, ESTIMATE, {"retry_all": retry_all}, user)


def request_start(
    study: Study,
    user: User | None,
    max_cost: float | None = None,
    retry_all: bool = False,
    *,
    no_cap: bool = False,
    plan: bool = True,
) -> Operation:
    """Ask a worker to start the run. The cap stays, unless `max_cost` replaces it or `no_cap` removes it.

    Without `plan`, it goes on with the calls that were started before and adds none.
    """
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise InputError("Give the cap as an amount in US dollars, such as 25.")
    if no_cap and max_cost is not None:
        raise InputError("Nothing was started. Give a new cap or remove the cap, but not both.")
    params = {"max_cost": max_cost, "no_cap": no_cap, "retry_all": retry_all, "plan": plan}
    return _request(study, START, params, user)


def _request(study: Study, kind: str, params: dict[str, Any], user: User | None) -> Operation:
    require_callable(study)
    params = {**params, "definition": study.definition_digest}
    for pending in study.operations.filter(kind=kind, state__in=PENDING):
        if pending.params == params:
            return pending
    return request_operation(study, kind, params, user=user)


def require_callable(study: Study) -> None:
    if study.is_demo:
        raise InputError("This study is an example, and calls no model. Create a study of your own.")
    require_allowed(study.spec)


@transaction.atomic
def pause(study: Study, user: User | None) -> None:
    """Pause the run. Calls in flight still land."""
    if run := Run.objects.select_for_update().filter(study=study, state=Run.State.ACTIVE).first():
        run.pause(f"{user.username if user else 'Someone'} paused it.")
        study.log("pause run", user)


def work_version(study: Study) -> str:
    """Return a digest that changes with whatever decides which calls are left."""
    parts = [study.definition_digest, tally(study.jobs.all(), "state"), tally(study.stimuli.all())]
    if study.has(Feature.UNITS):
        parts += [tally(study.units.all()), tally(study.events.filter(action="load"))]
    if study.has(Feature.SURVEY):
        parts.append(tally(study.events.filter(action="import responses")))
        if study.approval.quality.text_judge or study.approval.theme_judge:
            parts.append(tally(blocks_of(study, *ANALYSABLE).exclude(feedback="")))
    return job_key(*parts)


def is_current_estimate(operation: Operation, study: Study) -> bool:
    return operation.result.get("version") == work_version(study)


def estimated_models(operation: Operation) -> dict[str, Any]:
    """Return the estimates in the study's order, which PostgreSQL's JSON loses. Removed models come last."""
    models = operation.result["models"]
    names = [*operation.study.spec.endpoints, *sorted(models)]
    return {name: models[name] for name in names if name in models}


def estimate(operation: Operation) -> Outcome:
    study = operation.study
    require_callable(study)
    version = work_version(study)
    found = estimates.estimate_run(study, operation.params["retry_all"])
    total = estimates.add_up(list(found.models.values()))
    return Outcome({"version": version, **asdict(found), "total": asdict(total)})


def start(operation: Operation) -> Outcome:
    study, params = operation.study, operation.params
    require_callable(study)
    if params["definition"] != study.definition_digest:
        raise InputError("The study was edited after this was asked for, so nothing was started.")
    try:
        runs.start_run(
            study,
            max_cost=params["max_cost"],
            no_cap=params.get("no_cap", False),  # A start that was queued before an upgrade has none.
            retry_all=params["retry_all"],
            plan=params["plan"],
            user=operation.user,
        )
    except runs.NoPrices as error:
        raise InputError(
            f"Nothing was started, because a cap needs prices and none are known for {error.names}. "
            "Give them in the study's design (0 for a model that is free), or start without a cap."
        ) from None
    return Outcome()
