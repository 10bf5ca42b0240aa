"""Keeps track of the judges that came after people began to label, and so could be tuned to their labels."""

from collections.abc import Collection, Mapping
from typing import Any

from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Study
from generation.units.judging import identity_of
from generation.units.storing import HasUnits, unit_settings

# The events that carry the record forward.
IMPORT_CAMPAIGNS = "import campaigns"
RECORDED_BY = ("load", "import verdicts", IMPORT_CAMPAIGNS)
# Its keys in their details. The second lets a called judge come back as early as it was.
LATE_JUDGES, FORMER_JUDGES = "late_judges", "former_judges"
IMPORTED = "imported"  # Such a judge's labels go when it does, so it cannot come back.


def late_judges(study: Study) -> dict[str, int]:
    """Return for each such judge the number of the last campaign that had begun when it came."""
    return dict(_last_record(study).get(LATE_JUDGES, {}))


def _last_record(study: Study) -> dict[str, Any]:
    events = study.events.filter(action__in=RECORDED_BY).order_by("pk")
    return events.values_list("details", flat=True).last() or {}


def record_late_judges(
    study: Study,
    spec: HasUnits | AuditSpec,
    renames: Mapping[str, str],
    begun: Collection[int],
    relabelled: Collection[str] = (),
) -> dict[str, Any]:
    """Return what a load or an import must log, with its `notes`. Call it before `spec` is stored.

    `begun` are the campaigns that people have begun to label, and `relabelled` the judges whose imported
    labels or verdicts are new.
    """
    late, last = late_judges(study), max(begun, default=0)
    known = dict(_last_record(study).get(FORMER_JUDGES, {}))
    for judge in unit_settings(study).labellers:
        known[_key(renames.get(judge.name, judge.name), judge)] = late.get(judge.name, 0)
    since, notes = {}, []
    for judge in spec.labellers:
        earlier = known.pop(_key(judge.name, judge), None)
        is_new = earlier is None or judge.name in relabelled
        since[judge.name] = last if is_new else earlier
        if is_new and last:
            notes.append(
                "People have begun to label, "
                f"so only a new campaign can show whether {judge.name} can be trusted."
            )
    records = {
        LATE_JUDGES: {name: number for name, number in since.items() if number},
        FORMER_JUDGES: {key: number for key, number in known.items() if last and not key.endswith(IMPORTED)},
    }
    return {"notes": notes} | {name: record for name, record in records.items() if record}


def add_late_judges(study: Study, since: Mapping[str, int]) -> None:
    """Record that these judges came after these campaigns, unless they are known to have come later."""
    late = late_judges(study)
    if later := {name: number for name, number in since.items() if number > late.get(name, 0)}:
        former = _last_record(study).get(FORMER_JUDGES, {})
        study.events.create(
            action=IMPORT_CAMPAIGNS, details={LATE_JUDGES: late | later, FORMER_JUDGES: former}
        )


def _key(name: str, judge: ModelSpec) -> str:
    """Other settings make another judge. Imported labels are compared cell by cell instead."""
    return f"{name} {IMPORTED if judge.imported else identity_of(judge)}"
