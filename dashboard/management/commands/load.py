from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evenhand.spec.audit import AuditSpec
from evenhand.spec.audit_pairs import planned_pairs
from evenhand.studies.command import Command as BaseCommand
from evenhand.studies.models import Study
from evenhand.table_options import add_encoding_flag


class Command(BaseCommand):
    help = "Check a study file, then create or update the study."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="STUDY.yaml")
        parser.add_argument(
            "--drop-responses",
            action="store_true",
            help="give up an approval study's responses and judges' ratings that the change outdates",
        )
        parser.add_argument(
            "--rescore",
            action="store_true",
            help="accept a change of an item's `reverse`, which turns around its stored ratings' scores",
        )
        add_encoding_flag(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        from dashboard.loading import describe_last_load, load_study
        from evenhand.spec.study_file import read_study_file

        spec = read_study_file(options["file"], options["encoding"])
        before = Study.objects.filter(slug=spec.slug).first()
        study = load_study(spec, drop_responses=options["drop_responses"], rescore=options["rescore"])

        outcome = "Created"
        if before:
            outcome = "No change to" if before.definition == study.definition else "Updated"
        effects = describe_last_load(study) if outcome == "Updated" else []
        if isinstance(spec, AuditSpec):
            self.stdout.write(
                f"{outcome} `{study.slug}`. Models: {len(spec.models):,}; judges: {len(spec.judges):,}; "
                f"pairs for each model: {len(planned_pairs(study.audit)):,}."
            )
            self._write_lines(effects)
            if len(spec.templates) == 1 and "even-handedness" in spec.protocols:
                self.progress("Note: with one scenario in `templates`, the PBI has no interval. Add more.")
            self.progress(f"Next, to see the cost: evenhand run {study.slug} --dry-run")
            return
        responses = study.stimuli.count()
        self.stdout.write(
            f"{outcome} `{study.slug}`. Issues: {len(spec.issues):,}; prompts: {len(spec.prompts):,}; "
            f"conditions: {len(spec.conditions):,}; items: {len(spec.items):,}; responses: {responses:,}."
        )
        self._write_lines(effects)
        if not responses and spec.models:
            self.progress(f"Next, to see the cost: evenhand run {study.slug} --dry-run")
        elif not responses:
            self.progress(f"Next: evenhand import responses FILE --study {study.slug}")

    def _write_lines(self, lines: list[str]) -> None:
        for line in lines:
            self.stdout.write(line)
