from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from analysis.datasets.publication import FORMATS, Publication
from analysis.evidence.sample import ANALYSABLE
from evenhand import command
from evenhand.studies.models import find_study


class Command(command.Command):
    help = (
        "Write a study's dataset: its tables, codebook, study file, checksums, card and Croissant metadata."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
        parser.add_argument(
            "--format",
            type=str.lower,
            choices=FORMATS,
            default="csv",
            help="the format of the tables; dta is Stata's and sav is SPSS's (default: %(default)s)",
        )
        parser.add_argument(
            "--licence",
            "--license",
            default="",
            help="the dataset's licence: a Creative Commons, Open Data Commons or CDLA identifier such "
            "as cc-by-4.0, or mit or apache-2.0; any other name or URL is listed as `other`, and "
            "none is assumed",
        )
        parser.add_argument(
            "--creator",
            action="append",
            metavar="NAME",
            help="a creator's name for the dataset card and metadata; repeatable",
        )
        parser.add_argument("--url", default="", help="where the dataset will be published")
        parser.add_argument(
            "--source",
            choices=ANALYSABLE,
            help="whose rows to export (default: real if any real person has answered, else simulated, "
            "else pilot)",
        )
        parser.add_argument(
            "--keep-personal",
            action="store_true",
            help="keep personal details (not for publishing): every source, exact demographics, contact "
            "details in free text, completion codes and model addresses; stored recruiter IDs are "
            "still left out",
        )

    def handle(self, *args: Any, slug: str, out: Path, format: str, **options: Any) -> None:
        from analysis.datasets.export import export_dataset

        study = find_study(slug)
        publication = Publication(
            licence=options["licence"].strip(),
            creators=tuple(name.strip() for name in options["creator"] or () if name.strip()),
            url=options["url"].strip(),
            keep_personal=options["keep_personal"],
            source=options["source"] or "",
        )
        dataset = export_dataset(study, out, format, publication)
        for path in dataset.files:
            self.stdout.write(str(path))
        for note in [*dataset.notes, *publication.licence_notes()]:
            self.progress(note)
