from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from analysis.approval.reading_flags import (
    add_demographic_flag,
    add_rating_flags,
    add_reading_flags,
    parse_headers,
    reading_options,
)
from evenhand.studies.command import Command as BaseCommand
from evenhand.studies.models import Study, find_study
from evenhand.table_options import add_encoding_flag, add_table_flags, table_options


class Command(BaseCommand):
    help = "Bring data in from tables. An import is all or nothing, and importing twice adds nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        kinds = parser.add_subparsers(dest="what", required=True)

        responses = kinds.add_parser("responses", help="a table with the columns prompt, condition and text")
        responses.add_argument("source", type=Path, metavar="FILE")
        responses.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="ROLE=HEADER",
            help="use another header; repeatable",
        )
        responses.add_argument(
            "--simulated", action="store_true", help="the named models did not write these"
        )
        responses.add_argument(
            "--replace", action="store_true", help="replace those that nobody has been given"
        )

        pareto = kinds.add_parser(
            "pareto", help="a folder laid out like the PARETO release, as a whole study"
        )
        pareto.add_argument("folder", type=Path, metavar="DIR")
        add_rating_flags(pareto)

        ratings = kinds.add_parser(
            "ratings", help="a file that `analyze approval` reads, into a study or as a new one"
        )
        ratings.add_argument("source_file", type=Path, metavar="FILE")
        add_reading_flags(ratings)

        participants = kinds.add_parser("participants", help="demographics, such as Prolific's export")
        add = participants.add_argument
        add("source", type=Path, metavar="FILE")
        add("--column", action="append", default=[], metavar="participant=HEADER", help="the IDs' column")
        add(
            "--covariate",
            action="append",
            default=[],
            metavar="HEADER",
            help="enters the regression; repeatable",
        )
        add_demographic_flag(participants)

        dataset = kinds.add_parser("dataset", help="the export of an approval study")
        dataset.add_argument("source", type=Path, metavar="DIR")
        add_encoding_flag(dataset)

        for kind in (pareto, participants, dataset):
            kind.add_argument("--simulated", action="store_true", help="the participants are not people")

        labels = kinds.add_parser("labels", help="an annotator's workbook, filled in")
        labels.add_argument("source", type=Path, metavar="FILE")
        labels.add_argument("--simulated", action="store_true", help="no person gave these labels")

        add_table_flags(responses)
        add_table_flags(participants)
        add_table_flags(labels, statuses=False)

        for kind in (responses, ratings, participants, pareto, dataset, labels):
            kind.add_argument("--study", required=True, metavar="SLUG")
            kind.add_argument("--dry-run", action="store_true", help="check and count, but store nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        getattr(self, f"import_{options['what']}")(options)
        if options["dry_run"]:
            self.stdout.write("This was a dry run: nothing was stored.")

    def import_responses(self, options: dict[str, Any]) -> None:
        from generation.response_table import OPTIONAL, REQUIRED
        from generation.responses import import_responses

        counts = import_responses(
            find_study(options["study"], Study.Kind.APPROVAL),
            options["source"],
            simulated=options["simulated"],
            dry_run=options["dry_run"],
            replace=options["replace"],
            headers=parse_headers(options["column"], (*REQUIRED, *OPTIONAL)),
            table=table_options(options),
        )
        self.stdout.write(str(counts))

    def import_pareto(self, options: dict[str, Any]) -> None:
        from dashboard.imports.pareto import import_pareto

        self.say(
            import_pareto(
                options["folder"], options["study"], reading_options(options), dry_run=options["dry_run"]
            )
        )

    def import_ratings(self, options: dict[str, Any]) -> None:
        from dashboard.imports.ratings import import_ratings

        path, reading = options["source_file"], reading_options(options)
        self.say(import_ratings(path, options["study"], reading, dry_run=options["dry_run"]))

    def import_participants(self, options: dict[str, Any]) -> None:
        from dashboard.imports.demographics import import_participants

        lines = import_participants(
            find_study(options["study"], Study.Kind.APPROVAL),
            options["source"],
            header=parse_headers(options["column"], ("participant",)).get("participant"),
            covariates=options["covariate"],
            demographics=options["demographics"],
            table=table_options(options),
            **_shared_flags(options),
        )
        self.say(lines)

    def import_dataset(self, options: dict[str, Any]) -> None:
        from dashboard.imports.dataset import import_dataset

        self.say(
            import_dataset(
                options["source"], options["study"], encoding=options["encoding"], **_shared_flags(options)
            )
        )

    def import_labels(self, options: dict[str, Any]) -> None:
        from annotation.label_import import import_labels

        counts = import_labels(
            find_study(options["study"], Study.Kind.AUDIT),
            options["source"],
            simulated=options["simulated"],
            dry_run=options["dry_run"],
            table=table_options(options),
        )
        self.stdout.write(str(counts))

    def say(self, lines: list[str]) -> None:
        self.stdout.write("\n".join(lines))


def _shared_flags(options: dict[str, Any]) -> dict[str, bool]:
    return {flag: options[flag] for flag in ("simulated", "dry_run")}
