"""The tests that a study's planned comparisons ask for, as differences whose power can be forecast."""

from analysis.formatting import count, listing
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.stats.planning import Design, Difference


def list_differences(spec: ApprovalSpec, design: Design, size: float) -> dict[str, Difference]:
    """Name each side's test and the gap's. A plan treats conditions alike, so these hold for every pair.

    Where nothing is pooled, the report tests every issue, and each has rows of its own.
    """
    if not spec.planned_comparisons:
        return {}
    scopes = {None: next(iter(design.shares.values()))} if design.is_pooled else design.shares
    tests = len(spec.planned_comparisons) * sum(len(sides) + 1 for sides in scopes.values())
    differences = {}
    for issue, sides in scopes.items():
        for side in [*sides, None]:
            what = "the gap" if side is None else f"approval by {side}"
            where = f", {issue}" if len(scopes) > 1 else ""
            differences[f"A difference in {what}{where}"] = Difference(size, side, issue, tests)
    return differences


def describe_differences(spec: ApprovalSpec, differences: list[Difference]) -> list[str]:
    if not differences:
        hint = "To see the power to tell two conditions apart, name them in the study's planned comparisons."
        return [hint] if len(spec.conditions) > 1 else []
    pairs = [f"{pair.condition} against {pair.other}" for pair in spec.planned_comparisons]
    return [
        f"The power is for a difference of {differences[0].size:g} in each planned comparison: "
        f"{listing(pairs)}. Holm's correction covers {count(differences[0].tests, 'test')}."
    ]
