"""Tells whether a model was renamed or moved after it answered, because a server can reuse a model ID."""

import re
from typing import Any

from evenhand.spec.history import History
from evenhand.spec.withheld import REMOVED_ADDRESS
from evenhand.studies.models import Study
from evenhand.studies.tokens import digest
from generation.models import Response

ANSWERED_AT = "answered_at"  # In a load's details, each model's first name with a digest of its address.


def record_addresses(study: Study) -> dict[str, Any]:
    """Return what a load must log. Call it before the new definition is stored."""
    given = Response.objects.filter(Response.GIVEN, study=study)
    names = set(given.order_by().values_list("model", flat=True).distinct())
    record = {
        _first_name(study, model.name): digest(model.base_url)
        for model in study.audit.models
        if model.name in names and not model.imported and model.base_url != REMOVED_ADDRESS
    }
    return {ANSWERED_AT: record} if record else {}


def has_moved(study: Study, name: str) -> bool:
    """Return whether the model's address is no longer the one at which it first answered."""
    first_name, present = _first_name(study, name), digest(study.audit.models_and_judges[name].base_url)
    loads = study.events.filter(action="load").order_by("pk").values_list("details", flat=True)
    recorded = (details.get(ANSWERED_AT, {}).get(first_name) for details in loads)
    return next(filter(None, recorded), present) != present


def was_renamed(study: Study, name: str) -> bool:
    """Return whether the model began under another name."""
    # One that took a name which another gave up was not renamed, although its first name ends in a number.
    return not re.fullmatch(rf"{re.escape(name)}( \(\d+\))?", _first_name(study, name))


def _first_name(study: Study, name: str) -> str:
    return (study.audit.history or History()).first_name("models", name)
