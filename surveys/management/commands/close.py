from typing import Any

from django.core.management.base import CommandParser

from evenhand.command import Command as BaseCommand
from evenhand.kinds import Feature
from evenhand.studies.models import find_study
from surveys.fielding.launch import close_survey, pause_survey
from surveys.fielding.revision import discard_pilot_answers


class Command(BaseCommand):
    help = "Close a survey to new participants."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--pause", action="store_true", help="mark it as paused rather than closed")
        choice.add_argument(
            "--discard-pilot",
            action="store_true",
            help="also erase the pilot's answers; export them first, with --keep-personal",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        study = find_study(options["slug"], Feature.SURVEY)
        (pause_survey if options["pause"] else close_survey)(study)
        again = "evenhand open" if study.frozen_at else "evenhand open [--pilot]"
        self.stdout.write(f"`{study.slug}` is {study.state} to new participants. `{again}` opens it again.")
        if options["discard_pilot"]:
            self.stdout.write(
                f"Pilot participants whose answers are erased: {discard_pilot_answers(study):,}."
            )
