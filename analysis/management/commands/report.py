from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from analysis.evidence.approval_data import AnalysisOptions
from analysis.evidence.sample import ANALYSABLE
from analysis.management.commands.analyze import at_least
from analysis.reports.folder import write_report
from evenhand import command
from evenhand.errors import InputError, raise_problems
from evenhand.kinds import kind_of
from evenhand.studies.models import Study, find_study


class Command(command.Command):
    help = "Write a study's report.html and its tables."

    def add_arguments(self, parser: CommandParser) -> None:
        add, defaults = parser.add_argument, AnalysisOptions()
        add("slug", metavar="SLUG")
        add("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
        add = parser.add_argument_group("approval studies").add_argument
        add("--source", choices=ANALYSABLE, help="whose ratings (default: real; simulated if none are real)")
        add(
            "--covariate",
            action="append",
            default=[],
            metavar="NAME",
            help="a demographic that enters the regression; repeatable",
        )
        for flag, least, default, text in [
            ("--replicates", 1, defaults.replicates, "bootstrap draws"),
            ("--seed", 0, defaults.seed, "the bootstrap's seed"),
            ("--min-ratings", 1, defaults.min_ratings, "ratings from every side that a condition needs"),
        ]:
            add(flag, type=at_least(least), default=default, metavar="N", help=f"{text} (default: {default})")

    def handle(self, *args: Any, slug: str, out: Path, **options: Any) -> None:
        study = find_study(slug)
        files = kind_of(study).report_files(study, options, self.progress)
        write_report(files, out)
        for name in files:
            self.stdout.write(str(out / name))


def audit_report(study: Study, options: dict[str, Any], say: Callable[[str], None]) -> dict[str, bytes]:
    from analysis.reports.audit.report import build_report

    if options["covariate"]:
        raise InputError(f"`{study.slug}` is an audit, which has no participants. Leave out --covariate.")
    if options["source"]:
        raise InputError(f"`{study.slug}` is an audit, which has no ratings. Leave out --source.")
    return build_report(study).files()


def approval_report(study: Study, options: dict[str, Any], say: Callable[[str], None]) -> dict[str, bytes]:
    from analysis.evidence.stored_study import read_study
    from analysis.reports.approval.report import build_report

    data = read_study(study, options["source"])
    if options["covariate"]:
        known = [] if data.participants is None else list(data.participants.columns.drop("participant"))
        data = replace(data, covariates=match_covariates(options["covariate"], known))
    for note in data.sample_notes:
        say(note)
    chosen = AnalysisOptions(options["replicates"], options["seed"], options["min_ratings"])
    return build_report(data, chosen).files()


def match_covariates(names: list[str], known: list[str]) -> list[str]:
    spellings = {name.casefold(): name for name in known}
    matched = [name if name in known else spellings.get(name.strip().casefold(), name) for name in names]
    remedy = f"Choose from: {', '.join(known)}." if known else "Add some with `evenhand import participants`."
    raise_problems(
        [
            f"--covariate {name}: the study has no such demographic. {remedy}"
            for name in matched
            if name not in known
        ]
    )
    return list(dict.fromkeys(matched))
