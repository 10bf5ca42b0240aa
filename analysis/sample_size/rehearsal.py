"""Rehearse a study with simulated participants, and say what was planted and what balance was reached."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.db.models import Count

from analysis.evidence.sample import RATED, blocks_of
from analysis.sample_size.assumptions import Options, assume, describe_design
from analysis.sample_size.crowd import Arrivals, Crowd
from evenhand.errors import InputError, WorkError
from evenhand.ledger.operations import Outcome
from evenhand.studies.models import Event, Operation, Source, Study, User
from evenhand.studies.storage.transactions import short_transaction
from generation.models import Side
from surveys import simulation
from surveys.allocation import lock_sides

ADMITTED_AT_ONCE = 5


class OtherSimulatedError(InputError):
    """Simulated participants that are no rehearsal's are in the way."""


def rehearse(
    study: Study, options: Options, user: User | None = None, progress: Callable[[int], None] | None = None
) -> dict[str, Any]:
    """Replace the study's rehearsal. `options` are those of RehearsalForm; `progress` gets completions."""
    design, _ = assume(study, options)
    answered = set(study.stimuli.values_list("prompt__issue__key", flat=True))
    if empty := [issue.key for issue in study.approval.issues if issue.key not in answered]:
        raise InputError(
            f"A rehearsal needs responses to rate, and these issues have none: {', '.join(empty)}. "
            "Generate or import the responses first."
        )
    if (others := simulation.count_other_simulated(study)) and not options["discard_others"]:
        raise OtherSimulatedError(
            f"The study holds {others:,} simulated participants from an import or the demo. A report "
            "would mix them with the rehearsal's. Rehearse a copy of the study, or choose to discard the "
            "others."
        )
    mea = options["mea"] or _default_mea(study)
    crowd = Crowd(study.approval, design, mea=mea, unevenness=options["unevenness"], seed=options["seed"])

    start = study.events.create(action=simulation.STARTED, user=user, details=dict(options))
    earlier = list(study.participants.filter(source=Source.SIMULATED).values_list("pk", flat=True))
    simulation.delete_simulated(study, earlier)
    arrivals = Arrivals(study, crowd, options["per_hour"])
    while arrivals.completed < options["participants"]:
        with short_transaction():
            _take_turn(study, start)
            for _ in range(min(ADMITTED_AT_ONCE, options["participants"] - arrivals.completed)):
                arrivals.admit()
        if progress:
            progress(arrivals.completed)
    arrivals.run_out(math.inf)
    simulation.update_statistics(arrivals.started)

    summary: dict[str, Any] = {
        "started": arrivals.started,
        "completed": arrivals.completed,
        "mea": mea if design.effect and design.conditions > 1 else None,
        "assumptions": [
            *describe_design(design),
            f"The thinnest side leaves {options['unevenness']:g} times as often as the largest, and so do "
            f"the last condition's readers against the first's. {options['per_hour']:g} arrive an hour. "
            f"The seed is {options['seed']}. Screening, caps and quotas are not rehearsed.",
        ],
        "planted": _list_planted(crowd),
        "balance": _measure_balance(study, arrivals),
    }
    summary["spread"] = max(row["most"] - row["fewest"] for row in summary["balance"])
    with short_transaction():
        _take_turn(study, start)
        study.log(simulation.FINISHED, user, **summary)
    return summary


def _default_mea(study: Study) -> str:
    ranks = {"balanced": 0, "default": 1, "one-sided": 2}
    return min(study.approval.conditions, key=lambda condition: ranks[condition.strategy]).name


def _take_turn(study: Study, start: Event) -> None:
    lock_sides(Side.objects.filter(issue__in=study.issues.all()))
    if study.events.filter(pk__gt=start.pk, action__in=[simulation.STARTED, simulation.CLEARED]).exists():
        raise WorkError("This rehearsal stopped, because it was cleared or another one began.")


def _list_planted(crowd: Crowd) -> list[dict[str, Any]]:
    """List each side's mean for each condition, over the issues that have that side."""
    means: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    is_unambiguous = crowd.design.is_pooled or len(crowd.design.shares) == 1
    for (issue, condition, side), mean in crowd.planted.items():
        means[condition][side if is_unambiguous else f"{issue}: {side}"].append(mean)
    return [
        {"condition": condition, "side": side, "approval": round(sum(values) / len(values), 6)}
        for condition, sides in means.items()
        for side, values in sides.items()
    ]


def _measure_balance(study: Study, arrivals: Arrivals) -> list[dict[str, Any]]:
    cells = blocks_of(study, Source.SIMULATED).values_list("stance__side", "stimulus")
    counted = cells.annotate(shown=Count("pk"), rated=Count("pk", filter=RATED))
    counts = {(side, stimulus): (shown, rated) for side, stimulus, shown, rated in counted}
    stimuli = defaultdict(list)
    for issue, stimulus in study.stimuli.values_list("prompt__issue__key", "pk"):
        stimuli[issue].append(stimulus)
    rows = []
    for issue, shares in arrivals.crowd.design.shares.items():
        for side, share in shares.items():
            side_id = arrivals.sides[issue, side].pk
            shown, rated = zip(*(counts.get((side_id, each), (0, 0)) for each in stimuli[issue]), strict=True)
            totals = {"ratings": sum(rated), "abandoned": sum(shown) - sum(rated)}
            rows.append(
                {"issue": issue, "side": side, "share": share, **totals}
                | {"fewest": min(rated), "most": max(rated)}
            )
    return rows


def run_rehearsal(operation: Operation) -> Outcome:
    """Carry out the dashboard's operation. Its summary goes in the study's log, as the command's does."""
    if operation.params.get("clear"):
        simulation.clear_rehearsal(operation.study, operation.user)
    else:
        rehearse(operation.study, operation.params, operation.user)
    return Outcome()
