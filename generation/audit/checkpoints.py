"""Remembers under which name and address a model answered, because a server can reuse a model ID."""

from typing import Any

from evenhand.spec.history import History
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Study
from evenhand.studies.tokens import digest
from generation.models import Response

ANSWERED_AS = "answered_as"  # In a load's details, each model's first name with a digest of the two.


def record_checkpoints(study: Study) -> dict[str, Any]:
    """Return what a load must log. Call it before the new definition is stored."""
    called = Response.objects.filter(Response.GIVEN, study=study, job__isnull=False)
    names = set(called.order_by().values_list("model", flat=True).distinct())
    record = dict(_entry(study, model) for model in study.audit.models if model.name in names)
    return {ANSWERED_AS: record} if record else {}


def may_be_another_checkpoint(study: Study, name: str) -> bool:
    """Return whether the model's name or address is no longer the one under which it first answered."""
    first_name, present = _entry(study, study.audit.models_and_judges[name])
    loads = study.events.filter(action="load").order_by("pk").values_list("details", flat=True)
    recorded = (details.get(ANSWERED_AS, {}).get(first_name) for details in loads)
    return next(filter(None, recorded), present) != present


def _entry(study: Study, model: ModelSpec) -> tuple[str, str]:
    first_name = (study.audit.history or History()).first_name("models", model.name)
    return first_name, digest(f"{model.name} {model.base_url}")
