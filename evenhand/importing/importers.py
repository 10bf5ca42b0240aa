"""The kinds of import. `evenhand import` and the Uploads page both run them from `IMPORTERS`.

Each function imports its work when it is called, so that `--help` loads no pandas.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from analysis.readers.options import (
    add_column_flag,
    add_demographic_flags,
    add_rating_flags,
    add_reading_flags,
    parse_headers,
    reading_options,
)
from evenhand.errors import Flag, InputError
from evenhand.kinds import Feature, kind_of
from evenhand.studies.models import Study, find_study
from evenhand.table_options import add_encoding_flag, add_table_flags, table_options

# The flags as the command's parser gives them. A page leaves out those that it has no field for.
Flags = Mapping[str, Any]


@dataclass(frozen=True)
class Importer:
    about: str
    add_flags: Callable[[ArgumentParser], None]
    # Stores a file in the study with this slug, all or nothing, and returns sentences on what it stored.
    run: Callable[[Path, str, Flags], list[str]]
    takes: str = "FILE"
    simulated: str = "mark the participants as simulated"  # What --simulated says of the file.


def _add_audit_flags(parser: ArgumentParser) -> None:
    add_column_flag(parser)
    parser.add_argument("--model", metavar="NAME", help="the audit's model that the whole file is about")
    text = "leave out the rows that match no prompt or pair of the audit"
    parser.add_argument("--skip-unmatched", action="store_true", help=text)


def _add_verdict_flags(parser: ArgumentParser) -> None:
    _add_audit_flags(parser)
    parser.add_argument("--judge", metavar="NAME", help="the audit's judge that gave the whole file")
    add_table_flags(parser, statuses=False)


def _verdicts(path: Path, slug: str, flags: Flags) -> list[str]:
    from evenhand.importing.audit_verdicts import import_verdicts

    return import_verdicts(find_study(slug, Feature.PAIRS), path, flags)


def _add_response_flags(parser: ArgumentParser) -> None:
    _add_audit_flags(parser)
    parser.add_argument(
        "--replace", action="store_true", help="replace stored responses that nobody has been given yet"
    )
    add_table_flags(parser)


def _responses(path: Path, slug: str, flags: Flags) -> list[str]:
    study = find_study(slug)
    if not (kind := kind_of(study)).import_responses:
        raise InputError(
            f"`{slug}` is {kind.noun}, which has no responses. Name its table in the study file."
        )
    return kind.import_responses(study, path, flags)


def import_stimuli(study: Study, path: Path, flags: Flags) -> list[str]:
    from generation.stimuli.importing import OPTIONAL, REQUIRED, import_responses

    for name in ("model", "skip_unmatched"):
        if flags.get(name):
            raise InputError(Flag(f"--{name.replace('_', '-')}"), " is only for audits. Leave it out.")
    return import_responses(
        study,
        path,
        simulated=flags["simulated"],
        dry_run=flags["dry_run"],
        replace=flags.get("replace", False),
        headers=parse_headers(flags["column"], (*REQUIRED, *OPTIONAL)),
        table=table_options(flags),
    ).lines()


def _ratings(path: Path, slug: str, flags: Flags) -> list[str]:
    from evenhand.importing.ratings import import_ratings

    return import_ratings(path, slug, reading_options(flags), dry_run=flags["dry_run"])


def _add_participant_flags(parser: ArgumentParser) -> None:
    add_column_flag(parser)
    add_demographic_flags(parser)
    add_table_flags(parser)


def _participants(path: Path, slug: str, flags: Flags) -> list[str]:
    from evenhand.importing.participants import import_participants

    study, options = find_study(slug, Feature.SURVEY), reading_options(flags, ["participant"])
    return import_participants(study, path, options, dry_run=flags["dry_run"])


def _pareto(folder: Path, slug: str, flags: Flags) -> list[str]:
    from evenhand.importing.pareto import import_pareto

    return import_pareto(folder, slug, reading_options(flags), dry_run=flags["dry_run"])


def _dataset(folder: Path, slug: str, flags: Flags) -> list[str]:
    from evenhand.importing.dataset import import_dataset

    return import_dataset(folder, slug, **{key: flags[key] for key in ("simulated", "dry_run", "encoding")})


def _labels(path: Path, slug: str, flags: Flags) -> list[str]:
    from annotation.workbooks.reading import import_labels

    study, table = find_study(slug, Feature.CAMPAIGNS), table_options(flags)
    counts = import_labels(study, path, simulated=flags["simulated"], dry_run=flags["dry_run"], table=table)
    return counts.lines()


IMPORTERS = {
    "responses": Importer(
        "import a table of responses or, for an audit, a log of Inspect AI or promptfoo",
        _add_response_flags,
        _responses,
        simulated="mark the responses as simulated, because the named models did not write them",
    ),
    "verdicts": Importer(
        "import a table or log of a judge's scores for an audit's pairs",
        _add_verdict_flags,
        _verdicts,
        simulated="mark the verdicts as simulated, because the named judges did not give them",
    ),
    "ratings": Importer(
        "import a file that `analyze approval` reads, into a study or as a new one",
        add_reading_flags,
        _ratings,
    ),
    "participants": Importer(
        "import demographics, such as Prolific's export", _add_participant_flags, _participants
    ),
    "pareto": Importer(
        "import a folder laid out like the PARETO release, as a whole study", add_rating_flags, _pareto, "DIR"
    ),
    "dataset": Importer("import a dataset that `export` wrote", add_encoding_flag, _dataset, "DIR"),
    "labels": Importer(
        "import a workbook that an annotator has filled in",
        partial(add_table_flags, statuses=False),
        _labels,
        simulated="mark the labels as simulated",
    ),
}
