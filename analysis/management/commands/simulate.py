from typing import Any

from django.core.management.base import CommandParser

from analysis.formatting import count, format_table
from analysis.sample_size.display import tabulate_balance, tabulate_planted, tabulate_vote_balance
from analysis.sample_size.forms import RehearsalForm, add_flags, read_flags
from evenhand import command
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import find_study
from surveys.simulation import clear_rehearsal, count_other_simulated

REPORTED_EVERY = 500


class Command(command.Command):
    help = "Rehearse a study with simulated participants, in place of its last rehearsal."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        add_flags(parser, RehearsalForm)
        parser.add_argument("--clear", action="store_true", help="Only delete the last rehearsal.")

    def handle(self, *args: Any, slug: str, clear: bool, **options: Any) -> None:
        study = find_study(slug, Feature.SURVEY)
        if clear:
            cleared = clear_rehearsal(study, others_too=options["discard_others"])
            self.stdout.write(f"Deleted {count(cleared, 'simulated participant')}.")
            if others := count_other_simulated(study):
                self.stdout.write(
                    f"Kept {count(others, 'simulated participant')} from an import or the demo; "
                    "--discard-others deletes them."
                )
            return
        settings = read_flags(RehearsalForm, study.approval, options)

        from analysis.sample_size.rehearsal import OtherSimulatedError, rehearse

        milestones = list(range(REPORTED_EVERY, settings["participants"], REPORTED_EVERY))

        def show_progress(completed: int) -> None:
            if milestones and completed >= milestones[0]:
                self.progress(f"{milestones.pop(0):,} of {settings['participants']:,} have finished.")

        try:
            self.describe(slug, rehearse(study, settings, progress=show_progress))
        except OtherSimulatedError as error:
            raise InputError(f"{error} To discard them, add --discard-others.") from None

    def describe(self, slug: str, summary: dict[str, Any]) -> None:
        parts = [
            f"Simulated participants: {summary['started']:,} started and {summary['completed']:,} finished.",
            "\n".join(summary["assumptions"]),
            f"Planted approval, with {summary['mea']} as the MEA:" if summary["mea"] else "Planted:",
            format_table(**tabulate_planted(summary), labels=2),
        ]
        if summary["balance"]:
            parts += [
                "Balance, with the fewest and the most blocks in which a stimulus was rated:",
                format_table(**tabulate_balance(summary), labels=2),
                f"The stimuli of an issue and side differ by at most {count(summary['spread'], 'block')}.",
            ]
        if "vote_balance" in summary:
            parts += [
                "Balance, with the fewest and the most votes on a pair of conditions:",
                format_table(**tabulate_vote_balance(summary), labels=2),
            ]
        parts += [
            f"Read it with `evenhand report {slug} --source simulated --out DIR`, "
            f"and delete it with `evenhand simulate {slug} --clear`.",
        ]
        self.stdout.write("\n\n".join(parts))
