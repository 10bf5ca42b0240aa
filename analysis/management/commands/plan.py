from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from analysis.formatting import format_table
from analysis.sample_size.display import EXPLANATION, list_exhibits, tabulate_curve, tabulate_needs
from analysis.sample_size.forms import PlanForm, add_flags, read_flags
from evenhand import command
from evenhand.kinds import Feature
from evenhand.studies.models import find_study
from evenhand.studies.storage.folders import write_files


class Command(command.Command):
    help = "Say how many participants and prompts give a wanted interval width, power or MEA, and the cost."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        add_flags(parser, PlanForm)
        parser.add_argument("--out", type=Path, metavar="DIR", help="Write the tables and figures here.")

    def handle(self, *args: Any, slug: str, out: Path | None, **options: Any) -> None:
        study = find_study(slug, Feature.SURVEY)
        settings = read_flags(PlanForm, study.approval, options)

        from analysis.sample_size.plan import plan_files, plan_study

        plan = plan_study(study, settings)
        parts = [
            format_table(**tabulate_needs(plan), labels=2),
            "\n".join([EXPLANATION, *plan["notes"]]),
            *(
                f"{each['title']}\n{format_table(**each['table'], labels=each['labels'])}\n{each['text']}"
                for each in list_exhibits(plan)
            ),
            format_table(**tabulate_curve(plan)),
            "\n".join(plan["assumptions"]),
        ]
        if out:
            files = plan_files(plan)
            write_files(files, out, "plan")
            parts.append("\n".join(str(out / name) for name in files))
        self.stdout.write("\n\n".join(parts))
