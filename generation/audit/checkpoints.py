"""Tells whether a model or judge was renamed or moved after it answered, because a server can reuse an ID."""

import re
from itertools import pairwise
from typing import Any

from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.history import History
from evenhand.spec.renames import Renames
from evenhand.spec.withheld import REMOVED_ADDRESS
from evenhand.studies.models import Study
from evenhand.studies.tokens import digest
from generation.models import Response, Verdict

# In a load's details: for each model and judge, a digest of its address until then and its count of results.
ANSWERED_AT = "answered_at"
ELSEWHERE = "elsewhere"  # The address of one that had moved before its study was exported.


def record_addresses(study: Study) -> dict[str, Any]:
    """Return what a load must log. Call it before the new definition is stored."""
    states = {_place(study, name): _states(study, name) for name in study.audit.endpoints}
    record = {place: each[-1] for place, each in states.items() if each}
    return {ANSWERED_AT: record} if record else {}


def moved_by(study: Study, spec: AuditSpec, renames: Renames) -> list[str]:
    """Return the history's `moved` for a new definition. Unlike the log, the history is exported."""
    return sorted(
        _place(study, name)
        for name in study.audit.endpoints
        if (model := spec.endpoints.get(renames.endpoint(name)))
        and _answered_elsewhere(study, name, model.base_url)
    )


def has_moved(study: Study, name: str) -> bool:
    """Return whether any result of a model or judge came from an address other than its present one."""
    model = study.audit.endpoints.get(name)
    return model is not None and _answered_elsewhere(study, name, model.base_url)


def was_renamed(study: Study, name: str) -> bool:
    """Return whether the model began under another name."""
    # One that took a name which another gave up was not renamed, although its first name ends in a number.
    return not re.fullmatch(rf"{re.escape(name)}( \(\d+\))?", _history(study).first_name("models", name))


def _answered_elsewhere(study: Study, name: str, address: str) -> bool:
    steps = pairwise([("", 0), *_states(study, name)])
    return any(at != digest(address) for (_, before), (at, results) in steps if results != before)


def _states(study: Study, name: str) -> list[tuple[str, int]]:
    """Return the address and the number of results before each load, and now."""
    place, address = _place(study, name), study.audit.endpoints[name].base_url
    loads = study.events.filter(action="load").order_by("pk").values_list("details", flat=True)
    states = [state for details in loads if (state := details.get(ANSWERED_AT, {}).get(place))]
    given = (
        Verdict.objects.filter(Verdict.GIVEN, study=study, judge=name)
        if _is_judge(study, name)
        else Response.objects.filter(Response.GIVEN, study=study, model=name)
    )
    results = given.count()
    # A copy of the definition has the history too, but makes its own calls.
    if not states and place in _history(study).moved and given.filter(job=None).exists():
        return [(ELSEWHERE, results)]
    return [*states, (digest(address), results)] if results and address != REMOVED_ADDRESS else states


def _place(study: Study, name: str) -> str:
    section = "judges" if _is_judge(study, name) else "models"
    return f"{section}[{_history(study).first_name(section, name)}]"


def _is_judge(study: Study, name: str) -> bool:
    return any(judge.name == name for judge in study.audit.judges)


def _history(study: Study) -> History:
    return study.audit.history or History()
