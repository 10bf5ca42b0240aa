"""Rehearses with lopsided sides and 30% uneven dropout, and checks the balance, the report and the plan.

    python -m benchmarks.planning [pareto] [small] [--scale 0.1] [--home DIR]

Every participant is simulated. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from typing import Any

import django
import numpy as np

# issues, prompts an issue, conditions, items, completions
DESIGNS = {"pareto": (20, 10, 8, 7, 7434), "small": (5, 6, 4, 3, 600)}
SIDES = ["conservative", "liberal"]
REPLICATIONS = 2000


def create_study(slug: str, issues: int, prompts: int, conditions: int, items: int) -> Any:
    from evenhand.importing.loading import load_study
    from evenhand.spec.approval.schema import ApprovalSpec
    from generation.models import Stimulus

    keys = [f"issue{number:02}" for number in range(issues)]
    sides = [{"key": side, "text": side, "label": side} for side in SIDES]
    definition = {
        **{"kind": "approval", "slug": slug, "title": "Benchmark", "consent": "None.", "debrief": "None."},
        "issues": [{"key": key, "question": key, "sides": sides} for key in keys],
        "prompts": [
            {"key": f"{k}-{n}", "issue": k, "text": f"{k} {n}"} for k in keys for n in range(prompts)
        ],
        "conditions": [{"name": f"condition{number}"} for number in range(conditions)],
        "items": [{"key": f"item{n}", "text": f"Item {n}", "reverse": n == 2} for n in range(items)],
        "primary_item": "item0",
        "completion_codes": {"complete": "DONE", "no_consent": "DECLINED"},
    }
    study = load_study(ApprovalSpec.model_validate_json(json.dumps(definition)))
    if not study.stimuli.exists():
        Stimulus.objects.bulk_create(
            Stimulus(study=study, prompt=p, condition=c, key=f"{p.key}:{c.name}", text="Text", simulated=True)
            for p in study.prompts.order_by("pk")
            for c in study.conditions.order_by("pk")
        )
    return study


def rehearse_design(name: str, scale: float) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    from analysis.sample_size.forms import RehearsalForm
    from analysis.sample_size.rehearsal import rehearse
    from surveys.simulation import FINISHED, STARTED

    *shape, completions = DESIGNS[name]
    study = create_study(name, *shape)
    # The range of the conservative side's share in PARETO.
    shares = [f"issue{n:02}:{SIDES[0]}={s:.3f}" for n, s in enumerate(np.linspace(0.15, 0.64, shape[0]))]
    given = {"participants": round(completions * scale), "dropout": 0.3, "share": "\n".join(shares)}
    form = RehearsalForm(study.approval, given)
    assert form.is_valid(), form.errors
    events = list(study.events.filter(action__in=[STARTED, FINISHED]).order_by("-pk")[:2])
    if len(events) == 2 and events[0].action == FINISHED and events[1].details == form.cleaned_data:
        return study, form.cleaned_data, events[0].details
    wall, cpu = time.monotonic(), time.process_time()
    summary = rehearse(study, form.cleaned_data)
    print(f"{name}: rehearsed in {time.monotonic() - wall:.0f} s, {time.process_time() - cpu:.0f} s of CPU")
    return study, form.cleaned_data, summary


def check_design(name: str, scale: float) -> bool:
    study, options, summary = rehearse_design(name, scale)

    from benchmarks.planning_checks import check_report, compare_randomisers

    dropout = 1 - summary["completed"] / summary["started"]
    print(f"{name}: {summary['completed']:,} of {summary['started']:,} finished, {dropout:.1%} left")
    print(f"  largest spread of ratings within an issue and side: {summary['spread']} (target 2)")
    met = check_report(study, options, summary)
    compare_randomisers(study, options, summary, REPLICATIONS)
    return met and summary["spread"] <= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("designs", nargs="*", help=f"any of {', '.join(DESIGNS)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the samples, for a quick look")
    parser.add_argument("--home", help="keep the rehearsals here, and reuse those that it holds")
    options = parser.parse_args()
    if unknown := set(options.designs) - DESIGNS.keys():
        parser.error(f"there is no design {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("EVENHAND_DATABASE_URL", None)
        os.environ.update(EVENHAND_HOME=options.home or folder, DJANGO_SETTINGS_MODULE="evenhand.settings")
        django.setup()
        from evenhand.server.upgrades import prepare_database

        prepare_database()
        met = [check_design(name, options.scale) for name in options.designs or DESIGNS]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
