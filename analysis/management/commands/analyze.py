from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from analysis.evidence.approval_data import CALIBRATED, INTERVALS, AnalysisOptions, ApprovalData
from analysis.readers.options import (
    VOTE_ROLES,
    add_reading_flags,
    add_vote_flags,
    parse_columns,
    reading_options,
)
from analysis.reports.folder import report_files, write_report
from analysis.sample_options import SampleOptions, add_sample_flags
from evenhand import command
from evenhand.errors import InputError
from evenhand.table_options import add_table_flags


class Command(command.Command):
    help = "Write a report from a file, with no database."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        analyses = parser.add_subparsers(dest="analysis", required=True)
        summary = "Find the frontier and the point of maximum equal approval in a file of ratings."
        add_approval_arguments(analyses.add_parser("approval", help=summary, description=summary))
        summary = "Estimate each condition's strength and win rate, by side, in a file of pairwise votes."
        add_comparisons_arguments(analyses.add_parser("comparisons", help=summary, description=summary))
        summary = "Measure how far humans agree in a file of labels, and whether a judge can replace one."
        add_agreement_arguments(analyses.add_parser("agreement", help=summary, description=summary))

    def handle(self, *args: Any, **options: Any) -> None:
        analyses = {
            "approval": self.analyze_approval,
            "comparisons": self.analyze_comparisons,
            "agreement": self.analyze_agreement,
        }
        analyses[options["analysis"]](options)

    def analyze_approval(self, options: dict[str, Any]) -> None:
        from analysis.evidence.weighting import apply_to_file
        from analysis.readers.ratings import read_ratings

        sample = SampleOptions.from_flags(options)
        reading = replace(reading_options(options), raked=sample.raked)
        data = read_ratings(options["file"], reading)
        data = replace(data, reference=options["reference"])
        data = apply_to_file(data, sample) if sample else data
        self.report(data, options, [*reading.joined_files, *filter(None, [options["rake"]])])

    def analyze_comparisons(self, options: dict[str, Any]) -> None:
        from analysis.readers.votes import read_votes_file

        self.report(read_votes_file(options["file"], reading_options(options, VOTE_ROLES)), options, [])

    def report(self, data: ApprovalData, options: dict[str, Any], joined_files: list[Path]) -> None:
        from analysis.evidence.planned import plan_for_file
        from analysis.evidence.side_styles import with_colours
        from analysis.reports.approval.report import build_report

        for note in data.sample_notes:
            self.progress(note)
        data = plan_for_file(data, options["planned"])
        report = build_report(with_colours(data, options["colour"]), analysis_options(options), self.progress)
        self.write(
            report_files(report, paper=options["paper"]), options["out"], [options["file"], *joined_files]
        )

    def analyze_agreement(self, options: dict[str, Any]) -> None:
        from analysis.readers.labels import read_labels_file
        from analysis.readers.options import LABEL_ROLES, LabelOptions
        from analysis.reports.agreement.report import Settings, build_report
        from evenhand.stats.agreement import analyze_agreement

        flags = {field.name: options[field.name] for field in fields(LabelOptions) if field.name in options}
        reading = LabelOptions(
            headers=parse_columns(options["column"], LABEL_ROLES, several=("unit",)), **flags
        )
        data = read_labels_file(options["file"], reading)
        for note in [*data.notes, *data.warnings]:
            self.progress(note)
        settings = Settings(**{flag: options[flag] for flag in ("level", "epsilon", "replicates", "seed")})
        result = analyze_agreement(
            data.labels, judges=data.judges, anonymous=reading.counts, **asdict(settings)
        )
        for note in result.notes:
            self.progress(note)
        files = build_report(
            data, result, settings, simulated=options["simulated"], counted=reading.counts
        ).files()
        self.write(files, options["out"], [options["file"]])

    def write(self, files: dict[str, bytes], folder: Path, sources: list[Path]) -> None:
        for source in sources:
            if source.resolve() in {(folder / name).resolve() for name in files}:
                raise InputError(f"The results would replace {source}. Choose another folder with --out.")
        write_report(files, folder)
        for name in files:
            self.stdout.write(str(folder / name))


def add_approval_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="a table with one row for each rating, and the columns participant, side, stimulus and answer",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for report.html and the tables")
    add_reading_flags(parser)
    add_planned_flag(add)
    add_reference_flag(add)
    add_paper_flag(add)
    add_colour_flag(add)
    add_sample_flags(add)
    add("--simulated", action="store_true", help="mark the report and the tables as simulated")
    add_intervals_flag(add)
    add_draw_flags(add)


def add_comparisons_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="a table with one row for each vote, and the columns participant, left, right and winner",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for report.html and the tables")
    add_vote_flags(parser)
    add_planned_flag(add)
    add_paper_flag(add)
    add_colour_flag(add)
    add("--simulated", action="store_true", help="mark the report and the tables as simulated")
    add_draw_flags(add)


def analysis_options(options: dict[str, Any]) -> AnalysisOptions:
    intervals = options.get("intervals") or CALIBRATED
    return AnalysisOptions(options["replicates"], options["seed"], options["min_ratings"], intervals)


def add_intervals_flag(add: Callable[..., object]) -> None:
    add(
        "--intervals",
        choices=INTERVALS,
        help="the method of the intervals: calibrated (the default), or the PARETO paper's "
        "bootstrap, which is wider",
    )


def add_paper_flag(add: Callable[..., object]) -> None:
    add("--paper", action="store_true", help="also write LaTeX and Word tables, and figures, into DIR/paper")


def add_colour_flag(add: Callable[..., object]) -> None:
    text = "a side's colour in figures, such as green or #e3000f; repeatable"
    add("--colour", action="append", default=[], metavar="SIDE=COLOUR", help=text)


def add_planned_flag(add: Callable[..., object]) -> None:
    text = "a planned comparison of two conditions, which the report opens with; repeatable"
    add("--planned", nargs=2, action="append", default=[], metavar=("CONDITION", "OTHER"), help=text)


def add_reference_flag(add: Callable[..., object]) -> None:
    add(
        "--reference",
        metavar="CONDITION",
        help="the condition that the regression compares the others with (default: the first by name)",
    )


def add_draw_flags(add: Callable[..., object]) -> None:
    defaults = AnalysisOptions()
    for flag, least, default, text in [
        ("--replicates", 1, defaults.replicates, "the number of random draws"),
        ("--seed", 0, defaults.seed, "the seed of the draws"),
        (
            "--min-ratings",
            1,
            defaults.min_ratings,
            "how many ratings or votes a condition needs from every side",
        ),
    ]:
        add(flag, type=at_least(least), default=default, metavar="N", help=f"{text} (default: {default})")


def add_agreement_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="a table with one row for each label, and the columns unit, rater and label",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for report.html and the tables")
    add_table_flags(parser)
    add(
        "--wide",
        action="store_true",
        help="read one row for each unit and one column for each rater; with --column rater=HEADER, "
        "the other way round",
    )
    add(
        "--counts",
        action="store_true",
        help="read one row for each unit, and for each label a column that counts the raters who "
        "gave it; a blank is 0",
    )
    add(
        "--sets",
        metavar="SEPARATOR",
        help="read each cell as a set of nominal labels, in any order, with this separator between them",
    )
    add("--no-sets", action="store_true", help="read each cell as one label, even if it looks like several")
    for flag, name, metavar, text in [
        (
            "--column",
            "column",
            "ROLE=HEADER",
            "the column that holds the unit, rater, label or cluster; repeat unit=HEADER if several "
            "columns identify a unit together; the bootstrap resamples whole clusters",
        ),
        ("--judge", "judges", "NAME", "a rater that is a judge; every other rater is human"),
        ("--map", "mappings", "OLD=NEW", "read one label as another, before --missing applies"),
        ("--missing", "missing", "LABEL", "a value that means that no label was given"),
        (
            "--keep-label",
            "keep_labels",
            "LABEL",
            "confirm that a label is real, although it looks like a missing value or a typo",
        ),
        (
            "--keep-column",
            "keep_columns",
            "HEADER",
            "confirm that a column holds labels, although it looks like something else",
        ),
    ]:
        add(flag, action="append", default=[], dest=name, metavar=metavar, help=f"{text}; repeatable")
    add("--keep-judge-labels", action="store_true", help="count labels that only a judge uses")
    add(
        "--allow-unmatched",
        action="store_true",
        help="allow --map and --missing to name a label that nobody gave",
    )
    add(
        "--look-alikes",
        choices=["same", "different"],
        help="whether raters or units that look alike, such as 7 and 7.0, are the same",
    )
    levels = ["nominal", "ordinal", "interval", "ratio"]
    add(
        "--level",
        choices=levels,
        default="nominal",
        help="the level of measurement; every level but nominal needs numbers, and --map can turn words "
        "into numbers (default: nominal)",
    )
    add(
        "--epsilon",
        type=float,
        default=0.2,
        metavar="X",
        help="the judge's allowance in the alternative annotator test (default: 0.2)",
    )
    add(
        "--replicates",
        type=at_least(1),
        default=1000,
        metavar="N",
        help="the number of bootstrap draws (default: 1000)",
    )
    add("--seed", type=at_least(0), default=0, metavar="N", help="the bootstrap's seed (default: 0)")
    add("--simulated", action="store_true", help="mark the report and the tables as simulated")


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"give a whole number of {least} or more, not {text!r}")
        return int(text)

    return whole_number
