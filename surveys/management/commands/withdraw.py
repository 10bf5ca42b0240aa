from typing import Any

from django.core.management.base import CommandParser

from evenhand.command import Command as BaseCommand
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import find_study
from evenhand.studies.storage.erasure import finish_scrubbing, is_rewrite_due
from surveys.models import Rating
from surveys.recruiting.waves import in_other_waves
from surveys.withdrawal import find_participants, withdraw_from_waves


class Command(BaseCommand):
    help = "Erase one participant's data, and the study's stored reports, exports and uploads."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        parser.add_argument(
            "who", metavar="WHO", help="the participant's recruiter ID, pseudonym or survey link"
        )
        parser.add_argument("--all-waves", action="store_true", help="erase them from the other waves too")
        parser.add_argument("--dry-run", action="store_true", help="say what would be erased, and stop")

    def handle(self, *args: Any, slug: str, who: str, dry_run: bool, all_waves: bool, **options: Any) -> None:
        study = find_study(slug, Feature.SURVEY)
        found = find_participants(study, who)
        if not found:
            raise InputError(
                f"Nobody in `{slug}` has that recruiter ID, pseudonym or survey link. "
                "They may have withdrawn already."
            )
        if len(found) > 1:
            links = (f"{each.pseudonym} ({each.source}): {study.survey_url}p/{each.token}/" for each in found)
            raise InputError(
                "\n".join(
                    [
                        f"That matches {len(found)} participants. Give the link of the one that you mean:",
                        *links,
                    ]
                )
            )
        (participant,) = found
        ratings = Rating.objects.filter(assignment__participant=participant).count()
        votes = participant.assignments.exclude(vote="").count()
        answers = f"ratings: {ratings:,}" + (f", votes: {votes:,}" if votes else "")
        what = (
            f"{participant.pseudonym} ({participant.source}, {participant.get_status_display().lower()}, "
            f"{answers}) and the study's stored reports, exports and uploads"
        )
        others = in_other_waves(participant)
        waves = ", ".join(f"`{each.study.slug}`" for each in others)
        if others and all_waves:
            what += f", and the same in {waves}"
        if dry_run:
            self.stdout.write(f"This would erase {what}. Nothing was changed.")
            if others and not all_waves:
                self.stdout.write(f"They are also in {waves}. Add --all-waves to erase that too.")
            return
        withdraw_from_waves([participant, *others] if all_waves else [participant])
        finish_scrubbing()
        self.stdout.write(f"Erased {what}.")
        if others and not all_waves:
            self.stdout.write(
                f"They are still in {waves}. To erase that too, run "
                f"`evenhand withdraw {others[0].study.slug} {participant.pseudonym} --all-waves`."
            )
        if is_rewrite_due():
            self.stdout.write(
                "Traces of the erased data may stay in the database's file until it is rewritten. The "
                "server, or the next command, does that once nobody is taking a survey."
            )
        self.stdout.write("Evenhand cannot change backups or downloaded copies, so replace those yourself.")
