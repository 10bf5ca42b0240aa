"""A report's planned comparisons, and whether they were registered before the data."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.evidence.approval_data import ApprovalData
from analysis.formatting import listing
from evenhand.errors import raise_problems
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.renames import find_renames, under_new_names
from evenhand.stats.approval.differences import read_planned
from evenhand.stats.approval.pairs import Pair

UNRECORDED = "No plan is recorded, so nothing shows that they were chosen before the data were seen."


def rated_conditions(data: ApprovalData) -> list[str]:
    if data.ratings.empty:
        return []
    names = data.ratings["condition" if "condition" in data.ratings else "stimulus"]
    return sorted(map(str, names.dropna().unique()))


def plan_for_file(data: ApprovalData, given: Sequence[Sequence[str]]) -> ApprovalData:
    """Take the pairs that `--planned` names."""
    if not given:
        return data
    if data.votes is not None and data.ratings.empty:
        names = sorted(map(str, {*data.votes["left"], *data.votes["right"]}))
    else:
        names = rated_conditions(data)
    raise_problems(
        [
            f"--planned {name}: the file has no such condition. Choose from {listing(names, most=12)}."
            for name in dict.fromkeys(name for pair in given for name in pair)
            if name not in names
        ]
    )
    return replace(data, planned=read_planned(given), plan_status=UNRECORDED)


def plan_for_study(
    data: ApprovalData, spec: ApprovalSpec, registered: ApprovalSpec | None, recorded: str
) -> ApprovalData:
    """`recorded` says when the plan was. Its comparisons are tested even if the design has dropped them."""
    if registered is None:
        return replace(data, planned=_pairs(spec), plan_status=UNRECORDED)
    kept = _pairs(under_new_names(registered, find_renames(registered, spec)))
    planned = read_planned([*kept, *_pairs(spec)])
    added = [f"{condition} against {other}" for condition, other in planned[len(kept) :]]
    if not kept:
        status = "They were added after the plan was recorded, so they are not registered."
    elif added:
        names = listing(added, len(added))
        status = f"Added since the plan, and so not registered: {names}. The rest are in it. {recorded}"
    else:
        status = f"They are in the registered plan. {recorded}"
    if kept and (was := registered.primary_item) != spec.primary_item:
        status += f" Its primary item was “{was}”, so the tests on this one are not the registered ones."
    return replace(data, planned=planned, plan_status=status)


def _pairs(spec: ApprovalSpec) -> list[Pair]:
    return read_planned((pair.condition, pair.other) for pair in spec.planned_comparisons)
