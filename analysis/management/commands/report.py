from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.core.management.base import CommandParser

from analysis.evidence.sample import ANALYSABLE
from analysis.management.commands.analyze import (
    add_draw_flags,
    add_intervals_flag,
    add_paper_flag,
    add_reference_flag,
    analysis_options,
)
from analysis.operations import ReportRequest
from analysis.reports.folder import report_files, write_report
from analysis.sample_options import SampleOptions, add_sample_flags, add_stored_weight_flags
from evenhand import command
from evenhand.errors import InputError
from evenhand.kinds import Feature, kind_of
from evenhand.studies.models import find_study

if TYPE_CHECKING:
    from analysis.reports.writer import Report


class Command(command.Command):
    help = "Write a study's report.html and its tables."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("slug", metavar="SLUG", help="the study's slug")
        add("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
        add_paper_flag(add)
        add = parser.add_argument_group("approval studies").add_argument
        add(
            "--source",
            choices=ANALYSABLE,
            help="whose ratings count (default: real, or simulated if none are real)",
        )
        add(
            "--covariate",
            action="append",
            default=[],
            metavar="NAME",
            help="a demographic or a closed question that enters the regression; repeatable",
        )
        add_reference_flag(add)
        add_stored_weight_flags(add)
        add_sample_flags(add)
        add(
            "--save-weights",
            type=Path,
            metavar="FILE",
            help="write each participant's weight to this CSV file, which is not for publishing",
        )
        add_intervals_flag(add)
        add_draw_flags(add)

    def handle(self, *args: Any, slug: str, out: Path, **options: Any) -> None:
        study = find_study(slug)
        kind, source, covariates = kind_of(study), options["source"], options["covariate"]
        if (source or covariates) and not study.has(Feature.SURVEY):
            lacks, flag = ("participants", "--covariate") if covariates else ("ratings", "--source")
            raise InputError(f"`{slug}` is {kind.noun}, which has no {lacks}. Leave out {flag}.")
        if (sample := SampleOptions.from_flags(options)) and not study.has(Feature.SURVEY):
            raise InputError(f"`{slug}` is {kind.noun}, which has no participants to weight or to split.")
        if options["intervals"] and not study.has(Feature.SURVEY):
            raise InputError(f"`{slug}` is {kind.noun}, which has no ratings. Leave out --intervals.")
        if (reference := options["reference"]) and not study.has(Feature.SURVEY):
            raise InputError(f"`{slug}` is {kind.noun}, which has no regression. Leave out --reference.")
        if (weights := options["save_weights"]) and weights.resolve().is_relative_to(out.resolve()):
            raise InputError("Weights can reveal people's answers. Save them outside the report's folder.")
        if weights and weights.exists():
            raise InputError(f"{weights} exists already. Remove it, or give --save-weights another name.")
        chosen = analysis_options(options)
        report = kind.report(
            study,
            ReportRequest(source, covariates, chosen, say=self.progress, sample=sample, reference=reference),
        )
        files = report_files(report, paper=options["paper"])
        if weights:
            _save_weights(report, weights)
        write_report(files, out)
        for name in files:
            self.stdout.write(str(out / name))
        if weights:
            self.stdout.write(str(weights))


def _save_weights(report: "Report", path: Path) -> None:
    from analysis.reports.approval.evidence import ApprovalEvidence
    from evenhand.tables import table_bytes

    if not (isinstance(report.evidence, ApprovalEvidence) and report.evidence.data.weighting):
        raise InputError("This report is not weighted. Add --rake, or leave out --save-weights.")
    weights = report.evidence.data.ratings[["participant", "weight"]].drop_duplicates()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_bytes(table_bytes(weights.sort_values("participant")))
