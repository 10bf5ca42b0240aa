from typing import Any

from django.core.management.base import CommandParser

from evenhand.command import Command as BaseCommand
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import Study, find_study
from surveys.fielding.launch import check_address, open_survey, start_pilot
from surveys.held_responses import HeldResponse, ResponsesHeld, held_responses, list_code
from surveys.recruiting.recruiters import admits_anonymous, recruiter_links


class Command(BaseCommand):
    help = "Open a survey to participants. From then on, what they see is frozen."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        either = parser.add_mutually_exclusive_group()
        either.add_argument(
            "--pilot", action="store_true", help="keep the answers apart as a pilot's, and freeze nothing"
        )
        either.add_argument(
            "--accept-responses",
            action="store_true",
            help="list the responses that are held for review, and let participants see them",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        study = find_study(options["slug"], Feature.SURVEY)
        warnings = start_pilot(study) if options["pilot"] else self.open(study, options["accept_responses"])
        for warning in warnings:
            self.progress(f"Warning: {warning}")
        spec = study.approval
        codes = (f"{code} ({ending.replace('_', ' ')})" for ending, code in spec.completion_codes if code)
        why = f"it follows `{spec.follows}`" if spec.follows else "anonymous_link is off"
        note = "" if admits_anonymous(spec) else f" (needs a participant's ID: {why})"
        lines = [
            f"`{study.slug}` is open{' as a pilot' if options['pilot'] else ''} while `evenhand serve` runs.",
            f"Link: {study.survey_url}{note}",
            *(f"For {name}: {link}" for name, link in recruiter_links(study)),
            f"Completion codes: {', '.join(codes)}",
        ]
        self.stdout.write("\n".join(lines))
        for finding in check_address():
            self.progress(finding.text)

    def open(self, study: Study, accept: bool) -> list[str]:
        held = held_responses(study) if accept else []
        self.list_responses(held)
        try:
            warnings = open_survey(study, accepted=list_code(held) if held else None)
        except ResponsesHeld as error:
            self.list_responses(error.held)
            raise InputError(
                f"{error} To accept the list above, run `evenhand open {study.slug} --accept-responses`."
            ) from None
        if held:
            self.progress(f"Held responses accepted: {len(held):,}.")
        return warnings

    def list_responses(self, held: list[HeldResponse]) -> None:
        for response in held:
            self.progress(f"  {response}")
