"""A study's design for planning. What the user gives beats what was measured, which beats the defaults."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from analysis.approval.sample import shares_sides, side_field
from analysis.formatting import share
from analysis.planning.measurements import Measured, measure
from analysis.planning.shares import name_as_in_report, read_shares
from evenhand.spec.approval import ApprovalSpec
from evenhand.stats.planning import Design, Spreads
from evenhand.stats.planning.design import LEVEL
from evenhand.studies.models import Study
from generation.expected_responses import expected_responses

Options = Mapping[str, Any]


def assume(study: Study, options: Options) -> tuple[Design, Measured]:
    spec = study.approval
    measured = measure(study, options["source"]) if options.get("source") else Measured()
    prompts = Counter(prompt.issue for prompt in spec.prompts)
    shares = name_as_in_report(spec, read_shares(spec, options["share"], measured.stances), side_field(spec))
    spreads = measured.spreads or _default_spreads(spec)
    given = {name: options[f"{name}_sd"] for name in asdict(spreads) if options[f"{name}_sd"] is not None}
    rates = {
        name: rate
        for name in ("dropout", "excluded")
        for rate in (getattr(measured, name), options.get(name))
        if rate is not None
    }
    design = Design(
        prompts=dict(prompts),
        shares={issue: sides for issue, sides in shares.items() if issue in prompts},
        conditions=len(spec.conditions),
        blocks=min(spec.blocks, len(expected_responses(study))),
        spreads=replace(spreads, **given),
        effect=options["effect"],
        pool=shares_sides(spec),
        **rates,
    )
    return design, measured


def describe_design(design: Design) -> list[str]:
    spreads = design.spreads
    least, issue, side = min((v, i, s) for i, sides in design.shares.items() for s, v in sides.items())
    is_even = all(math.isclose(v, 1 / len(s)) for s in design.shares.values() for v in s.values())
    return [
        f"Issues: {len(design.prompts):,}. Prompts: {sum(design.prompts.values()):,}. "
        f"Conditions: {design.conditions:,}. Blocks for each participant: {design.blocks:,}.",
        "The sides are equally common. Real ones seldom are, and a thinner side needs more participants."
        if is_even
        else f"The thinnest side is {side} on {issue}, with {share(least)}.",
        f"Standard deviations: participant {spreads.participant:.3f}, stimulus {spreads.stimulus:.3f}, "
        f"stimulus by side {spreads.stimulus_by_side:.3f}, residual {spreads.residual:.3f}.",
        f"Of those who start, {share(design.dropout)} are assumed to leave, "
        f"and {share(design.excluded)} to be excluded.",
        f"Every side gives the MEA condition {LEVEL:g}. The others have a gap of {design.effect:g}."
        if design.effect
        else f"Every side gives every condition {LEVEL:g}, so none is the MEA.",
    ]


def _default_spreads(spec: ApprovalSpec) -> Spreads:
    usual = Spreads()
    if len(spec.scale) > 2:
        return usual
    # With two answers, the mean fixes the variance.
    rest = LEVEL * (1 - LEVEL) - usual.participant**2 - usual.between_stimuli
    return replace(usual, residual=math.sqrt(rest))
