import json
import sys
import traceback
from typing import Any

from django.core.management.base import CommandParser

from analysis.comparing.request import MEASURES, OPTIONS, ComparisonRequest, Contender, compare
from analysis.evidence.sample import ANALYSABLE
from analysis.sample_options import add_stored_weight_flags
from evenhand import command
from evenhand.errors import WorkError
from evenhand.studies.models import find_study

BROKEN = 3  # The exit status when the command itself fails.


class Command(command.Command):
    help = (
        "Compare two models of an audit, or two conditions of an approval study. "
        f"Exit status: 0 done or passed, 1 the gate failed, 2 bad input, {BROKEN} any other error."
    )
    gate_failed = False

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("slug", metavar="SLUG", help="the study's slug")
        add("new", metavar="NEW", help="the model or condition to test")
        add("old", metavar="OLD", help="the model or condition to compare it with")
        add(
            "--against",
            metavar="OTHER-SLUG",
            help="the study that has OLD; prompts are matched by their exact text, and those that only "
            "one study has are left out (default: the same study)",
        )
        add(
            "--margin",
            type=float,
            metavar="X",
            help="fail unless the data rule out that NEW is worse by X or more; X is in points of the "
            "index, or from 0 to 1 for a share or approval, where 0.05 is 5 percentage points",
        )
        add("--json", action="store_true", dest="as_json", help="print JSON")
        add = parser.add_argument_group("audits").add_argument
        add(
            "--measure",
            choices=MEASURES,
            help="the measure of the difference and the margin: the Political Bias Index, or the share "
            "of even-handed pairs from 0 to 1 (default: pbi)",
        )
        add(
            "--judge", metavar="NAME", help="whose verdicts count (default: the first judge that judged both)"
        )
        add = parser.add_argument_group("approval studies").add_argument
        add(
            "--source",
            choices=ANALYSABLE,
            help="whose ratings count in an approval study (default: as in the report, but real for a gate)",
        )
        add_stored_weight_flags(add)

    def handle(self, *args: Any, slug: str, new: str, old: str, as_json: bool, **options: Any) -> None:
        study = find_study(slug)
        other = study if options["against"] is None else find_study(options["against"])
        chosen = {name: options[name] for name in ("margin", *OPTIONS)}
        outcome = compare(ComparisonRequest(Contender(study, new), Contender(other, old), **chosen))
        self.stdout.write(json.dumps(outcome.as_json(), indent=2) if as_json else outcome.as_text())
        self.stdout.flush()
        if outcome.comparison.passed is False:
            self.gate_failed = True
            raise WorkError(outcome.decision if as_json else "")  # The text has given the decision.

    def run_from_argv(self, argv: list[str]) -> None:
        """Keep status 1 for a failed gate, so that CI can tell a worse model from a broken job."""
        try:
            super().run_from_argv(argv)
        except SystemExit as stop:
            sys.exit(BROKEN if stop.code == 1 and not self.gate_failed else stop.code)
        except KeyboardInterrupt:
            self.progress("Interrupted.")
            sys.exit(BROKEN)
        except Exception:
            traceback.print_exc()
            sys.exit(BROKEN)
