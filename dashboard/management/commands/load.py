from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evenhand.command import Command as BaseCommand
from evenhand.studies.models import Study
from evenhand.table_options import add_encoding_flag


class Command(BaseCommand):
    help = "Check a study file, then create or update the study."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="STUDY.yaml", help="the study file")
        parser.add_argument(
            "--drop-responses",
            action="store_true",
            help="delete the responses and judges' ratings that the change makes out of date, in an "
            "approval study",
        )
        parser.add_argument(
            "--rescore",
            action="store_true",
            help="accept a change of an item's `reverse`, which reverses the scores of its stored ratings",
        )
        add_encoding_flag(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        from evenhand.importing.loading import count_loads, describe_last_load, load_study
        from evenhand.spec.study_file import read_study_file
        from evenhand.workflow.progress import progress_of

        spec = read_study_file(options["file"], options["encoding"])
        before = Study.objects.filter(slug=spec.slug).first()
        loads = count_loads(before) if before else 0
        study = load_study(spec, drop_responses=options["drop_responses"], rescore=options["rescore"])

        outcome = "Created"
        if before:
            outcome = "No change to" if count_loads(study) == loads else "Updated"
        effects = describe_last_load(study) if outcome == "Updated" else []
        sizes, advice = progress_of(study).describe_design()
        for line in [f"{outcome} `{study.slug}`. {sizes}", *effects]:
            self.stdout.write(line)
        for line in advice:
            self.progress(line)
