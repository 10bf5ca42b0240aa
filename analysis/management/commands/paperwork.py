from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from analysis.evidence.traits import refuse_answers_as_weights, trait_names
from analysis.management.commands.analyze import add_intervals_flag, add_reference_flag, at_least
from analysis.paperwork import registration
from analysis.paperwork.files import paperwork_files
from analysis.sample_options import SampleOptions, add_sample_flags, add_weight_flag
from evenhand import command
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import find_study
from evenhand.studies.storage.folders import write_files


class Command(command.Command):
    help = "Write a survey's printable questionnaire and a draft of its pre-registration."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("slug", metavar="SLUG", help="the study's slug")
        add("--out", type=Path, metavar="DIR", help="the folder to write to")
        add("--register", action="store_true", help="record the plan; the report then lists what differs")
        add(
            "--participants",
            type=at_least(1),
            metavar="N",
            help="the planned completions (default: as recorded, or else max_participants)",
        )
        add(
            "--covariate",
            action="append",
            metavar="NAME",
            help="a planned covariate of the regression; repeatable (default: as recorded)",
        )
        add = parser.add_argument_group(
            "the planned report (default: as recorded; give all or none)"
        ).add_argument
        for add_flags in (add_reference_flag, add_weight_flag, add_sample_flags, add_intervals_flag):
            add_flags(add)

    def handle(self, *args: Any, slug: str, out: Path | None, register: bool, **options: Any) -> None:
        study = find_study(slug, Feature.SURVEY)
        if not (out or register):
            raise InputError("Give --out DIR for the files, --register to record the plan, or both.")
        participants, covariates = registration.recorded_choices(study)
        choices = options["participants"] or participants, options["covariate"] or covariates
        sample = SampleOptions.from_flags(options)
        refuse_answers_as_weights(study, sample.weight)
        report = sample.as_params() | {
            name: options[name] for name in ("intervals", "reference") if options[name]
        }
        asked = [*registration.covariate_choices(study), *(each.key for each in study.approval.screening)]
        known = {name.casefold() for name in [*asked, *trait_names(study)]}
        for name in filter(None, [sample.weight, *sample.raked, *sample.by]):
            if name.casefold() not in known:
                self.progress(
                    f"The study has no {name!r} yet. Check the spelling, or import it before the report."
                )
        if register:
            registration.register(study, *choices, report=report)
        plan, record = registration.draft_plan(study, *choices, report), registration.record_of(study)
        if not record:
            self.progress("No plan is recorded. When the design is final, run this again with --register.")
        else:
            self.progress(f"{registration.describe_record(record)} Its digest is {record.digest}.")
            if not registration.is_same_plan(record, plan):
                self.progress("This draft differs from the record, which is what the report compares with.")
        if out:
            files = paperwork_files(study, plan)
            write_files(files, out, "paperwork")
            for name in files:
                self.stdout.write(str(out / name))
